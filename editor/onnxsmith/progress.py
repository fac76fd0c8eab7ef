"""Progress and cancellation for slow work, without passing a handle through every call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event

from onnxsmith.errors import Cancelled

Listener = Callable[[str, float | None], None]


@dataclass
class Monitor:
    """Hears of progress (a label, and a fraction if one is known) and can stop the work."""

    listener: Listener | None = None
    cancelled: Event = field(default_factory=Event)


_monitor: ContextVar[Monitor | None] = ContextVar("monitor", default=None)


@contextmanager
def monitored(monitor: Monitor | None) -> Iterator[None]:
    """Send this thread's progress to `monitor`. With None, work is silent and runs to its end."""
    token = _monitor.set(monitor)
    try:
        yield
    finally:
        _monitor.reset(token)


def checkpoint() -> None:
    """Raise `Cancelled` if the user has asked to stop."""
    monitor = _monitor.get()
    if monitor is not None and monitor.cancelled.is_set():
        raise Cancelled


def advance(label: str, done: float = 0, total: float = 0) -> None:
    """Say how far the work is. This is also a checkpoint."""
    checkpoint()
    monitor = _monitor.get()
    if monitor is not None and monitor.listener is not None:
        monitor.listener(label, min(done / total, 1.0) if total else None)


@contextmanager
def phase(label: str, done: float = 0, total: float = 0) -> Iterator[None]:
    """Report one step of a longer job, and hide the progress of its parts. It can be cancelled."""
    advance(label, done, total)
    monitor = _monitor.get()
    with monitored(monitor and Monitor(None, monitor.cancelled)):
        yield
