"""Transform > Register Schemas: the model's schemas beside those of the user's library."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFrame,
    QGridLayout,
    QPushButton,
    QVBoxLayout,
)
from shiboken6 import isValid

from onnxsmith.errors import Error
from onnxsmith.model.text import counted, shown
from onnxsmith.schemas import files
from onnxsmith.schemas.schema import Schema
from onnxsmith.schemas.stored import registered_schemas, stored_fault
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.transforms.schemas.registering import (
    deregister_schemas,
    draft_schemas,
    register_schemas,
)
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.schemas.form import SchemaForm
from onnxsmith.ui.widgets import label, resize_within_screen, restyle
from onnxsmith.ui.window import Window

_INTRODUCTION = (
    "A schema describes an operator of your own, so that it is checked and documented, and shapes "
    "flow through it. It is stored in the model. A schema file can also be dropped on the window."
)
_EXPORT_FILTERS = "JSON (*.json);;YAML (*.yaml *.yml)"


class SchemaManager(QDialog):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setWindowTitle("Register Schemas")
        self._window, self._document = window, window.document
        self.registered = _schema_list("Schemas in this model", "None yet.")
        self.library = _schema_list(
            "Schemas in your library", "Keep schemas here for other models."
        )
        self.message = label(wrap=True, selectable=True)
        self._needs: dict[QPushButton, Callable[[], object]] = {}
        self._lay_out()
        self.registered.chosen.connect(self._edit)
        self.library.chosen.connect(self._register_from_library)
        for listing in (self.registered, self.library):
            listing.selectionModel().selectionChanged.connect(self._enable)
        self._document.changed.connect(self._refresh)
        self.finished.connect(self.deleteLater)
        self._refresh()

    def _lay_out(self) -> None:
        def ours() -> list[Schema]:
            return _selected(self.registered)

        def kept() -> list[Schema]:
            return _selected(self.library)

        def damaged() -> str:
            return stored_fault(self._document.model)

        grid = QGridLayout()
        grid.setHorizontalSpacing(12)
        grid.setColumnStretch(0, 1)
        grid.addWidget(label("In this model", "heading"), 0, 0)
        grid.addWidget(self.registered, 1, 0)
        for_model = self._buttons(
            ("Register File…", self._register_file, None),
            ("New…", self._open_form, None),
            ("Draft from Model", lambda: self._run(draft_schemas), None),
            ("Edit…", self._edit, lambda: len(ours()) == 1),
            ("Deregister", self._deregister, lambda: ours() or damaged()),
            ("Export…", self._export, ours),
            ("Add to Library", lambda: self._change_library(add=ours()), ours),
        )
        grid.addLayout(for_model, 1, 1)
        grid.addWidget(label("In your library", "heading"), 2, 0)
        grid.addWidget(self.library, 3, 0)
        for_library = self._buttons(
            ("Register", self._register_from_library, kept),
            ("Remove…", self._remove_from_library, kept),
        )
        grid.addLayout(for_library, 3, 1)
        grid.setRowStretch(1, 3)
        grid.setRowStretch(3, 2)
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setContentsMargins(18, 16, 18, 14)
        column.setSpacing(10)
        column.addWidget(label(_INTRODUCTION, "muted", wrap=True))
        column.addLayout(grid, 1)
        column.addWidget(self.message)
        column.addWidget(close)
        first = next(iter(self._needs))
        first.setDefault(True)
        first.setFocus()
        resize_within_screen(self, 680, 580)

    def _buttons(
        self, *entries: tuple[str, Callable[[], object], Callable[[], object] | None]
    ) -> QVBoxLayout:
        column = QVBoxLayout()
        column.setSpacing(5)
        for title, act, needs in entries:
            button = QPushButton(title, autoDefault=False)
            button.clicked.connect(lambda _=False, act=act: self._attempt(act))
            self._needs[button] = needs or (lambda: True)
            column.addWidget(button)
        column.addStretch()
        return column

    def _attempt(self, act: Callable[[], object]) -> None:
        try:
            act()
        except Error as error:
            self._refused(error)

    def _refresh(self) -> None:
        readers: dict[RowList, Callable[[], list[Schema]]] = {
            self.registered: lambda: registered_schemas(self._document.model),
            self.library: files.read_library,
        }
        for listing, read in readers.items():
            try:
                _fill(listing, read())
            except Error as error:
                listing.set_rows([])
                self._refused(error)
        self._enable()

    def _enable(self) -> None:
        for button, needs in self._needs.items():
            button.setEnabled(bool(needs()))

    def _say(self, text: str, tone: str = "") -> None:
        if isValid(self):
            self.message.setText(shown(text[:900]))
            restyle(self.message, "tone", tone)
        elif tone:
            self._window.say(text, tone)

    def _refused(self, error: Error) -> None:
        self._say(str(error), "error")

    def _run(self, transform: Transform[...], **arguments: Any) -> None:
        def done(outcome: Outcome) -> None:
            self._say(" ".join([f"{outcome.report.summary}.", *outcome.report.notes]))

        self._document.run(transform, arguments, done, self._refused)

    def _register_file(self) -> None:
        if path := prompts.ask_open_path(self, "Register Schemas", files.FILE_FILTER):
            self._run(register_schemas, file=path)

    def _register_from_library(self) -> None:
        self._run(register_schemas, from_library=True, operators=_references(self.library))

    def _edit(self) -> None:
        for schema in _selected(self.registered)[:1]:
            self._open_form(schema)

    def _open_form(self, schema: Schema | None = None) -> None:
        self._say("")  # it was about the step before
        SchemaForm(self, self._document, schema).open()

    def _deregister(self) -> None:
        self._run(deregister_schemas, operators=_references(self.registered))

    def _export(self) -> None:
        schemas = _selected(self.registered)
        if path := prompts.ask_save_path(self, "Export Schemas", "schemas.json", _EXPORT_FILTERS):
            files.write_schemas(schemas, path)
            self._say(f"Wrote {counted(len(schemas), 'schema')} to {path}.")

    def _remove_from_library(self) -> None:
        schemas = _selected(self.library)
        question = f"Remove {counted(len(schemas), 'schema')} from your library?"
        if prompts.ask(self, question, "This cannot be undone.", ("Remove",)):
            self._change_library(remove=schemas)

    def _change_library(self, **change: Iterable[Schema]) -> None:
        files.change_library(**change)
        self._say(f"Your library is kept in {files.library_path()}.")
        self._refresh()


def _schema_list(name: str, placeholder: str) -> RowList:
    listing = RowList(name, two_lines=True)
    listing.placeholder = placeholder
    listing.setFrameShape(QFrame.Shape.StyledPanel)
    listing.setSelectionMode(RowList.SelectionMode.ExtendedSelection)
    return listing


def _fill(listing: RowList, schemas: list[Schema]) -> None:
    """What is new is selected."""
    before = [row.payload for row in listing.rows]
    if schemas == before:
        return
    listing.set_rows(
        [
            Row(s.full_name, s.doc.strip().partition("\n")[0], s, f"version {s.since_version}")
            for s in schemas
        ]
    )
    known, selection = {schema.key: schema for schema in before}, listing.selectionModel()
    with QSignalBlocker(selection):
        for row, schema in enumerate(schemas):
            if known.get(schema.key) != schema:
                selection.select(listing.model().index(row, 0), selection.SelectionFlag.Select)


def _selected(listing: RowList) -> list[Schema]:
    return [listing.rows[row].payload for row in sorted(i.row() for i in listing.selectedIndexes())]


def _references(listing: RowList) -> list[str]:
    return [files.reference(schema) for schema in _selected(listing)]
