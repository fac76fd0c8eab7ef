"""Elementwise operators, activations, reductions and matrix products."""

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import select
from onnxsmith.errors import Error
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.formats.dragon.operators.shapes import merged_axes
from onnxsmith.model import DType, dtype_name
from onnxsmith.model.dtypes import FLOATS

_UNARY = "Abs Neg Sqrt Exp Log Sin Cos Floor Ceil Sign Reciprocal Sigmoid Tanh Identity"
_BINARY = {
    **{name: name for name in ("Add", "Sub", "Mul", "Div", "Pow", "Greater", "Less", "Equal")},
    "Maximum": "Max",
    "Minimum": "Min",
    "LessEqual": "LessOrEqual",
    "GreaterEqual": "GreaterOrEqual",
}
# The arguments are ONNX's attributes. These are Dragon's defaults.
_WITH_ARGUMENTS = {
    "Elu": {"alpha": 1.0},
    "Selu": {"alpha": 1.67326, "gamma": 1.0507},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
}


def _alike(*values: Value) -> tuple[Value, ...]:
    if len({value.dtype for value in values}) > 1:
        raise Error(f"It mixes {' and '.join(dtype_name(value.dtype) for value in values)}.")
    return values


@converts(*_UNARY.split())
def unary(b: Builder, op: Call) -> Value:
    return b.op(op.type, op[0])


@converts(*_BINARY)
def binary(b: Builder, op: Call) -> Value:
    return b.op(_BINARY[op.type], *_alike(op[0], op[1]))


@converts("NotEqual")
def not_equal(b: Builder, op: Call) -> Value:
    return ~b.op("Equal", *_alike(op[0], op[1]))


@converts("And", "Or", "Xor", "Not")
def logical(b: Builder, op: Call) -> Value:
    operands = [op[0]] if op.type == "Not" else [op[0], op[1]]
    return b.op(op.type, *(b.cast(x, DType.BOOL) for x in operands))


@converts("BitwiseNot", "Invert")
def invert(b: Builder, op: Call) -> Value:
    x = op[0]
    if x.dtype == DType.BOOL:
        return ~x
    return (255 if x.dtype == DType.UINT8 else -1) - x


@converts("Where")
def where(b: Builder, op: Call) -> Value:
    return select(b, b.cast(op[0], DType.BOOL), *_alike(op[1], op[2]))


@converts("Square")
def square(b: Builder, op: Call) -> Value:
    return op[0] * op[0]


@converts("Rsqrt")
def rsqrt(b: Builder, op: Call) -> Value:
    return b.op("Reciprocal", b.op("Sqrt", op[0]))


@converts("Cast")
def cast(b: Builder, op: Call) -> Value:
    return b.cast(op[0], op.dtype)


@converts("Clip")
def clip(b: Builder, op: Call) -> Value:
    low, high = (
        None if op.get(name, None) is None else op.number(name, 0, op[0].dtype)
        for name in ("low", "high")
    )
    if op[0].dtype in FLOATS and op.get("low", 0) < 0:
        op.notes.append("A Clip keeps its negative lower bound, which Dragon 0.3.0 takes for 0.")
    return b.op("Clip", op[0], low, high) if low or high else op[0]


@converts("Affine")
def affine(b: Builder, op: Call) -> Value:
    x, axes = op[0], op.axes(op[0].rank)
    shape = (
        [b.size(x, axis) if axis in axes else 1 for axis in range(min(axes), x.rank)]
        if axes
        else []
    )
    y = x * b.reshape(op[1], *shape)
    return y + b.reshape(op[2], *shape) if op.optional(2) else y


@converts("Relu")
def relu(b: Builder, op: Call) -> Value:
    x, alpha, cap = op[0], float(op.get("alpha", 0)), op.get("max_value", 0)
    if cap > 0:
        return b.op("Clip", x, 0, cap)  # Dragon ignores alpha then
    return b.op("LeakyRelu", x, alpha=alpha) if alpha else b.op("Relu", x)


@converts(*_WITH_ARGUMENTS)
def activation(b: Builder, op: Call) -> Value:
    defaults = _WITH_ARGUMENTS[op.type].items()
    return b.op(op.type, op[0], **{name: float(op.get(name, usual)) for name, usual in defaults})


@converts("HardSwish")
def hard_swish(b: Builder, op: Call) -> Value:
    return layers.hard_swish(b, op[0])


@converts("Silu")
def silu(b: Builder, op: Call) -> Value:
    return op[0] * b.op("Sigmoid", op[0])


@converts("Gelu")
def gelu(b: Builder, op: Call) -> Value:
    return layers.gelu(b, op[0], bool(op.get("approximate", 0)))


@converts("Softmax", "LogSoftmax")
def softmax(b: Builder, op: Call) -> Value:
    return b.op(op.type, op[0], axis=op.axis(-1))


@converts("Dropout")
def dropout(b: Builder, op: Call) -> Value:
    op.ignore("ratio")
    op.notes.append("Dropout was left out, as it is at inference.")
    return op[0]


@converts("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum")
def reduce(b: Builder, op: Call) -> Value:
    x, keepdims = op[0], int(bool(op.get("keepdims", 0)))
    axes = sorted(set(op.axes(x.rank)))
    return b.op(op.type, x, axes or None, keepdims=keepdims) if x.rank else x


@converts("ArgMax", "ArgMin")
def arg_extreme(b: Builder, op: Call) -> Value:
    last = 1 if op.type == "ArgMax" else None  # how Dragon breaks ties on the CPU
    keepdims = int(bool(op.get("keepdims", 0)))
    return b.op(op.type, op[0], axis=op.axis(0), keepdims=keepdims, select_last_index=last)


@converts("CumSum")
def cumulative_sum(b: Builder, op: Call) -> Value:
    flags = {name: 1 for name in ("exclusive", "reverse") if op.get(name, 0)}
    return b.op("CumSum", op[0], op.axis(0), **flags)


@converts("MatMul", "Matmul")
def matmul(b: Builder, op: Call) -> Value:
    return b.op("MatMul", *_alike(op[0], op[1]))


@converts("Gemm")
def gemm(b: Builder, op: Call) -> Value:
    (x, weights), bias = _alike(op[0], op[1]), op.optional(2)
    alpha, beta = float(op.get("alpha", 1)), float(op.get("beta", 1))
    flags = {name: 1 for name in ("transA", "transB") if op.get(name, 0)}
    if x.rank == weights.rank == 2:
        factors = {"alpha": None if alpha == 1 else alpha, "beta": None if beta == 1 else beta}
        return b.op("Gemm", x, weights, bias, **factors, **flags)
    if "transA" in flags and x.rank > 1:
        x = b.transpose(merged_axes(b, x, 0, x.rank - 1), [1, 0])
    if weights.rank != 2:
        raise Error(f"Its second input has rank {weights.rank}, and must be a matrix.")
    y = b.op("MatMul", x, b.transpose(weights, [1, 0]) if "transB" in flags else weights) * alpha
    return y + bias * beta if bias else y
