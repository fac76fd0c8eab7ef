"""Keeps a document's inferred types and problems in step with its model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.progress import Monitor, monitored
from onnxsmith.ui.document import Document, Overlay, Types

if TYPE_CHECKING:
    from onnxsmith.analysis.findings import Analyser
    from onnxsmith.analysis.problems import Problem
    from onnxsmith.ui.problems.badges import Marks

_MANY_NODES = 10_000
_POLL_MS = 10
_MOST_POLLS = 3000  # a graph that cannot be drawn is checked all the same
# Cancelling ends the worker, and with it the copy that makes the next analysis quick. So one that
# nobody waits for any more gets this long to finish.
_GRACE_MS = 30_000


@dataclass(frozen=True)
class Result:
    """Worked out on the job's thread, so that showing it costs the same at any size."""

    model: Model | None = None
    types: Types = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)  # errors first
    errors: int = 0
    tally: str = ""
    marks: Marks | None = None
    overlay: Overlay | None = None
    repairable: bool = False  # whether Repair would change anything
    failure: str = ""  # why the model could not be checked


def warm_up() -> None:
    """Import what the first analysis needs, here and in the worker. It is for a job's thread."""
    from onnxsmith.analysis import findings

    import_module("onnxsmith.transforms.fixes.registry")
    import_module("onnxsmith.ui.problems.badges")
    with monitored(None):  # cancelling would end the worker
        findings.warm_up()


class Live(QObject):
    """One analysis runs at a time. If the model has changed by its end, the next one starts."""

    changed = Signal()  # the result, or whether it is current
    problems_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.document = document
        self.result = Result()  # of the model alone
        self.problems: list[Problem] = []  # with those of the chosen target; errors first
        self.tally = ""
        self._target_problems: list[Problem] = []
        self._target_marks: Marks | None = None
        self._awaits_target = False
        self._analyser: Analyser | None = None
        self._running: Monitor | None = None
        self._started = self._closed = False
        self._is_ready: Callable[[], bool] = bool
        self._polls = 0
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._start_if_ready)
        document.changed.connect(self._model_changed)

    @staticmethod
    def of(document: Document) -> Live:
        return document.extension(Live)

    @property
    def is_current(self) -> bool:
        return self.result.model is self.document.model

    @property
    def is_checking(self) -> bool:
        return not self.is_current or self._awaits_target

    def await_target(self, waiting: bool) -> None:
        self._awaits_target = waiting
        self.changed.emit()

    def set_target_problems(self, problems: list[Problem], marks: Marks | None) -> None:
        self._awaits_target, self._target_marks = False, marks
        if problems != self._target_problems:
            self._target_problems = problems
            self._list_problems()
        self.changed.emit()

    def _list_problems(self) -> None:
        self.problems, self.tally = self.result.problems, self.result.tally
        if self._target_problems:
            from onnxsmith.analysis.problems import tally

            every = self.problems + self._target_problems
            self.problems = sorted(every, key=lambda problem: problem.severity != "error")
            self.tally = tally(every)
        self.problems_changed.emit()

    def selected_problems(self) -> list[Problem]:
        """Those of the one node, or of the value, that is selected."""
        marks, selection = self.result.marks, self.document.selection
        if marks is None or selection.nodes[1:]:
            return []
        if selection.nodes:
            both = filter(None, (marks, self._target_marks))
            return [problem for each in both for problem in each.nodes.get(selection.nodes[0], ())]
        return marks.values.get((self.document.scope.id, selection.value or ""), [])

    def start_when(self, is_ready: Callable[[], bool]) -> None:
        if not self._started:
            self._is_ready = is_ready
            self._poll.start()

    def _start_if_ready(self) -> None:
        """One tick after it is ready, so that the paint comes first."""
        self._polls += 1
        if self._polls > _MOST_POLLS:
            self.start()
        elif self._is_ready():
            self._polls = _MOST_POLLS

    def start(self) -> None:
        self._started = True
        self._poll.stop()
        if self._running is not None or self._closed or self.is_current:
            return
        model, monitor = self.document.model, Monitor()
        self._running = monitor

        def work() -> Result:
            with monitored(monitor):
                return self._analyse(model)

        self.document.jobs.start("Checking", work, self._finish, quiet=True)

    def close(self) -> None:
        self._closed = True
        self._poll.stop()
        self._give_up_later()

    def release(self) -> None:
        """Free the worker's copy of a closed document."""
        self.close()
        if self._analyser is not None:
            self._in_background("Closing", self._analyser.close)

    def _in_background(self, label: str, act: Callable[[], None]) -> None:
        def work() -> None:
            with monitored(None):
                act()

        self.document.jobs.start(label, work, failed=lambda _: None, quiet=True)

    def _give_up_later(self) -> None:
        if self._running is not None:
            cancelled = self._running.cancelled
            QTimer.singleShot(_GRACE_MS, lambda: cancelled.set())

    def _model_changed(self) -> None:
        self._give_up_later()
        if self._started:
            self.start()
        self.changed.emit()

    def _analyse(self, model: Model) -> Result:
        from onnxsmith.analysis.findings import Analyser
        from onnxsmith.analysis.problems import tally
        from onnxsmith.transforms.fixes.registry import can_repair
        from onnxsmith.ui.catalogue import load_schemas
        from onnxsmith.ui.problems.badges import marks_of

        self._analyser = self._analyser or Analyser()
        try:
            if len(model.graph.nodes) > _MANY_NODES:  # or the inspector would wait behind this
                load_schemas()
            findings = self._analyser.analyse(model)
            repairable = can_repair(model, findings.problems)
        except Error as error:
            return Result(model, failure=str(error))
        problems, last = findings.problems, self.result
        if problems == last.problems:
            problems = last.problems
        errors = sum(problem.severity == "error" for problem in problems)
        marks = marks_of(model, problems)
        overlay = marks.overlay()
        overlay = last.overlay if overlay == last.overlay else overlay
        summary = tally(problems)
        return Result(model, findings.types, problems, errors, summary, marks, overlay, repairable)

    def _finish(self, result: Result) -> None:
        was_cancelled = self._running is not None and self._running.cancelled.is_set()
        self._running = None
        if self._closed:
            return
        if result.model is not self.document.model or (was_cancelled and result.failure):
            self.start()
            return
        last, self.result = self.result, result
        if result.types is not last.types:
            self.document.set_types("inferred", result.types)
        if result.overlay is not last.overlay:
            self.document.set_overlay("problems", result.overlay)
        if result.problems is not last.problems or result.tally != last.tally:
            self._list_problems()
        self.changed.emit()
        if last.model is None and self._analyser is not None:
            self._in_background("Indexing", self._analyser.prepare_for_edits)
