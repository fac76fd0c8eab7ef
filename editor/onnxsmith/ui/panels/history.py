"""The steps so far. A click goes back, or forward, to any of them."""

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPalette
from PySide6.QtWidgets import QFrame, QMenu, QStyledItemDelegate, QStyleOptionViewItem, QUndoView

from onnxsmith.ui.changes.steps import show_changes, show_report
from onnxsmith.ui.document import HistoryEntry
from onnxsmith.ui.icons import icon
from onnxsmith.ui.rows import Index, write_line
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.window import Window

_LINK = "Show Changes"


class _Step(QStyledItemDelegate):
    def __init__(self, view: "HistoryPanel") -> None:
        super().__init__(view)
        self._view = view

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        # Each row has room for the mark of the saved step, so that the texts line up.
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        if index.row() > self._view.currentIndex().row():
            option.text += " (undone)"
            option.palette.setColor(QPalette.ColorRole.Text, QColor(theme().muted))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        """The current step, and the one under the pointer, have a link at their end."""
        super().paint(painter, option, index)
        view = self._view
        is_current = index.row() == view.currentIndex().row()
        if (is_current or index.row() == view.hovered_row) and view.entry_in(index.row()):
            area = view.link_rect(index.row())
            painter.fillRect(area, QColor(theme().selected if is_current else theme().base))
            write_line(painter, area, _LINK, theme().accent, Qt.AlignmentFlag.AlignHCenter)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(40, option.fontMetrics.height() + 8)


class HistoryPanel(QUndoView):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self.hovered_row = -1
        self._on_link = False  # whether the button went down there
        self.setMouseTracking(True)
        self.setAccessibleName("History")
        self.setEmptyLabel("As opened")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(16, 16))
        self.setItemDelegate(_Step(self))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._offer_report)
        window.current_changed.connect(self._follow)
        window.jobs.changed.connect(self._follow)
        themes().changed.connect(self._follow)
        self.selectionModel().currentChanged.connect(self._repaint_rows)
        self._follow()

    def _follow(self) -> None:
        document = self._window.current
        self.setStack(document.undo_stack if document else None)  # type: ignore[arg-type]
        self.setEnabled(document is not None and not document.busy)
        self.setCleanIcon(icon("save"))

    def _repaint_rows(self) -> None:
        self.viewport().update()

    def entry_in(self, row: int) -> HistoryEntry | None:
        """None for the first row, and for a step that only moved nodes."""
        return self._window.document.entry_at(row - 1) if row > 0 else None

    def link_rect(self, row: int) -> QRect:
        area = self.visualRect(self.model().index(row, 0))
        area.setLeft(area.right() - self.fontMetrics().horizontalAdvance(_LINK) - 24)
        return area

    def _link_at(self, at: QPoint) -> HistoryEntry | None:
        row = self.indexAt(at).row()
        return self.entry_in(row) if row > 0 and self.link_rect(row).contains(at) else None

    # With Qt's own handling, any button would go to the step under the pointer.

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            entry = self._link_at(event.position().toPoint())
            self._on_link = entry is not None
            if entry is not None:
                show_changes(self._window, self._window.document, entry)
            else:
                super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._on_link:
            super().mouseReleaseEvent(event)
        self._on_link = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, cursors = event.position().toPoint(), Qt.CursorShape
        self._hover(self.indexAt(at).row())
        self.setCursor(cursors.PointingHandCursor if self._link_at(at) else cursors.ArrowCursor)
        if event.buttons() == Qt.MouseButton.LeftButton and not self._on_link:
            super().mouseMoveEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(-1)

    def _hover(self, row: int) -> None:
        if row != self.hovered_row:
            self.hovered_row = row
            self._repaint_rows()

    def _offer_report(self, at: QPoint) -> None:
        if entry := self.entry_in(self.indexAt(at).row()):
            where = self._window, self._window.document
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction(_LINK, lambda: show_changes(*where, entry))
            menu.addAction("Show Report", lambda: show_report(*where, entry.report, entry))
            menu.popup(self.viewport().mapToGlobal(at))
