"""Remembers the window's place and size, and which panels are open and how large."""

from PySide6.QtCore import QByteArray

from onnxsmith.ui.settings import settings
from onnxsmith.ui.window import Window


def remember_layout(window: Window) -> None:
    _restore(window)
    window.closing.connect(lambda: _store(window))


def _restore(window: Window) -> None:
    stored = settings()
    if isinstance(geometry := stored.value("layout/geometry"), QByteArray):
        window.restoreGeometry(geometry)  # Qt moves it onto a screen that is still there
    for side, dock in window.docks.items():
        if stored.contains(f"layout/{side}/open"):
            dock.set_wanted(str(stored.value(f"layout/{side}/open")).lower() == "true")
        if (size := str(stored.value(f"layout/{side}/size"))).isdecimal():
            dock.extent = min(int(size), 4000)
        if panel := dock.panels.get(str(stored.value(f"layout/{side}/panel"))):
            dock.tabs.setCurrentWidget(panel)


def _store(window: Window) -> None:
    stored = settings()
    stored.setValue("layout/geometry", window.saveGeometry())
    for side, dock in window.docks.items():
        current = (name for name, each in dock.panels.items() if each is dock.tabs.currentWidget())
        stored.setValue(f"layout/{side}/open", dock.wanted)
        stored.setValue(f"layout/{side}/size", dock.extent)
        stored.setValue(f"layout/{side}/panel", next(current, ""))
