"""The bar that walks through a step's changes, and switches between before and after."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QButtonGroup, QFrame, QHBoxLayout, QLayout, QPushButton, QToolButton

from onnxsmith.analysis.changes import KINDS, Changes, Kind, Mark, Side
from onnxsmith.ui.canvas import CanvasPage
from onnxsmith.ui.changes.marking import SIGNS, TONES, is_constant, is_present, mark_canvas
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import ElidedLabel, label, named

if TYPE_CHECKING:
    from onnxsmith.ui.banner import Buttons
    from onnxsmith.ui.window import Window

_FEW = 12  # with so few changes, the view goes to the first at once


class ChangeViewer(QFrame):
    """One side is marked on the document's own canvas; the other is drawn on a read-only copy.

    It closes when the model changes, or when another opens in the same tab.
    """

    closed = Signal()
    interrupted = Signal()  # it closed, and not by one of its buttons

    def __init__(
        self,
        window: Window,
        document: Document,
        changes: Changes,
        title: str,
        own_side: Side,
        buttons: Buttons,
    ) -> None:
        """A button closes it, then acts. The first is also Escape, the last of several is Enter."""
        page = window.page_of(document)
        for other in page.findChildren(ChangeViewer):
            other.interrupt()
        super().__init__(page)
        self.setObjectName("changeBar")
        self._page, self._document, self._changes = page, document, changes
        self._own_side: Side | None = own_side
        self._copies: dict[Side, CanvasPage] = {}
        self._places: list[Mark] = []
        self._index = -1
        self._is_open = True
        self.side: Side = "after" if changes.replaces_model else own_side
        self.position = label(tone="muted")
        self._arrows = {"left": self._arrow("Previous change", -1, "P")}
        self._arrows["right"] = self._arrow("Next change", 1, "N")
        self._sides: dict[Side, QPushButton] = {}
        self._lay_out(title, buttons)
        own_marks = changes.marks[own_side]
        if own_marks and not any(is_present(document.scopes, mark) for mark in own_marks):
            self._own_side = None  # later steps have removed all that this one touched
        document.changed.connect(self.interrupt)
        window.document_closed.connect(self._close_with)
        themes().changed.connect(self._restyle)
        page.installEventFilter(self)
        if window.banner.about_model:
            window.banner.dismiss()
        self.setMinimumWidth(1)
        cast("QLayout", page.layout()).addWidget(self)
        self.show()
        window.banner.place()
        self.show_side(self.side)

    def _arrow(self, name: str, step: int, keys: str) -> QToolButton:
        button = named(QToolButton(), name)
        button.setToolTip(f"{name} ({keys})")
        button.clicked.connect(lambda: self.step(step))
        self._bind(keys, button)
        return button

    def _bind(self, keys: str, button: QToolButton | QPushButton) -> None:
        context = Qt.ShortcutContext.WidgetWithChildrenShortcut
        shortcut = QShortcut(QKeySequence(keys), self._page, context=context)
        shortcut.activated.connect(button.click)
        self.closed.connect(lambda: shortcut.setEnabled(False))
        self.destroyed.connect(shortcut.deleteLater)

    def _lay_out(self, title: str, buttons: Buttons) -> None:
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 5, 6, 5)
        row.setSpacing(0)
        row.addWidget(ElidedLabel(title, "heading"), 1)
        for kind, count in _totals(self._changes).items():
            total = label(f"{SIGNS[kind]}{count:,}", TONES[kind])
            total.setToolTip(f"{count:,} {kind}")
            row.addSpacing(8)
            row.addWidget(total)
        row.addSpacing(10)
        for widget in (self._arrows["left"], self.position, self._arrows["right"]):
            row.addWidget(widget)
        row.addSpacing(10)
        group = QButtonGroup(self)
        for side in self._changes.scopes:
            button = self._sides[side] = QPushButton(side.capitalize())
            button.setCheckable(True)
            button.setProperty("segment", side)
            button.clicked.connect(lambda _=False, side=side: self.show_side(side))
            group.addButton(button)
            row.addWidget(button)
        row.addSpacing(6)
        for index, (text, act) in enumerate(buttons.items()):
            button = QPushButton(text)
            button.clicked.connect(lambda _=False, act=act: self._press(act))
            if index in (0, len(buttons) - 1):
                keys = "Ctrl+Return" if index else "Esc"
                button.setToolTip(native_keys(keys.replace("Return", "Enter")))
                button.setProperty("primary", index > 0)
                self._bind(keys, button)
            row.addSpacing(6)
            row.addWidget(button)

    @property
    def shown_page(self) -> CanvasPage:
        return self._copies.get(self.side, self._page)

    def show_side(self, side: Side) -> None:
        """At the same place, if the user has gone to one: the next mark that both sides have."""
        ahead = self._places[self._index :] if self._index >= 0 else []
        self.side = side
        self._sides[side].setChecked(True)
        if side != self._own_side and side not in self._copies:
            self._copies[side] = self._copy(side)
        for each, copy in self._copies.items():
            copy.setVisible(each == side)
        self._restyle()
        self._fit()
        self.shown_page.setFocus()
        self._list_places()
        places = {(mark.graph, mark.at) for mark in self._places}
        if same := next((mark for mark in ahead if (mark.graph, mark.at) in places), None):
            self.go_to(side, same.graph, same.at)
        elif ahead or len(self._places) <= _FEW or not self._is_any_in_view():
            self.step(1)

    def _copy(self, side: Side) -> CanvasPage:
        document = Document(self._changes.scopes[side].model, self._document.jobs)
        document.busy = "The preview"  # so that no gesture can edit it
        page = CanvasPage(document)
        page.setParent(self._page)
        document.setParent(page)
        return page

    def _list_places(self) -> None:
        """One stop for each marked node, in the order of the graph."""
        scopes = self.shown_page.canvas.document.scopes
        marks = [mark for mark in self._changes.marks[self.side] if is_present(scopes, mark)]
        marks = [mark for mark in marks if not is_constant(scopes, mark)] or marks
        graphs = {graph_id: rank for rank, graph_id in enumerate(scopes.places)}
        positions = {
            node.id: position
            for graph_id in {mark.graph for mark in marks}
            for position, node in enumerate(scopes[graph_id].graph.nodes)
        }
        self._places = sorted(
            {(mark.graph, mark.at): mark for mark in marks}.values(),
            key=lambda m: (graphs[m.graph], positions[m.at] if isinstance(m.at, int) else -1),
        )
        self._index = -1
        self._show_position()

    def _is_any_in_view(self) -> bool:
        canvas = self.shown_page.canvas
        if canvas.render_state is None:  # it is being laid out, and will start with an overview
            return True
        boxes = canvas.render_state.scene.items_in(canvas.camera.area)
        return any(map(canvas.render_state.marks.badges, boxes))

    def step(self, by: int) -> None:
        if self._places:
            self._index = (max(self._index, -(by > 0)) + by) % len(self._places)
            mark = self._places[self._index]
            self._reveal(mark.graph, mark.at)
            self._show_position()

    def go_to(self, side: Side, graph: int, at: int | str) -> None:
        if side != self.side:
            self.show_side(side)
        self._reveal(graph, at)
        places = [(mark.graph, mark.at) for mark in self._places]
        self._index = places.index((graph, at)) if (graph, at) in places else -1
        self._show_position()

    def _reveal(self, graph: int, at: int | str) -> None:
        document = self.shown_page.canvas.document
        if isinstance(at, int):
            document.reveal(graph, [at])
        else:
            document.reveal(graph, value=at)

    def _show_position(self) -> None:
        total = f"{len(self._places):,}"
        self.position.setText(
            f"{self._index + 1:,} of {total}" if self._index >= 0 else f"– of {total}"
        )
        self.position.setAlignment(Qt.AlignmentFlag.AlignCenter)
        # As wide as it can get, so that the arrows stay under the pointer.
        widest = self.position.fontMetrics().horizontalAdvance(f"{total} of {total}")
        self.position.setMinimumWidth(max(widest + 6, self.position.minimumWidth()))
        for arrow in self._arrows.values():
            arrow.setEnabled(bool(self._places))

    def _restyle(self) -> None:
        for name, arrow in self._arrows.items():
            arrow.setIcon(icon(name))
        if self._is_open:
            mark_canvas(self.shown_page.canvas.document, self._changes.marks[self.side])

    def _fit(self) -> None:
        for copy in self._copies.values():
            copy.setGeometry(self._page.rect().adjusted(0, 0, 0, -self.sizeHint().height()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def _press(self, act: Callable[[], object]) -> None:
        self._finish()
        act()

    def _close_with(self, document: Document) -> None:
        if document is self._document:
            self.interrupt()

    def interrupt(self) -> None:
        if self._is_open:
            self._finish()
            self.interrupted.emit()

    def _finish(self) -> None:
        self._is_open = False
        mark_canvas(self._document, ())
        had_focus = (focus := self.window().focusWidget()) and self._page.isAncestorOf(focus)
        for widget in (self, *self._copies.values()):
            widget.hide()
            widget.deleteLater()
        if had_focus:
            self._page.setFocus()
        self.closed.emit()


def _totals(changes: Changes) -> dict[Kind, int]:
    """Each kind is counted in the model that has its nodes."""
    totals = Counter(mark.kind for mark in changes.marks["before"] if not mark.nearby)
    totals["added"] = sum(mark.kind == "added" for mark in changes.marks["after"])
    return {kind: totals[kind] for kind in KINDS if totals[kind]}
