"""Arithmetic, activations, comparisons and logic."""

from functools import reduce

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.operators import traits
from onnxsmith.operators.emitting import same_type_slots
from onnxsmith.transforms.fitting.rules.table import array, floats, require, rewrites, setting

_SIGNED = {*FLOATS, DType.INT8, DType.INT16, DType.INT32, DType.INT64}
_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual"}
_MIRRORED |= {new: old for old, new in _MIRRORED.items()}


def _signed(value: Value) -> Value:
    require(value.dtype in _SIGNED)
    return value


@rewrites("Identity")
def _identity(b: Builder, s: Step) -> Value:
    return s[0]


@rewrites("Dropout")
def _dropout(b: Builder, s: Step) -> Value:
    require(s.input(2) is None or not array(s[2]).any())
    return s[0]


@rewrites("Neg")
def _neg_by_mul(b: Builder, s: Step) -> Value:
    return _signed(s[0]) * -1


@rewrites("Neg")
def _neg_by_sub(b: Builder, s: Step) -> Value:
    return 0 - s[0]


@rewrites("Sub")
def _sub(b: Builder, s: Step) -> Value:
    return s[0] + -_signed(s[1])


@rewrites("Div")
def _div_by_constant(b: Builder, s: Step) -> Value:
    divisor = array(floats(s[1]))
    with np.errstate(all="ignore"):
        factor = np.asarray(1 / divisor, divisor.dtype)
    require(factor.dtype.kind == "f" and np.isfinite(factor).all())
    require((abs(factor) >= np.finfo(factor.dtype).tiny).all())
    return s[0] * factor


@rewrites("Div")
def _div_by_reciprocal(b: Builder, s: Step) -> Value:
    require(s[1].dtype in (DType.FLOAT, DType.DOUBLE))  # in float16, it would overflow
    return s[0] * b.op("Reciprocal", s[1])


@rewrites("Reciprocal")
def _reciprocal(b: Builder, s: Step) -> Value:
    return 1 / s[0]


@rewrites("Reciprocal", "Sqrt")
def _by_pow(b: Builder, s: Step) -> Value:
    return b.op("Pow", s[0], 0.5 if s.op_type == "Sqrt" else -1)


@rewrites("Pow")
def _pow(b: Builder, s: Step) -> Value:
    x, exponent = floats(s[0]), array(s[1])
    require(exponent.size == 1 and (not exponent.ndim or exponent.ndim <= x.rank))
    power = float(exponent.item())
    require(abs(power) in (0.5, 1, 2, 3, 4))
    y = b.op("Sqrt", x) if abs(power) < 1 else reduce(Value.__mul__, [x] * int(abs(power)))
    return y if power > 0 else b.op("Reciprocal", y)


@rewrites("Abs")
def _abs(b: Builder, s: Step) -> Value:
    return b.op("Max", s[0], -_signed(s[0]))


@rewrites("Abs")
def _abs_by_relu(b: Builder, s: Step) -> Value:
    return b.op("Relu", floats(s[0])) + b.op("Relu", -s[0])


@rewrites("Ceil", "Floor")
def _other_rounding(b: Builder, s: Step) -> Value:
    return -b.op("Floor" if s.op_type == "Ceil" else "Ceil", -s[0])


@rewrites("Sign")
def _sign(b: Builder, s: Step) -> Value:
    return b.cast(s[0] > 0, s[0].dtype) - b.cast(s[0] < 0, s[0].dtype)


@rewrites("Tan")
def _tan(b: Builder, s: Step) -> Value:
    return b.op("Sin", s[0]) / b.op("Cos", s[0])


# Variadic operators


@rewrites("Sum", "Mean")
def _sum(b: Builder, s: Step) -> Value:
    total = reduce(Value.__add__, filter(None, s.inputs))
    return total if s.op_type == "Sum" else total / len(s.inputs)


@rewrites("Max", "Min")
def _in_pairs(b: Builder, s: Step) -> Value:
    require(len(s.inputs) != 2)
    return reduce(lambda x, y: b.op(s.op_type, x, y), filter(None, s.inputs))


@rewrites("Max", "Min")
def _extreme_by_clip(b: Builder, s: Step) -> Value:
    require(len(s.inputs) == 2)
    x, other = (s[0], s[1]) if s[1].tensor else (s[1], s[0])
    bound = array(other)
    require(bound.size == 1 and (not bound.ndim or bound.ndim <= x.rank))
    return b.op("Clip", x, *[None] * (s.op_type == "Min"), bound.reshape(()))


@rewrites("Max", "Min")
def _other_extreme(b: Builder, s: Step) -> Value:
    other = "Min" if s.op_type == "Max" else "Max"
    return -b.op(other, *(-floats(x) for x in s.inputs if x))


@rewrites("Max", "Min")
def _extreme_by_where(b: Builder, s: Step) -> Value:
    require(len(s.inputs) == 2 and s[0].dtype in (DType.INT32, DType.INT64))  # floats may be NaN
    return b.op("Where", s[0] > s[1] if s.op_type == "Max" else s[0] < s[1], s[0], s[1])


# Activations. Those that are missing here are decomposed by their definition in the standard.


@rewrites("Clip")
def _clip_by_relu(b: Builder, s: Step) -> Value:
    require(array(s.input(1)) == 0 and s.input(2) is None)
    return b.op("Relu", s[0])


