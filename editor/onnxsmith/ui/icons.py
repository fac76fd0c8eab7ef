"""The line icons of resources/icons, in the colours of the current theme."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from onnxsmith.resources import resource
from onnxsmith.ui.theme import theme

_PIXELS = (18, 36, 96)


def icon(name: str, colour: str | None = None) -> QIcon:
    """Ask again when the theme changes."""
    return _icon(name, colour or theme().text)


@cache
def _icon(name: str, colour: str) -> QIcon:
    source = resource("icons", f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(source.replace(b"currentColor", colour.encode())))
    made = QIcon()
    for size in _PIXELS:
        normal, disabled = _blank(size), _blank(size)
        with QPainter(normal) as painter:
            renderer.render(painter)
        with QPainter(disabled) as painter:
            painter.setOpacity(0.3)
            painter.drawPixmap(0, 0, normal)
        made.addPixmap(normal)
        made.addPixmap(disabled, QIcon.Mode.Disabled)
    return made


def _blank(size: int) -> QPixmap:
    pixmap = QPixmap(size, size)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap
