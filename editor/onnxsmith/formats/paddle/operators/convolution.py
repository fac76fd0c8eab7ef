"""Convolutions."""

import math

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, count_up, join_last
from onnxsmith.builder.windows import conv_attributes, padded, transposed_conv
from onnxsmith.formats.paddle.call import LARGEST_COUNT, Call, converts
from onnxsmith.formats.paddle.operators.padding import spatial_pads


def _geometry(b: Builder, op: Call, x: Value) -> tuple[list[int], list[int], list[int], Value]:
    """Kernel, strides, dilations and padding."""
    kernel = [size for size in op[1].dims[2:] if isinstance(size, int)]
    strides, dilations = op.get("strides"), op.get("dilations")
    is_same = op.get("padding_algorithm", "") == "SAME"
    if len(kernel) != len(strides):
        if is_same:
            raise op.refusal("padding_algorithm", "the size of the kernel is not known")
        return [], strides, dilations, spatial_pads(b, op, x, strides, strides)
    return (
        kernel,
        strides,
        [1] * len(kernel) if is_same else dilations,
        spatial_pads(b, op, x, kernel, strides),
    )


@converts("conv2d", "conv3d", "depthwise_conv2d")
def conv(b: Builder, op: Call) -> Value:
    x = op.channels_first(op[0])
    kernel, strides, dilations, pads = _geometry(b, op, x)
    attributes = conv_attributes(kernel, strides, dilations, op.get("groups"))
    if pads.ints is not None:
        attributes["pads"] = pads.ints if any(pads.ints) else None
    elif all(size >= stride for size, stride in zip(kernel, strides, strict=True)):
        attributes["auto_pad"] = "SAME_UPPER"
    else:  # auto_pad would be negative here
        x = padded(b, x, pads)
    return op.own_layout(b.op("Conv", x, op[1], **attributes))


@converts("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
def conv_transpose(b: Builder, op: Call) -> Value:
    x = op.channels_first(op[0])
    kernel, strides, dilations, pads = _geometry(b, op, x)
    attributes, count = conv_attributes(kernel, strides, dilations, op.get("groups")), len(strides)
    before, after = b.slice(pads, 0, 0, count), b.slice(pads, 0, count)
    extra = b.constant(op.get("output_padding") or [0] * count)
    wanted = b.sizes(op.get("output_size", [])) if op.item(2) is None else op.sizes(2)
    if wanted.shape != (0,):
        reach = (b.shape(op[1], 2) - 1) * dilations + 1
        extra = wanted - ((b.shape(x, 2) - 1) * strides + reach - before - after)
    return op.own_layout(transposed_conv(b, x, op[1], pads, extra, attributes))


@converts("deformable_conv")
def deformable_conv(b: Builder, op: Call) -> Value:
    op.unread.discard("im2col_step")
    x, offsets, weights, mask = op[0], op[1], op[2], op.optional(3)
    strides, pads, dilations = op.get("strides"), op.get("paddings"), op.get("dilations")
    groups, offset_groups = op.get("groups"), op.get("deformable_groups")
    if b.opset >= 19:
        y = b.op(
            "DeformConv",
            x,
            weights,
            offsets,
            None,
            mask,
            strides=strides,
            pads=pads * 2,
            dilations=dilations,
            group=groups,
            offset_group=offset_groups,
        )
        return y.refine([x.dims[0], weights.dims[0], *offsets.dims[2:]])
    if weights.static_shape is None or math.prod(weights.static_shape[2:]) > LARGEST_COUNT:
        b.require(19, "A kernel of unknown size")
    kernel = (weights.static_shape or ())[2:]
    taps, height, width = math.prod(kernel), b.size(offsets, 2), b.size(offsets, 3)
    # Sample each tap of the kernel into a channel of its own, then mix those with a 1x1 kernel.
    offsets = b.reshape(offsets, -1, taps, 2, height, width)
    coordinates = []
    for at, (size, tap) in enumerate(zip((height, width), np.indices(kernel), strict=True)):
        centres = along(b, count_up(b, size) * strides[at] - pads[at], at, 2)
        place = b.cast(centres + tap.reshape(-1, 1, 1) * dilations[at], x.dtype) + b.op(
            "Gather", offsets, at, axis=2
        )
        coordinates.append((place * 2 + 1) / b.cast(b.size(x, 2 + at), x.dtype) - 1)
    grid = b.reshape(join_last(b, coordinates[::-1]), 0, height * taps, width, 2)
    planes = b.reshape(x, -1, b.size(x, 1) / offset_groups, b.shape(x, 2))
    samples = b.op("GridSample", planes, grid)
    if mask:
        samples = samples * b.reshape(mask, -1, 1, height * taps, width)
    columns = b.reshape(samples, -1, b.size(x, 1) * taps, height, width)
    return b.op("Conv", columns, b.reshape(weights, 0, -1, 1, 1), group=groups)
