"""A field for each open dimension of the inputs, and one for the seed."""

from collections.abc import Collection, Mapping
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QScrollArea, QSpinBox, QWidget

from onnxsmith.model.text import shown
from onnxsmith.ui.widgets import label, tooltip

_LARGEST = 2**31 - 1


class SizesForm(QScrollArea):
    resized = Signal(object, int)  # a dimension's name, and its size
    reseeded = Signal(int)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Dimensions and seed")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(QWidget())
        self._form = QFormLayout(self.widget())
        self._form.setContentsMargins(10, 0, 8, 4)
        self._form.setVerticalSpacing(3)
        self.fields: dict[str, QSpinBox] = {}
        self.seed = self._add("Seed", "The same seed gives the same inputs.")
        self.seed.valueChanged.connect(self.reseeded)

    def _add(self, name: str, tip: str) -> QSpinBox:
        field = QSpinBox(maximum=_LARGEST)
        field.setAccessibleName(shown(name))
        field.setToolTip(tooltip(tip))
        metrics = self.fontMetrics()
        field.setFixedWidth(metrics.horizontalAdvance("0" * 9))
        room = metrics.horizontalAdvance("0" * 18)
        title = label(metrics.elidedText(shown(name), Qt.TextElideMode.ElideMiddle, room))
        title.setToolTip(tooltip(name))
        self._form.insertRow(len(self.fields), title, field)
        for widget in (title, field):
            widget.show()  # now, so that the form's width counts it
        return field

    def present(self, sizes: Mapping[str, int], settled: Collection[object], seed: int) -> None:
        """`settled` are those that a given input decides."""
        if list(sizes) != list(self.fields):
            while self.fields:
                self._form.removeRow(self.fields.popitem()[1])
            for name in sizes:
                field = self.fields[name] = self._add(name, "The size of this open dimension.")
                field.valueChanged.connect(partial(self.resized.emit, name))
        for name, field in self.fields.items():
            field.setEnabled(name not in settled)
            _set_quietly(field, sizes[name])
        _set_quietly(self.seed, seed)
        self.setFixedWidth(self._form.sizeHint().width() + 12)


def _set_quietly(field: QSpinBox, value: int) -> None:
    if field.value() != value:
        field.blockSignals(True)
        field.setValue(min(value, _LARGEST))
        field.blockSignals(False)
