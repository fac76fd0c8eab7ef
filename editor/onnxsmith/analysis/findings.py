"""Asks the analysis worker for the types and problems of a model."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from onnxsmith.analysis.checks.registry import PLUG_INS, CheckContext, has_checks, run_checks
from onnxsmith.analysis.checks.registry import Types as Types
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.analysis.patched import patched
from onnxsmith.analysis.problems import Problem, errors_first
from onnxsmith.model import Model, Type
from onnxsmith.progress import checkpoint
from onnxsmith.schemas.files import read_schemas
from onnxsmith.schemas.stored import metadata_with, registered_schemas, stored_fault
from onnxsmith.workers import WorkerCrashed, WorkerStopped, worker
from onnxsmith.workers.handles import WorkerModule
from onnxsmith.workers.mirror import OutOfStep, Sender

if TYPE_CHECKING:
    from onnxsmith.analysis import examination
else:
    examination = WorkerModule("onnxsmith.analysis.examination")


Values = dict[int, dict[str, InferredValue]]  # by graph id, then by value name
TypeChanges = dict[int, dict[str, Type | None]]  # None stands for a type that is gone

_POLL = 0.05  # seconds between looks at whether the user has cancelled
_new_key = count(1).__next__
_kept: ContextVar["list[Analyser] | None"] = ContextVar("kept analysers", default=None)


@dataclass(frozen=True)
class Findings:
    types: Types
    problems: list[Problem]  # errors first
    values: Values = field(default_factory=dict)  # only if they were asked for


@dataclass(frozen=True)
class Question:
    """What the worker is asked for. `analyse` describes the first four."""

    checks: bool = True
    exact: bool = False
    values: bool = False
    types: bool = True
    cautious: bool = False  # avoid onnx's C++, which a malformed node can crash


@dataclass(frozen=True)
class Revision:
    """Findings as the worker sends them: the types only where they differ from the last ones."""

    changes: TypeChanges  # has an entry for every graph
    problems: list[Problem]
    values: Values

    def applied_to(self, before: Types) -> Types:
        """What did not change stays the same object, so that a view can tell at no cost."""
        types: Types = {}
        for graph_id, changes in self.changes.items():
            known = before.get(graph_id, {})
            types[graph_id] = patched(known, changes) if changes else known
        is_same = len(types) == len(before) and all(before.get(g) is types[g] for g in types)
        return before if is_same else types


def analyse(
    model: Model,
    *,
    checks: bool = True,
    exact: bool = False,
    values: bool = False,
    types: bool = True,
) -> Findings:
    """Blocks until the worker has answered.

    Where two different symbols are broadcast together, one of them could be 1. They are taken to be
    equal unless `exact` is set, which also leaves out formulas: use it for what goes into a file.
    `values` asks for all that inference worked out, such as the elements of small tensors. Without
    `types`, the findings may have none.

    Only what has changed is analysed if an `Analyser` holds another version of the model: that of
    an open document, or one that `keeping_analyses` has kept.
    """
    return Analyser.of(model).ask(model, Question(checks, exact, values, types))


@contextmanager
def keeping_analyses() -> Iterator[None]:
    """Within it, each analysis of a model builds on the one before."""
    token = _kept.set([] if _kept.get() is None else _kept.get())
    try:
        yield
    finally:
        _kept.reset(token)


def start_worker() -> None:
    """Let it import onnx while the caller does other work. This does not wait."""
    worker("analysis").start(examination.__name__)


def warm_up() -> None:
    """Have the worker load all that any model may need, sympy included. Blocks until it has."""
    has_checks(PLUG_INS)
    worker("analysis").call(examination.warm_up)


def find_problems(
    model: Model, schema_files: Iterable[Path] = (), groups: Iterable[str] = ()
) -> list[Problem]:
    """Those of the validity checks, of the plug-ins' checks, and of further `groups` of checks.

    The files' schemas count as registered, in place of any that the model has of them.
    """
    given = [schema for path in schema_files for schema in read_schemas(path)]
    if given:
        own = [] if stored_fault(model) else registered_schemas(model)
        schemas = {schema.key: schema for schema in (*own, *given)}
        model = replace(model, metadata=metadata_with(model, schemas.values()))
    groups = list(groups)
    findings = analyse(model, types=any(map(has_checks, (PLUG_INS, *groups))))
    return _with_groups(model, findings, groups).problems


def _with_groups(model: Model, findings: Findings, groups: Iterable[str]) -> Findings:
    context = CheckContext(model, findings.types, list(findings.problems))
    for group in (PLUG_INS, *groups):
        run_checks(context, group)
    return Findings(findings.types, errors_first(context.problems))


class Analyser:
    """Analyses one version of a model after another, sending only what has changed."""

    _open: ClassVar[weakref.WeakValueDictionary[int, "Analyser"]] = weakref.WeakValueDictionary()
    _open_lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self) -> None:
        self._key = _new_key()
        self._sender = Sender()
        self._graph_id = 0  # of the main graph, which a model keeps through edits
        self._types: dict[bool, Types] = {}  # by `exact`, as the worker last sent them
        # The answers to the default question, for the model before an edit and after it.
        self._recent: list[tuple[Model, Findings]] = []
        self._turn = threading.Lock()
        with self._open_lock:
            self._open[self._key] = self

    @classmethod
    def of(cls, model: Model) -> "Analyser":
        """One that holds a version of the model, or else a new one."""
        for each in cls._open_ones().values():
            if each._graph_id == model.graph.id:
                return each
        analyser, kept = cls(), _kept.get()
        if kept is not None:
            kept.append(analyser)
            # The first is usually of the model at hand, and the others of parts of it.
            del kept[1:-1]
        return analyser

    def analyse(self, model: Model, groups: Iterable[str] = ()) -> Findings:
        """The problems are those of `find_problems`."""
        return _with_groups(model, self.ask(model, Question()), groups)

    def ask(self, model: Model, question: Question) -> Findings:
        if known := self._known(model, question):
            return known
        while not self._turn.acquire(timeout=_POLL):
            checkpoint()
        try:
            self._graph_id = model.graph.id
            if known := self._known(model, question):
                return known
            findings = self._ask_surely(model, question)
            if question == Question():
                self._recent = [(model, findings), *self._recent[:1]]
            return findings
        finally:
            self._turn.release()

    def _known(self, model: Model, question: Question) -> Findings | None:
        recent = () if question.exact or question.values else self._recent
        return next((findings for analysed, findings in recent if analysed is model), None)

    def prepare_for_edits(self) -> None:
        """Have the worker build what the analysis after a first edit would wait for."""
        with self._turn:
            if self._recent:
                worker("analysis").call(examination.prepare_for_edits, self._key)

    def close(self) -> None:
        """Free the worker's copy of the model. This waits for the worker's turn."""
        with self._open_lock:
            self._open.pop(self._key, None)
        with self._turn:
            self._recent, self._sender, self._types = [], Sender(), {}
            if worker("analysis").pid is not None:
                worker("analysis").call(examination.forget_others, set(self._open_ones()))

    @classmethod
    def _open_ones(cls) -> dict[int, "Analyser"]:
        with cls._open_lock:
            return dict(cls._open)

    def _ask_surely(self, model: Model, question: Question) -> Findings:
        try:
            try:
                return self._ask_once(model, question)
            except OutOfStep:
                return self._ask_once(model, question)
        except WorkerStopped:
            raise
        except WorkerCrashed:
            return self._ask_once(model, replace(question, cautious=True))

    def _ask_once(self, model: Model, question: Question) -> Findings:
        try:
            update, wanted = self._sender.update(model), set(self._open_ones())
            revision: Revision = worker("analysis").call(
                examination.examine_update, self._key, update, question, wanted
            )
            if update.is_whole:
                self._types.clear()
            types: Types = {}
            if question.types:
                types = revision.applied_to(self._types.get(question.exact, {}))
                self._types[question.exact] = types
        except BaseException:
            self._sender.reset()
            raise
        return Findings(types, revision.problems, revision.values)
