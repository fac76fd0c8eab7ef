"""The log of failures that nobody expected, which a bug report needs."""

import os
import platform
import time
import traceback
from pathlib import Path

from onnxsmith.folders import state_folder
from onnxsmith.version import __version__

_MOST_BYTES = 1 << 20


def summary_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def details_of(error: BaseException) -> str:
    system = f"Python {platform.python_version()} on {platform.platform()}"
    return f"onnxsmith {__version__}, {system}\n{''.join(traceback.format_exception(error))}"


def log_fault(error: BaseException) -> Path | None:
    """The log file, or None if it cannot be written."""
    path = state_folder() / "onnxsmith.log"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size > _MOST_BYTES:
            path.replace(path.with_suffix(".old.log"))
        # Private, since a message may name a model's files and values.
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {details_of(error)}\n")
    except OSError:
        return None
    return path
