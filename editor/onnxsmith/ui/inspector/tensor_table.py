"""A tensor as a table. Only the cells on the screen are read, so its size does not matter."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, Tensor
from onnxsmith.model.dtypes import FLOATS, INTEGERS, bit_width
from onnxsmith.model.literals import element_text
from onnxsmith.model.text import shown
from onnxsmith.ui.rows import Index
from onnxsmith.ui.widgets import ENTER_KEYS, restyle, tooltip

SetCell = Callable[[tuple[int, ...], str], object]  # may raise `Error`, to refuse the text
ItemRole = Qt.ItemDataRole

PAGE = 1 << 18  # Qt's headers cost memory for each row and column, so it is shown no more at once
_RUN = 64  # elements that are read together
_MOST_COPIED = 100_000
_LONGEST_CELL = 30_000  # a line editor would cut a longer text short


class TensorModel(QAbstractTableModel):
    """The last axis runs across, and all the others down. A vector is one column."""

    refused = Signal(str)  # empty once an entry is accepted

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.set_cell: SetCell | None = None
        self.origin = 0, 0  # the row and column at which the page starts
        self._take(Tensor(dtype=DType.FLOAT, dims=(0,)))

    def _take(self, tensor: Tensor) -> None:
        def run(number: int) -> Array:
            return tensor.flat(number * _RUN, (number + 1) * _RUN)

        self.tensor, self._run = tensor, lru_cache(1024)(run)
        dims = tensor.dims
        while len(dims) > 2 and dims[-1] == 1:  # a pointwise kernel reads best as a matrix
            dims = dims[:-1]
        self.down, columns = (dims[:-1], dims[-1]) if len(dims) > 1 else (dims, 1)
        self.extent = (math.prod(self.down), columns) if tensor.size > 0 else (0, 0)

    def set_tensor(self, tensor: Tensor) -> None:
        """With the same shape as before, the view keeps its place."""
        if tensor.dims == self.tensor.dims:
            self._take(tensor)
            last = self.index(self.rowCount() - 1, self.columnCount() - 1)
            if last.isValid():
                self.dataChanged.emit(self.index(0, 0), last)
        else:
            self.beginResetModel()
            self._take(tensor)
            self.origin = 0, 0
            self.endResetModel()

    def turn_to(self, position: int) -> QModelIndex:
        """The cell of the element at this row-major position, on the page that holds it."""
        row, column = divmod(position, self.extent[1])
        origin = row - row % PAGE, column - column % PAGE
        if origin != self.origin:
            self.beginResetModel()
            self.origin = origin
            self.endResetModel()
        return self.index(row % PAGE, column % PAGE)

    def position(self, row: int, column: int) -> int:
        return (self.origin[0] + row) * self.extent[1] + self.origin[1] + column

    def element(self, row: int, column: int) -> Any:
        number, offset = divmod(self.position(row, column), _RUN)
        return self._run(number)[offset]

    def coordinates(self, index: Index) -> tuple[int, ...]:
        return _unravel(self.position(index.row(), index.column()), self.tensor.dims)

    def row_title(self, row: int) -> str:
        return ", ".join(map(str, _unravel(self.origin[0] + row, self.down)))

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else min(self.extent[0] - self.origin[0], PAGE)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else min(self.extent[1] - self.origin[1], PAGE)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = ItemRole.DisplayRole
    ) -> Any:
        if role == ItemRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != ItemRole.DisplayRole:
            return None
        across = orientation == Qt.Orientation.Horizontal
        return str(self.origin[1] + section) if across else self.row_title(section)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if self.set_cell else flags

    def data(self, index: Index, role: int = ItemRole.DisplayRole) -> Any:
        dtype = self.tensor.dtype
        if role == ItemRole.TextAlignmentRole and dtype != DType.STRING:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role not in (ItemRole.DisplayRole, ItemRole.EditRole, ItemRole.ToolTipRole):
            return None
        try:
            value = self.element(index.row(), index.column())
        except Error as error:  # the file has changed under us
            return tooltip(str(error)) if role == ItemRole.ToolTipRole else "?"
        if role == ItemRole.DisplayRole:
            return f"{float(value):.5g}" if dtype in FLOATS else shown(element_text(value)[:200])
        text = shown(element_text(value))
        if role == ItemRole.EditRole:
            return text
        return tooltip(f"{list(self.coordinates(index))} = {text[:2000]}")

    def setData(self, index: Index, value: Any, role: int = ItemRole.EditRole) -> bool:
        try:
            old = self.data(index, ItemRole.EditRole)
            if len(old) > _LONGEST_CELL:
                raise Error("This text is too long to edit here. Replace the tensor from a file.")
            if self.set_cell is not None and value != old:
                self.set_cell(self.coordinates(index), value)
        except Error as error:
            self.refused.emit(str(error))
            return False
        self.refused.emit("")
        return True


def _unravel(position: int, dims: tuple[int, ...]) -> tuple[int, ...]:
    places = []
    for size in reversed(dims):
        position, place = divmod(position, size)
        places.append(place)
    return tuple(places[::-1])


class _CellEditors(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        editor = QLineEdit(parent, maxLength=_LONGEST_CELL)
        editor.setAccessibleName("Value")
        editor.setAcceptDrops(False)
        return editor


class TensorTable(QTableView):
    def __init__(self) -> None:
        super().__init__(wordWrap=False)
        self.setObjectName("values")
        self.setAccessibleName("Values")
        self.setTabKeyNavigation(False)
        self.cells = TensorModel(self)
        self._refusal = ""
        self.setModel(self.cells)
        self.setItemDelegate(_CellEditors(self))
        self.setCornerButtonEnabled(False)
        self.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            # Otherwise Qt asks of every cell in a column whether it is selected.
            header.setHighlightSections(False)
            header.setSectionsClickable(False)
            header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
            header.setMinimumSectionSize(8)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.cells.refused.connect(self._note_refusal)
        self.cells.modelReset.connect(self._fit_headers)

    def set_tensor(self, tensor: Tensor) -> None:
        self.cells.set_tensor(tensor)
        self._fit_headers()

    def _fit_headers(self) -> None:
        tensor, measure = self.cells.tensor, self.fontMetrics().horizontalAdvance
        columns, rows = self.horizontalHeader(), self.verticalHeader()
        digits = 11 if tensor.dtype in FLOATS else 20
        if tensor.dtype in INTEGERS or tensor.dtype == DType.BOOL:
            digits = min(max(bit_width(tensor.dtype) // 3 + 1, 5), 11)
        digits = max(digits, len(str(self.cells.extent[1])) + 1)
        columns.setDefaultSectionSize(measure("0" * digits) + 2)
        columns.setStretchLastSection(self.cells.extent[1] == 1)
        columns.setVisible(len(tensor.dims) > 1)
        rows.setVisible(bool(tensor.dims))
        widest = ", ".join(map(str, self.cells.down))
        rows.setFixedWidth(min(measure(widest) + 18, 160))

    def height_for(self, rows: int) -> int:
        """The height that shows this many rows, or all if there are fewer."""
        around = 2 * self.frameWidth()
        if len(self.cells.tensor.dims) > 1:
            around += self.horizontalHeader().sizeHint().height()
            around += self.horizontalScrollBar().sizeHint().height() * (self.cells.extent[1] > 1)
        return (
            min(rows, self.cells.rowCount()) * self.verticalHeader().defaultSectionSize() + around
        )

    def go_to(self, position: int) -> None:
        index = self.cells.turn_to(position)
        self.setCurrentIndex(index)
        self.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)

    def _note_refusal(self, message: str) -> None:
        self._refusal = message

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        """A refused entry stays in its cell, to be mended."""
        if hint == QAbstractItemDelegate.EndEditHint.RevertModelCache:
            self.cells.refused.emit("")
        elif self._refusal and hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache:
            restyle(editor, "invalid", True)
            return
        super().closeEditor(editor, hint)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        editing = self.state() == QTableView.State.EditingState
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        elif event.key() in ENTER_KEYS and self.cells.set_cell:
            if not editing and self.currentIndex().isValid():
                self.edit(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _copy(self) -> None:
        """With tabs and line breaks, as a spreadsheet takes it."""
        selection = self.selectionModel().selection()
        if selection.isEmpty():
            return
        area = selection.first()
        try:
            if area.width() * area.height() > _MOST_COPIED:
                raise Error(f"At most {_MOST_COPIED:,} values can be copied. Export them instead.")
            columns = range(area.left(), area.right() + 1)
            lines = [
                "\t".join(shown(element_text(self.cells.element(row, c))) for c in columns)
                for row in range(area.top(), area.bottom() + 1)
            ]
        except Error as error:
            self.cells.refused.emit(str(error))
        else:
            QGuiApplication.clipboard().setText("\n".join(lines))
