"""Cases for elementwise operators and reductions."""

from typing import Any

import numpy as np
import paddle
from drawing import ANY, FLOATS, INDICES, INTEGERS, NUMBERS, WIDE, Draw, call, case


@case(
    "abs acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log2 log10 log1p reciprocal "
    "rsqrt sign sin sinh sqrt square tan tanh relu relu6 sigmoid softsign hardswish swish silu "
    "logsigmoid tanh_shrink assign share_data"
)
def unary(r: Draw, name: str) -> Any:
    reach = r.pick(1, 4, 30)
    dtype = (
        r.pick(*FLOATS, *FLOATS, *INTEGERS)
        if reach < 30 and name not in ("reciprocal", "rsqrt")
        else "float32"
    )
    return call(
        name + "_" * (name == "share_data"),
        r.tensor([40] if reach == 30 else r.shape(empty=True), dtype, -reach, reach),
    )


@case("floor ceil trunc isnan isinf isfinite logical_not angle")
def of_awkward_values(r: Draw, name: str) -> Any:
    return call(name, r.awkward(r.shape(empty=True), r.pick(*ANY)))


@case("round")
def rounding(r: Draw, name: str) -> Any:
    return call(name, r.awkward(r.shape(), r.pick(*NUMBERS)) * r.pick(1, 7), r.pick(0, 0, 1, -1))


@case(
    "elu celu leaky_relu hardshrink softshrink mish logit selu hardsigmoid softplus stanh "
    "hardtanh thresholded_relu gelu pow increment"
)
def with_numbers(r: Draw, name: str) -> Any:
    a, b = r.real(0.1, 2), r.real(0.1, 3)
    attributes = {
        **{each: [a + 1, b] for each in ("selu", "hardsigmoid", "stanh")},
        "softplus": [a, r.pick(b, 20.0)],
        "mish": [r.pick(a, 20.0)],
        "celu": [r.pick(a, -a)],
        "leaky_relu": [r.pick(a, -a)],
        "logit": [a / 10],
        "hardtanh": [-a, b],
        "thresholded_relu": [r.pick(a, -a), r.pick(0.0, b)],
        "gelu": [r.flag()],
        "pow": [r.pick(0, 1, 2, 3, 0.5, -1.0, a)],
    }.get(name, [a])
    whole = name == "increment" or (name == "pow" and isinstance(attributes[0], int))
    shape = [1] if name == "increment" else r.shape(empty=True)
    return call(name, r.tensor(shape, r.pick(*FLOATS, *INDICES * whole)), *attributes)


def pair(r: Draw) -> list[Any]:
    shape = r.shape(empty=True)
    return [shape, r.broadcastable(shape)][:: r.pick(1, -1)]


@case(
    "add subtract multiply maximum minimum fmax fmin equal not_equal less_than less_equal "
    "greater_than greater_equal logical_and logical_or logical_xor"
)
def binary(r: Draw, name: str) -> Any:
    dtype = r.pick(*ANY)
    return call(name, *(r.awkward(shape, dtype) for shape in pair(r)))


@case("divide remainder floor_divide trunc_divide atan2 elementwise_pow")
def division(r: Draw, name: str) -> Any:
    dtype, (first, second) = r.pick(*NUMBERS), pair(r)
    second = first if name == "atan2" else second
    divisor = r.values(second, dtype, 1, 3)
    if dtype != "uint8" and (name != "elementwise_pow" or dtype in FLOATS):
        divisor = np.asarray(divisor * r.rng.choice([-1, 1], second), dtype)
    return call(name, r.tensor(first, dtype, *r.pick((-9, 9), (-1, 1))), r.feed(divisor))


@case("bitwise_and bitwise_or bitwise_xor bitwise_not")
def bitwise(r: Draw, name: str) -> Any:
    dtype = r.pick(*INTEGERS, "bool")
    arrays = [
        np.asarray(r.rng.integers(-(2**63), 2**63, shape) >> r.pick(0, 60)).astype(dtype)
        for shape in pair(r)
    ]
    return call(name, *map(r.feed, arrays[: 1 if name == "bitwise_not" else 2]))


