"""The list of shortcuts, from the actions themselves."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QVBoxLayout

from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.picker import SearchList, matching
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.widgets import resize_within_screen
from onnxsmith.ui.window import Window

_ON_THE_CANVAS = {
    "Select the node nearest the middle": "Enter, with nothing selected",
    "Follow an edge, or go to a neighbour": "Arrow keys",
    "Enter a subgraph, function or module": "Enter, or double-click",
    "Add to the selection": "Shift-click",
    "Select an area": "Shift-drag",
    "Select along an edge": "Shift+Arrow keys",
    "Pan": "Drag, Ctrl+Arrow keys, PgUp, PgDown",
    "Go to the start, or the end": "Home, End",
    "Clear the selection, or go back out": "Esc",
}


class Shortcuts(QDialog):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setWindowTitle("Keyboard Shortcuts")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        native = QKeySequence.SequenceFormat.NativeText
        rows = [
            Row(action.title, action.menu.replace("/", " › "), tag=made.shortcut().toString(native))
            for action, made in window.commands.all()
            if action.shortcuts
        ]
        rows += [
            Row(title, "Canvas", tag=native_keys(keys)) for title, keys in _ON_THE_CANVAS.items()
        ]
        self.search = SearchList(
            "Search", lambda query: matching(rows, query), RowList("Shortcuts")
        )
        self.search.refresh()
        QVBoxLayout(self).addWidget(self.search)
        resize_within_screen(self, 560, 680)
