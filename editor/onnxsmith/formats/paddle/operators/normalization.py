"""Normalization layers."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import positive_axis
from onnxsmith.builder.normalization import (
    by_channel,
    group_normalized,
    instance_normalized,
    layer_normalized,
    or_filled,
    standardized,
)
from onnxsmith.formats.paddle.call import Call, converts


def _precise(b: Builder, x: Value, *parameters: Value | None) -> Value:
    """Mixed precision keeps the parameters in float32, and ONNX wants one dtype."""
    return b.cast(x, next((each.dtype for each in parameters if each), x.dtype))


@converts("batch_norm", "sync_batch_norm")
def batch_norm(b: Builder, op: Call) -> Value:
    x, epsilon = _precise(b, op.channels_first(op[0]), op[1]), float(op.get("epsilon"))
    is_test, learning, frozen = (
        op.get(name, False) for name in ("is_test", "trainable_statistics", "use_global_stats")
    )
    if frozen or (is_test and not learning):
        scale, bias = (
            or_filled(b, op.optional(slot), b.shape(op[1]), fill, x.dtype)
            for slot, fill in ((3, 1), (4, 0))
        )
        y = b.op("BatchNormalization", x, scale, bias, op[1], op[2], epsilon=epsilon)
    else:
        op.translation.note(
            "A batch_norm is in training mode: it uses the statistics of each batch."
        )
        y = by_channel(
            b, standardized(b, x, [0, *range(2, x.rank)], epsilon), op.optional(3), op.optional(4)
        )
    return op.own_layout(b.cast(y, op.dtype))


@converts("layer_norm")
def layer_norm(b: Builder, op: Call) -> Value:
    x, epsilon = _precise(b, op[0], op.optional(1), op.optional(2)), float(op.get("epsilon"))
    axis = positive_axis(op.get("begin_norm_axis"), x.rank)
    y = layer_normalized(b, x, axis, op.optional(1), op.optional(2), epsilon)
    return b.cast(y, op.dtype)


@converts("instance_norm")
def instance_norm(b: Builder, op: Call) -> Value:
    x = _precise(b, op[0], op.optional(1), op.optional(2))
    added = [2] if x.rank == 2 else []
    y = instance_normalized(
        b, b.unsqueeze(x, added), op.optional(1), op.optional(2), float(op.get("epsilon"))
    )
    return b.cast(b.squeeze(y, added), op.dtype)


@converts("group_norm")
def group_norm(b: Builder, op: Call) -> Value:
    x = _precise(b, op.channels_first(op[0]), op.optional(1), op.optional(2))
    epsilon = float(op.get("epsilon"))
    y = group_normalized(b, x, op.get("groups"), op.optional(1), op.optional(2), epsilon)
    return op.own_layout(b.cast(y, op.dtype))


@converts("affine_channel")
def affine_channel(b: Builder, op: Call) -> Value:
    axis = op.choice(
        "data_layout", {"NCHW": 1, "NHWC": op[0].rank - 1, "AnyLayout": op[0].rank - 1}
    )
    return by_channel(b, op[0], op[1], op[2], axis)
