"""While the window waits for a model, it prepares the panels and the analysis of the first."""

from PySide6.QtCore import QTimer

from onnxsmith.ui.problems.live import warm_up
from onnxsmith.ui.window import Window

_IDLE_MS = 700


def install(window: Window) -> None:
    def prepare() -> None:
        if window.current is None and not window.filing.opening:
            for dock in window.docks.values():
                dock.prepare()
            window.jobs.start("Starting the analysis", warm_up, failed=lambda _: None, quiet=True)

    QTimer.singleShot(_IDLE_MS, window, prepare)
