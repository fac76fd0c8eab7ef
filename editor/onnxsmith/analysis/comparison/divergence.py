"""The errors of two models' inner values, and the first node at which the models diverge."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxsmith.analysis.deviation import Deviation, ErrorSums, Tolerance, deviation, error_text
from onnxsmith.analysis.diff.matching import Matching, match_graphs, paired_subgraphs
from onnxsmith.analysis.running import Probe, ProbeSession, RunFailed
from onnxsmith.errors import Error
from onnxsmith.model import Graph, Node, Scope, Scopes
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.refs import scope_ref

# An error is blamed on an input that already had at least this share of it.
_INHERITED = 0.01
# A mask's fill value in float32, and what still masks after a conversion to float16.
_FILL, _CONVERTED_FILL = -1e9, -1e4


@dataclass(frozen=True)
class NodeError:
    """A node of the second model, and the error of its output against the first model's."""

    scope: Scope
    node: Node
    value: str
    deviation: Deviation  # accumulated from the graph's inputs
    own: Deviation | None = None  # when it is fed the first model's values; main graph only
    iteration: int = 0  # the first iteration in which it differs
    new_producer: Node | None = None  # a producer of its input that the first model lacks
    overflows: bool = False  # it gives infinity where the first model's value is finite

    def __str__(self) -> str:
        where = "" if self.scope.is_main else f" in {scope_ref(self.scope)}"
        size = self.deviation.mismatch or f"absolute error {error_text(self.deviation.absolute)}"
        size = "it overflows to infinity" if self.overflows else size
        new = self.new_producer
        after = f", which reads the new {new.op_type} node “{new.label}”" if new else ""
        return f"{self.node.op_type} node “{self.node.label}”{where} ({size}){after}"


class _InnerErrors(ErrorSums):
    """A mask that still masks is no error. `stacked` values hold a loop's iterations."""

    def __init__(self, tolerance: Tolerance, *, stacked: bool = False) -> None:
        super().__init__(tolerance)
        self._stacked = stacked
        self.iteration: int | None = None
        self.overflows = False

    def add(self, a: Any, b: Any) -> None:
        arrays = all(isinstance(each, np.ndarray) and each.size for each in (a, b))
        if arrays and a.shape == b.shape and a.dtype.kind == "f" and b.itemsize < a.itemsize:
            with np.errstate(invalid="ignore"):
                if a.min() <= _FILL:
                    b = np.where((a <= _FILL) & (b <= _CONVERTED_FILL), a, b)
                self.overflows |= bool((np.isinf(b) & np.isfinite(a)).any())
        super().add(a, b)
        if self._stacked and self.iteration is None and not self.result().agrees:
            self.iteration = self._first_iteration(a, b) if arrays and a.ndim and b.ndim else 0

    def _first_iteration(self, a: Any, b: Any) -> int:
        def has_diverged(iteration: int) -> bool:
            return not deviation(a[: iteration + 1], b[: iteration + 1], self.tolerance).agrees

        return bisect_left(range(min(len(a), len(b))), True, key=has_diverged)


@dataclass
class Divergence:
    samples: int  # how many were measured
    by_node: dict[int, NodeError] = field(default_factory=dict)  # the worst output of each
    first: NodeError | None = None  # where the difference starts
    first_outside: NodeError | None = None  # where it has grown past the tolerance

    @property
    def first_overflow(self) -> NodeError | None:
        return next((each for each in self.by_node.values() if each.overflows), None)

    def lines(self) -> Iterator[str]:
        if self.first is None:
            yield "With onnxruntime’s optimizations off, no node is outside the tolerance."
            return
        yield f"They first diverge at {self.first}."
        if self.first_outside is not self.first:
            yield f"The error passes the tolerance at {self.first_outside}."
        if (overflow := self.first_overflow) and overflow not in (self.first, self.first_outside):
            yield f"The first overflow is at {overflow.node.op_type} node “{overflow.node.label}”."


def find_divergence(
    session: ProbeSession,
    tolerance: Tolerance,
    outputs: Mapping[str, str],
    differing: Sequence[str],
) -> Divergence:
    """`outputs` gives the first model's name for each output of the second."""
    search = _Search(session, tolerance, outputs, differing, Divergence(len(session.samples)))
    search.examine(session.models[0].graph, session.models[1].graph, {})
    return search.found


