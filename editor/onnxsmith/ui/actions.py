"""Actions as data. Menus, the toolbar and the command palette are views of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolBar

from onnxsmith.errors import Error
from onnxsmith.ui.document import Document, Selected
from onnxsmith.ui.icons import icon
from onnxsmith.ui.menus import MORE, context_submenu, order_in
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import tooltip

if TYPE_CHECKING:
    from onnxsmith.ui.window import Window

Condition = Callable[["Window"], bool]
Shortcut = str | QKeySequence.StandardKey
MENUS = ("File", "Edit", "View", "Transform", "Run", "Help")
_SHORT_MENU = 12


def always(window: Window) -> bool:
    return True


def when(condition: Callable[[Document], object]) -> Condition:
    """Enabled if a model is open and this holds for it."""
    return lambda window: window.current is not None and bool(condition(window.current))


has_document = when(lambda document: True)
has_nodes = when(lambda document: document.selection.nodes)
has_one_node = when(lambda document: len(document.selection.nodes) == 1)
has_selection = when(lambda document: document.selection != Selected())


class Action(NamedTuple):
    id: str
    title: str
    run: Callable[[Window], object]  # may raise `Error`, which is shown
    menu: str = ""  # a path such as "File" or "Transform/Shapes"
    order: int = 500  # within its menu; a separator stands between hundreds
    shortcuts: tuple[Shortcut, ...] = ()
    enabled: Condition = has_document
    checked: Condition | None = None
    help: str = ""
    icon: str = ""  # with one, it is on the toolbar too
    context: Condition | None = None  # when the canvas's context menu offers it
    canvas_only: bool = False  # its shortcut works only while the canvas has the focus


class Actions(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self._entries: dict[str, tuple[Action, QAction]] = {}
        self._menus: dict[str, QMenu] = {}
        self._submenu_orders: dict[str, int] = {}
        self._providers: list[Callable[[], None]] = []
        self._stale = set(MENUS)
        for title in MENUS:
            menu = self._menus[title] = window.menuBar().addMenu(f"&{title}")
            menu.aboutToShow.connect(lambda title=title: self.menu(title))
        self.toolbar = QToolBar("Toolbar", window, movable=False)
        self.toolbar.setObjectName("toolbar")
        self.toolbar.setIconSize(QSize(18, 18))
        window.addToolBar(self.toolbar)
        themes().changed.connect(self.fill_toolbar)

    def add(self, *actions: Action) -> None:
        for action in actions:
            made = QAction(action.title, self, checkable=action.checked is not None)
            made.setObjectName(action.id)
            bound = {k.toString(): k for each in action.shortcuts for k in _sequences(each)}
            made.setShortcuts(list(bound.values()))  # a repeated one would be ambiguous
            made.setStatusTip(action.help)
            made.setIconVisibleInMenu(False)
            made.triggered.connect(lambda _=False, action=action: self._run(action))
            if action.canvas_only:
                made.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            (self._window.tabs if action.canvas_only else self._window).addAction(made)
            self._entries[action.id] = action, made
            self._stale.add(action.menu.partition("/")[0])

    def add_later(self, provider: Callable[[], None]) -> None:
        """For actions that are slow to list: `provider` adds them when they are first needed."""
        self._providers.append(provider)

    def submenu(self, path: str, order: int = 500) -> QMenu:
        """A submenu, to place it or to fill it by hand."""
        self._submenu_orders[path] = order
        if path not in self._menus:
            self._menus[path] = QMenu(path.rpartition("/")[2], self._window)
        return self._menus[path]

    def all(self) -> list[tuple[Action, QAction]]:
        while self._providers:
            self._providers.pop(0)()
        self.refresh()
        return sorted(self._entries.values(), key=lambda entry: _rank(entry[0]))

    def __getitem__(self, action_id: str) -> QAction:
        if action_id in self._entries:
            self.refresh()
        else:
            self.all()
        return self._entries[action_id][1]

    def __contains__(self, action_id: str) -> bool:
        return action_id in self._entries

    def _run(self, action: Action) -> None:
        try:
            if action.enabled(self._window):
                action.run(self._window)
        except Error as error:
            self._window.show_error(error)
        self.refresh()

    def refresh(self) -> None:
        for action, made in self._entries.values():
            made.setEnabled(action.enabled(self._window))
            if action.checked is not None:
                made.setChecked(action.checked(self._window))

    def menu(self, title: str) -> QMenu:
        """A menu of the bar, filled and up to date."""
        if title == "Transform":
            self.all()
        self.refresh()
        if title in self._stale:
            self._stale.discard(title)
            self._fill(title)
        return self._menus[title]

    def fill_submenu(self, path: str) -> None:
        """For a submenu whose actions come from `add_later`, as it opens."""
        self.all()
        self._fill(path)

    def fill_menus(self) -> None:
        """A native menu bar hides a menu that is empty."""
        for title in MENUS:
            self._fill(title)

    def _fill(self, path: str) -> None:
        listed = list(self._entries.values())
        items = [(a.order, a.title, made) for a, made in listed if a.menu == path]
        paths = {action.menu for action, _ in listed} | self._submenu_orders.keys()
        inner = {
            each[len(path) + 1 :].partition("/")[0] for each in paths if each.startswith(f"{path}/")
        }
        for title in inner:
            child = f"{path}/{title}"
            order = self._submenu_orders.get(child, order_in(path, title, 500))
            items.append((order, title, self.submenu(child, order).menuAction()))
            self._fill(child)
        if items:
            items.sort(key=lambda item: item[:2])
            _fill_grouped(self._menus[path], [(order // 100, made) for order, _, made in items])

    def fill_toolbar(self) -> None:
        entries = sorted(self._entries.values(), key=lambda entry: _rank(entry[0]))
        shown = [(action, made) for action, made in entries if action.icon]
        for action, made in shown:
            made.setIcon(icon(action.icon))
            keys = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            made.setToolTip(tooltip(action.title.rstrip("…") + f" ({keys})" * bool(keys)))
        _fill_grouped(self.toolbar, [(_rank(action)[0], made) for action, made in shown])

    def context_menu(self) -> QMenu:
        """What can be done with the current selection. A long menu folds its rarer items away."""
        menu = QMenu(self._window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        offered = [
            (action, made)
            for action, made in self.all()
            if action.context and made.isEnabled() and action.context(self._window)
        ]
        folded: dict[str, list[QAction]] = {}
        items: list[tuple[object, QAction]] = []
        for action, made in offered:
            title = context_submenu(action.id, action.menu) if len(offered) > _SHORT_MENU else ""
            if title:
                folded.setdefault(title, []).append(made)
            else:
                items.append((action.order // 100 if action.menu == "Edit" else "view", made))
        for title in sorted(folded, key=lambda title: title == MORE):
            if len(folded[title]) == 1:
                items.append((None, folded[title][0]))
            else:
                submenu = QMenu(title, menu)
                submenu.addActions(folded[title])
                items.append((None, submenu.menuAction()))
        _fill_grouped(menu, items)
        return menu


def _rank(action: Action) -> tuple[int, int, str]:
    top = action.menu.partition("/")[0]
    return MENUS.index(top) if top in MENUS else len(MENUS), action.order, action.title


def _sequences(shortcut: Shortcut) -> list[QKeySequence]:
    if isinstance(shortcut, str):
        return [QKeySequence(shortcut)]
    return QKeySequence.keyBindings(shortcut)


def _fill_grouped(target: QMenu | QToolBar, items: Sequence[tuple[object, QAction]]) -> None:
    for old in target.actions():  # not `clear`, after which PySide takes submenus for deleted
        target.removeAction(old)
    for index, (group, made) in enumerate(items):
        if index and group != items[index - 1][0]:
            target.addSeparator()
        target.addAction(made)
