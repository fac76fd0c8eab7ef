"""Notices when another program changes or removes an open model's files."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from onnxsmith.formats.disk import Stamps, changed_files
from onnxsmith.ui.actions import Action, when
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window

# Polled: a system's own notices miss network drives, and lose a file that is replaced.
_INTERVAL_MS = 1500


def install(window: Window) -> None:
    watcher = Watcher(window)
    window.filing.save_guards.insert(0, watcher.may_overwrite)
    window.commands.add(
        Action(
            "file.reload",
            "Reload from Disk",
            lambda w: w.filing.reload(w.document),
            "File",
            150,
            ("Ctrl+R",),
            when(lambda document: document.file),
        )
    )


class Watcher(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._looking = False
        self._told: dict[Document, Stamps] = {}
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self.look)
        timer.start()
        window.current_changed.connect(self.look)
        window.document_closed.connect(self._forget)
        window.filing.saved.connect(self._forget)

    def _forget(self, document: Document) -> None:
        self._told.pop(document, None)

    def look(self) -> None:
        """On a thread, since a drive that has gone can take long to say so."""
        watched = [(each, each.stamps) for each in self._window.documents if each.stamps]
        if watched and not self._looking:
            self._looking = True
            self._window.jobs.start(
                "Looking at the files",
                lambda: [(each, stamps, changed_files(stamps)) for each, stamps in watched],
                self._looked,
                quiet=True,
            )

    def _looked(self, results: list[tuple[Document, Stamps, Stamps]]) -> None:
        self._looking = False
        for document, stamps, changes in results:
            still_so = document in self._window.documents and document.stamps is stamps
            if not changes or not still_so or document.busy or self._told.get(document) == changes:
                continue
            if document not in self._told or document is self._window.current:
                self._told[document] = {}
                document.mark_unsaved()
            if document is self._window.current:
                self._told[document] = changes
                self._tell(document, changes)

    def _tell(self, document: Document, changes: Stamps) -> None:
        filing = self._window.filing
        buttons = {"Save As…": lambda: filing.save_as(document)}
        source = document.file
        if source and (source not in changes or changes[source]):
            buttons = {"Reload": lambda: filing.reload(document), **buttons}
        text = f"{_describe(changes)} This tab still shows the model as you had it."
        self._window.say(text, "warning", buttons)

    def may_overwrite(self, document: Document, path: Path) -> bool:
        if path != document.path:
            return True  # the file dialog has asked
        changes = {file: now for file, now in changed_files(document.stamps).items() if now}
        if not changes:
            return True
        answer = prompts.ask(
            self._window,
            _describe(changes),
            "Saving here replaces that change with the model in this tab.",
            ("Save As…", "Overwrite"),
        )
        if answer == "Save As…":
            QTimer.singleShot(0, self, lambda: self._window.filing.save_as(document))
        return answer == "Overwrite"


def _describe(changes: Stamps) -> str:
    path, now = next(iter(changes.items()))
    others = f", and so have {len(changes) - 1} more of its files" * (len(changes) > 1)
    return f"{path.name} has {'been changed by another program' if now else 'gone'}{others}."
