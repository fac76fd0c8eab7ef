"""A text field for one side of a rule."""

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QKeyEvent,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from onnxsmith.matching.syntax import TOKEN
from onnxsmith.ui.theme import theme, themes


class RuleEditor(QPlainTextEdit):
    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._highlighter = _Highlighter(self.document())
        themes().changed.connect(self._highlighter.rehighlight)

    def show_text(self, text: str) -> None:
        """Text from the program, which does not count as an edit."""
        if text != self.toPlainText():
            self.blockSignals(True)
            self.setPlainText(text)
            self.blockSignals(False)

    def mark_error(self, line: int | None) -> None:
        marks = []
        if line is not None:
            mark = QTextEdit.ExtraSelection()
            mark.cursor = QTextCursor(self.document().findBlockByNumber(line - 1))
            mark.format.setBackground(QColor(theme().error_fill))
            mark.format.setProperty(QTextCharFormat.Property.FullWidthSelection, True)
            marks.append(mark)
        self.setExtraSelections(marks)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            event.ignore()  # it closes the panel
        else:
            super().keyPressEvent(event)


class _Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        tokens = list(TOKEN.finditer(text))
        words = ["", *(token[0] for token in tokens), ""]
        for token, before, after in zip(tokens, words, words[2:], strict=False):
            if tone := _tone(before, token[0], after):
                self.setFormat(token.start(), len(token[0]), QColor(getattr(theme(), tone)))


def _tone(before: str, word: str, after: str) -> str:
    if word[0] == "#":
        return "muted"
    if {before, word} & {"$", "@"}:
        return "warning"
    if word[0].isalpha() and after in ("(", "<", "|"):
        return "accent"
    return "success" if word[0] in '"-0123456789' else ""
