"""Constant and random tensors. Random ones have Dragon's distributions, not its sequences."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up, filled
from onnxsmith.builder.layers import draw
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.model import DType


def _shape(b: Builder, op: Call) -> Value:
    dims = op.vector("dims")
    if min(dims.ints or [0]) < 0:
        raise op.refusal("dims", "a size is negative")
    return b.shape(op[0]) if op.optional(0) else dims


@converts("Fill")
def fill(b: Builder, op: Call) -> Value:
    return filled(b, _shape(b, op), op.number("value", 0, op.dtype))


@converts("Eye")
def eye(b: Builder, op: Call) -> Value:
    shape = _shape(b, op)
    rows, columns = (count_up(b, b.op("Gather", shape, axis)) for axis in (-2, -1))
    ones = b.op("Equal", b.unsqueeze(rows, [1]) + op.get("k", 0), columns)
    return b.op("Expand", b.cast(ones, op.dtype), shape)


@converts("RandomNormal")
def random_normal(b: Builder, op: Call) -> Value:
    mean, scale = float(op.get("mean", 0)), float(op.get("std", 1))
    return draw(b, "RandomNormal", _shape(b, op), op.dtype, mean=mean, scale=scale)


@converts("RandomUniform")
def random_uniform(b: Builder, op: Call) -> Value:
    low, high = float(op.get("low", 0)), float(op.get("high", 1))
    return draw(b, "RandomUniform", _shape(b, op), op.dtype, low=low, high=high)


@converts("Multinomial")
def multinomial(b: Builder, op: Call) -> Value:
    logits, count = b.cast(op[0], DType.FLOAT), op.get("sample_size", 1)
    rows = b.op("Flatten", logits, axis=-1)
    samples = b.op("Multinomial", rows, sample_size=count, dtype=int(DType.INT64))
    return b.reshape(samples, b.shape(logits, 0, -1), count)
