"""A widget for each kind of cell."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.model.text import shown
from onnxsmith.ui.icons import icon
from onnxsmith.ui.inspector.description import (
    Act,
    Caption,
    Cell,
    Choice,
    Custom,
    Draft,
    Field,
    Link,
    Note,
    Paragraph,
    Tool,
)
from onnxsmith.ui.inspector.editors import ChoiceEditor, Guard, LineEditor, TextEditor
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import ENTER_KEYS, restyle, tooltip

_LONGEST_LINE = 300
_NEVER_CUT = 22  # characters; where a line is short of room, its long parts give way


def unguarded(act: Act) -> bool:
    """The guard of a button that cannot be refused."""
    act()
    return True


def _one_line(text: str) -> str:
    half = _LONGEST_LINE // 2
    text = text if len(text) <= _LONGEST_LINE else f"{text[:half]}…{text[-half:]}"
    return shown(text).replace("\n", " ")


def _write(widget: QWidget, painter: QPainter, text: str, colour: str) -> bool:
    """Returns whether all of it fitted."""
    area = widget.contentsRect()
    fitted = widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
    painter.setPen(QColor(colour))
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, fitted)
    return fitted == text


def _line_size(widget: QWidget, text: str) -> QSize:
    metrics = widget.fontMetrics()
    size = QSize(metrics.horizontalAdvance(text) + 2, metrics.height() + 2)
    return size.grownBy(widget.contentsMargins())


class CaptionView(QLabel):
    """One line, with the whole of it in a tooltip if it had to be shortened."""

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._shown, self._tone = ("", "", ""), "text"

    def present(self, cell: Caption, fresh: bool = True) -> None:
        if (cell.text, cell.tone, cell.tip) != self._shown:
            self._shown, self._tone = (cell.text, cell.tone, cell.tip), cell.tone or "text"
            self.setText(_one_line(cell.text))
            self.setToolTip(tooltip(cell.tip))
            self.update()

    def sizeHint(self) -> QSize:
        return _line_size(self, self.text())

    def minimumSizeHint(self) -> QSize:
        return _line_size(self, self.text()[:_NEVER_CUT])

    def paintEvent(self, event: QPaintEvent) -> None:
        whole = _write(self, QPainter(self), self.text(), getattr(theme(), self._tone))
        if not whole and not self.toolTip():
            self.setToolTip(tooltip(self.text()))


class NoteView(QLabel):
    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setMinimumWidth(40)
        restyle(self, "tone", Note("").tone)  # which costs nothing before it is shown
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def present(self, cell: Note, fresh: bool = True) -> None:
        self.setText(shown(cell.text[:2000]))
        restyle(self, "tone", cell.tone)


class PaintedButton(QAbstractButton):
    """Tab reaches it and Enter presses it, but a click does not take the focus."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)