@dataclass
class _Search:
    session: ProbeSession
    tolerance: Tolerance
    outputs: Mapping[str, str]
    differing: Sequence[str]
    found: Divergence
    _entered: set[int] = field(default_factory=set)

    def examine(
        self, graph_a: Graph, graph_b: Graph, outer: Mapping[str, str], *, looped: bool = False
    ) -> None:
        (a, b), trace = self.session.models, self.session.trace
        scope_a, scope_b = Scopes(a)[graph_a.id], Scopes(b)[graph_b.id]
        if graph_b.id in self._entered or not (trace(0).ran(scope_a) and trace(1).ran(scope_b)):
            return
        self._entered.add(graph_b.id)
        matching = match_graphs(graph_a, graph_b, outer)
        pairs = self._value_pairs(scope_a, scope_b, matching.values)
        sums = self._measure(scope_a, scope_b, pairs, looped)
        measured: dict[str, NodeError] = {}
        for name in pairs:
            node, total, own = matching.b.producers[name], sums[name, False], sums.get((name, True))
            found, new_producer = total.result(), _new_producer(matching, node)
            measured[name] = NodeError(
                scope_b,
                node,
                name,
                found,
                own.result() if own else None,
                total.iteration or 0,
                new_producer,
                total.overflows,
            )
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

    def _value_pairs(self, a: Scope, b: Scope, values: Mapping[str, str]) -> dict[str, str]:
        """For each computed value of the second graph, its counterpart in the first."""
        computed = {name for _, name in self.session.trace(0).points(a)}
        matched = {new: old for old, new in values.items() if old in computed}
        # A value that is read under its old name is that value, even after a fusion.
        renumbered = sum(new != old and new in computed for new, old in matched.items())
        if renumbered * 10 <= len(matched):
            matched = {new: old for new, old in matched.items() if not b.producer(old)}
            matched |= {name: name for name in computed}
        if b.is_main:
            matched |= {new: old for new, old in self.outputs.items() if old in computed}
        return {n: matched[n] for _, n in self.session.trace(1).points(b) if n in matched}

    def _measure(
        self, a: Scope, b: Scope, pairs: Mapping[str, str], looped: bool
    ) -> dict[tuple[str, bool], _InnerErrors]:
        """By value, and by whether the error is the node's own."""

        def reduced(kinds: Sequence[bool], cuts: Mapping[str, str]) -> Any:
            probes = {
                (new, own): Probe(
                    _InnerErrors(self.tolerance, stacked=looped),
                    (a.id, old),
                    (b.id, new),
                    isolated=own,
                )
                for new, old in pairs.items()
                for own in kinds
            }
            return self.session.reduce(probes, "Comparing the inner values", cuts=cuts)

        # The second model may not run on the first one's values, if their shapes differ.
        with suppress(RunFailed):
            if b.is_main:
                return dict(reduced([False, True], self._cuts(a, b, pairs)))
        return dict(reduced([False], {}))

    def _cuts(self, a: Scope, b: Scope, pairs: Mapping[str, str]) -> dict[str, str]:
        """The values of the second model that those of the first can stand in for."""
        types_a, types_b = self.session.trace(0).types[a.id], self.session.trace(1).types[b.id]

        def fits(new: str, old: str) -> bool:
            x, y = types_a.get(old), types_b.get(new)
            if x is None or y is None or x.shape != y.shape or not y.dtype:
                return False
            return x.dtype == y.dtype or (x.dtype in FLOATS and y.dtype in FLOATS)

        return {new: old for new, old in pairs.items() if fits(new, old)}

    def _first_outside(self, scope: Scope, measured: Mapping[str, NodeError]) -> NodeError | None:
        """A difference that dies out is not the cause, so one that reaches an output goes first."""
        outside = [each for each in measured.values() if not each.deviation.agrees]
        outside.sort(key=lambda each: each.iteration)
        differing = self.differing if scope.is_main else []
        causes = _tainted_ancestors(scope, differing, measured)
        return next((each for each in outside if each.value in causes), next(iter(outside), None))

    def _descend(self, old: Node, new: Node, values: Mapping[str, str], looped: bool) -> None:
        inner = list(paired_subgraphs(old, new))
        called = self.session.models[0].function_for(old), self.session.models[1].function_for(new)
        if called[0] and called[1]:
            inner.append((called[0].body, called[1].body))
        for graph_a, graph_b in inner:
            try:
                self.examine(graph_a, graph_b, values, looped=looped)
            except Error:  # not every inner value can be fetched; then the owner takes the blame
                continue


def _new_producer(matching: Matching, node: Node) -> Node | None:
    producers = filter(None, map(matching.b.producers.get, node.inputs))
    return next((each for each in producers if each.id not in matching.to_a), None)


def _tainted_ancestors(
    scope: Scope, names: Sequence[str], measured: Mapping[str, NodeError]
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


def _origin(error: NodeError, measured: Mapping[str, NodeError]) -> NodeError:
    """A small change may take some nodes to grow past the tolerance, so follow it upstream."""
    while True:
        inputs = (measured[name] for name in error.node.reads() if name in measured)
        worst = max(inputs, key=lambda each: each.deviation.overall, default=None)
        if worst is None or worst.deviation.overall < error.deviation.overall * _INHERITED:
            return error
        error = worst
