"""Initializers that are also graph inputs, and so are only default values."""

from collections.abc import Sequence
from typing import Annotated

from onnxsmith.analysis.checks.interface import overridable_initializers
from onnxsmith.errors import Error
from onnxsmith.model import Edit
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms import Option, Report, Role, transform


@transform("Freeze Initializers", menu="Transform/Repair", preserves_outputs=True)
def freeze_initializers(
    edit: Edit,
    *,
    keep: Annotated[
        Sequence[str], Option("Keep as inputs", "Inputs that callers override.", Role.INPUT)
    ] = (),
) -> Report:
    """Remove initializers from the graph inputs, which makes them constants.

    An initializer that is also an input is only a default value, so it cannot be folded, fused or
    quantized. Callers can no longer feed these inputs afterwards.
    """
    names = overridable_initializers(edit.model)
    if unknown := [name for name in keep if name not in names]:
        raise Error(f"There is no input with an initializer named {listed(unknown)}.")
    if edit.model.ir_version < 4:
        return Report("Initializers are constants already before IR version 4")
    frozen = dict.fromkeys(name for name in names if name not in keep)
    if not frozen:
        other = " other than those to keep" * bool(keep)
        return Report(f"Nothing to freeze: no initializer{other} is a graph input")
    inputs = edit.main.graph.inputs
    edit.main.update(inputs=inputs.mapped(lambda info: None if info.name in frozen else info))
    return Report(f"Froze {counted(len(frozen), 'initializer')}", changed=list(frozen))
