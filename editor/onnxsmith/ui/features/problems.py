"""Live shapes and problems: the panel, the count in the status bar, and the warning on saving."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QPushButton, QWidget

from onnxsmith.ui.actions import Action, when
from onnxsmith.ui.docks import Panel
from onnxsmith.ui.document import Document
from onnxsmith.ui.icons import icon
from onnxsmith.ui.inspector import add_section, refresh_sections
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.theme import theme, themes
from onnxsmith.ui.widgets import lay_out_now, tooltip
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.description import Section
    from onnxsmith.ui.inspector.subject import Subject

_QUIET_MS = 250  # a shorter check would only flicker


def install(window: Window) -> None:
    count = ProblemCount(window)

    def make_panel() -> QWidget:
        from onnxsmith.ui.problems.panel import ProblemsPanel

        return ProblemsPanel(window)

    def watch(document: Document | None) -> None:
        if document is not None:
            Live.of(document).start_when(lambda: window.page_of(document).has_appeared)
        count.refresh()

    def close_all() -> None:
        for document in window.documents:
            Live.of(document).close()

    def confirm_save(document: Document, path: Path) -> bool:
        from onnxsmith.ui.problems.saving import confirm_save

        return confirm_save(window, document, path)

    def step(direction: int) -> None:
        from onnxsmith.ui.problems.panel import ProblemsPanel

        panel = window.show_panel("problems")
        assert isinstance(panel, ProblemsPanel)
        panel.step(direction)

    def section(subject: Subject) -> Section | None:
        if problems := Live.of(subject.document).selected_problems():
            from onnxsmith.ui.problems.section import problem_section

            return problem_section(window, problems)
        return None

    def follow(document: Document) -> None:
        Live.of(document).changed.connect(count.hear)
        Live.of(document).problems_changed.connect(lambda: refresh_sections(window))

    any_problem = when(lambda document: Live.of(document).problems)
    window.commands.add(
        Action(
            "problems.next", "Next Problem", lambda _: step(1), "View", 700, ("F8",), any_problem
        ),
        Action(
            "problems.previous",
            "Previous Problem",
            lambda _: step(-1),
            "View",
            701,
            ("Shift+F8",),
            any_problem,
        ),
    )
    window.add_panel(Panel("problems", "Problems", "bottom", make_panel, 10, "Ctrl+Shift+M"))
    window.statusBar().addPermanentWidget(count)
    count.hide()
    add_section(window, section)
    window.document_opened.connect(follow)
    window.current_changed.connect(watch)
    window.document_closed.connect(lambda document: Live.of(document).release())
    window.closing.connect(close_all)
    window.filing.save_guards.append(confirm_save)


class ProblemCount(QPushButton):
    def __init__(self, window: Window) -> None:
        super().__init__(flat=True)
        self.setObjectName("problemCount")
        self._window = window
        self._patience = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._patience.timeout.connect(self.refresh)
        self.clicked.connect(lambda: window.commands["panel.problems"].trigger())
        themes().changed.connect(self.refresh)

    def hear(self) -> None:
        document = self._window.current
        if document is not None and Live.of(document).is_checking:
            if not self._patience.isActive():
                self._patience.start()
            return
        self._patience.stop()
        self.refresh()
        self._window.commands.refresh()

    def refresh(self) -> None:
        document = self._window.current
        self.setVisible(document is not None)
        if document is None:
            return
        live, colours = Live.of(document), theme()
        result = live.result
        if live.is_checking:
            text, symbol, colour = "Checking…", "history", colours.muted
        elif result.failure:
            text, symbol, colour = "Not checked", "warning", colours.warning
        elif live.problems:
            symbol = live.problems[0].severity
            text, colour = live.tally, getattr(colours, symbol)
        else:
            text, symbol, colour = live.tally, "check", colours.success
        # It keeps its width while checking, so that the status bar holds still.
        self.setMinimumWidth(self.width() if live.is_checking and self.text() else 0)
        self.setText(text)
        self.setAccessibleName(f"Problems: {text}")
        self.setIcon(icon(symbol, colour))
        self.setToolTip(tooltip(result.failure or "Show the Problems panel"))
        self.setMinimumWidth(max(self.minimumWidth(), self.sizeHint().width()))
        lay_out_now(self._window.statusBar())
