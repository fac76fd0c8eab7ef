"""The steps so far. A click goes back, or forward, to any of them."""

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPalette
from PySide6.QtWidgets import QFrame, QMenu, QStyledItemDelegate, QStyleOptionViewItem, QUndoView

from onnxsmith.ui.dialogs.report_dialog import ReportDialog
from onnxsmith.ui.icons import icon
from onnxsmith.ui.rows import Index
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.window import Window


class _Step(QStyledItemDelegate):
    def __init__(self, view: QUndoView) -> None:
        super().__init__(view)
        self._view = view

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        # Each row has room for the mark of the saved step, so that the texts line up.
        option.features |= QStyleOptionViewItem.ViewItemFeature.HasDecoration
        if index.row() > self._view.currentIndex().row():
            option.text += " (undone)"
            option.palette.setColor(QPalette.ColorRole.Text, QColor(theme().muted))

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(super().sizeHint(option, index).width(), option.fontMetrics.height() + 8)


class HistoryPanel(QUndoView):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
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

    # With Qt's own handling, any button would go to the step under the pointer.

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() in (Qt.MouseButton.NoButton, Qt.MouseButton.LeftButton):
            super().mouseMoveEvent(event)

    def _offer_report(self, at: QPoint) -> None:
        row = self.indexAt(at).row()
        if row > 0 and (entry := self._window.document.entry_at(row - 1)):
            report = entry.report
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Show Report", lambda: ReportDialog(self._window, report).show())
            menu.popup(self.viewport().mapToGlobal(at))
