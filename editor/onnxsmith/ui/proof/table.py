"""The table that the four panels share. Cells are worked out only as they come into view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QFrame, QHeaderView, QTableView

from onnxsmith.model.text import shown
from onnxsmith.ui.rows import Index, paint_placeholder
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import ENTER_KEYS, tooltip

Role = Qt.ItemDataRole
Align = Qt.AlignmentFlag
_NARROWEST, _STRETCHED, _NAMES, _WIDEST = 6, 20, 18, 34  # widths of columns, in digits


@dataclass(frozen=True)
class Column:
    """Each function takes a row."""

    title: str
    text: Callable[[Any], str]
    width: int = 0  # in characters; 0 takes a share of what is left
    number: Callable[[Any], float] | None = None  # what to sort by, if not the text
    tone: Callable[[Any], str] | None = None  # the name of a colour of the theme
    tip: str = ""
    typed: Callable[[Any], str] | None = None  # the text to edit, if it can be edited
    optional: int = 0  # in a narrow table, the column with the highest number is hidden first


class _Rows(QAbstractTableModel):
    edited = Signal(object, str)

    def __init__(self, view: QTableView, columns: Sequence[Column]) -> None:
        super().__init__(view)
        self.columns = columns
        self.listed: Sequence[Any] = ()
        self.rows: Sequence[Any] = ()  # sorted
        self.order = -1, Qt.SortOrder.AscendingOrder

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        if role == Role.TextAlignmentRole:
            return _alignment(column)
        if role == Role.ToolTipRole:
            return tooltip(column.tip)
        if role == Role.InitialSortOrderRole and column.number:
            return Qt.SortOrder.DescendingOrder.value
        room = "    " * bool(column.number)  # for the arrow of the sorted column
        return column.title + room if role == Role.DisplayRole else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        editable = index.isValid() and self.columns[index.column()].typed
        return flags | Qt.ItemFlag.ItemIsEditable if editable else flags

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        row, column = self.rows[index.row()], self.columns[index.column()]
        if role == Role.DisplayRole:
            return shown(column.text(row)[:500]).replace("\n", " ")
        if role == Role.ToolTipRole:
            return tooltip(column.text(row)[:2000])
        if role == Role.EditRole and column.typed:
            return column.typed(row)
        if role == Role.ForegroundRole and column.tone and (tone := column.tone(row)):
            return QColor(getattr(theme(), tone))
        return _alignment(column) if role == Role.TextAlignmentRole else None

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if value != self.data(index, Role.EditRole):
            self.edited.emit(self.rows[index.row()], value)
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        self.order, self.rows = (column, order), self.listed
        if column >= 0:
            key: Any = self.columns[column].number or self.columns[column].text
            self.rows = sorted(self.listed, key=key, reverse=order == Qt.SortOrder.DescendingOrder)
        self.endResetModel()


def _alignment(column: Column) -> Qt.AlignmentFlag:
    return (Align.AlignRight if column.number else Align.AlignLeft) | Align.AlignVCenter


class Table(QTableView):
    visited = Signal(object)  # the row that was clicked, or reached by keyboard

    def __init__(self, name: str, columns: Sequence[Column], *, sortable: bool = True) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAccessibleName(name)
        self.placeholder = ""
        self.cells = _Rows(self, columns)
        self.setModel(self.cells)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setTabKeyNavigation(False)
        self.setMinimumSize(120, 50)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        header = self.horizontalHeader()
        header.setResizeContentsPrecision(50)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorClearable(True)
        self.setSortingEnabled(sortable)
        for index, column in enumerate(columns):
            if not column.width:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
        self.clicked.connect(self._visit)

    @property
    def rows(self) -> Sequence[Any]:
        return self.cells.rows

    @property
    def current(self) -> Any:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def set_rows(self, rows: Sequence[Any]) -> None:
        """Equal rows leave the selection, the scroll position and an open editor as they are."""
        if rows is not self.cells.listed and list(rows) != list(self.cells.listed):
            same_places = len(rows) == len(self.rows) and self.cells.order[0] < 0
            self.cells.listed = rows
            if same_places:
                self.cells.rows = rows
            else:
                self.cells.sort(*self.cells.order)
            self._fit_columns()
        self.viewport().update()

    def _fit_columns(self) -> None:
        """Fixed columns take what their texts need, as long as the others stay readable."""
        columns, header = self.cells.columns, self.horizontalHeader()
        digit = self.fontMetrics().horizontalAdvance("0")
        stretched = _NAMES if self.isSortingEnabled() else _STRETCHED
        room = self.viewport().width() - sum(stretched * digit for c in columns if not c.width)
        wanted = {}
        for index, column in enumerate(columns):
            header.showSection(index)
            if column.optional and self.rows and not any(map(column.text, self.cells.listed)):
                header.hideSection(index)
            elif column.width:
                needed = max(self.sizeHintForColumn(index), header.sectionSizeHint(index)) + 4
                least = column.width * digit if self.isSortingEnabled() else 0
                wanted[index] = max(min(needed, _WIDEST * digit), least)
        for index in sorted(wanted, key=lambda each: -columns[each].optional):
            if columns[index].optional and sum(wanted.values()) > room:
                header.hideSection(index)
                del wanted[index]
        texts = [index for index in wanted if not columns[index].number]
        excess, spare = sum(wanted.values()) - room, sum(wanted[index] for index in texts)
        for index, width in wanted.items():
            if excess > 0 and index in texts:
                width = max(width - excess * width // spare - 1, min(width, _NARROWEST * digit))
            header.resizeSection(index, width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_columns()

    def follow(self, wanted: Callable[[Any], bool]) -> None:
        """Select the first such row, unless the selected one is such."""
        if self.current is None or not wanted(self.current):
            row = next((n for n, each in enumerate(self.rows) if wanted(each)), -1)
            self.setCurrentIndex(self.cells.index(row, 0))

    def texts(self, row: Any) -> list[str]:
        return [column.text(row) for column in self.cells.columns]

    def _visit(self) -> None:
        if self.current is not None:
            self.visited.emit(self.current)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        if event.matches(QKeySequence.StandardKey.Copy) and before >= 0:
            QApplication.clipboard().setText(shown("\t".join(self.texts(self.current))))
            return
        super().keyPressEvent(event)
        entered = event.key() in ENTER_KEYS
        if entered or self.currentIndex().row() != before:
            self._visit()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            paint_placeholder(self, self.placeholder)
