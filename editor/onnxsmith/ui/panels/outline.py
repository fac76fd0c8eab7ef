"""The modules and nodes of the graph on the canvas, and the model's functions, as a tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from PySide6.QtCore import QItemSelectionModel, QRectF, Qt, QTimer
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFocusEvent,
    QIcon,
    QKeyEvent,
    QPainter,
    QPen,
    QPixmap,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QFrame,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)
from shiboken6 import invalidate, isValid

from onnxsmith.layout.diagram import Diagram, Options
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Box, Item, Module, Origin, Role, ancestors, lineage
from onnxsmith.layout.module_text import holds_inputs, title, totals
from onnxsmith.layout.short_text import clipped
from onnxsmith.model import Function
from onnxsmith.model.text import short_count
from onnxsmith.ui.canvas import keys, selecting
from onnxsmith.ui.canvas.canvas import Canvas
from onnxsmith.ui.canvas.marks import items_at
from onnxsmith.ui.canvas.style import Colours, colours_of
from onnxsmith.ui.document import Selected
from onnxsmith.ui.rows import Index
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import tooltip
from onnxsmith.ui.window import Window

Entry = Box | Function | tuple[Function, ...]
_COUNT_MARGIN = 6
_MOST_MARKED = 5000
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_FAMILIES = {Role.INPUT: Family.INPUT, Role.OUTPUT: Family.OUTPUT, Role.MISSING: Family.MISSING}


@dataclass
class _Branch:
    row: QTreeWidgetItem
    entry: Entry
    state: object = None
    """What its row was last written from."""
    children: list[_Branch] = field(default_factory=list)


class _CountedName(QStyledItemDelegate):
    """Draws the count beside the name. As a column it would take room from rows without one."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if count := index.sibling(index.row(), 1).data():
            metrics = option.fontMetrics
            room = option.rect.width() - option.decorationSize.width()
            room -= metrics.horizontalAdvance(count) + 2 * _COUNT_MARGIN
            option.text = metrics.elidedText(option.text, Qt.TextElideMode.ElideMiddle, room)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if count := index.sibling(index.row(), 1).data():
            painter.setPen(QColor(theme().muted))
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(option.rect.adjusted(0, 0, -_COUNT_MARGIN, 0), right, count)


