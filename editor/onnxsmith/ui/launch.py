"""Starts the window. Qt is imported only once it is known to be able to start.

Two thirds of a start are imports, so what the first paint does not need is imported where it is
used. That includes Qt's classes with many enums, which PySide builds on the first access.
"""

import builtins
import gc
from importlib import import_module
from pathlib import Path

from onnxsmith.ui.preflight import prepare_qt


def launch(
    files: list[Path], screenshot: Path | None, theme: str | None, *, new_window: bool = False
) -> int:
    prepare_qt(needs_display=screenshot is None)
    gc.disable()  # collecting slows the imports by a tenth; `Collector` takes over after them
    _import_qt()
    from onnxsmith.ui import application

    if screenshot is not None:
        application.take_screenshot(files, screenshot, theme)
        return 0
    return application.run(files, theme, new_window=new_window)


def _import_qt() -> None:
    """Without the hook for `__feature__`, which reads the source of every later import."""
    plain = builtins.__import__
    import_module("PySide6.QtCore")
    builtins.__import__ = plain
