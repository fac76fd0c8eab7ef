"""Matching a pattern at one node. The cost depends on the pattern, and not on the graph's size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from onnxsmith.errors import Error
from onnxsmith.matching.conditions import Mismatch, attribute_mismatch, constant_mismatch, may_be
from onnxsmith.matching.graph import Matchable
from onnxsmith.matching.pattern import Pattern, PatternNode, Visit
from onnxsmith.model.text import quoted
from onnxsmith.operators import traits
from onnxsmith.progress import checkpoint

V = TypeVar("V")
N = TypeVar("N")
_MOST_NEAR_MISSES = 16  # ways to lay a pattern on one node that are compared for the closest
# How often a search may go back at one root. For near misses, few choices fail early.
_MOST_RETRIES, _MOST_TOLERANT_RETRIES = 100_000, 300
_FEWEST_FOR_OTHER_OPERATOR = 3  # nodes; in a smaller pattern, another operator is no near miss


@dataclass(slots=True)
class Match(Generic[V, N]):
    pattern: Pattern
    nodes: list[N]  # as `pattern.visits`, so the root is first. One node may play two parts.
    bound: dict[str, Any]  # by variable, and attributes by "@name"

    @property
    def root(self) -> N:
        return self.nodes[0]

    @property
    def outputs(self) -> list[V]:
        return [self.bound[name] for name in self.pattern.outputs]

    def __getitem__(self, name: str) -> Any:
        """A variable's value (None if left out), a captured attribute, or a labelled node."""
        if (key := name if name in self.bound else f"@{name}") in self.bound:
            return self.bound[key]
        for visit, node in zip(self.pattern.visits, self.nodes, strict=True):
            if visit.node.label == name:
                return node
        raise KeyError(name)


def matches_at(
    graph: Matchable[V, N], pattern: Pattern, root: N, avoided: Callable[[N], bool] | None = None
) -> Iterable[Match[V, N]]:
    """Each way in which the pattern fits with its root here. Commutative operands give several."""
    if not _may_match(graph, pattern, root):
        return ()
    return _Search(graph, pattern, root, avoided, tolerant=False).matches()


def _may_match(graph: Matchable[Any, Any], pattern: Pattern, root: Any) -> bool:
    """A glance at the root's inputs, which spares most nodes the search."""
    inputs, wanted = graph.inputs_of(root), pattern.root
    if len(inputs) > len(wanted.inputs) and inputs[-1] and not wanted.more_inputs:
        return False
    commutes = root.op_type in traits.COMMUTATIVE
    for slot, op_types, constant in pattern.root_inputs:
        for value in inputs if commutes else inputs[slot : slot + 1]:
            if not value:
                continue
            if op_types:
                if (producer := graph.producer_of(value)) and producer.op_type in op_types:
                    break
            elif constant and may_be(graph, value, constant):
                break
        else:
            return False
    return True


def closest_miss(
    graph: Matchable[V, N], pattern: Pattern, root: N
) -> tuple[Match[V, N], N, str] | None:
    """Where there is no match: what came close, the node that differs, and how.

    A near miss is wired as the pattern is. Its constants or attributes differ, or one operator.
    """
    search = _Search(graph, pattern, root, None, tolerant=True)
    found = []
    for match in islice(search.matches(), _MOST_NEAR_MISSES):
        faults = [pair for pair in zip(match.nodes, search.faults, strict=True) if pair[1]]
        if faults and (len(faults) == 1 or not search.other_operators(len(match.nodes))):
            node, mismatch = faults[0]
            assert mismatch is not None
            found.append((len(faults), "not a constant" in (text := mismatch()), match, node, text))
    return min(found, key=lambda each: each[:2])[2:] if found else None


