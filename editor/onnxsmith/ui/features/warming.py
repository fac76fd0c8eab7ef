"""While the window waits for a model, it builds the panels that the first one would wait for."""

from PySide6.QtCore import QTimer

from onnxsmith.ui.window import Window

_IDLE_MS = 700


def install(window: Window) -> None:
    def build_panels() -> None:
        if window.current is None and not window.filing.opening:
            for dock in window.docks.values():
                dock.prepare()

    QTimer.singleShot(_IDLE_MS, window, build_panels)
