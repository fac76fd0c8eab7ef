"""What one tab holds."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from onnxsmith.ui.canvas.breadcrumb import Breadcrumb
from onnxsmith.ui.canvas.canvas import Canvas
from onnxsmith.ui.document import Document


class CanvasPage(QWidget):
    context_menu_requested = Signal(QPoint)  # in screen coordinates

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.canvas = Canvas(document)
        self.breadcrumb = Breadcrumb(self.canvas.controller)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.breadcrumb)
        column.addWidget(self.canvas, 1)
        self.setFocusProxy(self.canvas)
        self.canvas.context_menu_requested.connect(self.context_menu_requested)
        self.canvas.controller.show()

    @property
    def is_drawn(self) -> bool:
        return self.canvas.scene is not None

    @property
    def has_appeared(self) -> bool:
        """Whether its graph has been painted, or would have been if the tab were in view."""
        return self.is_drawn and (self.canvas.has_painted or not self.isVisible())
