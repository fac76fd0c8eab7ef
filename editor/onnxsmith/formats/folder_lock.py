"""One save at a time in a folder, across processes.

It is the folder that is locked, because two models may want one name for their data. The system
ends the lock with its process, and no file stays behind, as it would with the filelock package.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from onnxsmith.formats.atomic import retrying
from onnxsmith.progress import advance

_POLL = 0.01  # seconds


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """The wait can be cancelled."""
    with ExitStack() as held:
        while not _acquire(folder, held):
            advance("Waiting for another save in this folder")
            time.sleep(_POLL)
        yield


def _quietly(release: Callable[..., object], *arguments: int) -> None:
    with suppress(OSError):  # the save is done, and must not be reported as failed
        release(*arguments)


if sys.platform == "win32":

    def _acquire(folder: Path, held: ExitStack) -> bool:
        """Whoever has the file open holds the lock, since until then nobody can delete it."""
        path = folder / ".onnxsmith.lock"
        _quietly(path.unlink)
        with ExitStack() as attempt:
            attempt.callback(_quietly, path.unlink)
            try:
                attempt.callback(_quietly, retrying(lambda: path.open("xb")).close)
            except FileExistsError:
                return False
            held.push(attempt.pop_all())
        return True

else:
    import fcntl

    def _acquire(folder: Path, held: ExitStack) -> bool:
        with ExitStack() as attempt:
            try:
                descriptor = os.open(folder, os.O_RDONLY)
                attempt.callback(_quietly, os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError:  # a file system without locks must still take a save
                return True
            # Closing would not do: a child that was forked meanwhile shares the lock.
            attempt.callback(_quietly, fcntl.flock, descriptor, fcntl.LOCK_UN)
            held.push(attempt.pop_all())
        return True
