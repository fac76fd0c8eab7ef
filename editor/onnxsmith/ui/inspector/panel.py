"""The inspector: follows the document in front, and shows the page for its selection."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QScrollArea, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.ui.document import Document, Selected
from onnxsmith.ui.inspector.cells import CaptionView, NoteView, ToolButton, unguarded
from onnxsmith.ui.inspector.description import Caption, Note, Page, Tool
from onnxsmith.ui.inspector.extensions import extensions
from onnxsmith.ui.inspector.form import MARGIN, Form
from onnxsmith.ui.inspector.pages import page_for
from onnxsmith.ui.inspector.subject import Subject
from onnxsmith.ui.key_names import native_keys

if TYPE_CHECKING:
    from onnxsmith.ui.window import Window

Place = tuple[int, Selected]  # a scope, and what is selected in it
_MOST_VISITS = 50
_FOOTER_SHARE = 0.4
_LONGEST_SUBTITLE = 300


class _Footer(QScrollArea):
    """As high as its content, up to a share of the panel."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self._panel = panel
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.hide()

    def fit(self) -> None:
        if (content := self.widget()) is not None and not self.isHidden():
            wrapped = content.heightForWidth(self._panel.width())
            wanted = wrapped if wrapped > 0 else content.sizeHint().height()
            self.setFixedHeight(min(wanted, round(self._panel.height() * _FOOTER_SHARE)))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.fit()
        return super().eventFilter(watched, event)


