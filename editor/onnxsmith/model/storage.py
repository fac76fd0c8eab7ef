"""Where a weight's bytes live when they are not on the heap."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.progress import checkpoint

BLOCK = 8 << 20
_HEAP_LIMIT = 16 << 10  # new data larger than this goes to the spool
_SEGMENT_SIZE = 256 << 20
# Windows cannot replace a file that is open. Elsewhere an open file outlives its name.
CAN_HOLD_FILES = os.name == "posix"

Stamp = tuple[int, int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    """Which file this is, and which state of it."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class Blob(ABC):
    """Bytes that are read on demand."""

    __slots__ = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, start: int, stop: int) -> bytes: ...


Data = bytes | Blob


def read_range(data: Data, start: int = 0, stop: int | None = None) -> bytes:
    stop = len(data) if stop is None else min(stop, len(data))
    return data[start:stop] if isinstance(data, bytes) else data.read(start, max(start, stop))


def blocks(data: Data) -> Iterator[bytes]:
    for start in range(0, len(data), BLOCK):
        checkpoint()
        yield read_range(data, start, start + BLOCK)


def same_content(a: Data, b: Data) -> bool:
    if a == b:
        return True
    return len(a) == len(b) and all(x == y for x, y in zip(blocks(a), blocks(b), strict=True))


class OpenFile:
    """A file that several threads use by offset, closed when nothing refers to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = 0
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self.file.seek(offset)
            return self.file.read(length)

    def append(self, data: bytes | memoryview) -> None:
        with self._lock:
            self.file.seek(self.size)
            self.file.write(data)
            self.file.flush()
            self.size += len(data)


class SourceFile:
    """One state of a file that weights are read from. Reading fails once that state is gone."""

    _alive: ClassVar[weakref.WeakSet[SourceFile]] = weakref.WeakSet()
    _alive_lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, path: Path, status: os.stat_result) -> None:
        self.path = path
        self.stamp = stamp_of(status)
        self.size = status.st_size
        # The (offset, length) pairs that the model used when it was read.
        self.used: set[tuple[int, int]] = set()
        self._held: OpenFile | None = None
        self._copy: Data | None = None
        with self._alive_lock:
            self._alive.add(self)

    @classmethod
    def readers_of(cls, path: Path) -> list[SourceFile]:
        """Every source, in any model or undo step, that still depends on the file at `path`."""
        try:
            stamp = stamp_of(path.stat())
        except OSError:
            return []
        with cls._alive_lock:
            return [source for source in cls._alive if source.stamp == stamp]

    def is_at(self, path: Path) -> bool:
        """Whether `path` names this very file, unchanged."""
        try:
            return stamp_of(path.stat()) == self.stamp
        except OSError:
            return False

    def hold(self) -> None:
        """Keep the file open, so that it can still be read if it is renamed or deleted."""
        if CAN_HOLD_FILES and self._held is None:
            self._held = OpenFile(self.path.open("rb"))

    def detach(self) -> None:
        """Keep the content readable although the file is about to be replaced."""
        if self._held is not None or self._copy is not None:
            return
        # Small files are copied, or a model with one file per weight would use up all handles.
        if CAN_HOLD_FILES and self.size > BLOCK and self.is_at(self.path):
            self.hold()
        elif self.is_at(self.path):
            self._copy = store(blocks(Span(self, 0, self.size)))

    def read(self, offset: int, length: int) -> bytes:
        if self._copy is not None:
            return read_range(self._copy, offset, offset + length)
        try:
            if self._held is not None:
                data = self._held.read(offset, length)
                status = os.fstat(self._held.file.fileno())
            else:
                with self.path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(length)
                    status = os.fstat(file.fileno())
        except OSError as error:
            raise Error(
                f"Cannot read the weights in {self.path}: {describe_os_error(error)}."
            ) from error
        if stamp_of(status)[2:] != self.stamp[2:] or len(data) != length:
            raise Error(
                f"{self.path} has changed on disk since it was opened, so its weights can no "
                "longer be trusted. Open the model again."
            )
        return data


@dataclass(frozen=True, slots=True)
class Span(Blob):
    """A stretch of a model's file, of its data file, or of the spool."""

    source: SourceFile | OpenFile
    offset: int
    length: int

    def __len__(self) -> int:
        return self.length

    def read(self, start: int, stop: int) -> bytes:
        return self.source.read(self.offset + start, stop - start)


@dataclass(frozen=True, slots=True)
class Unavailable(Blob):
    """External data that cannot be had. The model still opens; reading the data says why."""

    cause: str  # "missing", "truncated", "outside" or "invalid"
    message: str

    def __len__(self) -> int:
        return 0

    def read(self, start: int, stop: int) -> bytes:
        raise Error(self.message)


def new_spool_file() -> OpenFile:
    return OpenFile(tempfile.TemporaryFile(prefix="onnxsmith-"))


@contextmanager
def spool_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            f"Cannot keep new weights in the temporary folder {tempfile.gettempdir()}: "
            f"{describe_os_error(error)}. Free some space, or set TMPDIR to another folder."
        ) from error


class _Spool:
    """Nameless temporary files. Each goes when the last weight in it is forgotten."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[weakref.ref[OpenFile]] = []

    def write(self, pieces: Iterable[bytes | memoryview]) -> Span:
        with self._lock:
            segment = self._idle.pop()() if self._idle else None
        with spool_errors():
            segment = segment or new_spool_file()
            start = segment.size
            for piece in pieces:
                segment.append(piece)
        span = Span(segment, start, segment.size - start)
        if segment.size < _SEGMENT_SIZE:
            with self._lock:
                self._idle.append(weakref.ref(segment))
        return span


_spool = _Spool()


def store(pieces: Iterable[bytes | memoryview]) -> Data:
    """Keep new data: on the heap if it is small, else on disk, one piece at a time."""
    remaining = iter(pieces)
    head: list[bytes | memoryview] = []
    size = 0
    for piece in remaining:
        head.append(piece)
        size += len(piece)
        if size > _HEAP_LIMIT:
            return _spool.write(each for part in (head, remaining) for each in part)
    return b"".join(head)
