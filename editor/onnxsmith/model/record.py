"""What all the frozen records of a model have in common."""

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from itertools import count, islice
from operator import attrgetter
from typing import Any, TypeVar

_ids = count(1)
new_id = _ids.__next__


def skip_ids(up_to: int) -> None:
    """For records from another process, whose ids this one must not give out again."""
    deque(islice(_ids, max(0, up_to - new_id())), maxlen=0)


@dataclass(frozen=True, slots=True)
class Record:
    """Change one with `replace`, which carries `origin` and clears `pristine`."""

    # What the reader kept of the file's own bytes, so that the writer can keep them too.
    origin: bytes = field(default=b"", kw_only=True, compare=False, repr=False)
    # True if `origin` is this whole record, as it is now.
    pristine: bool = field(default=False, init=False, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Entry(Record):
    """A key and a value, as in metadata."""

    key: str = ""
    value: str = ""


R = TypeVar("R", bound=Record)


def replace(record: R, /, **changes: Any) -> R:
    """The same as `dataclasses.replace`, in half the time."""
    kind: Any = type(record)
    positions, read = _layout(kind)
    values = list(read(record))
    for name, value in changes.items():
        values[positions[name]] = value
    origin = values.pop()
    return kind(*values, origin=origin)  # type: ignore[no-any-return]


@cache
def _layout(kind: type[Record]) -> tuple[dict[str, int], Callable[[Record], tuple[Any, ...]]]:
    names = [each.name for each in fields(kind) if each.init and not each.kw_only] + ["origin"]
    return {name: at for at, name in enumerate(names)}, attrgetter(*names)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making a whole model: collecting among so many new objects stalls every thread."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def lookup(entries: tuple[Entry, ...], key: str) -> str | None:
    """The last entry wins, as it does in onnx and onnxruntime."""
    return next((entry.value for entry in reversed(entries) if entry.key == key), None)


def with_entry(entries: tuple[Entry, ...], key: str, value: str | None) -> tuple[Entry, ...]:
    """Set a key where it stands, or add it at the end. None removes it."""
    if value is None:
        return tuple(entry for entry in entries if entry.key != key)
    if lookup(entries, key) is None:
        return (*entries, Entry(key, value))
    return tuple(
        Entry(key, value, origin=entry.origin) if entry.key == key else entry for entry in entries
    )
