"""The status bar: the model's size, and the progress of slow work with its Cancel button."""

import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from onnxsmith.analysis.parameters import count_parameters
from onnxsmith.model.text import counted, short_count
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.widgets import ElidedLabel, label, lay_out_now
from onnxsmith.ui.window import Window

_QUIET_SECONDS = 0.2  # shorter work would only flicker
_FEW_NODES = 10_000  # past this, parameters are counted on a thread, once edits pause


def install(window: Window) -> None:
    bar = window.statusBar()
    bar.setSizeGripEnabled(False)
    bar.setMinimumHeight(bar.fontMetrics().height() + 13)  # as with a button in it
    bar.insertPermanentWidget(0, Figures(window))
    progress = Progress(window)
    bar.insertPermanentWidget(0, progress, 1)
    progress.hide()


class Figures(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self.nodes, self.parameters, self.opset = label(), label(), label()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for each in (self.nodes, self.parameters, self.opset):
            row.addWidget(each)
        self._pause = QTimer(self, singleShot=True, interval=500)
        self._pause.timeout.connect(self._count_on_a_thread)
        window.current_changed.connect(self.parameters.clear)
        window.model_changed.connect(self._refresh)

    def _refresh(self) -> None:
        document = self._window.current
        self.setVisible(document is not None)
        if document is None:
            return
        nodes, opset = sum(len(s.graph.nodes) for s in document.scopes), document.model.opset()
        self.nodes.setText(counted(nodes, "node"))
        self.opset.setText("no opset" if opset is None else f"opset {opset}")
        if nodes <= _FEW_NODES:
            self._show_parameters(count_parameters(document.model))
        else:
            self._pause.start()
            lay_out_now(self, self._window.statusBar())

    def _count_on_a_thread(self) -> None:
        if document := self._window.current:
            model = document.model

            def done(number: int) -> None:
                if self._window.current is document and document.model is model:
                    self._show_parameters(number)

            self._window.jobs.start("Counting", lambda: count_parameters(model), done, quiet=True)

    def _show_parameters(self, number: int) -> None:
        self.parameters.setText(f"{short_count(number)} parameter{'s' * (number != 1)}")
        lay_out_now(self, self._window.statusBar())


class Progress(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._jobs = window.jobs
        self._stage = ElidedLabel("")
        self._stage.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._stage.setIndent(0)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress")
        self._bar.setFixedWidth(140)
        self.cancel = QPushButton("Cancel", flat=True)
        self.cancel.clicked.connect(self._cancel)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 8, 0)
        row.addWidget(self._stage, 1)
        row.addWidget(self._bar)
        row.addWidget(self.cancel)
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._refresh)
        self._jobs.changed.connect(self._refresh)

    def _job(self) -> Job | None:
        return next((job for job in reversed(self._jobs.running) if not job.quiet), None)

    def _refresh(self) -> None:
        job = self._job()
        self.setVisible(job is not None and time.monotonic() - job.started > _QUIET_SECONDS)
        if job is None:
            self._timer.stop()
            return
        self._timer.start()
        stage = "Cancelling" if job.monitor.cancelled.is_set() else job.stage
        self._stage.set_text(f"{stage[:60]}…")
        self._bar.setRange(0, 0 if job.fraction is None else 1000)
        self._bar.setValue(round((job.fraction or 0) * 1000))

    def _cancel(self) -> None:
        if job := self._job():
            job.cancel()
