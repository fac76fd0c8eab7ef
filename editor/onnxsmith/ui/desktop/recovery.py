"""Starts each document's snapshots, and offers those that a crashed editor left."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from onnxsmith.errors import Error
from onnxsmith.formats.disk import Stamps
from onnxsmith.model.stamps import Stamp, stamp_at
from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.desktop.autosave import Autosave, Slot, recovery_folder
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.formats.recovery import About, Recovered


class Recovery(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self.autosaves: dict[Document, Autosave] = {}
        window.document_opened.connect(self._protect)
        window.document_closed.connect(self._forget)
        window.closing.connect(self._forget_all)
        window.commands.add(
            Action("file.recover", "Recover Unsaved Work…", self._ask, "File", 140, (), always)
        )

    def _protect(self, document: Document) -> None:
        self.autosaves[document] = Autosave(self._window, document)

    def _forget(self, document: Document) -> None:
        if autosave := self.autosaves.pop(document, None):
            document.state_changed.disconnect(autosave.follow)
            autosave.discard()

    def _forget_all(self) -> None:
        for document in list(self.autosaves):
            self._forget(document)

    def _ask(self, window: Window) -> None:
        if not self.offer():
            window.say("There is no unsaved work to recover.")

    def offer(self) -> bool:
        """Whether there was anything to offer."""
        slots = _abandoned()
        if slots:
            from onnxsmith.ui.desktop.recovery_dialog import RecoveryDialog

            RecoveryDialog(self._window, slots, self.restore).open()
        return bool(slots)

    def restore(self, slot: Slot) -> None:
        from onnxsmith.formats.recovery import recover

        def done(recovered: Recovered) -> None:
            document = _document(self._window, recovered)
            self._window.add_document(document)
            self.autosaves[document].slot = slot  # it stays on disk until the work is saved
            if recovered.notes:
                self._window.say("\n".join(recovered.notes), "warning")

        def failed(error: Error) -> None:
            slot.release()
            self._window.show_error(error)

        folder = slot.recorder.folder
        self._window.jobs.start("Recovering", lambda: recover(folder), done, failed)


def _abandoned() -> list[Slot]:
    """Claimed, so that a second editor does not offer them too."""
    try:
        folders = sorted(path for path in recovery_folder().iterdir() if path.is_dir())
    except OSError:
        return []
    slots = []
    for slot in filter(Slot.claim, map(Slot, folders)):
        if slot.holds_snapshot:
            slots.append(slot)
        else:
            slot.discard()
    return slots


def _document(window: Window, recovered: Recovered) -> Document:
    about = recovered.about
    document = Document(
        recovered.model,
        window.jobs,
        path=Path(about.path) if about.path else None,
        form=about.form,
        name=about.title,
        modified=True,
        stamps=_stamps(about),
    )
    document.weights = about.weights
    return document


def _stamps(about: About) -> Stamps:
    """A file that changed while no editor ran must look changed. Its identity is not stored."""
    found = {Path(name): (stamp_at(Path(name)), seen) for name, seen in about.seen.items()}
    return {
        path: now if now and (now.size, now.modified) == seen else Stamp((0, 0), *seen)
        for path, (now, seen) in found.items()
    }
