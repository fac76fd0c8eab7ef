"""Waiting for a worker on another thread, so that both processes have work."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

from onnxsmith.progress import phase

R = TypeVar("R")


def in_background(label: str, work: Callable[[], R]) -> Future[R]:
    """It is cancelled with the caller, but reports no progress, since it may outlast the caller.

    An executor would hold up the exit of a command that has failed in the meantime.
    """
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    with phase(label):
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future
