"""What a transform would do to this model, found by running it in the background."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from shiboken6 import isValid

from onnxsmith.analysis.change_summary import summarize
from onnxsmith.analysis.changes import Changes
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.progress import advance
from onnxsmith.transforms import Outcome, Role, Transform
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job

Arguments = Mapping[str, Any]
_TYPING_PAUSE = 250  # milliseconds
# Cancelling ends a worker process, and starting it again costs more than a short run's end.
_GRACE = 1500


@dataclass(frozen=True)
class Forecast:
    outcome: Outcome
    changes: Changes
    text: str

    @property
    def changes_nothing(self) -> bool:
        return self.changes.before is self.changes.after


class _DryRun:
    def __init__(self, model: Model, transform: Transform[...], arguments: Arguments) -> None:
        self.model, self.transform, self.arguments = model, transform, arguments
        self.job: Job | None = None
        self._outcome: Outcome | None = None

    def work(self) -> Forecast:
        outcome = self._outcome = self.transform.run(self.model, self.arguments)
        changes = Changes(self.model, outcome.model)
        return Forecast(outcome, changes, summarize(changes, outcome.report.subject))

    def outcome(self) -> Outcome:
        """On another thread: wait for the dry run, and run again only if it gave no result."""
        while self.job and self._outcome is None and not self.job.finished.wait(0.02):
            advance(self.job.stage, self.job.fraction or 0, 0 if self.job.fraction is None else 1)
        return self._outcome or self.transform.run(self.model, self.arguments)


class Forecaster(QObject):
    """Call `refresh` whenever the arguments may have changed, and `stop` at the end."""

    changed = Signal()

    def __init__(
        self,
        parent: QObject,
        document: Document,
        transform: Transform[...],
        arguments: Callable[[], Arguments],
    ) -> None:
        super().__init__(parent)
        self._document, self._transform, self._arguments = document, transform, arguments
        self.result: Forecast | Error | None = None  # None while it is being worked out
        self._run: _DryRun | None = None
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE)
        self._pause.timeout.connect(self.start)

    @property
    def job(self) -> Job | None:
        return self._run.job if self._run and self.result is None else None

    def refresh(self) -> None:
        try:
            if self._is_for(self._arguments()):
                return
        except Error:
            pass  # `start` tells of it, once the user stops typing
        self.stop()
        self._conclude(None)
        self._pause.start()

    def start(self) -> None:
        """Now, without waiting for a pause in the typing."""
        self._pause.stop()
        try:
            arguments = self._arguments()
        except Error as error:
            self._conclude(error)
            return
        if self._is_for(arguments):
            return
        run = self._run = _DryRun(self._document.model, self._transform, arguments)

        def conclude(result: Forecast | Error) -> None:
            if run is self._run and isValid(self):
                self._conclude(result)

        title = self._transform.title.rstrip("…")
        run.job = self._document.jobs.start(title, run.work, conclude, conclude, quiet=True)
        self.changed.emit()

    def stop(self) -> None:
        self._pause.stop()
        run, self._run = self._run, None
        if run and run.job:
            QTimer.singleShot(_GRACE, self._document.jobs, run.job.cancel)

    def reusable(self, arguments: Arguments) -> Callable[[], Outcome] | None:
        """The work of applying these arguments, if the dry run has done it or is at it.

        A file may have been edited since it was read, so a step that reads one is run again.
        Samples are exempt: they are the tab's, and calibrating on them twice would be slow.
        """
        reads_files = any(
            isinstance(arguments.get(each.name), Path) and each.option.role is not Role.SAMPLES
            for each in self._transform.parameters
        )
        if self._run and self._is_for(arguments) and not reads_files:
            return self._run.outcome
        self.stop()
        return None

    def _is_for(self, arguments: Arguments) -> bool:
        run = self._run
        return bool(run and run.model is self._document.model and run.arguments == arguments)

    def _conclude(self, result: Forecast | Error | None) -> None:
        self.result = result
        self.changed.emit()
