"""The line icons of resources/icons, in the colours of the current theme."""

from functools import cache
from math import ceil

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from onnxsmith.resources import resource
from onnxsmith.ui.theme import theme


def icon(name: str, colour: str | None = None, size: int = 18) -> QIcon:
    """For showing at `size` or smaller. Ask again when the theme changes."""
    return _icon(name, colour or theme().text, size)


@cache
def _icon(name: str, colour: str, size: int) -> QIcon:
    source = resource("icons", f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(source.replace(b"currentColor", colour.encode())))
    made = QIcon()
    # 2 is for a screen that is plugged in later.
    for scale in {1, 2, *(ceil(each.devicePixelRatio()) for each in QGuiApplication.screens())}:
        normal, disabled = _blank(size * scale), _blank(size * scale)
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
