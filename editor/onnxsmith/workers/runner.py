"""Blocking calls into warm worker processes.

`multiprocessing` is not used: its spawn method imports the caller's `__main__` again, which would
rerun a script that has no guard.
"""

import atexit
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, ParamSpec, TypeVar, cast

from onnxsmith.errors import Error, os_errors
from onnxsmith.progress import advance, checkpoint
from onnxsmith.workers.deferred_dtypes import defer_ml_dtypes
from onnxsmith.workers.frames import encode, read_frame, write_frame
from onnxsmith.workers.serving import WORKER_FLAG, import_modules

P = ParamSpec("P")
R = TypeVar("R")
_log = logging.getLogger(__name__)

# Set once a call has pickled its request, after which it hardly needs the GIL.
request_ready: ContextVar[threading.Event | None] = ContextVar("request ready", default=None)

_POLL = 0.05  # seconds between looks at whether the user has cancelled
_WINDOWS_FAULT = 0x8000_0000  # there, a process ends with the code of its exception
_WINDOWS_FAULTS = {
    0xC000_0005: "access violation",
    0xC000_0017: "out of memory",
    0xC000_001D: "illegal instruction",
    0xC000_0094: "integer division by zero",
    0xC000_00FD: "stack overflow",
    0xC000_0374: "heap corruption",
    0xC000_0409: "aborted",
}
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; from onnxsmith.workers.serving import serve; serve()"
)


class WorkerCrashed(Error):
    """A worker process ended in the middle of a call."""


class WorkerStopped(WorkerCrashed):
    """It was ended on purpose, from another thread."""


class Worker:
    """One process, started on first use and again after it has ended. Calls take turns."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._turn = threading.Lock()
        self._state = threading.Lock()
        self._process: _Process | None = None

    def call(self, target: Callable[P, R], /, *arguments: P.args, **options: P.kwargs) -> R:
        """Run a module's function, or a `WorkerModule`'s, in the process and return its result.

        Arguments and result are pickled. The function's progress reaches this thread's monitor,
        and cancelling ends the process. Whatever it raises arrives as an `Error`.
        """
        request = encode((target, arguments, options))
        if ready := request_ready.get():
            ready.set()
        with self._my_turn():
            process = self._running()
            try:
                process.send(request)
                del request
                kind, value = self._wait(process)
            except BaseException:
                self.stop()
                raise
        if kind == "result":
            return cast("R", value)
        error, trace = value
        if trace:
            _log.debug("%s failed in the %s worker:\n%s", target, self.name, trace)
        raise error

    def start(self, *modules: str) -> None:
        """Start the process, unless it is running, and have it import these. This does not wait."""
        self._running(modules)

    def stop(self) -> None:
        """End the process and free its memory. A call in progress raises `WorkerStopped`."""
        with self._state:
            process, self._process = self._process, None
        if process is not None:
            process.end()

    def stop_when_idle(self) -> None:
        """Free its memory, after any call that another thread has in progress."""
        with self._my_turn():
            self.stop()

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.popen.pid if process and process.alive else None

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        checkpoint()
        while not self._turn.acquire(timeout=_POLL):
            checkpoint()
        try:
            yield
        finally:
            self._turn.release()

    def _running(self, modules: Sequence[str] = ()) -> "_Process":
        with self._state:
            if self._process is not None and not self._process.alive:
                self._process.end()
                self._process = None
            if self._process is None:
                self._process = _Process()
                if self.name == "analysis":
                    self._process.send(encode((defer_ml_dtypes, (), None)))
                if modules:
                    self._process.send(encode((import_modules, modules, None)))
            return self._process

    def _wait(self, process: "_Process") -> tuple[str, Any]:
        while True:
            checkpoint()
            try:
                reply = process.replies.get(timeout=_POLL)
            except queue.Empty:
                continue
            if reply is None and process is not self._process:
                raise WorkerStopped(f"The {self.name} process was stopped.")
            if reply is None:
                raise WorkerCrashed(f"The {self.name} process stopped: {process.cause_of_end()}")
            kind, value = pickle.loads(reply)
            if kind != "progress":
                return kind, value
            label, fraction = value
            advance(label, fraction or 0, 0 if fraction is None else 1)


class _Process:
    def __init__(self) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW
        with os_errors("start a worker process"):
            self._printed = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
            self.popen = subprocess.Popen(
                _command(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._printed,
                creationflags=flags,
            )
        self.replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(self.popen.stdout,), daemon=True).start()

    @property
    def alive(self) -> bool:
        return self.popen.poll() is None

    def send(self, request: bytes) -> None:
        assert self.popen.stdin is not None
        with suppress(OSError, ValueError):  # the listener reports that the process has gone
            write_frame(self.popen.stdin, request)

    def end(self) -> None:
        self.popen.kill()
        self.popen.wait()
        assert self.popen.stdin is not None
        with suppress(OSError):
            self.popen.stdin.close()
        self._printed.close()

    def cause_of_end(self) -> str:
        status = self.popen.wait()
        if status >= _WINDOWS_FAULT:
            cause = f"it crashed ({_WINDOWS_FAULTS.get(status, f'exception 0x{status:X}')})."
        elif status >= 0:
            cause = f"it ended with status {status}."
        elif status == -9:
            cause = "it was killed, perhaps for lack of memory."
        else:
            cause = f"it crashed ({signal.strsignal(-status) or f'signal {-status}'})."
        last = self._last_line()
        return f"{cause} Its last message: {last}" if last else cause

    def _last_line(self) -> str:
        try:
            self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - 500))
            lines = self._printed.read().decode(errors="replace").strip().splitlines()
        except (OSError, ValueError):
            return ""
        return lines[-1] if lines else ""

    def _listen(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while (reply := read_frame(stream)) is not None:
                self.replies.put(reply)
                del reply
        self.replies.put(None)


def _command() -> list[str]:
    if getattr(sys, "frozen", False):
        return [sys.executable, WORKER_FLAG]
    # The current folder may be a downloaded model's, so it is not searched for modules.
    return [sys.executable, "-P", "-c", _BOOTSTRAP, *(str(path) for path in sys.path if path)]


_workers: dict[str, Worker] = {}


def worker(name: str) -> Worker:
    """The shared worker of that name. Work that must not wait for other work takes its own name."""
    return _workers.get(name) or _workers.setdefault(name, Worker(name))


@atexit.register
def stop_workers() -> None:
    for each in list(_workers.values()):
        each.stop()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_workers.clear)  # the pipes belong to the parent
