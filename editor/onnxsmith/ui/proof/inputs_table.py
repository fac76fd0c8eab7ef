"""The model's inputs and where their values come from: a seed, the keyboard or a file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDragMoveEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMenu

from onnxsmith.analysis.running.dimensions import Dimensions
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.seeding import Seeder
from onnxsmith.analysis.running.setup import Setup
from onnxsmith.model import Model, Scopes
from onnxsmith.ui.proof.loading import is_input_file
from onnxsmith.ui.proof.sample_loading import is_sample_drop
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.widgets import ENTER_KEYS
from onnxsmith.ui.window import accept_as_copy, dropped_paths

VALUES = 2  # the column


@dataclass(frozen=True)
class InputRow:
    name: str
    type: str
    source: str
    typed: str = ""
    given: bool = False
    sampled: bool = False


def input_rows(
    model: Model, setup: Setup, dimensions: Dimensions, sizes: Mapping[str, int]
) -> Iterator[InputRow]:
    seeder, main = Seeder(model, dimensions, sizes), Scopes(model).main
    for info in model.graph.inputs:
        name, wanted, value = info.name, str(info.type or "?"), setup.given.get(info.name)
        if isinstance(value, str | Picture):
            yield InputRow(name, wanted, str(value), value if isinstance(value, str) else "", True)
        elif value is not None:
            yield InputRow(name, wanted, f"{setup.origins[name]}, {describe(value)}", given=True)
        elif name in setup.sampled:
            yield InputRow(name, wanted, setup.samples.samples[setup.index].name, sampled=True)
        elif name in dimensions.shapes:
            yield InputRow(name, wanted, f"seeded: {seeder.filling(info).description}")
        elif model.ir_version >= 4 and main.initializer(name):  # before, it could not be overridden
            yield InputRow(name, wanted, "the stored default")


_COLUMNS = (
    Column("Input", lambda row: row.name, 17),
    Column("Type", lambda row: row.type, 17, tone=lambda _: "muted"),
    Column(
        "Values",
        lambda row: row.source,
        tone=lambda row: "" if row.given or row.sampled else "muted",
        tip="Type one number to fill the input, or a list such as [[1, 2], [3, 4]]. Or drop a "
        ".npy, .npz, .pb or image file. Delete goes back to seeded values.",
        typed=lambda row: row.typed,
    ),
)


class InputsTable(Table):
    dropped = Signal(object, object)  # the paths, and the name of the input under them or None
    reset_asked = Signal(str)
    file_asked = Signal()  # for the selected input

    def __init__(self) -> None:
        super().__init__("Inputs", _COLUMNS, sortable=False)
        self.placeholder = "The model takes no inputs."
        self.setAcceptDrops(True)
        self.setEditTriggers(Table.EditTrigger.NoEditTriggers)
        self.clicked.connect(lambda index: index.column() == VALUES and self.edit(index))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, row = event.key(), self.currentIndex().row()
        if row < 0 or self.state() == Table.State.EditingState:
            super().keyPressEvent(event)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.reset_asked.emit(self.current.name)
        elif key in ENTER_KEYS:
            self.edit(self.cells.index(row, VALUES))
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if not self.selectedIndexes():
            return
        row, cell = self.current, self.cells.index(self.currentIndex().row(), VALUES)
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Type Values\tEnter", lambda: self.edit(cell))
        menu.addAction("Load from File…", self.file_asked.emit)
        reset = menu.addAction("Reset\tDel", lambda: self.reset_asked.emit(row.name))
        reset.setEnabled(row.given)
        menu.popup(event.globalPos())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        paths = dropped_paths(event.mimeData())
        if paths and (is_sample_drop(paths) or all(map(is_input_file, paths))):
            accept_as_copy(event)
        else:
            event.ignore()

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        paths, row = dropped_paths(event.mimeData()), self.indexAt(event.position().toPoint()).row()
        self.dropped.emit(paths, self.rows[row].name if row >= 0 else None)
