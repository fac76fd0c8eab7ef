"""The Run panel: dimensions and inputs on the left, outputs on the right."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QSplitter

from onnxsmith.analysis.profiling.costs import duration
from onnxsmith.analysis.running import Run
from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.files import write_values
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import conformed, input_named, parse_typed
from onnxsmith.analysis.running.not_finite import NotFinite, find_not_finite
from onnxsmith.analysis.running.previews import Preview
from onnxsmith.analysis.running.setup import Setup
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.ui.dialogs.prompts import ask_open_paths, ask_save_path
from onnxsmith.ui.proof.image_dialog import ImageDialog
from onnxsmith.ui.proof.inputs_table import InputRow, InputsTable, input_rows
from onnxsmith.ui.proof.loading import FILTER, load_inputs
from onnxsmith.ui.proof.panel import ProofPanel
from onnxsmith.ui.proof.runtime_button import RuntimeButton
from onnxsmith.ui.proof.sample_loading import add_sample_actions, is_sample_drop, load_samples
from onnxsmith.ui.proof.samples_bar import SamplesBar
from onnxsmith.ui.proof.sizes_form import SizesForm
from onnxsmith.ui.proof.state import Task
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import tooltip
from onnxsmith.ui.window import Window, accept_as_copy, dropped_paths

_SIDE_BY_SIDE = 110  # digits that the two tables need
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
        self.load_button = self._menu_button("Load", self._fill_load_menu)
        self.image_button = self._button(
            "Image Settings…", self._edit_image, "Size, layout and normalization of the image"
        )
        self.bar.addStretch(1)
        self._button("Find NaN", self.find_not_finite, "Find the first NaN or infinity")
        self.save_button = self._button("Save Outputs…", self._save, "As a .npz file")
        self.clear_button = self._button(
            "Clear", lambda: self.proof.forget_run(), "Forget this run"
        )
        self.samples = SamplesBar(window)
        self.column.insertWidget(1, self.samples)
        self.setAcceptDrops(True)
        self.sizes, self.inputs = SizesForm(), InputsTable()
        self.outputs = Table("Outputs", _OUTPUTS, sortable=False)
        self.outputs.placeholder = "The outputs appear here."
        self._listed: tuple[object, ...] = None, None, None
        self._lay_out()
        self.sizes.resized.connect(self._resize)
        self.sizes.reseeded.connect(lambda seed: self._change(seed=seed))
        self.inputs.cells.edited.connect(self._type)
        self.inputs.reset_asked.connect(self._reset)
        self.inputs.file_asked.connect(self._load)
        self.inputs.dropped.connect(self._take_drop)
        self.outputs.visited.connect(self._visit)
        self.follow()

    def _button(self, title: str, act: Callable[[], object], tip: str) -> QPushButton:
        button = QPushButton(title)
        button.setToolTip(tooltip(tip))
        button.clicked.connect(lambda: act())
        self.bar.addWidget(button)
        return button

    def _menu_button(self, title: str, fill: Callable[[QMenu], object]) -> QPushButton:
        button, menu = QPushButton(title), QMenu(self)
        button.setMenu(menu)
        menu.aboutToShow.connect(partial(fill, menu))
        self.bar.addWidget(button)
        return button

    def _fill_load_menu(self, menu: QMenu) -> None:
        menu.clear()
        menu.addAction("Inputs from Files…", self._load)
        menu.addSeparator()
        add_sample_actions(menu, self, self.proof)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.main.current and is_sample_drop(dropped_paths(event.mimeData())):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.take_samples(dropped_paths(event.mimeData()))

    def take_samples(self, paths: Sequence[Path]) -> None:
        # Later, so that a dialog does not hold up the program that the files were dragged from.
        QTimer.singleShot(0, self, partial(load_samples, self, self.proof, paths))

    def _take_drop(self, paths: Sequence[Path], name: str | None) -> None:
        if is_sample_drop(paths):
            self.take_samples(paths)
        else:
            load_inputs(self.main, paths, name)

    def _lay_out(self) -> None:
        tables = self._tables = QSplitter(childrenCollapsible=False)
        for table in (self.inputs, self.outputs):
            table.setTextElideMode(Qt.TextElideMode.ElideRight)  # a gap would join two numbers
            tables.addWidget(table)
        self._arranged: object = None
        body = QHBoxLayout()
        body.addWidget(self.sizes)
        body.addWidget(tables, 1)
        self.column.addLayout(body, 1)

    def _arrange_tables(self) -> None:
        """One above the other, where side by side they would cut off their texts."""
        room = self.width() - self.sizes.width()
        wide = room >= _SIDE_BY_SIDE * self.fontMetrics().horizontalAdvance("0")
        orientation = Qt.Orientation.Horizontal if wide else Qt.Orientation.Vertical
        rows = [min(max(len(table.rows), 1), 4) + 1 for table in (self.inputs, self.outputs)]
        sizes = [540, 460] if wide else [100 * count for count in rows]
        if (orientation, sizes) != self._arranged:  # or it would undo the user's dragging
            self._arranged = orientation, sizes
            self._tables.setOrientation(orientation)
            self._tables.setSizes(sizes)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange_tables()

    def task(self) -> Task[Run]:
        return self.proof.running

    def start(self) -> None:
        self.proof.run()

    def present(self) -> None:
        proof, run = self.proof, self.task().result
        shown = proof.document.model, proof.setup, None if proof.staleness else run
        if self.isVisible() and any(map(operator.is_not, self._listed, shown)):
            self._listed = shown
            self._present_inputs(*shown)
        self.samples.present()
        self.outputs.set_rows(proof.previews if run else [])
        self._arrange_tables()
        self.runtime.present()
        self.image_button.setVisible(bool(self._pictures()) or proof.setup.samples.kind == "images")
        self.save_button.setEnabled(run is not None)
        self.clear_button.setEnabled(self.task().model is not None)
        idle = "Inputs that you do not give are seeded. Drop a folder here to use real samples."
        if proof.setup.samples.real:
            idle = " ".join(
                ["Compare and Verify use all these samples.", *proof.setup.samples.notes]
            )
        if proof.sampling.failure:
            self.say(str(proof.sampling.failure), "error")
        elif proof.staleness and not self.task().job:
            self.say(f"{proof.staleness} Press F5 to run again.", "warning")
        elif not self.say_state(idle) and run:
            self._tell_of(run)

    def _present_inputs(self, model: Model, setup: Setup, run: Run | None) -> None:
        """After a run the sizes are its own, which a sample or a search may have decided."""
        dimensions = Dimensions(model)
        settled = setup.settled_dims(model, dimensions)
        actual = dimensions.implied(run.inputs) if run else {}
        sizes = dimensions.sizes(setup.dims_for(model) | settled | actual)
        fixed: set[object] = set(settled)
        if setup.samples.kind == "arrays":
            fixed.update(*(dimensions.shapes.get(name, ()) for name in setup.sampled))
        self.sizes.present({name: sizes[name] for name in dimensions.names}, fixed, setup.seed)
        self.inputs.set_rows(list(input_rows(model, setup, dimensions, sizes)))

    def _tell_of(self, run: Run) -> None:
        precision = f", {run.session.precision}" * run.session.has_low_precision
        proof, took = self.proof, f"Ran in {duration(run.seconds)}{precision}."
        if proof.searching.job:
            self.say("Looking for NaN and infinity…", "muted")
        elif failure := proof.searching.failure or proof.tracing.failure:
            self.say(f"{took} Its inner values cannot be fetched: {failure}", "warning")
        elif found := proof.searching.result:
            self.say(" ".join([*map(str, found), took]), "error")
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
        if not pictures:
            self._edit_sample_images()
            return
        name = row.name if row and row.name in pictures else next(iter(pictures))
        dialog = ImageDialog(self, input_named(proof.document.model, name), pictures[name])
        dialog.accepted.connect(
            lambda: proof.change_setup(proof.setup.giving({name: dialog.picture}))
        )
        dialog.open()

    def _edit_sample_images(self) -> None:
        proof, model = self.proof, self.main.document.model
        samples, index = proof.setup.samples_for(model), proof.setup.index
        try:
            values = samples.values(index, model).items()
        except Error as error:
            self.say(samples.named(index, str(error)), "error")
            return
        name, picture = next(pair for pair in values if isinstance(pair[1], Picture))
        dialog = ImageDialog(self, input_named(model, name), picture)

        def accept() -> None:
            old, new = picture.settings(), dialog.picture.settings()
            size = samples.images.size if new.size == old.size else new.size  # each keeps its own
            images = replace(new, size=size, preset_b=samples.images.preset_b)
            proof.change_setup(proof.setup.with_images(images))

        dialog.accepted.connect(accept)
        dialog.open()

    def _save(self) -> None:
        run, suggested = self.task().result, f"{Path(self.main.document.title).stem}-outputs.npz"
        if run and (path := ask_save_path(self, "Save Outputs", suggested, "NumPy (*.npz)")):
            self.write(path, partial(write_values, run.outputs.items(), path))

    def _visit(self, row: Preview) -> None:
        document = self.main.document
        document.reveal(document.model.graph.id, value=row.name)
        self.main.show_panel("inspector")
