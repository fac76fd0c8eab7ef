"""Waiting for a worker on another thread, so that both processes have work."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TypeVar

from onnxsmith.progress import phase
from onnxsmith.workers import request_ready

R = TypeVar("R")


def in_background(label: str, work: Callable[[], R]) -> Future[R]:
    """It is cancelled with the caller, but reports no progress, since it may outlast the caller.

    This returns once the work has a request for a worker: two threads that share the GIL would
    only keep the worker idle for longer.

    An executor would hold up the exit of a command that has failed in the meantime.
    """
    future: Future[R] = Future()
    ready = threading.Event()
    future.add_done_callback(lambda _: ready.set())

    def run() -> None:
        request_ready.set(ready)
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    with phase(label):
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    ready.wait()
    return future
