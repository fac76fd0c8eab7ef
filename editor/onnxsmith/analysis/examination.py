"""The analysis worker's side: all inference and all checks over one model."""

from dataclasses import dataclass, field

from onnxsmith.analysis.checks.onnx_checker import CRASHED
from onnxsmith.analysis.checks.registry import VALIDITY, CheckContext, Types, run_checks
from onnxsmith.analysis.findings import Findings, Revision
from onnxsmith.analysis.inference.nodes import NodeInference
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.analysis.inference.walk import Inference
from onnxsmith.analysis.problems import errors_first
from onnxsmith.model import Model, Type
from onnxsmith.model.record import collector_paused
from onnxsmith.progress import advance
from onnxsmith.workers.mirror import Receiver, Update


@dataclass
class _Mirror:
    receiver: Receiver = field(default_factory=Receiver)
    types: Types = field(default_factory=dict)  # as the caller has them


_mirrors: dict[int, _Mirror] = {}


@collector_paused()
def examine_update(key: int, update: Update, wanted: set[int], **options: bool) -> Revision:
    """`wanted` has the keys of the copies that are to be cache."""
    try:
        mirror = _mirrors.setdefault(key, _Mirror())
        findings = examine(mirror.receiver.apply(update), **options)
        before, mirror.types = {} if update.is_whole else mirror.types, findings.types
        return Revision.between(before, findings)
    finally:
        forget_others(wanted)


def forget_others(wanted: set[int]) -> None:
    for stale in _mirrors.keys() - wanted:
        del _mirrors[stale]


def examine(
    model: Model,
    *,
    checks: bool = True,
    exact: bool = False,
    values: bool = False,
    cautious: bool = False,
) -> Findings:
    """`cautious` avoids onnx's C++, which a malformed node can crash."""
    context = CheckContext(model, {}, [])
    with context.schemas.registered_with_onnx():
        inference = Inference(
            context.scopes, context.schemas, NodeInference(context.schemas, exact, cautious)
        )
        inference.run()
        context.types = _shown_types(inference)
        problems = [*inference.problems.values(), *[CRASHED] * (cautious and checks)]
        if checks:
            advance("Checking")
            context.problems += problems
            problems = run_checks(context, VALIDITY) + problems  # causes before their effects
    return Findings(context.types, errors_first(problems), inference.inferred if values else {})


def _shown_types(inference: Inference) -> Types:
    by_value: dict[InferredValue, Type | None] = {}
    types: Types = {}
    for graph_id, values in inference.inferred.items():
        shown = types[graph_id] = {}
        for name, value in values.items():
            if value not in by_value:
                by_value[value] = inference.shown_type(value)
            if (found := by_value[value]) is not None:
                shown[name] = found
    return types
