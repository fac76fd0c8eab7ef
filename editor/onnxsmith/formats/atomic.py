"""Writing a file so that, whenever the process dies, it is the old one or the new one, whole."""

import errno
import glob
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from onnxsmith.errors import Error, os_errors
from onnxsmith.model.storage import SourceFile

T = TypeVar("T")
_PATIENCE = 2  # seconds
_SHARING_VIOLATION = 32
_FLUSH_STEP = 4 << 20
_ABANDONED_AFTER = 3600  # seconds


def temporary_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.part")


def leftovers(target: Path) -> Iterator[Path]:
    """What a killed writer left. Recent files may be those of one that is still at work."""
    for path in target.parent.glob(f".{glob.escape(target.name[:50])}.{'[0-9a-f]' * 8}.part"):
        if time.time() - path.lstat().st_mtime > _ABANDONED_AFTER:
            yield path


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
                _sync(file.fileno())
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


def retrying(operation: Callable[[], T]) -> T:
    """On Windows, a virus scanner or an indexer holds any new file for a moment."""
    deadline = time.monotonic() + (_PATIENCE if sys.platform == "win32" else 0)
    while True:
        try:
            return operation()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def check_not_in_use(path: Path) -> None:
    """Windows refuses to replace a file that is open. Find that out before anything changes."""
    if sys.platform == "win32" and path.is_file() and not path.is_symlink():
        import ctypes

        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateFileW.restype = ctypes.c_void_p
        delete_access, no_sharing, open_existing = 0x10000, 0, 3

        def open_alone() -> None:
            handle = ctypes.c_void_p(
                kernel.CreateFileW(
                    str(path), delete_access, no_sharing, None, open_existing, 0, None
                )
            )
            if handle.value != ctypes.c_void_p(-1).value:
                kernel.CloseHandle(handle)
            elif ctypes.get_last_error() == _SHARING_VIOLATION:
                raise PermissionError(errno.EACCES, "another program has it open")

        retrying(open_alone)


def rename(finished: Path, target: Path) -> None:
    """A link is replaced, never written through: its file may be a download cache's."""
    retrying(lambda: finished.replace(target))


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # whose fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # network and FAT volumes have only fsync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        with suppress(OSError):  # not every file system can flush a folder
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)


def put_in_place(finished: Path, target: Path) -> None:
    release(target)
    rename(finished, target)
    sync_folder(target.parent)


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
