"""Turns an exception that nobody expected into a short message and an entry in the log."""

import sys
import threading
import time
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal

from onnxsmith.errors import Cancelled, Error
from onnxsmith.fault_log import details_of, log_fault, summary_of
from onnxsmith.ui.window import Window

_REPEAT_SECONDS = 2  # a fault in painting comes again with each frame


class FaultReporter(QObject):
    """A transform commits only when it has ended well, so a fault in one changes nothing."""

    _raised = Signal(object)

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._last = ("", 0.0)
        self._raised.connect(self._show, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = self._hear
        threading.excepthook = lambda raised: self._raised.emit(raised.exc_value)

    def _hear(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        try:
            self._raised.emit(error)
        except RuntimeError:  # the window has gone
            log_fault(error)

    def _show(self, error: BaseException | None) -> None:
        if isinstance(error, Error) and not isinstance(error, Cancelled):
            self._window.show_error(error)
        elif error is not None and not isinstance(error, Cancelled | KeyboardInterrupt):
            details, (previous, then) = details_of(error), self._last
            self._last = details, time.monotonic()
            if details != previous or time.monotonic() - then > _REPEAT_SECONDS:
                self._report(error, details, log_fault(error))

    def _report(self, error: BaseException, details: str, log: Path | None) -> None:
        from onnxsmith.ui.dialogs.text_dialog import TextDialog

        where = f"This is also in the log, {log}." if log else "The log could not be written."
        self._window.say(
            f"A fault in onnxsmith stopped that action. Your work is intact. ({summary_of(error)})",
            "error",
            {"Details": lambda: TextDialog(self._window, "Details", where, details).show()},
        )
