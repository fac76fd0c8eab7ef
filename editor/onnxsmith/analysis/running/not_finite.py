"""Finds where NaN and infinity first appear in a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.analysis.running.files import flattened
from onnxsmith.analysis.running.run import Run, in_loop
from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope, Scopes, dtype_of
from onnxsmith.model.dtypes import COMPLEX_PARTS, FLOATS
from onnxsmith.progress import advance

_WORDS = {np.isnan: "NaN", np.isinf: "infinity"}


@dataclass(frozen=True)
class NotFinite:
    scope: Scope
    node: Node
    value: str
    what: str  # "NaN" or "infinity"
    source: str = ""  # the input or weight that brought it in, if the node did not make it
    turn: int = 0  # the first iteration that has it, in a loop

    def __str__(self) -> str:
        cause = f", from “{self.source}”" if self.source else ""
        return f"The first {self.what} is at {self.node.op_type} node “{self.node.label}”{cause}."


def odd_kinds(value: Any) -> list[str]:
    """Which of "NaN" and "infinity" a value holds."""
    arrays = [
        array
        for _, array in flattened("", value)
        if dtype_of(array.dtype) in (*FLOATS, *COMPLEX_PARTS)
    ]
    with np.errstate(invalid="ignore"):
        return [word for test, word in _WORDS.items() if any(test(a).any() for a in arrays)]


def find_not_finite(run: Run) -> list[NotFinite]:
    """The first of either kind. Masks use infinity on purpose, so the first NaN follows it."""
    found: list[NotFinite] = []
    for each in _appearances(run, Scopes(run.model).main):
        if each.what == "NaN" or not found:
            found.append(_innermost(run, each))
        if each.what == "NaN":
            break
    return found


def _appearances(run: Run, scope: Scope) -> Iterator[NotFinite]:
    types = run.trace().types[scope.id]
    points = [p for p in run.fetchable(scope) if p[1] not in types or types[p[1]].dtype in FLOATS]
    done = 0
    for batch in run.batches(points, run.budget // 2):
        advance("Looking for NaN and infinity", done, len(points))
        done += len(batch)
        for (_, name), value in run.values(batch).items():
            if (kinds := odd_kinds(value)) and (node := scope.producer(name)):
                what, turns = kinds[0], value if in_loop(scope) else [value]
                turn = next(n for n, each in enumerate(turns) if what in odd_kinds(each))
                yield NotFinite(scope, node, name, what, _source(run, scope, node, what), turn)


def _source(run: Run, scope: Scope, node: Node, what: str) -> str:
    for name in filter(None, node.inputs):
        stored = scope.tensor(name)
        given = run.inputs.get(name) if scope.is_main else None
        parts = [given] if given is not None else stored.blocks() if stored else ()
        if any(what in odd_kinds(part) for part in parts):
            return name
    return ""


def _innermost(run: Run, found: NotFinite) -> NotFinite:
    function = run.model.function_for(found.node)
    graphs = [function.body] if function else [graph for _, graph in found.node.subgraphs()]
    for scope in (found.scope.scopes[graph.id] for graph in graphs if not found.source):
        try:
            inside = _appearances(run, scope) if run.ran(scope) else ()
            alike = (each for each in inside if each.what == found.what)
            if inner := min(alike, key=lambda each: each.turn, default=None):
                return _innermost(run, inner)
        except Error:  # not every inner value can be fetched; then the owner takes the blame
            continue
    return found
