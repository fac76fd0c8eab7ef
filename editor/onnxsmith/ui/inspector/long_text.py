"""Editing a text that is too long for its row."""

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QPlainTextEdit, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.ui.inspector.description import Commit
from onnxsmith.ui.inspector.editors import exact_text
from onnxsmith.ui.widgets import label


class LongTextDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, text: str, commit: Commit) -> None:
        super().__init__(parent)
        self.setWindowTitle(shown(title))
        self._commit = commit
        self.editor = QPlainTextEdit(shown(text), tabChangesFocus=True)
        self.editor.setAccessibleName(shown(title))
        self._stored = exact_text(self.editor.document())
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.problem.hide()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Apply", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self._apply)
        buttons.rejected.connect(self.reject)
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self._apply)
        self.finished.connect(self.deleteLater)
        column = QVBoxLayout(self)
        for widget in (self.editor, self.problem, buttons):
            column.addWidget(widget)
        self.resize(640, 460)

    def _apply(self) -> None:
        typed = exact_text(self.editor.document())
        try:
            if typed != self._stored:
                self._commit(typed)
        except Error as error:
            self.problem.setText(shown(str(error)[:1000]))
            self.problem.show()
        else:
            self.accept()
