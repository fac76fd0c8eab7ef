"""Elementwise arithmetic."""

import math
from functools import reduce

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import saturated, select, to_rank
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS

_FUNCTIONS = (
    "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Reciprocal Sign Sin Sinh Sqrt Tan Tanh"
)
_UNARY = {name.lower(): name for name in _FUNCTIONS.split()}
_BINARY = {"subtract": "Sub", "multiply": "Mul", "divide": "Div", "elementwise_pow": "Pow"}


def _operands(b: Builder, op: Call) -> tuple[Value, Value]:
    return b.cast(op[0], op.dtype), b.cast(op[1], op.dtype)


def _real(b: Builder, op: Call) -> Value:
    """Functions of whole numbers give float32, even where the file declares otherwise."""
    return b.cast(op[0], op.dtype if op.dtype in FLOATS else DType.FLOAT)


@converts(*_UNARY)
def unary(b: Builder, op: Call) -> Value:
    return b.op(_UNARY[op.kind], op[0] if op.kind == "sign" else _real(b, op))


@converts("abs")
def magnitude(b: Builder, op: Call) -> Value:
    return b.op("Abs", op[0])


@converts(*_BINARY)
def binary(b: Builder, op: Call) -> Value:
    return b.op(_BINARY[op.kind], *_operands(b, op))


@converts("add")
def add(b: Builder, op: Call) -> Value:
    x, y = _operands(b, op)
    turned = x.made_by("Transpose")
    if turned and turned[0].made_by("Conv", "ConvTranspose") and y.tensor and y.rank <= x.rank:
        # A channels-last bias goes next to its convolution, which will take it in.
        order = turned.attributes["perm"]
        bias = b.transpose(to_rank(b, y, x.rank), np.argsort(order).tolist())
        return b.transpose(turned[0] + bias, order)
    return x + y


@converts("add_n")
def add_n(b: Builder, op: Call) -> Value:
    terms = op.tensors(0)
    return b.op("Sum", *terms) if op.dtype in FLOATS else reduce(Value.__add__, terms)


@converts("maximum", "minimum", "fmax", "fmin")
def extreme(b: Builder, op: Call) -> Value:
    x, y = _operands(b, op)
    if op.kind.startswith("f") and x.dtype in FLOATS:
        x, y = select(b, b.op("IsNaN", x), y, x), select(b, b.op("IsNaN", y), x, y)
    return b.op("Max" if "max" in op.kind else "Min", x, y)


def _remainder(b: Builder, x: Value, y: Value) -> Value:
    """With the sign of the divisor, as in Python."""
    if x.dtype not in FLOATS:
        return b.op("Mod", x, y)
    rest = b.op("Mod", x, y, fmod=1)
    return select(b, b.op("Sign", rest) * b.op("Sign", y) < 0, rest + y, rest)


@converts("remainder")
def remainder(b: Builder, op: Call) -> Value:
    return _remainder(b, *_operands(b, op))


@converts("floor_divide")
def floor_divide(b: Builder, op: Call) -> Value:
    x, y = _operands(b, op)
    if x.dtype not in FLOATS:
        if x.items and None not in x.items and y.ints and min(y.ints) > 0:
            return x / y  # sizes are never negative
        x, y = (b.cast(each, max(x.dtype, DType.INT32)) for each in (x, y))  # no wrapping in 8 bits
        return b.cast((x - b.op("Mod", x, y)) / y, op.dtype)
    # Not Floor(x / y), which the rounding of the quotient can carry over a whole number.
    rest = b.op("Mod", x, y, fmod=1)
    whole = b.op("Round", (x - rest) / y) - b.cast(
        b.op("Sign", rest) * b.op("Sign", y) < 0, x.dtype
    )
    return select(b, b.op("Equal", y, 0), x / y, whole)


@converts("trunc_divide")
def trunc_divide(b: Builder, op: Call) -> Value:
    x, y = _operands(b, op)
    return _truncated(b, x / y) if x.dtype in FLOATS else x / y


