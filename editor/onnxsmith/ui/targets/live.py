"""Keeps a document's verdicts for the chosen target in step with its model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple, cast

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor

from onnxsmith.errors import Error
from onnxsmith.model import Scopes
from onnxsmith.model.rewrite import nested_nodes
from onnxsmith.operators import traits
from onnxsmith.ui.document import Document, Overlay
from onnxsmith.ui.jobs import Job
from onnxsmith.ui.problems.live import Live
from onnxsmith.ui.settings import Switch

if TYPE_CHECKING:
    from onnxsmith.analysis.findings import Types
    from onnxsmith.analysis.problems import Problem
    from onnxsmith.analysis.targets import Assessment
    from onnxsmith.targets import Target
    from onnxsmith.ui.problems.badges import Marks

COLOUR_NODES = Switch("colour_by_target", "Colour Nodes by Target", "Show where each node runs.")
# A collapsed module takes the strongest tint in it, so the opacity rises with the severity.
_TINTS = {
    "device": ("#35b56a", 85),
    "unknown": ("#8a5cff", 130),
    "cpu": ("#ffa800", 170),
    "refused": ("#ff1a2e", 200),
}


@cache
def tint_of(place: str) -> QColor:
    """One object for each, which makes comparing two overlays quick."""
    name, opacity = _TINTS[place]
    colour = QColor(name)
    colour.setAlpha(opacity)
    return colour


class Verdicts(NamedTuple):
    """Worked out on the job's thread."""

    assessment: Assessment
    problems: list[Problem]
    marks: Marks
    badges: Overlay | None
    nodes: dict[str, list[int]]  # their ids, by placement
    owners: dict[int, str]  # the worst placement in a node and its subgraphs


class LiveTarget(QObject):
    """It follows the check of the model, whose types it needs, so it never delays the shapes."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.document, self._live = document, Live.of(document)
        self.target: Target | None = None
        self.verdicts: Verdicts | None = None  # may be of an earlier model
        self._job: Job | None = None
        self._probe: Job | None = None
        self._asked: tuple[object, object] = None, None  # the model and target of the last job
        self._gives_way = False
        self._live.changed.connect(self._follow)
        document.overlays_changed.connect(self._follow_overlays)
        document.changed.connect(self._stop_probe)
        self._follow_overlays()

    @staticmethod
    def of(document: Document) -> LiveTarget:
        return document.extension(LiveTarget)

    @property
    def is_current(self) -> bool:
        found = self.verdicts and self.verdicts.assessment
        return bool(found and found.model is self.document.model and found.target is self.target)

    @property
    def is_probing(self) -> bool:
        probe = self._probe
        return (
            probe is not None
            and probe in self.document.jobs.running
            and not probe.monitor.cancelled.is_set()
        )

    def set_target(self, target: Target | None) -> None:
        if target is not self.target:
            self.target, self._asked = target, (None, None)
            self._stop(self._job, self._probe)
            self._show(None)
            self._follow()

    def _stop(self, *jobs: Job | None) -> None:
        for job in filter(None, jobs):
            job.abandon()

    def _stop_probe(self) -> None:
        self._stop(self._probe)

    def _follow(self) -> None:
        model, target, result = self.document.model, self.target, self._live.result
        if target is None or (self._asked[0] is model and self._asked[1] is target):
            return
        self._stop(self._job)
        self._asked = None, None
        if not self._live.is_current:
            self.changed.emit()
            return
        self._asked = model, target
        if result.failure:
            self._show(None)
            return

        def assess() -> Assessment:
            from onnxsmith.analysis.targets import assess

            return assess(model, target, cast("Types", result.types))

        self._job = self._start("Checking the target", assess, quiet=True)
        self._live.await_target(True)

    def ask_runtime(self) -> None:
        """Its verdicts stand in for the table's until the model changes."""
        from onnxsmith.analysis.targets.probing import probe_target, why_unavailable

        model, target = self.document.model, self.target
        if target is None or self.is_probing:
            return
        if reason := why_unavailable(target):
            raise Error(reason)
        self._probe = self._start(f"Asking {target.title}", lambda: probe_target(model, target))
        self.changed.emit()

    def _start(self, label: str, assess: Callable[[], Assessment], *, quiet: bool = False) -> Job:
        def failed(error: Error) -> None:
            self.document.failed.emit(error)
            if quiet:
                self._show(None)

        def done(verdicts: Verdicts) -> None:
            self._show(self.verdicts if quiet and self.is_current else verdicts)  # keep a runtime's

        return self.document.jobs.start(
            label,
            lambda: _prepared(assess()),
            done,
            failed,
            ended=partial(self._live.await_target, False) if quiet else self.changed.emit,
            quiet=quiet,
        )

    def _show(self, verdicts: Verdicts | None) -> None:
        self.verdicts = verdicts
        self.paint()
        if verdicts is None:
            self._live.set_target_problems([], None)
        else:
            self._live.set_target_problems(verdicts.problems, verdicts.marks)

    @property
    def colours_nodes(self) -> bool:
        return COLOUR_NODES.get() and not self._gives_way

    def _follow_overlays(self) -> None:
        """In a preview or a comparison, the same colours mean something else."""
        overlays = self.document.overlays
        gives_way = any(each.tints for name, each in overlays.items() if name != "target")
        if gives_way != self._gives_way:
            self._gives_way = gives_way
            self.paint()

    def paint(self) -> None:
        overlay, verdicts = None, self.verdicts
        if verdicts is not None:
            tints: dict[int, QColor] = {}
            for place in _TINTS if self.colours_nodes else ():
                tints.update(dict.fromkeys(verdicts.nodes.get(place, ()), tint_of(place)))
                tints.update((n, tint_of(place)) for n, p in verdicts.owners.items() if p == place)
            overlay = replace(verdicts.badges or Overlay(), tints=tints)
        if overlay != self.document.overlays.get("target"):
            self.document.set_overlay("target", overlay)
        self.changed.emit()

    def close(self) -> None:
        self.target = None
        self._stop(self._job, self._probe)


def _prepared(assessment: Assessment) -> Verdicts:
    import onnxsmith.transforms.fitting.remedies  # noqa: F401  (it names the findings’ fixes)
    from onnxsmith.analysis.targets.problems import target_problems
    from onnxsmith.ui.problems.badges import MOST_BADGES, marks_of

    problems, by_graph = target_problems(assessment), []
    for problem, finding in zip(problems, assessment.findings, strict=True):
        ids: dict[int, list[int]] = {}
        for scope, node in finding.nodes:
            ids.setdefault(scope, []).append(node)
        by_graph += [replace(problem, scope=scope, nodes=tuple(ids[scope])) for scope in ids]
    marks = marks_of(assessment.model, by_graph)
    nodes: dict[str, list[int]] = {}
    for node, verdict in assessment.verdicts.items():
        nodes.setdefault(verdict.place, []).append(node)
    _ = assessment.summary  # it counts the partitions, which the legend then reads at no cost
    # With only some of the badges, a module would show a wrong count.
    badges = marks.overlay() if len(marks.nodes) <= MOST_BADGES else None
    return Verdicts(assessment, problems, marks, badges, nodes, _owners(assessment))


def _owners(assessment: Assessment) -> dict[int, str]:
    from onnxsmith.analysis.targets.assessment import FOLDED, worst

    return {
        node.id: worst(assessment.verdicts.get(each.id, FOLDED) for each in nested_nodes([node]))
        for scope in Scopes(assessment.model)
        for node in scope.graph.nodes
        if node.op_type in traits.CONTROL_FLOW
    }
