"""A field for each kind of argument that a transform can declare."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.model.refs import comma_items
from onnxsmith.model.text import shown
from onnxsmith.transforms.options import Parameter
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.suggestions import make_completer
from onnxsmith.ui.widgets import ENTER_KEYS, label, menu_text, tooltip

_COMPLETING_KEYS = (*ENTER_KEYS, Qt.Key.Key_Escape, Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
_ONE_LINE = 64  # characters
_NUMBER_WIDTH = 170
_ROW_CHARACTERS = 56
_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z])")


class Unfilled(Error):
    """Something that the dialog needs is still missing, which is no mistake yet."""


class Field(QObject):
    """Its value is None while it is empty."""

    changed = Signal()

    def __init__(self, parameter: Parameter, widget: QWidget) -> None:
        super().__init__()
        self.parameter, self.widget = parameter, widget
        self.title = parameter.option.label
        text = parameter.option.help
        first, *rest = _SENTENCE_END.split(text, 1) if len(text) > _ONE_LINE else [text]
        self.hint = label(first, "hint", wrap=True)
        self._tips: list[str] = []
        if rest:
            self.add_tip(text)
        widget.setAccessibleName(self.title)
        widget.setAccessibleDescription(parameter.option.help)

    def add_tip(self, text: str) -> None:
        self._tips.append(text)
        for each in (self.widget, self.hint):
            each.setToolTip(tooltip("\n".join(self._tips)))

    def row(self) -> QWidget | None:
        """The widget beside the title. None if the user is not asked."""
        return self.widget

    def footer(self) -> QWidget:
        """The widget below the row."""
        return self.hint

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
            raise Unfilled(f"Fill in “{self.parameter.option.label}”.")
        return None


def beside(*widgets: QWidget) -> QWidget:
    """The first takes the spare width."""
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget, widget is widgets[0])
    return row


class SwitchField(Field):
    def __init__(self, parameter: Parameter) -> None:
        self._box = QCheckBox(menu_text(parameter.option.label))
        super().__init__(parameter, self._box)
        self.title = ""
        self.hint.setContentsMargins(21, 0, 0, 0)  # under the box's text
        self._box.toggled.connect(self.changed)

    def value(self) -> bool:
        return self._box.isChecked()

    def set_value(self, value: Any) -> None:
        self._box.setChecked(bool(value))


class ChoiceField(Field):
    def __init__(self, parameter: Parameter, choices: Iterable[tuple[str, Any]]) -> None:
        self._box = choice_box(parameter.option.label)
        super().__init__(parameter, self._box)
        self._values: list[Any] = []
        for text, value in choices:
            self._box.addItem(shown(text))
            explanation = tooltip(parameter.option.choice(value).help)
            self._box.setItemData(len(self._values), explanation, Qt.ItemDataRole.ToolTipRole)
            self._values.append(value)
        self._general_hint = self.hint.text()
        self._box.currentIndexChanged.connect(self._explain)
        self._box.currentIndexChanged.connect(self.changed)
        self._explain()

    def _explain(self) -> None:
        if self.parameter.option.choices:
            self.hint.setText(self.parameter.option.choice(self.value()).help or self._general_hint)

    def value(self) -> Any:
        return self._values[self._box.currentIndex()] if self._values else None

    def set_value(self, value: Any) -> None:
        if value in self._values:
            self._box.setCurrentIndex(self._values.index(value))


def choice_box(name: str) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName(name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


class SwitchesField(Field):
    """Any of a few choices."""

    def __init__(self, parameter: Parameter) -> None:
        option = parameter.option
        self._boxes = {c: QCheckBox(menu_text(option.choice(c).title)) for c in parameter.choices}
        row = QWidget()
        layout = QGridLayout(row)
        layout.setContentsMargins(0, 3, 0, 0)
        super().__init__(parameter, row)
        longest = max(len(box.text()) for box in self._boxes.values())
        columns = max(min(_ROW_CHARACTERS // (longest + 4), 4), 1)
        for index, (value, box) in enumerate(self._boxes.items()):
            box.setToolTip(tooltip(option.choice(value).help))
            box.toggled.connect(self.changed)
            layout.addWidget(box, *divmod(index, columns))
        row.setFocusProxy(next(iter(self._boxes.values())))

    def value(self) -> list[Any]:
        return [value for value, box in self._boxes.items() if box.isChecked()]

    def set_value(self, value: Any) -> None:
        for each, box in self._boxes.items():
            box.setChecked(each in value)


class LineField(Field):
    def __init__(self, parameter: Parameter) -> None:
        self._edit = QLineEdit(placeholderText=parameter.option.placeholder)
        super().__init__(parameter, self._edit)
        self._edit.textChanged.connect(self.changed)
        if parameter.container is None and parameter.kind in (int, float):
            self._edit.setMaximumWidth(_NUMBER_WIDTH)

    def suggest(self, names: Iterable[str]) -> None:
        self._edit.setCompleter(make_completer(self._edit, names))

    def value(self) -> str | None:
        may_be_empty = self.parameter.kind is str and isinstance(self.parameter.default, str)
        return self._edit.text() or ("" if may_be_empty else None)

    def set_value(self, value: Any) -> None:
        is_list = isinstance(value, list | tuple)
        self._edit.setText(", ".join(map(str, value)) if is_list else str(value))


class PathField(LineField):
    def __init__(self, parameter: Parameter) -> None:
        super().__init__(parameter)
        self._edit.setAcceptDrops(False)  # the dialog takes a dropped file as a path, not a URL
        self._edit.setPlaceholderText(parameter.option.placeholder or "Drop a file here, or browse")

    def row(self) -> QWidget:
        browse = QPushButton("Browse…", autoDefault=False)
        browse.clicked.connect(self._browse)
        return beside(self._edit, browse)

    def _browse(self) -> None:
        if path := prompts.ask_open_path(self._edit, self.title, self.parameter.option.files):
            self.set_value(path)

    def value(self) -> str | None:
        """As a shell takes it, or as Windows copies it."""
        return os.path.expanduser(self._edit.text().strip('"')) or None  # noqa: PTH111


class ListEditor(QLineEdit):
    """A line of names with commas between them. It completes the last one."""

    def __init__(self, *, several: bool = True) -> None:
        super().__init__(maxLength=2**30)
        self._several = several
        self._names: Callable[[], Iterable[str]] = tuple
        self._completer: QCompleter | None = None
        self.textEdited.connect(self._offer)

    def suggest(self, names: Callable[[], Iterable[str]]) -> None:
        """They are asked for at the first keystroke, since they may be many."""
        self._names = names

    def _split(self) -> tuple[str, str]:
        head, comma, last = self.text().rpartition(",") if self._several else ("", "", self.text())
        return head + ", " * bool(comma), last.strip()

    def _offer(self) -> None:
        if self._completer is None:
            self._completer = make_completer(self, self._names())
            self._completer.setWidget(self)
            self._completer.activated.connect(self._complete)
        last = self._split()[1]
        self._completer.setCompletionPrefix(last)
        if last and self._completer.currentCompletion() != last:
            self._completer.complete()
        elif popup := self._completer.popup():
            popup.hide()

    def _complete(self, name: str) -> None:
        self.setText(self._split()[0] + name)


class NamesField(Field):
    """Some of the model's operators or inputs: typed, or ticked in a menu."""

    def __init__(self, parameter: Parameter, titles: Mapping[str, str]) -> None:
        self._edit = ListEditor()
        super().__init__(parameter, self._edit)
        self._titles = titles  # by name
        self._edit.suggest(titles.keys)
        self._edit.setPlaceholderText(parameter.option.placeholder)
        self._edit.textChanged.connect(self.changed)

    def row(self) -> QWidget:
        choose = QPushButton("Choose…", autoDefault=False)
        choose.clicked.connect(lambda: self._offer(choose))
        return beside(self._edit, choose)

    def _offer(self, button: QPushButton) -> None:
        menu, chosen = QMenu(button), self._names()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        for name, title in self._titles.items():
            toggled = [each for each in chosen if each != name] + [name] * (name not in chosen)
            action = menu.addAction(menu_text(title), partial(self.set_value, toggled))
            action.setCheckable(True)
            action.setChecked(name in chosen)
        menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def _names(self) -> list[str]:
        text = self._edit.text().strip()
        return [text] if text in self._titles else comma_items(text) if text else []

    def value(self) -> list[str] | None:
        return self._names() or ([] if _has_items_by_default(self.parameter) else None)

    def set_value(self, value: Any) -> None:
        self._edit.setText(", ".join(value))


