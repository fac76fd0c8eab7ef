"""Comparisons, and logical and bitwise operators."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import select
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS, bit_width

_COMPARISONS = {
    "equal": "Equal",
    "not_equal": "Equal",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less_than": "Less",
    "less_equal": "LessOrEqual",
}


def _common(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    dtype = max(
        x.dtype, y.dtype, key=lambda each: (each in FLOATS, each != DType.BOOL, bit_width(each))
    )
    return b.cast(x, dtype), b.cast(y, dtype)


@converts(*_COMPARISONS)
def compare(b: Builder, op: Call) -> Value:
    result = b.op(_COMPARISONS[op.kind], *_common(b, op[0], op[1]))
    return ~result if op.kind == "not_equal" else result


@converts("logical_and", "logical_or", "logical_xor", "logical_not")
def logical(b: Builder, op: Call) -> Value:
    operands = (b.cast(op[slot], DType.BOOL) for slot in range(len(op.operation.operands)))
    return b.op(op.kind.partition("_")[2].title(), *operands)


@converts("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def bitwise(b: Builder, op: Call) -> Value:
    x, name = op[0], op.kind.partition("_")[2].title()
    if x.dtype == DType.BOOL:
        return logical(b, op)
    if b.opset >= 18:
        return b.op(f"Bitwise{name}", x, op.optional(1))
    if name == "Not":
        return (255 if x.dtype == DType.UINT8 else -1) - x
    x, y = b.cast(x, DType.INT64), b.cast(op[1], DType.INT64)
    shared = _shared_bits(b, x, y, bit_width(op.dtype))
    return b.cast(
        shared if name == "And" else x - shared + (y if name == "Or" else y - shared), op.dtype
    )


def _shared_bits(b: Builder, x: Value, y: Value, width: int) -> Value:
    """And, by arithmetic on one bit after another. Only the low `width` bits are right."""
    lowest = -(2**63)
    powers = b.constant([1 << place for place in range(min(width, 63))])

    def bits(value: Value) -> Value:
        unsigned = value - b.cast(value < 0, DType.INT64) * lowest
        return b.op("Mod", b.unsqueeze(unsigned, [value.rank]) / powers, 2)

    return (
        b.op("MatMul", bits(x) * bits(y), powers) + b.cast((x < 0) & (y < 0), DType.INT64) * lowest
    )


@converts("isnan", "isinf", "isfinite")
def classify(b: Builder, op: Call) -> Value:
    x = op[0]
    if x.dtype not in FLOATS:
        return b.full(b.shape(x), op.kind == "isfinite", DType.BOOL)
    if op.kind == "isfinite":
        return b.op("Abs", x) < math.inf
    return b.op("IsNaN" if op.kind == "isnan" else "IsInf", x)


@converts("where")
def where(b: Builder, op: Call) -> Value:
    return select(b, b.cast(op[0], DType.BOOL), *_common(b, op[1], op[2]))


@converts("masked_fill")
def masked_fill(b: Builder, op: Call) -> Value:
    return select(b, b.cast(op[1], DType.BOOL), b.cast(op[2], op.dtype), op[0])


def _everywhere(b: Builder, truths: Value) -> Value:
    return b.op("ReduceSum", b.cast(b.reshape(~truths, -1), DType.INT64), keepdims=0) < 1


@converts("isclose", "allclose")
def close(b: Builder, op: Call) -> Value:
    x, y = op[0], op[1]
    reach = op.scalar(3, x.dtype) + op.scalar(2, x.dtype) * b.op("Abs", y)
    same = b.op("Equal", x, y) | (b.op("Abs", x - y) <= reach)
    if op.get("equal_nan") and x.dtype in FLOATS:
        same = same | (b.op("IsNaN", x) & b.op("IsNaN", y))
    return same if op.kind == "isclose" else _everywhere(b, same)


@converts("equal_all")
def equal_all(b: Builder, op: Call) -> Value:
    """Tensors of different shapes are unequal, so neither may be broadcast."""
    x, y = _common(b, op[0], op[1])
    if x.rank != y.rank:
        return b.constant(False, DType.BOOL)
    same_shape = _everywhere(b, b.op("Equal", b.shape(x), b.shape(y)))
    x, y = b.reshape(x, -1), b.reshape(y, -1)
    end = b.sizes(b.op("Min", b.size(x, 0), b.size(y, 0)))
    x, y = (b.op("Slice", each, [0], end) for each in (x, y))
    return same_shape & _everywhere(b, b.op("Equal", x, y))


@converts("is_empty")
def is_empty(b: Builder, op: Call) -> Value:
    return b.op("Size", op[0]) < 1
