"""Short questions: a choice of buttons, or of files."""

import re
from collections.abc import Sequence
from pathlib import Path

from PySide6 import QtWidgets  # for classes that the start can do without; see `launch`
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.formats.onnx.text import FORM_NAMES, SUFFIXES, form_for
from onnxsmith.model.text import shown
from onnxsmith.ui.document import Document
from onnxsmith.ui.settings import recent_files
from onnxsmith.ui.widgets import label, menu_text

_SAVE_FILTERS = {
    f"{FORM_NAMES[form][0].upper()}{FORM_NAMES[form][1:]} (*{' *'.join(suffixes)})": suffixes[0]
    for form, suffixes in SUFFIXES.items()
}


def commit_editor() -> None:
    """A field commits when it loses the focus, which a shortcut such as Save does not take."""
    focused = QApplication.focusWidget()
    if focused is not None:
        focused.clearFocus()
        if focused.isVisible():
            focused.setFocus()


def ask(parent: QWidget, question: str, detail: str, answers: Sequence[str]) -> str | None:
    """The answer that the user picks, or None for Cancel.

    The last answer is the risky one, so Enter gives the first, or Cancel if there is only one.
    """
    box = QtWidgets.QMessageBox(QtWidgets.QMessageBox.Icon.NoIcon, "onnxsmith", "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(shown(f"{question}\n\n{detail}".strip()))
    roles = QtWidgets.QMessageBox.ButtonRole
    buttons = [
        box.addButton(menu_text(answer), roles.DestructiveRole if index else roles.AcceptRole)
        for index, answer in enumerate(answers)
    ]
    cancel = box.addButton(QtWidgets.QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0] if len(buttons) > 1 else cancel)
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return next((a for a, button in zip(answers, buttons, strict=True) if button is clicked), None)


def _last_folder() -> Path:
    return next((path.parent for path in recent_files() if path.parent.is_dir()), Path.home())


def ask_open_paths(parent: QWidget, title: str, filters: str = "") -> list[Path]:
    names, _ = QtWidgets.QFileDialog.getOpenFileNames(
        parent, title, str(_last_folder()), _or_all(filters)
    )
    return [Path(name) for name in names]


def ask_open_path(parent: QWidget, title: str, filters: str = "") -> Path | None:
    name, _ = QtWidgets.QFileDialog.getOpenFileName(
        parent, title, str(_last_folder()), _or_all(filters)
    )
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QtWidgets.QFileDialog.getExistingDirectory(parent, title, str(_last_folder()))
    return Path(name) if name else None


def _or_all(filters: str) -> str:
    return ";;".join(filter(None, [filters, "All files (*)"]))


def ask_save_path(parent: QWidget, title: str, suggested: str | Path, filters: str) -> Path | None:
    """A name without an extension gets the first one of the chosen filter."""
    dialog = QtWidgets.QFileDialog(parent, title, str((_last_folder() / suggested).parent), filters)
    dialog.setAcceptMode(QtWidgets.QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(Path(suggested).name)

    def follow(chosen: str) -> None:
        dialog.setDefaultSuffix(chosen.partition("*.")[2].replace(")", " ").partition(" ")[0])

    listed, pattern = filters.split(";;"), f"*{Path(suggested).suffix}"
    initial = next(
        (f for f in listed if pattern in f.strip(")").replace("(", " ").split()), listed[0]
    )
    dialog.selectNameFilter(initial)
    dialog.filterSelected.connect(follow)
    follow(initial)
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path


def ask_model_path(parent: QWidget, document: Document) -> Path | None:
    suggested = document.path
    if suggested is None:
        folder = document.source.parent if document.source else Path()
        stem = re.sub(r'[\\/:*?"<>|]', "_", document.title).removesuffix(".onnx")
        suggested = folder / f"{stem}.onnx"
    if form_for(suggested) is None:
        suggested = suggested.with_name(f"{suggested.name}.onnx")
    return ask_save_path(parent, "Save Model", suggested, ";;".join(_SAVE_FILTERS))


def choose_models(parent: QWidget, folder: Path, paths: list[Path]) -> list[Path]:
    dialog = QDialog(parent)
    dialog.setWindowTitle("Open Models")
    listing = QListWidget()
    listing.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
    listing.setAccessibleName("Models")
    listing.addItems([shown(str(path.relative_to(folder))) for path in paths])
    listing.setCurrentRow(0)
    listing.itemActivated.connect(dialog.accept)
    standard = QtWidgets.QDialogButtonBox.StandardButton
    buttons = QtWidgets.QDialogButtonBox(standard.Open | standard.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    column = QVBoxLayout(dialog)
    for widget in (
        label(f"{folder.name} holds {len(paths)} models. Open which?"),
        listing,
        buttons,
    ):
        column.addWidget(widget)
    rows = sorted(index.row() for index in listing.selectedIndexes()) if dialog.exec() else []
    dialog.deleteLater()
    return [paths[row] for row in rows]
