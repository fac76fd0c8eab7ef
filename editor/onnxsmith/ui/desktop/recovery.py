"""Starts each document's snapshots, and offers those that a crashed editor left."""

import time
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QVBoxLayout

from onnxsmith.errors import Error
from onnxsmith.formats.disk import Stamps
from onnxsmith.formats.recovery import About, Recovered, read_about, recover
from onnxsmith.formats.recovery.manifest import MANIFEST
from onnxsmith.model.stamps import Stamp, stamp_at
from onnxsmith.model.text import counted, shown
from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.desktop.autosave import Autosave, Slot, recovery_folder
from onnxsmith.ui.document import Document
from onnxsmith.ui.widgets import label
from onnxsmith.ui.window import Window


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
            _Offer(self._window, self, slots).open()
        return bool(slots)

    def restore(self, slot: Slot) -> None:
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
        if (slot.recorder.folder / MANIFEST).exists():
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


class _Offer(QDialog):
    def __init__(self, window: Window, recovery: Recovery, slots: list[Slot]) -> None:
        super().__init__(window)
        self.setWindowTitle("Recover Unsaved Work")
        self._recovery, self._slots = recovery, slots
        self._list = QListWidget()
        self._list.setAccessibleName("Unsaved documents")
        self._list.setSpacing(4)
        for slot in slots:
            item = QListWidgetItem(shown(_describe(slot)), self._list)
            item.setCheckState(Qt.CheckState.Checked)
        roles, buttons = QDialogButtonBox.ButtonRole, QDialogButtonBox()
        buttons.addButton("Recover", roles.AcceptRole).setDefault(True)
        buttons.addButton("Discard", roles.DestructiveRole).clicked.connect(self._discard)
        buttons.addButton("Later", roles.RejectRole)
        buttons.accepted.connect(self._recover)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._release)
        what = counted(len(slots), "unsaved document")
        column = QVBoxLayout(self)
        column.addWidget(label(f"onnxsmith ended with {what}.", "heading"))
        column.addWidget(self._list)
        column.addWidget(label("What is not ticked is offered again next time.", "muted"))
        column.addWidget(buttons)
        self.resize(600, 300)

    def _take_ticked(self) -> list[Slot]:
        states = [self._list.item(row).checkState() for row in range(len(self._slots))]
        ticked = [
            slot
            for slot, state in zip(self._slots, states, strict=True)
            if state == Qt.CheckState.Checked
        ]
        self._slots = [slot for slot in self._slots if slot not in ticked]
        self.accept()
        return ticked

    def _recover(self) -> None:
        for slot in self._take_ticked():
            self._recovery.restore(slot)

    def _discard(self) -> None:
        for slot in self._take_ticked():
            slot.discard()

    def _release(self) -> None:
        for slot in self._slots:
            slot.release()
        self.deleteLater()


def _describe(slot: Slot) -> str:
    try:
        about = read_about(slot.recorder.folder)
    except Error as error:
        return str(error)
    edited = time.strftime("%Y-%m-%d %H:%M", time.localtime(about.time))
    return f"{about.title}, last edited {edited}\n{about.path or 'Never saved'}"
