"""Normalization layers."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, move_axis, positive_axis
from onnxsmith.builder.normalization import (
    by_channel,
    group_normalized,
    instance_normalized,
    layer_normalized,
    standardized,
)
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.formats.dragon.operators.shapes import permuted
from onnxsmith.model import DType


def _epsilon(op: Call) -> float:
    return float(op.get("epsilon", 1e-5))


def _precise(b: Builder, op: Call) -> Value:
    """The parameters of a float16 layer are float32, and ONNX wants one dtype."""
    return b.cast(op[0], op[1].dtype)


@converts("ChannelNorm", "ChannelNormalize")
def channel_norm(b: Builder, op: Call) -> Value:
    x = b.cast(permuted(b, op, range(op[0].rank)), DType.FLOAT)
    axis = positive_axis(op.get("axis", -1), x.rank)

    def per_channel(name: str) -> Value:
        listed, channels = op.vector(name, DType.FLOAT), b.size(x, axis)
        if listed.dims == (0,) or (b.size(listed, 0) < channels).array:
            raise op.refusal(name, f"it has too few values for axis {axis}")
        return along(b, b.slice(listed, 0, 0, channels), axis, x.rank)

    return b.cast((x - per_channel("mean")) / per_channel("std"), op.dtype)


@converts("BatchNorm")
def batch_norm(b: Builder, op: Call) -> Value:
    op.ignore("momentum")
    axis = op.axis(-1)
    x = move_axis(b, _precise(b, op), axis, 1)
    if op.get("use_stats", -1):
        y = b.op("BatchNormalization", x, op[1], op[2], op[3], op[4], epsilon=_epsilon(op))
    else:
        op.notes.append("A BatchNorm is in training mode: it uses the statistics of each batch.")
        y = by_channel(b, standardized(b, x, [0, *range(2, x.rank)], _epsilon(op)), op[1], op[2])
    return b.cast(move_axis(b, y, 1, axis), op[0].dtype)


@converts("GroupNorm")
def group_norm(b: Builder, op: Call) -> Value:
    axis, groups = op.axis(-1), op.get("group", 0)
    x = move_axis(b, _precise(b, op), axis, 1)
    if groups > 0 and isinstance(x.dims[1], int) and x.dims[1] % groups:
        raise op.refusal("group", f"it does not divide the {x.dims[1]} channels")
    if groups > 0:
        y = group_normalized(b, x, groups, op[1], op[2], _epsilon(op))
    else:
        added = [2] if x.rank == 2 else []
        y = instance_normalized(b, b.unsqueeze(x, added), op[1], op[2], _epsilon(op))
        y = b.squeeze(y, added)
    return b.cast(move_axis(b, y, 1, axis), op[0].dtype)


@converts("LayerNorm")
def layer_norm(b: Builder, op: Call) -> Value:
    y = layer_normalized(b, _precise(b, op), op.axis(-1), op[1], op[2], _epsilon(op))
    return b.cast(y, op[0].dtype)


@converts("LpNorm")
def lp_norm(b: Builder, op: Call) -> Value:
    # The default epsilon is zero in float16.
    x = b.cast(op[0], DType.FLOAT) if op[0].dtype == DType.FLOAT16 else op[0]
    axes, is_squared = list(range(*op.axis_range(-1))), op.choice("p", {1: False, 2: True}, 2)
    reduction = op.choice("reduction", {"SUM": "ReduceSum", "MEAN": "ReduceMean"}, "SUM")
    if is_squared:
        norm = b.op("Sqrt", b.op(reduction, x * x, axes))
    else:
        norm = b.op(reduction, b.op("Abs", x), axes)
    return b.cast(x / b.op("Max", norm, op.get("epsilon", 1e-12)), op[0].dtype)
