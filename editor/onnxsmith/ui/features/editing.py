"""The Edit menu's structural edits, and the operator palette."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QPoint, QPointF
from PySide6.QtWidgets import QWidget

from onnxsmith.layout.geometry import Point, centre
from onnxsmith.layout.ports import Port
from onnxsmith.model import Edit, Node, Scope
from onnxsmith.ui.actions import Action, always, has_nodes, has_one_node, has_selection, when
from onnxsmith.ui.canvas.canvas import Canvas
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.document import Document, Selected
from onnxsmith.ui.rows import Row
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.panels.operators import OperatorPicker


def install(window: Window) -> None:
    def make_panel() -> QWidget:
        from onnxsmith.ui.panels.operators import OperatorPanel

        return OperatorPanel(window)

    @cache
    def picker() -> OperatorPicker:
        from onnxsmith.ui.panels.operators import OperatorPicker

        return OperatorPicker(window)

    def search(wire: Port | None, at: Point) -> None:
        picker().open_for(wire, at, _other_rows(window, wire))

    def watch(document: Document) -> None:
        canvas = window.page_of(document).canvas
        canvas.wire_dropped.connect(search)
        canvas.input_clicked.connect(partial(_pick_value, window))
        canvas.empty_graph.command_chosen.connect(lambda action: window.commands[action].trigger())

    window.document_opened.connect(watch)
    window.add_panel(Panel("operators", "Operators", "left", make_panel, 20))
    window.commands.add(
        Action(
            "edit.rename",
            "Rename…",
            _rename,
            "Edit",
            200,
            ("F2",),
            when(_one_thing),
            context=always,
        ),
        Action(
            "edit.delete",
            "Delete",
            _delete,
            "Edit",
            210,
            ("Del", "Backspace"),
            has_selection,
            context=always,
            canvas_only=True,
        ),
        Action(
            "edit.bypass",
            "Delete and Reconnect",
            _bypass,
            "Edit",
            220,
            ("Ctrl+Del", "Ctrl+Backspace"),
            has_nodes,
            help="Delete nodes, and connect their consumers to their inputs.",
            context=always,
            canvas_only=True,
        ),
        Action(
            "edit.add_node",
            "Add Node…",
            lambda _: search(None, window.page.canvas.pointer()),
            "Edit",
            300,
            ("Shift+A",),
            icon="add",
            context=always,
            canvas_only=True,
        ),
        Action(
            "edit.add_constant",
            "Add Constant…",
            _add_constant,
            "Edit",
            310,
            context=when(lambda document: document.selection.value is None),
        ),
        Action("edit.add_input", "Add Input…", _add_input, "Edit", 320, context=when(_wants_input)),
        Action(
            "edit.add_output",
            "Add Output…",
            _add_output,
            "Edit",
            330,
            help="Expose a value as an output of the graph.",
            context=when(_value),
        ),
        Action(
            "edit.add_note",
            "Add Note…",
            _add_note,
            "Edit",
            340,
            ("Shift+N",),
            has_one_node,
            help="Write or change the node’s doc string, which is saved in the model.",
            context=always,
            canvas_only=True,
        ),
    )


def _other_rows(window: Window, wire: Port | None) -> list[Row]:
    """What the operator search offers besides operators."""
    from onnxsmith.transforms.editing.interface import add_output
    from onnxsmith.ui.inputs import add_graph_input, ask_for_weight

    document = window.document
    if wire is None:
        adders = {"Input…": _add_input, "Output…": _add_output, "Constant…": _add_constant}
        return [Row(title, "", partial(add, window), "Graph") for title, add in adders.items()]
    if not wire.is_input:
        expose = partial(document.apply, add_output, value=wire.value, scope=document.scope_ref())
        return [] if document.scope.output(wire.value) else [Row("Output", "", expose, "Graph")]
    if (node := wire.item.node) is None:
        return []
    return [
        Row("Weight…", "", partial(ask_for_weight, window, document, node, wire.slot), "Graph"),
        Row("Input…", "", partial(add_graph_input, window, node, wire.slot), "Graph"),
    ]


def _pick_value(window: Window, node: Node, slot: int, at: QPoint) -> None:
    from onnxsmith.ui.value_picker import value_picker

    value_picker(window).open_for(node, slot, window.page.canvas.mapTo(window, at))


def _add_note(window: Window) -> None:
    from onnxsmith.transforms.properties.nodes import set_node
    from onnxsmith.ui.inspector.long_text import LongTextDialog

    document, node = window.document, window.document.selected_nodes()[0]

    def commit(text: str) -> None:
        document.attempt(set_node, node=document.ref(node), doc=text)

    dialog = LongTextDialog(window, f"Note on {node.label}", node.doc_string, commit)
    dialog.resize(440, 200)
    dialog.open()


def _one_thing(document: Document) -> bool:
    return len(document.selection.nodes) == 1 or document.selection.value is not None


def _wants_input(document: Document) -> bool:
    value = document.selection.value
    return not document.selection.nodes and not (value and document.scope.definer(value))


def _value(document: Document) -> str:
    """The selected value, or the first output of the one selected node."""
    if len(document.selection.nodes) == 1:
        return next(filter(None, document.selected_nodes()[0].outputs), "")
    return document.selection.value or ""


def _ask(
    window: Window, name: str, given: dict[str, Any], fixed: dict[str, Any], focus: str = ""
) -> None:
    from onnxsmith.transforms import find_transform
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    document, before = window.document, window.document.scope
    dialog = TransformDialog(window, document, find_transform(name), given, fixed)
    if document.selection == Selected():
        dialog.after.append(lambda _: _reveal_added(window.page_of(document).canvas, before))
    if focus:
        dialog.fields[focus].widget.setFocus()
    dialog.open()


def _reveal_added(canvas: Canvas, before: Scope) -> None:
    """A new input, output or weight may lie anywhere on the canvas."""
    document = canvas.document
    old, new = before.graph, document.scope.graph
    for was, now in (
        (old.inputs, new.inputs),
        (old.outputs, new.outputs),
        (old.initializers, new.initializers),
    ):
        if document.scope.id == before.id and len(now) > len(was):
            document.reveal(before.id, value=now[-1].name)
    if canvas.scene is not None and len(canvas.scene.top.boxes) == 1:  # leave room to build on
        canvas.look(canvas.camera.holding(centre(canvas.scene.bounds), _start_of(canvas)))


def _start_of(canvas: Canvas) -> QPointF:
    middle = canvas.camera.middle
    return (
        QPointF(80, middle.y()) if canvas.controller.options.horizontal else QPointF(middle.x(), 50)
    )


def _rename(window: Window) -> None:
    document = window.document
    if (value := document.selection.value) is not None:
        _ask(window, "rename", {"new": value}, {"old": value, "kind": "value"})
    else:
        node = document.selected_nodes()[0]
        fixed = {"old": document.ref(node), "kind": "node", "scope": ""}
        _ask(window, "rename", {"new": node.name}, fixed)


def _delete(window: Window) -> None:
    from onnxsmith.transforms.editing import deleting

    document = window.document
    if (value := document.selection.value) is not None:
        document.apply(deleting.delete_value, value=value, scope=document.scope_ref())
    else:
        document.apply(deleting.delete_nodes, nodes=document.selected_refs())


def _bypass(window: Window) -> None:
    from onnxsmith.transforms.editing.deleting import delete_nodes

    window.document.apply(delete_nodes, nodes=window.document.selected_refs(), reconnect=True)


def _add_constant(window: Window) -> None:
    loose = {} if len(window.document.selection.nodes) == 1 else {"node": "", "slot": None}
    _ask(window, "add-constant", {}, loose)


def _add_input(window: Window) -> None:
    missing = window.document.selection.value if _wants_input(window.document) else None
    name = missing or Edit(window.document.model).unique_name("input")
    _ask(window, "add-input", {"name": name}, {}, focus="type")


def _add_output(window: Window) -> None:
    _ask(window, "add-output", {"value": _value(window.document)}, {})
