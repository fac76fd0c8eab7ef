"""All that a transform changed, and all that it left, with the reasons."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.model.text import shown
from onnxsmith.transforms import Report
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import ENTER_KEYS, LinkLabel, Links, label, resize_within_screen, tooltip

_MOST_ROWS = 5000
_FEW_ROWS = 12


class ReportDialog(QDialog):
    """It does not block the window, so that a link can show its node beside it."""

    def __init__(self, parent: QWidget, report: Report, link: Links = lambda _: None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._link = link
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setMouseTracking(True)
        self.tree.setAccessibleName("Report")
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.itemExpanded.connect(self._fill)
        self.tree.itemClicked.connect(self._follow)
        self.tree.itemActivated.connect(self._follow)
        self.tree.itemEntered.connect(self._point_at)
        kept = {f"Kept: {reason}": items for reason, items in report.kept_by_reason().items()}
        self._groups = {k: v for k, v in {"Changed": report.changed, **kept}.items() if v}
        for title, items in self._groups.items():
            group = QTreeWidgetItem(self.tree, [shown(f"{title} ({len(items):,})")])
            group.setToolTip(0, tooltip(title))
            group.setChildIndicatorPolicy(group.ChildIndicatorPolicy.ShowIndicator)
            group.setExpanded(len(items) <= _FEW_ROWS or len(self._groups) == 1)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        copy = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        text = shown("\n".join(report.lines()))
        copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(text))
        buttons.button(QDialogButtonBox.StandardButton.Close).setDefault(True)
        column = QVBoxLayout(self)
        column.setContentsMargins(18, 16, 18, 14)
        column.addWidget(label(report.summary, "heading", wrap=True))
        for note in report.notes:
            column.addWidget(made := LinkLabel())
            made.set_text(note, link)
        column.addWidget(self.tree, 1)
        column.addWidget(buttons)
        self.tree.setVisible(bool(self._groups))
        resize_within_screen(self, 480, 440 if self._groups else 0)
        if parent.isWindow() and not isinstance(parent, QDialog):  # clear of the canvas's middle
            corner = parent.geometry().topRight()
            self.move(corner.x() - self.width() - 12, corner.y() + 90)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ENTER_KEYS or not self.tree.hasFocus():  # there it follows a link
            super().keyPressEvent(event)

    def _items(self, group: QTreeWidgetItem) -> list[str]:
        return list(self._groups.values())[self.tree.indexOfTopLevelItem(group)]

    def _fill(self, group: QTreeWidgetItem) -> None:
        if group.childCount():
            return
        items = self._items(group)
        for text in items[:_MOST_ROWS]:
            row = QTreeWidgetItem(group, [shown(text)])
            row.setToolTip(0, tooltip(text))
            if self._link(text):
                row.setForeground(0, QColor(theme().accent))
        if len(items) > _MOST_ROWS:
            QTreeWidgetItem(group, [f"… and {len(items) - _MOST_ROWS:,} more"])

    def _target(self, row: QTreeWidgetItem) -> Callable[[], object] | None:
        """Looked up anew, since the model may have changed while this was open."""
        group = row.parent()
        if group is None or (index := group.indexOfChild(row)) >= _MOST_ROWS:
            return None
        return self._link(self._items(group)[index])

    def _follow(self, row: QTreeWidgetItem) -> None:
        if go := self._target(row):
            go()

    def _point_at(self, row: QTreeWidgetItem) -> None:
        cursors = Qt.CursorShape
        self.tree.setCursor(
            cursors.PointingHandCursor if self._target(row) else cursors.ArrowCursor
        )
