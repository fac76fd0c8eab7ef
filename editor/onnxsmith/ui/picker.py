"""A search field over a list of rows, and the same floating over the window."""

from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QVBoxLayout, QWidget
from shiboken6 import isValid

from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.widgets import ENTER_KEYS, label
from onnxsmith.ui.window import Window

Search = Callable[[str], Sequence[Row]]
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_WIDTH = 680
_MOST_SHOWN = 14
_WIDTH_AT_POINTER = 400
_MOST_SHOWN_AT_POINTER = 9


def matching(rows: Iterable[Row], query: str) -> list[Row]:
    """Those that hold every word: first whole titles, then beginnings, then the rest."""
    folded = query.casefold().strip()

    def rank(row: Row) -> tuple[bool, bool, bool]:
        title = row.title.casefold()
        return title != folded, not title.startswith(folded), folded not in title

    words = folded.split()
    found = (r for r in rows if all(w in f"{r.title} {r.detail}".casefold() for w in words))
    return sorted(found, key=rank)


class SearchList(QFrame):
    """The arrow keys and Enter work the list while the field keeps the focus."""

    all_chosen = Signal()  # Ctrl+Enter

    def __init__(self, prompt: str, find: Search, listing: RowList) -> None:
        super().__init__()
        self._find = find
        self.field = QLineEdit(placeholderText=prompt)
        self.field.setAccessibleName(prompt)
        self.field.setClearButtonEnabled(True)
        self.field.textChanged.connect(self.refresh)
        self.field.installEventFilter(self)
        self.list = listing
        self.footer = label(tone="muted", wrap=True)
        self.setFocusProxy(self.field)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(6, 6, 6, 6)
        for widget in (self.field, self.list, self.footer):
            self.column.addWidget(widget)

    def refresh(self) -> None:
        self.list.set_rows(self._find(self.field.text()), select_first=True)
        self.footer.setVisible(bool(self.footer.text()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if event.key() in ENTER_KEYS and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.all_chosen.emit()
        elif event.key() in _LIST_KEYS + ENTER_KEYS:
            QCoreApplication.sendEvent(self.list, event)
        else:
            return False
        return True


class Picker(SearchList):
    """It goes when a row is chosen, on Escape, and when the focus or the tab changes."""

    chosen = Signal(object)  # the row's payload, once the focus is back where it was

    def __init__(self, window: Window, prompt: str, find: Search) -> None:
        super().__init__(prompt, find, RowList(prompt, single_click=True))
        self._window = window
        self._back: QWidget | None = None
        self._anchor: QPoint | None = None
        self.setParent(window)
        self.setObjectName("picker")
        self.hide()
        self.list.setMinimumHeight(1)
        self.list.placeholder = "Nothing matches."
        self.list.chosen.connect(self._choose)
        window.current_changed.connect(self.hide)
        window.document_closed.connect(self.forget)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._follow_focus)

    def open(self, at: QPoint | None = None) -> None:
        """At a point of the window, or else at its top."""
        window, self._anchor = self._window, at
        if not self.isVisible():
            self._back = window.focusWidget()
        self.show()
        self.raise_()
        self.refresh()
        self.field.setFocus()
        self.field.selectAll()

    def refresh(self) -> None:
        """It is as tall as its rows, so that it hides little of the graph."""
        super().refresh()
        window, top = self._window, (self._window.centralWidget() or self).y() + 8
        at, line = self._anchor, self.fontMetrics().height()
        width = min(_WIDTH if at is None else _WIDTH_AT_POINTER, window.width() - 40)
        most = _MOST_SHOWN if at is None else _MOST_SHOWN_AT_POINTER
        shown = min(len(self.list.rows), most)
        height = self.field.sizeHint().height() + 24
        height += shown * self.list.sizeHintForRow(0) if shown else 3 * line
        if self.footer.text():
            height += self.footer.heightForWidth(width - 14) + 6
        height = min(height, window.height() - top - 40)
        left = (window.width() - width) // 2
        if at is not None:  # with room for a full list, so that the field holds still
            left = max(min(at.x() - 24, window.width() - width - 8), 8)
            top = max(min(at.y() + 4, window.height() - (most + 5) * (line + 9)), 8)
        self.setGeometry(left, top, width, height)

    def forget(self) -> None:
        """Drop all that could keep a closed document alive."""
        self.hide()
        self.list.set_rows([])

    def dismiss(self) -> None:
        if self._back is not None and isValid(self._back):
            self._back.setFocus()
        self.hide()

    def hideEvent(self, event: QHideEvent) -> None:
        self._back = None  # or a closed document's canvas would be kept

    def _choose(self, payload: object) -> None:
        self.dismiss()
        self.chosen.emit(payload)

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        if new is not None and not self.isAncestorOf(new):
            self.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
