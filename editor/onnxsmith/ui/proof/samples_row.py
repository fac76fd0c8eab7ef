"""The row of a transform's dialog that shows and chooses the tab's samples."""

from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from onnxsmith.model.text import shown
from onnxsmith.transforms.sampling import sample_options
from onnxsmith.ui.document import Document
from onnxsmith.ui.proof.sample_loading import add_sample_actions, is_sample_drop, load_samples
from onnxsmith.ui.proof.samples_bar import PresetBox
from onnxsmith.ui.proof.state import Proof
from onnxsmith.ui.widgets import label, restyle
from onnxsmith.ui.window import accept_as_copy, dropped_paths


class SamplesRow(QWidget):
    changed = Signal()

    def __init__(
        self, document: Document, placeholder: str = "Seeded. Drop a folder of real ones here."
    ) -> None:
        super().__init__(acceptDrops=True)
        self._placeholder = placeholder
        self._proof = Proof.of(document)
        self.text = label(wrap=True)
        self.preset = PresetBox()
        self.choose = QPushButton("Choose", autoDefault=False)
        self.choose.setAccessibleName("Choose the samples")
        self._menu = QMenu(self)
        self.choose.setMenu(self._menu)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.text, 1)
        row.addWidget(self.preset)
        row.addWidget(self.choose)
        self.setFocusProxy(self.choose)
        self._last = self.arguments()
        self._menu.aboutToShow.connect(self._fill_menu)
        self.preset.activated.connect(lambda: self.preset.apply(self._proof))
        self._proof.changed.connect(self._present)
        self._present()

    def arguments(self) -> dict[str, Any]:
        """For a transform's `SampleOptions`."""
        return sample_options(self._proof.setup.samples_for(self._proof.document.model))

    def _fill_menu(self) -> None:
        self._menu.clear()
        add_sample_actions(self._menu, self, self._proof)

    def _present(self) -> None:
        samples, loading = self._proof.setup.samples, self._proof.sampling
        text = samples.description if samples.real else self._placeholder
        tone = "" if samples.real else "muted"
        if loading.job:
            text, tone = f"{loading.job.label}…", "muted"
        elif loading.failure:
            text, tone = str(loading.failure), "error"
        self.text.setText(shown(text[:300]))
        restyle(self.text, "tone", tone)
        self.preset.present(self._proof)
        if (arguments := self.arguments()) != self._last:
            self._last = arguments
            self.changed.emit()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if is_sample_drop(dropped_paths(event.mimeData())):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        paths = dropped_paths(event.mimeData())
        # Later, so that a dialog does not hold up the program that the files were dragged from.
        QTimer.singleShot(0, self, lambda: load_samples(self, self._proof, paths))
