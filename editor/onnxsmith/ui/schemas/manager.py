"""Register Schemas: the model's custom operators and schemas, and the user's library."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QPushButton,
    QVBoxLayout,
)
from shiboken6 import isValid

from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope
from onnxsmith.model.text import counted, shown
from onnxsmith.schemas import files, standard
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.schemas.schema import Schema
from onnxsmith.schemas.stored import registered_schemas, stored_fault
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.transforms.schemas.registering import (
    deregister_schemas,
    draft_schemas,
    register_schemas,
)
from onnxsmith.ui.catalogue import with_schemas
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.dialogs.file_drop import FileDropDialog
from onnxsmith.ui.dialogs.help_header import HelpHeader
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.schemas.form import SchemaForm, draft_in_form
from onnxsmith.ui.schemas.usage import Usage, custom_nodes
from onnxsmith.ui.widgets import label, link_button, resize_within_screen, restyle
from onnxsmith.ui.window import Window

_HELP = """Describe custom operators, for checks and shape inference.

Schemas are stored in the model. One with a body also becomes a function, so that the model runs.
Your library keeps schemas for other models. A schema file, JSON or YAML, can be dropped here."""
_EXPORT_FILTERS = "JSON (*.json);;YAML (*.yaml *.yml)"
Operator = tuple[str, str]  # a domain and a name


class SchemaManager(FileDropDialog):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.setWindowTitle("Register Schemas")
        self.setAcceptDrops(True)
        self._window, self._document = window, window.document
        self._usage: Usage = {}
        self._unknown: list[Operator] = []  # those that nodes use and nothing describes
        self.registered = _schema_list("Operators in this model", "No custom operators yet.")
        self.library = _schema_list(
            "Schemas in your library", "Keep schemas here for other models."
        )
        self.status = label(wrap=True)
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
        if any(map(_is_pending, self._usage)):
            with_schemas(window.jobs, lambda: self._refresh() if isValid(self) else None)

    def _lay_out(self) -> None:
        def ours() -> list[Schema]:
            return _selected(self.registered)

        def kept() -> list[Schema]:
            return _selected(self.library)

        sources = self._buttons(
            ("Register File…", self._register_file, None),
            ("Draft from Model", lambda: self._run(draft_schemas), lambda: self._unknown),
            ("New…", self._open_form, None),
            links=False,
        )
        for_model = self._buttons(
            ("Edit…", self._edit, lambda: len(self.registered.selectedIndexes()) == 1),
            ("Show Nodes", self._show_nodes, self._selected_nodes),
            ("Export…", self._export, ours),
            ("Add to Library", lambda: self._change_library(add=ours()), ours),
            ("Deregister", self._deregister, lambda: ours() or stored_fault(self._document.model)),
        )
        for_library = self._buttons(
            ("Register", self._register_from_library, kept),
            ("Remove…", self._remove_from_library, kept),
        )
        for_model.insertWidget(0, label("In this model", "heading"), 1)
        for_library.insertWidget(0, label("In your library", "heading"), 1)
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        sources.addWidget(close, 1)
        box = QFrame()
        box.setObjectName("forecast")
        box.setMinimumHeight(self.fontMetrics().lineSpacing() * 3 + 20)
        texts = QVBoxLayout(box)
        texts.setContentsMargins(10, 7, 10, 7)
        texts.setSpacing(2)
        texts.addWidget(self.status)
        texts.addWidget(self.message)
        texts.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(18, 16, 18, 14)
        column.setSpacing(6)
        column.addWidget(HelpHeader(_HELP))
        for heading, listing, share in (
            (for_model, self.registered, 3),
            (for_library, self.library, 2),
        ):
            column.addSpacing(6)
            column.addLayout(heading)
            column.addWidget(listing, share)
        column.addSpacing(4)
        column.addWidget(box)
        column.addSpacing(4)
        column.addLayout(sources)
        first = next(iter(self._needs))
        first.setDefault(True)
        first.setFocus()
        resize_within_screen(self, 640, 540)

    def _buttons(
        self,
        *entries: tuple[str, Callable[[], object], Callable[[], object] | None],
        links: bool = True,
    ) -> QHBoxLayout:
        row = QHBoxLayout()
        row.setSpacing(6)
        for title, act, needs in entries:
            button = link_button(title) if links else QPushButton(title, autoDefault=False)
            button.clicked.connect(lambda _=False, act=act: self._attempt(act))
            self._needs[button] = needs or (lambda: True)
            row.addWidget(button)
        return row

    def _attempt(self, act: Callable[[], object]) -> None:
        try:
            act()
        except Error as error:
            self._refused(error)

    def _refresh(self) -> None:
        self._usage = custom_nodes(self._document.scopes)
        self._unknown = [
            operator
            for operator, nodes in self._usage.items()
            if not _is_pending(operator) and schema_for(*nodes[0]) is None
        ]
        unknown = [
            Row("::".join(each), "No schema. Double-click to draft one.", each, self._uses(each))
            for each in self._unknown
        ]
        ours = self._rows(lambda: registered_schemas(self._document.model))
        _fill(self.registered, [*ours, *unknown])
        _fill(self.library, self._rows(files.read_library))
        self.status.setText(self._status())
        self._enable()

    def _rows(self, read: Callable[[], list[Schema]]) -> list[Row]:
        try:
            schemas = read()
        except Error as error:
            self._refused(error)
            return []
        return [
            Row(
                each.full_name,
                each.doc.strip().partition("\n")[0] or _signature(each),
                each,
                f"version {each.since_version} · {self._uses(each.key[:2])}",
            )
            for each in schemas
        ]

    def _uses(self, operator: Operator) -> str:
        nodes = self._usage.get(operator)
        return counted(len(nodes), "node") if nodes else "not used here"

    def _status(self) -> str:
        if not self._usage:
            return "This model uses only standard operators."
        if any(map(_is_pending, self._usage)):
            return "Looking for operators without a schema…"
        if not self._unknown:
            return "Every operator in this model has a schema."
        nodes = counted(sum(len(self._usage[each]) for each in self._unknown), "node")
        at_hand = {row.payload.key[:2] for row in self.library.rows}.intersection(self._unknown)
        text = f"No schema yet for {counted(len(self._unknown), 'operator')} ({nodes})."
        return text + f" Your library has {len(at_hand)} of them." * bool(at_hand)

    def _selected_nodes(self) -> list[tuple[Scope, Node]]:
        chosen = _payloads(self.registered)
        operators = (each.key[:2] if isinstance(each, Schema) else each for each in chosen)
        return [node for each in dict.fromkeys(operators) for node in self._usage.get(each, ())]

    def _show_nodes(self) -> None:
        nodes = self._selected_nodes()
        self.accept()
        self._document.reveal(nodes[0][0].id, [node.id for _, node in nodes])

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
        for chosen in _payloads(self.registered)[:1]:
            if isinstance(chosen, Schema):
                self._open_form(chosen)
            else:
                self._attempt(
                    partial(draft_in_form, self, self._document, self._usage[chosen][0][1])
                )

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

    def take_file(self, path: Path) -> None:
        self._run(register_schemas, file=path)


def _is_pending(operator: Operator) -> bool:
    """Whether onnxruntime may describe it, and its schemas are still on their way."""
    return operator[0].startswith(standard.RUNTIME_DOMAINS) and not standard.is_loaded()


def _schema_list(name: str, placeholder: str) -> RowList:
    listing = RowList(name, two_lines=True)
    listing.placeholder = placeholder
    listing.setFrameShape(QFrame.Shape.StyledPanel)
    listing.setSelectionMode(RowList.SelectionMode.ExtendedSelection)
    return listing


def _signature(schema: Schema) -> str:
    inputs, outputs = (
        ", ".join(s.name for s in slots) for slots in (schema.inputs, schema.outputs)
    )
    return f"({inputs}) → {outputs}"


def _fill(listing: RowList, rows: list[Row]) -> None:
    """What is new is selected. If nothing is, the selection stays."""
    if rows == list(listing.rows):
        return
    known, selected = [row.payload for row in listing.rows], _payloads(listing)
    listing.set_rows(rows)
    wanted = [row.payload for row in rows if row.payload not in known] or selected
    selection = listing.selectionModel()
    with QSignalBlocker(selection):
        for index, row in enumerate(rows):
            if row.payload in wanted:
                selection.select(listing.model().index(index, 0), selection.SelectionFlag.Select)


def _payloads(listing: RowList) -> list[Schema | Operator]:
    return [listing.rows[row].payload for row in sorted(i.row() for i in listing.selectedIndexes())]


def _selected(listing: RowList) -> list[Schema]:
    return [each for each in _payloads(listing) if isinstance(each, Schema)]


def _references(listing: RowList) -> list[str]:
    return [files.reference(schema) for schema in _selected(listing)]
