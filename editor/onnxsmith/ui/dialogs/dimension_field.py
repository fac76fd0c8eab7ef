"""A field with one line for each dynamic dimension of the model's inputs."""

from typing import Any

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.model import Model
from onnxsmith.model.text import listed, shown
from onnxsmith.transforms.options import Parameter
from onnxsmith.transforms.shaping.set_shape import dynamic_dimensions
from onnxsmith.ui.dialogs.fields import Field
from onnxsmith.ui.widgets import label, tooltip

_MOST_LINES = 200
_LONGEST_NAME = 36


class DimensionField(Field):
    def __init__(self, parameter: Parameter, model: Model) -> None:
        super().__init__(parameter, QWidget())
        form = QFormLayout(self.widget)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._lines: dict[str, QLineEdit] = {}
        free = set(Dimensions(model).names)
        for name, places in list(dynamic_dimensions(model).items())[:_MOST_LINES]:
            hint = "Stays dynamic" if name in free else "Follows from the others"
            line = self._lines[name] = QLineEdit(placeholderText=hint)
            line.setAccessibleName(name)
            line.textChanged.connect(self.changed)
            title = label(shown(name[:_LONGEST_NAME] + "…" * (len(name) > _LONGEST_NAME)))
            inputs = listed(list(dict.fromkeys(each for each, _ in places)))
            for widget in (title, line):
                widget.setToolTip(tooltip(f"{name}, in {inputs}"))
            form.addRow(title, line)
        if self._lines:
            self.widget.setFocusProxy(next(iter(self._lines.values())))

    def row(self) -> QWidget | None:
        return self.widget if self._lines else None

    def value(self) -> dict[str, str] | None:
        texts = {name: line.text().strip() for name, line in self._lines.items()}
        return {name: text for name, text in texts.items() if text} or None

    def set_value(self, value: Any) -> None:
        for name, line in self._lines.items():
            line.setText(str(value.get(name, "")))
