"""What clicking and opening a box or an edge do to the document."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxsmith.layout.items import Box, Item, Module
from onnxsmith.layout.picking import Hit
from onnxsmith.model import Node, Scope
from onnxsmith.ui.canvas import framing, tips

if TYPE_CHECKING:
    from onnxsmith.ui.canvas.canvas import Canvas


def is_selected(canvas: Canvas, box: Box) -> bool:
    if isinstance(box, Module):
        nodes = canvas.nodes_in(box)
        return bool(nodes) and canvas.document.selection.node_set.issuperset(nodes)
    return canvas.render_state is not None and box in canvas.render_state.highlight.boxes


def select_box(canvas: Canvas, box: Box) -> None:
    """A module stands for all the nodes in it, and an input or output for its value."""
    if isinstance(box, Item) and box.node is None:
        canvas.document.select(value=box.name)
    else:
        canvas.document.select(canvas.nodes_in(box))
    canvas.current = box
    if canvas.render_state is not None:
        canvas.setAccessibleDescription(tips.describe(canvas.render_state, Hit(box)))


def show_box(canvas: Canvas, box: Box) -> None:
    """Select a box and go to it. It may come from another diagram of the same graph."""
    select_box(canvas, box)
    scene = canvas.scene
    if scene is None:
        return
    if scene.locate(box) is None:
        canvas.current = None
    if isinstance(box, Item):
        canvas.reveal_selection()
    else:
        canvas.bring([box] if canvas.current else canvas.selected_items())


def click(canvas: Canvas, hit: Hit, adding: bool) -> None:
    document = canvas.document
    if hit.on_chevron and isinstance(hit.box, Module):
        canvas.set_expanded([hit.box], not hit.box.expanded)
    elif adding:
        if hit.box is not None and (nodes := canvas.nodes_in(hit.box)):
            others = document.selection.nodes
            if is_selected(canvas, hit.box):
                gone = set(nodes)
                document.select(node for node in others if node not in gone)
            else:
                document.select([*others, *nodes])
    elif hit.box is None:
        document.select(value=hit.values[0] if hit.values else None)
    elif hit.values and canvas.current is hit.box and len(document.selection.nodes) == 1:
        # The first click selects the node, and the next the weight in its row.
        document.select(value=hit.values[0])
    else:
        select_box(canvas, hit.box)


def graph_in(canvas: Canvas, box: Box | None) -> int | None:
    """The first graph that a node holds or calls."""
    if not isinstance(box, Item) or box.node is None:
        return None
    if function := canvas.document.model.function_for(box.node):
        return function.id
    return next((graph.id for _, graph in box.node.subgraphs()), None)


def open_box(canvas: Canvas, box: Box, graph: int | None = None) -> None:
    if isinstance(box, Module):
        if not box.expanded:
            canvas.document.select()
        canvas.set_expanded([box], not box.expanded)
        canvas.current = box
    elif (inner := graph if graph is not None else graph_in(canvas, box)) is not None:
        canvas.document.enter(inner)


def leave(canvas: Canvas) -> None:
    """Go back along the breadcrumb, to the node that holds or calls this graph."""
    document = canvas.document
    if len(document.trail) > 1:
        inner, outer = document.scope, document.scopes[document.trail[-2]]
        owner = inner.place.owner or _only_call(outer, inner)
        document.reveal(outer.id, [owner.id] if owner else [])


def _only_call(scope: Scope, function: Scope) -> Node | None:
    called = scope.model.function_for
    calls = [node for node in scope.graph.nodes if (f := called(node)) and f.id == function.id]
    return calls[0] if len(calls) == 1 else None


def follow_stub(canvas: Canvas, hit: Hit) -> None:
    """Go to the other end."""
    scene, name = canvas.scene, hit.values[0]
    if scene is None:
        return
    diagram = scene.diagram
    ends = [diagram.sources.get(name)] if hit.reader else [*diagram.consumers_of([name])]
    if ends and ends[0] is not None and (rect := scene.rect_of(ends[0])):
        canvas.look(framing.revealing(canvas.camera, rect))
