"""The Edit menu's structural edits, and the operator palette."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from onnxsmith.model import Scope
from onnxsmith.transforms import find_transform
from onnxsmith.ui.actions import Action, always, has_nodes, has_selection, when
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.document import Document, Selected
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.picker import Picker


def install(window: Window) -> None:
    def make_panel() -> QWidget:
        from onnxsmith.ui.panels.operators import OperatorPanel

        return OperatorPanel(window)

    @cache
    def picker() -> Picker:
        from onnxsmith.ui.panels.operators import OperatorPicker

        return OperatorPicker(window)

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
            help="Give the readers of each node what the node itself read.",
            context=always,
            canvas_only=True,
        ),
        Action(
            "edit.add_node",
            "Add Node…",
            lambda _: picker().open(),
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
    )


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


def _ask(window: Window, name: str, given: dict[str, Any], fixed: dict[str, Any]) -> None:
    from onnxsmith.ui.dialogs.transform_dialog import TransformDialog

    document, before = window.document, window.document.scope
    dialog = TransformDialog(window, document, find_transform(name), given, fixed)
    if document.selection == Selected():
        dialog.after.append(lambda _: _reveal_added(document, before))
    dialog.open()


def _reveal_added(document: Document, before: Scope) -> None:
    """A new input, output or weight may lie anywhere on the canvas."""
    old, new = before.graph, document.scope.graph
    for was, now in (
        (old.inputs, new.inputs),
        (old.outputs, new.outputs),
        (old.initializers, new.initializers),
    ):
        if document.scope.id == before.id and len(now) > len(was):
            document.reveal(before.id, value=now[-1].name)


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
    _ask(window, "add-input", {"name": missing or ""}, {})


def _add_output(window: Window) -> None:
    _ask(window, "add-output", {"value": _value(window.document)}, {})
