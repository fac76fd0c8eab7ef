"""Asks a target's installed runtime about a model, and maps its answer to the nodes."""

import re
from collections.abc import Mapping
from dataclasses import replace

from onnxsmith.analysis.checks.registry import Types
from onnxsmith.analysis.running.failures import culprit, reason_in
from onnxsmith.analysis.running.probes import TAG, tagged
from onnxsmith.analysis.running.program import Variant
from onnxsmith.analysis.targets.assessment import FOLDED, ON_DEVICE, Assessment, Verdict, worst
from onnxsmith.analysis.targets.origins import node_origins, tags_in
from onnxsmith.analysis.targets.partitions import call_key, functions_by_key
from onnxsmith.analysis.targets.placing import assess
from onnxsmith.errors import Error
from onnxsmith.model import Model, Node, Scopes
from onnxsmith.model.rewrite import nested_nodes
from onnxsmith.model.text import quoted
from onnxsmith.targets import Cause, Target, TargetLike, load_target
from onnxsmith.targets.nodes import operator_name
from onnxsmith.workers import Worker
from onnxsmith.workers.runtime import Settings
from onnxsmith.workers.target_runtimes import (
    RUNTIMES,
    Answer,
    Complaint,
    Placement,
    RuntimeUnavailable,
    ask,
)

TIME_LIMIT = 900  # seconds after which the runtime counts as hung
_NOT_REACHED = Verdict("unknown")
_NO_REASON = "it gives no reason"
_LAYOUT_SUFFIX = re.compile(r"_token_\d+$")  # of a node that was converted to NHWC
_OWN_NAME = re.compile(rf"^{TAG.pattern}\S*: | with name '{TAG.pattern}'")


def why_unavailable(target: TargetLike) -> str:
    """Empty if the target's runtime is installed. It is not imported."""
    target = load_target(target)
    runtime = RUNTIMES.get(target.runtime)
    if runtime is None:
        return (
            f"The target {quoted(target.name)} names no runtime that can be asked. "
            f"Its field “runtime” must be one of: {', '.join(RUNTIMES)}."
        )
    if runtime.is_installed():
        return ""
    return f"The {runtime.title} is not installed. {runtime.installation}"


def require_runtime(target: Target) -> None:
    if reason := why_unavailable(target):
        raise RuntimeUnavailable(reason)


def probe_target(model: Model, target: TargetLike, types: Types | None = None) -> Assessment:
    """The verdicts of the real runtime. It loads the model in a process of its own."""
    target = load_target(target)
    require_runtime(target)
    if any(node.op_type == "EPContext" for each in Scopes(model) for node in each.graph.nodes):
        raise Error("The model holds compiled code in an EPContext node, which is never loaded.")
    table = assess(model, target, types)
    staged, worker = Variant(tagged(model)), Worker(RUNTIMES[target.runtime].title)
    try:
        answer = ask(worker, target.runtime, staged.request(Settings()).path, TIME_LIMIT)
    finally:
        worker.stop()
    return mapped_answer(table, answer)


def mapped_answer(table: Assessment, answer: Answer) -> Assessment:
    """The table only says which of the nodes that the runtime does not mention are constant."""
    scopes = Scopes(table.model)
    folded = {node for node, verdict in table.verdicts.items() if verdict.place == "folded"}
    general: list[Verdict] = []
    partitions = None
    if answer.complaints:
        found, others = _refusals(scopes, answer.complaints, general), _NOT_REACHED
    elif answer.placements is None:
        found, others = {}, ON_DEVICE
    else:
        found, others = _placements(scopes, answer, folded)
        if answer.compiles:
            partitions = len({each.partition for each in answer.placements} - {None})
    verdicts = {node: FOLDED if node in folded else others for node in table.verdicts} | found
    _follow_calls(scopes, verdicts, found)
    return Assessment(
        table.model,
        table.target,
        table.types,
        _grouped(scopes, verdicts),
        tuple(general),
        answer.release,
        partitions,
        RUNTIMES[table.target.runtime].title,
        table,
    )