@case("scale")
def scale(r: Draw, name: str) -> Any:
    return call(
        name,
        r.tensor(r.shape(), r.pick(*NUMBERS)),
        r.number(r.pick(1.0, r.real(0, 3)), "float32"),
        r.pick(0.0, r.real(0, 3)),
        r.flag(),
    )


@case("clip")
def clip(r: Draw, name: str) -> Any:
    dtype = r.pick(*FLOATS, *INDICES)
    low, high = (r.pick(None, r.number(bound, dtype)) for bound in (r.real(-3, 0), r.real(0, 3)))
    return paddle.clip(r.tensor(r.shape(), dtype), low, high)


@case("cast")
def cast(r: Draw, name: str) -> Any:
    target = r.pick(*ANY, "bfloat16")
    y = paddle.cast(r.tensor(r.shape(), r.pick(*ANY), 0 if target == "uint8" else -4), target)
    # Paddle's CPU truncates to bfloat16 where ONNX rounds, so only whole numbers are cast to it.
    return (
        paddle.cast(paddle.cast(r.tensor([3], "int32"), target), "float32")
        if target == "bfloat16"
        else y
    )


@case("where masked_fill lerp add_n swiglu")
def three_operands(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1), r.pick(*ANY)
    x, other = r.tensor(shape, dtype), r.broadcastable(shape)
    if name == "where":
        return paddle.where(r.tensor(other, "bool"), x, r.tensor(shape, dtype))
    if name == "masked_fill":
        return paddle.masked_fill(x, r.tensor(other, "bool"), r.pick(1, r.tensor([], dtype)))
    if name == "lerp":
        return paddle.lerp(x, r.tensor(other, dtype), r.tensor(other, dtype))
    if name == "swiglu":
        return (
            call(name, x, r.tensor(shape, dtype))
            if r.flag()
            else call(name, r.tensor([*shape, 4], dtype, fixed=[len(shape)]), None)
        )
    return paddle.add_n([x, *(r.tensor(shape, dtype) for _ in range(r.int(0, 2)))])


@case("softmax log_softmax")
def softmax(r: Draw, name: str) -> Any:
    shape = r.shape()
    return call(name, r.tensor(shape, r.pick(*FLOATS)), r.axis(shape))


@case("sum mean max min amax amin prod any all logsumexp")
def reduction(r: Draw, name: str) -> Any:
    shape = r.shape(empty=name in ("sum", "any", "all", "prod"))
    dtype = r.pick(*ANY) if name != "mean" else r.pick(*FLOATS)
    x = (
        r.awkward(shape, dtype, nan=not name.endswith(("max", "min")))
        if r.int(0, 3) == 0
        else r.tensor(shape, dtype, -2, 2)
    )
    widens = name == "sum" and dtype in INTEGERS and 0 not in shape  # else Paddle forgets to
    extra = {"dtype": r.pick(None, "float64", "int32")} if widens else {}
    return getattr(paddle, name)(x, axis=r.axes(shape) or None, keepdim=r.flag(), **extra)


@case("p_norm dist frobenius_norm mean_all")
def norm(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1), r.pick(*WIDE)
    x, order = r.tensor(shape, dtype), r.pick(0.0, 1.0, 2.0, 3.0, 0.5, -1.0, np.inf, -np.inf)
    if name == "dist":
        return call(name, x, r.tensor(r.broadcastable(shape), dtype), order)
    if name == "frobenius_norm":
        return call(name, x, r.axes(shape, 1), r.flag(), r.flag())
    return (
        call(name, x, order, r.axis(shape), 1e-12, r.flag(), r.flag())
        if name == "p_norm"
        else call(name, x)
    )