def _has_items_by_default(parameter: Parameter) -> bool:
    return bool(parameter.default) and not parameter.required


class _LinesEditor(QPlainTextEdit):
    """It completes the line that is being typed."""

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        self.setFixedHeight(self.fontMetrics().lineSpacing() * 3 + 12)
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


class LinesField(Field):
    """Several values, one to a line, or one text of several lines."""

    def __init__(self, parameter: Parameter) -> None:
        self._edit = _LinesEditor()
        super().__init__(parameter, self._edit)
        usage: dict[type | None, str] = {
            list: "One on each line",
            dict: "NAME=VALUE, one on each line",
        }
        self._edit.setPlaceholderText(
            parameter.option.placeholder or usage.get(parameter.container, "")
        )
        self._edit.textChanged.connect(self.changed)

    def suggest(self, names: Iterable[str]) -> None:
        self._edit.suggest(names)

    def value(self) -> Any:
        text = self._edit.toPlainText()
        if self.parameter.container is None:
            return text or None
        lines = [line for line in text.split("\n") if line.strip()]
        return lines or ([] if _has_items_by_default(self.parameter) else None)

    def set_value(self, value: Any) -> None:
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        self._edit.setPlainText(value if isinstance(value, str) else "\n".join(map(str, value)))


class ImpliedField(Field):
    """What the canvas already says, such as the graph that is shown."""

    def __init__(self, parameter: Parameter, value: Any) -> None:
        super().__init__(parameter, QWidget())
        self._value = value

    def row(self) -> None:
        return None

    def value(self) -> Any:
        return self._value

    def set_value(self, value: Any) -> None:
        self._value = value
