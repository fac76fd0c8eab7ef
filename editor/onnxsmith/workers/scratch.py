"""This process's temporary folder. A later process removes those of killed ones."""

import atexit
import os
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from onnxsmith.workers.runner import stop_workers

_PREFIX = "onnxsmith-run-"
_IN_USE = "in-use"
_STARTING = 60  # seconds within which a new folder may still lack that file


def scratch_folder() -> Path:
    return _folder_of(os.getpid())  # a forked child gets its own


@cache
def _folder_of(pid: int) -> Path:
    remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{pid}-"))
    marker = (folder / _IN_USE).open("wb")

    @atexit.register
    def clean_up() -> None:
        if os.getpid() == pid:
            stop_workers()  # Windows keeps the files that they have mapped
            marker.close()
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        try:
            if _is_abandoned(folder):
                shutil.rmtree(folder, ignore_errors=True)
        except (OSError, ValueError, OverflowError):
            continue


def _is_abandoned(folder: Path) -> bool:
    if sys.platform == "win32":  # where os.kill would end the process that it asks after
        try:
            (folder / _IN_USE).unlink()  # refused while its process has it open
        except FileNotFoundError:
            return time.time() - folder.stat().st_mtime > _STARTING
        return True
    try:
        if folder.lstat().st_uid == os.getuid():
            os.kill(int(folder.name.removeprefix(_PREFIX).partition("-")[0]), 0)
    except ProcessLookupError:
        return True
    return False
