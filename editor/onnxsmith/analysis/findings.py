"""Asks the analysis worker for the types and problems of a model."""

import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from onnxsmith.analysis.checks.registry import PLUG_INS, CheckContext, run_checks
from onnxsmith.analysis.checks.registry import Types as Types
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.analysis.problems import Problem, errors_first
from onnxsmith.model import Model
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

_new_key = count(1).__next__


@dataclass(frozen=True)
class Findings:
    types: Types
    problems: list[Problem]  # errors first
    values: Values = field(default_factory=dict)  # only if they were asked for


@dataclass(frozen=True)
class Revision:
    """Findings as the worker sends them: the types only where they differ from its last answer."""

    changed: Types  # has an entry for every graph
    gone: dict[int, list[str]]
    problems: list[Problem]
    values: Values

    @staticmethod
    def between(before: Types, after: Findings) -> "Revision":
        changed, gone = {}, {}
        for graph_id, types in after.types.items():
            old = before.get(graph_id, {})
            changed[graph_id] = {
                name: found
                for name, found in types.items()
                if (was := old.get(name)) is not found and was != found
            }
            gone[graph_id] = [name for name in old if name not in types]
        return Revision(changed, gone, after.problems, after.values)

    def applied_to(self, before: Types) -> Findings:
        """What did not change stays the same object, so that a view can tell at no cost."""
        types = {}
        for graph_id, changed in self.changed.items():
            types[graph_id] = before.get(graph_id, {})
            if changed or self.gone[graph_id]:
                types[graph_id] = types[graph_id] | changed
                for name in self.gone[graph_id]:
                    del types[graph_id][name]
        is_same = len(types) == len(before) and all(before.get(g) is types[g] for g in types)
        return Findings(before if is_same else types, self.problems, self.values)


def analyse(
    model: Model, *, checks: bool = True, exact: bool = False, values: bool = False
) -> Findings:
    """Blocks until the worker has answered.

    Where two different symbols are broadcast together, one of them could be 1. They are taken to be
    equal unless `exact` is set, which also leaves out formulas: use it for what goes into a file.
    `values` asks for all that inference worked out, such as the elements of small tensors.
    """
    known = None if exact or values else Analyser.findings_of(model)
    return known or _ask(0, Sender(), model, {}, checks=checks, exact=exact, values=values)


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
    return _with_groups(model, analyse(model), groups).problems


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
        self._latest: tuple[Model, Findings] | None = None
        self._turn = threading.Lock()
        with self._open_lock:
            self._open[self._key] = self

    def analyse(self, model: Model, groups: Iterable[str] = ()) -> Findings:
        """The problems are those of `find_problems`."""
        with self._turn:
            before = self._latest[1].types if self._latest else {}
            findings = _ask(self._key, self._sender, model, before, checks=True, exact=False)
            self._latest = (model, findings)
        return _with_groups(model, findings, groups)

    def close(self) -> None:
        """Free the worker's copy of the model. This waits for the worker's turn."""
        with self._open_lock:
            self._open.pop(self._key, None)
        with self._turn:
            self._latest, self._sender = None, Sender()
            if worker("analysis").pid is not None:
                worker("analysis").call(examination.forget_others, set(self.open_ones()))

    @classmethod
    def open_ones(cls) -> dict[int, "Analyser"]:
        with cls._open_lock:
            return dict(cls._open)

    @classmethod
    def findings_of(cls, model: Model) -> Findings | None:
        latest = (each._latest for each in cls.open_ones().values())
        return next((pair[1] for pair in latest if pair and pair[0] is model), None)


def _ask(key: int, sender: Sender, model: Model, before: Types, **options: bool) -> Findings:
    def attempt(*, cautious: bool = False) -> Findings:
        try:
            update, wanted = sender.update(model), set(Analyser.open_ones())
            revision: Revision = worker("analysis").call(
                examination.examine_update, key, update, wanted, cautious=cautious, **options
            )
        except BaseException:
            sender.reset()
            raise
        return revision.applied_to({} if update.is_whole else before)

    try:
        try:
            return attempt()
        except OutOfStep:
            return attempt()
    except WorkerStopped:
        raise
    except WorkerCrashed:  # onnx's C++ can crash on a malformed node
        return attempt(cautious=True)
