"""Finding and replacing patterns in a model, in time linear in its size.

    for rw in rewriters(edit):
        replaced += apply_rules(rw, RULES)

A match lies within one graph, though its inputs and constants may come from outer ones.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, starmap
from typing import TypeAlias

from onnxsmith.matching import Match, Rule, Rules, closest_miss, matches_at
from onnxsmith.matching.matcher import is_operator
from onnxsmith.model import Node
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.record import collector_paused, replace
from onnxsmith.model.text import quoted
from onnxsmith.operators import NotApplicable
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.rewriter import Rewriter

NodeMatch: TypeAlias = Match[str, Node]
_Miss: TypeAlias = tuple[NodeMatch, Node, str]
# Tried at one root before it counts as a near miss. Each commutative node can double their number.
_MOST_WAYS = 256


@dataclass(slots=True)
class Found:
    rule: Rule
    scope: int  # the graph's id
    match: NodeMatch


@dataclass(frozen=True)
class NearMiss:
    rule: Rule
    scope: int
    nodes: list[Node]  # all that took part, the root first
    node: Node  # the one that the reason is about
    reason: str  # follows that node's name


@collector_paused()
def find_matches(
    rw: Rewriter, rules: Iterable[Rule], near_misses: list[NearMiss] | None = None
) -> list[Found]:
    """The matches that pass their rule's check and do not overlap, in the order of their roots.

    With a list for `near_misses`, what came close is added to it.
    """
    return list(_Scan(rw, near_misses).run(rules, lambda found: None))


@collector_paused()
def apply_rules(
    rw: Rewriter,
    rules: Iterable[Rule],
    near_misses: list[NearMiss] | None = None,
    *,
    only_refused: bool = False,
    roots: Iterable[Node] | None = None,
    limit: int | None = None,
) -> list[Found]:
    """Replace what `find_matches` finds, in one pass. The caller commits.

    With `only_refused`, the near misses are just the matches that could not be replaced.
    `roots` are the nodes to try, in order; by default all. With `limit`, it stops at so many.
    """
    scan = _Scan(rw, near_misses, only_refused)
    return list(islice(scan.run(rules, partial(replace_match, rw), roots), limit))


def replace_match(rw: Rewriter, found: Found) -> None:
    """Inner nodes go at the commit, unless something still needs them. Raises `NotApplicable`."""
    match, root = found.match, found.match.root
    with rw.at(root):
        result = found.rule.run_replacement(rw, match)
        if isinstance(result, Node):
            _replace_root(rw, match, result)
            return
        values = rw.names_of(*(result if isinstance(result, list | tuple) else [result]))
        results = dict(zip(match.outputs, values, strict=True))
        is_copy = root.is_op("Identity") and list(root.inputs) == values
        if is_copy and not rw.can_substitute(root.outputs[0], values[0]):
            raise NotApplicable("gives a graph output its name")
    for node in {n.id: n for n in match.nodes if not results.keys().isdisjoint(n.outputs)}.values():
        rw.replace_values(node, results)


def _replace_root(rw: Rewriter, match: NodeMatch, node: Node) -> None:
    """The record takes the root's outputs, and the notes of all the nodes that it stands for."""
    for other in match.nodes:
        if other.metadata or other.doc_string:
            keys = {entry.key for entry in node.metadata}
            metadata = node.metadata + tuple(e for e in other.metadata if e.key not in keys)
            node = replace(node, doc_string=node.doc_string or other.doc_string, metadata=metadata)
        if other.id == node.id and not any(
            rw.is_exposed(name) or len(rw.consumers_of(name)) > 1 for name in other.outputs
        ):
            rw.replace(other)  # so that the record can keep its id
    rw.replace(match.root, replace(node, outputs=tuple(match.outputs)))


