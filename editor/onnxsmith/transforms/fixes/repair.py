"""All the fixes that need no judgement."""

from onnxsmith.analysis.checks.wiring import TORN_WIRING
from onnxsmith.analysis.findings import analyse
from onnxsmith.analysis.problems import tally
from onnxsmith.model import Edit
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.dead_nodes import remove_dead_nodes
from onnxsmith.transforms.fixes.imports import import_missing
from onnxsmith.transforms.fixes.names import rename_clashes
from onnxsmith.transforms.fixes.order import sort_nodes
from onnxsmith.transforms.fixes.types import drop_stale_shapes, type_outputs

_BROKEN_WIRING = TORN_WIRING | {"missing-input"}
_BROKEN_TYPES = {"type-mismatch", "shape-mismatch", "tensor-size", "missing-import"}


@transform("Repair All That Is Safe", menu="Transform/Repair")
def repair(edit: Edit) -> Report:
    """Apply every fix that is unambiguous, and list the problems that remain.

    It adds missing imports, makes names unique, sorts nodes, removes dead ones, drops stale shapes
    and types outputs. While the wiring is broken, it removes no nodes and drops no shapes.
    """
    steps = [import_missing(edit, only_certain=True), rename_clashes(edit, split_values=False)]
    steps.append(sort_nodes.function(edit))
    problems = analyse(edit.model).problems
    checked, errors = edit.model, {p.kind for p in problems if p.severity == "error"}
    if not errors & _BROKEN_WIRING:
        steps.append(remove_dead_nodes.function(edit))
        if not errors & _BROKEN_TYPES and any(p.fix == drop_stale_shapes.name for p in problems):
            steps.append(drop_stale_shapes.function(edit))
    steps.append(type_outputs.function(edit))
    if edit.model is not checked:
        problems = analyse(edit.model).problems
    done = [step for step in steps if step.changed]
    summary = "; ".join(step.summary[0].lower() + step.summary[1:] for step in done)
    idle = "Nothing could be repaired" if problems else "No problems"
    return Report(
        f"Repaired: {summary}" if done else idle,
        changed=[item for step in done for item in step.changed],
        kept=[(problem.message, "it needs your decision") for problem in problems],
        notes=[f"Left: {tally(problems)}."] if problems else [],
    )
