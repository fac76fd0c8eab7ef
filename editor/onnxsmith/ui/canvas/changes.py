"""Brings what an undo or a redo changed into view."""

from onnxsmith.model import GraphChange, Model, Node, Scope, Scopes, change_between
from onnxsmith.ui.canvas.canvas import Canvas
from onnxsmith.ui.document import Document, Selected

_MOST_SHOWN = 50
"""A larger change is all over the graph, so the view stays."""


def show_change(canvas: Canvas, before: Model) -> None:
    """`before` is the model as it was. What changed is selected, or else only looked at."""
    document, old = canvas.document, Scopes(before)
    graphs = change_between(before, document.model).graphs
    changed = {each: change for each, change in graphs.items() if each in old}
    if not changed or sum(map(_size, changed.values())) > _MOST_SHOWN:
        return
    scope = _scope_to_show(document, changed)
    change = changed[scope.id]
    nodes = [node.id for node in change.added or [new for _, new in change.updated]]
    values = sorted(name for name in change.values if scope.mentions(name))
    selection = document.selection if scope.id == document.scope.id else Selected()
    if _concerns(selection, change):
        document.revealed.emit()
    elif change.removed and not change.added:
        document.enter(scope.id)
        canvas.reveal(Selected(tuple(nodes)) if nodes else _beside(scope, change.removed))
    elif nodes or values:
        document.reveal(scope.id, nodes, None if nodes else values[0])
    else:
        document.enter(scope.id)


def _size(change: GraphChange) -> int:
    return max(len(change.added) + len(change.removed) + len(change.updated), len(change.values))


def _scope_to_show(document: Document, changed: dict[int, GraphChange]) -> Scope:
    """A graph also counts as changed when only one inside it has, so the innermost is taken."""
    scopes = [document.scopes[each] for each in changed]
    around = {parent.id for scope in scopes if (parent := scope.parent)}
    inner = [
        scope
        for scope in scopes
        if scope.id not in around or changed[scope.id].values or _size(changed[scope.id]) > 1
    ]
    return next((scope for scope in inner if scope.id == document.scope.id), inner[0])


def _concerns(selection: Selected, change: GraphChange) -> bool:
    touched = [*change.added, *(new for _, new in change.updated)]
    if selection.value is None:
        return not change.added and not {node.id for node in touched}.isdisjoint(selection.nodes)
    ends = (name for node in touched for name in (*node.inputs, *node.outputs))
    return selection.value in {*change.values, *ends}


def _beside(scope: Scope, removed: list[Node]) -> Selected:
    """Where nodes were: at a value that they read, or that they left dangling."""
    names = (name for node in removed for name in (*node.inputs, *node.outputs) if name)
    return Selected(value=next((name for name in names if scope.mentions(name)), None))