@converts("scale")
def scale(b: Builder, op: Call) -> Value:
    x = op[0]
    factor = (
        op.scalar(1, x.dtype) if op.optional(1) else b.constant(saturated(op.get("scale"), x.dtype))
    )
    bias = b.constant(saturated(op.get("bias", 0), x.dtype))
    return x * factor + bias if op.get("bias_after_scale", True) else (x + bias) * factor


@converts("increment")
def increment(b: Builder, op: Call) -> Value:
    return op[0] + b.constant(saturated(op.get("value"), op.dtype))


@converts("pow")
def power(b: Builder, op: Call) -> Value:
    x = b.cast(op[0], op.dtype)
    return b.op("Pow", x, b.constant(saturated(op.get("y"), x.dtype)))


@converts("square")
def square(b: Builder, op: Call) -> Value:
    return op[0] * op[0]


@converts("rsqrt")
def rsqrt(b: Builder, op: Call) -> Value:
    return b.op("Reciprocal", b.op("Sqrt", _real(b, op)))


@converts("log2", "log10")
def logarithm(b: Builder, op: Call) -> Value:
    given = _real(b, op)
    x = given if given.dtype == DType.DOUBLE else b.cast(given, DType.FLOAT)  # to round only once
    return b.cast(b.op("Log", x) / math.log(int(op.kind[3:])), given.dtype)


@converts("log1p", "expm1")
def near_zero(b: Builder, op: Call) -> Value:
    """Near 0 the plain formula loses its digits, and two terms of the series keep them."""
    given = _real(b, op)
    x, reach = (given, 1e-5) if given.dtype == DType.DOUBLE else (b.cast(given, DType.FLOAT), 5e-3)
    if op.kind == "log1p":
        series, plain = x - x * x / 2, b.op("Log", x + 1)
    else:
        series, plain = x + x * x / 2, b.op("Exp", x) - 1
    return b.cast(select(b, b.op("Abs", x) < reach, series, plain), given.dtype)


@converts("floor", "ceil", "trunc")
def whole_part(b: Builder, op: Call) -> Value:
    x = b.cast(op[0], op.dtype)
    if x.dtype not in FLOATS:
        return x
    return _truncated(b, x) if op.kind == "trunc" else b.op(op.kind.title(), x)


def _truncated(b: Builder, x: Value) -> Value:
    return select(b, x < 0, b.op("Ceil", x), b.op("Floor", x))


@converts("round")
def rounded(b: Builder, op: Call) -> Value:
    x, decimals = op[0], float(op.get("decimals", 0))
    if x.dtype not in FLOATS:
        return x
    unit = math.pow(10, abs(decimals))
    if decimals < 0:
        return b.op("Round", x / unit) * unit
    return b.op("Round", x * unit) / unit


@converts("clip")
def clip(b: Builder, op: Call) -> Value:
    x = b.cast(op[0], op.dtype)
    return b.op("Clip", x, op.scalar(1, x.dtype), op.scalar(2, x.dtype))


def angle_of(b: Builder, y: Value, x: Value) -> Value:
    """The angle of the point (x, y). The reciprocals show the sign of a zero."""
    both_zero = b.op("Equal", x, 0) & b.op("Equal", y, 0)
    slope = b.op("Atan", select(b, both_zero, 0, y / x))
    half_turn = select(b, (y < 0) | (1 / y < 0), b.constant(-math.pi, x.dtype), math.pi)
    return select(b, (x < 0) | (1 / x < 0), slope + half_turn, slope)


@converts("atan2")
def atan2(b: Builder, op: Call) -> Value:
    return angle_of(b, *_operands(b, op))


@converts("lerp")
def lerp(b: Builder, op: Call) -> Value:
    return op[0] + b.cast(op[2], op.dtype) * (op[1] - op[0])


@converts("logit")
def logit(b: Builder, op: Call) -> Value:
    x, margin = op[0], op.get("eps")
    x = b.op("Clip", x, margin, 1 - margin) if margin else x
    return b.op("Log", x / (1 - x))


@converts("cast")
def cast(b: Builder, op: Call) -> Value:
    if DType.BFLOAT16 in (op[0].dtype, op.dtype):
        b.require(13, "bfloat16")
    return b.cast(op[0], op.dtype)
