"""Opening, saving and closing documents, with the questions that go with them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from onnxsmith.errors import Error, NeedsConsent
from onnxsmith.formats import Form, Opened, OpenOptions, Saved, Weights, open_model, save_model
from onnxsmith.formats.onnx.replacement import SaveUnfinished
from onnxsmith.formats.opening import SeveralModels
from onnxsmith.model import Graph, Model, Opset
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.storage import Unavailable
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.document import Document
from onnxsmith.ui.settings import recent_files, set_recent_files
from onnxsmith.version import __version__

if TYPE_CHECKING:
    from onnxsmith.ui.window import Window

_PATIENCE = 0.25
_MOST_FROM_A_FOLDER = 4
# The newest pair that onnxruntime has kernels for throughout, the random operators included.
_NEW_OPSET, _NEW_IR_VERSION = 21, 10
_WEIGHTS_REPLACED = (
    "Random weights have replaced the trained ones in that file. To bring those back, undo and "
    "save again before you close this tab."
)


class Filing(QObject):
    saved = Signal(object, object)  # the document and its `Saved`
    recent_changed = Signal()

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        # Each is asked before a save to a path, and may stop it by returning False.
        self.save_guards: list[Callable[[Document, Path], bool]] = []
        self._queue: list[tuple[Path, OpenOptions]] = []
        self._opening = False
        self._complaints: list[str] = []
        self._discarded: set[Document] = set()

    # Opening

    def new(self) -> Document:
        model = Model(
            Graph("main"),
            (Opset("", _NEW_OPSET),),
            _NEW_IR_VERSION,
            producer_name="onnxsmith",
            producer_version=__version__,
        )
        document = Document(model, self._window.jobs)
        self._window.add_document(document)
        return document

    def take_drop(self, paths: list[Path]) -> None:
        # Later, so that a dialog does not hold up the program that the files were dragged from.
        QTimer.singleShot(0, self, lambda: self._open_dropped(paths))

    def _open_dropped(self, paths: list[Path]) -> None:
        try:
            handlers = self._window.drop_handlers
            self.open(*(path for path in paths if not any(take(path) for take in handlers)))
        except Error as error:
            self._window.show_error(error)

    def open(self, *paths: Path, options: OpenOptions | None = None) -> None:
        """One after the other, so that the tabs come in this order."""
        if not self._opening:
            self._complaints = []
        self._queue += [(path.absolute(), options or OpenOptions()) for path in paths]
        self._open_next()

    @property
    def opening(self) -> bool:
        return self._opening or bool(self._queue)

    def _open_next(self) -> None:
        if self._opening or not self._queue:
            return
        path, options = self._queue.pop(0)
        if options == OpenOptions() and self._show_if_open(path):
            self._open_next()
            return

        def ended() -> None:
            self._opening = False
            QTimer.singleShot(0, self, self._open_next)

        self._opening = True
        self._window.jobs.start(
            f"Opening {path.name}",
            partial(_read, path, options),
            lambda result: self._add(*result, options),
            lambda error: self._refused(path, options, error),
            ended=ended,
            patience=_PATIENCE,
        )

    def _show_if_open(self, path: Path) -> bool:
        """Weights that could not be read are looked for again."""
        document = next((each for each in self._window.documents if each.file == path), None)
        if document is not None:
            self._window.show_document(document)
            if not (document.modified or document.busy) and _unavailable(document.model):
                self.reload(document)
        return document is not None

    def _add(self, opened: Opened, absent: list[Unavailable], options: OpenOptions) -> None:
        if options == OpenOptions() and self._show_if_open(opened.path):
            return
        document = self._document(opened, options)
        self._window.banner.dismiss()
        self._window.add_document(document)
        self._remember(opened.path)
        self._tell(document, opened, absent, self._complaints)

    def _tell(
        self,
        document: Document,
        opened: Opened,
        absent: list[Unavailable],
        complaints: Sequence[str] = (),
    ) -> None:
        notes = [*complaints, *opened.notes, *(each.message for each in absent[:1])]
        causes = {each.cause for each in absent}
        buttons: dict[str, Callable[[], object]] = {}
        if "outside" in causes:
            trusting = replace(document.open_options, trust_external=True)
            buttons["Trust and Read It"] = partial(self.reload, document, trusting)
        elif opened.form and causes & {"missing", "truncated"}:
            buttons["Locate It…"] = lambda: self._window.commands["transform.locate-data"].trigger()
        if opened.half_saved:
            buttons["Finish the Save"] = partial(self.save, document)
        if notes:
            level = "error" if complaints else "warning" if absent or buttons else "info"
            self._window.say("\n".join(notes), level, buttons)

    def _document(self, opened: Opened, options: OpenOptions) -> Document:
        document = Document(
            opened.model,
            self._window.jobs,
            path=opened.path,
            form=opened.form,
            stamps=opened.stamps,
        )
        document.open_options = options
        return document

    def reload(self, document: Document, options: OpenOptions | None = None) -> None:
        """The tab is replaced only once the file has been read."""
        path, window = document.file, self._window
        if path is None:
            return
        answer: str | None = "Replace"
        if document.edited:
            question = f"{document.title} has changes that are not saved."
            detail = "The file can open beside this tab, or replace it and discard them."
            answer = prompts.ask(window, question, detail, ("Open Beside", "Replace"))
        chosen = options or document.open_options

        def done(result: tuple[Opened, list[Unavailable]]) -> None:
            index, fresh = window.documents.index(document), self._document(result[0], chosen)
            window.add_document(fresh)
            if answer == "Replace":
                window.remove_document(document)
                window.tabs.tabBar().moveTab(window.tabs.count() - 1, index)
            window.announce(f"Reloaded {path}")
            self._tell(fresh, *result)

        if answer is not None:
            document.occupy(f"Reloading {path.name}", partial(_read, path, chosen), done)

    def _refused(self, path: Path, options: OpenOptions, error: Error) -> None:
        if isinstance(error, SeveralModels):
            if len(error.paths) <= _MOST_FROM_A_FOLDER:
                self.open(*error.paths, options=options)
            else:
                self.open(*prompts.choose_models(self._window, path, error.paths), options=options)
            return
        if isinstance(error, NeedsConsent):
            agreed = replace(options, **{error.option: True})
            retry = {error.offer: lambda: self.open(path, options=agreed)}
            self._window.say(str(error), "warning", retry)
        else:
            self._complaints.append(str(error))
            self._window.say("\n".join(self._complaints), "error")
        if not os.path.lexists(path):
            set_recent_files([each for each in recent_files() if each != path])
            self.recent_changed.emit()

    def _remember(self, path: Path) -> None:
        set_recent_files([path, *recent_files()])
        self.recent_changed.emit()

    # Saving

    def save(self, document: Document, then: Callable[[], object] | None = None) -> None:
        if document.path is None:
            self.save_as(document, then)
        else:
            self.save_to(document, document.path, document.weights, document.form, then)

    def save_as(self, document: Document, then: Callable[[], object] | None = None) -> None:
        if path := prompts.ask_model_path(self._window, document):
            self.save_to(document, path, document.weights, None, then)

    def save_to(
        self,
        document: Document,
        path: Path,
        weights: Weights = Weights.KEEP,
        form: Form | None = None,
        then: Callable[[], object] | None = None,
    ) -> None:
        """`then` runs only if the save succeeds."""
        prompts.commit_editor()
        if document.declarations.postpone(
            partial(self.save_to, document, path, weights, form, then)
        ):
            return
        if not all(allows(document, path) for allows in self.save_guards):
            return
        model = document.model
        replaces_weights = path == document.path and _randomized_since_save(document)

        def done(saved: Saved) -> None:
            document.weights = weights
            document.mark_saved(model, saved)
            self._remember(saved.path)
            self._window.announce(f"Saved {saved.path}")
            if notes := [*saved.notes, *[_WEIGHTS_REPLACED] * (replaces_weights and not then)]:
                level = "warning" if replaces_weights else "info"
                self._window.say("\n".join([f"Saved {saved.path.name}.", *notes]), level)
            self.saved.emit(document, saved)
            if then is not None:
                then()

        def failed(error: Error) -> None:
            if isinstance(error, SaveUnfinished):
                document.stamps = {}  # the change on disk is our own
                document.mark_unsaved()
                again = partial(self.save_to, document, path, weights, form)
                self._window.say(str(error), "warning", {"Finish the Save": again})
                return
            elsewhere = {"Save As…": lambda: self.save_as(document)}
            self._window.say(f"The model was not saved. {error}", "error", elsewhere)

        try:
            document.occupy("Saving", lambda: save_model(model, path, weights, form), done, failed)
        except Error as error:
            self._window.show_error(error)

    # Closing

    def close(self, document: Document) -> bool:
        """Whether it is closed now. If the user chooses to save, it closes once that is done."""
        if document not in self._window.documents:
            return True
        if not self._may_close(document, lambda: self._later(lambda: self.close(document))):
            return False
        self._window.remove_document(document)
        return True

    def may_quit(self) -> bool:
        def resume() -> None:
            self._discarded = discarded
            self._later(self._window.close)

        discarded, self._discarded = self._discarded, set()
        for document in self._window.documents:
            if document not in discarded and not self._may_close(document, resume):
                return False
            discarded.add(document)
        return True

    def _later(self, act: Callable[[], object]) -> None:
        QTimer.singleShot(0, self, act)

    def _may_close(self, document: Document, after_saving: Callable[[], object]) -> bool:
        prompts.commit_editor()
        if document.busy:
            self._window.say(
                f"“{document.busy}” is still at work. Wait for it, or cancel it.", "warning"
            )
            return False
        if not document.modified:
            return True
        self._window.show_document(document)
        question = f"Save the changes to {document.title}?"
        detail = "They will be lost if you close it without saving."
        if document.path and _randomized_since_save(document):
            detail += " Saving replaces the file’s trained weights by random ones, for good."
        answer = prompts.ask(self._window, question, detail, ("Save", "Don’t Save"))
        if answer == "Save":
            self.save(document, after_saving)
        return answer == "Don’t Save"


def _randomized_since_save(document: Document) -> bool:
    """Whether the weights were first randomized after the file was read or saved."""
    steps = document.applied_steps
    first = next((n for n, each in enumerate(steps) if each.step.name == "randomize"), None)
    return first is not None and all(e.after is not document.saved_model for e in steps[first:])


def _read(path: Path, options: OpenOptions) -> tuple[Opened, list[Unavailable]]:
    opened = open_model(path, options)
    return opened, [] if opened.self_contained else _unavailable(opened.model)


def _unavailable(model: Model) -> list[Unavailable]:
    datas: Iterable[object] = (tensor.data for tensor in all_tensors(model))
    return [data for data in datas if isinstance(data, Unavailable)]
