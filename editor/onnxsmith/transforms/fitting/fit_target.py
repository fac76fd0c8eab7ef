"""The fit-target transform."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from onnxsmith.analysis.comparison import compare_models
from onnxsmith.analysis.deviation import sqnr_text
from onnxsmith.analysis.running import RunFailed, run_model
from onnxsmith.analysis.targets import Assessment
from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Edit, Model
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.text import byte_size, listed, quoted, suggestion
from onnxsmith.operators import traits
from onnxsmith.targets import Target, load_target
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.fitting.advice import needs_dimensions, next_steps, remaining
from onnxsmith.transforms.fitting.folding import take_known_branches
from onnxsmith.transforms.fitting.goal import cause_key
from onnxsmith.transforms.fitting.search import Search
from onnxsmith.transforms.rewriting.refusal import refuse_tangles
from onnxsmith.transforms.shaping.set_shape import set_shape

_NOTABLE_GROWTH = 1.1


@transform("Fit to Target…", menu="Transform", preserves_outputs=True)
def fit_target(
    edit: Edit,
    *,
    target: Annotated[
        str,
        Option(
            "Target",
            "A built-in target’s name, or a target file.",
            Role.TARGET,
            placeholder="Choose…",
        ),
    ],
    dim: Annotated[
        Mapping[str, int] | None,
        Option(
            "Fixed dimensions",
            "For a target that needs static shapes. An unnamed one is called INPUT[AXIS].",
            Role.DIMENSION,
            minimum=0,
        ),
    ] = None,
    approximate: Annotated[
        bool,
        Option(
            "Allow approximations",
            "Such as Erf by Tanh, where nothing exact helps. The report gives the measured error.",
        ),
    ] = False,
    dequantize: Annotated[
        bool,
        Option(
            "Allow dequantizing",
            "Convert the model to float if the target lacks its form of quantization.",
        ),
    ] = False,
    keep_io_types: Annotated[
        bool,
        Option(
            "Keep input and output types",
            "Even if the target lacks them. Otherwise they change only where that mends more.",
            advanced=True,
        ),
    ] = False,
    only: Annotated[
        Sequence[str],
        Option(
            "Only these findings",
            "Each is an operator, or a cause as the report gives it. By default all.",
            verbatim=True,
            advanced=True,
        ),
    ] = (),
) -> Report:
    """Rewrite the nodes that a deployment target refuses or leaves on the CPU.

    A rewrite is kept only if the target’s table supports what it writes. What remains is listed
    with advice. The command writes the result in any case, and exits with 1 if it is still refused.
    """
    switches = [
        name for name, on in (("approximate", approximate), ("dequantize", dequantize)) if on
    ]
    search = Search(load_target(target), only, switches, keep_io_types)
    refuse_tangles(edit, "fitted")
    goal = search.goal(edit.model)
    before = goal.assessment
    _require_findings(before, only)
    if dim:
        search.reports += _fix_dimensions(edit, dim, search.target)
        goal = search.goal(edit.finish())
    after = search.run(goal)
    edit.set_model(after.model)
    report = Report(_summary(before, after), failed=after.is_refused)
    report.subject = report.summary
    report.changed = list(dict.fromkeys(each for step in search.reports for each in step.changed))
    report.kept = list(remaining(after, switches))
    report.notes = list(_notes(before, after, search, goal.assessment.model))
    return report


def _fix_dimensions(edit: Edit, sizes: Mapping[str, int], target: Target) -> list[Report]:
    """A branch that is not taken at these sizes may be invalid at them, and has to go."""
    start, dims = edit.model, {name: str(size) for name, size in sizes.items()}
    try:
        return [set_shape.function(edit, dims=dims)]
    except Cancelled:
        raise
    except Error as refusal:
        edit.set_model(start)
        if not any(edit.walk("If")):
            raise
        reports = [
            set_shape.function(edit, dims=dims, force=True),
            take_known_branches(edit, target),
        ]
        try:
            run_model(edit.finish())
        except RunFailed:
            raise refusal from None
        return reports


def _require_findings(assessment: Assessment, only: Sequence[str]) -> None:
    causes = [each.cause for each in assessment.findings]
    known = dict.fromkeys(filter(None, [*(c.operator for c in causes), *map(cause_key, causes)]))
    for name in only:
        if name not in known:
            hint = suggestion(name, known) or f"They concern: {listed(list(known), 6)}."
            raise Error(
                f"{quoted(name)} is not among the findings for {assessment.target.title}. "
                f"{hint if known else 'There are none.'}"
            )


def _state(assessment: Assessment) -> str:
    return assessment.summary.replace("Refused:", "refused, with").replace("Refused", "refused")


def _summary(before: Assessment, after: Assessment) -> str:
    title, state = after.target.title, _state(after)
    if after.model is before.model:
        if needs_dimensions(after):
            return f"{title} needs fixed dimensions: {state}"
        start = "No rewrite helps" if after.findings else "Nothing to change"
        return f"{start} for {title}: {state}"
    return f"{'Partly fitted' if after.findings else 'Fitted'} to {title}: {state}"


def _notes(
    before: Assessment, after: Assessment, search: Search, reference: Model
) -> Iterator[str]:
    yield f"That is by {after.origin}, and not from the runtime itself."
    if after.model is not before.model:
        yield f"Before: {before.summary}."
    for step in search.reports:
        yield " ".join([f"{step.summary}.", *(n for n in step.notes if not n.startswith("Size:"))])
    # Any rounding can move a quantized value by one step.
    is_rounded = after.model is not reference and any(Edit(reference).walk(*traits.QUANTIZATION))
    if is_rounded or not search.is_exact:
        yield _measured_error(reference, after.model)
    old, new = (sum(t.nbytes for t in all_tensors(each.model)) for each in (before, after))
    if new > _NOTABLE_GROWTH * old + 1e5:
        yield f"The weights grew from {byte_size(old)} to {byte_size(new)}."
    yield from search.failures
    yield from next_steps(after)


def _measured_error(reference: Model, result: Model) -> str:
    try:
        comparison = compare_models(reference, result)
    except Cancelled:
        raise
    except Error as error:
        return f"The outputs may have changed, and the error could not be measured. {error}"
    if comparison.identical:
        return "On seeded inputs, the outputs are identical."
    worst = max(comparison.outputs, key=lambda each: each.deviation.overall)
    return (
        f"The outputs have changed. On seeded inputs, the worst is {quoted(worst.name)}, with an "
        f"SQNR of {sqnr_text(worst.deviation.sqnr)} and a largest error of "
        f"{worst.deviation.absolute:.2g}. Compare the models on real samples."
    )