@case("argmax argmin")
def position(r: Draw, name: str) -> Any:
    shape = r.shape()
    return getattr(paddle, name)(
        r.awkward(shape, r.pick(*NUMBERS), nan=False),
        r.pick(None, r.axis(shape)),
        r.flag(),
        r.pick(*INDICES),
    )


@case("cumsum")
def cumsum(r: Draw, name: str) -> Any:
    shape, flatten = r.shape(empty=True), r.flag()
    return call(
        name,
        r.tensor(shape, r.pick(*NUMBERS)),
        -1 if flatten else r.axis(shape),
        flatten,
        r.flag(),
        r.flag(),
    )


@case("argsort topk kthvalue")
def sorting(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(), r.pick(*WIDE, *INDICES)
    axis = r.axis(shape)
    if name == "argsort":
        return call(name, r.tensor(shape, "int32").cast(dtype), axis, r.flag(), True)
    # The order of equal elements is not defined.
    x, k = (
        r.feed(r.rng.permutation(int(np.prod(shape))).reshape(shape).astype(dtype)),
        r.int(1, shape[axis] if shape else 1),
    )
    return (
        call(name, x, r.number(k, "int32"), axis, r.flag(), True)
        if name == "topk"
        else call(name, x, k, axis, r.flag())
    )


@case("unique")
def unique(r: Draw, name: str) -> Any:
    shape = r.shape(1, 4)
    x = r.tensor(shape, "int32", 0, 2).cast(r.pick(*WIDE, *INDICES))
    # Paddle 3.3.1 reads out of bounds for the lowest negative axis.
    axis = r.pick(None, r.int(1 - len(shape), len(shape) - 1))
    # Along an axis, which of the equal slices gives the index is not defined.
    return paddle.unique(x, axis is None and r.flag(), r.flag(), r.flag(), axis, r.pick(*INDICES))


@case("equal_all")
def equal_all(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(), r.pick(*WIDE, *INDICES, "bool")
    x = r.values(shape, dtype)
    y = r.pick(x, x, r.values(shape, dtype), x.reshape(shape[::-1]), x[None], np.tile(x, 2))
    return call(name, r.feed(x), r.feed(y))


@case("isclose allclose is_empty rrelu searchsorted")
def testing(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(name == "searchsorted", empty=name == "is_empty"), r.pick(*WIDE)
    if name == "searchsorted":
        dtype = r.pick(dtype, *INDICES)
        edges = np.sort(r.values([*r.pick([], shape[:-1]), r.int(1, 6)], "int32")).astype(dtype)
        return call(name, r.feed(edges), r.awkward(shape, dtype), r.flag(), r.flag())
    if name == "rrelu":
        return call(name, r.tensor(shape, dtype), r.real(0, 0.4), r.real(0.5, 1), True)
    x = r.awkward(shape, dtype)
    if name == "is_empty":
        return call(name, x)
    y = r.pick(x + 0.01, r.awkward(shape, dtype))
    return getattr(paddle, name)(x, y, r.pick(1e-5, 0.3), r.pick(1e-8, 0.6), r.flag())


@case("gaussian uniform randint bernoulli multinomial")
def random(r: Draw, name: str) -> Any:
    r.is_random = True
    shape, dtype = r.listed([50, 200]), r.pick(*WIDE)
    anchor = r.tensor([1])
    if name == "multinomial":
        weights = r.feed(np.tile(r.values([6], dtype, 0.1, 1), (3000, 1)))
        return paddle.multinomial(weights, r.int(1, 3), r.flag()), anchor
    if name == "bernoulli":
        return paddle.bernoulli(r.tensor([50, 200], dtype, 0, r.real(0.2, 1))), anchor
    if name == "randint":
        return paddle.randint(r.int(-9, 0), r.int(1, 9), shape, r.pick(*INDICES)), anchor
    if name == "uniform":
        return paddle.uniform(shape, dtype, r.real(-3, 0), r.real(1, 3)), anchor
    return paddle.tensor.random.gaussian(shape, r.real(-3, 3), r.real(0.5, 2), dtype=dtype), anchor
