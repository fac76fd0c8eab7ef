"""A field for each kind of argument that a transform can declare."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.model import ValueInfo, dtype_name
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.model.text import counted, shown
from onnxsmith.transforms.options import Parameter, Role
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.suggestions import make_completer, visible_values
from onnxsmith.ui.widgets import ENTER_KEYS, label, menu_text

_MOST_CHOICES = 5000
_COMPLETING_KEYS = (*ENTER_KEYS, Qt.Key.Key_Escape, Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
_AT_THE_EDGE = (Role.INPUT, Role.OUTPUT, Role.INPUT_OR_OUTPUT)


class Field:
    """Its value is None while it is empty."""

    def __init__(self, parameter: Parameter, widget: QWidget) -> None:
        self.parameter = parameter
        self.widget = widget
        self.title = parameter.option.label
        self.hint = label(parameter.option.help, "muted", wrap=True)
        widget.setAccessibleName(self.title)

    def add_to(self, form: QFormLayout) -> None:
        column = QVBoxLayout()
        column.setSpacing(2)
        column.addWidget(self.row())
        if self.hint.text():
            column.addWidget(self.hint)
        # Beside no label at all, Qt gives a wrapped hint more height than it needs.
        form.addRow(self.title or " ", column)

    def row(self) -> QWidget:
        return self.widget

    def suggest(self, names: Iterable[str]) -> None:
        """Offer these while the user types, if this field is typed into."""

    def value(self) -> Any:
        raise NotImplementedError

    def set_value(self, value: Any) -> None:
        raise NotImplementedError

    def checked_value(self) -> Any:
        if (value := self.value()) is not None:
            return self.parameter.checked(value)
        if self.parameter.required:
            raise Error(f"Fill in “{self.parameter.option.label}”.")
        return None


class _Switch(Field):
    def __init__(self, parameter: Parameter) -> None:
        self._box = QCheckBox(menu_text(parameter.option.label))
        super().__init__(parameter, self._box)
        self.title = ""
        self.hint.setContentsMargins(21, 0, 0, 0)  # under the box's text

    def value(self) -> bool:
        return self._box.isChecked()

    def set_value(self, value: Any) -> None:
        self._box.setChecked(bool(value))


class _Choice(Field):
    def __init__(self, parameter: Parameter, choices: Iterable[tuple[str, Any]]) -> None:
        self._box = QComboBox()
        self._box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        super().__init__(parameter, self._box)
        self._values = []
        for text, value in choices:
            self._box.addItem(shown(text))
            self._values.append(value)
        if parameter.option.choices:
            self._box.currentIndexChanged.connect(self._explain)
            self._explain()

    def _explain(self) -> None:
        self.hint.setText(self.parameter.option.choice(self.value()).help)

    def value(self) -> Any:
        return self._values[self._box.currentIndex()] if self._values else None

    def set_value(self, value: Any) -> None:
        if value in self._values:
            self._box.setCurrentIndex(self._values.index(value))


class _Line(Field):
    def __init__(self, parameter: Parameter) -> None:
        self._edit = QLineEdit()
        super().__init__(parameter, self._edit)

    def row(self) -> QWidget:
        if self.parameter.kind is not Path:
            return self._edit
        browse = QPushButton("Browse…", autoDefault=False)
        browse.clicked.connect(self._browse)
        row = QWidget()
        layout = QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._edit, 1)
        layout.addWidget(browse)
        return row

    def suggest(self, names: Iterable[str]) -> None:
        self._edit.setCompleter(make_completer(self._edit, names))

    def _browse(self) -> None:
        if path := prompts.ask_open_path(self._edit, self.title, self.parameter.option.files):
            self.set_value(path)

    def value(self) -> str | None:
        if self.parameter.kind is Path:  # as a shell takes it, or as Windows copies it
            return os.path.expanduser(self._edit.text().strip('"')) or None  # noqa: PTH111
        may_be_empty = self.parameter.kind is str and isinstance(self.parameter.default, str)
        return self._edit.text() or ("" if may_be_empty else None)

    def set_value(self, value: Any) -> None:
        is_list = isinstance(value, list | tuple)
        self._edit.setText(", ".join(map(str, value)) if is_list else str(value))


class _LinesEditor(QPlainTextEdit):
    """It completes the line that is being typed."""

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        self.setFixedHeight(self.fontMetrics().lineSpacing() * 4 + 12)
        self.completer: QCompleter | None = None

    def suggest(self, names: Iterable[str]) -> None:
        self.completer = make_completer(self, names)
        self.completer.setWidget(self)
        self.completer.activated.connect(self._complete)

    def _complete(self, name: str) -> None:
        cursor = self.textCursor()
        cursor.movePosition(cursor.MoveOperation.StartOfBlock)
        cursor.movePosition(cursor.MoveOperation.EndOfBlock, cursor.MoveMode.KeepAnchor)
        cursor.insertText(name)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        completer = self.completer
        if completer is None or (popup := completer.popup()) is None:
            super().keyPressEvent(event)
        elif popup.isVisible() and event.key() in _COMPLETING_KEYS:
            event.ignore()
        else:
            super().keyPressEvent(event)
            line = self.textCursor().block().text()
            completer.setCompletionPrefix(line)
            if line and event.text() and completer.currentCompletion() != line:
                completer.complete()
            else:
                popup.hide()


class _Lines(Field):
    """Several values, one to a line, or one text of several lines."""

    def __init__(self, parameter: Parameter) -> None:
        self._edit = _LinesEditor()
        super().__init__(parameter, self._edit)
        if parameter.container is not None:
            pairs = parameter.container is dict
            self._edit.setPlaceholderText("NAME=VALUE, one to a line" if pairs else "One to a line")

    def suggest(self, names: Iterable[str]) -> None:
        self._edit.suggest(names)

    def value(self) -> Any:
        text = self._edit.toPlainText()
        if self.parameter.container is None:
            return text or None
        lines = [line for line in text.split("\n") if line.strip()]
        return lines or ([] if self.parameter.default and not self.parameter.required else None)

    def set_value(self, value: Any) -> None:
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        self._edit.setPlainText(value if isinstance(value, str) else "\n".join(map(str, value)))


class _Implied(Field):
    """What the canvas already says, such as the graph that is shown."""

    def __init__(self, parameter: Parameter, value: Any) -> None:
        super().__init__(parameter, QWidget())
        self._value = value

    def add_to(self, form: QFormLayout) -> None:
        pass

    def value(self) -> Any:
        return self._value

    def set_value(self, value: Any) -> None:
        self._value = value


def make_field(parameter: Parameter, document: Document) -> Field:
    field = _from_canvas(parameter, document)
    if field is not None:
        return field
    role = parameter.option.role
    if parameter.container is list and parameter.kind in (int, float):
        field = _Line(parameter)
    elif parameter.container is not None or role is Role.TEXT:
        field = _Lines(parameter)
    elif parameter.kind is bool:
        field = _Switch(parameter)
    elif choices := _choices(parameter):
        blank = [("", None)] if parameter.default in (None, "") else []
        field = _Choice(
            parameter, [*blank, *((parameter.option.choice(c).title, c) for c in choices)]
        )
    elif role in _AT_THE_EDGE and (ends := _ends(role, document)):
        field = _Choice(parameter, ends)
        if role is Role.INPUT and not parameter.required:
            field.hint.clear()  # it tells what a missing argument means, and none is missing here
    else:
        field = _Line(parameter)
    if role is Role.VALUE:
        field.suggest(visible_values(document.scope))
    elif role in _AT_THE_EDGE:
        field.suggest(name for _, name in _ends(role, document))
    if not parameter.required and parameter.default is not None:
        field.set_value(parameter.default)
    if (value := document.selection.value) is not None and _suits(role, value, document):
        field.set_value(value if parameter.container is None else [value])
    elif role in (Role.NODE, Role.SELECTION) and (refs := document.selected_refs()):
        field.set_value(refs[0] if parameter.container is None else refs)
    return field


def _from_canvas(parameter: Parameter, document: Document) -> Field | None:
    role, nodes = parameter.option.role, document.selection.nodes
    if role is Role.SCOPE:
        return _Implied(parameter, document.scope_ref())
    if role is not Role.SELECTION:
        return None
    if parameter.required:
        return _Implied(parameter, document.selected_refs()) if nodes else None
    if not nodes:
        return _Implied(parameter, None)
    # The whole model comes first: a node is often selected only because it was being looked at.
    selected = (f"The selection ({counted(len(nodes), 'node')})", document.selected_refs())
    field = _Choice(parameter, [("The whole model", None), selected])
    field.title = "Apply to"
    field.widget.setAccessibleName(field.title)
    field.hint.clear()
    if len(nodes) > 1:
        field.set_value(selected[1])
    return field


def _choices(parameter: Parameter) -> list[Any]:
    if parameter.option.role is Role.DTYPE and not parameter.choices:
        return [dtype_name(each) for each in ALL_DTYPES]
    return list(parameter.choices or ())


def _ends(role: Role, document: Document) -> list[tuple[str, str]]:
    """The model's inputs or outputs, each with its type. Empty if they are too many for a list."""
    main = document.scopes.main
    inputs = () if role is Role.OUTPUT else main.graph.inputs
    infos = (*inputs, *(() if role is Role.INPUT else main.graph.outputs))
    if len(infos) > _MOST_CHOICES:
        return []
    ordered = sorted(infos, key=lambda info: bool(main.initializer(info.name)))
    return [(with_type(info), info.name) for info in ordered]


def with_type(info: ValueInfo) -> str:
    return shown(f"{info.name}: {info.type or '?'}")


def _suits(role: Role | None, value: str, document: Document) -> bool:
    main = document.scopes.main
    if role in _AT_THE_EDGE:
        is_input = role is not Role.OUTPUT and main.input(value)
        return bool(is_input or (role is not Role.INPUT and main.output(value)))
    return role is Role.VALUE
