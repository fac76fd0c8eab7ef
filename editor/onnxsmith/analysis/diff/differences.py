"""One difference between two models, and the words for changes to plain fields."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from onnxsmith.model import Entry

Kind = Literal["added", "removed", "changed"]
SIGNS: dict[str, str] = {"added": "+", "removed": "-", "changed": "~"}
SECTIONS = ("model", "opset", "metadata", "input", "output", "function", "node", "weight", "type")
_LONGEST = 70


@dataclass(frozen=True)
class Location:
    """Where to look in the second model. For what was removed, that is a node next to the gap."""

    graph: int
    node: int | None = None
    value: str | None = None


@dataclass(frozen=True)
class Difference:
    kind: Kind
    section: str  # one of SECTIONS
    subject: str  # such as a node's label, or a weight's name
    details: tuple[str, ...] = ()
    scope: str = ""  # the subgraph or function; "" is the main graph
    site: Location | None = None

    def __str__(self) -> str:
        where = f" in {self.scope}" if self.scope else ""
        details = f": {'; '.join(self.details)}" if self.details else ""
        return f"{SIGNS[self.kind]} {self.section} {self.subject}{where}{details}"


def brief(value: object, start: int = 0) -> str:
    text = str(value)
    text = "…" * (start > 0) + text[start : start + _LONGEST] + "…" * (len(text) > start + _LONGEST)
    return text.replace("\n", "\\n") or "(none)"


def arrow(old: object, new: object) -> str:
    """Long texts are shown from just before the first difference."""
    shared = len(os.path.commonprefix([str(old), str(new)]))  # noqa: RUF071 (not paths)
    start = shared - 10 if shared > _LONGEST - 10 else 0
    return f"{brief(old, start)} → {brief(new, start)}"


def field_changes(old: object, new: object, **titles: str) -> Iterator[str]:
    for field, title in titles.items():
        if getattr(old, field) != getattr(new, field):
            yield f"{title} {arrow(getattr(old, field), getattr(new, field))}"


def repeat_changes(what: str, old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Things are paired by name, which would hide a duplicate name."""
    if old != new:
        before, after = Counter(old), Counter(new)
        for name, count in after.items():
            if before.get(name, count) != count:
                yield f"{what} {name} occurs {arrow(before[name], count)} times"


def as_table(entries: Iterable[Entry]) -> dict[str, str]:
    """A duplicate key keeps both of its values."""
    table: dict[str, str] = {}
    for entry in entries:
        table[entry.key] = (
            f"{table[entry.key]}, {entry.value}" if entry.key in table else entry.value
        )
    return table


def table_changes(
    section: str, old: Mapping[str, object], new: Mapping[str, object]
) -> Iterator[Difference]:
    for key in {**old, **new}:
        if key not in new:
            yield Difference("removed", section, key, (brief(old[key]),))
        elif key not in old:
            yield Difference("added", section, key, (brief(new[key]),))
        elif old[key] != new[key]:
            yield Difference("changed", section, key, (arrow(old[key], new[key]),))


def table_details(title: str, old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    details = []
    for each in table_changes(title, old, new):
        how = "" if each.kind == "changed" else f" {each.kind}"
        details.append(f"{title} {each.subject}{how}: {each.details[0]}")
    return details


def description_changes(old: object, new: object) -> Iterator[str]:
    """Of two records that each have a doc string and metadata."""
    yield from field_changes(old, new, doc_string="doc string")
    before, after = (getattr(record, "metadata", ()) for record in (old, new))
    if before != after:
        yield from table_details("metadata", as_table(before), as_table(after))
