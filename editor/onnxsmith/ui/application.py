"""The running program: the Qt application around the window."""

import signal
import sys
from pathlib import Path

from PySide6.QtCore import QBuffer, QEventLoop, QTimer
from PySide6.QtGui import QIcon, QImage, QImageWriter
from PySide6.QtWidgets import QApplication

from onnxsmith.errors import Error
from onnxsmith.formats import open_model
from onnxsmith.formats.atomic import atomic_file, check_target
from onnxsmith.resources import resource
from onnxsmith.ui.collector import Collector
from onnxsmith.ui.document import Document
from onnxsmith.ui.settings import REUSE_WINDOW, settings
from onnxsmith.ui.theme import STYLE, set_theme, themes
from onnxsmith.ui.window import Window
from onnxsmith.version import __version__

SCREENSHOT_SIZE = 1600, 1000


def start_application(theme: str | None) -> tuple[QApplication, Collector]:
    app = QApplication.instance()
    if not isinstance(app, QApplication):
        app = QApplication(["onnxsmith", "-style", STYLE])  # quicker than `setStyle`
        themes().has_style = True
    app.setApplicationName("onnxsmith")
    app.setApplicationVersion(__version__)
    # The window's thread gives way at every call into Qt, and waits this long to get back.
    sys.setswitchinterval(0.0005)
    set_theme(theme or str(settings().value("theme", "system")))
    return app, Collector(app)


def run(files: list[Path], theme: str | None, *, new_window: bool) -> int:
    from onnxsmith.ui.desktop.faults import FaultReporter
    from onnxsmith.ui.desktop.idle import use_idle_time
    from onnxsmith.ui.desktop.instance import Reception, hand_over
    from onnxsmith.ui.desktop.layout_memory import remember_layout
    from onnxsmith.ui.desktop.recovery import Recovery
    from onnxsmith.ui.desktop.view_memory import ViewMemory

    app, collector = start_application(theme)
    if files and not new_window and REUSE_WINDOW.get() and hand_over(files):
        return 0
    app.setDesktopFileName("onnxsmith")
    app.setWindowIcon(QIcon(str(resource("desktop", "onnxsmith.svg"))))
    window = Window()
    FaultReporter(window)
    Reception(window, app)
    recovery = Recovery(window)
    remember_layout(window)
    views = ViewMemory(window)
    window.document_closed.connect(lambda: QTimer.singleShot(1000, collector.sweep))
    signal.signal(signal.SIGINT, lambda *_: window.close())
    window.filing.open(*([] if new_window else views.last_tabs()), *files)
    window.show()
    recovery.offer()
    use_idle_time(window)
    return app.exec()


def take_screenshot(files: list[Path], target: Path, theme: str | None) -> None:
    check_target(target)
    app, _ = start_application(theme)
    models = [open_model(path) for path in files]
    window = Window()
    window.setFixedSize(*SCREENSHOT_SIZE)
    for opened in models:
        window.add_document(Document(opened.model, window.jobs, path=opened.path, form=opened.form))
    window.show()
    app.processEvents()
    while window.current is not None and not window.page.is_drawn:
        if window.banner.level == "error" and window.banner.text:
            raise Error(window.banner.text)
        app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    with atomic_file(target) as file:
        file.write(_encoded(window.grab().toImage(), target.suffix.lower()))
    window.close()


def _encoded(picture: QImage, suffix: str) -> bytes:
    content = QBuffer()
    writer = QImageWriter(content, b"jpeg" if suffix in (".jpg", ".jpeg") else b"png")
    writer.setQuality(80)  # for a PNG, light compression: a third quicker and 5% larger
    writer.write(picture)
    return bytes(content.data().data())
