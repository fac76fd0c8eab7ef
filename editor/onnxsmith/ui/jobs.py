"""Slow work on a thread, with progress and Cancel, and its result back on the window's."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from onnxsmith.errors import Cancelled, Error
from onnxsmith.progress import Monitor, monitored

T = TypeVar("T")


class Job:
    def __init__(
        self,
        label: str,
        done: Callable[[Any], object] | None,
        failed: Callable[[Error], object] | None,
        ended: Callable[[], object] | None,
        *,
        quiet: bool,
    ) -> None:
        self.label = self.stage = label
        self.fraction: float | None = None
        self.quiet = quiet
        self.started = time.monotonic()
        self.monitor = Monitor(self._hear)
        self.callbacks = done, failed, ended
        self.result: Any = None
        self.error: Exception | None = None
        self.finished = threading.Event()

    def _hear(self, stage: str, fraction: float | None) -> None:
        self.stage, self.fraction = stage, fraction

    def cancel(self) -> None:
        """The work stops at its next checkpoint. If it has passed the last, `done` still runs."""
        self.monitor.cancelled.set()

    def abandon(self) -> None:
        """Cancel, and call nothing back."""
        self.callbacks = None, None, None
        self.cancel()


class Jobs(QObject):
    changed = Signal()  # one started or ended
    failed = Signal(object)  # an `Error` that its job had no handler for
    _finished = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.running: list[Job] = []
        self._is_shut = False
        self._announcing = threading.Lock()
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        label: str,
        work: Callable[[], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[Error], object] | None = None,
        *,
        ended: Callable[[], object] | None = None,
        quiet: bool = False,
        patience: float = 0,
    ) -> Job:
        """`work` must not touch Qt. The callbacks run on the window's thread.

        `ended` comes first, however the work ends. A `quiet` job shows no progress. If the work
        ends within `patience` seconds, the callbacks have run by the time this returns.
        """
        job = Job(label, done, failed, ended, quiet=quiet)
        self.running.append(job)
        threading.Thread(target=self._work, args=(job, work), name=label, daemon=True).start()
        if patience and job.finished.wait(patience):
            self._deliver(job)
        else:
            self.changed.emit()
        return job

    def _work(self, job: Job, work: Callable[[], object]) -> None:
        try:
            with monitored(job.monitor):
                job.result = work()
        except MemoryError:
            job.error = Error(f"{job.label} needs more memory than there is.")
        except Exception as error:
            job.error = error
        try:
            # To emit while the window's thread destroys this object would end the process.
            with self._announcing:
                if not self._is_shut:
                    self._finished.emit(job)
        except RuntimeError:  # the window has gone
            pass
        finally:
            job.finished.set()

    def _deliver(self, job: Job) -> None:
        if job not in self.running:
            return
        self.running.remove(job)
        (done, failed, ended), result, job.result = job.callbacks, job.result, None
        abandoned = job.monitor.cancelled.is_set() and job.callbacks == (None, None, None)
        job.callbacks = None, None, None
        try:
            if ended is not None:
                ended()
            if abandoned or isinstance(job.error, Cancelled):
                return
            if isinstance(job.error, Error):
                (failed or self.failed.emit)(job.error)
            elif job.error is not None:
                raise job.error
            elif done is not None:
                done(result)
        finally:
            self.changed.emit()

    def shut_down(self) -> None:
        """Stop everything, and give a save in progress the time to clear up."""
        with self._announcing:
            self._is_shut = True
        for job in self.running:
            job.abandon()
        deadline = time.monotonic() + 5
        for job in self.running:
            job.finished.wait(max(deadline - time.monotonic(), 0) if not job.quiet else 0.2)
        self.running.clear()
