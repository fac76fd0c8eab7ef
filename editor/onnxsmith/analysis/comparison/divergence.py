"""The inner values of two runs side by side, and the first node at which they part."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxsmith.analysis.deviation import Deviation, Tolerance, deviation, error_text
from onnxsmith.analysis.diff.matching import Matching, match_graphs, paired_subgraphs
from onnxsmith.analysis.running import Run
from onnxsmith.analysis.running.probes import Point
from onnxsmith.errors import Error
from onnxsmith.model import Graph, Node, Scope, Scopes
from onnxsmith.model.refs import scope_ref
from onnxsmith.progress import advance

# An error is blamed on an input that already had at least this share of it.
_INHERITED = 0.01


@dataclass(frozen=True)
class Parting:
    """A node of the second model, and how far its output is from the first model's."""

    scope: Scope
    node: Node
    value: str
    deviation: Deviation
    turn: int = 0  # the first iteration in which it differs
    newcomer: Node | None = None  # a node that it reads and the first model lacks

    def __str__(self) -> str:
        where = "" if self.scope.is_main else f" in {scope_ref(self.scope)}"
        size = self.deviation.mismatch or f"absolute error {error_text(self.deviation.absolute)}"
        new = self.newcomer
        after = f", which reads the new {new.op_type} node “{new.label}”" if new else ""
        return f"{self.node.op_type} node “{self.node.label}”{where} ({size}){after}"


@dataclass
class Divergence:
    by_node: dict[int, Parting] = field(default_factory=dict)  # the worst output of each
    first: Parting | None = None  # where the difference starts
    first_outside: Parting | None = None  # where it has grown past the tolerance

    def lines(self) -> Iterator[str]:
        if self.first is None:
            yield "With onnxruntime’s optimizations off, no node is outside the tolerance."
            return
        yield f"They first diverge at {self.first}."
        if self.first_outside is not self.first:
            yield f"The error passes the tolerance at {self.first_outside}."


def find_divergence(
    a: Run, b: Run, tolerance: Tolerance, outputs: Mapping[str, str], differing: Sequence[str]
) -> Divergence:
    """`outputs` gives the first model's name for each output of the second."""
    search = _Search(a, b, tolerance, outputs, differing)
    search.examine(a.model.graph, b.model.graph, {})
    return search.found