class _Scan:
    def __init__(
        self, rw: Rewriter, near_misses: list[NearMiss] | None, only_refused: bool = False
    ) -> None:
        self.rw, self.near_misses, self.only_refused = rw, near_misses, only_refused
        self.taken: set[int] = set()  # ids of the nodes that earlier matches remove
        self.failures: list[tuple[Rule, Node, _Miss | None]] = []
        self.has_functions = bool(rw.scope.model.functions)

    def run(
        self,
        rules: Iterable[Rule],
        accept: Callable[[Found], None],
        roots: Iterable[Node] | None = None,
    ) -> Iterator[Found]:
        by_root = (rules if isinstance(rules, Rules) else Rules(rules)).by_root
        nodes = self.rw.scope.graph.nodes if roots is None else roots
        for node in (each for each in nodes if each.op_type in by_root):
            checkpoint()
            for rule in by_root[node.op_type]:
                is_free = node.id not in self.taken and is_operator(node, rule.pattern.root)
                if is_free and (found := self._at(rule, node, accept)):
                    yield found
        if self.near_misses is not None:
            self.near_misses += filter(None, starmap(self._near_miss, self.failures))

    def _at(self, rule: Rule, root: Node, accept: Callable[[Found], None]) -> Found | None:
        rw, miss = self.rw, None
        # Branches that share only an input would else be tried against every earlier match.
        avoided = None if rule.shared or not self.taken else self._is_taken
        try:
            for match in islice(matches_at(rw, rule.pattern, root, avoided), _MOST_WAYS):
                found = Found(rule, rw.scope.id, match)
                going = self._going(rule, match)
                if not (obstacle := self._obstacle(match, going)):
                    try:
                        rule.run_check(rw, match)
                        accept(found)
                    except NotApplicable as error:
                        obstacle = root, error.reason
                    else:
                        self.taken.update(going)
                        return found
                miss = miss or (match, *obstacle)
        except NotApplicable:  # an operand is an attribute of the function's caller
            return None
        if self.near_misses is not None and (miss or not self.only_refused):
            self.failures.append((rule, root, miss))
        return None

    def _is_taken(self, node: Node) -> bool:
        return node.id in self.taken

    def _near_miss(self, rule: Rule, root: Node, miss: _Miss | None) -> NearMiss | None:
        """Sought last, since in a repetitive model most roots turn out to lie inside a match."""
        rw = self.rw
        if miss is None and root.id not in self.taken:
            checkpoint()
            with suppress(NotApplicable):
                for match in islice(matches_at(rw, rule.pattern, root), bool(self.taken)):
                    obstacle = self._obstacle(match, self._going(rule, match))
                    miss = (match, *obstacle) if obstacle else None
                miss = miss or closest_miss(rw, rule.pattern, root)
        return NearMiss(rule, rw.scope.id, miss[0].nodes, *miss[1:]) if miss else None

    def _going(self, rule: Rule, match: NodeMatch) -> dict[int, Node]:
        """The nodes that must be unused once the match is replaced."""
        going = {node.id: node for node in match.nodes}
        if len(going) == 1 and isinstance(rule.shared, bool):
            return going
        if rule.shared is True:
            outputs = set(match.outputs)
            return {i: node for i, node in going.items() if not outputs.isdisjoint(node.outputs)}
        staying = [match[name] for name in rule.shared or ()]
        for name in staying:  # which grows
            if (node := self.rw.producer_of(name)) and going.pop(node.id, None):
                staying += node.inputs
        return going

    def _obstacle(self, match: NodeMatch, going: dict[int, Node]) -> tuple[Node, str] | None:
        rw, outputs = self.rw, match.outputs
        inputs = {match.bound[name] for name in match.pattern.inputs}
        for node in going.values():
            if node.id in self.taken or rw.is_replaced(node):
                return node, "is part of another match"
            if self.has_functions and node.in_default_domain and rw.scope.model.function_for(node):
                return node, "calls a function of the model"
            for name in node.outputs:
                if name in inputs:
                    return node, f"produces {quoted(name)}, which is an input of the match too"
                if not name or name in outputs:
                    continue
                if rw.is_exposed(name):
                    return node, f"produces {quoted(name)}, which is an output of the graph"
                for consumer in rw.consumers_of(name):
                    if consumer.id not in going:
                        return (
                            node,
                            f"produces {quoted(name)}, which {quoted(consumer.label)} needs",
                        )
        return self._detour(going, inputs) if len(outputs) > 1 else None

    def _detour(self, going: dict[int, Node], inputs: set[str]) -> tuple[Node, str] | None:
        """An input that is computed from one of the outputs would make the replacement a cycle."""
        first = min(map(self._positions.__getitem__, going))
        pending, seen = list(filter(None, inputs)), set()
        for name in pending:  # which grows
            node = self.rw.producer_of(name)
            if node is not None and node.id in going:
                return (
                    node,
                    f"produces {quoted(name)}, from which an input of the match is computed",
                )
            if node is not None and node.id not in seen and self._positions[node.id] > first:
                seen.add(node.id)
                pending += node.reads()
        return None

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {node.id: at for at, node in enumerate(sorted_nodes(self.rw.scope.graph.nodes))}
