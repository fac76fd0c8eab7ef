"""Matches the nodes and weights of two graphs, whatever their names.

Names are the best evidence, unless an exporter numbered them and one new node shifted the rest. So
the graphs are matched names first and structure first, and the matching that keeps more wins.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from onnxsmith.analysis.diff.fingerprints import (
    Consumers,
    Fingerprints,
    consumers_among,
    operator_of,
    tensor_hash,
)
from onnxsmith.model import Graph, Node
from onnxsmith.model.tensor import same_values
from onnxsmith.progress import checkpoint

Key = Callable[[Fingerprints, Node], Hashable]  # None matches nothing
_LONGEST_GAP = 100  # nodes
_FEW_MISMATCHES = 0.001  # of the nodes


def paired_names(a: Sequence[str], b: Sequence[str]) -> dict[str, str]:
    """By name, and the rest by position if as many are left on each side."""
    shared = set(a) & set(b)
    rest_a, rest_b = ([name for name in names if name not in shared] for names in (a, b))
    renamed = dict(zip(rest_a, rest_b, strict=True)) if len(rest_a) == len(rest_b) else {}
    return {name: renamed.get(name, name) for name in a if name in shared or name in renamed}


def _name(_: Fingerprints, node: Node) -> Hashable:
    return node.name or None


def _outputs(_: Fingerprints, node: Node) -> Hashable:
    return node.outputs


def _own(side: Fingerprints, node: Node) -> Hashable:
    return side.own[node.id]


def _with_operator(key: Key) -> Key:
    return lambda side, node: (found := key(side, node)) and (found, operator_of(node))


def _weight_names(side: Fingerprints, node: Node) -> Hashable:
    return tuple(name for name in node.inputs if name in side.weights) or None


_NAMES: tuple[Key, ...] = (_with_operator(_name), _with_operator(_outputs))
_STRUCTURE: tuple[Key, ...] = (
    lambda side, node: (side.upstream[node.id], side.downstream[node.id]),
    lambda side, node: side.upstream[node.id],
    lambda side, node: side.downstream[node.id],
)
_SIMILARITY: tuple[Key, ...] = (
    _with_operator(_weight_names),
    Fingerprints.neighbourhood,
)
# These take a pass over the whole graph, and are equal only for nodes of one operator.
_COSTLY = {*_STRUCTURE, Fingerprints.neighbourhood, _own}


class Matching:
    def __init__(self, a: Fingerprints, b: Fingerprints, outer: Mapping[str, str]) -> None:
        self.a, self.b = a, b
        self._outer = outer
        self.to_b: dict[int, Node] = {}  # by node id
        self.to_a: dict[int, Node] = {}
        self._unmatched = a.nodes, b.nodes  # at least those
        self._fresh: deque[tuple[Node, Node]] = deque()
        self.inputs = paired_names(
            *(
                [info.name for info in side.graph.inputs if info.name not in side.weights]
                for side in (a, b)
            )
        )

    def pairs(self) -> Iterator[tuple[Node, Node]]:
        """In the order in which the second graph runs."""
        to_a = self.to_a
        return ((to_a[node.id], node) for node in self.b.nodes if node.id in to_a)

    @cached_property
    def weights(self) -> dict[str, str]:
        """Initializers, by their consumers, values and names. Two of these outweigh one."""
        a, b = self.a.weights, self.b.weights
        by_consumer = [
            (x, y)
            for old, new in self.pairs()
            if old.attributes or not a.keys().isdisjoint(old.inputs)
            for x, y in zip(old.reads(), new.reads(), strict=False)
            if x in a and y in b
        ]
        found: dict[str, str] = {}
        taken: set[str] = set()

        def pair(candidates: Iterable[tuple[str, str]]) -> None:
            for x, y in candidates:
                if x not in found and y not in taken:
                    found[x] = y
                    taken.add(y)

        def equal(candidates: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
            free = ((x, y) for x, y in candidates if x not in found and y not in taken)
            return ((x, y) for x, y in free if same_values(a[x], b[y]))

        by_name = [(name, name) for name in a if name in b]
        pair((x, y) for x, y in by_consumer if x == y)
        pair(equal(by_consumer))
        pair(equal(by_name))
        alike: dict[int, list[str]] = {}
        for name in (name for name in b if name not in taken):
            alike.setdefault(tensor_hash(b[name]), []).append(name)
        pair(equal((x, y) for x in a if x not in found for y in alike.get(tensor_hash(a[x]), ())))
        pair([*by_consumer, *by_name])
        return found

    @cached_property
    def values(self) -> dict[str, str]:
        """What the second graph calls each value of the first, those from outside included."""
        found = {**self._outer, **self.inputs, **self.weights}
        for old, new in self.pairs():
            for was, now in zip(old.outputs, new.outputs, strict=False):
                if was and now:
                    found[was] = now
        return found

    @property
    def score(self) -> int:
        """The nodes, attributes and edges that it keeps."""
        values = self.values
        return sum(
            1
            + (self.a.own[old.id] == self.b.own[new.id])
            + sum(values.get(x) == y for x, y in zip(old.inputs, new.inputs, strict=False))
            for old, new in self.pairs()
        )

    @property
    def is_reliable(self) -> bool:
        """Whether it has no mismatches, or very few and no sign that names have shifted."""
        values = self.values
        mismatches = len(self.a.nodes) + len(self.b.nodes) - 2 * len(self.to_a)
        mismatches += sum(
            tuple(map(values.get, old.inputs, old.inputs)) != new.inputs
            for old, new in self.pairs()
        )
        return not mismatches or (
            mismatches <= _FEW_MISMATCHES * len(self.to_a)
            and all((old.name, old.outputs) == (new.name, new.outputs) for old, new in self.pairs())
        )

    @property
    def _is_exhausted(self) -> bool:
        return len(self.to_a) in (len(self.a.nodes), len(self.b.nodes))

    def match(self, *stages: tuple[Key, ...]) -> "Matching":
        self._by_key(lambda _, node: node.id, *self._free())  # versions of one model
        for stage in stages:
            for key in stage:
                self._by_key(key, *self._free())
            # The structure is better evidence than the neighbours, where there is a choice.
            if stage is not _NAMES or stages[0] is not _NAMES or not _has_choice(*self._free()):
                self._propagate()
        for key in (_STRUCTURE[0], Fingerprints.neighbourhood):
            self._by_key(key, *self._free(), in_order=True)
            self._propagate()
        self._across_gaps()
        # What is left has another operator, or is new.
        for key in (_name, _outputs):
            self._by_key(key, *self._free())
        self._by_key(self._place, *self._free())
        return self

    def _free(self) -> tuple[Sequence[Node], Sequence[Node]]:
        """The unmatched nodes of each graph."""
        left, right = self._unmatched
        if len(left) + len(self.to_b) > len(self.a.nodes):
            self._unmatched = _without(left, self.to_b), _without(right, self.to_a)
        return self._unmatched

    def _by_key(
        self, key: Key, left: Iterable[Node], right: Iterable[Node], *, in_order: bool = False
    ) -> None:
        """Pair the free nodes that alone have their key, or else all that share one, in order."""
        if self._is_exhausted:
            return
        free_a = _without(left, self.to_b)
        free_b = _without(right, self.to_a) if free_a else []
        if not free_b or (key in _COSTLY and _op_types(free_a).isdisjoint(_op_types(free_b))):
            return
        checkpoint()
        keys_a = [key(self.a, node) for node in free_a]
        keys_b = [key(self.b, node) for node in free_b]
        if in_order:
            groups: dict[Hashable, list[Node]] = {}
            for found, node in zip(reversed(keys_a), reversed(free_a), strict=True):
                groups.setdefault(found, []).append(node)
            for found, node in zip(keys_b, free_b, strict=True):
                if found is not None and (group := groups.get(found)):
                    self._pair(group.pop(), node)
        else:
            olds = _alone(keys_a, free_a)
            for found, node in _alone(keys_b, free_b).items():
                if found in olds:
                    self._pair(olds[found], node)

    def _pair(self, old: Node, new: Node) -> None:
        self.to_b[old.id], self.to_a[new.id] = new, old
        self._fresh.append((old, new))

    def _propagate(self) -> None:
        """The neighbours of matched nodes match too, where their operators do."""
        if self._is_exhausted:
            return
        unmatched_values = self._unmatched_values()
        consumers = list(map(consumers_among, self._free()))
        while self._fresh:
            old, new = self._fresh.popleft()
            if unmatched_values.isdisjoint(old.reads()) and unmatched_values.isdisjoint(
                old.outputs
            ):
                continue
            for name_a, name_b in zip(old.reads(), new.reads(), strict=False):
                x, y = self.a.producers.get(name_a), self.b.producers.get(name_b)
                if x and y and x.id not in self.to_b and y.id not in self.to_a:
                    self._among([x], [y])
            for name_a, name_b in zip(old.outputs, new.outputs, strict=False):
                self._among_consumers(name_a, name_b, *consumers)
        for name_a, name_b in self.inputs.items():
            self._among_consumers(name_a, name_b, *consumers)
        if self._fresh:
            self._propagate()

    def _unmatched_values(self) -> set[str]:
        """The values that the first graph's unmatched nodes read or make."""
        return {name for node in self._free()[0] for name in (*node.reads(), *node.outputs)}

    def _across_gaps(self) -> None:
        """Line up the unmatched nodes that lead to a matched one, to see past the new ones."""
        if self._is_exhausted:
            return
        unmatched_values = self._unmatched_values()
        for old, new in [
            pair for pair in self.pairs() if not unmatched_values.isdisjoint(pair[0].inputs)
        ]:
            for name_a, name_b in zip(old.inputs, new.inputs, strict=False):
                left = _unmatched_chain(self.a, name_a, self.to_b)
                right = _unmatched_chain(self.b, name_b, self.to_a) if left else []
                if right:
                    before, after = ([operator_of(n) for n in each] for each in (left, right))
                    for i, j, size in SequenceMatcher(None, before, after).get_matching_blocks():
                        for x, y in zip(left[i : i + size], right[j : j + size], strict=True):
                            self._pair(x, y)
        self._propagate()

    def _among_consumers(self, name_a: str, name_b: str, a: Consumers, b: Consumers) -> None:
        left = [node for _, node in a.get(name_a, ()) if node.id not in self.to_b]
        right = [node for _, node in b.get(name_b, ()) if node.id not in self.to_a]
        if left and right:
            self._among(*({node.id: node for node in side}.values() for side in (left, right)))

    def _among(self, left: Collection[Node], right: Collection[Node]) -> None:
        for key in (*_STRUCTURE, *_SIMILARITY, _own) if _has_choice(left, right) else ():
            self._by_key(key, left, right, in_order=True)
        self._by_key(lambda _, node: operator_of(node), left, right, in_order=True)

    def _place(self, side: Fingerprints, node: Node) -> Hashable:
        """Its neighbours, as the second graph knows them. None if one is unknown there."""

        def known(other: Node) -> int | None:
            if side is self.b:
                return other.id
            return found.id if (found := self.to_b.get(other.id)) else None

        source = side.producers.get(node.input(0))
        before = known(source) if source else self.inputs.get(node.input(0), node.input(0))
        after = {known(n) for name in node.outputs for _, n in side.consumers.get(name, ())}
        return None if not before or None in after else (before, frozenset(after))