@dataclass
class _Search:
    a: Run
    b: Run
    tolerance: Tolerance
    outputs: Mapping[str, str]
    differing: Sequence[str]
    found: Divergence = field(default_factory=Divergence)
    _entered: set[int] = field(default_factory=set)

    def examine(
        self, graph_a: Graph, graph_b: Graph, outer: Mapping[str, str], *, looped: bool = False
    ) -> None:
        scope_a, scope_b = Scopes(self.a.model)[graph_a.id], Scopes(self.b.model)[graph_b.id]
        if graph_b.id in self._entered or not (self.a.ran(scope_a) and self.b.ran(scope_b)):
            return
        self._entered.add(graph_b.id)
        matching = match_graphs(graph_a, graph_b, outer)
        measured: dict[str, Parting] = {}
        for name, a, b in self._values(self._twins(scope_a, scope_b, matching.values)):
            node, found = matching.b.producers[name], deviation(a, b, self.tolerance)
            turn = self._first_turn(a, b) if looped and not found.agrees else 0
            measured[name] = Parting(scope_b, node, name, found, turn, _newcomer(matching, node))
            worst = self.found.by_node.get(node.id)
            if worst is None or found.overall > worst.deviation.overall:
                self.found.by_node[node.id] = measured[name]
        outside = self._first_outside(scope_b, measured)
        if outside is None:
            return
        # In a loop, an error comes round again to the nodes before its cause.
        first = outside if looped else _origin(outside, measured)
        self.found.first, self.found.first_outside = first, outside
        if old := matching.to_a.get(first.node.id):
            self._descend(old, first.node, matching.values, looped or old.is_op("Loop", "Scan"))

    def _first_turn(self, a: Any, b: Any) -> int:
        """Of a value that is stacked over a loop's iterations."""
        if not all(isinstance(each, np.ndarray) and each.ndim for each in (a, b)):
            return 0
        turns = min(len(a), len(b))

        def has_parted(turn: int) -> bool:
            return not deviation(a[: turn + 1], b[: turn + 1], self.tolerance).agrees

        return bisect_left(range(turns), True, key=has_parted)

    def _twins(self, a: Scope, b: Scope, values: Mapping[str, str]) -> dict[Point, Point]:
        """For each computed value of the second graph, the one that stands for it in the first."""
        computed = {name for _, name in self.a.fetchable(a)}
        matched = {new: old for old, new in values.items() if old in computed}
        # A value that is read under its old name is that value, even after a fusion.
        renumbered = sum(new != old and new in computed for new, old in matched.items())
        if renumbered * 10 <= len(matched):
            matched = {new: old for new, old in matched.items() if not b.producer(old)}
            matched |= {name: name for name in computed}
        if b.is_main:
            matched |= {new: old for new, old in self.outputs.items() if old in computed}
        return {
            point: (a.id, matched[point[1]]) for point in self.b.fetchable(b) if point[1] in matched
        }

    def _values(self, twins: Mapping[Point, Point]) -> Iterator[tuple[str, Any, Any]]:
        done = 0
        for batch in self.b.batches(list(twins), self.b.budget // 4):
            advance("Comparing the inner values", done, len(twins))
            done += len(batch)
            values_a = self.a.values([twins[point] for point in batch])
            values_b = self.b.values(batch)
            yield from ((point[1], values_a[twins[point]], values_b[point]) for point in batch)
            values_a.clear()
            values_b.clear()

    def _first_outside(self, scope: Scope, measured: Mapping[str, Parting]) -> Parting | None:
        """A difference that dies out is not the cause, so one that reaches an output goes first."""
        outside = [each for each in measured.values() if not each.deviation.agrees]
        outside.sort(key=lambda each: each.turn)
        differing = self.differing if scope.is_main else []
        causes = _tainted_ancestors(scope, differing, measured)
        return next((each for each in outside if each.value in causes), next(iter(outside), None))

    def _descend(self, old: Node, new: Node, values: Mapping[str, str], looped: bool) -> None:
        inner = list(paired_subgraphs(old, new))
        called = self.a.model.function_for(old), self.b.model.function_for(new)
        if called[0] and called[1]:
            inner.append((called[0].body, called[1].body))
        for graph_a, graph_b in inner:
            try:
                self.examine(graph_a, graph_b, values, looped=looped)
            except Error:  # not every inner value can be fetched; then the owner takes the blame
                continue


def _newcomer(matching: Matching, node: Node) -> Node | None:
    producers = filter(None, map(matching.b.producers.get, node.inputs))
    return next((each for each in producers if each.id not in matching.to_a), None)


def _tainted_ancestors(
    scope: Scope, names: Sequence[str], measured: Mapping[str, Parting]
) -> set[str]:
    """The values that lead to these, along paths on which no value is identical."""
    reached, pending = set(names), list(names)
    while pending:
        name = pending.pop()
        node = scope.producer(name)
        if node and (name not in measured or measured[name].deviation.absolute):
            pending += set(node.reads()) - reached
            reached.update(node.reads())
    return reached


def _origin(parting: Parting, measured: Mapping[str, Parting]) -> Parting:
    """A small change may take some nodes to grow past the tolerance, so follow it upstream."""
    while True:
        inputs = (measured[name] for name in parting.node.reads() if name in measured)
        worst = max(inputs, key=lambda each: each.deviation.overall, default=None)
        if worst is None or worst.deviation.overall < parting.deviation.overall * _INHERITED:
            return parting
        parting = worst
