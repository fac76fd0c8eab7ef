"""Pieces of graph that several families of operators need."""

from collections.abc import Sequence

from onnxsmith.builder import Builder, Operand, Value
from onnxsmith.formats.paddle.call import Call
from onnxsmith.model import DType


def zero(b: Builder, like: Value) -> Value:
    return b.constant(0, like.dtype)


def filled(b: Builder, shape: Value, fill: Value) -> Value:
    """A tensor of this shape whose every element is the scalar `fill`."""
    if fill.array is not None and fill.dtype < DType.BFLOAT16:
        return b.op("ConstantOfShape", shape, value=fill.array.reshape(1))
    return b.op("Expand", fill, shape)


def select(b: Builder, condition: Value, chosen: Operand, other: Operand) -> Value:
    return b.op("Where", condition, chosen, other)


def count_up(b: Builder, end: Value | int) -> Value:
    """0, 1, ... up to but not including `end`."""
    return b.op("Range", 0, end, 1)


def along(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along one axis."""
    return b.unsqueeze(vector, range(1, rank - axis))


def to_rank(b: Builder, x: Value, rank: int) -> Value:
    """Add or drop leading axes of size 1."""
    return b.squeeze(b.unsqueeze(x, range(rank - x.rank)), range(x.rank - rank))


def move_axis(b: Builder, x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(target % x.rank, order.pop(source))
    return b.transpose(x, order)


def join_last(b: Builder, parts: Sequence[Value]) -> Value:
    """Broadcast the parts against each other and stack them along a new last axis."""
    whole = parts[0]
    for part in parts[1:]:
        whole = b.op("Expand", whole, b.shape(part))
    spread = [whole, *(b.op("Expand", part, b.shape(whole)) for part in parts[1:])]
    return b.op("Concat", *(b.unsqueeze(part, [whole.rank]) for part in spread), axis=-1)


def repeated_indices(b: Builder, counts: Value) -> Value:
    """[2, 0, 1] gives [0, 0, 2]."""
    counts = b.cast(counts, DType.INT64)
    most = b.op("ReduceMax", b.op("Concat", counts, [0], axis=0), keepdims=0)
    places = b.op("NonZero", count_up(b, most) < b.unsqueeze(counts, [1]))
    return b.op("Gather", places, 0)


def round_half_away(b: Builder, x: Value) -> Value:
    return b.op("Sign", x) * b.op("Floor", b.op("Abs", x) + 0.5)


def same_pads(b: Builder, x: Value, kernel: Sequence[int], strides: Sequence[int]) -> Value:
    """The padding of Paddle's SAME: that before each spatial axis, then that after."""
    totals = []
    for axis, (reach, stride) in enumerate(zip(kernel, strides, strict=True), 2):
        if stride == 1 or reach == 1:
            totals.append(b.constant(reach - 1))
        else:
            totals.append(b.op("Max", reach - 1 - b.op("Mod", b.size(x, axis) - 1, stride), 0))
    total = b.sizes(*totals)
    return b.sizes(total / 2, total - total / 2)


def spatial_pads(
    b: Builder, op: Call, x: Value, kernel: Sequence[int], strides: Sequence[int]
) -> Value:
    """The padding of a convolution or pool, in ONNX's order."""
    pads, count = op.get("paddings"), len(kernel)
    algorithm = op.choice(
        "padding_algorithm", {name: name for name in ("EXPLICIT", "SAME", "VALID")}, "EXPLICIT"
    )
    if algorithm == "SAME":
        return same_pads(b, x, kernel, strides)
    if algorithm == "VALID":
        return b.constant([0] * 2 * count)
    if len(pads) not in (count, 2 * count) or min(pads) < 0:
        raise op.refusal("paddings", f"it must hold {count} or {2 * count} sizes")
    return b.constant(pads * 2 if len(pads) == count else pads[::2] + pads[1::2])
