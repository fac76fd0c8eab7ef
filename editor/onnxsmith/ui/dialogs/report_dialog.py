"""All that a transform changed, and all that it left, with the reasons."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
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
from onnxsmith.ui.widgets import label, tooltip

_MOST_ROWS = 5000


class ReportDialog(QDialog):
    def __init__(self, parent: QWidget, report: Report) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setAccessibleName("Report")
        kept = {f"Kept: {reason}": items for reason, items in report.kept_by_reason().items()}
        for title, items in {"Changed": report.changed, **kept}.items():
            if items:
                group = QTreeWidgetItem(self.tree, [shown(f"{title} ({len(items):,})")])
                group.setToolTip(0, tooltip(title))
                more = [f"… and {len(items) - _MOST_ROWS:,} more"] * (len(items) > _MOST_ROWS)
                group.addChildren([QTreeWidgetItem([shown(x)]) for x in items[:_MOST_ROWS] + more])
                group.setExpanded(len(items) <= 12)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        copy = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        text = shown("\n".join(report.lines()))
        copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(text))
        column = QVBoxLayout(self)
        column.addWidget(label(report.summary, "heading", wrap=True))
        for note in report.notes:
            column.addWidget(label(note, wrap=True, selectable=True))
        column.addWidget(self.tree, 1)
        column.addWidget(buttons)
        self.resize(680, 480)
