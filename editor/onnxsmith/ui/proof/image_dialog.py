"""How an image becomes an input: its size, layout, colours and normalization."""

from dataclasses import replace

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from onnxsmith.analysis.running import images
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import conformed
from onnxsmith.errors import Error
from onnxsmith.model import ValueInfo
from onnxsmith.model.text import shown
from onnxsmith.ui.widgets import label, restyle

_OTHER = "Custom"
_PRESETS = {preset.title: preset for preset in images.PRESETS.values()}


class ImageDialog(QDialog):
    """`picture` holds the settings once it is accepted."""

    def __init__(self, parent: QWidget, info: ValueInfo, picture: Picture) -> None:
        super().__init__(parent)
        self.setWindowTitle("Image Settings")
        self._info, self.picture = info, picture
        self.width_field = QSpinBox(minimum=1, maximum=16384)
        self.width_field.setAccessibleName("Width")
        self.height_field = QSpinBox(minimum=1, maximum=16384)
        self.height_field.setAccessibleName("Height")
        self.width_field.setValue(picture.width)
        self.height_field.setValue(picture.height)
        self.axes = _box(
            [x for x in images.LAYOUTS if len(x) == len(picture.layout)], picture.layout
        )
        self.colours = _box(list(images.COLOURS), picture.colours)
        self.preset = _box([*_PRESETS, _OTHER], _preset_title(picture))
        self.mean = QLineEdit(images.numbers_text(picture.mean))
        self.std = QLineEdit(images.numbers_text(picture.std))
        self.result_note = label(wrap=True)
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        self._lay_out()
        self.preset.textActivated.connect(self._use_preset)
        for field in (self.mean, self.std):
            field.textEdited.connect(lambda: self.preset.setCurrentText(_OTHER))
        self.buttons.accepted.connect(self._try_it)
        self.buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)

    def _lay_out(self) -> None:
        size = QHBoxLayout()
        size.addWidget(self.width_field, 1)
        size.addWidget(label("×", "muted"))
        size.addWidget(self.height_field, 1)
        form = QFormLayout(self)
        form.setContentsMargins(18, 16, 18, 14)
        form.addRow(label(f"{self.picture.path.name} as “{self._info.name}”", "heading", wrap=True))
        form.addRow(label(f"The input wants {self._info.type}.", "muted", wrap=True))
        form.addRow("Width × height", size)
        form.addRow("&Layout", self.axes)
        form.addRow("C&olours", self.colours)
        form.addRow("&Preset", self.preset)
        form.addRow("&Mean", self.mean)
        form.addRow("&Std", self.std)
        self.result_note.setText("A pixel of 0 to 255 becomes (pixel − mean) / std.")
        restyle(self.result_note, "tone", "muted")
        form.addRow(self.result_note)
        form.addRow(self.buttons)
        self.setMinimumWidth(420)

    def _use_preset(self, name: str) -> None:
        if preset := _PRESETS.get(name):
            self.mean.setText(images.numbers_text(preset.mean))
            self.std.setText(images.numbers_text(preset.std))
            if self.colours.currentText() in ("RGB", "BGR"):
                self.colours.setCurrentText("BGR" if preset.bgr else "RGB")

    def _try_it(self) -> None:
        try:
            picture = replace(
                self.picture,
                width=self.width_field.value(),
                height=self.height_field.value(),
                layout=self.axes.currentText(),
                colours=self.colours.currentText(),
                mean=images.parse_numbers(self.mean.text()),
                std=images.parse_numbers(self.std.text()),
            )
            conformed(self._info, picture.array())
        except Error as error:
            self.result_note.setText(shown(str(error)))
            restyle(self.result_note, "tone", "error")
        else:
            self.picture = picture
            self.accept()


def _preset_title(picture: Picture) -> str:
    alike = [p for p in _PRESETS.values() if (p.mean, p.std) == (picture.mean, picture.std)]
    best = min(alike, key=lambda each: each.bgr != (picture.colours == "BGR"), default=None)
    return best.title if best else _OTHER


def _box(choices: list[str], chosen: str) -> QComboBox:
    box = QComboBox()
    box.addItems(choices)
    box.setCurrentText(chosen)
    return box
