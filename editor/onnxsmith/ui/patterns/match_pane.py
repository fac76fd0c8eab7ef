"""The matches, each with a tick, and then the near misses with their reasons."""

import re
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QListView, QToolButton

from onnxsmith.analysis.owners import Owners
from onnxsmith.model import Scopes
from onnxsmith.model.descriptions import within
from onnxsmith.model.text import shown
from onnxsmith.transforms.patterns.search import Occurrence, Results
from onnxsmith.ui.canvas.marks import Tally
from onnxsmith.ui.document import Badge, Overlay
from onnxsmith.ui.icons import icon
from onnxsmith.ui.patterns.pane import Pane
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import label, named, tooltip

Index = QModelIndex | QPersistentModelIndex
Roles = Qt.ItemDataRole
State = Qt.CheckState
_TICKED, _UNTICKED, _NEARLY = 0.5, 0.12, 0.35  # strengths of the tints
_MOST_IN_TOOLTIP = 12
_MODULE_PATH = re.compile("(?<=“)[^”]+(?=/[^/”]+”)")


class _Rows(QAbstractListModel):
    ticked = Signal()

    def __init__(self, parent: Pane) -> None:
        super().__init__(parent)
        self.results: Results | None = None
        self.rows: list[Occurrence] = []
        self.unticked: set[int] = set()  # node ids, so that ticks last through edits
        self.refused: Mapping[int, str] = {}
        self._scopes: Scopes | None = None

    def show(self, results: Results | None) -> None:
        self.beginResetModel()
        self.results, self.refused = results, {}
        self.rows = [*results.matches, *results.near_misses] if results else []
        self._scopes = Scopes(results.model) if results else None
        self.endResetModel()

    def is_ticked(self, match: Occurrence) -> bool:
        return not match.reason and not any(node.id in self.unticked for node in match.nodes)

    def tick(self, matches: list[Occurrence], on: bool) -> None:
        for match in matches:
            self.unticked -= {node.id for node in match.nodes}
            if not on:
                self.unticked.add(match.node.id)
        self.repaint()
        self.ticked.emit()

    def repaint(self) -> None:
        if self.rows:
            self.dataChanged.emit(self.index(0), self.index(len(self.rows) - 1))

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        is_match = index.isValid() and not self.rows[index.row()].reason
        return flags | Qt.ItemFlag.ItemIsUserCheckable if is_match else flags

    def data(self, index: Index, role: int = Roles.DisplayRole) -> Any:
        row = self.rows[index.row()]
        reason = row.reason or self.refused.get(row.node.id, "")
        if role == Roles.CheckStateRole and not row.reason:
            return State.Checked if self.is_ticked(row) else State.Unchecked
        if role == Roles.DecorationRole and reason:
            return icon("warning", theme().warning)
        if role not in (Roles.DisplayRole, Roles.ToolTipRole) or self._scopes is None:
            return None
        place = row.node.label + within(self._scopes[row.scope])
        if role == Roles.DisplayRole:  # the reason first, since a long line is cut short
            reason = _MODULE_PATH.sub("…", reason)
            return shown(f"{row.node.op_type} {reason}  ·  {place}" if reason else place)
        heading = "Near miss: " if row.reason else "Cannot be replaced: " if reason else ""
        nodes = [node.label for node in row.nodes[:_MOST_IN_TOOLTIP][::-1]]
        return tooltip("\n".join([f"{heading}{place} {reason}", "", *nodes]))

    def setData(self, index: Index, value: Any, role: int = Roles.EditRole) -> bool:
        self.tick([self.rows[index.row()]], State(value) == State.Checked)
        return True


