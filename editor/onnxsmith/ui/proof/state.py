"""What has been proved about one document, and the work on it that is under way."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from onnxsmith.analysis.deviation import FLOAT32
from onnxsmith.analysis.running import Run, RunFailed, SampleSet
from onnxsmith.analysis.running.not_finite import NotFinite
from onnxsmith.analysis.running.previews import Preview
from onnxsmith.analysis.running.setup import Setup
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.ui.document import Badge, Document, Overlay
from onnxsmith.ui.jobs import Job

if TYPE_CHECKING:
    from onnxsmith.analysis.comparison import Comparison, Divergence, Verification
    from onnxsmith.analysis.diff import ModelDiff
    from onnxsmith.analysis.profiling import Profile
    from onnxsmith.analysis.running.trace import Trace
    from onnxsmith.transforms import Step
    from onnxsmith.ui.proof.references import Reference
    from onnxsmith.ui.proof.values import Fetcher

T = TypeVar("T")


class Task(Generic[T]):
    """One kind of slow question about the model, with its last answer."""

    def __init__(self, proof: Proof) -> None:
        self._proof = proof
        self.job: Job | None = None
        self.model: Model | None = None  # the one that the result or the failure is about
        self.result: T | None = None
        self.failure: Error | None = None
        self.reference: Reference | None = None  # the other model, where there are two

    @property
    def is_stale(self) -> bool:
        return self.model is not None and self.model is not self._proof.document.model

    @property
    def fresh(self) -> T | None:
        return None if self.is_stale else self.result

    def start(
        self,
        label: str,
        work: Callable[[], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[Error], object] | None = None,
        model: Model | None = None,
    ) -> None:
        """It takes the place of work under way. Cancelling leaves the last answer as it was."""
        proof, about = self._proof, model or self._proof.document.model

        def finish(result: T) -> None:
            self.model, self.result, self.failure = about, result, None
            if done is not None:
                done(result)
            proof.refresh()

        def fail(error: Error) -> None:
            self.model, self.result, self.failure = about, None, error
            proof.refresh()
            proof.point_at(error)
            if failed is not None:
                failed(error)

        def ended() -> None:
            job, self.job = self.job, None
            if job is not None and job.error is not None:
                proof.refresh()

        self.stop()
        self.job = proof.document.jobs.start(label, work, finish, fail, ended=ended)
        proof.refresh()

    def stop(self) -> None:
        if self.job is not None:
            self.job.abandon()
            self.job = None

    def clear(self) -> None:
        self.stop()
        self.model = self.result = self.failure = None


class Proof(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document, objectName="proof")
        self.document = document
        self.setup = Setup()
        self.tolerance = FLOAT32
        self.tolerance_step: Step | None = None  # the verified step whose tolerance that is
        self.limits: dict[str, float] = {}  # the user's changes to it
        self._verifications: list[tuple[Step, Verification]] = []
        self.running: Task[Run] = Task(self)
        self.tracing: Task[Trace] = Task(self)
        self.comparing: Task[Comparison] = Task(self)
        self.locating: Task[Divergence] = Task(self)
        self.diffing: Task[ModelDiff] = Task(self)
        self.profiling: Task[Profile] = Task(self)
        self.searching: Task[list[NotFinite]] = Task(self)
        self.loading: Task[dict[str, Any]] = Task(self)
        self.sampling: Task[tuple[SampleSet, frozenset[str]]] = Task(self)
        self.unread: list[tuple[Path, str | None]] = []  # input files, and the input for each
        self.previews: list[Preview] = []  # of the last run's outputs
        self._asked: tuple[Model, Setup] | None = None
        self._ran_with = self.setup
        self._labelled: Trace | None = None
        self._marked: Error | None = None
        self._stamps = document.stamps
        document.changed.connect(self.refresh)
        document.state_changed.connect(self._follow_file)

    def _follow_file(self) -> None:
        """What was found against the document's own file no longer holds once that is written."""
        if self._stamps is self.document.stamps:
            return
        self._stamps = self.document.stamps
        for task, *following in ((self.diffing,), (self.comparing, self.locating)):
            if task.reference is not None and task.reference.source == self.document.path:
                for each in (task, *following):
                    each.clear()
        self.refresh()

    @staticmethod
    def of(document: Document) -> Proof:
        return document.extension(Proof)

    @property
    def tasks(self) -> list[Task[Any]]:
        return [each for each in vars(self).values() if isinstance(each, Task)]

    @cached_property
    def fetcher(self) -> Fetcher:
        from onnxsmith.ui.proof.values import Fetcher

        return Fetcher(self)

    @property
    def staleness(self) -> str:
        """Why the last run no longer tells of the model, if it does not."""
        if self.running.is_stale:
            return "Stale: the model was edited after this run."
        if self.running.model is not None and self._ran_with is not self.setup:
            return "Stale: the inputs or settings were changed after this run."
        return ""

    def keep_verification(self, step: Step, verification: Verification) -> None:
        current = {id(entry.step) for entry in self.document.history} - {id(step)}
        kept = [pair for pair in self._verifications if id(pair[0]) in current]
        self._verifications = [*kept, (step, verification)]

    def verification_of(self, step: Step) -> Verification | None:
        """The last one of this step of the document's history."""
        return next((found for each, found in self._verifications if each is step), None)

    def change_setup(self, setup: Setup) -> None:
        self.setup = setup
        self.refresh()

    def run(self, then: Callable[[Run], object] | None = None) -> None:
        model, setup, last = self.document.model, self.setup, self.running.result
        asked, ran_with = self._asked, self._ran_with
        if self.running.job and not then and asked and asked[0] is model and asked[1] is setup:
            return

        previews: list[Preview] = []

        def work() -> Run:
            run = setup.run(model)
            previews.extend(Preview.of(*output) for output in run.outputs.items())
            if last is not None and last.model is model and ran_with is setup:
                run.session.traces.update(last.session.traces)
                run.known_trace = last.known_trace
            return run

        def done(run: Run) -> None:
            self._ran_with, self.previews = setup, previews
            if then is not None:
                then(run)
            if run.known_trace is None:
                self.tracing.start("Reading the shapes", run.trace, model=model)

        def failed(_: Error) -> None:
            self._ran_with = setup
            self.refresh()

        self._asked = model, setup
        if self.sampling.failure:
            self.sampling.clear()
        self.tracing.clear()
        self.searching.clear()
        self.running.start("Running", work, done, failed)

    def with_run(self, then: Callable[[Run], object]) -> None:
        """With the last run if it is still true, and else with a new one."""
        if self.running.result is not None and not self.staleness:
            then(self.running.result)
        else:
            self.run(then)

    def point_at(self, error: Error) -> None:
        """Select the node that onnxruntime's refusal concerns."""
        if isinstance(error, RunFailed) and error.model is self.document.model:
            self.reveal(error.node)

    def reveal(self, node_id: int | None) -> None:
        if node_id is not None and (found := self.document.scopes.locate(node_id)):
            self.document.reveal(found[0].id, [node_id])

    def forget_samples(self) -> None:
        self.sampling.clear()
        self.change_setup(self.setup.with_samples(SampleSet.seeded(), frozenset()))

    def forget_run(self) -> None:
        for task in (self.running, self.tracing, self.searching):
            task.clear()
        self.fetcher.forget()
        self.refresh()

    def close(self) -> None:
        for task in self.tasks:
            task.clear()
        self.fetcher.forget()

    def refresh(self) -> None:
        """Real shapes and the mark of a failure stay on the canvas only while they are true."""
        run = self.running.fresh
        trace = run.known_trace if run else None
        if trace is not self._labelled:
            self._labelled = trace
            self.document.set_types("run", trace.types if trace else {})
        failure = None if self.running.is_stale else self.running.failure
        if failure is not self._marked:
            self._marked = failure
            node = failure.node if isinstance(failure, RunFailed) else None
            marks = Overlay(badges={node: Badge("error", str(failure))}) if node else None
            self.document.set_overlay("run", marks)
        self.changed.emit()
