"""Rename by Pattern, with what it would do shown as the user types."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTreeWidgetItem

from onnxsmith.errors import Error
from onnxsmith.model.text import counted, shown
from onnxsmith.transforms import Transform
from onnxsmith.transforms.tidying.rename_by_pattern import Renaming, plan_renaming
from onnxsmith.ui.dialogs.transform_dialog import TransformDialog
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import label, restyle, tooltip
from onnxsmith.ui.window import Window

_MOST_ROWS = 500
_TYPING_PAUSE = 120  # milliseconds


class RenamingDialog(TransformDialog):
    def __init__(self, window: Window, document: Document, transform: Transform[...]) -> None:
        super().__init__(window, document, transform)
        headers = ["Kind", "Name", "New name", "Problem"]
        self.preview = self.add_table("Preview", headers, [60, 290, 290, 180])
        self.status = label(wrap=True)
        self.form.addRow(self.status)
        self._job: Job | None = None
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE)
        self._pause.timeout.connect(self._plan)
        self.form.changed.connect(self._changed)
        self.finished.connect(self._stop)
        self._plan()

    def _changed(self) -> None:
        self._stop()
        self.apply_button.setEnabled(True)  # Enter need not wait for the preview
        self._pause.start()

    def _stop(self) -> None:
        self._pause.stop()
        if self._job is not None:
            self._job.abandon()

    def _plan(self) -> None:
        if not self.fields["pattern"].value():
            self.preview.clear()
            self._conclude("", "muted")
            return
        work = partial(plan_renaming, self.document.model, **self.arguments())
        self._job = self.document.jobs.start("Preview", work, self._show, self._fail, quiet=True)

    def _fail(self, error: Error) -> None:
        self.preview.clear()
        self._conclude(str(error), "error")

    def _show(self, plan: Renaming) -> None:
        rows = sorted(plan.rows(), key=lambda row: row[:2] not in plan.faults)
        self.preview.clear()
        self.preview.setColumnHidden(3, not plan.faults)
        for kind, old, new in rows[:_MOST_ROWS]:
            fault = plan.faults.get((kind, old))
            texts = [kind, old, new, fault or ""]
            item = QTreeWidgetItem(self.preview, list(map(shown, texts)))
            for column in (1, 2, 3):
                item.setToolTip(column, tooltip(texts[column]))
            if fault:
                item.setForeground(3, QColor(theme().error))
        first = f" The first {_MOST_ROWS} are shown." * (len(rows) > _MOST_ROWS)
        if plan.faults:
            self._conclude(f"{counted(len(plan.faults), 'name')} would clash or be empty.", "error")
        elif rows:
            self._conclude(f"{counted(len(rows), 'name')} will change.{first}", "")
        else:
            self._conclude("No name would change.", "muted")

    def _conclude(self, text: str, tone: str) -> None:
        self.status.setText(shown(text))
        restyle(self.status, "tone", tone)
        self.apply_button.setEnabled(not tone)
