"""The target that the user has picked. It holds for every tab, and is remembered."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from onnxsmith.errors import Error
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.settings import settings
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.targets import Target

_MOST_FILES = 5
_SAVING_MS = 200  # an editor may write a file in several steps


class TargetChoice(QObject):
    changed = Signal()

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self.target: Target | None = None
        self._is_restored = False
        self._loading: Job | None = None
        self._watcher = QFileSystemWatcher(self)
        self._reload = QTimer(self, singleShot=True, interval=_SAVING_MS)
        self._reload.timeout.connect(lambda: self.choose(self.reference))
        self._watcher.fileChanged.connect(lambda _: self._reload.start())

    @staticmethod
    def of(window: Window) -> TargetChoice:
        return window.findChild(TargetChoice) or TargetChoice(window)

    @property
    def reference(self) -> str:
        """The name or path that a transform's `target` option takes. Empty without a target."""
        return self.target.reference if self.target else ""

    @property
    def files(self) -> list[str]:
        """The target files that were picked before, the latest first."""
        stored = settings().value("target_files") or []
        return [str(each) for each in (stored if isinstance(stored, list) else [stored])]

    def restore(self) -> None:
        """Load the remembered target, once there is a model to check."""
        if not self._is_restored and (reference := str(settings().value("target") or "")):
            self.choose(reference, forget_if_faulty=True)

    def choose(self, reference: str, *, forget_if_faulty: bool = False) -> None:
        """A faulty file is reported, and leaves the choice as it was."""
        self._is_restored = True
        if self._loading is not None:
            self._loading.abandon()

        def load() -> Target:
            from onnxsmith.targets import load_target

            return load_target(reference)

        def refuse(error: Error) -> None:
            self._window.show_error(error)
            if forget_if_faulty:
                settings().remove("target")
            self._watch()

        if reference:
            self._loading = self._window.jobs.start("Loading the target", load, self._set, refuse)
        else:
            self._set(None)

    def _set(self, target: Target | None) -> None:
        self.target = target
        settings().setValue("target", self.reference)
        if Path(self.reference).is_absolute():
            files = dict.fromkeys([self.reference, *self.files])
            settings().setValue("target_files", list(files)[:_MOST_FILES])
        self._watch()
        self.changed.emit()

    def _watch(self) -> None:
        """Again after each change, since a file that is replaced is no longer watched."""
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)
        if Path(self.reference).is_absolute():
            self._watcher.addPath(self.reference)