def _verdict(scopes: Scopes, text: str, *, is_refusal: bool) -> Verdict:
    text = reason_in(scopes, _OWN_NAME.sub("", text)) or _NO_REASON
    return Verdict("refused" if is_refusal else "cpu", (Cause("runtime", "", text),))


def _refusals(
    scopes: Scopes, complaints: tuple[Complaint, ...], general: list[Verdict]
) -> dict[int, Verdict]:
    found: dict[int, Verdict] = {}
    for complaint in complaints:
        verdict = _verdict(scopes, complaint.text, is_refusal=True)
        nodes = _concerned(scopes, complaint)
        for node in nodes:
            found.setdefault(node.id, verdict)
        if not nodes:
            general.append(verdict)
    return found


def _concerned(scopes: Scopes, complaint: Complaint) -> list[Node]:
    if complaint.operator:
        nodes = (node for scope in scopes for node in scope.graph.nodes)
        return [node for node in nodes if operator_name(node) == complaint.operator]
    for name in filter(None, complaint.names):
        for scope in () if TAG.search(name) else scopes:
            if users := scope.producers(name) or scope.consumers(name):
                return list(users)
        if node := culprit(scopes, name):
            return [node]
    return []


def _placements(
    scopes: Scopes, answer: Answer, folded: set[int]
) -> tuple[dict[int, Verdict], Verdict]:
    """Also the verdict on the nodes that the runtime does not mention."""
    origins = node_origins(scopes.model, answer.optimized, folded) if answer.optimized else {}
    by_reason: dict[str, Verdict] = {}

    def nodes_of(placement: Placement) -> set[int]:
        name = placement.name
        return origins.get(name) or origins.get(_LAYOUT_SUFFIX.sub("", name)) or tags_in(name)

    def on_cpu(reason: str) -> Verdict:
        if reason not in by_reason:
            by_reason[reason] = _verdict(scopes, reason, is_refusal=False)
        return by_reason[reason]

    placements = answer.placements or ()
    device = [each for each in placements if each.partition is not None]
    cpu = sorted((each for each in placements if each.partition is None), key=lambda e: e.reason)
    found = {node: ON_DEVICE for each in device for node in nodes_of(each)}
    found |= {node: on_cpu(each.reason) for each in cpu for node in nodes_of(each)}
    if device and cpu:  # what is no part of any optimized node was a duplicate or unused
        return found, FOLDED if answer.optimized else _NOT_REACHED
    return found, ON_DEVICE if device else on_cpu("") if cpu else FOLDED


def _follow_calls(
    scopes: Scopes, verdicts: dict[int, Verdict], found: Mapping[int, Verdict]
) -> None:
    """The call of a function is as bad as its worst node, which has the causes."""
    functions = functions_by_key(scopes.model)
    calls = [
        (node, functions[call_key(node)])
        for scope in (scopes if functions else ())
        for node in scope.graph.nodes
        if call_key(node) in functions and node.id in verdicts
    ]
    found = dict(found)
    for _ in functions:  # once for each level of nesting
        before = len(found)
        for call, function in calls:
            inner = [found[each.id] for each in nested_nodes(function.nodes) if each.id in found]
            if (place := worst(inner)) in ("cpu", "refused"):
                verdicts[call.id] = found[call.id] = Verdict(place)
        if len(found) == before:
            break


def _grouped(scopes: Scopes, verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
    """Each cause names its operator, unless many share it, such as that of a dynamic shape."""
    nodes: dict[Verdict, dict[str, list[int]]] = {}
    for scope in scopes:
        for node in scope.graph.nodes:
            if (verdict := verdicts.get(node.id)) and verdict.causes:
                nodes.setdefault(verdict, {}).setdefault(operator_name(node), []).append(node.id)
    for verdict, by_operator in nodes.items():
        (cause,) = verdict.causes
        if verdict.place == "refused" or len(by_operator) < 4 or cause.text == _NO_REASON:
            for operator, ids in by_operator.items():
                named = Verdict(verdict.place, (replace(cause, operator=operator),))
                verdicts.update(dict.fromkeys(ids, named))
    return verdicts