class OutlinePanel(QTreeWidget):
    """Rows are made when their parent is opened, and kept through edits."""

    def __init__(self, window: Window) -> None:
        super().__init__(columnCount=2)
        self.setAccessibleName("Outline")
        self.setHeaderHidden(True)
        self.setIndentation(13)
        self.setUniformRowHeights(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setColumnHidden(1, True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setItemDelegate(_CountedName(self))
        self._window = window
        self._canvas: Canvas | None = None
        self._diagram: Diagram | None = None
        root = self.invisibleRootItem()
        self._root = _Branch(root, ())
        # PySide misses this item's end, and would mistake the next object at its address for it.
        self.destroyed.connect(lambda: invalidate(root))
        self._is_choosing = False
        self._opened: list[_Branch] = []
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._refresh)
        self.itemExpanded.connect(lambda row: self._fill(self._branch_of(row)))
        self.itemSelectionChanged.connect(self._choose)
        self.itemClicked.connect(self._choose)
        self.itemActivated.connect(self._open)
        window.current_changed.connect(self._attach)
        window.selection_changed.connect(self._follow_selection)
        themes().changed.connect(self._attach)
        self._attach()

    def _attach(self) -> None:
        if self._canvas is not None:
            self._canvas.controller.changed.disconnect(self._follow_scene)
        self._canvas = self._window.page.canvas if self._window.current else None
        if self._canvas is not None:
            self._canvas.controller.changed.connect(self._follow_scene)
        self._diagram = None
        self._opened.clear()
        self._empty(self._root)
        self._refresh()

    def _follow_scene(self) -> None:
        """The first rows come with the first picture. Those of an edit wait until it is whole."""
        if self._diagram is None:
            self._refresh()
        else:
            self._soon.start()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.addActions(self._window.tabs.actions())  # the shortcuts that need the canvas's focus
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Escape and Enter do what they do on the canvas."""
        canvas, row = self._canvas, self.currentItem()
        entry = self._branch_of(row).entry if row else None
        if canvas is not None and event.key() == Qt.Key.Key_Escape:
            keys.press(canvas, event)
        elif (
            event.key() in _ENTER and row and canvas and canvas.scene and isinstance(entry, Module)
        ):
            row.setExpanded(not row.isExpanded())
            if canvas.scene.diagram is self._diagram:
                canvas.set_expanded([entry], row.isExpanded())
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The canvas's menu, since a row selects there."""
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        row = self.itemAt(event.pos()) if by_mouse else self.currentItem()
        if row is not None and isinstance(self._branch_of(row).entry, Item | Module):
            if not row.isSelected():
                self.setCurrentItem(row)
            self._window.commands.context_menu().popup(event.globalPos())

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        scene = self._canvas.scene if self._canvas else None
        if scene is None or not self.isVisible():
            return
        diagram, old = scene.diagram, self._diagram
        if not diagram.grouped:
            # The modules help to find one's way even where the canvas does not draw them.
            grouped = Options(modules=True, fold_qdq=scene.options.fold_qdq)
            current = old and old.scope.graph is diagram.scope.graph and old.options == grouped
            diagram = old if old and current else Diagram(diagram.scope, grouped)
        self._diagram, self._root.entry = diagram, diagram.root
        self._fill(self._root)
        self._follow_selection()

    def _entries(self, entry: Entry) -> Sequence[Entry]:
        if not isinstance(entry, Module) or self._diagram is None:
            return entry if isinstance(entry, tuple) else ()
        diagram = self._diagram
        boxes = [c for c in entry.children if isinstance(c, Item) or diagram.summary(c).items]
        functions = diagram.scope.model.functions if entry.parent is None else ()
        return [*boxes, functions] if functions else boxes

    def _fill(self, branch: _Branch) -> None:
        entries = self._entries(branch.entry)
        new = [_key(each) for each in entries]
        old = [_key(child.entry) for child in branch.children]
        start = _common(old, new)
        kept = _common(old[start:][::-1], new[start:][::-1])
        was_choosing, self._is_choosing = self._is_choosing, True
        for index in reversed(range(start, len(old) - kept)):
            branch.row.takeChild(index)
        fresh = [_Branch(QTreeWidgetItem(), each) for each in entries[start : len(entries) - kept]]
        branch.children[start : len(old) - kept] = fresh
        for child, entry in zip(branch.children, entries, strict=True):
            child.entry = entry
            if child.state != (state := _state(entry)):
                child.state = state
                self._write(child.row, entry)
                if child.children:
                    self._fill(child)
            elif child.children and isinstance(entry, tuple):
                self._fill(child)
        branch.row.insertChildren(start, [each.row for each in fresh])
        self._is_choosing = was_choosing
        parts = [
            each for each in fresh if isinstance(each.entry, Module) and not each.entry.is_detail
        ]
        if branch is self._root and not old and len(parts) <= 2:
            for part in parts:
                part.row.setExpanded(True)

    def _empty(self, branch: _Branch) -> None:
        self._is_choosing = True
        branch.row.takeChildren()
        branch.children, self._is_choosing = [], False

    def _write(self, row: QTreeWidgetItem, entry: Entry) -> None:
        count, family = None, None
        if isinstance(entry, Item):
            name = tip = entry.name
            family = _FAMILIES.get(entry.role, Family.VALUE)
            if node := entry.node:
                family = family_of(node.op_type, node.domain)
                path, _, name = node.name.rpartition("/")
                layer = path.rpartition("/")[2]
                if not any(module.name.endswith(layer) for module in ancestors(entry)):
                    name = f"{layer}/{name}"
                if entry.module_name and not path:
                    name = entry.module_name
                name = name if node.op_type in name else f"{node.op_type}  {name}"
        elif isinstance(entry, Module):
            assert self._diagram is not None
            summary = self._diagram.summary(entry)
            name, count = title(self._diagram, entry), summary.nodes or summary.items
            tip = f"{name}\n{totals(self._diagram, entry)}"
        elif isinstance(entry, Function):
            name = f"{entry.name}:{entry.overload}" if entry.overload else entry.name
            tip, count, family = f"{entry.domain} {name}", len(entry.nodes), Family.CONTROL
        else:
            name, tip, count = "Functions", "", len(entry)
        row.setText(0, clipped(name.strip(), 80))
        row.setToolTip(0, tooltip(tip))
        if family is None:
            row.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            if isinstance(entry, Module) and entry.origin is Origin.NUMBERED:
                family = Family.INPUT if holds_inputs(entry) else Family.OUTPUT
        if family is not None:
            row.setIcon(0, _swatch(family, colours_of(theme())))
        if count is not None:
            row.setText(1, short_count(count))

    def _branch_of(self, row: QTreeWidgetItem) -> _Branch:
        parent = row.parent()
        above = self._root if parent is None else self._branch_of(parent)
        return above.children[above.row.indexOfChild(row)]

    def _choose(self) -> None:
        canvas = self._canvas
        if canvas is None or canvas.scene is None or self._is_choosing:
            return
        entries = (self._branch_of(row).entry for row in self.selectedItems())
        boxes = [each for each in entries if isinstance(each, Item | Module)]
        self._is_choosing = True
        self._opened.clear()
        if len(boxes) == 1:
            selecting.show_box(canvas, boxes[0])
        else:
            canvas.document.select(canvas.scene.diagram.nodes_in(boxes))
        self._is_choosing = False

    def _open(self, row: QTreeWidgetItem) -> None:
        entry, canvas = self._branch_of(row).entry, self._canvas
        if canvas is not None and isinstance(entry, Item | Function):
            inner = entry.id if isinstance(entry, Function) else selecting.graph_in(canvas, entry)
            if inner is not None:
                canvas.document.enter(inner)

    def _close_unless_on(self, path: list[Box]) -> None:
        """What was opened only to show an earlier selection closes again."""
        while self._opened and not any(self._opened[-1].entry is box for box in path):
            branch = self._opened.pop()
            if isValid(branch.row):
                branch.row.setExpanded(False)
                self._empty(branch)

    def _follow_selection(self) -> None:
        document, diagram = self._window.current, self._diagram
        if self._is_choosing or document is None or diagram is None or not self.isVisible():
            return
        if self._soon.isActive() or self._canvas is None or self._canvas.scene is None:
            return
        box = _selected_box(diagram, document.selection)
        path = lineage(box)[-2::-1] if box else []
        if path:
            self._close_unless_on(path)
        branch = self._root
        for box in path:
            if branch is not self._root and not branch.row.isExpanded():
                branch.row.setExpanded(True)
                self._opened.append(branch)
            branch = next((each for each in branch.children if each.entry is box), branch)
        self._is_choosing = True
        self.clearSelection()
        if branch is not self._root:
            self.setCurrentItem(branch.row, 0, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        elif 1 < len(document.selection.nodes) <= _MOST_MARKED:
            self._mark(self._root, diagram, document.selection.node_set)
        self._is_choosing = False

    def _mark(self, branch: _Branch, diagram: Diagram, selected: frozenset[int]) -> None:
        """Select the outermost open rows of which all nodes are selected."""
        for child in branch.children:
            box = child.entry
            if not isinstance(box, Item | Module):
                continue
            fits = isinstance(box, Item) or diagram.summary(box).nodes <= len(selected)
            if fits and (nodes := diagram.nodes_in([box])) and selected.issuperset(nodes):
                child.row.setSelected(True)
            elif child.row.isExpanded():
                self._mark(child, diagram, selected)


def _selected_box(diagram: Diagram, selection: Selected) -> Box | None:
    """The one item that is selected, or the module of which all nodes are."""
    item = next(iter(items_at(diagram, Selected(selection.nodes[-1:], selection.value))), None)
    if item is None or len(selection.nodes) <= 1:
        return item
    for module in ancestors(item):
        if diagram.summary(module).nodes == len(selection.nodes):
            return module if selection.node_set.issuperset(diagram.nodes_in([module])) else None
    return None


def _key(entry: Entry) -> object:
    if isinstance(entry, Item):
        return entry.key
    return entry.name if isinstance(entry, Module) else getattr(entry, "id", None)


def _state(entry: Entry) -> object:
    if isinstance(entry, Item):
        return (entry.node.name, entry.node.op_type) if entry.node else entry.key
    if isinstance(entry, Module):
        return entry, entry.revision
    return len(entry) if isinstance(entry, tuple) else (entry.key, len(entry.nodes))


def _common(a: list[object], b: list[object]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((index for index, (x, y) in pairs if x != y), min(len(a), len(b)))


@cache
def _swatch(family: Family, colours: Colours) -> QIcon:
    scheme, pixmap = colours.families[family], QPixmap(32, 32)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(scheme.border, 2))
        painter.setBrush(scheme.header)
        radius = 9 if family in (Family.INPUT, Family.OUTPUT) else 4
        painter.drawRoundedRect(QRectF(7, 7, 18, 18), radius, radius)
    return QIcon(pixmap)
