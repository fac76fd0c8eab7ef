"""Choosing nodes from the model's tree of modules."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.analysis.modules import ModulePath
from onnxsmith.analysis.node_selection import find_nodes, modules_of, path_text
from onnxsmith.errors import Error
from onnxsmith.model.text import counted, shown
from onnxsmith.ui.document import Document
from onnxsmith.ui.theme import theme
from onnxsmith.ui.widgets import label, link_button, named, resize_within_screen, tooltip

Key = ModulePath | int  # a module, or a node's id
_MOST_ROWS = 1000  # under one parent
_State = Qt.CheckState


class _Row(QTreeWidgetItem):
    key: Key


class NodePicker(QDialog):
    """Once it is accepted, `chosen` holds the ids. With `single`, it holds at most one."""

    def __init__(
        self,
        parent: QWidget,
        document: Document,
        chosen: Collection[int] = (),
        *,
        single: bool = False,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose a Node" if single else "Choose Nodes")
        self.chosen, self._single, self._scopes = set(chosen), single, document.scopes
        self._nodes = {node.id: node for scope in self._scopes for node in scope.graph.nodes}
        self._modules = modules_of(self._scopes)
        self._children = self._tree_of_keys()
        self._rows: list[_Row] = []
        self._listed: Sequence[int] = ()
        self.filter = named(QLineEdit(clearButtonEnabled=True), "Filter")
        self.filter.setPlaceholderText("Filter by name, operator or wildcard")
        self._pause = QTimer(self, singleShot=True, interval=150 * (len(self._nodes) > 5000))
        self._pause.timeout.connect(self._list)
        self.filter.textChanged.connect(lambda: self._pause.start())
        self.tree = named(QTreeWidget(columnCount=2), "Nodes")
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.itemExpanded.connect(self._expand)
        self.tree.itemChanged.connect(self._toggled)
        self.count = label(tone="muted")
        self._lay_out(document.selection.nodes)
        self._list()
        self.finished.connect(self.deleteLater)
        resize_within_screen(self, 560, 540)

    def _tree_of_keys(self) -> dict[ModulePath, list[Key]]:
        """What each module holds directly: its modules, then its nodes, in the graph's order."""
        innermost = {node: path for path, members in self._modules.items() for node in members}
        children: dict[ModulePath, dict[Key, None]] = defaultdict(dict)
        for node in self._nodes:
            path = innermost.get(node, ())
            for depth in range(len(path)):
                children[path[:depth]][path[: depth + 1]] = None
            children[path][node] = None
        return {
            path: sorted(keys, key=lambda k: isinstance(k, int)) for path, keys in children.items()
        }

    def _lay_out(self, selected: Sequence[int]) -> None:
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 150)
        tools = QHBoxLayout()
        tools.addWidget(self.count, 1)
        for title, act, offered in (
            ("Add the Selection", lambda: self._choose(selected, True), selected),
            ("Add All Listed", lambda: self._choose(self._listed, True), True),
            ("Clear", lambda: self._choose(list(self.chosen), False), True),
        ):
            if offered and not self._single:
                button = link_button(title)
                button.clicked.connect(act)
                tools.addWidget(button)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setContentsMargins(18, 16, 18, 14)
        column.addWidget(self.filter)
        column.addWidget(self.tree, 1)
        column.addLayout(tools)
        column.addWidget(buttons)

    def _list(self) -> None:
        self.tree.clear()
        self._rows = []
        root = self.tree.invisibleRootItem()
        if query := self.filter.text().strip():
            self._listed = self._matching(query)
            self._add_rows(root, [*self._modules_among(self._listed), *self._listed], full=True)
        else:
            self._listed = list(self._nodes)
            self._add_rows(root, self._children.get((), []))
            while root.childCount() == 1 and (only := root.child(0)):
                only.setExpanded(True)
                root = only
        self._show_states()

    def _matching(self, query: str) -> list[int]:
        if "*" in query or "?" in query:
            try:
                return [node.id for _, node in find_nodes(self._scopes, query)]
            except Error:
                return []
        words = query.casefold().split()
        paths = {node: path_text(p) for p, members in self._modules.items() for node in members}
        return [
            node.id
            for node in self._nodes.values()
            if (text := f"{node.label} {node.op_type} {paths.get(node.id, '')}".casefold())
            and all(word in text for word in words)
        ]

    def _modules_among(self, nodes: Sequence[int]) -> list[ModulePath]:
        """The outermost modules that have only these nodes."""
        listed = set(nodes)
        whole = {p for p, ids in self._modules.items() if len(ids) > 1 and listed.issuperset(ids)}
        return [path for path in self._modules if path in whole and path[:-1] not in whole]

    def _add_rows(self, parent: QTreeWidgetItem, keys: Sequence[Key], full: bool = False) -> None:
        muted = QColor(theme().muted)
        with QSignalBlocker(self.tree):
            for key in keys[:_MOST_ROWS]:
                row = _Row(parent)
                row.key = key
                if isinstance(key, int):
                    name, detail = self._nodes[key].label, self._nodes[key].op_type
                    short = name.rpartition("/")[2] or name
                else:
                    name, detail = path_text(key), counted(len(self._modules[key]), "node")
                    short = key[-1]
                    row.setChildIndicatorPolicy(row.ChildIndicatorPolicy.ShowIndicator)
                row.setText(0, shown(name if full else short))
                row.setToolTip(0, tooltip(name))
                row.setText(1, shown(detail))
                row.setForeground(1, muted)
                self._rows.append(row)
            if len(keys) > _MOST_ROWS:
                more = f"… and {len(keys) - _MOST_ROWS:,} more. Filter to find them."
                QTreeWidgetItem(parent, [more]).setForeground(0, muted)

    def _expand(self, row: QTreeWidgetItem) -> None:
        if isinstance(row, _Row) and isinstance(row.key, tuple) and not row.childCount():
            self._add_rows(row, self._children[row.key])
            self._show_states()

    def _members(self, key: Key) -> Sequence[int]:
        return [key] if isinstance(key, int) else self._modules[key]

    def _toggled(self, row: QTreeWidgetItem) -> None:
        if isinstance(row, _Row):
            if self._single:
                self.chosen.clear()
            self._choose(self._members(row.key), row.checkState(0) == _State.Checked)

    def _choose(self, nodes: Sequence[int], chosen: bool) -> None:
        (self.chosen.update if chosen else self.chosen.difference_update)(nodes)
        self._show_states()

    def _show_states(self) -> None:
        with QSignalBlocker(self.tree):
            for row in self._rows:
                members = self._members(row.key)
                if self.chosen.isdisjoint(members):
                    state = _State.Unchecked
                else:
                    whole = self.chosen.issuperset(members)
                    state = _State.Checked if whole else _State.PartiallyChecked
                if not self._single or isinstance(row.key, int):
                    row.setCheckState(0, state)
        self.count.setText(f"{len(self.chosen):,} of {counted(len(self._nodes), 'node')}")
