"""Layout conversion and normalization of an input, inside the model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from onnxsmith.analysis.running.images import PRESETS, PresetName
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Type, numpy_dtype
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.model.literals import sizes_text
from onnxsmith.model.text import quoted
from onnxsmith.transforms import Choice, Option, Report, When, transform
from onnxsmith.transforms.converting.interface import Prelude
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.refusal import refuse_new_errors
from onnxsmith.transforms.rewriting.values import InputName

_CUSTOM = When("preset", None)


@transform("Input to NHWC…", menu="Transform/Inputs and Outputs")
def to_nhwc(edit: Edit, *, input: InputName = "") -> Report:
    """Convert an input from NCHW to NHWC.

    A Transpose is added, or one that undoes it is removed.
    """
    return _move_channels(edit, input, last=True)


@transform("Input to NCHW…", menu="Transform/Inputs and Outputs")
def to_nchw(edit: Edit, *, input: InputName = "") -> Report:
    """Convert an input from NHWC to NCHW.

    A Transpose is added, or one that undoes it is removed.
    """
    return _move_channels(edit, input, last=False)


def _move_channels(edit: Edit, name: str, *, last: bool) -> Report:
    prelude, main = Prelude(edit, name), edit.main
    name, tensor = prelude.name, prelude.type.tensor
    if tensor is None or tensor.shape is None or len(tensor.shape.dims) < 3:
        raise Error(f"Input {quoted(name)} is {prelude.type}, but a layout needs 3 axes or more.")
    rank = len(tensor.shape.dims)
    to_last, to_first = (0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))
    order, back = (to_last, to_first) if last else (to_first, to_last)
    shape = replace(tensor.shape, dims=tuple(tensor.shape.dims[axis] for axis in order))
    new_type = replace(prelude.type, tensor=replace(tensor, shape=shape))
    undoing = [
        node
        for node in main.consumers(name)
        if node.is_op("Transpose") and node.get("perm") == order
    ]
    prelude.then("Transpose", perm=back)
    added = prelude.finish(new_type)
    rw = Rewriter(main)
    for node in undoing:
        rw.bypass(node, name)
    rw.release(prelude.last)
    rw.commit()
    report = Report(f"{name} now takes {sizes_text(new_type.shape)}")
    report.created = [node_id for node_id in added if main.node(node_id)]
    refuse_new_errors(edit, f"The layout of {quoted(name)} cannot be changed:")
    return report


@transform("Normalize Input…", menu="Transform/Inputs and Outputs")
def normalize_input(
    edit: Edit,
    *,
    input: InputName = "",
    preset: Annotated[
        PresetName | None,
        Option(
            "Preset",
            "What the model expects now. It will take RGB pixels of 0 to 255.",
            choices=tuple(Choice(name, each.title) for name, each in PRESETS.items()),
            placeholder="Custom",
        ),
    ] = None,
    mean: Annotated[
        Sequence[float],
        Option("Mean", "Subtracted first. Such as 123.7, 116.3, 103.5.", when=_CUSTOM),
    ] = (),
    scale: Annotated[
        Sequence[float],
        Option("Scale", "Then it is multiplied by this, such as 1/255.", when=_CUSTOM),
    ] = (),
    std: Annotated[
        Sequence[float], Option("Standard deviation", "And divided by this.", when=_CUSTOM)
    ] = (),
    axis: Annotated[
        int | None,
        Option("Channel axis", "By default 1 or the last, whichever fits.", advanced=True),
    ] = None,
) -> Report:
    """Compute (input − mean) × scale ÷ std inside the model.

    Each is one number, or one for each channel. The presets are those of image samples.
    """
    prelude = Prelude(edit, input)
    name, dtype = prelude.name, prelude.type.dtype
    if bool(preset) == bool(mean or scale or std):
        raise Error("Give a mean, a scale or a std, or else a preset.")
    if preset:
        mean, std = PRESETS[preset].mean, PRESETS[preset].std
    if dtype not in FLOATS:
        raise Error(
            f"Input {quoted(name)} is {prelude.type}, not a float. "
            "Normalize first, then use change-dtype to take integers."
        )
    counts = {len(values) for values in (mean, scale, std)} - {0, 1}
    if len(counts) > 1:
        raise Error("Mean, scale and std must each have one number, or one for each channel.")
    shape = _channel_shape(name, prelude.type, counts.pop(), axis) if counts else ()
    if preset and PRESETS[preset].bgr:
        channels = len(prelude.type.shape or ()) - len(_channel_shape(name, prelude.type, 3, axis))
        prelude.then(
            "Gather", prelude.rewriter.constant([2, 1, 0], name=f"{name}/bgr"), axis=channels
        )
    steps = (("Sub", "mean", mean, 0), ("Mul", "scale", scale, 1), ("Div", "std", std, 1))
    for op_type, what, values, neutral in steps:
        with np.errstate(over="ignore"):
            array = np.array(values, numpy_dtype(dtype))
        if not all(map(math.isfinite, array)) or (op_type == "Div" and not array.all()):
            raise Error(f"The {what} {list(values)} would make {quoted(name)} infinite or NaN.")
        if (array != neutral).any():
            operand = array.reshape(shape if array.size > 1 else ())
            prelude.then(op_type, prelude.rewriter.constant(operand, name=f"{name}/{what}"))
    if not prelude.nodes:
        return Report("Nothing to normalize: a mean of 0 and a scale and std of 1 have no effect")
    created = prelude.finish(prelude.type)
    refuse_new_errors(edit, f"{quoted(name)} cannot be normalized:")
    return Report(f"Normalized {name}", created=created)


def _channel_shape(name: str, declared: Type, channels: int, axis: int | None) -> tuple[int, ...]:
    """The shape in which one number for each channel broadcasts."""
    shape = declared.shape or ()
    rank = len(shape)
    tried = [axis] if axis is not None else [1, -1, *([0] if rank == 3 else [])]
    axes = list(dict.fromkeys(each % rank for each in tried if -rank <= each < rank))
    fitting = [each for each in axes if shape[each] == channels]
    if axis is not None and not fitting:
        fitting = [each for each in axes if not isinstance(shape[each], int)]
    if len(fitting) != 1:
        fault = "several axes fit" if fitting else "no axis is known to fit"
        raise Error(
            f"Input {quoted(name)} is {declared}, and {fault} {channels} channels. "
            "Give the channel axis."
        )
    return (channels, *(1,) * (rank - 1 - fitting[0]))
