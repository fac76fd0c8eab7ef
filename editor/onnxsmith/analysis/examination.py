"""The analysis worker's side: all inference and all checks over one model."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from onnxsmith.analysis.checks.functions import check_functions
from onnxsmith.analysis.checks.interface import check_interface
from onnxsmith.analysis.checks.naming import check_names, check_text
from onnxsmith.analysis.checks.onnx_checker import check_with_onnx
from onnxsmith.analysis.checks.signatures import check_signatures
from onnxsmith.analysis.checks.subgraphs import check_subgraphs
from onnxsmith.analysis.checks.tensors import check_tensors
from onnxsmith.analysis.checks.unused import check_unused
from onnxsmith.analysis.checks.versions import check_versions
from onnxsmith.analysis.checks.wiring import TORN_WIRING, check_wiring
from onnxsmith.analysis.findings import Findings, Revision, Types
from onnxsmith.analysis.inference.nodes import NodeInference
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.analysis.inference.walk import Inference
from onnxsmith.analysis.operators import Operators
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Model, Scopes, Type
from onnxsmith.model.record import collector_paused
from onnxsmith.progress import advance
from onnxsmith.workers.mirror import Receiver, Update

_CRASHED = Problem(
    "warning",
    "incomplete-check",
    "onnx crashed on this model, so its inference and its checker were left out.",
    "Mend the other problems first. Some shapes and problems may be missing until then.",
)


@dataclass
class _Mirror:
    receiver: Receiver = field(default_factory=Receiver)
    types: Types = field(default_factory=dict)  # as the caller has them


_mirrors: dict[int, _Mirror] = {}


@collector_paused()
def examine_update(key: int, update: Update, wanted: set[int], **options: bool) -> Revision:
    """`wanted` has the keys of the copies that are to be kept."""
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
    model: Model, *, checks: bool = True, exact: bool = False, cautious: bool = False
) -> Findings:
    """`cautious` keeps away from onnx's C++."""
    scopes = Scopes(model)
    operators = Operators(scopes)
    with operators.registered_with_onnx():
        inference = Inference(scopes, operators, NodeInference(operators, exact, cautious))
        inference.run()
        types = _shown_types(inference)
        problems = list(inference.problems.values())
        if checks:
            advance("Checking")
            problems = [*_own_checks(scopes, operators, types), *problems]
            problems += [_CRASHED] if cautious else check_with_onnx(scopes, operators, problems)
    problems = list(dict.fromkeys(problems))
    return Findings(types, sorted(problems, key=lambda problem: problem.severity != "error"))


def _own_checks(scopes: Scopes, operators: Operators, types: Types) -> Iterator[Problem]:
    yield from check_versions(scopes, operators)
    wiring = list(check_wiring(scopes))
    yield from wiring
    yield from check_names(scopes)
    yield from check_tensors(scopes)
    yield from check_signatures(scopes, operators)
    yield from check_subgraphs(scopes)
    yield from check_functions(scopes, operators)
    yield from check_interface(scopes, types)
    yield from check_text(scopes)
    yield from check_unused(scopes, is_torn=any(p.kind in TORN_WIRING for p in wiring))


def _shown_types(inference: Inference) -> Types:
    by_value: dict[InferredValue, Type | None] = {}
    types: Types = {}
    for graph_id, values in inference.inferred.items():
        shown = types[graph_id] = {}
        for name, fact in values.items():
            if fact not in by_value:
                by_value[fact] = inference.shown_type(fact)
            if (found := by_value[fact]) is not None:
                shown[name] = found
    return types
