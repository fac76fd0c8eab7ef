"""Shows sections of rows. Widgets are updated in place and used again, never built anew.

That keeps the focus and the scroll position across an edit, and makes a selection cheap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QSizePolicy,
    QSpacerItem,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.ui.icons import icon
from onnxsmith.ui.inspector import cells
from onnxsmith.ui.inspector.description import (
    Act,
    Caption,
    Link,
    Note,
    Offer,
    Row,
    Section,
    Tool,
)
from onnxsmith.ui.theme import theme

MARGIN = 10
_MORE_ROWS = 50
_SPARE_ROWS = 40  # in each section
_LABEL_SHARES = 0.3, 0.4  # of the width: at least, and at most
_WIDEST_LABEL = 170
_Text = cells.LinkButton | cells.CaptionView
_TOP = Qt.AlignmentFlag.AlignTop


class _Shape(NamedTuple):
    has_label: bool
    cells: tuple[object, ...]  # their kinds
    below: tuple[object, ...]


def _shape(row: Row) -> _Shape:
    lines = (tuple(cells.kind_of(c, row.key) for c in line) for line in (row.cells, row.below))
    return _Shape(row.label is not None, *lines)


class RowView(QWidget):
    def __init__(self, row: Row, parent: QWidget) -> None:
        super().__init__(parent)
        self.key, self.shape = "", _shape(row)
        self.widgets = [cells.make_widget(cell, self.guard) for cell in (*row.cells, *row.below)]
        self.label = None if row.label is None else cells.CaptionView()
        self._problem: cells.NoteView | None = None
        self.offer: cells.LinkButton | None = None
        self._column = QVBoxLayout(self)
        self._column.setSpacing(1)
        self._lay_out(row)

    def _lay_out(self, row: Row) -> None:
        self._column.setContentsMargins(0, 0, 0, 3 if row.below else 0)
        self._lines = [self._line(0, self.widgets[: len(row.cells)], self.label)]
        if row.below:
            self._lines.append(self._line(1, self.widgets[len(row.cells) :], None))

    def reshape(self, row: Row) -> None:
        """Take this row's cells, keeping each widget of the first line whose kind stays."""
        was, self.shape = self.shape, _shape(row)
        if was == self.shape:
            return
        old, kinds = self.widgets, zip(was.cells, self.shape.cells, strict=False)
        kept = {index: old[index] for index, (a, b) in enumerate(kinds) if a == b}
        self.widgets = [
            kept.get(index) or cells.make_widget(cell, self.guard)
            for index, cell in enumerate((*row.cells, *row.below))
        ]
        for line in self._lines:
            while line.takeAt(0) is not None:
                pass
            self._column.removeItem(line)
            line.deleteLater()
        self._lay_out(row)
        for widget in self.widgets:
            widget.show()
        for widget in old:
            if widget not in self.widgets:
                if widget.hasFocus():
                    next(self.focus_chain(), self).setFocus()
                widget.hide()
                widget.deleteLater()

    def _line(self, index: int, widgets: Sequence[QWidget], label: QWidget | None) -> QHBoxLayout:
        line = QHBoxLayout()
        self._column.insertLayout(index, line)
        texts = [w for w in widgets if isinstance(w, _Text)]
        line.setSpacing(0 if texts else 2)
        if label is not None:
            label.setContentsMargins(0, 0, 4, 0)
            label.setFixedHeight(self.fontMetrics().height() + (2 if texts else 9))
            line.addWidget(label, 0, _TOP)
        grows = [w for w in widgets if w not in texts and not isinstance(w, cells.ToolButton)]
        for widget in widgets:
            if widget in texts:  # in line with the text of the fields above and below
                widget.setContentsMargins(7, 0, 0, 0)
            if isinstance(widget, cells.ToolButton) and not grows:
                line.addStretch()
                grows = [widget]
                line.addWidget(widget)
            else:
                line.addWidget(widget, widget in grows)
        if not grows:
            line.addStretch()
        return line

    def present(self, row: Row, fresh: bool) -> None:
        fresh, self.key = fresh or row.key != self.key, row.key
        if fresh:
            self.refuse(None)
        if self.label is not None:
            self.label.present(Caption(row.label or "", row.tone or "muted", row.tip))
        for widget, cell in zip(self.widgets, (*row.cells, *row.below), strict=True):
            cells.present(widget, cell, row.label or "", fresh)

    def set_label_width(self, width: int, room: int) -> None:
        """A second line starts under the field, or further left if `room` would cut it short."""
        if self.label is None:
            return
        if self.label.maximumWidth() != width:
            self.label.setFixedWidth(width)
        for line in self._lines[1:]:
            texts = [w for w in self.widgets if line.indexOf(w) >= 0 and isinstance(w, _Text)]
            if texts and isinstance(first := texts[0], cells.LinkButton):
                others = sum(each.sizeHint().width() for each in texts[1:])
                first.fit_within(max(room - others, room // 2))
            spare = room - sum(each.sizeHint().width() for each in texts)
            line.setContentsMargins(max(min(width + 2, spare), 0), 0, 0, 0)

    def guard(self, act: Act) -> bool:
        self.refuse(None)
        try:
            act()
        except Error as error:
            self.refuse(error)
            return False
        return True

    @property
    def problem(self) -> str:
        return self._problem.text() if self._problem else ""

    def refuse(self, error: Error | None) -> None:
        """Say under the row why its entry was not taken."""
        if self._problem is None or self.offer is None:
            if error is None:
                return
            self._problem, self.offer = cells.NoteView(), cells.LinkButton(self.guard)
            self._column.addWidget(self._problem)
            self._column.addWidget(self.offer)
            QWidget.setTabOrder(self.widgets[-1], self.offer)
        offered = isinstance(error, Offer)
        self._problem.present(Note(str(error or ""), "warning" if offered else "error"))
        self._problem.setVisible(error is not None)
        self.widgets[0].setAccessibleDescription(self.problem)
        if isinstance(error, Offer):
            self.offer.present(Link(error.title, error.accept))
        elif self.offer.hasFocus():
            self.widgets[0].setFocus()
        self.offer.setVisible(offered)

    def focus_chain(self) -> Iterator[QWidget]:
        for widget in (*self.widgets, *filter(None, [self.offer])):
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                yield widget
            elif widget.layout() is not None:
                inner = [w for w in widget.findChildren(QWidget) if w.window() is widget.window()]
                yield from (w for w in inner if w.focusPolicy() & Qt.FocusPolicy.TabFocus)


class _Heading(cells.PaintedButton):
    def __init__(self) -> None:
        super().__init__()
        self.setCheckable(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.title, self.count = "", ""

    def present(self, section: Section) -> None:
        texts = shown(section.title), "" if section.count is None else f"{section.count:,}"
        if texts != (self.title, self.count):
            self.title, self.count = texts
            self.setAccessibleName(self.title)
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(80, max(self.fontMetrics().height() + 8, 24))

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, colours, font = QPainter(self), theme(), self.font()
        if self.hasFocus():
            painter.fillRect(self.rect(), QColor(colours.selected))
        arrow = icon("down" if self.isChecked() else "right", colours.muted)
        arrow.paint(painter, -2, (self.height() - 14) // 2, 14, 14)
        font.setWeight(font.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(colours.text))
        area, centred = self.rect().adjusted(16, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter
        painter.drawText(area, centred, self.title)
        area.setLeft(area.left() + painter.fontMetrics().horizontalAdvance(self.title) + 7)
        painter.setFont(self.font())
        painter.setPen(QColor(colours.muted))
        painter.drawText(area, centred, self.count)


class SectionView(QWidget):
    stale = Signal()  # it needs its description again

    def __init__(self, section: Section, folded: dict[str, bool], parent: QWidget) -> None:
        super().__init__(parent)
        self.heading = _Heading()
        self.heading.setChecked(not folded.get(section.id, section.folded))
        name = section.id
        self.heading.toggled.connect(lambda unfolded: folded.update({name: not unfolded}))
        self.heading.toggled.connect(self.stale)
        self.add = cells.ToolButton(cells.unguarded)
        self.rows: list[RowView] = []
        self._spare: list[RowView] = []
        self._limit, self._adding = section.first, False
        top = QHBoxLayout()
        top.addWidget(self.heading, 1)
        top.addWidget(self.add)
        self._column = QVBoxLayout(self)
        self._column.setSpacing(3)
        self._column.addLayout(top)

    def present(self, section: Section, fresh: bool) -> None:
        if fresh:
            self._limit, self._adding = section.first, False
        self.heading.present(section)
        self.add.setVisible(section.add is not None)
        if section.add is not None:
            symbol, name = ("close", "Stop adding to") if self._adding else ("add", "Add to")
            self.add.present(Tool(symbol, f"{name} {section.title}", self._toggle_adding))
        self._show_rows(self._wanted(section) if self.heading.isChecked() else [], fresh)
        self._column.setContentsMargins(MARGIN, 3, MARGIN, 8 if self.rows else 2)

    def _wanted(self, section: Section) -> list[Row]:
        rows = list(islice(section.rows, self._limit + 2))
        if len(rows) > self._limit + 1:
            more = Link("Show more", self._show_more, name=f"{section.title}:")
            rows[-2:] = [Row(f"{section.id}:more", None, [more])]
        if self._adding and section.add is not None:
            draft = replace(section.add, commit=self._closing(section.add.commit))
            rows.insert(0, Row(f"{section.id}:new", None, [draft]))
        return rows

    def _closing(self, commit: Callable[..., object]) -> Callable[..., None]:
        def commit_and_close(*texts: str) -> None:
            commit(*texts)
            self._limit += _MORE_ROWS  # the new row is the last
            self._toggle_adding()

        return commit_and_close

    def _toggle_adding(self) -> None:
        self._adding = not self._adding
        self.heading.setChecked(True)
        if not self._adding:
            self.add.setFocus()
        self.stale.emit()
        if self._adding:
            next(self.rows[0].focus_chain()).setFocus()

    def _show_more(self) -> None:
        self._limit += _MORE_ROWS
        self.stale.emit()

    def _show_rows(self, rows: list[Row], fresh: bool) -> None:
        """A row gets the view that had its key, else a free one with such cells, else a new one."""
        if not fresh:
            self._keep_focused_view(rows)
        shapes = [_shape(row) for row in rows]
        keyed = {(view.key, view.shape): view for view in self.rows}
        kept = [keyed.pop((row.key, shape), None) for row, shape in zip(rows, shapes, strict=True)]
        free = [view for view in self.rows if view not in kept] + self._spare
        views = []
        for row, shape, own in zip(rows, shapes, kept, strict=True):
            view = own or next((each for each in free if each.shape == shape), None)
            if view in free:
                free.remove(view)
            views.append(view or RowView(row, self))
            views[-1].present(row, fresh or own is None)
        old, self.rows, self._spare = self.rows, views, free[:_SPARE_ROWS]
        if views != old:
            _arrange(self._column, old, views, self.heading)
        for view in free[_SPARE_ROWS:]:
            view.deleteLater()

    def _keep_focused_view(self, rows: list[Row]) -> None:
        """An entry can change its own row's cells, as wiring an input does. Its field stays."""
        focused = self.window().focusWidget()
        if view := next((each for each in self.rows if focused in each.widgets), None):
            for row in rows:
                if row.key == view.key and (row.label is None) == (view.label is None):
                    view.reshape(row)
                    return

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._adding:
            self._toggle_adding()
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        QPainter(self).fillRect(0, 0, self.width(), 1, QColor(theme().border))


def _arrange(
    column: QVBoxLayout, old: Sequence[QWidget], new: Sequence[QWidget], fallback: QWidget
) -> None:
    """Put `new` at the end of the column. If the focus is in what leaves, `fallback` gets it."""
    focused = QApplication.focusWidget() if old else None
    for widget in old:
        column.removeWidget(widget)
        if widget not in new:
            if focused is not None and widget.isAncestorOf(focused):
                fallback.setFocus()
            widget.hide()
    for widget in new:
        column.addWidget(widget)
        widget.show()


class Form(QWidget):
    stale = Signal()

    def __init__(self, folded: dict[str, bool]) -> None:
        """`folded` keeps the user's choices by section id, and may outlive the form.

        The pinned sections go into `footer`, which the caller places.
        """
        super().__init__(focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.setObjectName("inspectorForm")
        self._folded = folded
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.sections: dict[str, SectionView] = {}  # those that are shown, in order
        self._made: dict[str, SectionView] = {}
        self._chained: list[QWidget] = []
        self._column = QVBoxLayout()
        self._column.setSpacing(0)
        outer, self._outer = QVBoxLayout(), QHBoxLayout(self)
        self._strut = QSpacerItem(0, 0)
        self._outer.setContentsMargins(0, 0, 0, 0)
        self._outer.setSpacing(0)
        self._outer.addLayout(outer, 1)
        self._outer.addSpacerItem(self._strut)
        outer.addLayout(self._column)
        outer.addStretch(1)
        self._pinned: set[str] = set()
        self.footer = QWidget()
        self.footer.setObjectName("inspectorForm")
        self.footer.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.footer.setMinimumWidth(1)
        self._footer_column = QVBoxLayout(self.footer)
        self._footer_column.setContentsMargins(0, 0, 0, 0)

    @property
    def rows(self) -> list[RowView]:
        return [row for section in self.sections.values() for row in section.rows]

    def row(self, key: str) -> RowView | None:
        return next((row for row in self.rows if row.key == key), None)

    def present(self, sections: Sequence[Section], fresh: bool) -> None:
        """`fresh` says that they describe something else than before."""
        old, self.sections = self.sections, {}
        for section in sorted(sections, key=lambda each: (each.pinned, each.order)):
            if section.id not in self._made:
                parent = self.footer if section.pinned else self
                self._pinned.update([section.id] * section.pinned)
                self._made[section.id] = SectionView(section, self._folded, parent)
                self._made[section.id].stale.connect(self.stale)
            view = self.sections[section.id] = self._made[section.id]
            view.present(section, fresh or section.id not in old)
        self._fit_labels()
        for column, pinned in ((self._column, False), (self._footer_column, True)):
            was, now = (
                [view for name, view in each.items() if (name in self._pinned) == pinned]
                for each in (old, self.sections)
            )
            if was != now:
                _arrange(column, was, now, self)
        self._chain_focus()

    def reserve(self, height: int) -> None:
        """Stay at least this high, however few rows there are."""
        if height != self._strut.sizeHint().height():
            self._strut.changeSize(0, height, QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Minimum)
            self._outer.invalidate()

    @property
    def has_pinned(self) -> bool:
        return not self._pinned.isdisjoint(self.sections)

    def _chain_focus(self) -> None:
        chain: list[QWidget] = []
        for section in self.sections.values():
            chain += [section.heading, section.add]
            chain += [widget for row in section.rows for widget in row.focus_chain()]
        if chain != self._chained:
            self._chained = chain
            for first, second in pairwise([self, *chain]):
                QWidget.setTabOrder(first, second)

    def _fit_labels(self) -> None:
        least, most = (int(self.width() * share) for share in _LABEL_SHARES)
        wanted = max((row.label.sizeHint().width() for row in self.rows if row.label), default=0)
        width = min(max(wanted, least), most, _WIDEST_LABEL)
        for row in self.rows:
            row.set_label_width(width, self.width() - 2 * MARGIN)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_labels()
