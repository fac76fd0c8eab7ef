"""A transform's options as a form: those that apply, with the rare ones under Advanced."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QLabel, QToolButton, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.model import ValueInfo, dtype_name
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.model.text import shown
from onnxsmith.transforms import Transform
from onnxsmith.transforms.options import Parameter, Role, applicable
from onnxsmith.ui.dialogs import fields
from onnxsmith.ui.dialogs.dimension_field import DimensionField
from onnxsmith.ui.dialogs.fields import Field
from onnxsmith.ui.dialogs.node_field import NodeField
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.suggestions import visible_values
from onnxsmith.ui.widgets import label

_MOST_CHOICES = 5000
_INTERFACE_ROLES = (Role.INPUT, Role.OUTPUT, Role.INPUT_OR_OUTPUT)


class OptionsForm(QFormLayout):
    changed = Signal()  # a value, and perhaps which rows show

    def __init__(
        self,
        owner: QWidget,
        document: Document,
        transform: Transform[...],
        given: Mapping[str, Any],
        omitted: Collection[str] = (),
    ) -> None:
        """It becomes the layout of `owner`. `given` are first values for fields."""
        super().__init__(owner)
        self.setContentsMargins(0, 0, 0, 0)
        self.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.setHorizontalSpacing(14)
        self.setVerticalSpacing(9)
        self._parameters = transform.parameters
        self.fields = {
            each.name: make_field(each, document)
            for each in transform.parameters
            if each.name not in omitted
        }
        self.fixed: dict[str, Any] = {}  # arguments that have no field
        self._rows: dict[str, QWidget] = {}
        self.advanced = QToolButton()
        self.advanced.setCheckable(True)
        self.advanced.setObjectName("disclosure")
        self.advanced.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for name, value in given.items():
            if name in self.fields:
                self.fields[name].set_value(value)
        self._add_rows(advanced=False)
        self._common_rows = self.rowCount()
        if any(field.parameter.option.advanced for field in self.fields.values()):
            self.addRow(self.advanced)
            self._add_rows(advanced=True)
            self.advanced.setChecked(bool(self._changed_advanced()))
        self.advanced.toggled.connect(self._refresh)
        for field in self.fields.values():
            field.changed.connect(self._refresh)
        self._refresh()

    def _add_rows(self, *, advanced: bool) -> None:
        for name, field in self.fields.items():
            if field.parameter.option.advanced == advanced and (row := field.row()) is not None:
                container = self._rows[name] = QWidget()
                column = QVBoxLayout(container)
                column.setContentsMargins(0, 0, 0, 0)
                column.setSpacing(2)
                column.addWidget(row)
                column.addWidget(field.footer())
                self.addRow(_title(field.title, row), container)

    def add_row(self, title: str, widget: QWidget, *, first: bool = False) -> None:
        """A dialog's own row, at the top or just above Advanced."""
        self.insertRow(0 if first else self._common_rows, _title(title, widget), widget)
        self._common_rows += 1

    def fix(self, **arguments: Any) -> None:
        """Add arguments that have no field, and hide the options that they rule out."""
        self.fixed.update(arguments)
        self._refresh()

    def chain_focus(self) -> None:
        """Let Tab follow the rows, whichever were made first."""
        roles = self.ItemRole.FieldRole, self.ItemRole.SpanningRole
        items = (self.itemAt(row, role) for row in range(self.rowCount()) for role in roles)
        containers = dict.fromkeys(widget for item in items if item and (widget := item.widget()))
        chain = [
            each
            for container in containers
            for each in (container, *container.findChildren(QWidget))
            if each.focusPolicy() & Qt.FocusPolicy.TabFocus and each.window() is container.window()
        ]
        for first, second in pairwise(chain):
            QWidget.setTabOrder(first, second)

    def _applicable(self) -> set[str]:
        values = dict(self.fixed)
        for name, field in self.fields.items():
            with suppress(Error):
                if (value := field.checked_value()) is not None:
                    values[name] = value
        return applicable(self._parameters, values)

    def _changed_advanced(self) -> list[str]:
        changed = []
        for name in self._applicable() & self.fields.keys():
            if (field := self.fields[name]).parameter.option.advanced:
                try:
                    changed += [name] * (_given(field) is not None)
                except Error:
                    changed.append(name)
        return changed

    def _refresh(self) -> None:
        names, unfolded = self._applicable(), self.advanced.isChecked()
        any_advanced = False
        for name, container in self._rows.items():
            field = self.fields[name]
            is_advanced = field.parameter.option.advanced
            any_advanced |= is_advanced and name in names
            self.setRowVisible(container, name in names and (unfolded or not is_advanced))
            if field.hint.parent() is container:
                field.hint.setVisible(bool(field.hint.text()))
        if self.indexOf(self.advanced) >= 0:
            self.setRowVisible(self.advanced, any_advanced)
        count = 0 if unfolded else len(self._changed_advanced())
        self.advanced.setText("Advanced" + f" ({count} changed)" * bool(count))
        self.advanced.setIcon(icon("down" if unfolded else "right"))
        self.changed.emit()

    def arguments(self) -> dict[str, Any]:
        """Only those that apply and differ from their defaults."""
        names = self._applicable()
        values = {name: _given(field) for name, field in self.fields.items() if name in names}
        return self.fixed | {name: value for name, value in values.items() if value is not None}

    def focus_invalid(self) -> None:
        names = self._applicable()
        for name, field in self.fields.items():
            try:
                if name in names:
                    field.checked_value()
            except Error:
                self.reveal(name)
                return

    def reveal(self, name: str) -> None:
        """Give a field the focus, even if it is under Advanced."""
        if self.fields[name].parameter.option.advanced:
            self.advanced.setChecked(True)
        self.fields[name].widget.setFocus()


