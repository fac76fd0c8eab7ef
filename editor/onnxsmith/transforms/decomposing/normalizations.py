"""Layer and group normalization, and onnxruntime's operators around them.

The standard's bodies for the first two take the variance as E[x²] - E[x]², which loses all its
digits where the mean is large. These subtract the mean first, as exporters do.
"""

from collections.abc import Sequence

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up
from onnxsmith.builder.normalization import by_channel, group_normalized
from onnxsmith.model import DType
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, biased, decomposes
from onnxsmith.transforms.decomposing.function_bodies import by_definition


def _widened(b: Builder, x: Value, stash: int = DType.FLOAT) -> Value:
    """onnxruntime never narrows float64 to the stash type."""
    return x if x.dtype == DType.DOUBLE else b.cast(x, stash)


def _divided_by_rms(b: Builder, x: Value, axes: list[int], epsilon: float) -> tuple[Value, Value]:
    """The quotient, and the reciprocal of the divisor."""
    rms = b.op("Sqrt", b.op("ReduceMean", b.op("Pow", x, 2), axes) + epsilon)
    return x / rms, b.op("Reciprocal", rms)


def _layer_norm(
    b: Builder, wide: Value, scale: Value, bias: Value | None, axes: list[int], epsilon: float
) -> list[Value]:
    mean = b.op("ReduceMean", wide, axes)
    normalized, inverse = _divided_by_rms(b, wide - mean, axes, epsilon)
    return [biased(b.cast(normalized, scale.dtype) * scale, bias), mean, inverse]


def _rms_norm(
    b: Builder, wide: Value, scale: Value, axes: list[int], epsilon: float
) -> list[Value]:
    normalized, inverse = _divided_by_rms(b, wide, axes, epsilon)
    return [b.cast(normalized, scale.dtype) * scale, inverse]


@decomposes("", "LayerNormalization", "SimplifiedLayerNormalization")
def _normalization(e: Expansion) -> list[Value]:
    b, x, scale = e.b, e.input(0), e.input(1)
    axis, epsilon = e.attribute("axis", -1), e.attribute("epsilon", 1e-5)
    stash = e.attribute("stash_type", DType.FLOAT)
    axes = list(range(axis if axis < 0 else axis - b.require_rank(x), 0))
    if not axes:
        raise NotApplicable(f"has the axis {axis}, but its input has rank {x.rank}")
    wide = _widened(b, x, stash)
    if e.node.op_type == "LayerNormalization":
        y, *statistics = _layer_norm(b, wide, scale, e.optional(2), axes, epsilon)
    elif e.may_write("RMSNormalization") and not e.is_used(1):
        return [b.op("RMSNormalization", x, scale, axis=axis, epsilon=epsilon, stash_type=stash)]
    else:
        y, *statistics = _rms_norm(b, wide, scale, axes, epsilon)
    return [y, *(b.cast(each, stash) for each in statistics)]


@decomposes("", "GroupNormalization")
def _group_normalization(e: Expansion) -> Sequence[Value | None]:
    b, x = e.b, e.input(0)
    if b.opset < 21 or x.shape is None:  # at first, scale and bias were per group
        return by_definition(e)
    wide = _widened(b, x, e.attribute("stash_type"))
    y = group_normalized(b, wide, e.count("num_groups"), None, None, e.attribute("epsilon"))
    return [by_channel(b, b.cast(y, x.dtype), e.input(1, 1), e.input(2, 1))]


def _last_axis_layer_norm(e: Expansion, x: Value, scale: Value, bias: Value | None) -> Value:
    epsilon = e.attribute("epsilon", 1e-12)
    if e.may_write("LayerNormalization"):
        return e.b.op("LayerNormalization", x, scale, bias, epsilon=epsilon)
    return _layer_norm(e.b, _widened(e.b, x), scale, bias, [-1], epsilon)[0]


@decomposes(CONTRIB, "SkipLayerNormalization")
def _skip_layer_normalization(e: Expansion) -> list[Value | None]:
    total = biased(e.input(0), e.optional(4)) + e.input(1)
    return [_last_axis_layer_norm(e, total, e.input(2), e.optional(3)), None, None, total]


@decomposes(CONTRIB, "SkipSimplifiedLayerNormalization")
def _skip_rms_normalization(e: Expansion) -> list[Value | None]:
    total = biased(e.input(0), e.optional(3)) + e.input(1)
    scale, epsilon = e.input(2), e.attribute("epsilon", 1e-12)
    if e.may_write("RMSNormalization"):
        y = e.b.op("RMSNormalization", total, scale, epsilon=epsilon)
    else:
        y = _rms_norm(e.b, _widened(e.b, total), scale, [-1], epsilon)[0]
    return [y, None, None, total]


@decomposes(CONTRIB, "EmbedLayerNormalization")
def _embed_layer_normalization(e: Expansion) -> list[Value]:
    b, ids = e.b, e.input(0, 2)
    positions = e.optional(8, 2) or count_up(b, b.size(ids, 1))
    total = b.op("Gather", e.input(2, 2), ids) + b.op("Gather", e.input(3, 2), positions)
    if segments := e.optional(1, 2):
        total = total + b.op("Gather", e.input(4, 2), segments)
    e.ignore("mask_index_type")  # only for shape inference
    if mask := e.optional(7, 2):
        ones = b.cast(b.op("Equal", mask, 1), DType.INT32)
        lengths = b.op("ReduceSum", ones, [1], keepdims=0)
    else:
        lengths = b.full(b.shape(ids, 0, 1), 0, DType.INT32)
    return [_last_axis_layer_norm(e, total, e.input(5), e.input(6)), lengths, total]
