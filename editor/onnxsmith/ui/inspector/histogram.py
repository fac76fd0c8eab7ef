"""A histogram as bars. The pointer or the arrow keys pick a bar, whose figures stand below it."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from onnxsmith.analysis.tensor_statistics import Histogram
from onnxsmith.model.text import counted
from onnxsmith.ui.theme import theme

_BARS_HEIGHT = 56
_STEPS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


def figure(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.5g}"


class HistogramView(QWidget):
    def __init__(self) -> None:
        super().__init__(accessibleName="Histogram", mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(_BARS_HEIGHT + self.fontMetrics().height() + 4)
        self.histogram = Histogram((), ())
        self._picked: int | None = None

    def set_histogram(self, histogram: Histogram) -> None:
        self.histogram = histogram
        self._pick(None)

    @property
    def picked_text(self) -> str:
        """The figures of the bar that is picked."""
        if self._picked is None:
            return ""
        low, high = self.histogram.edges[self._picked : self._picked + 2]
        if isinstance(high, int):  # the upper edge of whole numbers belongs to the next bar
            high = max(high - 1, low)
        span = figure(low) if low == high else f"{figure(low)} to {figure(high)}"
        return f"{span}: {counted(self.histogram.counts[self._picked], 'value')}"

    def _pick(self, bar: int | None) -> None:
        bars = len(self.histogram.counts)
        self._picked = None if bar is None or not bars else min(max(bar, 0), bars - 1)
        self.setAccessibleDescription(self.picked_text)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pick(int(event.position().x() / self.width() * len(self.histogram.counts)))

    def leaveEvent(self, event: QEvent) -> None:
        self._pick(None)

    def focusInEvent(self, event: QFocusEvent) -> None:
        counts = self.histogram.counts
        self._pick(counts.index(max(counts)) if counts else None)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._pick(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _STEPS:
            self._pick((self._picked or 0) + _STEPS[event.key()])
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        counts, edges, colours = self.histogram.counts, self.histogram.edges, theme()
        painter = QPainter(self)
        painter.fillRect(0, _BARS_HEIGHT, self.width(), 1, QColor(colours.border))
        if not counts:
            return
        step, tallest = self.width() / len(counts), max(counts)
        for bar, count in enumerate(counts):
            # A single outlier among millions is still seen.
            height = max(count / tallest * _BARS_HEIGHT, 2) if count else 0
            left, right = round(bar * step), round((bar + 1) * step)
            if bar == self._picked:
                painter.fillRect(left, 0, right - left - 1, _BARS_HEIGHT, QColor(colours.hover))
            colour = QColor(colours.text if bar == self._picked else colours.accent)
            painter.fillRect(QRectF(left, _BARS_HEIGHT - height, right - left - 1, height), colour)
        below = self.rect().adjusted(0, _BARS_HEIGHT + 3, 0, 0)
        painter.setPen(QColor(colours.text if self.picked_text else colours.muted))
        if self.picked_text:
            painter.drawText(below, Qt.AlignmentFlag.AlignHCenter, self.picked_text)
            return
        last = max(edges[-1] - 1, edges[0]) if isinstance(edges[-1], int) else edges[-1]
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, figure(edges[0]))
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, figure(last))
