"""Work that would slow the start, done once the window has nothing else to do."""

from PySide6.QtCore import QTimer

from onnxsmith.ui.window import Window

_POLL_MS = 1000


def use_idle_time(window: Window) -> None:
    timer = QTimer(window, interval=_POLL_MS)

    def start() -> None:
        if not window.jobs.running:
            timer.stop()
            window.jobs.start("Preparing", _prepare, quiet=True)

    timer.timeout.connect(start)
    timer.start()


def _prepare() -> None:
    from onnxsmith.transforms import registry
    from onnxsmith.workers.scratch import remove_abandoned

    remove_abandoned()
    registry.import_built_in()  # or the first menu that lists the transforms would stall
