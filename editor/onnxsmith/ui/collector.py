"""Runs Python's cycle collector on the window's thread only.

Left alone, it runs on whichever thread allocates, and a widget that is freed on another thread
takes the process down. A full collection of a 100,000-node model would also stall the window.
"""

import gc

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 500
_YOUNG_LIMIT = 200_000  # more new objects than this are a model being loaded, not garbage


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        gc.freeze()
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        young, middle, old = gc.get_count()
        if young > _YOUNG_LIMIT:
            gc.freeze()
        elif young > 700:
            gc.collect(2 if old > 10 else 1 if middle > 10 else 0)

    def sweep(self) -> None:
        """Free what a closed document left behind, frozen or not."""
        gc.unfreeze()
        gc.collect()
        gc.freeze()
