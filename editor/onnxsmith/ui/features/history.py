"""Undo, redo and the History panel."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QWidget

from onnxsmith.ui.actions import Action, when
from onnxsmith.ui.canvas.changes import show_change
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.window import Window

Keys = QKeySequence.StandardKey


def install(window: Window) -> None:
    def make_panel() -> QWidget:
        from onnxsmith.ui.panels.history import HistoryPanel

        return HistoryPanel(window)

    window.commands.add(
        Action(
            "edit.undo",
            "Undo",
            lambda w: _step(w, -1),
            "Edit",
            0,
            (Keys.Undo,),
            when(lambda document: document.undo_stack.canUndo() and not document.busy),
            icon="undo",
        ),
        Action(
            "edit.redo",
            "Redo",
            lambda w: _step(w, 1),
            "Edit",
            10,
            ("Ctrl+Shift+Z", "Ctrl+Y", Keys.Redo),
            when(lambda document: document.undo_stack.canRedo() and not document.busy),
            icon="redo",
        ),
    )
    window.add_panel(Panel("history", "History", "bottom", make_panel, 20, "Ctrl+Shift+H"))


def _step(window: Window, direction: int) -> None:
    stack, before = window.document.undo_stack, window.document.model
    text = f"Undone: {stack.undoText()}" if direction < 0 else f"Redone: {stack.redoText()}"
    stack.setIndex(stack.index() + direction)
    show_change(window.page.canvas, before)
    window.announce(text)
