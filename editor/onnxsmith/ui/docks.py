"""The three docked areas. Each holds its panels as tabs, and builds one when it is first shown."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.ui.icons import icon
from onnxsmith.ui.theme import themes

Side = Literal["left", "right", "bottom"]
_AREAS: dict[Side, tuple[Qt.DockWidgetArea, int]] = {
    "left": (Qt.DockWidgetArea.LeftDockWidgetArea, 240),
    "right": (Qt.DockWidgetArea.RightDockWidgetArea, 370),
    "bottom": (Qt.DockWidgetArea.BottomDockWidgetArea, 260),
}


class Panel(NamedTuple):
    id: str
    title: str
    side: Side
    make: Callable[[], QWidget]
    order: int = 50
    shortcut: str = ""


class _LazyPanel(QWidget):
    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self.panel = panel
        self._content: QWidget | None = None
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        if panel.side == "bottom":
            self.setMinimumWidth(1)  # or Qt lays a panel that wants more over the inspector

    def content(self) -> QWidget:
        if self._content is None:
            self._content = self.panel.make()
            self._column.addWidget(self._content)
        return self._content

    def showEvent(self, event: QShowEvent) -> None:
        self.content().show()


class Dock(QDockWidget):
    toggled = Signal()

    def __init__(self, window: QMainWindow, side: Side) -> None:
        super().__init__(f"{side.capitalize()} panels", window)
        self.setObjectName(side)
        self._window, self._side = window, side
        self.wanted = side != "bottom"  # shown whenever a model is open
        self._allowed = self._sized = False
        self.extent = _AREAS[side][1]  # its width, or at the bottom its height
        self.panels: dict[str, _LazyPanel] = {}
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.currentChanged.connect(self.toggled)
        self._close = QToolButton()
        self._close.setAccessibleName(f"Hide the {side} panels")
        self._close.setToolTip("Hide")
        self._close.clicked.connect(lambda: self.set_wanted(False))
        self.tabs.setCornerWidget(self._close)
        self.setWidget(self.tabs)
        self.setTitleBarWidget(QWidget())
        self.setFeatures(QDockWidget.DockWidgetFeature.NoDockWidgetFeatures)
        window.addDockWidget(_AREAS[side][0], self)
        self.hide()
        self._paint_icon()
        themes().changed.connect(self._paint_icon)

    def _paint_icon(self) -> None:
        self._close.setIcon(icon("close"))

    def add(self, panel: Panel) -> None:
        index = sum(each.panel.order <= panel.order for each in self.panels.values())
        lazy = self.panels[panel.id] = _LazyPanel(panel)
        self.tabs.insertTab(index, lazy, panel.title)
        if not self.isVisible():
            self.tabs.setCurrentIndex(0)

    def set_wanted(self, wanted: bool) -> None:
        self.wanted = wanted
        self.set_allowed(self._allowed)

    def set_allowed(self, allowed: bool) -> None:
        self._allowed = allowed
        self.setVisible(self.wanted and allowed and bool(self.panels))
        if not self.isHidden() and not self._sized:
            self._sized = True
            across = (
                Qt.Orientation.Vertical if self._side == "bottom" else Qt.Orientation.Horizontal
            )
            bottom = self._side == "bottom"
            room = self._window.height() * 2 // 5 if bottom else self._window.width() * 3 // 10
            self._window.resizeDocks([self], [min(self.extent, room)], across)
        self.toggled.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._sized and self.isVisible():
            self.extent = self.height() if self._side == "bottom" else self.width()

    def take_focus(self) -> None:
        lazy = self.tabs.currentWidget()
        if isinstance(lazy, _LazyPanel):
            lazy.content().setFocus(Qt.FocusReason.TabFocusReason)

    def prepare(self) -> None:
        """Build the panel that will be shown first."""
        if self.wanted and isinstance(lazy := self.tabs.currentWidget(), _LazyPanel):
            lazy.content()

    def shows(self, panel_id: str) -> bool:
        return self.wanted and self.tabs.currentWidget() is self.panels[panel_id]

    def open(self, panel_id: str) -> QWidget:
        self.tabs.setCurrentWidget(self.panels[panel_id])
        self.set_wanted(True)
        return self.panels[panel_id].content()
