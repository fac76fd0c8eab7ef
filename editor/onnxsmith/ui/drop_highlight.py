"""Shows, over an open model, that a dragged file can be dropped."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxsmith.ui.theme import theme

_TEXT = "Drop to open a model, or to apply a recipe or schemas"
_INSET = 10


class DropHighlight(QWidget):
    def __init__(self, area: QWidget) -> None:
        super().__init__(area)
        self._area = area
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def set_active(self, active: bool) -> None:
        self.setGeometry(self._area.rect())
        self.setVisible(active)
        self.raise_()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, fill = theme(), QColor(theme().selected)
        fill.setAlphaF(0.85)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours.accent), 2, Qt.PenStyle.DashLine))
            painter.setBrush(fill)
            frame = QRectF(self.rect().adjusted(_INSET, _INSET, -_INSET, -_INSET))
            painter.drawRoundedRect(frame, 12, 12)
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 1.4)
            painter.setFont(font)
            painter.setPen(QColor(colours.text))
            painter.drawText(frame, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, _TEXT)
