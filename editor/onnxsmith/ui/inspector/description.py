"""What a page of the inspector holds, as plain data. The form turns it into widgets.

Every callback may raise `Error`, which is then shown in its row.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtWidgets import QWidget

from onnxsmith.errors import Error

Commit = Callable[[str], object]
Act = Callable[[], object]


class Offer(Error):
    """A refusal that the user may overrule."""

    def __init__(self, message: str, title: str, accept: Act) -> None:
        super().__init__(message)
        self.title, self.accept = title, accept


@dataclass(eq=False, repr=False)
class Field:
    """Text that is committed by Enter or by leaving it, and only if it was changed."""

    text: str
    commit: Commit
    placeholder: str = ""
    name: str = ""  # for screen readers, if the row's label does not say enough
    suggestions: Callable[[], Iterable[str]] | None = None
    tone: str = ""


@dataclass(eq=False, repr=False)
class Paragraph:
    """Several lines. Without `commit`, they are only to be read."""

    text: str
    commit: Commit | None = None
    placeholder: str = ""
    name: str = ""
    markdown: bool = False  # never for a model's own text


@dataclass(eq=False, repr=False)
class Choice:
    """One of a list. While `text` is empty, the placeholder shows."""

    text: str
    choices: Sequence[str]
    commit: Commit
    placeholder: str = ""
    name: str = ""


@dataclass(eq=False, repr=False)
class Link:
    text: str
    act: Act
    tip: str = ""
    name: str = ""
    wraps: bool = False  # on a row's second line, rather than being shortened


@dataclass(eq=False, repr=False)
class Tool:
    """A button with an icon."""

    icon: str
    name: str
    act: Act
    enabled: bool = True


@dataclass(eq=False, repr=False)
class Caption:
    """One line, shortened to fit."""

    text: str
    tone: str = "muted"
    tip: str = ""


@dataclass(eq=False, repr=False)
class Note:
    """Text that wraps."""

    text: str
    tone: str = "muted"


@dataclass(eq=False, repr=False)
class Draft:
    """The parts of something new, which `commit` gets in order."""

    parts: Sequence[Field | Choice]
    commit: Callable[..., object]


@dataclass(eq=False, repr=False)
class Custom:
    """Any widget. It is made once and used again, so `update` sets all that it shows."""

    make: Callable[[], QWidget]
    update: Callable[[Any], object]


Cell = Field | Paragraph | Choice | Link | Tool | Caption | Note | Draft | Custom


@dataclass(eq=False, repr=False)
class Row:
    """A row keeps its widgets, and so the focus, for as long as its key stays."""

    key: str
    label: str | None  # None gives the cells the whole width
    cells: Sequence[Cell]
    below: Sequence[Cell] = ()  # a second line
    tip: str = ""
    tone: str = ""  # of the label


@dataclass(eq=False, repr=False)
class Section:
    """`rows` may be a generator: only those that are shown are asked for."""

    id: str
    title: str
    rows: Iterable[Row]
    order: int = 50
    count: int | None = None
    folded: bool = False  # until the user unfolds it
    add: Draft | None = None
    pinned: bool = False  # below the page, where its coming and going moves no other row
    first: int = 24  # the rows that are shown before the user asks for more


@dataclass(eq=False, repr=False)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]


def text_part(name: str, example: str = "", suggestions: Sequence[str] = ()) -> Field:
    """A part of a `Draft`."""
    hint = f"{name}, such as {example}" if example else name
    return Field("", str, hint, name, (lambda: suggestions) if suggestions else None)
