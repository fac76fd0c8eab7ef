"""What the transforms that retype a model have in common."""

from collections.abc import Callable
from typing import Annotated

from onnxsmith.model import dtype_name
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms import Option, Report
from onnxsmith.transforms.converting.retyping import Retyping, fits
from onnxsmith.transforms.report import counts_text
from onnxsmith.transforms.rewriting.background import in_background
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors, refuse_tangles

KeepIoTypes = Annotated[
    bool,
    Option("Keep input and output types", "Add Cast nodes, so that callers need no change."),
]


def whole_interface(retyping: Retyping) -> set[str]:
    """The inputs and outputs of the old dtype, but for those with a value that does not fit."""
    main = retyping.edit.main
    inputs = [info.name for info in main.graph.inputs if not main.constant(info.name)]
    names = (*inputs, *(info.name for info in main.graph.outputs))
    return {
        name
        for name in names
        if retyping.is_source(main, name)
        and ((tensor := main.tensor(name)) is None or fits(tensor, retyping.target))
    }


def convert(
    retyping: Retyping, *, planned: bool = False, notes: Callable[[], list[str]] = list
) -> Report:
    """`notes` describes the converted model, while the worker checks it."""
    edit, target = retyping.edit, dtype_name(retyping.target)
    before = edit.model
    if not planned:
        refuse_tangles(edit, f"converted to {target}")
        retyping.plan()
    retyping.apply()
    if edit.model is before:
        return Report(f"Nothing to convert: {_why_unchanged(retyping)}", kept=retyping.kept)
    edit.finish()
    headline = f"The model cannot be converted to {target}:"
    checked = in_background("Checking", lambda: refuse_new_errors(edit, headline))
    own_notes = notes()
    checked.result()
    what = counts_text({"node": len(retyping.plans), "weight": retyping.weights})
    report = Report(f"Converted {what or 'the inputs and outputs'} to {target}", kept=retyping.kept)
    report.notes += own_notes
    if retyping.interface:
        report.notes.append(
            f"These inputs and outputs are now {target}: {listed(sorted(retyping.interface), 8)}."
        )
    if retyping.casts:
        report.notes.append(f"Added {counted(retyping.casts, 'Cast node')}.")
    return report


def _why_unchanged(retyping: Retyping) -> str:
    source, target = dtype_name(retyping.source), dtype_name(retyping.target)
    if not retyping.has_source:
        return f"the model has no {source} values"
    if whole_interface(retyping) and not retyping.interface and not retyping.kept:
        return f"only its inputs and outputs could become {target}, and their types are kept"
    if retyping.kept:
        return f"its {source} values must stay, for the reasons listed"
    return f"its {source} values are too few, or their operators take no {target}"
