"""Merge: choosing the other model, and what feeds each input of the second one."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QComboBox, QPushButton, QTreeWidgetItem

from onnxsmith.formats import Opened, open_model
from onnxsmith.model import Model, Type, ValueInfo
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import shown
from onnxsmith.transforms import Transform
from onnxsmith.transforms.cutting.boundary_types import type_mismatch
from onnxsmith.transforms.cutting.connections import suggested_sources
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.dialogs.fields import Unfilled, beside, choice_box
from onnxsmith.ui.dialogs.options_form import with_type
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import tooltip
from onnxsmith.ui.window import Window

_SOURCE, _FIT = 1, 2


class MergeDialog(TransformDialog):
    def __init__(self, window: Window, transform: Transform[...]) -> None:
        fixed = dict.fromkeys(("other", "connect"))
        super().__init__(window, window.document, transform, fixed=fixed)
        # Each choice: the model, and its file if the step is to name that.
        self._others: list[tuple[Model, Path | None]] = []
        self._inputs: list[ValueInfo] = []
        self._offered: list[ValueInfo] = []
        self.sources: dict[str, QComboBox] = {}  # by input
        self.other = choice_box("Other model")
        self.other.setPlaceholderText("Choose a file")
        browse = QPushButton("Browse…", autoDefault=False)
        browse.clicked.connect(self._browse)
        self.table = self.add_table("Connections", ["Input", "Fed by", "Fit"], [300, 380, 110])
        self.form.add_row("Other model", beside(self.other, browse), first=True)
        self.other.currentIndexChanged.connect(self._list_inputs)
        self._switch("before").toggled.connect(self._list_inputs)
        self._switch("cast").toggled.connect(self._judge)
        self.apply_button.setEnabled(False)
        for document in window.documents:
            if document is not self.document:
                self._offer(document.title, document.model, None)
        (self.other if self._others else browse).setFocus()

    def _switch(self, name: str) -> QCheckBox:
        box = self.fields[name].widget
        assert isinstance(box, QCheckBox)
        return box

    def _offer(self, title: str, model: Model, path: Path | None) -> None:
        self._others.append((model, path))
        self.other.addItem(shown(title))
        self.other.setCurrentIndex(len(self._others) - 1)

    def _browse(self) -> None:
        def add(opened: Opened) -> None:
            self._offer(opened.path.name, opened.model, opened.path)

        if path := prompts.ask_open_path(self, "Other Model", "Models (*.onnx)"):
            work = partial(open_model, path)
            job = self.document.jobs.start(f"Opening {path.name}", work, add, self._refused)
            self.finished.connect(lambda: job.abandon())

    def _list_inputs(self) -> None:
        if not self._others:
            return
        ours, theirs = self.document.model, self._others[self.other.currentIndex()][0]
        before = self._switch("before").isChecked()
        first, second = (theirs, ours) if before else (ours, theirs)
        self._inputs = required_inputs(second)
        self._offered = [*first.graph.outputs, *required_inputs(first)]
        names = ["", *(info.name for info in self._offered)]
        titles = [
            with_type(info) + " (an input)" * (place >= len(first.graph.outputs))
            for place, info in enumerate(self._offered)
        ]
        suggested = suggested_sources(first, second)
        self.table.clear()
        whose = ("this model", "the other") if before else ("the other model", "this one")
        self.table.setHeaderLabels([f"Input of {whose[0]}", f"Fed by, from {whose[1]}", "Fit"])
        self.sources = {}
        for info in self._inputs:
            item = QTreeWidgetItem(self.table, [with_type(info)])
            item.setToolTip(0, tooltip(with_type(info)))
            box = self.sources[info.name] = choice_box(f"What feeds {shown(info.name)}")
            box.addItems(["Nothing: it stays an input", *titles])
            box.setCurrentIndex(names.index(suggested[info.name]))
            box.currentIndexChanged.connect(self._judge)
            self.table.setItemWidget(item, _SOURCE, box)
        self._judge()

    def _source(self, name: str) -> ValueInfo | None:
        index = self.sources[name].currentIndex()
        return self._offered[index - 1] if index else None

    def _judge(self) -> None:
        self.options_changed()
        faults = 0
        for row, info in enumerate(self._inputs):
            source = self._source(info.name)
            fault = source and type_mismatch(source.type or Type(), info.type or Type())
            text = f"{fault}s differ" if fault else "fits" if source else ""
            if fault == "dtype" and self._switch("cast").isChecked():
                fault, text = None, "will be cast"
            faults += bool(fault)
            if item := self.table.topLevelItem(row):
                item.setText(_FIT, text)
                item.setForeground(_FIT, QColor(theme().error if fault else theme().muted))
        self.apply_button.setEnabled(bool(self._others) and not faults)

    def arguments(self) -> dict[str, Any]:
        if not self._others:
            raise Unfilled("Choose the other model.")
        model, path = self._others[self.other.currentIndex()]
        connect = {name: (self._source(name) or ValueInfo()).name for name in self.sources}
        return super().arguments() | {"other": path or model, "connect": connect}
