"""Normalization layers, at any opset."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, filled
from onnxsmith.model import DType


def or_filled(b: Builder, given: Value | None, shape: Value, fill: int, dtype: int) -> Value:
    return b.cast(given, dtype) if given else filled(b, shape, b.constant(fill, dtype))


def by_channel(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int = 1
) -> Value:
    x = x * along(b, scale, axis, x.rank) if scale else x
    return x + along(b, bias, axis, x.rank) if bias else x


def standardized(b: Builder, x: Value, axes: list[int], epsilon: float) -> Value:
    centred = x - b.op("ReduceMean", x, axes)
    return centred / b.op("Sqrt", b.op("ReduceMean", b.op("Pow", centred, 2), axes) + epsilon)


def instance_normalized(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    if x.dtype == DType.DOUBLE:
        return by_channel(b, standardized(b, x, list(range(2, x.rank)), epsilon), scale, bias)
    channels = b.shape(x, 1, 2)
    scale, bias = (
        or_filled(b, scale, channels, 1, x.dtype),
        or_filled(b, bias, channels, 0, x.dtype),
    )
    return b.op("InstanceNormalization", x, scale, bias, epsilon=epsilon)


def group_normalized(
    b: Builder, x: Value, count: int, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    groups = instance_normalized(b, b.reshape(x, 0, count, -1), None, None, epsilon)
    return by_channel(b, b.op("Reshape", groups, b.shape(x)), scale, bias)


def layer_normalized(
    b: Builder, x: Value, axis: int, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    """`axis` is not negative. The parameters may be flat."""
    shape = b.shape(x, axis)
    scale, bias = (
        each and (each if axis == x.rank - 1 else b.op("Reshape", each, shape))
        for each in (scale, bias)
    )
    if b.opset >= 17 and x.dtype != DType.DOUBLE:
        y = b.op(
            "LayerNormalization",
            x,
            or_filled(b, scale, shape, 1, x.dtype),
            bias,
            axis=axis - x.rank,
            epsilon=epsilon,
        )
    else:
        y = standardized(b, x, list(range(axis - x.rank, 0)), epsilon)
        y = y * scale if scale else y
        y = y + bias if bias else y
    return y
