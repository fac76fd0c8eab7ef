"""The widgets in which values are typed or chosen.

Each commits only what the user changed, and keeps a half-typed entry while the page refreshes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from PySide6 import QtWidgets  # for classes that the start can do without; see `launch`
from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextDocument,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLineEdit,
    QSizePolicy,
    QStyleOptionFrame,
    QTextEdit,
)

from onnxsmith.model.text import shown
from onnxsmith.ui.inspector.description import Act, Choice, Field, Paragraph
from onnxsmith.ui.suggestions import make_completer
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import ENTER_KEYS, restyle, tooltip

Guard = Callable[[Act], bool]  # runs an action, shows its refusal, and says whether it went well

_OPENING_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Space, Qt.Key.Key_F4, *ENTER_KEYS)
_STILL_EDITING = (Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason)
_Keys = QKeySequence.StandardKey
_MOST_LINES = 10
_TEXT_INSET = 7


class _UndoKeys(QObject):
    """With nothing typed, Undo and Redo belong to the model's history and not to the field's.

    An editor gets it with the focus, so that the others' events stay out of Python.
    """

    def eventFilter(self, editor: Any, event: QEvent) -> bool:
        return (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and any(map(event.matches, (_Keys.Undo, _Keys.Redo)))
            and not editor.is_changed()
        )


_undo_keys = cache(_UndoKeys)


class LineEditor(QLineEdit):
    def __init__(self, guard: Guard, *, commits: bool = True) -> None:
        super().__init__(maxLength=2**30)
        self.setAcceptDrops(False)  # a dropped model opens instead
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._guard, self._commits = guard, commits
        self._cell = Field("", str)
        self._stored = ""
        self._committing = False
        self.textEdited.connect(self._suggest)

    def present(self, cell: Field, fresh: bool) -> None:
        stored, self._cell = shown(cell.text), cell
        if fresh or stored != self._stored:
            self._stored = stored
            self._revert()
        if self.completer() is not None and not self.hasFocus():
            self._drop_suggestions()
        self.setPlaceholderText(shown(cell.placeholder))
        self.setToolTip(tooltip(stored[:1000]) if len(stored) > 24 else "")
        restyle(self, "tone", cell.tone or None)

    def _revert(self) -> None:
        self.setText(self._stored)
        restyle(self, "invalid", None)

    def _commit(self) -> None:
        typed, cell = self.text(), self._cell
        if self._committing:  # the commit has replaced this row, which took the focus away
            return
        self._committing = True
        try:
            is_taken = self._guard(lambda: typed == self._stored or cell.commit(typed))
        finally:
            self._committing = False
        if is_taken:
            self._revert()  # to the model's own spelling of the entry
        else:
            restyle(self, "invalid", True)

    def _suggest(self) -> None:
        """The list is made at the first keystroke, since it may be long."""
        if self._cell.suggestions is None or self.completer() is not None:
            return
        completer = make_completer(self, self._cell.suggestions())
        self.setCompleter(completer)
        if self._commits:
            completer.activated.connect(lambda _: self._commit())

    def _drop_suggestions(self) -> None:
        self.setCompleter(None)  # type: ignore[arg-type]

    def is_changed(self) -> bool:
        return self.text() != self._stored

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.installEventFilter(_undo_keys())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._commits:
            super().keyPressEvent(event)
        elif event.key() in ENTER_KEYS:
            super().keyPressEvent(event)  # which leaves the key to a list of suggestions
            if not self._picking():
                self._commit()
        elif event.key() == Qt.Key.Key_Escape and self.is_changed():
            self._guard(self._revert)
        else:
            super().keyPressEvent(event)

    def _picking(self) -> bool:
        popup = self.completer() and self.completer().popup()
        return bool(popup and popup.isVisible() and popup.currentIndex().isValid())

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self._commits and event.reason() not in _STILL_EDITING and self.is_changed():
            self._commit()

    def paintEvent(self, event: QPaintEvent) -> None:
        """At rest, a long name shows both its ends: exporters put the telling part last."""
        area = self.rect().adjusted(_TEXT_INSET, 0, -_TEXT_INSET, 0)
        text = self.text()
        text = text if len(text) < 400 else text[:200] + text[-200:]
        fitted = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
        if self.hasFocus() or fitted == text:
            super().paintEvent(event)
            return
        painter, option = QPainter(self), QStyleOptionFrame()
        self.initStyleOption(option)
        self.style().drawPrimitive(
            QtWidgets.QStyle.PrimitiveElement.PE_PanelLineEdit, option, painter, self
        )
        painter.setPen(QColor(getattr(theme(), self._cell.tone or "text")))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, fitted)


class TextEditor(QTextEdit):
    """As high as its text. Shift+Enter starts a new line."""

    def __init__(self, guard: Guard) -> None:
        super().__init__(acceptRichText=False, tabChangesFocus=True)
        self.setAcceptDrops(False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(2)
        self._guard = guard
        self._cell = Paragraph("")
        self._stored = ""
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def present(self, cell: Paragraph, fresh: bool) -> None:
        old, self._cell = self._cell, cell
        if (cell.text, cell.markdown) != (old.text, old.markdown) or (fresh and self.is_changed()):
            self._revert()
        self.setReadOnly(cell.commit is None)
        self.setPlaceholderText(cell.placeholder)
        restyle(self, "reading", cell.commit is None or None)
        self._fit()

    def text(self) -> str:
        return exact_text(self.document())

    def is_changed(self) -> bool:
        return self.text() != self._stored

    def _revert(self) -> None:
        if self._cell.markdown:
            _set_markdown(self.document(), self._cell.text)
        else:
            self.setPlainText(shown(self._cell.text))
        self._stored = self.text()
        restyle(self, "invalid", None)

    def _commit(self) -> None:
        typed, commit = self.text(), self._cell.commit
        if commit is None or not self.is_changed():
            return
        if not self._guard(lambda: commit(typed)):
            restyle(self, "invalid", True)
        elif self.is_changed():
            self._revert()

    def _fit(self) -> None:
        line = self.fontMetrics().height()
        height = max(int(self.document().size().height()), line + 5)
        if not self._cell.markdown:
            height = min(height, _MOST_LINES * line + 5)
        self.setFixedHeight(height + 2)  # with its border

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.installEventFilter(_undo_keys())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._commit()
        elif event.key() == Qt.Key.Key_Escape and self.is_changed():
            self._guard(self._revert)
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() not in _STILL_EDITING:
            self._commit()


def exact_text(document: QTextDocument) -> str:
    """`toPlainText` would turn no-break spaces into plain ones."""
    return document.toRawText().replace("\u2029", "\n").replace("\u2028", "\n")


def _set_markdown(document: QTextDocument, text: str) -> None:
    from PySide6.QtGui import QTextCursor

    features = QTextDocument.MarkdownFeature
    document.setMarkdown(text, features.MarkdownDialectGitHub | features.MarkdownNoHTML)
    document.setIndentWidth(16)
    block = document.begin()
    while block.isValid():  # code must wrap too, in a panel this narrow
        style = block.blockFormat()
        if style.nonBreakableLines():
            style.setNonBreakableLines(False)
            QTextCursor(block).setBlockFormat(style)
        block = block.next()


class ChoiceEditor(QComboBox):
    """Only a choice from the open list commits, never the wheel or a passing arrow key."""

    def __init__(self, guard: Guard, *, commits: bool = True) -> None:
        super().__init__(maxVisibleItems=16)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._guard = guard
        self._cell = Choice("", (), str)
        self._listed: list[str] = []
        if commits:
            self.activated.connect(self._commit)

    def present(self, cell: Choice, fresh: bool) -> None:
        self._cell = cell
        listed = list(dict.fromkeys(filter(None, (*cell.choices, cell.text))))
        if listed != self._listed:
            self._listed = listed
            self.clear()
            self.addItems([shown(text) for text in listed])
        self.setPlaceholderText(shown(cell.placeholder))
        self._revert()

    def text(self) -> str:
        return self._listed[self.currentIndex()] if self.currentIndex() >= 0 else ""

    def _revert(self) -> None:
        self.setCurrentIndex(self._listed.index(self._cell.text) if self._cell.text else -1)
        restyle(self, "tone", None if self._cell.text else "muted")

    def _commit(self) -> None:
        chosen, cell = self.text(), self._cell
        self._guard(lambda: chosen == cell.text or cell.commit(chosen))
        self._revert()

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def sizeHint(self) -> QSize:
        return QSize(60, self.fontMetrics().height() + 10)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        typed = event.text().strip()
        if event.key() in _OPENING_KEYS:
            self.showPopup()
        elif typed and typed.isprintable():
            self.showPopup()
            self.view().keyboardSearch(typed)
        else:
            event.ignore()
