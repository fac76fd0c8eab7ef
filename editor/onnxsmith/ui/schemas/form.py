"""The form that writes a schema without a file."""

import json
from collections import Counter

from PySide6.QtGui import QFontDatabase, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)
from shiboken6 import isValid

from onnxsmith.analysis.drafts import draft_unknown
from onnxsmith.errors import Error
from onnxsmith.model import Node
from onnxsmith.model.text import shown
from onnxsmith.schemas.fields import NEWEST_OPSET, VERSION, schema_data
from onnxsmith.schemas.schema import Schema
from onnxsmith.transforms.schemas.registering import register_schemas
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.schemas.entries import LISTINGS, UNNAMED, Data
from onnxsmith.ui.schemas.row_editor import RowEditor
from onnxsmith.ui.widgets import label, named, resize_within_screen

_NEW: Data = {
    "inputs": [{"name": "X", "type": "T"}],
    "outputs": [{"name": "Y", "type": "T", "shape_like": "X"}],
    "type_constraints": {"T": ["tensor(float)"]},
}
_BODY_HINT = "Optional. Nodes in ONNX text syntax, which make the operator run: Y = Relu(X)"


class SchemaForm(QDialog):
    def __init__(self, parent: QWidget, document: Document, schema: Schema | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Schema")
        self._document = document
        data = schema_data(schema) if schema else _NEW
        self.name = named(QLineEdit(data.get("name", "")), "Operator name")
        self.domain = named(QLineEdit(data.get("domain", "")), "Domain")
        self.domain.setPlaceholderText("com.example")
        self.version = named(QSpinBox(minimum=1, maximum=NEWEST_OPSET), "Since version")
        self.version.setValue(data.get("since_version", 1))
        self.doc = _paragraph(data.get("doc", ""), "Description", "What the operator does", 2)
        variables = [{"name": n, "types": t} for n, t in data.get("type_constraints", {}).items()]
        items = {**data, "type_constraints": variables}
        self.lists = {key: RowEditor(each, items.get(key, [])) for key, each in LISTINGS.items()}
        self.body = _paragraph(data.get("body", ""), "Body", _BODY_HINT, 4)
        self.body.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.problem = label(tone="error", wrap=True, selectable=True)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.buttons.addButton("Register", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        self.buttons.accepted.connect(self._register)
        self.buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)
        self._lay_out()
        self.name.setFocus()
        self._first_data = self.data()

    def _lay_out(self) -> None:
        identity = QHBoxLayout()
        for title, field in (
            ("Name", self.name),
            ("Domain", self.domain),
            ("Since version", self.version),
        ):
            identity.addWidget(label(title))
            identity.addWidget(field, field is not self.version)
        page = QWidget()
        parts = QVBoxLayout(page)
        parts.setContentsMargins(0, 0, 4, 0)
        parts.setSpacing(10)
        parts.addLayout(identity)
        for widget in (self.doc, *self.lists.values(), label("Body", "heading")):
            parts.addWidget(widget)
        parts.addWidget(self.body, 1)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidget(page)
        bottom = QHBoxLayout()
        bottom.addWidget(self.problem, 1)
        bottom.addWidget(self.buttons)
        column = QVBoxLayout(self)
        column.setContentsMargins(18, 16, 14, 14)
        column.addWidget(scroller, 1)
        column.addLayout(bottom)
        self.doc.setFixedHeight(self.doc.minimumHeight())
        resize_within_screen(self, 980, 720)

    def data(self) -> Data:
        """The schema as a file would hold it."""
        lists = {key: editor.items() for key, editor in self.lists.items()}
        variables = lists.pop("type_constraints")
        for name, count in Counter(each["name"] for each in variables).most_common(1):
            if count > 1:
                raise Error(f"The type variable “{name}” is given twice.")
        for output in lists["outputs"]:
            if output.get("shape_like") == UNNAMED and lists["inputs"]:
                output["shape_like"] = lists["inputs"][0].get("name", UNNAMED)
        return {
            "name": self.name.text().strip() or None,
            "domain": self.domain.text().strip() or None,
            "since_version": self.version.value(),
            "doc": self.doc.toPlainText(),
            **lists,
            "type_constraints": {each["name"]: each["types"] for each in variables},
            "body": self.body.toPlainText() if self.body.toPlainText().strip() else "",
        }

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc is easily pressed once too often, after it has closed a list."""
        asks = event.matches(QKeySequence.StandardKey.Cancel) and self._is_edited()
        if not asks or prompts.ask(self, "Discard what you typed?", "", ("Discard",)):
            super().keyPressEvent(event)

    def _is_edited(self) -> bool:
        try:
            return self.data() != self._first_data
        except Error:
            return True

    def _register(self) -> None:
        try:
            text = json.dumps({"version": VERSION, "schemas": [self.data()]}, ensure_ascii=False)
        except Error as error:
            self._refused(error)
        else:
            self.problem.clear()
            self._document.run(register_schemas, {"text": text}, self._registered, self._refused)

    def _registered(self, _: object) -> None:
        if isValid(self):
            self.accept()

    def _refused(self, error: Error) -> None:
        if isValid(self):
            self.problem.setText(shown(str(error)[:600]))
        else:  # closed while its body was being checked
            self._document.failed.emit(error)


def _paragraph(text: str, name: str, hint: str, lines: int) -> QPlainTextEdit:
    editor = named(QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True), name)
    editor.setMinimumHeight(editor.fontMetrics().lineSpacing() * lines + 14)
    return editor


def draft_in_form(window: QWidget, document: Document, node: Node) -> None:
    """Propose a schema for this node's operator, for the user to correct and register."""
    model = document.model

    def show(drafts: list[Schema]) -> None:
        draft = next((d for d in drafts if d.key[:2] == (node.domain, node.op_type)), None)
        if draft is None:
            document.failed.emit(Error(f"No schema can be drafted for “{node.op_type}”."))
        elif isValid(window):
            SchemaForm(window, document, draft).open()

    document.occupy("Drafting a schema", lambda: draft_unknown(model), show)
