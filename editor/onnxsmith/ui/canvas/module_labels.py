"""Names of modules at a fixed size, for where their own titles are too small or out of view."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from onnxsmith.layout.cards import Face
from onnxsmith.layout.geometry import Rect
from onnxsmith.layout.items import Module, Origin
from onnxsmith.layout.short_text import clipped
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.renderer import NAMES_BELOW
from onnxsmith.ui.canvas.style import Colours, faded, fonts

_HEIGHT = 18
_INSET = 8
_SMALLEST_NAMED = 40
"""In pixels, along the longer side of a frame."""
_MOST = 40


def paint_module_labels(
    painter: QPainter,
    frames: list[tuple[Module, Rect]],
    camera: Camera,
    colours: Colours,
    only_around: bool,
) -> None:
    """`frames` are those in view, outer ones first. `only_around` names just those around it."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(fonts()[Face.ROW])
    seen = [(module, camera.rect_in_view(rect)) for module, rect in frames]
    around = [m for m, rect in seen if _has_scrolled_off(rect) and rect.contains(camera.middle)]
    taken = []
    if around:
        names = [clipped(each.name, 28) for each in _without_ranges(around)]
        while len(names) > 1 and fonts().measure("  ›  ".join(names), Face.ROW) > camera.width - 60:
            del names[0]
        taken.append(_plate(QPointF(_INSET, _INSET), text := "  ›  ".join(names)))
        _paint_plate(painter, taken[0], text, colours)
    if only_around or camera.zoom >= NAMES_BELOW:
        return
    for module, rect in seen:
        if module in around or max(rect.width(), rect.height()) < _SMALLEST_NAMED:
            continue
        text = clipped(module.name, 32)
        plate = _plate(rect.topLeft() + QPointF(2, 2), text)
        if plate.width() > rect.width() / 2 and rect.height() > rect.width():
            plate.moveRight(rect.left() - 2)  # or it would hide the nodes
        if not _has_scrolled_off(rect) and not any(plate.intersects(each) for each in taken):
            taken.append(plate)
            _paint_plate(painter, plate, text, colours)
            if len(taken) == _MOST:
                break


def _has_scrolled_off(frame: QRectF) -> bool:
    return frame.top() < -_INSET or frame.left() < -60


def _without_ranges(path: list[Module]) -> list[Module]:
    """A range of layers says nothing beside the name of one of them."""
    return [*(each for each in path[:-1] if each.origin is not Origin.RANGE), path[-1]]


def _plate(corner: QPointF, text: str) -> QRectF:
    width = round(fonts().measure(text, Face.ROW)) + 12
    return QRectF(round(corner.x()) + 0.5, round(corner.y()) + 0.5, width, _HEIGHT)


def _paint_plate(painter: QPainter, plate: QRectF, text: str, colours: Colours) -> None:
    painter.setPen(QPen(colours.frame_border, 1))
    painter.setBrush(faded(colours.body, 0.92))
    painter.drawRoundedRect(plate, 4, 4)
    painter.setPen(colours.text)
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
