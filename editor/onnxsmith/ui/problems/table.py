"""The rows of the Problems panel. A table lays out only what is visible, however long the list."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from onnxsmith.analysis.problems import Problem
from onnxsmith.ui.icons import icon
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.problems.fixing import button_text, fix_of
from onnxsmith.ui.rows import Index, paint_placeholder, write_line
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import ENTER_KEYS, tooltip

_MARGIN = 10
_ICON = 16
_BUTTON_HEIGHT = 26


class _Problems(QAbstractListModel):
    listed: Sequence[Problem] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.listed)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        problem = self.listed[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{problem.message}\n{problem.remedy}")
        return str(problem) if role == Qt.ItemDataRole.DisplayRole else None


class _Delegate(QStyledItemDelegate):
    def __init__(self, table: "ProblemTable") -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        problem, colours, area = self._table.problems[index.row()], theme(), QRect(option.rect)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(colours.selected))
        elif option.state & QStyle.StateFlag.State_MouseOver:
            painter.fillRect(area, QColor(colours.hover))
        symbol = QRect(area.left() + _MARGIN, area.top() + 6, _ICON, _ICON)
        icon(problem.severity, getattr(colours, problem.severity)).paint(painter, symbol)
        area.adjust(2 * _MARGIN + _ICON, 4, -_MARGIN, -4)
        if text := button_text(problem):
            button = self._table.button_area(index.row())
            area.setRight(button.left() - _MARGIN)
            self._paint_button(painter, button, text)
        half = area.height() // 2
        write_line(painter, area.adjusted(0, 0, 0, -half), problem.message, colours.text)
        write_line(painter, area.adjusted(0, half, 0, 0), problem.remedy, colours.muted)

    def _paint_button(self, painter: QPainter, area: QRect, text: str) -> None:
        colours = theme()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(colours.border))
        painter.setBrush(QColor(colours.base))
        painter.drawRoundedRect(area.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
        painter.setPen(QColor(colours.accent))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()


class ProblemTable(QTableView):
    visited = Signal(object)  # the `Problem`
    fix_asked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.placeholder = ""
        self._problems = _Problems(self)
        self._pressed: Problem | None = None  # the one whose button is down
        self.setAccessibleName("Problems")
        self.setAccessibleDescription(
            native_keys("Enter goes to a problem, and Ctrl+Enter fixes it.")
        )
        self.setModel(self._problems)
        self.setItemDelegate(_Delegate(self))
        self.setShowGrid(False)
        self.setMouseTracking(True)
        self.setTabKeyNavigation(False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * 2 + 12)

    @property
    def problems(self) -> Sequence[Problem]:
        return self._problems.listed

    @property
    def current(self) -> Problem | None:
        index = self.currentIndex()
        return self.problems[index.row()] if index.isValid() else None

    def set_problems(self, problems: Sequence[Problem]) -> None:
        """The user stays at the same place in the list, where the next problem now stands."""
        if problems is not self.problems:
            row, scrolled = self.currentIndex().row(), self.verticalScrollBar().value()
            self._problems.beginResetModel()
            self._problems.listed = problems
            self._problems.endResetModel()
            if problems and row >= 0:
                self.selectRow(min(row, len(problems) - 1))
            self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def button_area(self, row: int) -> QRect:
        area, text = self.visualRect(self._problems.index(row)), button_text(self.problems[row])
        if not text:
            return QRect()
        width = self.fontMetrics().horizontalAdvance(text) + 2 * _MARGIN
        top = area.top() + (area.height() - _BUTTON_HEIGHT) // 2
        return QRect(area.right() - _MARGIN - width, top, width, _BUTTON_HEIGHT)

    def _button_at(self, event: QMouseEvent) -> Problem | None:
        point = event.position().toPoint()
        row = self.indexAt(point).row()
        return self.problems[row] if row >= 0 and self.button_area(row).contains(point) else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = self._button_at(event)
            is_on_a_row = self.indexAt(event.position().toPoint()).isValid()
            if self._pressed is None and is_on_a_row:
                self.visited.emit(self.current)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click must not press the button of the problem that has moved up."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        pressed, self._pressed = self._pressed, None
        if pressed is not None and pressed is self._button_at(event):
            self.fix_asked.emit(pressed)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        problem = self.current
        if problem is not None and event.key() in ENTER_KEYS:
            if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.visited.emit(problem)
            elif fix_of(problem):
                self.fix_asked.emit(problem)
        elif problem is not None and event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText(str(problem))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.problems:
            paint_placeholder(self, self.placeholder)
