"""The Run panel: dimensions and inputs on the left, outputs on the right."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSplitter

from onnxsmith.analysis.profiling.costs import duration
from onnxsmith.analysis.running import Run
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.files import write_values
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import conformed, input_named, parse_typed
from onnxsmith.analysis.running.not_finite import NotFinite, find_not_finite
from onnxsmith.analysis.running.previews import Preview
from onnxsmith.errors import Error
from onnxsmith.ui.dialogs.prompts import ask_open_paths, ask_save_path
from onnxsmith.ui.proof.image_dialog import ImageDialog
from onnxsmith.ui.proof.inputs_table import InputRow, InputsTable, input_rows
from onnxsmith.ui.proof.loading import FILTER, load_inputs
from onnxsmith.ui.proof.panel import ProofPanel
from onnxsmith.ui.proof.runtime_button import RuntimeButton
from onnxsmith.ui.proof.sizes_form import SizesForm
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import tooltip
from onnxsmith.ui.window import Window

_OUTPUTS = (
    Column("Output", lambda row: row.name, 12),
    Column("Type", lambda row: row.type, 12, tone=lambda _: "muted"),
    Column("Values", lambda row: row.text, tone=lambda row: "" if row.finite else "error"),
)


class RunPanel(ProofPanel):
    def __init__(self, window: Window) -> None:
        super().__init__(window, "Run")
        self.start_button.setToolTip(tooltip("Run the model as it is now, saved or not (F5)"))
        self.runtime = RuntimeButton(window)
        self.bar.addWidget(self.runtime)
        self._button("Load Inputs…", self._load, "From .npy, .npz, .pb or image files")
        self.image_button = self._button(
            "Image Settings…", self._edit_image, "Size, layout and normalisation"
        )
        self.bar.addStretch(1)
        self._button("Find NaN", self.find_not_finite, "Find the first NaN or infinity")
        self.save_button = self._button("Save Outputs…", self._save, "As a .npz file")
        self.clear_button = self._button(
            "Clear", lambda: self.proof.forget_run(), "Forget this run"
        )
        self.sizes, self.inputs = SizesForm(), InputsTable()
        self.outputs = Table("Outputs", _OUTPUTS, sortable=False)
        self.outputs.placeholder = "The outputs appear here."
        self._listed: tuple[object, object] = None, None
        self._lay_out()
        self.sizes.resized.connect(self._resize)
        self.sizes.reseeded.connect(lambda seed: self._change(seed=seed))
        self.inputs.cells.edited.connect(self._type)
        self.inputs.reset_asked.connect(self._reset)
        self.inputs.file_asked.connect(self._load)
        self.inputs.dropped.connect(partial(load_inputs, window))
        self.outputs.visited.connect(self._visit)
        self.follow()

    def _button(self, title: str, act: Callable[[], object], tip: str) -> QPushButton:
        button = QPushButton(title)
        button.setToolTip(tooltip(tip))
        button.clicked.connect(lambda: act())
        self.bar.addWidget(button)
        return button

    def _lay_out(self) -> None:
        tables = QSplitter(childrenCollapsible=False)
        for table in (self.inputs, self.outputs):
            table.setTextElideMode(Qt.TextElideMode.ElideRight)  # a gap would join two numbers
            tables.addWidget(table)
        tables.setSizes([560, 400])
        body = QHBoxLayout()
        body.addWidget(self.sizes)
        body.addWidget(tables, 1)
        self.column.addLayout(body, 1)

    def task(self) -> Task[Run]:
        return self.proof.running

    def start(self) -> None:
        self.proof.run()

    def present(self) -> None:
        proof, run = self.proof, self.task().result
        model, setup = proof.document.model, proof.setup
        if self.isVisible() and (self._listed[0] is not model or self._listed[1] is not setup):
            self._listed = model, setup
            dimensions = Dimensions(model)
            settled = setup.settled_dims(model, dimensions)
            sizes = dimensions.sizes(setup.dims_for(model) | settled)
            self.sizes.present(
                {name: sizes[name] for name in dimensions.names}, settled, setup.seed
            )
            self.inputs.set_rows(list(input_rows(model, setup, dimensions, sizes)))
        self.outputs.set_rows(proof.previews if run else [])
        self.runtime.present()
        self.image_button.setVisible(bool(self._pictures()))
        self.save_button.setEnabled(run is not None)
        self.clear_button.setEnabled(self.task().model is not None)
        if proof.staleness and not self.task().job:
            self.say(f"{proof.staleness} Press F5 to run again.", "warning")
        elif (
            not self.say_state("No set-up is needed: inputs that you do not give are seeded.")
            and run
        ):
            self._tell_of(run)

    def _tell_of(self, run: Run) -> None:
        proof, took = self.proof, f"Ran in {duration(run.seconds)}."
        if proof.searching.job:
            self.say("Looking for NaN and infinity…", "muted")
        elif failure := proof.searching.failure or proof.tracing.failure:
            self.say(f"{took} Its inner values cannot be had: {failure}", "warning")
        elif found := proof.searching.result:
            self.say(" ".join(map(str, found)), "error")
        elif found is not None:
            self.say(f"{took} No node gives NaN or infinity.", "success")
        elif not all(each.finite for each in proof.previews):
            self.say(
                f"{took} Not all outputs are finite: Find NaN shows where that starts.", "error"
            )
        else:
            self.say(f"{took} Click an output, or any edge, to see its values.")

    def find_not_finite(self) -> None:
        proof = self.proof

        def select(found: list[NotFinite]) -> None:
            if found:
                proof.reveal(found[0].node.id)

        def search(run: Run) -> None:
            work = partial(find_not_finite, run)
            proof.searching.start("Looking for NaN and infinity", work, select, model=run.model)

        proof.with_run(search)

    def _change(self, **changes: Any) -> None:
        self.proof.change_setup(replace(self.proof.setup, **changes))

    def _resize(self, name: str, size: int) -> None:
        self._change(dims={**self.proof.setup.dims, name: size})

    def _reset(self, name: str) -> None:
        if name in self.proof.setup.given:
            self.proof.change_setup(self.proof.setup.without(name))

    def _type(self, row: InputRow, text: str) -> None:
        """What does not fit is kept, to be corrected, and the run will refuse it too."""
        proof = self.proof
        if not text.strip():
            self._reset(row.name)
            return
        proof.change_setup(proof.setup.giving({row.name: text}))
        try:
            info = input_named(proof.document.model, row.name)
            if getattr(value := parse_typed(info, text), "ndim", 1):
                conformed(info, value)
        except Error as error:
            self.say(str(error), "error")

    def _load(self) -> None:
        if paths := ask_open_paths(self, "Load Inputs", FILTER):
            chosen = self.inputs.current if self.inputs.selectedIndexes() else None
            load_inputs(self.main, paths, chosen.name if chosen else None)

    def _pictures(self) -> dict[str, Picture]:
        given = self.proof.setup.inputs_for(self.main.document.model)
        return {name: value for name, value in given.items() if isinstance(value, Picture)}

    def _edit_image(self) -> None:
        proof, pictures, row = self.proof, self._pictures(), self.inputs.current
        name = row.name if row and row.name in pictures else next(iter(pictures))
        dialog = ImageDialog(self, input_named(proof.document.model, name), pictures[name])
        dialog.accepted.connect(
            lambda: proof.change_setup(proof.setup.giving({name: dialog.picture}))
        )
        dialog.open()

    def _save(self) -> None:
        run, suggested = self.task().result, f"{Path(self.main.document.title).stem}-outputs.npz"
        if run and (path := ask_save_path(self, "Save Outputs", suggested, "NumPy (*.npz)")):
            self.write(path, partial(write_values, run.outputs, path))

    def _visit(self, row: Preview) -> None:
        document = self.main.document
        document.reveal(document.model.graph.id, value=row.name)
        self.main.show_panel("inspector")
