"""Small helpers for widgets. They keep a model's text from being taken for markup."""

import html
import re
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy, QWidget

from onnxsmith.model.text import shown

W = TypeVar("W", bound=QWidget)
Links = Callable[[str], Callable[[], object] | None]  # for a name, what going to it does
_QUOTED = re.compile("(?<=“)([^“”]+)(?=”)")
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_FRAME_HEIGHT = 40  # a title bar and a border, which are unknown until the window is shown


def label(
    text: str = "", tone: str = "", *, wrap: bool = False, selectable: bool = False
) -> QLabel:
    """Tones: "muted", "hint", "error", "warning", "success" and "heading"."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(shown(text))
    made.setWordWrap(wrap)
    made.setProperty("tone", tone)
    if selectable:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


class ElidedLabel(QLabel):
    """One line that is shortened to fit, and never widens its parent."""

    def __init__(self, text: str, tone: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("tone", tone)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.set_text(text)

    def set_text(self, text: str) -> None:
        self._full = " ".join(shown(text).split())
        self.setToolTip(tooltip(text))
        self._elide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._elide()

    def _elide(self) -> None:
        mode, room = Qt.TextElideMode.ElideRight, self.contentsRect().width()
        self.setText(self.fontMetrics().elidedText(self._full, mode, room))


class LinkLabel(QLabel):
    """Wrapped text, in which each name in “quotes” that leads somewhere is a link."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True)
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.LinksAccessibleByMouse)
        self._names: list[str] = []
        self._link: Links = lambda _: None
        self.linkActivated.connect(self._follow)

    def set_text(self, text: str, link: Links) -> None:
        parts = _QUOTED.split(shown(text))  # every second one is a name
        self._link, self._names = link, parts
        linked = {at for at in range(1, len(parts), 2) if link(parts[at])}
        if not linked:
            self.setTextFormat(Qt.TextFormat.PlainText)
            self.setText(shown(text))
            return
        marked = [
            f'<a href="{at}" style="text-decoration: none">{escaped}</a>'
            if at in linked
            else escaped
            for at, escaped in enumerate(map(html.escape, parts))
        ]
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setText(f'<span style="white-space: pre-wrap">{"".join(marked)}</span>')

    def _follow(self, href: str) -> None:
        if go := self._link(self._names[int(href)]):
            go()


def link_button(text: str) -> QPushButton:
    """A button that looks like a link."""
    button = QPushButton(menu_text(text), flat=True, autoDefault=False)
    button.setProperty("link", True)
    button.setCursor(Qt.CursorShape.PointingHandCursor)
    return button


def named(widget: W, name: str) -> W:
    """Give it the name that a screen reader says."""
    widget.setAccessibleName(name)
    return widget


def lay_out_now(*widgets: QWidget) -> None:
    """Innermost first. Qt may paint before its delayed layout, and clip a text that has grown."""
    for widget in widgets:
        if layout := widget.layout():
            layout.activate()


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
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().unpolish(widget)
            widget.style().polish(widget)