def _without(nodes: Iterable[Node], matched: Mapping[int, Node]) -> list[Node]:
    return [node for node in nodes if node.id not in matched]


def _op_types(nodes: Iterable[Node]) -> set[str]:
    return {node.op_type for node in nodes}


def _has_choice(left: Collection[Node], right: Collection[Node]) -> bool:
    """Whether an operator occurs twice on a side, and so could be paired in several ways."""
    return len(_op_types(left)) < len(left) or len(_op_types(right)) < len(right)


def _alone(keys: list[Hashable], nodes: list[Node]) -> dict[Hashable, Node]:
    """The nodes that share their key with no other."""
    found = dict(zip(keys, nodes, strict=True))
    if len(found) < len(nodes):
        found = {key: found[key] for key, count in Counter(keys).items() if count == 1}
    found.pop(None, None)
    return found


def _unmatched_chain(side: Fingerprints, name: str, matched: Mapping[int, Node]) -> list[Node]:
    """The producer of a value, that of its first input and so on, up to a matched node."""
    chain: dict[int, Node] = {}
    while len(chain) < _LONGEST_GAP and (node := side.producers.get(name)):
        if node.id in matched or node.id in chain:
            break
        chain[node.id], name = node, node.input(0)
    return list(chain.values())


def match_graphs(a: Graph, b: Graph, outer: Mapping[str, str] | None = None) -> Matching:
    """`outer` is the `values` of the matching of the graphs around these."""
    sides = Fingerprints(a), Fingerprints(b)
    by_name = Matching(*sides, outer or {}).match(_NAMES, _STRUCTURE, _SIMILARITY)
    if by_name.is_reliable:
        return by_name
    by_structure = Matching(*sides, outer or {}).match(_STRUCTURE, _SIMILARITY, _NAMES)
    return by_structure if by_structure.score > by_name.score else by_name


def paired_subgraphs(old: Node, new: Node) -> Iterator[tuple[Graph, Graph]]:
    theirs = dict(new.subgraphs())
    return ((graph, theirs[title]) for title, graph in old.subgraphs() if title in theirs)
