"""One list of the schema form, with a line of fields for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.ui.icons import icon
from onnxsmith.ui.schemas.entries import Column, Data, Listing
from onnxsmith.ui.widgets import label, named

_BUTTON_WIDTH = 26


@dataclass(frozen=True)
class Line:
    widget: QWidget
    fields: dict[str, QLineEdit | QComboBox]
    before: Data

    def texts(self) -> dict[str, str]:
        return {
            key: field.currentText() if isinstance(field, QComboBox) else field.text().strip()
            for key, field in self.fields.items()
        }

    @property
    def is_blank(self) -> bool:
        return not any(f.text().strip() for f in self.fields.values() if isinstance(f, QLineEdit))


class RowEditor(QWidget):
    def __init__(self, listing: Listing, items: list[Data]) -> None:
        super().__init__()
        self._listing = listing
        self.lines: list[Line] = []
        self.add_button = QPushButton(f"Add {listing.noun.title()}", flat=True, autoDefault=False)
        self.add_button.setIcon(icon("add"))
        self.add_button.clicked.connect(lambda: self._add({}).fields["name"].setFocus())
        top = QHBoxLayout()
        top.addWidget(label(f"{listing.noun.capitalize()}s", "heading"))
        top.addWidget(self.add_button, 1, Qt.AlignmentFlag.AlignLeft)
        titles = [label(column.title, "muted") for column in listing.columns]
        self._header = self._line(titles, QWidget())
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(3)
        self._column.addLayout(top)
        self._column.addWidget(self._header)
        self._header.hide()
        for item in items:
            self._add(item)

    def items(self) -> list[Data]:
        lines = [line for line in self.lines if not line.is_blank]
        return [self._listing.to_data(line.texts(), line.before) for line in lines]

    def _line(self, cells: Sequence[QWidget], last: QWidget) -> QWidget:
        line = QWidget()
        row = QHBoxLayout(line)
        row.setContentsMargins(0, 0, 0, 0)
        for cell, column in zip(cells, self._listing.columns, strict=True):
            cell.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            row.addWidget(cell, column.stretch)
        last.setFixedWidth(_BUTTON_WIDTH)
        row.addWidget(last)
        return line

    def _add(self, item: Data) -> Line:
        noun, texts = self._listing.noun, self._listing.to_texts(item)
        fields = {c.key: _field(c, texts.get(c.key, ""), noun) for c in self._listing.columns}
        for before, column in pairwise(self._listing.columns):
            choice, field = fields[before.key], fields[column.key]
            if column.hints and isinstance(choice, QComboBox) and isinstance(field, QLineEdit):
                choice.currentTextChanged.connect(partial(_show_hint, field, column.hints))
                _show_hint(field, column.hints, choice.currentText())
        remove = named(QToolButton(), f"Remove this {noun}")
        remove.setToolTip("Remove")
        remove.setIcon(icon("close"))
        line = Line(self._line(list(fields.values()), remove), fields, item)
        remove.clicked.connect(lambda: self._remove(line))
        self._column.addWidget(line.widget)
        previous: QWidget | None = (
            self.lines[-1].widget.findChild(QToolButton) if self.lines else None
        )
        for widget in (*fields.values(), remove):
            QWidget.setTabOrder(previous or self.add_button, widget)
            previous = widget
        self.lines.append(line)
        self._header.show()
        line.widget.show()
        return line

    def _remove(self, line: Line) -> None:
        self.lines.remove(line)
        self.add_button.setFocus()
        line.widget.hide()
        line.widget.deleteLater()
        self._header.setVisible(bool(self.lines))


def _show_hint(field: QLineEdit, hints: Mapping[str, str], choice: str) -> None:
    field.setEnabled(choice in hints)
    field.setPlaceholderText(hints.get(choice, ""))


def _field(column: Column, text: str, noun: str) -> QLineEdit | QComboBox:
    field: QLineEdit | QComboBox
    if column.choices:
        field = QComboBox()
        field.addItems(column.choices)
        field.setCurrentText(text)
    else:
        field = QLineEdit(placeholderText=column.hint, maxLength=2**31 - 1)
        field.setText(text)
        field.setCursorPosition(0)
    field.setAccessibleName(f"{column.title} of the {noun}")
    return field
