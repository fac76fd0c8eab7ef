"""A list of rows with a title and a quieter detail, as the pickers and palettes show them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6 import QtWidgets  # for classes that the start can do without; see `launch`
from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QFrame,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from onnxsmith.model.text import shown
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import ENTER_KEYS, tooltip

Index = QModelIndex | QPersistentModelIndex
_MARGIN = 8


class Row(NamedTuple):
    title: str
    detail: str = ""
    payload: Any = None
    tag: str = ""  # at the right edge: a shortcut, or a kind
    tip: str = ""
    is_heading: bool = False  # it names the rows below it, and cannot be chosen


class _Rows(QAbstractListModel):
    rows: Sequence[Row] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def flags(self, index: Index) -> Qt.ItemFlag:
        if index.isValid() and self.rows[index.row()].is_heading:
            return Qt.ItemFlag.NoItemFlags
        return super().flags(index) | Qt.ItemFlag.ItemIsDragEnabled

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(row.tip)
        return shown(row.title) if role == Qt.ItemDataRole.DisplayRole else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "RowList", rows: _Rows, lines: int) -> None:
        super().__init__(view)
        self._view, self._rows, self._lines = view, rows, lines

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(40, self._view.fontMetrics().height() * self._lines + 4 + 5 * self._lines)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, colours, area = self._rows.rows[index.row()], theme(), QRect(option.rect)
        if row.is_heading:
            painter.save()
            font = painter.font()
            font.setBold(True)
            painter.setFont(font)
            painter.fillRect(area, QColor(colours.hover))
            write_line(painter, area.adjusted(_MARGIN, 0, -_MARGIN, 0), row.title, colours.muted)
            painter.restore()
            return
        if option.state & QtWidgets.QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(colours.selected))
        elif option.state & QtWidgets.QStyle.StateFlag.State_MouseOver:
            painter.fillRect(area, QColor(colours.hover))
        area.adjust(_MARGIN, 0, -_MARGIN, 0)
        if row.tag:
            tag = QRect(area.center().x(), area.top(), area.width() // 2, area.height())
            width = write_line(painter, tag, row.tag, colours.muted, Qt.AlignmentFlag.AlignRight)
            area.adjust(0, 0, -width - _MARGIN, 0)
        title_colour = colours.accent if self._view.rows_are_links else colours.text
        if self._lines == 1:
            width = write_line(painter, area, row.title, title_colour)
            write_line(painter, area.adjusted(width + 10, 0, 0, 0), row.detail, colours.muted)
        else:
            half = area.height() // 2
            write_line(painter, area.adjusted(0, 5, 0, -half), row.title, title_colour)
            write_line(painter, area.adjusted(0, half, 0, -5), row.detail, colours.muted)


class RowList(QListView):
    chosen = Signal(object)  # the row's payload

    def __init__(self, name: str, *, two_lines: bool = False, single_click: bool = False) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self.setAccessibleName(name)
        self.placeholder = ""
        self.rows_are_links = False
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.setItemDelegate(_Delegate(self, self._rows, 2 if two_lines else 1))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        (self.clicked if single_click else self.doubleClicked).connect(self.choose)

    @property
    def rows(self) -> Sequence[Row]:
        return self._rows.rows

    @property
    def current(self) -> Row | None:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def set_rows(self, rows: Sequence[Row], *, select_first: bool = False) -> None:
        self._rows.beginResetModel()
        self._rows.rows = rows
        self._rows.endResetModel()
        if rows and select_first:
            self.setCurrentIndex(self._rows.index(int(rows[0].is_heading)))

    def choose(self) -> None:
        if row := self.current:
            self.chosen.emit(row.payload)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.choose()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows:
            paint_placeholder(self, self.placeholder)


def write_line(
    painter: QPainter,
    area: QRect,
    text: str,
    colour: str,
    side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> int:
    """Shortened in its middle to fit. Returns its width."""
    metrics, line = painter.fontMetrics(), " ".join(shown(text).split())
    fitted = metrics.elidedText(line, Qt.TextElideMode.ElideMiddle, area.width())
    painter.setPen(QColor(colour))
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, fitted)
    return metrics.horizontalAdvance(fitted)


def paint_placeholder(view: QAbstractScrollArea, text: str) -> None:
    """What an empty list says, at its top."""
    painter = QPainter(view.viewport())
    painter.setPen(QColor(theme().muted))
    area = view.viewport().rect().adjusted(_MARGIN, _MARGIN, -_MARGIN, 0)
    painter.drawText(area, Qt.TextFlag.TextWordWrap, text)
