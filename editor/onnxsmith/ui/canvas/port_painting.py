"""Paints ports and hints, which keep their size at any zoom."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from onnxsmith.layout.cards import Face
from onnxsmith.layout.ports import Port
from onnxsmith.layout.short_text import clipped
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.style import colours_of, fonts
from onnxsmith.ui.theme import theme

REACH = 7.0
"""How near to a port, in pixels, counts as on it."""


def paint_ports(painter: QPainter, camera: Camera, ports: list[Port], active: Port | None) -> None:
    """A connected port is filled and a free one is hollow. The active one shows its name."""
    colours = colours_of(theme())
    for port in ports:
        radius = 5.5 if port == active else 3.8
        painter.setPen(QPen(colours.canvas if port.value else colours.accent, 1.4))
        painter.setBrush(colours.accent if port.value else colours.canvas)
        painter.drawEllipse(camera.to_view(port.point), radius, radius)
    if active is not None:
        offset = QPointF(9, -25 if active.is_input else 7)
        paint_hint(painter, camera.to_view(active.point) + offset, clipped(active.label, 48))


def paint_hint(painter: QPainter, corner: QPointF, text: str) -> None:
    colours = colours_of(theme())
    rect = QRectF(corner.x(), corner.y(), fonts().measure(text, Face.ROW) + 12, 18)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colours.accent)
    painter.drawRoundedRect(rect, 4, 4)
    painter.setFont(fonts()[Face.ROW])
    painter.setPen(colours.canvas)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