@rewrites("Clip")
def _clip(b: Builder, s: Step) -> Value:
    x = b.op("Max", s[0], s[1]) if s.input(1) else s[0]
    return b.op("Min", x, s[2]) if s.input(2) else x


@rewrites("Relu")
def _relu(b: Builder, s: Step) -> Value:
    return b.op("Clip", s[0], 0)


@rewrites("LeakyRelu")
def _leaky_relu_by_prelu(b: Builder, s: Step) -> Value:
    require(s[0].rank)
    return b.op("PRelu", s[0], [setting(s, "alpha")])


@rewrites("LeakyRelu", "PRelu")
def _by_two_relus(b: Builder, s: Step) -> Value:
    slope = s[1] if s.op_type == "PRelu" else setting(s, "alpha")
    return b.op("Relu", floats(s[0])) - b.op("Relu", -s[0]) * slope


@rewrites("HardSigmoid")
def _hard_sigmoid(b: Builder, s: Step) -> Value:
    return b.op("Clip", s[0] * setting(s, "alpha") + setting(s, "beta"), 0, 1)


@rewrites("Sigmoid")
def _sigmoid_by_tanh(b: Builder, s: Step) -> Value:
    return b.op("Tanh", s[0] * 0.5) * 0.5 + 0.5


@rewrites("Sigmoid")
def _sigmoid_by_exp(b: Builder, s: Step) -> Value:
    return b.op("Reciprocal", b.op("Exp", -s[0]) + 1)


@rewrites("Tanh")
def _tanh(b: Builder, s: Step) -> Value:
    return b.op("Sigmoid", s[0] * 2) * 2 - 1


@rewrites("Softplus")
def _softplus(b: Builder, s: Step) -> Value:
    """The standard's definition overflows for large inputs."""
    return b.op("Relu", s[0]) + b.op("Log", b.op("Exp", -b.op("Abs", s[0])) + 1)


@rewrites("Gelu", mends="approximate", approximates=True)
def _other_gelu(b: Builder, s: Step) -> Value:
    return b.op("Gelu", s[0], approximate=None if setting(s, "approximate") == "tanh" else "tanh")


@rewrites("Erf", approximates=True)
def _erf(b: Builder, s: Step) -> Value:
    """A minimax fit, which is off by at most 2.9e-4."""
    x = floats(s[0])
    return b.op("Tanh", x * (x * x * 0.0998 + 1.12968))


# Comparisons and logic


@rewrites(*_MIRRORED)
def _mirrored(b: Builder, s: Step) -> Value:
    return b.op(_MIRRORED[s.op_type], s[1], s[0])


@rewrites("LessOrEqual", "GreaterOrEqual")
def _or_equal(b: Builder, s: Step) -> Value:
    return b.op(s.op_type.removesuffix("OrEqual"), s[0], s[1]) | b.op("Equal", s[0], s[1])


@rewrites("Equal")
def _equal(b: Builder, s: Step) -> Value:
    return (s[0] <= s[1]) & (s[0] >= s[1])


@rewrites("IsNaN")
def _is_nan(b: Builder, s: Step) -> Value:
    return ~b.op("Equal", s[0], s[0])


@rewrites("IsInf")
def _is_inf(b: Builder, s: Step) -> Value:
    signs = [
        sign for sign, name in ((1, "positive"), (-1, "negative")) if setting(s, f"detect_{name}")
    ]
    require(signs)
    return b.op("Equal", b.op("Abs", s[0]) if len(signs) == 2 else s[0], signs[0] * np.inf)


@rewrites(*traits.LOGICAL, "Not")
def _logic_in_floats(b: Builder, s: Step) -> Value:
    x, y = b.cast(s[0], DType.FLOAT), b.cast(s.input(1) or b.constant(True), DType.FLOAT)
    number = x * y if s.op_type == "And" else x + y if s.op_type == "Or" else x - y
    return b.cast(number, DType.BOOL)


# Dtypes

# Each holds every value of the key.
_WIDER: dict[int, tuple[int, ...]] = {
    **dict.fromkeys(
        (DType.BOOL, DType.INT8, DType.UINT8, DType.INT16, DType.UINT16), (DType.INT32, DType.FLOAT)
    ),
    **dict.fromkeys((DType.INT32, DType.UINT32), (DType.INT64,)),
}
# They only move or compare their data, so a wider dtype gives the same result.
_SELECTING = (
    *(*traits.DATA_MOVEMENT - {"Identity"}, *traits.COMPARISONS),
    *("ArgMax", "ArgMin", "Clip", "Concat", "Max", "Min", "NonZero", "Pad", "Trilu", "Where"),
)


def _in_wider_dtype(choice: int) -> None:
    @rewrites(*_SELECTING, mends="dtype")
    def widened(b: Builder, s: Step) -> list[Value]:
        first = int(s.op_type == "Where")
        dtype, slots = s[first].dtype, {first, *same_type_slots(s.op_type, len(s.inputs))[first]}
        require(choice < len(_WIDER.get(dtype, ())))
        wide = _WIDER[dtype][choice]
        inputs = [b.cast(x, wide) if x and at in slots else x for at, x in enumerate(s.inputs)]
        results = b.ops(s.op_type, len(s.outputs), *inputs, **s.attributes)
        return [b.cast(new, old.dtype) for new, old in zip(results, s.outputs, strict=True)]


_in_wider_dtype(0)
_in_wider_dtype(1)
