"""How operators are spelled in each opset, and the IR version that each opset needs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from onnxsmith.builder.values import Step, Value
from onnxsmith.model import DType
from onnxsmith.operators import OpsetTooLow as OpsetTooLow

if TYPE_CHECKING:
    from onnxsmith.builder.builder import Builder

NEWEST_OPSET = 26

# IR 3 would do up to opset 8, but it makes every initializer a graph input.
_IR_BY_LAST_OPSET = {9: 4, 10: 5, 11: 6, 14: 7, 18: 8, 20: 9, 22: 10, 23: 11, 24: 12, 27: 13}
_IR_BY_LAST_DTYPE = {
    DType.BFLOAT16: 4,
    DType.FLOAT8E5M2FNUZ: 9,
    DType.INT4: 10,
    DType.FLOAT4E2M1: 11,
    DType.FLOAT8E8M0: 12,
    DType.INT2: 13,
}

_INTRODUCED = {
    8: "Expand",
    9: "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool NonZero OneHot "
    "Shrink Sign Sinh Where",
    10: "DequantizeLinear IsInf Mod NonMaxSuppression QuantizeLinear ReverseSequence RoiAlign "
    "ThresholdedRelu",
    11: "BitShift ConcatFromSequence CumSum Det GatherElements GatherND Range Resize Round "
    "ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase "
    "SequenceInsert SequenceLength SplitToSequence Unique",
    12: "Celu Einsum",
    14: "HardSwish Trilu",
    15: "Bernoulli CastLike",
    16: "GridSample",
    17: "DFT LayerNormalization STFT",
    18: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Col2Im Mish",
    19: "DeformConv",
    20: "AffineGrid Gelu",
    21: "GroupNormalization",
}
_FIRST_OPSET = {op: opset for opset, ops in _INTRODUCED.items() for op in ops.split()}
REDUCTIONS = tuple(
    f"Reduce{kind}"
    for kind in (
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "Max",
        "Mean",
        "Min",
        "Prod",
        "Sum",
        "SumSquare",
    )
)
# The opset from which the inputs after the first are inputs, and the attributes they were before.
_ONCE_ATTRIBUTES: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(REDUCTIONS, (18, ("axes",))),
    "ReduceSum": (13, ("axes",)),
    "Squeeze": (13, ("axes",)),
    "Unsqueeze": (13, ("axes",)),
    "Split": (13, ("split",)),
    "Clip": (11, ("min", "max")),
    "Pad": (11, ("pads", "value")),
    "Slice": (10, ("starts", "ends", "axes")),
    "TopK": (10, ("k",)),
}
_SCALARS = ("min", "max", "value", "k")


def lowest_ir_version(opset: int, dtypes: Iterable[int] = ()) -> int:
    newest = max(dtypes, default=0)
    return max(
        next((ir for last, ir in _IR_BY_LAST_OPSET.items() if opset <= last), 14),
        next((ir for last, ir in _IR_BY_LAST_DTYPE.items() if newest <= last), 14),
    )


def check_available(b: Builder, step: Step) -> None:
    """Raise `OpsetTooLow` unless `spelled` can write the step."""
    b.require(_FIRST_OPSET.get(step.op_type, 1), step.op_type)
    since, names = _ONCE_ATTRIBUTES.get(step.op_type, (0, ()))
    if b.opset < since:
        if len(step.inputs) > len(names) + 1:
            b.require(since, f"This form of {step.op_type}")
        for name, value in zip(names, step.inputs[1:], strict=False):
            if value is not None and value.array is None:
                b.require(since, f"{step.op_type} with “{name}” computed at run time")
    if step.attributes.get("reduction") and step.op_type.startswith("Scatter"):
        b.require(
            16 if step.attributes["reduction"] in ("add", "mul") else 18, "Scatter with a reduction"
        )


def expanded(b: Builder, step: Step) -> Value | None:
    """The step as several older operators, where the opset lacks it."""
    op_type, attributes = step.op_type, step.attributes
    if op_type in ("LessOrEqual", "GreaterOrEqual") and b.opset < 12:
        strict = b.op(op_type.removesuffix("OrEqual"), *step.inputs)
        return strict | b.op("Equal", *step.inputs)
    if op_type == "Shape" and attributes and b.opset < 15:
        start, end = attributes.get("start", 0), attributes.get("end", 2**31 - 1)
        return b.op("Slice", b.op("Shape", step[0]), [start], [end], [0])
    if op_type in ("Softmax", "LogSoftmax") and b.opset < 13:
        # These once flattened everything from the axis on, which is the same only for the last.
        last = step[0].rank - 1
        axis = attributes["axis"] = attributes.get("axis", last) % (last + 1)
        if axis != last:
            order = list(range(last + 1))
            order[axis], order[last] = last, axis
            return b.transpose(b.op(op_type, b.transpose(step[0], order), axis=last), order)
    return None


def spelled(step: Step, opset: int) -> Step:
    """The step with its inputs and attributes where the opset has them."""
    since, names = _ONCE_ATTRIBUTES.get(step.op_type, (0, ()))
    if step.domain:
        return step
    if step.op_type == "Split" and len(step.inputs) == 1:
        step.attributes.pop("num_outputs", None)
        if opset >= 18:
            step.attributes["num_outputs"] = len(step.outputs)
    if opset < since:
        for name, value in zip(names, step.inputs[1:], strict=False):
            if value is not None and (array := value.array) is not None:
                items = array.reshape(-1).tolist()
                if name not in _SCALARS:
                    step.attributes[name] = items
                else:
                    step.attributes[name] = items[0] if name == "k" else float(items[0])
        del step.inputs[1:]
    return step
