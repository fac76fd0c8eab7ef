"""One of the panel's three columns."""

from PySide6.QtWidgets import QFrame, QHBoxLayout, QStackedWidget, QVBoxLayout, QWidget

_HEADER_PADDING = 18


class Pane(QWidget):
    """A row of controls above pages, of which one is shown."""

    def __init__(self) -> None:
        super().__init__()
        top = QWidget()
        top.setFixedHeight(self.fontMetrics().height() + _HEADER_PADDING)
        self.header = QHBoxLayout(top)
        self.header.setContentsMargins(10, 0, 6, 0)
        self.header.setSpacing(6)
        self.pages = QStackedWidget()
        self.pages.setObjectName("patternPages")
        self.pages.setFrameShape(QFrame.Shape.NoFrame)
        self.pages.setMinimumSize(1, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(top)
        column.addWidget(self.pages, 1)
