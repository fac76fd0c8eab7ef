"""What the transforms that retype a model have in common."""

from typing import Annotated

from onnxsmith.model import dtype_name
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms import Option, Report
from onnxsmith.transforms.converting.retyping import Retyping, fits
from onnxsmith.transforms.report import counts_text
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors, refuse_tangles

KeepIoTypes = Annotated[
    bool,
    Option("Keep input and output types", "Cast at the edges, so that callers need no change."),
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


def convert(retyping: Retyping, *, planned: bool = False) -> Report:
    edit, target = retyping.edit, dtype_name(retyping.target)
    before = edit.model
    refuse_tangles(edit, f"converted to {target}")
    if not planned:
        retyping.plan()
    retyping.apply()
    if edit.model is before:
        summary = f"There is no {dtype_name(retyping.source)} that can become {target}"
        return Report(summary, kept=retyping.kept)
    refuse_new_errors(edit, f"The model cannot be converted to {target}:")
    what = counts_text({"node": len(retyping.plans), "weight": retyping.weights})
    report = Report(f"Converted {what or 'the edges'} to {target}", kept=retyping.kept)
    if retyping.interface:
        report.notes.append(f"Now {target} at the edges: {listed(sorted(retyping.interface), 8)}.")
    if retyping.casts:
        report.notes.append(f"Added {counted(retyping.casts, 'Cast node')}.")
    return report
