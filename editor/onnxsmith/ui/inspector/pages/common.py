"""Rows and sections that several pages have. Transforms load on first use, to spare the start."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model import Entry, Node, Scope, dtype_name
from onnxsmith.model.dtypes import ALL_DTYPES
from onnxsmith.model.record import lookup
from onnxsmith.model.text import counted
from onnxsmith.schemas.stored import METADATA_KEY, registered_table
from onnxsmith.ui.inspector.description import (
    Caption,
    Cell,
    Commit,
    Draft,
    Field,
    Link,
    Paragraph,
    Row,
    Section,
    Tool,
    text_part,
)
from onnxsmith.ui.inspector.subject import Subject

_USUAL = ("float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8", "uint8")
DTYPE_NAMES = tuple(dict.fromkeys((*_USUAL, "bool", *map(dtype_name, ALL_DTYPES))))
_LONGEST_IN_PLACE = 8000  # characters; a longer text would slow every selection down


def in_a_dialog(
    subject: Subject, title: str, summary: str, text: Callable[[], str], commit: Commit
) -> list[Cell]:
    """For an entry that is too long for a row."""

    def edit() -> None:
        from onnxsmith.ui.inspector.long_text import LongTextDialog

        LongTextDialog(subject.panel, title, text(), commit).open()

    return [Caption(summary, "text"), Link("Edit…", edit, name=title)]


def text_cells(
    subject: Subject, name: str, text: str, commit: Commit, placeholder: str = ""
) -> list[Cell]:
    if len(text) > _LONGEST_IN_PLACE:
        return in_a_dialog(subject, name, counted(len(text), "character"), lambda: text, commit)
    return [Paragraph(text, commit, placeholder, name)]


def doc_row(subject: Subject, key: str, text: str, commit: Commit) -> Row:
    return Row(key, "Doc string", text_cells(subject, "Doc string", text, commit))


def rename_value(subject: Subject, old: str, new: str) -> None:
    from onnxsmith.transforms.editing.naming import rename

    subject.change(rename, old=old, new=new, kind="value", scope=subject.document.scope_ref())


def node_row(subject: Subject, key: str, scope: Scope, node: Node, remark: str = "") -> Row:
    """A link to a node, under its operator's name."""
    link = Link(node.label, subject.to_node(scope, node))
    return Row(key, node.op_type, [link, Caption(remark)] if remark else [link])


def metadata_section(
    subject: Subject,
    entries: Sequence[Entry],
    owner: Callable[[], Mapping[str, Any]],
    section: str = "metadata",
    title: str = "Metadata",
) -> Section:
    """`owner` gives the arguments that tell set-metadata whose entries these are."""

    def change(new: Mapping[str, str], *remove: str) -> None:
        from onnxsmith.transforms.properties.headers import set_metadata

        subject.document.attempt(set_metadata, entries=new, remove=remove, **owner())

    def add(key: str, value: str, *remove: str) -> None:
        if lookup(tuple(entries), key) is not None:
            raise Error(f"There is already a key “{key}”.")
        change({key: value}, *remove)

    def row(place: int, entry: Entry) -> Row:
        key, value = entry.key, entry.value
        name = Field(key, lambda new: add(new, value, key), name="Metadata key", tone="muted")
        remove = Tool("close", f"Remove {key}", partial(change, {}, key))
        text = text_cells(subject, key, value, lambda new: change({key: new}), "empty")
        return Row(f"{section}:{place}", None, [name, remove], text)

    model = subject.document.model
    has_own_section = entries is model.metadata and registered_table(model)  # unless damaged
    listed = [e for e in enumerate(entries) if not (has_own_section and e[1].key == METADATA_KEY)]
    rows = (row(place, entry) for place, entry in listed)
    draft = Draft([text_part("Key"), text_part("Value")], add)
    return Section(section, title, rows, 80, len(listed) or None, add=draft)
