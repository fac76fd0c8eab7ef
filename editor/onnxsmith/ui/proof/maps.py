"""A tensor as pictures: a heat map of a matrix, or a grid of feature maps."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QToolButton, QToolTip, QVBoxLayout, QWidget

from onnxsmith.analysis.tensor_statistics import widened
from onnxsmith.model import Array, DType, dtype_of
from onnxsmith.ui.inspector.histogram import figure
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import label, tooltip

_PAGE = 16  # maps
_SAMPLES = 256  # along a side; a larger map is shrunk
_MOST_READ = 2**22  # values for one page; of more, only some rows and columns are looked at
_FEW = 8  # values that need no picture
_GAP = 3
_HEIGHT = 190
_NOT_FINITE = (255, 0, 255)
# Colours at equal steps. Both ramps also read without colour vision.
_RISING = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_SIGNED = np.array(
    [(33, 102, 172), (146, 197, 222), (247, 247, 247), (244, 165, 130), (178, 24, 43)]
)


def _image(fractions: Array, ramp: Array) -> QImage:
    steps = np.linspace(0, 1, len(ramp))
    pixels = np.stack([np.interp(fractions, steps, channel) for channel in ramp.T], axis=-1)
    pixels[~np.isfinite(fractions)] = _NOT_FINITE
    height, width = fractions.shape
    data = pixels.astype(np.uint8).tobytes()
    return QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()


def _shrunk(matrix: Array, most_read: int) -> Array:
    """Each block as its value farthest from 0, so that a lone peak or NaN still shows."""
    while matrix.size > most_read:
        matrix = matrix[::2] if matrix.shape[0] > matrix.shape[1] else matrix[:, ::2]
    high = low = widened(matrix, dtype_of(matrix.dtype))
    for axis, size in reversed(list(enumerate(matrix.shape))):
        starts = np.arange(0, size, math.ceil(size / _SAMPLES))
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    high, low = high.astype(np.float64), low.astype(np.float64)
    return np.where(high > -low, high, low)


class _Grid(QWidget):
    picked = Signal(int)  # the place of the map that was clicked

    def __init__(self) -> None:
        super().__init__(accessibleName="The values as a picture")
        self.maps: list[Array] = []
        self.titles: list[str] = []
        self.images: list[QImage] = []
        self._ramp, self._range = _RISING, (0.0, 0.0)

    def set_maps(self, maps: list[Array], titles: list[str]) -> None:
        """All on one scale, which has 0 in its middle if there are both signs."""
        self.maps, self.titles = maps, titles
        numbers = np.stack([_shrunk(each, _MOST_READ // len(maps)) for each in maps])
        finite = numbers[np.isfinite(numbers)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        self._ramp = _SIGNED if low < 0 < high else _RISING
        if low < 0 < high:
            low, high = min(low, -high), max(high, -low)
        self._range = low, high
        fractions = (numbers / 2 - low / 2) / (high / 2 - low / 2 or 1)  # halves cannot overflow
        self.images = [_image(each, self._ramp) for each in fractions]
        rows = len(maps) * maps[0].shape[0]
        self.setFixedHeight(min(24 * rows, _HEIGHT) + self.fontMetrics().height() + 4)
        self.update()

    def _tiles(self) -> list[QRectF]:
        """As large as they fit. A long and thin map is stretched."""
        count, (rows, columns) = len(self.maps), self.maps[0].shape
        width, height = self.width() + _GAP, self.height() - self.fontMetrics().height() - 4 + _GAP

        def cell(across: int) -> tuple[float, float]:
            return width / across - _GAP, height / math.ceil(count / across) - _GAP

        aspect = min(max(columns / rows, 1 / 4), 4)
        across = max(range(1, count + 1), key=lambda n: min(cell(n)[0] / aspect, cell(n)[1]))
        wide, high = cell(across)
        if aspect == columns / rows:
            wide, high = min(wide, high * aspect), min(high, wide / aspect)
        return [
            QRectF(n % across * (wide + _GAP), n // across * (high + _GAP), wide, high)
            for n in range(count)
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.maps:
            return
        painter, metrics = QPainter(self), self.fontMetrics()
        for tile, image in zip(self._tiles(), self.images, strict=True):
            painter.drawImage(tile, image)
        low, high = map(figure, self._range)
        line = QRectF(0, self.height() - metrics.height(), self.width(), metrics.height())
        painter.setPen(QColor(theme().muted))
        painter.drawText(line, Qt.AlignmentFlag.AlignLeft, low)
        painter.drawText(line, Qt.AlignmentFlag.AlignRight, high)
        left, right = (metrics.horizontalAdvance(text) + 6 for text in (low, high))
        legend = _image(np.linspace(0, 1, 128)[None], self._ramp)
        painter.drawImage(line.adjusted(left, 5, -right, -5), legend)

    def _at(self, point: QPointF) -> tuple[int, int, int] | None:
        for place, tile in enumerate(self._tiles() if self.maps else ()):
            if tile.contains(point):
                rows, columns = self.maps[0].shape
                row = int((point.y() - tile.top()) / tile.height() * rows)
                column = int((point.x() - tile.left()) / tile.width() * columns)
                return place, min(row, rows - 1), min(column, columns - 1)
        return None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if found := self._at(event.position()):
            self.picked.emit(found[0])

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent) or not (found := self._at(QPointF(event.pos()))):
            return super().event(event)
        place, row, column = found
        text = f"{self.titles[place]}row {row}, column {column}: {self.maps[place][row, column]}"
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True


class MapView(QWidget):
    """A map spans the last two axes that are longer than 1, unless the channels come last."""

    def __init__(self) -> None:
        super().__init__()
        self._array: Array = np.zeros((1, 1, 1))
        self._first = 0
        self.grid = _Grid()
        self.caption = label(tone="muted")
        self.channels_last = QCheckBox("Channels last")
        self.single = QToolButton()
        self.single.setText("One")
        self.single.setCheckable(True)
        self.single.setAccessibleName("One map at a time")
        self.single.setToolTip("One map at a time")
        self._steps = [self._step_button(-1, "Previous maps"), self._step_button(1, "Next maps")]
        self._controls = QWidget()
        row, column = QHBoxLayout(self._controls), QVBoxLayout(self)
        row.addWidget(self.caption, 1)
        for widget in (self.channels_last, self.single, *self._steps):
            row.addWidget(widget)
        column.addWidget(self.grid)
        column.addWidget(self._controls)
        for layout in (row, column):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(2)
        self.caption.setMinimumWidth(40)
        self.channels_last.clicked.connect(lambda: self._show(0))
        self.single.clicked.connect(lambda: self._show(self._first))
        self.grid.picked.connect(self._pick)

    def _step_button(self, step: int, name: str) -> QToolButton:
        button = QToolButton()
        button.setText("›" if step > 0 else "\u2039")
        button.setAccessibleName(name)
        button.setToolTip(name)
        button.clicked.connect(lambda: self._show(self._first + step * self._page))
        return button

    @property
    def _page(self) -> int:
        return 1 if self.single.isChecked() else _PAGE

    def set_array(self, array: Array | None) -> None:
        drawable = array is not None and array.size > _FEW and dtype_of(array.dtype) != DType.STRING
        self.setVisible(drawable)
        self._array, self.grid.maps = np.zeros((1, 1, 1)), []
        if array is not None and drawable:
            self._array = np.squeeze(array)
            *_, height, width, last = (1, 1, *self._array.shape)
            self.channels_last.setChecked(array.ndim == 4 and last <= 4 < min(height, width))
            self.channels_last.setVisible(self._array.ndim > 2)
            self._controls.setVisible(self._array.ndim > 2)
            self._show(0)

    def _show(self, first: int) -> None:
        stack = self._array.reshape((1,) * (3 - self._array.ndim) + self._array.shape)
        if self.channels_last.isChecked():
            stack = np.moveaxis(stack, -1, -3)
        count = math.prod(stack.shape[:-2])
        self._first = first = first - first % self._page
        places = range(first, min(first + self._page, count))
        maps = [stack[np.unravel_index(place, stack.shape[:-2])] for place in places]
        self.grid.set_maps(maps, [f"Map {place}, " * (count > 1) for place in places])
        span = f"Maps {first} to {places[-1]}" if len(places) > 1 else f"Map {first}"
        self.caption.setText(f"{span} of {count:,}")
        self._steps[0].setEnabled(first > 0)
        self._steps[1].setEnabled(places.stop < count)

    def _pick(self, place: int) -> None:
        self.single.toggle()
        self._show(self._first + place)
