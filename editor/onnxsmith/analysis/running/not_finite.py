"""Finds where NaN and infinity first appear in a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.analysis.running.files import flattened
from onnxsmith.analysis.running.run import Run
from onnxsmith.analysis.running.session import Probe, ProbeSession
from onnxsmith.analysis.running.trace import in_loop
from onnxsmith.errors import Error
from onnxsmith.model import DType, Node, Scope, Scopes, dtype_of
from onnxsmith.model.dtypes import COMPLEX_PARTS, FLOATS
from onnxsmith.operators import traits

NAN, INFINITY = "NaN", "infinity"
# These give a masked element no weight, which is what its −infinity is for.
_APPLY_MASKS = (
    traits.SOFTMAXES
    | traits.COMPARISONS
    | traits.SHAPE_READING
    | traits.DATA_MOVEMENT
    | {"Exp", "Sigmoid", "Where", "Max", "Clip", "ReduceMax", "ReduceLogSumExp", "MaxPool", "Trilu"}
    | {"ArgMax", "TopK", "IsInf", "IsNaN", "Attention", "MultiHeadAttention", "GroupQueryAttention"}
)
# An infinity that starts in one of these is an overflow, whatever becomes of it.
_ACCUMULATE = traits.CONVOLUTIONS | traits.REDUCTIONS | {"MatMul", "Gemm", "Einsum", "Pow"}


@dataclass(frozen=True)
class NotFinite:
    scope: Scope
    node: Node
    value: str
    what: str  # NAN or INFINITY
    source: str = ""  # the input or weight that brought it in, if the node did not make it
    iteration: int = 0  # the first iteration that has it, in a loop

    def __str__(self) -> str:
        cause = f", from “{self.source}”" if self.source else ""
        return f"The first {self.what} is at {self.node.op_type} node “{self.node.label}”{cause}."


class NotFiniteKinds:
    """A reducer: which of NaN and infinity a value holds, each with its first iteration."""

    def __init__(self, *, stacked: bool = False) -> None:
        self._stacked = stacked
        self.found: dict[str, int] = {}
        self.only_negative = True  # −infinity, as in a mask, and nothing else

    def add(self, value: Any) -> None:
        for _, array in flattened("", value):
            with np.errstate(invalid="ignore"):
                if dtype_of(array.dtype) not in (*FLOATS, *COMPLEX_PARTS):
                    continue
                if np.isfinite(array).all():
                    continue
                self.only_negative &= bool((np.isfinite(array) | (array == -np.inf)).all())
                for what, marks in ((NAN, np.isnan(array)), (INFINITY, np.isinf(array))):
                    if marks.any():
                        iteration = int(np.argwhere(marks)[0, 0]) if self._stacked else 0
                        self.found.setdefault(what, iteration)


def not_finite_kinds(value: Any) -> list[str]:
    kinds = NotFiniteKinds()
    kinds.add(value)
    return [what for what in (NAN, INFINITY) if what in kinds.found]


def find_not_finite(run: Run) -> list[NotFinite]:
    """The first of either kind, and the first NaN if it comes later. Masks do not count."""
    found: list[NotFinite] = []
    for each in _appearances(run, Scopes(run.model).main):
        if each.what == NAN or not found:
            found.append(_innermost(run, each))
        if each.what == NAN:
            break
    return found


def find_first_not_finite(session: ProbeSession) -> tuple[int, list[NotFinite]] | None:
    """The first sample on which there is any, and where."""
    for index in range(len(session.samples)):
        if found := find_not_finite(Run(session, index)):
            return index, found
    return None


def _appearances(run: Run, scope: Scope) -> Iterator[NotFinite]:
    trace = run.trace()
    types = trace.types[scope.id]
    probes = {
        name: Probe(NotFiniteKinds(stacked=in_loop(scope)), (graph_id, name))
        for graph_id, name in trace.points(scope)
        if name not in types or types[name].dtype in FLOATS
    }
    reduced = run.session.reduce(probes, "Looking for NaN and infinity")
    not_finite = {name: kinds for name, kinds in reduced.items() if kinds.found}
    masks: set[str] = set()
    for name, kinds in not_finite.items():
        if name in masks or (node := scope.producer(name)) is None:
            continue
        if node.op_type not in _ACCUMULATE and (masked := _masked_values(scope, name, not_finite)):
            masks |= masked
            continue
        what = NAN if NAN in kinds.found else INFINITY
        yield NotFinite(scope, node, name, what, _source(run, scope, node, what), kinds.found[what])


def _masked_values(scope: Scope, name: str, not_finite: Mapping[str, NotFiniteKinds]) -> set[str]:
    """The values that a −infinity reaches, if each path ends in a node that applies a mask."""

    def is_worse(value: str) -> bool:
        return value in not_finite and not not_finite[value].only_negative

    reached, pending = {name}, [name]
    while pending:
        value = pending.pop()
        if is_worse(value) or scope.output(value):
            return set()
        for node in scope.consumers(value):
            if any(map(is_worse, node.reads())):
                continue  # that input takes the blame
            onward = [each for each in node.outputs if each in not_finite]
            opaque = any(node.subgraphs()) or scope.model.function_for(node)
            to_bool = node.is_op("Cast") and node.get("to") == DType.BOOL
            if not (onward or opaque or to_bool or node.op_type in _APPLY_MASKS):
                return set()
            pending += set(onward) - reached
            reached.update(onward)
    return reached


def _source(run: Run, scope: Scope, node: Node, what: str) -> str:
    for name in filter(None, node.inputs):
        stored = scope.tensor(name)
        given = run.inputs.get(name) if scope.is_main else None
        parts = [given] if given is not None else stored.blocks() if stored else ()
        if any(what in not_finite_kinds(part) for part in parts):
            return name
    return ""


def _innermost(run: Run, found: NotFinite) -> NotFinite:
    function = run.model.function_for(found.node)
    graphs = [function.body] if function else [graph for _, graph in found.node.subgraphs()]
    for scope in (found.scope.scopes[graph.id] for graph in graphs if not found.source):
        try:
            inside = _appearances(run, scope) if run.trace().ran(scope) else ()
            alike = (each for each in inside if each.what == found.what)
            if inner := min(alike, key=lambda each: each.iteration, default=None):
                return _innermost(run, inner)
        except Error:  # not every inner value can be fetched; then the owner takes the blame
            continue
    return found
