"""The analysis worker's side: all inference and all checks, for one version after another."""

import gc

from onnxsmith.analysis.cache import AnalysisCache
from onnxsmith.analysis.checks.onnx_checker import CRASHED
from onnxsmith.analysis.checks.registry import VALIDITY, CheckContext, has_checks, run_checks
from onnxsmith.analysis.findings import Findings, Question, Revision
from onnxsmith.analysis.graph_index import build_tables
from onnxsmith.analysis.inference.shown import ShownTypes
from onnxsmith.analysis.inference.whole_model import Inference
from onnxsmith.analysis.problems import errors_first
from onnxsmith.model import Model, Scopes
from onnxsmith.model.record import collector_paused
from onnxsmith.progress import advance
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.workers.mirror import Receiver, Update

_LARGE_UPDATE = 8 << 20  # bytes; about 20,000 nodes

# Now, since a worker that is started early imports this while its caller is still busy.
standard_schemas()
has_checks(VALIDITY)


class Examiner:
    """Its work follows what has changed since the last model that it was given."""

    def __init__(self) -> None:
        self._cache = AnalysisCache()
        self._environment: object = None
        self._inferences: dict[tuple[bool, bool], Inference] = {}
        self.shown: dict[bool, ShownTypes] = {}  # by `exact`

    def examine(self, model: Model, question: Question) -> Findings:
        """The types are the examiner's own, and change with its next call."""
        context = CheckContext(model, {}, [], self._cache)
        schemas, exact, cautious = context.schemas, question.exact, question.cautious
        self._cache.keep_only(context.scopes)
        if (environment := schemas.environment()) != self._environment:
            self._environment = environment
            self._cache.clear()
            self._inferences.clear()
        if (exact, cautious) not in self._inferences:
            self._inferences[exact, cautious] = Inference(schemas, exact=exact, cautious=cautious)
        inference = self._inferences[exact, cautious]
        shown = self.shown.setdefault(exact, ShownTypes())
        with schemas.registered_with_onnx():
            inference.run(schemas)
            if question.types or question.checks:
                shown.follow(inference)
                context.types = dict(shown.types)
            problems = [*inference.problems.values(), *[CRASHED] * (cautious and question.checks)]
            if question.checks:
                advance("Checking")
                context.problems += problems
                problems = run_checks(context, VALIDITY) + problems  # causes before their effects
        graphs = inference.frames if question.values else ()
        values = {graph_id: dict(inference.values(graph_id)) for graph_id in graphs}
        return Findings(context.types, errors_first(problems), values)


def examine(model: Model, **options: bool) -> Findings:
    """From scratch, in this process. The options are those of a `Question`."""
    return Examiner().examine(model, Question(**options))


class _Mirror:
    def __init__(self) -> None:
        self.receiver, self.examiner = Receiver(), Examiner()
        self.model: Model | None = None
        self.question = Question()
        self.is_large = False


_mirrors: dict[int, _Mirror] = {}


@collector_paused()
def examine_update(key: int, update: Update, question: Question, wanted: set[int]) -> Revision:
    """`wanted` has the keys of the other copies that are to be kept."""
    forget_others(wanted - {key} if update.is_whole else wanted | {key})
    mirror = _mirrors.setdefault(key, _Mirror())
    is_large = update.size > _LARGE_UPDATE
    mirror.model, mirror.question = mirror.receiver.apply(update), question
    findings = mirror.examiner.examine(mirror.model, question)
    if is_large:
        # Or the collector would search all of it for garbage, in the middle of a later edit.
        mirror.is_large = True
        gc.freeze()
    changes = mirror.examiner.shown[question.exact].take_changes() if question.types else {}
    return Revision(changes, findings.problems, findings.values)


@collector_paused()
def prepare_for_edits(key: int) -> None:
    """A first analysis builds no look-up table, and gives onnx's checker the model in one piece."""
    mirror = _mirrors.get(key)
    if mirror is not None and mirror.model is not None:
        for scope in Scopes(mirror.model):
            build_tables(scope)
        mirror.examiner.examine(mirror.model, mirror.question)
        if mirror.is_large:
            gc.freeze()


def warm_up() -> None:
    from onnxsmith.analysis.inference import symbolic_engine

    symbolic_engine.arithmetic("Div", "Min(n, 2) + 1", 2)  # sympy imports more of itself on use
    gc.freeze()


def forget_others(wanted: set[int]) -> None:
    if sum(_mirrors.pop(key).is_large for key in _mirrors.keys() - wanted):
        gc.unfreeze()
        gc.collect()
        gc.freeze()
