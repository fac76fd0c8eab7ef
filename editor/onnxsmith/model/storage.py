"""Where a weight's bytes live when they are not on the heap."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, ClassVar, Self

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.model.stamps import Stamp, stamp_at, stamp_of
from onnxsmith.progress import checkpoint

BLOCK = 8 << 20
_HEAP_LIMIT = 16 << 10  # new data larger than this goes to the spool
_SEGMENT_SIZE = 256 << 20
_MOST_AT_ONCE = 1 << 30  # macOS refuses to read or write 2 GB in one call


class Blob(ABC):
    """Bytes that are read on demand."""

    __slots__ = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, start: int, stop: int) -> bytes: ...

    def __deepcopy__(self, memo: object) -> Self:
        return self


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
    """A file that is used by offset, and closed when nothing refers to it.

    A forked child shares the file's position with its parent, so that is never used.
    """

    def __init__(self, file: IO[bytes]) -> None:
        """`file` is unbuffered."""
        self.file = file
        self.size = 0
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    def read(self, offset: int, length: int) -> bytes:
        parts = []
        while length and (part := self._read_some(offset, length)):
            parts.append(part)
            offset, length = offset + len(part), length - len(part)
        return b"".join(parts)

    def append(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            written = self._write_some(rest[:_MOST_AT_ONCE])
            self.size, rest = self.size + written, rest[written:]

    if sys.platform == "win32":  # which has neither pread nor fork

        def _read_some(self, offset: int, length: int) -> bytes:
            with self._lock:
                self.file.seek(offset)
                return self.file.read(min(length, _MOST_AT_ONCE))

        def _write_some(self, data: memoryview) -> int:
            with self._lock:
                self.file.seek(self.size)
                return self.file.write(data)

    else:

        def _read_some(self, offset: int, length: int) -> bytes:
            return os.pread(self.file.fileno(), min(length, _MOST_AT_ONCE), offset)

        def _write_some(self, data: memoryview) -> int:
            return os.pwrite(self.file.fileno(), data, self.size)


def _most_held() -> int:
    """A share of the process's descriptors. Windows cannot replace a file that is open."""
    if sys.platform == "win32":
        return 0
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(limit // 4, 512) if limit > 0 else 512


class SourceFile:
    """One state of a file that weights are read from. Reading fails once that state is gone."""

    _alive: ClassVar[weakref.WeakSet[SourceFile]] = weakref.WeakSet()
    _alive_lock: ClassVar[threading.Lock] = threading.Lock()
    _held_files: ClassVar[weakref.WeakSet[OpenFile]] = weakref.WeakSet()

    def __init__(self, path: Path, stamp: Stamp | None = None) -> None:
        self.path = path
        self.stamp = stamp or stamp_of(path)
        self.size = self.stamp.size
        # The (offset, length) pairs that the model used when it was read.
        self.used: set[tuple[int, int]] = set()
        self._held: OpenFile | None = None
        self._copy: Data | None = None
        self._overwritten = False
        with self._alive_lock:
            self._alive.add(self)

    @classmethod
    def readers_of(cls, path: Path) -> list[SourceFile]:
        """Every source, in any model or undo step, that was read from the file at `path`."""
        stamp = stamp_at(path)
        with cls._alive_lock:
            return [each for each in cls._alive if stamp and each.stamp.identity == stamp.identity]

    def is_at(self, path: Path) -> bool:
        """Whether `path` names this very file, unchanged."""
        stamp = stamp_at(path)
        return stamp is not None and not self._overwritten and self.stamp.same_state(stamp)

    def hold(self) -> None:
        """Keep the file open if a descriptor can be spared, so that it outlives its name."""
        if self._held is None and len(self._held_files) < _most_held():
            held = OpenFile(self.path.open("rb", buffering=0))
            if self.stamp.same_state(stamp_of(held.file.fileno())):
                self._held = held
                self._held_files.add(held)

    def detach(self) -> None:
        """Keep the content readable although the file is about to be replaced."""
        if self._copy is not None:
            return
        if not self.is_at(self.path):
            # Deleting the file would explain its new ctime, and so hide this.
            now = stamp_at(self.path)
            self._overwritten |= now is not None and now.identity == self.stamp.identity
            return
        if self.size > BLOCK:  # a small file is not worth a descriptor
            self.hold()
        if self._held is None:
            self._copy = store(blocks(Span(self, 0, self.size)))

    def read(self, offset: int, length: int) -> bytes:
        if self._copy is not None:
            return read_range(self._copy, offset, offset + length)
        try:
            if self._held is not None:
                data = self._held.read(offset, length)
                now = stamp_of(self._held.file.fileno())
            else:
                with self.path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(length)
                    now = stamp_of(file.fileno())
        except OSError as error:
            raise Error(
                f"Cannot read the weights in {self.path}: {describe_os_error(error)}."
            ) from error
        if self._overwritten or len(data) != length or not self._is_intact(now):
            raise Error(
                f"{self.path} has changed on disk since it was opened, so its weights can no "
                "longer be trusted. Open the model again."
            )
        return data

    def _is_intact(self, now: Stamp) -> bool:
        then = self.stamp
        if now == then:
            return True
        if self._held is not None and stamp_at(self.path) != now:
            then = then._replace(changed=now.changed)  # being renamed moves a file's ctime
        if not then.same_content(now):
            self._overwritten = now.identity == then.identity
            return False
        if now.identity != then.identity and now.changed != then.changed:
            return False  # another file. The identity alone does not last on every file system.
        self.stamp = now  # or a change of permissions would excuse every later write
        return True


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

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the bytes, since it may outlive the file."""
        return store, (list(blocks(self)),)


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
    return OpenFile(tempfile.TemporaryFile(buffering=0, prefix="onnxsmith-"))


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


def _after_fork() -> None:
    """The parent goes on writing to its spool files, and its other threads may hold locks."""
    global _spool
    _spool, SourceFile._alive_lock = _Spool(), threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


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
