"""What the window shows while nothing is open."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from onnxsmith.formats import open_model
from onnxsmith.resources import resource
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.rows import Row, RowList
from onnxsmith.ui.settings import recent_files
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import label, restyle

if TYPE_CHECKING:
    from onnxsmith.ui.window import Window


class Welcome(QFrame):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self._window = window
        self._symbol = label()
        self._zone = self._drop_zone()
        self.examples = RowList("Examples", two_lines=True, single_click=True)
        self.examples.chosen.connect(self._open_example)
        self.recent = RowList("Recent files", two_lines=True, single_click=True)
        self.recent.placeholder = "Models that you open will be listed here."
        self.recent.chosen.connect(window.filing.open)
        body = QWidget()
        body.setMaximumSize(860, 640)
        grid = QGridLayout(body)
        grid.setHorizontalSpacing(28)
        grid.addWidget(self._zone, 0, 0, 1, 2)
        grid.setRowMinimumHeight(1, 14)
        for column, listing in enumerate((self.examples, self.recent)):
            listing.rows_are_links = True
            heading = label(listing.accessibleName(), "heading")
            heading.setIndent(8)
            grid.addWidget(heading, 2, column)
            grid.addWidget(listing, 3, column)
        grid.setRowStretch(3, 1)
        QHBoxLayout(self).addWidget(body)
        window.filing.recent_changed.connect(self._refresh)
        themes().changed.connect(self._refresh)

    def _drop_zone(self) -> QFrame:
        title = label("Drop a model here")
        font = title.font()
        font.setPointSizeF(font.pointSizeF() * 1.8)
        title.setFont(font)
        buttons = QHBoxLayout()
        buttons.addStretch()
        for text, action in (("Open…", "file.open"), ("New Model", "file.new")):
            button = QPushButton(text)
            button.setProperty("primary", action == "file.open")
            button.clicked.connect(
                lambda _=False, each=action: self._window.commands[each].trigger()
            )
            buttons.addWidget(button)
        buttons.addStretch()
        zone = QFrame()
        zone.setObjectName("dropZone")
        column = QVBoxLayout(zone)
        column.setContentsMargins(20, 30, 20, 30)
        column.setSpacing(10)
        formats = label(
            "ONNX in binary or text, Paddle JSON, a Dragon graph, or its folder", "muted"
        )
        for widget in (self._symbol, title, formats):
            column.addWidget(widget, 0, Qt.AlignmentFlag.AlignHCenter)
        column.addSpacing(6)
        column.addLayout(buttons)
        return zone

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        self._symbol.setPixmap(icon("drop", theme().muted, 44).pixmap(44))
        index = json.loads(resource("examples", "index.json").read_bytes())
        self.examples.set_rows([Row(e["title"], e["about"], e["file"]) for e in index])
        self.recent.set_rows([Row(path.name, str(path.parent), path) for path in recent_files()])

    def set_highlighted(self, highlighted: bool) -> None:
        restyle(self._zone, "active", highlighted)

    def _open_example(self, name: str) -> None:
        # Without a path, so that Save asks for one and never writes into the installation.
        model = open_model(resource("examples", name)).model
        self._window.add_document(Document(model, self._window.jobs, name=Path(name).name))
