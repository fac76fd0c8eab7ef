"""The graph as a picture."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QWidget

from onnxsmith.ui.document import Document


class CanvasPage(QWidget):
    context_menu_requested = Signal(QPoint)

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.is_drawn = True
