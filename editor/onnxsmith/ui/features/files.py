"""The File menu."""

from functools import partial
from itertools import chain

from PySide6.QtGui import QKeySequence

from onnxsmith.formats import Weights
from onnxsmith.formats.onnx.text import SUFFIXES
from onnxsmith.ui.actions import Action, always
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.settings import recent_files, set_recent_files
from onnxsmith.ui.widgets import menu_text
from onnxsmith.ui.window import Window

Keys = QKeySequence.StandardKey
_OTHER_SUFFIXES = (".pdiparams", ".pb", ".graph")
_MODEL_FILTER = "Models (*{})".format(" *".join(chain(*SUFFIXES.values(), _OTHER_SUFFIXES)))


def install(window: Window) -> None:
    window.commands.add(
        Action("file.new", "New", _new, "File", 100, (Keys.New,), always),
        Action("file.open", "Open…", _open, "File", 110, (Keys.Open,), always, icon="open"),
        Action("file.open_folder", "Open Folder…", _open_folder, "File", 120, (), always),
        Action("file.save", "Save", _save, "File", 200, (Keys.Save,), icon="save"),
        Action("file.save_as", "Save As…", _save_as, "File", 210, (Keys.SaveAs, "Ctrl+Shift+S")),
        Action(
            "file.save_inline",
            "Save As One File…",
            lambda w: _save_with(w, Weights.INLINE),
            "File",
            220,
            help="Put all the weights inside the model file.",
        ),
        Action(
            "file.save_external",
            "Save with External Weights…",
            lambda w: _save_with(w, Weights.EXTERNAL),
            "File",
            230,
            help="Put the weights in a data file beside the model.",
        ),
        Action(
            "file.save_sharing",
            "Save Sharing the Data File…",
            lambda w: _save_with(w, Weights.SHARE),
            "File",
            240,
            help="Save a copy in the same folder that uses the original’s unchanged data file.",
        ),
        Action("file.close", "Close", _close, "File", 900, ("Ctrl+W", Keys.Close)),
        Action("file.quit", "Quit", Window.close, "File", 910, ("Ctrl+Q", Keys.Quit), always),
    )
    recent = window.commands.submenu("File/Open Recent", 130)

    def fill_recent() -> None:
        recent.clear()
        for path in recent_files():
            recent.addAction(menu_text(str(path)), partial(window.filing.open, path))
        recent.addSeparator()
        recent.addAction("Clear the List", lambda: _forget(window)).setEnabled(bool(recent_files()))

    recent.aboutToShow.connect(fill_recent)


def _forget(window: Window) -> None:
    set_recent_files([])
    window.filing.recent_changed.emit()


def _new(window: Window) -> None:
    window.filing.new()
    window.show_panel("operators")


def _open(window: Window) -> None:
    window.filing.open(*prompts.ask_open_paths(window, "Open Models", _MODEL_FILTER))


def _open_folder(window: Window) -> None:
    if folder := prompts.ask_folder(window, "Open a Model’s Folder"):
        window.filing.open(folder)


def _save(window: Window) -> None:
    window.filing.save(window.document)


def _save_as(window: Window) -> None:
    window.filing.save_as(window.document)


def _save_with(window: Window, weights: Weights) -> None:
    if path := prompts.ask_model_path(window, window.document):
        window.filing.save_to(window.document, path, weights)


def _close(window: Window) -> None:
    window.filing.close(window.document)
