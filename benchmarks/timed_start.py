"""Starts the editor as `onnxsmith FILE` does, and prints the clock when the graph is painted.

It prints it again with every module expanded. Nothing is imported ahead of the program itself.
"""

import os
import sys
import time

from onnxsmith import cli
from onnxsmith.ui import launch


def watch():
    from PySide6.QtCore import QEventLoop
    from PySide6.QtWidgets import QApplication

    from onnxsmith.ui.window import Window

    window = next(each for each in QApplication.topLevelWidgets() if isinstance(each, Window))

    def painted():
        while not (window.current and window.page.is_drawn and window.windowHandle().isExposed()):
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        QApplication.processEvents()
        window.page.canvas.repaint()
        return time.monotonic()

    opened = painted()
    window.commands["modules.expand_all"].trigger()
    print(opened, painted(), flush=True)
    os._exit(0)  # or the next start would resume this view


def import_qt(plain=launch._import_qt):
    plain()
    from PySide6.QtWidgets import QApplication

    QApplication.exec = staticmethod(watch)


launch._import_qt = import_qt
cli.main(sys.argv[1:])
