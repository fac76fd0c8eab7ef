"""Normalization layers."""

from onnxsmith.builder import Builder, Value
from onnxsmith.formats.paddle.call import Call, converts, positive_axis
from onnxsmith.formats.paddle.operators.common import along, filled
from onnxsmith.model import DType


def _precise(b: Builder, x: Value, *parameters: Value | None) -> Value:
    """Mixed precision keeps the parameters in float32, and ONNX wants one dtype."""
    return b.cast(x, next((each.dtype for each in parameters if each), x.dtype))


def _or_filled(b: Builder, given: Value | None, shape: Value, fill: int, dtype: int) -> Value:
    return b.cast(given, dtype) if given else filled(b, shape, b.constant(fill, dtype))


def _by_channel(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int = 1
) -> Value:
    x = x * along(b, scale, axis, x.rank) if scale else x
    return x + along(b, bias, axis, x.rank) if bias else x


def _standardized(b: Builder, x: Value, axes: list[int], epsilon: float) -> Value:
    centred = x - b.op("ReduceMean", x, axes)
    return centred / b.op("Sqrt", b.op("ReduceMean", b.op("Pow", centred, 2), axes) + epsilon)


@converts("batch_norm", "sync_batch_norm")
def batch_norm(b: Builder, op: Call) -> Value:
    x, epsilon = _precise(b, op.channels_first(op[0]), op[1]), float(op.get("epsilon"))
    is_test, learning, frozen = (
        op.get(name, False) for name in ("is_test", "trainable_statistics", "use_global_stats")
    )
    if frozen or (is_test and not learning):
        scale, bias = (
            _or_filled(b, op.optional(slot), b.shape(op[1]), fill, x.dtype)
            for slot, fill in ((3, 1), (4, 0))
        )
        y = b.op("BatchNormalization", x, scale, bias, op[1], op[2], epsilon=epsilon)
    else:
        op.translation.note(
            "A batch_norm is in training mode: it uses the statistics of each batch."
        )
        y = _by_channel(
            b, _standardized(b, x, [0, *range(2, x.rank)], epsilon), op.optional(3), op.optional(4)
        )
    return op.own_layout(b.cast(y, op.dtype))


@converts("layer_norm")
def layer_norm(b: Builder, op: Call) -> Value:
    x, epsilon = _precise(b, op[0], op.optional(1), op.optional(2)), float(op.get("epsilon"))
    axis = positive_axis(op.get("begin_norm_axis"), x.rank)
    shape = b.shape(x, axis)
    scale, bias = (
        each and (each if axis == x.rank - 1 else b.op("Reshape", each, shape))
        for each in (op.optional(1), op.optional(2))
    )
    if b.opset >= 17 and x.dtype != DType.DOUBLE:
        y = b.op(
            "LayerNormalization",
            x,
            _or_filled(b, scale, shape, 1, x.dtype),
            bias,
            axis=axis - x.rank,
            epsilon=epsilon,
        )
    else:
        y = _standardized(b, x, list(range(axis - x.rank, 0)), epsilon)
        y = y * scale if scale else y
        y = y + bias if bias else y
    return b.cast(y, op.dtype)


def _instance_norm(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    if x.dtype == DType.DOUBLE:
        return _by_channel(b, _standardized(b, x, list(range(2, x.rank)), epsilon), scale, bias)
    channels = b.shape(x, 1, 2)
    scale, bias = (
        _or_filled(b, scale, channels, 1, x.dtype),
        _or_filled(b, bias, channels, 0, x.dtype),
    )
    return b.op("InstanceNormalization", x, scale, bias, epsilon=epsilon)


@converts("instance_norm")
def instance_norm(b: Builder, op: Call) -> Value:
    x = _precise(b, op[0], op.optional(1), op.optional(2))
    added = [2] if x.rank == 2 else []
    y = _instance_norm(
        b, b.unsqueeze(x, added), op.optional(1), op.optional(2), float(op.get("epsilon"))
    )
    return b.cast(b.squeeze(y, added), op.dtype)


@converts("group_norm")
def group_norm(b: Builder, op: Call) -> Value:
    x = _precise(b, op.channels_first(op[0]), op.optional(1), op.optional(2))
    groups = _instance_norm(
        b, b.reshape(x, 0, op.get("groups"), -1), None, None, float(op.get("epsilon"))
    )
    y = _by_channel(b, b.op("Reshape", groups, b.shape(x)), op.optional(1), op.optional(2))
    return op.own_layout(b.cast(y, op.dtype))


@converts("affine_channel")
def affine_channel(b: Builder, op: Call) -> Value:
    axis = op.choice(
        "data_layout", {"NCHW": 1, "NHWC": op[0].rank - 1, "AnyLayout": op[0].rank - 1}
    )
    return _by_channel(b, op[0], op[1], op[2], axis)
