"""Finds what other packages add through entry points. One that fails costs only itself."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from onnxsmith.errors import Error

TRANSFORMS = "onnxsmith.transforms"
CHECKS = "onnxsmith.checks"
IMPORTERS = "onnxsmith.importers"

failures: list[str] = []  # for the window to show


def load_group(group: str, accept: Callable[[str, Any], object]) -> None:
    """Give `accept` the name and the object of each entry point. It may raise to refuse one."""
    from importlib.metadata import entry_points  # slow to import

    for entry in sorted(entry_points(group=group), key=lambda each: each.name):
        try:
            accept(entry.name, entry.load())
        except (Exception, SystemExit) as error:
            report_failure(entry.name, error)


def report_failure(name: str, error: BaseException) -> None:
    failures.append(f"The plug-in “{name}” could not be loaded. {_reason(error)}")
    logging.getLogger("onnxsmith").warning("%s", failures[-1])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn a plug-in’s bug into an `Error` that says whose it is."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise Error(f"The plug-in “{name}” failed. {_reason(error)}") from error


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