class LinkButton(PaintedButton):
    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.caption = ""  # `text` would take an ampersand for a shortcut
        self._cell = Link("", str)
        self._wrapped: tuple[QSize, Qt.TextFlag] | None = None  # its size, and how it is drawn
        self.clicked.connect(lambda: guard(self._cell.act))

    def present(self, cell: Link, fresh: bool = True) -> None:
        old, self._cell = self._cell, cell
        if (old.text, old.tip, old.name) == (cell.text, cell.tip, cell.name):
            return
        self.caption = _one_line(cell.text)
        self.setAccessibleName(f"{cell.name} {self.caption}".strip())
        self.setToolTip(tooltip(cell.tip or self.caption))
        self.updateGeometry()
        self.update()

    def line_width(self) -> int:
        return _line_size(self, self.caption).width()

    def fit_within(self, width: int) -> None:
        """A link that wraps takes more lines where it would be wider than this."""
        wrapped, margins = None, self.contentsMargins()
        if self._cell.wraps and self.line_width() > width:
            area = QRect(0, 0, width - margins.left() - 2, 0)
            for flags in (Qt.TextFlag.TextWordWrap, Qt.TextFlag.TextWrapAnywhere):
                size = self.fontMetrics().boundingRect(area, flags, self.caption).size()
                wrapped = (size + QSize(2, 2)).grownBy(margins), flags
                if size.width() <= area.width():
                    break
        if wrapped != self._wrapped:
            self._wrapped = wrapped
            self.updateGeometry()

    def sizeHint(self) -> QSize:
        return self._wrapped[0] if self._wrapped else _line_size(self, self.caption)

    def minimumSizeHint(self) -> QSize:
        if self._wrapped:
            return self._wrapped[0]
        return _line_size(self, self.caption[: _NEVER_CUT // 2])

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, font = QPainter(self), self.font()
        if self.hasFocus():
            painter.fillRect(self.rect(), QColor(theme().selected))
        font.setUnderline(self.underMouse() or self.hasFocus())
        painter.setFont(font)
        if self._wrapped:
            painter.setPen(QColor(theme().accent))
            painter.drawText(
                self.contentsRect().adjusted(0, 1, 0, 0), self._wrapped[1], self.caption
            )
        else:
            _write(self, painter, self.caption, theme().accent)


class ToolButton(QToolButton):
    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.setIconSize(QSize(14, 14))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedSize(22, 22)
        self._cell = Tool("", "", str)
        self.clicked.connect(lambda: guard(self._press))
        themes().changed.connect(self._paint_icon)

    def _press(self) -> None:
        if self._cell.enabled:
            self._cell.act()

    def present(self, cell: Tool, fresh: bool = True) -> None:
        old, self._cell = self._cell, cell
        if cell.name != old.name:
            self.setAccessibleName(_one_line(cell.name))
            self.setToolTip(tooltip(_one_line(cell.name)))
        if cell.icon != old.icon:
            self._paint_icon()
        # Disabling would throw the focus out, as when an input has been moved to the top.
        self.setEnabled(cell.enabled or self.hasFocus())

    def _paint_icon(self) -> None:
        if self._cell.icon:
            self.setIcon(icon(self._cell.icon, theme().muted))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.click()
        else:
            super().keyPressEvent(event)


class DraftView(QWidget):
    def __init__(self, guard: Guard, cell: Draft) -> None:
        super().__init__()
        self._cell = cell
        self.parts: list[Any] = [
            (LineEditor if isinstance(part, Field) else ChoiceEditor)(guard, commits=False)
            for part in cell.parts
        ]
        self.button = QPushButton("Add")
        self.button.clicked.connect(lambda: guard(self._commit))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 4)
        column.setSpacing(3)
        for part in self.parts:
            column.addWidget(part)
        column.addWidget(self.button, 0, Qt.AlignmentFlag.AlignRight)

    def present(self, cell: Draft, fresh: bool) -> None:
        self._cell = cell
        for widget, part in zip(self.parts, cell.parts, strict=True):
            if fresh:
                widget.present(part, fresh)
                widget.setAccessibleName(part.name)

    def _commit(self) -> None:
        self._cell.commit(*(part.text() for part in self.parts))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.button.click()
        else:
            event.ignore()


_WIDGETS: dict[type, Callable[[Guard], QWidget]] = {
    Field: LineEditor,
    Paragraph: TextEditor,
    Choice: ChoiceEditor,
    Link: LinkButton,
    Tool: ToolButton,
    Caption: CaptionView,
    Note: NoteView,
}


def kind_of(cell: Cell, key: str) -> object:
    """Cells of one kind can take over each other's widgets."""
    if isinstance(cell, Draft):
        return tuple(map(type, cell.parts))
    return key if isinstance(cell, Custom) else type(cell)


def make_widget(cell: Cell, guard: Guard) -> QWidget:
    if isinstance(cell, Custom):
        return cell.make()
    return DraftView(guard, cell) if isinstance(cell, Draft) else _WIDGETS[type(cell)](guard)


def present(widget: Any, cell: Cell, label: str, fresh: bool) -> None:
    """`fresh` says that the widget showed something else before."""
    if isinstance(cell, Custom):
        cell.update(widget)
        return
    widget.present(cell, fresh)
    if isinstance(cell, Field | Paragraph | Choice):
        widget.setAccessibleName(_one_line(cell.name or label))
