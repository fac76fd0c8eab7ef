"""The row of the Run panel that steps through the tab's samples."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSizePolicy, QSpinBox, QToolButton, QWidget

from onnxsmith.analysis.running.images import PRESETS
from onnxsmith.model.text import shown
from onnxsmith.ui.icons import icon
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import label, named, tooltip
from onnxsmith.ui.window import Window

_CUSTOM = "Custom"


class PresetBox(QComboBox):
    """How the pixels of the tab's image samples are scaled."""

    def __init__(self) -> None:
        super().__init__(placeholderText=_CUSTOM)
        self.setAccessibleName("Image preset")
        self.setToolTip("How the model expects its pixels")
        for name, preset in PRESETS.items():
            self.addItem(preset.title, name)

    def present(self, proof: Proof) -> None:
        samples = proof.setup.samples
        self.setVisible(samples.kind == "images")
        custom = samples.images.mean or samples.images.std
        self.setCurrentIndex(-1 if custom else self.findData(samples.images.preset or "0-to-1"))

    def apply(self, proof: Proof) -> None:
        images = proof.setup.samples.images
        images = replace(images, preset=self.currentData(), mean=None, std=None, colours=None)
        proof.change_setup(proof.setup.with_images(images))


class SamplesBar(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self.previous = self._button("left", "Previous sample")
        self.number = named(QSpinBox(minimum=1), "Sample number")
        self.number.setKeyboardTracking(False)
        self.number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.number.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.next = self._button("right", "Next sample")
        self.title = label()
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.preset = PresetBox()
        self.remove = self._button("close", "Use seeded samples again")
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 5, 10, 0)
        row.setSpacing(6)
        for widget in (self.previous, self.number, self.next, self.title, self.preset, self.remove):
            row.addWidget(widget, widget is self.title)
        self._draw_icons()
        themes().changed.connect(self._draw_icons)
        self.previous.clicked.connect(self.number.stepDown)
        self.next.clicked.connect(self.number.stepUp)
        self.number.valueChanged.connect(self._step)
        self.preset.activated.connect(self._use_preset)
        self.remove.clicked.connect(lambda: self._proof.forget_samples())

    def _button(self, symbol: str, title: str) -> QToolButton:
        button = named(QToolButton(autoRaise=True), title)
        button.setProperty("symbol", symbol)
        button.setToolTip(title)
        return button

    def _draw_icons(self) -> None:
        for button in (self.previous, self.next, self.remove):
            button.setIcon(icon(button.property("symbol")))

    @property
    def _proof(self) -> Proof:
        return Proof.of(self._window.document)

    def present(self) -> None:
        samples, index = self._proof.setup.samples, self._proof.setup.index
        self.setVisible(samples.real)
        self.number.blockSignals(True)
        self.number.setMaximum(len(samples))
        self.number.setValue(index + 1)
        self.number.blockSignals(False)
        self.previous.setEnabled(index > 0)
        self.next.setEnabled(index + 1 < len(samples))
        skipped = f", {len(samples.skipped):,} skipped" * bool(samples.skipped)
        text = f"{samples.samples[index].name}  ·  {samples.description}{skipped}"
        self.title.setText(shown(text))
        self.title.setToolTip(tooltip("\n".join([text, str(samples.path), *samples.notes])))
        self.preset.present(self._proof)

    def _step(self, number: int) -> None:
        self._proof.change_setup(replace(self._proof.setup, index=number - 1))
        self._proof.run()

    def _use_preset(self) -> None:
        self.preset.apply(self._proof)
        self._proof.run()
