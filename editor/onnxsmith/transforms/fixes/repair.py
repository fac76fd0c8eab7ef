"""Applies all the fixes that are unambiguous."""

from onnxsmith.analysis.findings import find_problems
from onnxsmith.analysis.problems import tally
from onnxsmith.model import Edit
from onnxsmith.transforms import Report, transform
from onnxsmith.transforms.fixes.registry import safe_fixes


@transform("Repair All That Is Safe", menu="Transform/Repair")
def repair(edit: Edit) -> Report:
    """Apply every fix that is unambiguous, and list the problems that remain.

    It adds missing imports, makes names unique, sorts nodes, adapts nodes that were written for
    another opset, removes dead nodes, drops stale shapes and types outputs. While the wiring is
    broken, it removes no nodes and drops no shapes.
    """
    problems, done = find_problems(edit.model), []
    for fix in safe_fixes():
        if not fix.applies_to(problems):
            continue
        before = edit.model
        step = fix.function(edit)
        if edit.model is not before:
            done.append(step)
            problems = find_problems(edit.model)
    summary = "; ".join(step.summary[:1].lower() + step.summary[1:] for step in done)
    idle = (
        "Nothing could be repaired: no problem has an unambiguous fix"
        if problems
        else "No problems"
    )
    return Report(
        f"Repaired: {summary}" if done else idle,
        changed=[item for step in done for item in step.changed],
        kept=[
            (f"{problem.message} {problem.remedy}", "it needs your decision")
            for problem in problems
        ],
        notes=[note for step in done for note in step.notes]
        + [f"Left: {tally(problems)}."] * bool(problems),
    )