def _title(text: str, beside: QWidget) -> QLabel:
    # Beside no label at all, Qt gives a wrapped hint more height than it needs.
    title = label(text or " ")
    title.setFixedHeight(min(beside.sizeHint().height(), title.fontMetrics().height() + 12))
    return title


def _given(field: Field) -> Any:
    """Its checked value, or None if that is the default."""
    value, default = field.checked_value(), field.parameter.default
    return None if value == (list(default) if isinstance(default, tuple) else default) else value


def make_field(parameter: Parameter, document: Document) -> Field:
    role = parameter.option.role
    if role is Role.SCOPE:
        return fields.ImpliedField(parameter, document.scope_ref())
    if role in (Role.NODE, Role.SELECTION, Role.NODES):
        return NodeField(parameter, document)
    if role is Role.TARGET:
        from onnxsmith.ui.dialogs.target_field import TargetField

        return TargetField(parameter)
    if role is Role.DIMENSION:
        return DimensionField(parameter, document.model)
    names = _known_names(role, document)
    field = _several(parameter, names) if parameter.container else _single(parameter, names)
    field.suggest(visible_values(document.scope) if role is Role.VALUE else names)
    if not parameter.required and parameter.default is not None:
        field.set_value(parameter.default)
    value = document.selection.value
    if value is not None and (role is Role.VALUE or (role in _INTERFACE_ROLES and value in names)):
        field.set_value(value if parameter.container is None else [value])
    return field


def _several(parameter: Parameter, names: Mapping[str, str]) -> Field:
    if parameter.container is list and parameter.choices:
        return fields.SwitchesField(parameter)
    if parameter.container is list and parameter.kind in (int, float):
        return fields.LineField(parameter)
    if parameter.container is list and names:
        return fields.NamesField(parameter, names)
    return fields.LinesField(parameter)


def _single(parameter: Parameter, names: Mapping[str, str]) -> Field:
    option, choices = parameter.option, parameter.choices
    if option.role is Role.TEXT:
        return fields.LinesField(parameter)
    if parameter.kind is bool:
        return fields.SwitchField(parameter)
    if parameter.kind is Path:
        return fields.PathField(parameter)
    if option.role is Role.DTYPE and not choices:
        choices = tuple(map(dtype_name, ALL_DTYPES))
    if choices:
        blank = [(option.placeholder, None)] if parameter.default in (None, "") else []
        titled = [(option.choice(each).title, each) for each in choices]
        return fields.ChoiceField(parameter, [*blank, *titled])
    if option.role in _INTERFACE_ROLES and names:
        field = fields.ChoiceField(parameter, ((title, name) for name, title in names.items()))
        if option.role is Role.INPUT and not parameter.required:
            field.hint.clear()  # it tells what a missing argument means, and none is missing here
        return field
    return fields.LineField(parameter)


def _known_names(role: Role | None, document: Document) -> dict[str, str]:
    """What the model has for a role, each with its title. Empty if they are too many to list."""
    if role is Role.OPERATOR:
        counts = Counter(node.op_type for scope in document.scopes for node in scope.graph.nodes)
        return {name: f"{name} ({counts[name]:,})" for name in sorted(counts)}
    if role not in _INTERFACE_ROLES:
        return {}
    main = document.scopes.main
    inputs = () if role is Role.OUTPUT else main.graph.inputs
    infos = (*inputs, *(() if role is Role.INPUT else main.graph.outputs))
    if len(infos) > _MOST_CHOICES:
        return {}
    ordered = sorted(infos, key=lambda info: bool(main.initializer(info.name)))
    return {info.name: with_type(info) for info in ordered}


def with_type(info: ValueInfo) -> str:
    return shown(f"{info.name}: {info.type or '?'}")
