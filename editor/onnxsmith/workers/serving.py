"""The worker's side: answer calls until the caller goes away."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from typing import IO, NoReturn

from onnxsmith.errors import Error
from onnxsmith.progress import Monitor, monitored
from onnxsmith.workers.frames import encode, read_frame, write_frame

WORKER_FLAG = "--onnxsmith-worker"
_PROGRESS_INTERVAL = 0.03  # seconds


def serve_if_asked() -> None:
    """Become a worker if this process was started as one. A bundle's launcher calls this first."""
    if sys.argv[1:] == [WORKER_FLAG]:
        serve()


def serve() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the caller's to handle
    incoming, outgoing = _take_pipes()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    channel = _Channel(outgoing)
    while True:
        if answer := _answer(requests.get(), channel):
            channel.send(answer)


def import_modules(*names: str) -> None:
    gc.disable()  # importing makes many objects, and little garbage
    try:
        for name in names:
            import_module(name)
    finally:
        gc.enable()


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes off the standard streams, so that a library's printing cannot garble them."""
    incoming, outgoing = os.dup(0), os.dup(1)
    if sys.platform == "win32":
        import msvcrt

        msvcrt.setmode(incoming, os.O_BINARY)
        msvcrt.setmode(outgoing, os.O_BINARY)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.stdout is None or sys.stderr is None:  # a windowed bundle has neither
        sys.stdout = sys.stderr = os.fdopen(2, "w", 1, "utf-8", "replace", closefd=False)
    return os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")


def _listen(incoming: IO[bytes], requests: queue.SimpleQueue[bytes]) -> None:
    while (request := read_frame(incoming)) is not None:
        requests.put(request)
        del request
    os._exit(0)  # even in the middle of a call: nobody is left to want the answer


class _Channel:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._last_progress = ("", 0.0)

    def send(self, payload: bytes) -> None:
        with self._lock:
            write_frame(self._stream, payload)

    def progress(self, label: str, fraction: float | None) -> None:
        last_label, last_time = self._last_progress
        now = time.monotonic()
        if label != last_label or now - last_time >= _PROGRESS_INTERVAL:
            self._last_progress = (label, now)
            self.send(encode(("progress", (label, fraction))))


def _answer(request: bytes, channel: _Channel) -> bytes:
    """A request whose options are None only prepares for later ones, and gets no answer."""
    try:
        target, arguments, options = pickle.loads(request)
        del request
        if options is None:
            with suppress(Exception):  # the call that needs it will fail, and say why
                target(*arguments)
            return b""
        with monitored(Monitor(channel.progress)):
            return encode(("result", target(*arguments, **options)))
    except Error as error:
        return encode(("error", (_portable(error), "")))
    except MemoryError:
        return encode(("error", (Error("There is not enough memory for this."), "")))
    except Exception as error:
        failure = Error(f"{type(error).__name__}: {error}")
        return encode(("error", (failure, traceback.format_exc())))


def _portable(error: Error) -> Error:
    """The error itself if it survives pickling, which one with extra arguments does not."""
    try:
        if str(pickle.loads(encode(error))) == str(error):
            return error
    except Exception:
        pass
    return Error(str(error))
