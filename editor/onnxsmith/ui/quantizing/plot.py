"""Fidelity against size or speed, as nodes return to float. A click or arrow key picks one."""

import math
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxsmith.analysis.deviation import sqnr_text
from onnxsmith.model.text import byte_size, counted
from onnxsmith.transforms.quantizing.analysis import Tradeoff
from onnxsmith.ui.theme import theme

_HEIGHT = 132
_REACH = 24  # pixels
_HIGHEST_SQNR = 100.0  # an exact result is drawn here
_STEPS: dict[int, int] = {
    Qt.Key.Key_Left: -1,
    Qt.Key.Key_Down: -1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: 1,
}
Align = Qt.AlignmentFlag


def describe(point: Tradeoff) -> str:
    figures = f"{sqnr_text(point.sqnr)}, {byte_size(point.nbytes)}, {point.speed:.2f}×"
    return f"{counted(len(point.kept), 'node')} in float: {figures}"


class TradeoffPlot(QWidget):
    picked = Signal(object)  # a `Tradeoff`

    def __init__(
        self, title: str, x: Callable[[Tradeoff], float], baseline: float | None = None
    ) -> None:
        """`baseline` marks the float model. Timings scatter, so no line joins points then."""
        super().__init__(accessibleName=f"Fidelity against {title}", mouseTracking=True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setFixedHeight(_HEIGHT)
        self._title, self._x, self._baseline = title, x, baseline
        self._curve: Sequence[Tradeoff] = ()
        self._points: list[Tradeoff] = []
        self._chosen: Tradeoff | None = None
        self._hovered: Tradeoff | None = None

    def set_points(
        self, curve: Sequence[Tradeoff], points: Sequence[Tradeoff], chosen: Tradeoff | None
    ) -> None:
        """`points` are all that were measured, the user's own choices included."""
        self._curve, self._chosen = curve, chosen
        self._points = sorted(points, key=lambda point: len(point.kept))
        self.setAccessibleDescription(describe(chosen) if chosen else "")
        self.update()

    def _area(self) -> QRectF:
        metrics = self.fontMetrics()
        left, line = metrics.horizontalAdvance("000") + 4, metrics.height()
        return QRectF(self.rect()).adjusted(left, line + 8, -16, -line - 3)

    def _ranges(self) -> tuple[tuple[float, float], tuple[float, float]]:
        xs = [*map(self._x, self._points), *filter(None, [self._baseline])]
        return _range(xs), _range([*map(_y, self._points)])

    def _position(self, x: float, y: float) -> QPointF:
        area, ((left, right), (bottom, top)) = self._area(), self._ranges()
        return QPointF(
            area.left() + (x - left) / (right - left) * area.width(),
            area.bottom() - (y - bottom) / (top - bottom) * area.height(),
        )

    def position_of(self, point: Tradeoff) -> QPointF:
        return self._position(self._x(point), _y(point))

    def _nearest(self, at: QPointF) -> Tradeoff | None:
        def distance(point: Tradeoff) -> float:
            gap = self.position_of(point) - at
            return math.hypot(gap.x(), gap.y())

        nearest = min(self._points, key=distance, default=None)
        return nearest if nearest and distance(nearest) <= _REACH else None

    def _hover(self, point: Tradeoff | None) -> None:
        self._hovered = point
        self.setToolTip(describe(point) if point else "")
        self.setCursor(Qt.CursorShape.PointingHandCursor if point else Qt.CursorShape.ArrowCursor)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self._nearest(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if point := self._nearest(event.position()):
            self.picked.emit(point)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in _STEPS or not self._points:
            super().keyPressEvent(event)
            return
        index = self._points.index(self._chosen) + _STEPS[event.key()] if self._chosen else 0
        self.picked.emit(self._points[min(max(index, 0), len(self._points) - 1)])

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colours = QPainter(self), theme()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(colours.accent if self.hasFocus() else colours.border))
        painter.setBrush(QColor(colours.base))
        painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        painter.setPen(QColor(colours.muted))
        heading = self.rect().adjusted(8, 4, -8, 0)
        painter.drawText(heading, Align.AlignLeft, f"SQNR (dB) against {self._title}")
        if self._points:
            self._paint_axes(painter)
            self._paint_points(painter)

    def _paint_axes(self, painter: QPainter) -> None:
        area, colours, (xs, ys) = self._area(), theme(), self._ranges()
        for tick in _ticks(*ys):
            y = round(self._position(0, tick).y()) + 0.5
            painter.setPen(QColor(colours.hover))
            painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
            painter.setPen(QColor(colours.muted))
            box = QRectF(0, y - 10, area.left() - 5, 20)
            painter.drawText(box, Align.AlignRight | Align.AlignVCenter, f"{tick:g}")
        for tick in _ticks(*xs):
            box = QRectF(self._position(tick, 0).x() - 30, area.bottom() + 1, 60, 20)
            painter.drawText(box, Align.AlignHCenter | Align.AlignTop, f"{tick:g}")

    def _paint_points(self, painter: QPainter) -> None:
        colours = theme()
        accent, line = QColor(colours.accent), QColor(colours.accent)
        line.setAlphaF(0.35)
        painter.setPen(QPen(line, 1.5))
        if self._baseline is None:
            painter.drawPolyline([self.position_of(point) for point in self._curve])
        else:
            area, x = self._area(), self._position(self._baseline, 0).x()
            painter.setPen(QPen(QColor(colours.muted), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
        for point in self._points:
            radius = 4.5 if point is self._hovered else 3.0
            painter.setPen(QPen(accent if point in self._curve else QColor(colours.muted), 1.4))
            painter.setBrush(QColor(colours.base))
            painter.drawEllipse(self.position_of(point), radius, radius)
        if self._chosen:
            painter.setPen(QPen(line, 6))
            painter.setBrush(accent)
            painter.drawEllipse(self.position_of(self._chosen), 5.0, 5.0)


def _y(point: Tradeoff) -> float:
    return min(point.sqnr, _HIGHEST_SQNR)


def _range(values: list[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    margin = (high - low) * 0.08 or abs(high) * 0.1 or 1
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[float]:
    """Two to five round numbers."""
    unit = 10 ** math.floor(math.log10((high - low) / 4.5))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) <= 4.5)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
