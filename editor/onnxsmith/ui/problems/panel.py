"""The Problems panel: all that is wrong with the model in front, with the way to each fix."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from onnxsmith.analysis.problems import Problem
from onnxsmith.errors import Error
from onnxsmith.ui.document import Document
from onnxsmith.ui.key_names import native_keys
from onnxsmith.ui.problems.fixing import apply_fix, button_text, fix_of
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.problems.table import ProblemTable
from onnxsmith.ui.targets.revealing import reveal_in_turn
from onnxsmith.ui.widgets import label
from onnxsmith.ui.window import Window


class ProblemsPanel(QWidget):
    def __init__(self, window: Window) -> None:
        super().__init__()
        self._window = window
        self._live: Live | None = None
        self.summary = label(tone="muted")
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the problems")
        self.filter.setMaximumWidth(220)
        self.repair = QPushButton("Repair All That Is Safe")
        self.table = ProblemTable()
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._lay_out()
        self.setFocusProxy(self.table)
        self.filter.textChanged.connect(self._refresh)
        self.repair.clicked.connect(lambda: self._fix("repair"))
        self.table.visited.connect(self._visit)
        self.table.fix_asked.connect(lambda problem: self._fix(fix_of(problem), problem))
        self.table.customContextMenuRequested.connect(self._offer_menu)
        window.current_changed.connect(self._follow)
        self._follow(window.current)

    def _lay_out(self) -> None:
        bar = QHBoxLayout()
        bar.setContentsMargins(10, 5, 10, 5)
        bar.setSpacing(8)
        bar.addWidget(self.summary, 1)
        bar.addWidget(self.filter)
        bar.addWidget(self.repair)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(bar)
        column.addWidget(self.table)

    def _follow(self, document: Document | None) -> None:
        if self._live is not None:
            self._live.changed.disconnect(self._refresh)
        self._live = Live.of(document) if document else None
        if self._live is not None:
            self._live.changed.connect(self._refresh)
        self.table.set_problems(())
        self._refresh()

    def _refresh(self) -> None:
        live = self._live
        if live is None:
            return
        result, wanted = live.result, self.filter.text().strip().casefold()
        if live.is_current or not wanted or self.sender() is self.filter:
            listed = live.problems
            self.table.set_problems(
                [each for each in listed if wanted in str(each).casefold()] if wanted else listed
            )
        self.summary.setText("Checking…" if live.is_checking else live.tally)
        self.repair.setEnabled(result.repairable)
        if result.failure:
            self.table.placeholder = f"The model could not be checked. {result.failure}"
        elif live.problems:
            self.table.placeholder = "No problem matches the filter."
        else:
            self.table.placeholder = "Nothing is wrong with this model." * (not live.is_checking)

    def step(self, direction: int) -> None:
        """Go to the next problem, or with -1 to the one before."""
        if count := len(self.table.problems):
            row = self.table.currentIndex().row()
            self.table.selectRow((row + direction if row >= 0 else min(direction, 0)) % count)
            self._visit(self.table.problems[self.table.currentIndex().row()])

    def _visit(self, problem: Problem) -> None:
        document = self._window.document
        if problem.kind.startswith("target-") and problem.nodes:
            reveal_in_turn(document, problem.nodes)
            return
        value = None if problem.nodes else problem.value or None
        scope_id = problem.scope or document.model.graph.id
        document.reveal(scope_id, problem.nodes, value)

    def _fix(self, name: str, problem: Problem | None = None) -> None:
        try:
            apply_fix(self._window, name, problem)
        except Error as error:
            self._window.show_error(error)

    def _offer_menu(self, at: QPoint) -> None:
        problem, listed = self.table.current, self.table.problems
        if problem is None:
            return
        menu, copy = QMenu(self), QApplication.clipboard().setText
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Go There\tEnter", lambda: self._visit(problem))
        if text := button_text(problem):
            menu.addAction(
                native_keys(f"{text}\tCtrl+Enter"), lambda: self._fix(fix_of(problem), problem)
            )
        menu.addSeparator()
        menu.addAction("Copy", lambda: copy(str(problem)))
        menu.addAction("Copy All", lambda: copy("\n".join(map(str, listed))))
        menu.popup(self.table.viewport().mapToGlobal(at))
