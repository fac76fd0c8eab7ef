"""Quantization. Paddle keeps whole numbers in floats, and its scale is the range of the values."""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, round_half_away, select
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType


def _settings(op: Call) -> tuple[int, int, bool]:
    """The largest code, the axis (negative for none), and whether ties round to even."""
    op.unread -= {"qmin", "is_test"}  # Paddle's kernels use neither qmin nor the zero point
    largest = op.get("qmax", 2 ** (op.count("bit_length") - 1) - 1)
    return largest, op.get("quant_axis"), op.choice("round_type", {0: True, 1: False}, 0)


def _range(b: Builder, op: Call, axis: int) -> Value:
    return b.scalar(op[1]) if axis < 0 else b.reshape(op[1], -1)


def _linear(b: Builder, op_type: str, x: Value, step: Value, axis: int) -> Value:
    zero_point = b.full(b.shape(step), 0, DType.INT8)
    if zero_point.array is not None:  # a copy, as onnxruntime cannot rewrite one that is shared
        zero_point = b.constant(zero_point.array, name="zero_point")
    return b.op(op_type, x, step, zero_point, axis=None if axis < 0 else axis)


@converts("quantize_linear")
def quantize(b: Builder, op: Call) -> Value:
    x, (largest, axis, to_even) = op[0], _settings(op)
    if op.get("only_observer", False):
        return x
    if not op.get("is_test", True):
        raise op.refusal("is_test", "it learns its scale as it runs. Call eval() before exporting")
    if largest in (448, 57344):
        raise op.refusal("qmax", "quantization to 8-bit floats is not supported")
    span = _range(b, op, axis)
    span = select(b, span <= 1e-30, span + 1e-6, span)
    if largest == 127 and to_even and x.dtype == DType.FLOAT and (axis < 0 or b.opset >= 13):
        return b.cast(_linear(b, "QuantizeLinear", x, span / largest, axis), x.dtype)
    codes = x * (largest / (span if axis < 0 else along(b, span, axis, x.rank)))
    if to_even:
        return b.op("Clip", b.op("Round", codes), -largest - 1, largest)
    return round_half_away(b, b.op("Clip", codes, -largest, largest))


@converts("dequantize_linear")
def dequantize(b: Builder, op: Call) -> Value:
    x, (largest, axis, _) = op[0], _settings(op)
    if op.get("only_observer", False):
        return x
    step, codes = _range(b, op, axis) / largest, _as_int8(b, x)
    if codes and step.dtype == DType.FLOAT and (axis < 0 or b.opset >= 13):
        return _linear(b, "DequantizeLinear", codes, step, axis)
    return b.cast(x, step.dtype) * (step if axis < 0 else along(b, step, axis, x.rank))


def _as_int8(b: Builder, x: Value) -> Value | None:
    """The same numbers as int8, if they are known to fit."""
    source = cast[0] if (cast := x.made_by("Cast")) else x
    if source.dtype == DType.INT8:
        return source
    array = x.array
    fits = array is not None and np.array_equal(array, np.clip(np.rint(array), -128, 127))
    return b.cast(x, DType.INT8) if fits else None
