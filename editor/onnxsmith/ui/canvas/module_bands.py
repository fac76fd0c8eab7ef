"""Labelled bands beside a graph that is so far away that it is only a thin line."""

from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QStaticText

from onnxsmith.layout.cards import Face
from onnxsmith.layout.families import Family
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.short_text import clipped
from onnxsmith.layout.spans import Spans
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.renderer import CARDS_FROM
from onnxsmith.ui.canvas.style import Colours, fonts

# In pixels.
_THIN = 70
_GAP = 3
_COLUMN, _ROW = 112, 20
_SHORTEST_COLUMN, _SHORTEST_ROW = 15, 44


def is_thin(scene: Scene, camera: Camera) -> bool:
    seen = camera.rect_in_view(scene.bounds)
    breadth = seen.height() if scene.options.horizontal else seen.width()
    return camera.zoom < CARDS_FROM and breadth < _THIN


def paint_module_bands(
    painter: QPainter, scene: Scene, spans: Spans, camera: Camera, colours: Colours
) -> None:
    """The outermost modules lie farthest from the graph."""
    horizontal, graph = scene.options.horizontal, camera.rect_in_view(scene.bounds)
    low, high = camera.area[0::2] if horizontal else camera.area[1::2]
    shortest = (_SHORTEST_ROW if horizontal else _SHORTEST_COLUMN) / camera.zoom
    edge, step = (graph.top(), _ROW + _GAP) if horizontal else (graph.left(), _COLUMN + _GAP)
    room = max(edge // step, 1)
    found = [span for span in spans.between(low, high, shortest) if span.level < room]
    levels = max((span.level for span in found), default=0) + 1
    scheme = colours.families[Family.MODULE]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setFont(fonts()[Face.ROW])
    painter.setPen(scheme.title)
    for text, level, start, end in found:
        first, last = (round((min(max(at, low), high) - low) * camera.zoom) for at in (start, end))
        length = last - first - _GAP
        side = round(edge) - (levels - level) * step - _GAP
        band = (
            QRectF(first, side, length, _ROW)
            if horizontal
            else QRectF(side, first, _COLUMN, length)
        )
        painter.fillRect(band, scheme.header)
        if length >= (_SHORTEST_ROW if horizontal else _SHORTEST_COLUMN) - 2 * _GAP:
            label = _label(text, int(band.width()) - 2 * _GAP)
            size = label.size()
            painter.drawStaticText(band.center() - QPointF(size.width(), size.height()) / 2, label)


@lru_cache(maxsize=512)
def _label(text: str, width: int) -> QStaticText:
    label = QStaticText(fonts().elided(clipped(text, 44), Face.ROW, width))
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.prepare(font=fonts()[Face.ROW])
    return label
