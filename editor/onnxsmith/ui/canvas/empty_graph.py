"""What the canvas offers while its graph is empty."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from onnxsmith.ui.document import Document
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.suggestions import readable_values
from onnxsmith.ui.widgets import label

_WIDTH = 380
_MOST_LISTED = 300
_MOST_SHOWN = 7


class EmptyGraph(QWidget):
    """Buttons for the first steps and, in a subgraph, the outer values that it can start from."""

    command_chosen = Signal(str)  # an action's id

    def __init__(self, document: Document, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._document = document
        self._hint = label(tone="muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.values = RowList("Outer values", single_click=True)
        self.values.rows_are_links = True
        self.values.chosen.connect(self._start_from)
        buttons = QHBoxLayout()
        self._buttons: dict[str, QPushButton] = {}
        for action, title in (("edit.add_input", "Add Input…"), ("edit.add_node", "Add Node…")):
            button = self._buttons[action] = QPushButton(title)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(partial(self._choose, action))
            buttons.addWidget(button)
        column = QVBoxLayout(self)
        column.addWidget(label("This graph is empty", "heading"), 0, Qt.AlignmentFlag.AlignCenter)
        column.addWidget(self._hint)
        column.addWidget(self.values)
        column.addLayout(buttons)
        document.types_changed.connect(self._follow_types)

    def refresh(self) -> None:
        document, scope = self._document, self._document.scope
        owner = scope.place.owner
        outer = readable_values(scope, None)[:_MOST_LISTED] if owner else []
        rows = [Row(name, str(document.type_of(home, name) or ""), name) for home, name in outer]
        self.values.set_rows(rows)
        self.values.setVisible(bool(rows))
        self.values.setFixedHeight(min(len(rows), _MOST_SHOWN) * self.values.sizeHintForRow(0) + 2)
        self._buttons["edit.add_input"].setVisible(not (owner and owner.is_op("If")))
        self._hint.setText(
            "Click a value of the outer graph to pass it through to an output. Then insert nodes."
            if rows
            else "Add an input, then drag a wire from it to add the next node."
        )
        self.centre()

    def centre(self) -> None:
        room = (self.parentWidget() or self).rect()
        width = min(_WIDTH, room.width())
        self.resize(width, self.heightForWidth(width))
        self.move(room.center() - self.rect().center())

    def _follow_types(self) -> None:
        if self.isVisible():
            self.refresh()

    def _choose(self, action: str, _: bool = False) -> None:
        self.command_chosen.emit(action)

    def _start_from(self, name: str) -> None:
        from onnxsmith.transforms.editing.interface import add_output

        self._document.apply(add_output, value=name, scope=self._document.scope_ref())
