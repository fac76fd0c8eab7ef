"""Work that would slow the start, done once the window has nothing else to do."""

from PySide6.QtCore import QTimer

from onnxsmith.ui.window import Window

_IDLE_MS = 1000


def use_idle_time(window: Window) -> None:
    timer = QTimer(window, singleShot=True, interval=_IDLE_MS)

    def start() -> None:
        if not window.jobs.running:  # else the end of a job starts the timer again
            window.jobs.changed.disconnect(timer.start)
            window.jobs.start("Preparing", _prepare, quiet=True)

    timer.timeout.connect(start)
    window.jobs.changed.connect(timer.start)
    timer.start()


def _prepare() -> None:
    from onnxsmith.transforms.registry import import_built_in
    from onnxsmith.workers.scratch import remove_abandoned

    import_built_in()  # or the first menu that lists the transforms would stall
    remove_abandoned()