class MatchPane(Pane):
    visited = Signal(object)  # an `Occurrence`

    def __init__(self) -> None:
        super().__init__()
        self.rows = _Rows(self)
        self.all = named(QCheckBox(), "Tick all matches")
        self.all.setToolTip("Tick all, or none")
        self.tally = label(tone="heading")
        self.tally.setMinimumWidth(1)
        self.position = label(tone="muted")
        self.list = named(QListView(uniformItemSizes=True), "Matches and near misses")
        self.list.setFrameShape(QListView.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.list.setIconSize(QSize(15, 15))
        self.list.setModel(self.rows)
        self.pages.addWidget(self.list)
        self.header.addWidget(self.all)
        self.header.addWidget(self.tally, 1)
        self.header.addWidget(self.position)
        self._arrows = {
            "up": self._arrow("Previous match", -1),
            "down": self._arrow("Next match", 1),
        }
        self.all.clicked.connect(lambda: self.rows.tick(self.matches, self.all.isChecked()))
        self.rows.ticked.connect(self._show_ticks)
        # Not the current row, which the list sets by itself when it gets the focus.
        self.list.selectionModel().selectionChanged.connect(self._visit)
        self.list.activated.connect(self._visit)
        themes().changed.connect(self._paint_icons)
        self._paint_icons()
        self.show_results(None)

    def _arrow(self, name: str, by: int) -> QToolButton:
        button = named(QToolButton(), name)
        button.setToolTip(name)
        button.clicked.connect(lambda: self.step(by))
        self.header.addWidget(button)
        return button

    def _paint_icons(self) -> None:
        for name, button in self._arrows.items():
            button.setIcon(icon(name))

    @property
    def matches(self) -> list[Occurrence]:
        return self.rows.results.matches if self.rows.results else []

    @property
    def ticked(self) -> list[Occurrence]:
        return [each for each in self.matches if self.rows.is_ticked(each)]

    def show_results(self, results: Results | None) -> None:
        scrolled = self.list.verticalScrollBar().value()
        self.rows.show(results)
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(scrolled)
        self.tally.setText(results.tally if results else "Matches")
        self.position.setText("")
        for button in self._arrows.values():
            button.setEnabled(bool(self.rows.rows))
        self._show_ticks()

    def show_refusals(self, reasons: Mapping[int, str]) -> None:
        self.rows.refused = reasons
        self.rows.repaint()

    def _show_ticks(self) -> None:
        ticked, count = len(self.ticked), len(self.matches)
        self.all.setEnabled(bool(count))
        self.all.setChecked(0 < ticked == count)

    def _selected_row(self) -> int:
        return next((index.row() for index in self.list.selectedIndexes()), -1)

    def step(self, by: int) -> None:
        if count := len(self.rows.rows):
            row = self._selected_row()
            self.list.clearSelection()  # so that a single row is visited again
            self.list.setCurrentIndex(
                self.rows.index((row + by if row >= 0 else min(by, 0)) % count)
            )

    def _visit(self) -> None:
        if (row := self._selected_row()) >= 0:
            self.position.setText(f"{row + 1:,} of {len(self.rows.rows):,}")
            self.visited.emit(self.rows.rows[row])

    def overlay(self, scopes: Scopes) -> Overlay:
        """A collapsed module, and the owner of a subgraph, count the matches inside them."""
        ticked, unticked = _tint(theme().accent, _TICKED), _tint(theme().accent, _UNTICKED)
        nearly = _tint(theme().warning, _NEARLY)
        tints: dict[int, QColor] = {}
        badges: dict[int, Badge] = {}
        for row in reversed(self.rows.rows):  # so that a match wins over a near miss
            at = row.node.id
            if row.reason:
                tints[at] = nearly
                badges[at] = Tally.of("warning", f"Near miss: it {row.reason}", "≈", 1, at)
            else:
                tint = ticked if self.rows.is_ticked(row) else unticked
                tints.update((node.id, tint) for node in row.nodes)
                badges[at] = Tally.of("info", f"Match: {row.node.label}", "=", 1, at)
        own = {each.node.id: 1.0 for each in self.matches}
        if any(each.scope != scopes.main.id for each in self.matches):
            for at, total in Owners(scopes).with_inner(own).items():
                if total > own.get(at, 0):
                    tints.setdefault(at, ticked)
                    badges[at] = Tally.of("info", "Has matches inside", "=", round(total) or 1, at)
        return Overlay(tints, badges)


def _tint(colour: str, strength: float) -> QColor:
    tint = QColor(colour)
    tint.setAlphaF(strength)
    return tint
