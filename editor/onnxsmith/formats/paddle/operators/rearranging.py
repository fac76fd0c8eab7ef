"""Operators that move elements about: padding, rolling, shuffling."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import (
    count_up,
    filled,
    positive_axis,
    repeated_indices,
    saturated,
    to_rank,
    zero,
)
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType


@converts("flip")
def flip(b: Builder, op: Call) -> Value:
    x = op[0]
    axes = sorted({positive_axis(axis, x.rank) for axis in op.get("axis")})
    count = len(axes)
    return (
        b.op("Slice", x, [-1] * count, [-(2**63)] * count, axes, [-1] * count)
        if count and x.rank
        else x
    )


@converts("roll")
def roll(b: Builder, op: Call) -> Value:
    axes, shifts = op.get("axis"), op.sizes(1)
    x = op[0] if axes else b.reshape(op[0], -1)
    for at, axis in enumerate(axes or [0]):
        cut = b.op("Mod", -b.op("Gather", shifts, at), b.op("Max", b.size(x, axis), 1))
        if cut.ints != [0]:
            x = b.op("Concat", b.slice(x, axis, cut), b.slice(x, axis, 0, cut), axis=axis).refine(
                x.shape
            )
    return x if axes else b.op("Reshape", x, b.shape(op[0]))


@converts("pad")
def pad(b: Builder, op: Call) -> Value:
    x, pads = op[0], op.get("paddings")
    return b.op("Pad", x, pads[::2] + pads[1::2], op.scalar(1, x.dtype))


@converts("pad3d")
def pad3d(b: Builder, op: Call) -> Value:
    x, given, fill = op[0], op.sizes(1), op.get("pad_value", 0)
    mode = op.choice(
        "mode",
        {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"},
    )
    first = 1 if op.channels_last else 2
    # Paddle lists the last axis first.
    before, after = b.op("Gather", given, [4, 2, 0]), b.op("Gather", given, [5, 3, 1])
    pads = b.sizes([0] * first, before, [0, 0], after, [0] * (2 - first))
    if mode == "wrap":
        for axis in range(first, first + 3):
            start, end = (b.op("Gather", pads, at) for at in (axis, axis + 5))
            if start.ints != [0] or end.ints != [0]:
                size = b.size(x, axis)
                x = b.op(
                    "Gather", x, b.op("Mod", b.op("Range", -start, size + end, 1), size), axis=axis
                )
        return x
    value = b.constant(saturated(fill, x.dtype)) if mode == "constant" and fill else None
    # One- and two-dimensional padding arrives between an unsqueeze and a squeeze.
    lifted, sizes = x.made_by("Unsqueeze"), pads.ints
    axes = (lifted[1].ints if lifted else None) or []
    if lifted and sizes and not any(sizes[axis] or sizes[axis + 5] for axis in axes):
        kept = [size for at, size in enumerate(sizes) if at % 5 not in axes]
        return b.unsqueeze(b.op("Pad", lifted[0], kept, value, mode=mode), axes)
    return b.op("Pad", x, pads, value, mode=mode)


@converts("repeat_interleave")
def repeat_interleave(b: Builder, op: Call) -> Value:
    op.unread.discard("output_size")
    x, repeats, axis = to_rank(b, op[0], max(op[0].rank, 1)), op.get("repeats"), op.get("axis")
    return b.op("Gather", x, count_up(b, b.size(x, axis) * repeats) / max(repeats, 1), axis=axis)


@converts("repeat_interleave_with_tensor_index")
def repeat_each(b: Builder, op: Call) -> Value:
    op.unread.discard("output_size")
    x, axis = op[0], op.get("axis")
    counts = b.op("Expand", op[1], b.sizes(b.size(x, axis)))
    return b.op("Gather", x, repeated_indices(b, counts), axis=axis)


@converts("pixel_shuffle")
def pixel_shuffle(b: Builder, op: Call) -> Value:
    return op.own_layout(
        b.op(
            "DepthToSpace", op.channels_first(op[0]), blocksize=op.get("upscale_factor"), mode="CRD"
        )
    )


@converts("pixel_unshuffle")
def pixel_unshuffle(b: Builder, op: Call) -> Value:
    x, factor = op.channels_first(op[0]), op.get("downscale_factor")
    height, width = b.size(x, 2) / factor, b.size(x, 3) / factor
    blocks = b.transpose(b.reshape(x, 0, 0, height, factor, width, factor), [0, 1, 3, 5, 2, 4])
    return op.own_layout(b.reshape(blocks, 0, b.size(x, 1) * factor**2, height, width))


@converts("channel_shuffle", "shuffle_channel")
def channel_shuffle(b: Builder, op: Call) -> Value:
    x, groups = op[0], op.get("groups" if op.kind == "channel_shuffle" else "group")
    axis = 3 if op.channels_last else 1
    order = b.transpose(b.reshape(count_up(b, b.size(x, axis)), groups, -1), [1, 0])
    return b.op("Gather", x, b.reshape(order, -1), axis=axis)


@converts("temporal_shift")
def temporal_shift(b: Builder, op: Call) -> Value:
    x, frames = op.channels_first(op[0]), op.get("seg_num")
    share = b.cast(b.size(x, 1), DType.FLOAT) * op.get("shift_ratio")
    first, second = b.cast(share, DType.INT64), b.cast(share * 2, DType.INT64)
    clips = b.op("Pad", b.reshape(x, -1, frames, b.shape(x, 1)), [0, 1, 0, 0, 0] * 2)
    parts = [
        b.slice(b.slice(clips, 2, start, end), 1, delay, delay + frames)
        for start, end, delay in ((0, first, 0), (first, second, 2), (second, b.size(x, 1), 1))
    ]
    return op.own_layout(b.op("Reshape", b.op("Concat", *parts, axis=2), b.shape(x)))


def _patches(b: Builder, op: Call, x: Value) -> Value:
    """Each window of the padded `x` as a column."""
    kernel = op.get("kernel_sizes")
    for at in (1, 0):
        gap = op.get("dilations")[at]
        starts = b.op("Range", 0, b.size(x, 2 + at) - (kernel[at] - 1) * gap, op.get("strides")[at])
        taps = b.unsqueeze(count_up(b, kernel[at]), [1])
        x = b.op("Gather", x, starts + taps * gap, axis=2 + at)
    return b.reshape(b.transpose(x, [0, 1, 2, 4, 3, 5]), 0, b.size(x, 1) * math.prod(kernel), -1)


@converts("unfold")
def unfold(b: Builder, op: Call) -> Value:
    top, left, bottom, right = op.get("paddings")
    return _patches(b, op, b.op("Pad", op[0], [0, 0, top, left, 0, 0, bottom, right]))


@converts("fold")
def fold(b: Builder, op: Call) -> Value:
    (top, left, bottom, right), (height, width) = op.get("paddings"), op.get("output_sizes")
    plane = [top + height + bottom, left + width + right]
    # Unfolding the pixels' own numbers tells where each element belongs.
    homes = b.reshape(_patches(b, op, b.reshape(count_up(b, math.prod(plane)), 1, 1, plane)), -1)
    x = b.reshape(op[0], 0, b.size(op[0], 1) / math.prod(op.get("kernel_sizes")), -1)
    empty = filled(b, b.sizes(b.shape(x, 0, 2), math.prod(plane)), zero(b, x))
    y = b.op(
        "ScatterElements", empty, b.op("Expand", homes, b.shape(x)), x, axis=2, reduction="add"
    )
    return b.op(
        "Slice", b.reshape(y, 0, 0, plane), [top, left], [top + height, left + width], [2, 3]
    )
