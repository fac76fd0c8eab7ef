"""All the ways to mend findings, in the order in which they are tried."""

from collections.abc import Callable, Iterator
from functools import partial

from onnxsmith.analysis.liveness import find_unused
from onnxsmith.analysis.targets import Assessment, Finding
from onnxsmith.analysis.targets.problems import Fix, target_fix
from onnxsmith.model import Edit
from onnxsmith.model.text import counted
from onnxsmith.operators.catalogue import last_known_opset
from onnxsmith.targets.values import Allowed
from onnxsmith.transforms import Report
from onnxsmith.transforms.fitting import dtypes, folding, fusing, nodes, quantization
from onnxsmith.transforms.fitting.goal import Attempt, Goal, Option, cause_key, needs_static_shapes
from onnxsmith.transforms.fixes.dead_nodes import remove_dead_nodes
from onnxsmith.transforms.opsets.convert_opset import OLDEST_OPSET, convert_opset
from onnxsmith.transforms.shaping.set_shape import dynamic_dimensions
from onnxsmith.transforms.tidying.functions import inline_function

Remedy = Callable[[Goal], Iterator[Attempt]]  # it must be quick, and leave the work to the attempts
_MOST_OPSETS = 3
_DOMAINS = {"": ("target", OLDEST_OPSET), "ai.onnx.ml": ("ml_target", 1)}


def _opset_attempts(goal: Goal) -> Iterator[Attempt]:
    """The nearest opsets that each cause allows."""
    tried = set()
    for cause in goal.causes("opset"):
        domain = cause.operator.rpartition(".")[0] if cause.operator else cause.subject
        found, allowed = cause.found, cause.allowed
        if domain in _DOMAINS and isinstance(found, int) and isinstance(allowed, Allowed):
            option, oldest = _DOMAINS[domain]
            versions = [each for each in range(oldest, last_known_opset() + 1) if each in allowed]
            versions.sort(key=partial(lambda now, each: abs(each - now), found))
            for version in versions[:_MOST_OPSETS]:
                if (option, version) not in tried:
                    tried.add((option, version))
                    yield Attempt(
                        partial(convert_opset.function, **{option: version}), prepares=True
                    )


def _dead_node_attempts(goal: Goal) -> Iterator[Attempt]:
    for scope_id in set(goal.ids.values()):
        if any(node.id in goal.ids for node in find_unused(goal.scopes[scope_id]).nodes):
            yield Attempt(remove_dead_nodes.function)
            return


def _inlining_attempts(goal: Goal) -> Iterator[Attempt]:
    """For calls that the target does not follow, and nodes whose rewrite depends on the call."""
    model = goal.assessment.model
    if not model.functions:
        return
    calls = {each.node.op_type for each in goal.nodes() if model.function_for(each.node)}
    bodies = {each.scope.function.name for each in goal.nodes() if each.scope.function}

    def run(edit: Edit, names: set[str]) -> Report:
        reports = [
            inline_function.function(edit, name=name)
            for name in sorted(names)
            if any(each.name == name for each in edit.model.functions)
        ]
        changed = [each for report in reports for each in report.changed]
        return Report(f"Inlined {counted(len(changed), 'call')}", changed)

    if calls:  # the target follows no call, so neither those within these
        yield Attempt(inline_function.function, prepares=True)
    elif bodies:
        yield Attempt(partial(run, names=bodies), prepares=True)
        yield Attempt(inline_function.function, prepares=True)


# What comes first changes least, or removes the nodes that a later one would rewrite.
REMEDIES: tuple[Remedy, ...] = (
    _opset_attempts,
    _dead_node_attempts,
    folding.branch_attempts,
    folding.folding_attempts,
    fusing.pair_attempts,
    quantization.qdq_attempts,
    dtypes.float_attempts,
    fusing.fusing_attempts,
    nodes.node_attempts,
    partial(folding.folding_attempts, for_rules=True),
    dtypes.integer_attempts,
    folding.freezing_attempts,
    _inlining_attempts,
    nodes.opset_attempts,
)


def options_for(assessment: Assessment, finding: Finding) -> list[Option]:
    """With which options fit-target may mend a finding; "" stands for none. It is quick."""
    if finding.place == "unknown":
        return []
    goal, options = Goal(assessment, [finding]), set[Option]()
    for remedy in (*REMEDIES, quantization.dequantizing_attempts):
        if remedy is not nodes.node_attempts and remedy is not nodes.opset_attempts:
            options.update(attempt.option for attempt in remedy(goal))
    runs = list(nodes.dry_runs(goal, approximate=False))
    if any(works or rw.needed_opset for rw, works in runs):
        options.add("")
    elif any(works for _, works in nodes.dry_runs(goal, approximate=True)):
        options.add("approximate")
    if finding.cause.kind == "static-shape" or any(rw.needs_static_shapes for rw, _ in runs):
        options.add("dim")
    if not dynamic_dimensions(assessment.model) and "dim" in options:
        options.remove("dim")
    return [each for each in ("", "dim", "approximate", "dequantize") if each in options]


@target_fix
def _fix(assessment: Assessment, finding: Finding) -> Fix | None:
    options = options_for(assessment, finding)
    if not options:
        return None
    arguments = {"target": assessment.target.reference, "only": [cause_key(finding.cause)]}
    is_dynamic = needs_static_shapes(finding.cause) and "dim" in options
    option = "dim" if is_dynamic else options[0]
    return "fit-target", arguments | ({option: {} if option == "dim" else True} if option else {})
