"""The main window: tabs, docks, the banner and drops. All that it can do comes from `features`."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QTabWidget, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.ui import features
from onnxsmith.ui.actions import Action, Actions
from onnxsmith.ui.banner import Banner, Buttons
from onnxsmith.ui.canvas import CanvasPage
from onnxsmith.ui.changes.links import locate
from onnxsmith.ui.docks import Dock, Panel, Side
from onnxsmith.ui.document import Document
from onnxsmith.ui.drop_highlight import DropHighlight
from onnxsmith.ui.filing import Filing
from onnxsmith.ui.jobs import Jobs
from onnxsmith.ui.welcome import Welcome
from onnxsmith.ui.widgets import menu_text, resize_within_screen, tooltip

if TYPE_CHECKING:
    from onnxsmith.transforms import Transform

_SIDES: tuple[Side, ...] = ("left", "right", "bottom")
_ANNOUNCED_MS = 6000
_WIDEST_TAB = 280


class Window(QMainWindow):
    document_opening = Signal(object)  # before it has a page
    document_opened = Signal(object)
    document_closing = Signal(object)  # while it still has its page
    document_closed = Signal(object)
    current_changed = Signal(object)  # the document in front, or None
    # These follow whichever document is in front, and also fire when another comes to the front.
    model_changed = Signal()
    selection_changed = Signal()
    closing = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.jobs = Jobs(self)
        self.jobs.failed.connect(self.show_error)
        self.filing = Filing(self)
        # Each may take a dropped file before it is opened as a model, and says whether it did.
        self.drop_handlers: list[Callable[[Path], bool]] = []
        # Dialogs that stand in for the generated one, by transform name.
        self.transform_dialogs: dict[str, Callable[[Window, Transform[...]], object]] = {}
        self._pages: dict[Document, CanvasPage] = {}
        self.current: Document | None = None
        self.setCentralWidget(centre := QWidget())
        self.banner = Banner(centre, self._link_to)
        self.drop_highlight = DropHighlight(centre)
        self.tabs = QTabWidget(documentMode=True, tabsClosable=True, movable=True)
        self.tabs.setElideMode(Qt.TextElideMode.ElideNone)  # they scroll, and stay readable
        self.tabs.setUsesScrollButtons(True)
        self.commands = Actions(self)
        self.commands.submenu("View/Panels", 800)
        self.welcome = Welcome(self)
        self._lay_out(centre)
        self.docks = {side: Dock(self, side) for side in _SIDES}
        self.tabs.currentChanged.connect(self._bring_to_front)
        self.tabs.tabCloseRequested.connect(lambda index: self.filing.close(self.documents[index]))
        for module in pkgutil.iter_modules(features.__path__):
            import_module(f"{features.__name__}.{module.name}").install(self)
        self.commands.fill_menus()
        self.commands.fill_toolbar()
        self._refresh()

    def _lay_out(self, centre: QWidget) -> None:
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        # Not a stack, in which the hidden welcome page would keep its room from the panels.
        column.addWidget(self.welcome, 1)
        column.addWidget(self.tabs, 1)
        self.tabs.hide()
        self.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        resize_within_screen(self, 1500, 950)

    # Documents

    @property
    def documents(self) -> list[Document]:
        """In the order of their tabs."""
        return sorted(self._pages, key=lambda each: self.tabs.indexOf(self._pages[each]))

    @property
    def document(self) -> Document:
        """The one in front, for actions that are enabled only with one."""
        if self.current is None:
            raise Error("Open a model first.")
        return self.current

    @property
    def page(self) -> CanvasPage:
        return self._pages[self.document]

    def page_of(self, document: Document) -> CanvasPage:
        return self._pages[document]

    def add_document(self, document: Document) -> None:
        self.document_opening.emit(document)
        page = self._pages[document] = CanvasPage(document)
        page.context_menu_requested.connect(lambda at: self.commands.context_menu().popup(at))
        document.failed.connect(self.show_error)
        document.state_changed.connect(self._refresh)
        document.stepped.connect(self.commands.refresh)
        document.selection_changed.connect(self.commands.refresh)
        self.document_opened.emit(document)
        self.tabs.addTab(page, "")
        self.show_document(document)

    def show_document(self, document: Document) -> None:
        self.tabs.setCurrentWidget(self._pages[document])
        self._pages[document].setFocus()

    def reveal(self, document: Document, graph: int, at: int | str) -> None:
        """Bring a document to the front, at a node's id or a value's name."""
        self.show_document(document)
        document.reveal(graph, *(([at], None) if isinstance(at, int) else ((), at)))

    def _link_to(self, name: str) -> Callable[[], None] | None:
        document = self.current
        place = locate(document.scopes, name) if document else None
        return partial(self.reveal, document, *place) if document and place else None

    def remove_document(self, document: Document) -> None:
        """Without asking; `filing.close` asks."""
        self.document_closing.emit(document)
        page = self._pages.pop(document)
        self.tabs.removeTab(self.tabs.indexOf(page))
        self._refresh()  # another tab may have shared its title
        self.document_closed.emit(document)
        document.undo_stack.blockSignals(True)
        page.deleteLater()
        document.deleteLater()

    def _bring_to_front(self) -> None:
        front = self.tabs.currentWidget()
        document = next((each for each, page in self._pages.items() if page is front), None)
        if document is self.current:
            return
        if self.current is not None:
            self.current.changed.disconnect(self._relay_change)
            self.current.selection_changed.disconnect(self.selection_changed)
            self.banner.dismiss()
        self.current = document
        if document is not None:
            document.changed.connect(self._relay_change)
            document.selection_changed.connect(self.selection_changed)
        # The welcome page never shows together with the docks: the window would grow to hold both.
        if document is not None:
            self.welcome.hide()
        self.tabs.setVisible(document is not None)
        for dock in self.docks.values():
            dock.set_allowed(document is not None)
        self.welcome.setVisible(document is None)
        self._refresh()
        self.current_changed.emit(document)
        self.model_changed.emit()
        self.selection_changed.emit()

    def _relay_change(self) -> None:
        if self.banner.about_model:
            self.banner.dismiss()
        self.statusBar().clearMessage()
        self.model_changed.emit()

    def _refresh(self) -> None:
        titles = [each.title for each in self._pages]
        for document, page in self._pages.items():
            index, path = self.tabs.indexOf(page), document.file
            title = document.title
            if path and titles.count(title) > 1:
                title = f"{path.parent.name}/{title}"
            title = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, _WIDEST_TAB)
            self.tabs.setTabText(index, menu_text(title) + " •" * document.modified)
            self.tabs.setTabToolTip(index, tooltip(str(path or "Not saved yet")))
        self.setWindowTitle(f"{self.current.title}[*] – onnxsmith" if self.current else "onnxsmith")
        self.setWindowModified(self.current is not None and self.current.modified)
        self.commands.refresh()

    # Panels and messages

    def add_panel(self, panel: Panel) -> None:
        """Also gives it an item in View > Panels."""
        dock = self.docks[panel.side]
        dock.add(panel)
        self.commands.add(
            Action(
                f"panel.{panel.id}",
                panel.title,
                lambda _: dock.set_wanted(False) if dock.shows(panel.id) else dock.open(panel.id),
                menu="View/Panels",
                order=100 * _SIDES.index(panel.side) + panel.order,
                shortcuts=(panel.shortcut,) if panel.shortcut else (),
                checked=lambda _: dock.shows(panel.id),
            )
        )

    def show_panel(self, panel_id: str) -> QWidget:
        return next(dock for dock in self.docks.values() if panel_id in dock.panels).open(panel_id)

    def say(self, text: str, level: str = "info", buttons: Buttons | None = None) -> None:
        self.banner.say(text, level, buttons)

    def report(self, text: str, level: str = "info", buttons: Buttons | None = None) -> None:
        """Say something of the model in front as it is now: an undo or an edit takes it down."""
        self.banner.say(text, level, buttons)
        self.banner.about_model = True

    def announce(self, text: str) -> None:
        """For a few seconds in the status bar, or until the model changes."""
        self.statusBar().showMessage(shown(text), _ANNOUNCED_MS)

    def show_error(self, error: Error) -> None:
        self.say(str(error), "error")

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event.mimeData()):
            accept_as_copy(event)
            self._highlight_drop(True)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        accept_as_copy(event)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._highlight_drop(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self._highlight_drop(False)
        accept_as_copy(event)
        self.filing.take_drop(dropped_paths(event.mimeData()))

    def _highlight_drop(self, active: bool) -> None:
        self.welcome.set_highlighted(active)
        self.drop_highlight.set_active(active and self.current is not None)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.filing.may_quit():
            self.closing.emit()
            self.jobs.shut_down()
        else:
            event.ignore()


def accept_as_copy(event: QDropEvent) -> None:
    """A move would tell the file manager to delete the file. X11 settles that before the drop."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()


def dropped_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
