"""Runs Python's cycle collector on the window's thread only.

Left alone, it runs on whichever thread allocates, and a widget that is freed on another thread
takes the process down. A full collection of a 100,000-node model would also stall the window.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 500
_BURST_LIMIT = 200_000  # more new objects in one burst are a large model's, not garbage
_BURSTING = 20_000  # new objects in one interval


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._burst = 0
        gc.disable()
        gc.freeze()
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        young, middle, old = gc.get_count()
        self._burst = self._burst + young if young > _BURSTING else 0
        if self._burst > _BURST_LIMIT:
            gc.freeze()
        elif young > 700:
            gc.collect(2 if old > 10 else 1 if middle > 10 else 0)

    def sweep(self) -> None:
        """Free what a closed document left behind, frozen or not."""
        gc.unfreeze()
        gc.collect()
        gc.freeze()
