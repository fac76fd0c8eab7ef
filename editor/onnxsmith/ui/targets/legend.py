"""The key to the target's colours, in a corner of the canvas, with its figures and actions."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLayout, QPushButton, QVBoxLayout, QWidget

from onnxsmith.analysis.targets.assessment import percentage
from onnxsmith.model.text import counted, shown
from onnxsmith.ui.icons import icon
from onnxsmith.ui.targets.live import LiveTarget, tint_of
from onnxsmith.ui.targets.revealing import reveal_in_turn
from onnxsmith.ui.theme import themes
from onnxsmith.ui.widgets import label, link_button, menu_text, tooltip
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.analysis.targets import Assessment, Placement
    from onnxsmith.targets import Target

_FROM_CORNER = 12
_LONGEST_NAME = 40
_ROW_TIP = "Select these nodes. Constants, and nodes that the runtime removes, are not counted."
_PLACES: tuple[Placement, ...] = ("device", "cpu", "refused", "unknown")


class Legend(QFrame):
    def __init__(self, window: Window, live: LiveTarget, canvas: QWidget) -> None:
        super().__init__(canvas)
        self.setObjectName("legend")
        self.setAccessibleName("Target")
        self._window, self._live = window, live
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.title = QPushButton(flat=True)
        self.title.setObjectName("legendTitle")
        self.title.setCheckable(True)
        self.title.setChecked(True)
        self.title.setToolTip(tooltip("Collapse or expand the legend"))
        self.title.clicked.connect(self.refresh)
        self._body = QWidget()
        self.origin = label(tone="muted")
        self.figures = label()
        self.figures.setToolTip(
            tooltip(
                "A partition is a piece of the model that the device runs without the CPU.\n"
                "Multiply-adds count each dynamic dimension as 1, and a loop’s body once."
            )
        )
        self.rows = {place: QPushButton(flat=True, autoDefault=False) for place in _PLACES}
        self.fit, self.ask = link_button("Fit to Target…"), link_button("Ask the Runtime")
        self.fit.clicked.connect(lambda: window.commands["transform.fit-target"].trigger())
        self.ask.clicked.connect(lambda: window.commands["target.ask"].trigger())
        self._lay_out()
        # Below the path of the module in view. Messages cover the bottom of the canvas.
        self.move(_FROM_CORNER, 2 * _FROM_CORNER + self.fontMetrics().height())
        live.changed.connect(self.refresh)
        themes().changed.connect(self.refresh)
        self.refresh()

    def _lay_out(self) -> None:
        outer, column, links = QVBoxLayout(self), QVBoxLayout(self._body), QHBoxLayout()
        outer.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        outer.setContentsMargins(6, 5, 6, 5)
        outer.setSpacing(0)
        outer.addWidget(self.title)
        outer.addWidget(self._body)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        for each in (self.origin, *self.rows.values(), self.figures):
            column.addWidget(each)
        for place, row in self.rows.items():
            row.setToolTip(tooltip(_ROW_TIP))
            row.clicked.connect(partial(self._select, place))
        links.addWidget(self.fit)
        links.addWidget(self.ask)
        links.addStretch()
        column.addSpacing(3)
        column.addLayout(links)

    def refresh(self) -> None:
        live = self._live
        self.setVisible(live.verdicts is not None and live.colours_nodes)
        if live.verdicts is None:
            return
        found = live.verdicts.assessment
        target = found.target
        self.title.setText(menu_text(_short(found.runtime_title or target.title)))
        self.title.setIcon(icon("down" if self.title.isChecked() else "right"))
        self._body.setVisible(self.title.isChecked())
        self.origin.setText(_origin(found) if live.is_current else "Checking…")
        self.origin.setToolTip(tooltip("" if found.runtime_release else _provenance(target)))
        words = {
            "device": f"on the {_short(target.device)}",
            "cpu": "on the CPU",
            "refused": "refused",
            "unknown": "unknown",
        }
        for place, row in self.rows.items():
            count = found.counts[place]
            word = "supported" if place == "device" and found.is_refused else words[place]
            row.setText(menu_text(f"{counted(count, 'node')} {word}"))
            row.setIcon(_swatch(place))
            row.setVisible(bool(count) or place == "device")
        self.figures.setText(_figures(found))
        self.figures.setVisible(bool(self.figures.text()))
        # A runtime may blame other nodes than the table does, and then its findings have no fix.
        both_object = bool(found.findings and found.table and found.table.findings)
        self.fit.setVisible(both_object or any(each.fix for each in live.verdicts.problems))
        self.ask.setVisible(bool(target.runtime) and not found.runtime_release)
        self.ask.setEnabled(not live.is_probing)
        self.adjustSize()

    def _select(self, place: str) -> None:
        if verdicts := self._live.verdicts:
            reveal_in_turn(self._live.document, verdicts.nodes.get(place, ()))


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_NAME else text[:_LONGEST_NAME] + "…"


def _origin(found: Assessment) -> str:
    if found.runtime_release:
        return shown(f"Installed runtime, {_short(found.runtime_release)}")
    table = "Table" if found.target.checked_against else "Untested table"
    return shown(f"{table} for release {_short(found.target.release)}")


def _provenance(target: Target) -> str:
    test = f"Compared with {target.checked_against}." if target.checked_against else ""
    return f"Source: {target.source.strip()}\n{test or 'Never compared with the real runtime.'}"


def _figures(found: Assessment) -> str:
    if found.is_refused:
        return "It does not load the model."
    if found.target.fallback is None or not found.partitions:
        return ""
    share = found.device_share
    text = counted(found.partitions, "partition")
    return text if share is None else f"{text}\n{percentage(share)} of the multiply-adds"


def _swatch(place: str) -> QIcon:
    picture = QPixmap(32, 32)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint_of(place))
        painter.drawRoundedRect(2, 2, 28, 28, 7, 7)
    return QIcon(picture)
