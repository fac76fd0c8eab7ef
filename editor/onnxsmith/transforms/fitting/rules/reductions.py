"""Reductions, global pools, softmax and normalizations."""

import math

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import move_axis
from onnxsmith.builder.normalization import by_channel, standardized
from onnxsmith.builder.values import Step
from onnxsmith.model import DType
from onnxsmith.operators import traits
from onnxsmith.transforms.fitting.rules.table import (
    again,
    array,
    fixed,
    floats,
    require,
    rewrites,
    setting,
)

_POOLS = {"ReduceMean": "GlobalAveragePool", "ReduceMax": "GlobalMaxPool"}
_OPPOSITES = {"ReduceMin": "ReduceMax", "ArgMin": "ArgMax"}
_OPPOSITES |= {new: old for old, new in _OPPOSITES.items()}


def _axes(s: Step) -> list[int]:
    given = array(s[1]).ravel().tolist() if s.input(1) else []
    require(given or not setting(s, "noop_with_empty_axes"))
    return sorted(axis % s[0].rank for axis in given or range(s[0].rank))


def _wide(value: Value) -> Value:
    """A sum of 16-bit floats would overflow, or round too much."""
    require(value.dtype in (DType.FLOAT, DType.DOUBLE))
    return value


@rewrites(*traits.REDUCTIONS, mends="keepdims")
def _keep_dims(b: Builder, s: Step) -> Value:
    y = again(b, s, *s.inputs, keepdims=1 - setting(s, "keepdims"))
    return (b.unsqueeze if setting(s, "keepdims") else b.squeeze)(y, _axes(s))


@rewrites(*_POOLS)
def _by_global_pool(b: Builder, s: Step) -> Value:
    require(s[0].rank > 2 and _axes(s) == list(range(2, s[0].rank)))
    y = b.op(_POOLS[s.op_type], floats(s[0]))
    return y if setting(s, "keepdims") else b.squeeze(y, _axes(s))


@rewrites(*_POOLS.values())
def _by_reduction(b: Builder, s: Step) -> Value:
    op_type = next(op_type for op_type, pool in _POOLS.items() if pool == s.op_type)
    return b.op(op_type, s[0], list(range(2, s[0].rank)))


@rewrites(*_POOLS.values())
def _by_window(b: Builder, s: Step) -> Value:
    return b.op(s.op_type.removeprefix("Global"), s[0], kernel_shape=fixed(s[0].dims[2:]))


@rewrites("ReduceMean", "ReduceSum")
def _mean_and_sum(b: Builder, s: Step) -> Value:
    count = math.prod(fixed(_wide(s[0]).dims[axis] for axis in _axes(s)))
    require(count)
    if s.op_type == "ReduceSum":
        return b.op("ReduceMean", *s.inputs, **s.attributes) * count
    return b.op("ReduceSum", *s.inputs, **s.attributes) * (1 / count)


@rewrites(*_OPPOSITES)
def _opposite(b: Builder, s: Step) -> Value:
    y = b.op(_OPPOSITES[s.op_type], -floats(s[0]), *s.inputs[1:], **s.attributes)
    return y if s.op_type.startswith("Arg") else -y


@rewrites("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def _by_sum(b: Builder, s: Step) -> Value:
    x, op_type = _wide(s[0]), s.op_type
    terms = b.op("Abs", x) if op_type == "ReduceL1" else x if op_type == "ReduceLogSum" else x * x
    total = b.op("ReduceSum", terms, _axes(s), keepdims=setting(s, "keepdims"))
    last = {"ReduceL2": "Sqrt", "ReduceLogSum": "Log"}.get(op_type)
    return b.op(last, total) if last else total


@rewrites("ReduceLogSumExp")
def _log_sum_exp(b: Builder, s: Step) -> Value:
    """The standard's definition avoids overflow by float64, which few targets have."""
    x, axes = _wide(s[0]), _axes(s)
    peak = b.op("Clip", b.op("ReduceMax", x, axes), -3e38, 3e38)  # or infinity would give NaN
    y = b.op("Log", b.op("ReduceSum", b.op("Exp", x - peak), axes)) + peak
    return y if setting(s, "keepdims") else b.squeeze(y, axes)


@rewrites(*traits.SOFTMAXES, mends="axis")
def _last_axis(b: Builder, s: Step) -> Value:
    axis = setting(s, "axis")
    return move_axis(b, again(b, s, move_axis(b, s[0], axis, -1), axis=-1), -1, axis)


@rewrites("BatchNormalization")
def _batch_normalization(b: Builder, s: Step) -> Value:
    require(not setting(s, "training_mode") and s[0].rank > 1)
    scale, bias, mean, variance = (array(s[at]).astype(np.float64) for at in range(1, 5))
    factor = scale / np.sqrt(variance + setting(s, "epsilon"))
    dtype = _wide(s[0]).dtype
    return by_channel(b, s[0], b.constant(factor, dtype), b.constant(bias - mean * factor, dtype))


@rewrites("InstanceNormalization")
def _instance_normalization(b: Builder, s: Step) -> Value:
    axes = list(range(2, _wide(s[0]).rank))
    return by_channel(b, standardized(b, s[0], axes, setting(s, "epsilon")), s[1], s[2])


@rewrites("LpNormalization")
def _lp_normalization(b: Builder, s: Step) -> Value:
    norm = b.op(f"ReduceL{setting(s, 'p')}", _wide(s[0]), [setting(s, "axis")])
    return s[0] / b.op("Max", norm, 1e-37)  # zeros stay zeros
