"""Keeps a snapshot of each unsaved document, for as long as it is unsaved."""

from __future__ import annotations

import os
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QLockFile, QObject, QTimer

from onnxsmith.errors import Error, os_errors
from onnxsmith.folders import state_folder
from onnxsmith.model import Model
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.settings import KEEP_RECOVERY
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.formats.recovery import About

_SOONEST = 0.3  # seconds after an edit
_LATEST = 20.0
_PAUSE_FACTOR = 10  # so that snapshots take a tenth of the time at most


def recovery_folder() -> Path:
    return state_folder() / "recovery"


class Slot:
    """One snapshot's folder, and the lock that tells other editors that its owner is alive."""

    def __init__(self, folder: Path) -> None:
        from onnxsmith.formats.recovery import Recorder

        self.recorder = Recorder(folder)
        self._lock = QLockFile(f"{folder}.lock")
        self._lock.setStaleLockTime(0)  # it goes stale when its process ends, and not with age
        self._writing = threading.Lock()
        self._discarded = False

    @staticmethod
    def new() -> Slot:
        root = recovery_folder()
        with os_errors(f"write {root}"):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        slot = Slot(root / os.urandom(8).hex())
        if not slot.claim():
            raise Error(f"Cannot write in {root}.")
        return slot

    @property
    def holds_snapshot(self) -> bool:
        from onnxsmith.formats.recovery.manifest import MANIFEST

        return (self.recorder.folder / MANIFEST).exists()

    def claim(self) -> bool:
        return self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def write(self, model: Model, about: About) -> None:
        with self._writing:
            if not self._discarded:
                self.recorder.write(model, about)

    def discard(self) -> None:
        with self._writing:
            self._discarded = True
            self.recorder.discard()
        self.release()


class Autosave(QObject):
    def __init__(self, window: Window, document: Document) -> None:
        super().__init__(document)
        self._window, self._document = window, document
        self.slot: Slot | None = None
        self._job: Job | None = None
        self._written: tuple[Model, object] | None = None
        self._warned = False
        self._timer = QTimer(self, singleShot=True, interval=round(_SOONEST * 1000))
        self._timer.timeout.connect(self._write)
        document.state_changed.connect(self.follow)
        self.follow()

    @property
    def is_current(self) -> bool:
        """Whether a crash now would lose nothing."""
        document, written = self._document, self._written
        same = written and written[0] is document.model and written[1] is document.stamps
        return bool(same) or not document.modified

    def follow(self) -> None:
        if not self._document.modified or not KEEP_RECOVERY.get():
            self.discard()
        elif not self.is_current and self._job is None and not self._timer.isActive():
            self._timer.start()

    def discard(self) -> None:
        self._timer.stop()
        if self._job is not None:
            self._job.abandon()
        if self.slot is not None:
            self.slot.discard()
        self.slot = self._job = self._written = None

    def _write(self) -> None:
        document, started = self._document, time.monotonic()
        state, about = (document.model, document.stamps), _about(document)
        try:
            slot = self.slot = self.slot or Slot.new()
        except Error as error:
            self._warn(error)
            return

        def ended() -> None:
            pause = (time.monotonic() - started) * _PAUSE_FACTOR
            self._timer.setInterval(round(min(max(pause, _SOONEST), _LATEST) * 1000))
            self._job = None

        def done(_: None) -> None:
            self._written, self._warned = state, False
            self.follow()

        self._job = self._window.jobs.start(
            "Keeping a recovery copy",
            lambda: slot.write(state[0], about),
            done,
            self._warn,
            ended=ended,
            quiet=True,
        )

    def _warn(self, error: Error) -> None:
        if not self._warned:
            self._warned = True
            title = self._document.title
            self._window.say(f"{title} is not protected against a crash. {error}", "warning")


def _about(document: Document) -> About:
    from onnxsmith.formats.recovery import About

    path = document.file
    seen = {
        str(file): (stamp.size, stamp.modified) for file, stamp in document.stamps.items() if stamp
    }
    return About(
        document.title,
        str(path) if path else None,
        document.form,
        document.weights,
        time.time(),
        seen,
    )
