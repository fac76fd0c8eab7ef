"""The top of a transform's dialog: its first line of help, and the rest on request."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from onnxsmith.ui.widgets import label, link_button


class HelpHeader(QWidget):
    toggled = Signal()

    def __init__(self, docstring: str) -> None:
        super().__init__()
        first, *rest = map(_unwrapped, docstring.split("\n\n"))
        self.rest = label("\n\n".join(rest), "muted", wrap=True, selectable=True)
        self.more = link_button("More")
        self.more.clicked.connect(self._toggle)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(0, 1)
        grid.addWidget(label(first, "heading", wrap=True), 0, 0)
        grid.addWidget(self.more, 0, 1, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.rest, 1, 0, 1, 2)
        self.rest.hide()
        self.more.setVisible(bool(rest))

    def _toggle(self) -> None:
        self.rest.setVisible(self.rest.isHidden())
        self.more.setText("More" if self.rest.isHidden() else "Less")
        self.toggled.emit()


def _unwrapped(paragraph: str) -> str:
    text = paragraph if paragraph.startswith("- ") else " ".join(paragraph.split())
    return text.replace("\n  ", " ").replace("`", "")
