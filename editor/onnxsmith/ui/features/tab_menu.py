"""The menu of a right click on a document's tab."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu

from onnxsmith.ui.document import Document
from onnxsmith.ui.window import Window


def install(window: Window) -> None:
    bar = window.tabs.tabBar()
    bar.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    bar.customContextMenuRequested.connect(partial(_show_menu, window))


def _show_menu(window: Window, at: QPoint) -> None:
    bar = window.tabs.tabBar()
    if (index := bar.tabAt(at)) < 0:
        return
    document, menu = window.documents[index], QMenu(window)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    menu.addAction("Close", partial(window.filing.close, document))
    others = menu.addAction("Close Others", partial(_close_others, window, document))
    others.setEnabled(bar.count() > 1)
    copy = menu.addAction(
        "Copy Path", lambda: QGuiApplication.clipboard().setText(str(document.file))
    )
    copy.setEnabled(document.file is not None)
    menu.popup(bar.mapToGlobal(at))


def _close_others(window: Window, kept: Document) -> None:
    """It stops at the first that the user does not let go."""
    for document in window.documents:
        if document is not kept and not window.filing.close(document):
            return
