"""Small helpers for widgets. They keep a model's text from being taken for markup."""

import html
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from onnxsmith.model.text import shown

W = TypeVar("W", bound=QWidget)
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_FRAME_HEIGHT = 40  # a title bar and a border, which are unknown until the window is shown


def label(
    text: str = "", tone: str = "", *, wrap: bool = False, selectable: bool = False
) -> QLabel:
    """Tones: "muted", "error", "warning", "success" and "heading"."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(shown(text))
    made.setWordWrap(wrap)
    made.setProperty("tone", tone)
    if selectable:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def named(widget: W, name: str) -> W:
    """Give it the name that a screen reader says."""
    widget.setAccessibleName(name)
    return widget


def resize_within_screen(window: QWidget, width: int, height: int) -> None:
    room = window.screen().availableSize()
    window.resize(min(width, room.width()), min(height, room.height() - _FRAME_HEIGHT))


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so each is escaped and marked as such."""
    # Where Qt may wrap, it makes the tooltip very narrow.
    spacing = "pre" if all(len(line) <= 110 for line in text.splitlines()) else "pre-wrap"
    return f'<p style="white-space: {spacing}">{html.escape(shown(text))}</p>' if text else ""


def menu_text(text: str) -> str:
    """For menus, tabs and buttons, where an ampersand marks a shortcut and a tab its keys."""
    return " ".join(shown(text).split()).replace("&", "&&")


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet selects on."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
