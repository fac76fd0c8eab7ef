"""Each node's harm, as a table and as colours on the canvas."""

from collections.abc import Callable, Collection, Sequence

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QFrame, QStyledItemDelegate, QStyleOptionViewItem

from onnxsmith.analysis.deviation import sqnr_text
from onnxsmith.analysis.owners import Owners
from onnxsmith.model import Scopes
from onnxsmith.model.text import byte_size, shown
from onnxsmith.transforms.converting.sensitivity import noise_at, sqnr_of
from onnxsmith.transforms.quantizing.analysis import Sensitivity
from onnxsmith.transforms.quantizing.layers import Layer
from onnxsmith.ui.canvas.marks import Tally
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.proof.table import Column, Table
from onnxsmith.ui.quantizing.short_names import abbreviated, distinct_parts
from onnxsmith.ui.rows import Index
from onnxsmith.ui.theme import theme

_SHOWN_DECIBELS = 20  # a node that does this much less harm than the worst gets no colour
_HARMLESS_SQNR = 50.0


def heat(sqnr: float, worst: float) -> float:
    """From 0 for harmless to 1 for the worst."""
    return max(1 - (sqnr - min(worst, _HARMLESS_SQNR)) / _SHOWN_DECIBELS, 0)


def _tone(level: float) -> str:
    return "error" if level > 0.65 else "warning" if level > 0.2 else ""


def _alone(row: Sensitivity) -> str:
    return "≈ " * (row.together > 1) + sqnr_text(row.sqnr)


def overlay(scopes: Scopes, rows: Sequence[Sensitivity], kept: Collection[Layer]) -> Overlay:
    """A node that holds a graph or calls a function shows the harm of what is inside."""
    noises: dict[int, float] = {}
    badges: dict[int, Badge] = {}
    for row in rows:
        noises[row.node_id] = noises.get(row.node_id, 0) + noise_at(row.sqnr)
        if row.layer in kept:
            tip = f"{row.label} stays in float. Quantized alone, it gives {_alone(row)}."
            badges[row.node_id] = Tally.of("info", tip, "float ", 1, row.node_id)
    worst, tints = min(row.sqnr for row in rows), {}
    for node_id, noise in Owners(scopes).with_inner(noises).items():
        level = min(heat(sqnr_of(noise), worst), 1)
        if tone := _tone(level):
            tints[node_id] = colour = QColor(getattr(theme(), tone))
            colour.setAlphaF(0.1 + 0.55 * level)
    return Overlay(tints, badges)


class _CheckBoxes(QStyledItemDelegate):
    def __init__(self, table: Table, is_checked: Callable[[Sensitivity], bool]) -> None:
        super().__init__(table)
        self._table, self._is_checked = table, is_checked

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        is_checked = self._is_checked(self._table.rows[index.row()])
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasCheckIndicator
        option.checkState = Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked


class _ShortNames(QStyledItemDelegate):
    """The tooltip, the order and a copy still have the whole name."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._table = table
        self.parts: dict[str, list[str]] = {}

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        width = option.fontMetrics.horizontalAdvance
        room = self._table.columnWidth(index.column()) - width("00")
        parts = self.parts[self._table.rows[index.row()].label]
        option.text = shown(abbreviated(parts, lambda text: width(text) <= room))


class SensitivityTable(Table):
    toggled = Signal(object)  # a `Sensitivity`

    def __init__(self) -> None:
        self.kept: Collection[Layer] = ()
        self._worst = 0.0
        columns = [
            Column(
                "Keep",
                lambda row: "float" if row.layer in self.kept else "int8",
                9,
                tone=lambda row: "" if row.layer in self.kept else "muted",
                tip="Tick a node, or press Space, to keep it in float.",
            ),
            Column("Node", lambda row: row.label),
            Column(
                "SQNR",
                _alone,
                8,
                lambda row: row.sqnr,
                lambda row: _tone(heat(row.sqnr, self._worst)),
                "Of the worst output, with only this node quantized. Lower is more harmful.\n"
                "≈ marks an equal share of neighbours that were measured together.",
            ),
            Column(
                "Size",
                lambda row: byte_size(row.weight_bytes),
                8,
                lambda row: row.weight_bytes,
                tip="Of its weight in float32.",
            ),
            Column(
                "Work",
                lambda row: f"{row.work:.1%}",
                6,
                lambda row: row.work,
                tip="Its estimated share of the time in float.",
                optional=1,
            ),
        ]
        super().__init__("Sensitivity of the nodes", columns)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setItemDelegateForColumn(0, _CheckBoxes(self, lambda row: row.layer in self.kept))
        self._names = _ShortNames(self)
        self.setItemDelegateForColumn(1, self._names)
        self.clicked.connect(self._toggle_at)

    def present(self, rows: Sequence[Sensitivity], kept: Collection[Layer]) -> None:
        self.kept, self._worst = kept, min((row.sqnr for row in rows), default=0)
        if rows is not self.cells.listed:
            self._names.parts = distinct_parts(row.label for row in rows)
        self.set_rows(rows)

    def _toggle_at(self, index: QModelIndex) -> None:
        if index.column() == 0:
            self.toggled.emit(self.rows[index.row()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and self.current is not None:
            self.toggled.emit(self.current)
        else:
            super().keyPressEvent(event)
