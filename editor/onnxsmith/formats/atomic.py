"""Writing a file so that, whenever the process dies, it is the old one or the new one, whole."""

import glob
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from onnxsmith.errors import Error, os_errors
from onnxsmith.model.storage import SourceFile

_FLUSH_STEP = 4 << 20
_ABANDONED_AFTER = 3600  # seconds


def temporary_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.part")


def remove_leftovers(target: Path) -> None:
    """Remove what a killed save left. Recent files may be those of a save that is under way."""
    for path in target.parent.glob(f".{glob.escape(target.name[:50])}.{'[0-9a-f]' * 8}.part"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER:
                path.unlink()


def check_target(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise Error(f"Cannot write {target}: it is not a regular file.")
    if target.is_file() and not target.is_symlink() and not os.access(target, os.W_OK):
        raise Error(f"Cannot write {target}: the file is read-only.")
    if not target.parent.is_dir():
        raise Error(f"Cannot write {target}: the folder {target.parent} does not exist.")


@contextmanager
def new_file(path: Path, like: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Create a file with the permissions of `like`, and write it whole or else remove it.

    If `durable`, wait until it is on the disk, where a power cut cannot take it.
    """
    with path.open("xb") as file:
        try:
            if like.is_file():
                with suppress(OSError):  # some file systems have no permissions
                    shutil.copymode(like, path)
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
            file.close()  # a network folder may report a failed write only now
        except BaseException:
            with suppress(OSError):
                file.close()
            path.unlink(missing_ok=True)
            raise


def start_flushing(file: BinaryIO, start: int) -> int:
    """Set the disk to work on what follows `start`, so that the final flush has little left.

    Returns where to start next time.
    """
    end = file.tell()
    if end - start < _FLUSH_STEP:
        return start
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), start, end - start, os.POSIX_FADV_DONTNEED)
    return end


def release(path: Path) -> None:
    """Let open models and their undo steps keep their weights, though this file is to go."""
    if not path.is_symlink():
        for source in SourceFile.readers_of(path):
            source.detach()


def put_in_place(finished: Path, target: Path, *, durable: bool = True) -> None:
    """A link is replaced, never written through: its file may be a download cache's."""
    release(target)
    finished.replace(target)
    if durable and os.name == "posix":
        with suppress(OSError):  # not every file system can flush a folder
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


@contextmanager
def atomic_file(target: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `target` when the block ends well, and otherwise vanishes."""
    with os_errors(f"write {target}"):
        check_target(target)
        temporary = temporary_name(target)
        try:
            with new_file(temporary, target) as file:
                yield file
            put_in_place(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
