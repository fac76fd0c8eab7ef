"""What the four panels have in common: a button that starts the work, and a line about it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QHideEvent, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from onnxsmith.errors import Error
from onnxsmith.model.text import shown
from onnxsmith.ui.document import Overlay
from onnxsmith.ui.proof.state import Proof, Task
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import label, restyle, tooltip
from onnxsmith.ui.window import Window

_MOST_CHARACTERS = 500


class ProofPanel(QWidget):
    """It follows the document in front. Its colours are on the canvas while it is shown."""

    refreshed = Signal()

    def __init__(self, window: Window, title: str) -> None:
        super().__init__()
        self.main = window
        self._title = title
        self._proof: Proof | None = None
        self._painted: object = None
        self.start_button = QPushButton(title)
        self.start_button.setProperty("primary", True)
        self.start_button.setMinimumWidth(self.fontMetrics().horizontalAdvance("Compare") + 32)
        self.start_button.clicked.connect(self._start_or_stop)
        self.status = label(wrap=True, selectable=True)
        self.status.setMinimumWidth(100)
        self.bar, self.status_row, self.column = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        self.bar.setContentsMargins(10, 6, 10, 0)
        self.bar.setSpacing(6)
        self.bar.addWidget(self.start_button)
        self.status_row.setContentsMargins(10, 5, 10, 5)
        self.status_row.addWidget(self.status, 1)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(0)
        self.column.addLayout(self.bar)
        self.column.addLayout(self.status_row)
        self.setFocusProxy(self.start_button)
        window.current_changed.connect(self.follow)
        window.selection_changed.connect(self.follow_selection)
        themes().changed.connect(self.repaint_canvas)

    @property
    def proof(self) -> Proof:
        return Proof.of(self.main.document)

    # For each panel to fill in

    def task(self) -> Task[Any]:
        raise NotImplementedError

    def start(self) -> None:
        raise NotImplementedError

    def present(self) -> None:
        raise NotImplementedError

    def coloured(self) -> object:
        """What `overlay` is made from. None for no colours."""
        return self.task().fresh

    def overlay(self) -> Overlay | None:
        return None

    def follow_selection(self) -> None:
        pass

    # The rest

    def follow(self) -> None:
        self._paint_canvas(None)
        if self._proof is not None:
            self._proof.changed.disconnect(self.refresh)
        self._proof = self.proof if self.main.current else None
        if self._proof is not None:
            self._proof.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        if self._proof is None or self._proof.document is not self.main.current:
            return
        self.start_button.setText("Stop" if self.task().job else self._title)
        self.present()
        self._paint_canvas(self.coloured() if self.isVisible() else None)
        self.refreshed.emit()

    def say(self, text: str, tone: str = "") -> None:
        cut = len(text) > _MOST_CHARACTERS
        self.status.setText(shown(text[:_MOST_CHARACTERS]) + "…" * cut)
        self.status.setToolTip(tooltip(text[:5000]) if cut else "")
        restyle(self.status, "tone", tone)

    def say_state(self, idle: str) -> bool:
        """Tell why there is no result to tell of, if that is so."""
        task = self.task()
        if task.job is not None:
            self.say(f"{task.job.label}…", "muted")
        elif task.is_stale:
            self.say(f"Stale: the model was edited since. Press {self._title} again.", "warning")
        elif task.failure is not None:
            self.say(str(task.failure), "error")
        elif task.result is None:
            self.say(idle, "muted")
        else:
            return False
        return True

    def _start_or_stop(self) -> None:
        if job := self.task().job:
            job.cancel()
        else:
            self.try_to_start()

    def try_to_start(self) -> None:
        try:
            self.start()
        except Error as error:
            self.say(str(error), "error")

    def write(self, path: Path, work: Callable[[], object]) -> None:
        window = self.main
        window.jobs.start(f"Writing {path.name}", work, lambda _: window.report(f"Wrote {path}."))

    def _paint_canvas(self, source: object) -> None:
        if source is not self._painted and self._proof is not None:
            self._painted = source
            overlay = None if source is None else self.overlay()
            self._proof.document.set_overlay(f"panel.{self._title.lower()}", overlay)

    def repaint_canvas(self) -> None:
        self._paint_canvas(None)
        self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._paint_canvas(None)


def tint(tone: str, strength: float) -> QColor:
    """A colour of the theme, at a strength from 0 to 1."""
    colour = QColor(getattr(theme(), tone))
    colour.setAlphaF(0.15 + 0.6 * min(max(strength, 0.0), 1.0))
    return colour