class InspectorPanel(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__(accessibleName="Inspector")
        self.setObjectName("inspector")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._window = window
        self._document: Document | None = None
        self._place: Place | None = None
        self._visits: deque[tuple[Place, int]] = deque(maxlen=_MOST_VISITS)  # with their scrolling
        self._refreshing = self._stale = self._asked = False
        self.title, self.subtitle = CaptionView(), NoteView()
        self.back, self.whole = ToolButton(unguarded), ToolButton(unguarded)
        self.scroller = QScrollArea(widgetResizable=True)
        self.scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.footer = _Footer(self)
        self._folded: dict[str, bool] = {}
        self._lay_out()
        self._renew_form()
        extensions(window).changed.connect(self.refresh)
        window.current_changed.connect(self._follow)
        window.document_closed.connect(self._renew_form)
        self._follow(window.current)

    def _lay_out(self) -> None:
        font = self.title.font()
        font.setWeight(font.Weight.DemiBold)
        font.setPointSizeF(font.pointSizeF() * 1.25)
        self.title.setFont(font)
        header = QGridLayout()
        header.setContentsMargins(MARGIN, 8, MARGIN, 8)
        header.setSpacing(0)
        header.addWidget(self.title, 0, 0)
        header.addWidget(self.back, 0, 1)
        header.addWidget(self.whole, 0, 2)
        header.addWidget(self.subtitle, 1, 0, 1, 3)
        self.scroller.setFrameShape(QFrame.Shape.NoFrame)
        self.scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(header)
        column.addWidget(self.scroller, 1)
        column.addWidget(self.footer)

    def minimumSizeHint(self) -> QSize:
        return QSize(230, 100)

    def _follow(self, document: Document | None) -> None:
        for each, connect in ((self._document, False), (document, True)):
            if each is not None:
                for signal, slot in (
                    (each.changed, self._follow_edit),
                    (each.selection_changed, self._follow_selection),
                    (each.types_changed, self.refresh),
                ):
                    (signal.connect if connect else signal.disconnect)(slot)
        self._document, self._place = document, None
        self._visits.clear()
        self.refresh()

    def _renew_form(self) -> None:
        """Also when a tab closes, since the spare rows' callbacks would keep its model alive."""
        self.form = Form(self._folded)
        self.form.setMinimumWidth(1)  # or its longest line would decide the panel's width
        self.form.stale.connect(self.refresh)
        self.scroller.setWidget(self.form)
        self.footer.setWidget(self.form.footer)
        self.refresh()

    def _here(self) -> Place | None:
        document = self._document
        return None if document is None else (document.scope.id, document.selection)

    def _follow_edit(self) -> None:
        """A value that was renamed is still the same subject."""
        was, now = self._place, self._here()
        if was and now and was[0] == now[0] and None not in (was[1].value, now[1].value):
            self._place = now
        self.refresh()

    def _follow_selection(self) -> None:
        if self._place != self._here():
            self.refresh()

    def refresh(self) -> None:
        self._stale = True
        if self._refreshing or self._document is None or not self.isVisible():
            return
        self._refreshing = True  # a field that loses the focus on the way may commit
        try:
            while self._stale:
                self._stale = False
                self._show(self._document)
        finally:
            self._refreshing = False

    def _show(self, document: Document) -> None:
        was, self._place = self._place, self._here()
        fresh, bar = was != self._place, self.scroller.verticalScrollBar()
        if fresh and was is not None:
            self._visits.append((was, bar.value()))
            if problem := next((row.problem for row in self.form.rows if row.problem), ""):
                self._window.announce(f"Not applied: {problem}")  # its row is about to go
        refuse = partial(self._refuse, self._place)
        subject = Subject(document, self, refuse, self._window.announce, self._ask_for_schemas)
        page = page_for(subject)
        added = filter(None, (provide(subject) for provide in extensions(self._window).providers))
        self._show_header(page, document)
        self.form.present([*page.sections, *added], fresh)
        # When the footer shrinks the page gets its room, and must not scroll back to fill that.
        holds_still = not fresh and bar.value() and self.footer.isVisible()
        if fresh or holds_still:
            room = self.scroller.height() + self.footer.height()
            self.form.reserve(bar.value() + room if holds_still else 0)
        self.footer.setVisible(self.form.has_pinned)
        self.footer.fit()
        if fresh:
            bar.setValue(0)

    def _show_header(self, page: Page, document: Document) -> None:
        self.title.present(Caption(page.title, "text"))
        self.subtitle.present(Note(page.subtitle[:_LONGEST_SUBTITLE]))
        back = native_keys("Back (Alt+Left)")
        self.back.present(Tool("left", back, self.go_back, bool(self._visits)))
        selected = document.selection != Selected()
        self.whole.present(Tool("info", "Model and graph properties", self._deselect, selected))

    def _deselect(self) -> None:
        self._window.document.select()

    def _refuse(self, place: Place | None, key: str, error: Error) -> None:
        row = self.form.row(key) if place == self._place and self.isVisible() else None
        if row is None:
            self._window.show_error(error)
        else:
            row.refuse(error)

    def _ask_for_schemas(self) -> None:
        from onnxsmith.ui.catalogue import with_schemas

        if not self._asked:
            self._asked = True
            with_schemas(self._window.jobs, self.refresh)

    def go_back(self) -> None:
        """To what was inspected before, if it is still there."""
        document = self._document
        while document is not None and self._visits:
            (scope_id, selected), scrolled = self._visits.pop()
            if scope_id not in document.scopes or (scope_id, selected) == self._place:
                continue
            scope = document.scopes[scope_id]
            if all(map(scope.node, selected.nodes)) and (
                selected.value is None or any(s.mentions(selected.value) for s in scope.outward())
            ):
                earlier = self._visits.copy()
                document.reveal(scope_id, selected.nodes, selected.value)
                self._visits = earlier
                self.refresh()
                self.form.adjustSize()
                self.scroller.verticalScrollBar().setValue(scrolled)
                return
        self.refresh()

    def focus_first(self) -> None:
        """Put the keyboard in the first row that takes it."""
        first = next((each for row in self.form.rows for each in row.focus_chain()), self.form)
        first.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.scroller.ensureWidgetVisible(first)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.focus_first()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.footer.fit()

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self.refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._document is not None:
            self._window.page.setFocus()
        elif event.key() == Qt.Key.Key_Left and event.modifiers() & Qt.KeyboardModifier.AltModifier:
            self.go_back()
        else:
            event.ignore()
