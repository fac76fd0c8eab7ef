"""An activation's histogram, with the range that quantization keeps."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from onnxsmith.model.text import quoted, shown
from onnxsmith.transforms.quantizing.calibration import Activation
from onnxsmith.ui.theme import theme

_BARS, _BARS_HEIGHT = 96, 38
_INVITATION = (
    "On the canvas, red nodes lose the most in int8, and amber ones some.\n"
    "Select a node or an edge to see its clipping range."
)
Align = Qt.AlignmentFlag


class ClippingView(QWidget):
    """Counts are on a logarithmic scale, since the tails are what matters."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Histogram and clipping range")
        self.setFixedHeight(_BARS_HEIGHT + 2 * self.fontMetrics().height() + 6)
        self.set_value("", None)

    def set_value(self, name: str, activation: Activation | None) -> None:
        self.activation, self.name, self.reading = activation, shown(name), ""
        if activation is not None:
            grid, seen = activation.grid, activation.histogram
            self._low, self._high = min(seen.range.low, grid.low), max(seen.range.high, grid.high)
            edges = seen.edges
            centres = ((edges[1:] + edges[:-1]) / 2).clip(self._low, self._high)
            span = (self._low, self._high)
            self._counts = np.histogram(centres, _BARS, span, weights=seen.counts)[0]
            reach = grid.scale / 2  # so far beyond a bound is only rounded
            outside = (edges[1:] < grid.low - reach) | (edges[:-1] > grid.high + reach)
            share = 100 * seen.counts[outside].sum() / max(seen.counts.sum(), 1)
            amount = np.format_float_positional(share, 2, fractional=False, trim="-")
            self.reading = f"Keeps {grid.low:.3g} to {grid.high:.3g}, and clips {amount}%"
            self.reading += " (after equalization)" if activation.factors is not None else ""
        self.setAccessibleDescription(f"{self.name} {self.reading}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colours, metrics = QPainter(self), theme(), self.fontMetrics()

        def elided(text: str) -> str:
            return metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, self.width())

        painter.setPen(QColor(colours.muted))
        if self.activation is None:
            text = elided(f"{quoted(self.name)} is not quantized.") if self.name else _INVITATION
            painter.drawText(self.rect(), Align.AlignCenter | Qt.TextFlag.TextWordWrap, text)
            return
        painter.drawText(self.rect(), Align.AlignBottom | Align.AlignLeft, f"{self._low:.3g}")
        painter.drawText(self.rect(), Align.AlignBottom | Align.AlignRight, f"{self._high:.3g}")
        painter.setPen(QColor(colours.text))
        painter.drawText(self.rect(), Align.AlignTop | Align.AlignLeft, elided(self.name))
        painter.drawText(self.rect(), Align.AlignBottom | Align.AlignHCenter, self.reading)
        grid, top, width = self.activation.grid, metrics.height() + 3, self.width() - 1
        left, right = (
            (bound - self._low) / (self._high - self._low) * width
            for bound in (grid.low, grid.high)
        )
        painter.fillRect(QRectF(left, top, right - left, _BARS_HEIGHT), QColor(colours.selected))
        step, tallest = width / _BARS, math.log1p(self._counts.max()) or 1
        for bar, count in enumerate(self._counts):
            height = max(math.log1p(count) / tallest * _BARS_HEIGHT, 2) if count else 0
            is_kept = left <= (bar + 0.5) * step <= right
            box = QRectF(round(bar * step), top + _BARS_HEIGHT - height, int(step) - 1, height)
            painter.fillRect(box, QColor(colours.accent if is_kept else colours.error))
        for x in (left, right):
            painter.fillRect(QRectF(round(x), top, 1, _BARS_HEIGHT), QColor(colours.text))
        painter.fillRect(0, top + _BARS_HEIGHT, self.width(), 1, QColor(colours.border))