class _Search:
    __slots__ = (
        "avoided",
        "blame",
        "bound",
        "faults",
        "graph",
        "nodes",
        "other",
        "parts",
        "pattern",
        "tolerant",
    )

    def __init__(
        self,
        graph: Matchable[Any, Any],
        pattern: Pattern,
        root: Any,
        avoided: Callable[[Any], bool] | None,
        *,
        tolerant: bool,
    ) -> None:
        self.graph, self.pattern, self.tolerant = graph, pattern, tolerant
        self.avoided = avoided
        self.bound: dict[str, Any] = {}
        self.blame = [0] * len(pattern.nodes)  # for each visit, those that its failure depends on
        # Going back leaves these stale, so they are checked against `nodes`.
        self.parts: dict[int, int] = {}  # the last visit that took each node
        self.other = 0  # the last visit that took another operator
        self.nodes = [root] * len(pattern.nodes)
        self.faults: list[Mismatch | None] = [None] * len(pattern.nodes)

    def matches(self) -> Iterator[Match[Any, Any]]:
        """Backtracking, without recursion.

        A visit that fails jumps back to the last one that bound any of its variables. Trying the
        other operand orders of those in between would take exponential time, to no purpose.
        """
        visits = self.pattern.visits
        if len(visits) == 1:
            for _ in self._choices(0, visits[0]):
                yield Match(self.pattern, self.nodes, self.bound.copy())
            return
        choices = [self._choices(0, visits[0])]
        blame, retries = self.blame, 0
        while True:
            at = len(choices) - 1
            if not next(choices[at], False):
                retries += 1
                if not blame[at] or (self.tolerant and retries > _MOST_TOLERANT_RETRIES):
                    return
                if retries > _MOST_RETRIES:
                    raise Error(
                        f"The pattern has too many ways to fit at {quoted(self.nodes[0].label)}. "
                        "Use fewer branches that look alike."
                    )
                back = blame[at].bit_length() - 1
                blame[back] |= blame[at] ^ (1 << back)
                del choices[back + 1 :]
                checkpoint()
            elif at + 1 < len(visits):
                choices.append(self._choices(at + 1, visits[at + 1]))
                blame[at + 1] = visits[at + 1].depends_on
            else:
                yield Match(self.pattern, self.nodes.copy(), self.bound.copy())
                blame[at] = (1 << at) - 1

    def _choices(self, at: int, visit: Visit) -> Iterator[bool]:
        """Binds the visit's variables in each possible way."""
        graph, wanted = self.graph, visit.node
        if not at:
            candidates: Sequence[Any] = self.nodes[:1]
        elif visit.upstream:
            candidates = (graph.producer_of(self.bound[visit.via]),)
        else:
            candidates = graph.consumers_of(self.bound[visit.via])
        for node in candidates:
            if node is None:
                continue
            is_other = not is_operator(node, wanted)
            if is_other and not self._may_differ(at):
                continue
            if self.avoided and self.avoided(node):
                continue
            if self.pattern.distinct and self._is_used(node, at):
                continue
            if not self._bind(visit, wanted.outputs, node.outputs, wanted.more_outputs):
                continue
            self.nodes[at], self.parts[id(node)] = node, at
            if is_other:
                self.other = at
            inputs = graph.inputs_of(node)
            commutes = len(inputs) == 2 and node.op_type in traits.COMMUTATIVE
            for order in (
                (inputs, inputs[::-1]) if commutes and inputs[0] != inputs[1] else (inputs,)
            ):
                if visit.has_new_inputs and len(order) == len(wanted.inputs) and all(order):
                    self.bound.update(zip(wanted.inputs, order, strict=True))
                elif not self._bind(visit, wanted.inputs, order, wanted.more_inputs):
                    continue
                fault = _other(node, wanted) if is_other else self._fault(visit, node, order)
                if fault is None or self.tolerant:
                    self.faults[at] = fault
                    yield True

    def _is_used(self, node: Any, at: int) -> bool:
        earlier = self.parts.get(id(node), at)
        is_used = earlier < at and self.nodes[earlier] is node
        self.blame[at] |= is_used << earlier
        return is_used

    def _bind(self, visit: Visit, names: Sequence[str], values: Sequence[Any], more: bool) -> bool:
        bound, count = self.bound, len(values)
        if count > len(names) and not more and any(values[len(names) :]):
            return False
        for slot, name in enumerate(names):
            value = (values[slot] or None) if slot < count else None
            if not name:
                if value is not None:
                    return False
            elif name in visit.bound or names.index(name) < slot:
                if bound[name] != value and not self._same_constant(name, value):
                    return False
            elif value is None and name not in self.pattern.optional:
                return False
            else:
                bound[name] = value
        return True

    def _same_constant(self, name: str, value: Any) -> bool:
        """A constant of given values may be stored once for each use."""
        wanted = self.pattern.constants.get(name)
        return value is not None and wanted is not None and wanted.values is not None

    def _fault(self, visit: Visit, node: Any, inputs: Sequence[Any]) -> Mismatch | None:
        fault = attribute_mismatch(self.graph, node, inputs, visit, self.bound)
        constants = self.pattern.constants
        for slot, name in enumerate(visit.node.inputs if constants else ()):
            if name in constants and fault is None and slot < len(inputs) and inputs[slot]:
                fault = constant_mismatch(self.graph, node, inputs, slot, constants[name])
        return fault

    def _may_differ(self, at: int) -> bool:
        is_large = len(self.nodes) >= _FEWEST_FOR_OTHER_OPERATOR
        return self.tolerant and is_large and not self.other_operators(at)

    def other_operators(self, count: int) -> bool:
        at = self.other
        return at < count and not is_operator(self.nodes[at], self.pattern.visits[at].node)


def is_operator(node: Any, wanted: PatternNode) -> bool:
    return node.op_type in wanted.op_types and (
        node.domain == wanted.domain or (node.domain == "ai.onnx" and not wanted.domain)
    )


def _other(node: Any, wanted: PatternNode) -> Mismatch:
    return lambda: f"is {node.op_type}, not {' or '.join(wanted.op_types)}"
