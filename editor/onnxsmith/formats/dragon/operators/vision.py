"""Convolutions, pools, resizing and regions."""

from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value, layers, windows
from onnxsmith.builder.idioms import select
from onnxsmith.errors import Error
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.model import Array, DType
from onnxsmith.model.dtypes import FLOATS

_LONGEST_AXIS = 1 << 24  # float32 cannot count further

_PADDINGS = {
    "VALID": None,
    "SAME": "SAME_LOWER",
    "SAME_LOWER": "SAME_LOWER",
    "SAME_UPPER": "SAME_UPPER",
}


def _kernel(op: Call) -> list[int]:
    kernel = op.ints("kernel_shape")
    if len(kernel) != op[0].rank - 2 or min(kernel, default=0) < 1:
        raise op.refusal("kernel_shape", f"it does not suit a tensor of rank {op[0].rank}")
    return kernel


def _per_axis(op: Call, name: str, least: int) -> list[int]:
    """One value for each spatial axis. A short list is filled with its first."""
    given, count = op.ints(name) or [least], op[0].rank - 2
    if min(given) < least:
        raise op.refusal(name, f"the least is {least}")
    return (given + given[:1] * count)[:count]


def _explicit_pads(op: Call) -> list[int]:
    given, begins = op.ints("pads"), _per_axis(op, "pads", 0)
    return given if len(given) == 2 * len(begins) else begins * 2


def _pads(b: Builder, op: Call, x: Value, reaches: list[int], strides: list[int]) -> Value:
    explicit, same = _explicit_pads(op), op.choice("padding", _PADDINGS, "VALID")
    if not same:
        return b.constant(explicit)
    pads, count = windows.same_pads(b, x, reaches, strides), len(strides)
    if same == "SAME_UPPER":
        return pads
    return b.sizes(b.slice(pads, 0, count), b.slice(pads, 0, 0, count))


def _weights(b: Builder, op: Call, kernel: list[int]) -> Value:
    """Dragon goes by the order in memory, whatever sizes the later axes of the weights claim."""
    if op.channels_last:
        return op.channels_first(b.reshape(op[1], 0, kernel, -1))
    return b.reshape(op[1], 0, -1, kernel)


def _geometry(op: Call, x: Value) -> tuple[dict[str, Any], list[int], list[int]]:
    """A convolution's attributes without the defaults, how far its kernel reaches, its strides."""
    kernel, strides, gaps = _kernel(op), _per_axis(op, "strides", 1), _per_axis(op, "dilations", 1)
    group = op.get("group", 1)
    if op.type == "DepthwiseConv":
        group = x.dims[1] if isinstance(x.dims[1], int) else op[1].dims[0]
    reaches = [(size - 1) * gap + 1 for size, gap in zip(kernel, gaps, strict=True)]
    return windows.conv_attributes(kernel, strides, gaps, group), reaches, strides


@converts("Conv", "DepthwiseConv")
def conv(b: Builder, op: Call) -> Value:
    x = op.channels_first(op[0])
    attributes, reaches, strides = _geometry(op, x)
    pads, same = _pads(b, op, x, reaches, strides), op.choice("padding", _PADDINGS, "VALID")
    # onnxruntime has no auto_pad with dilations, and lets it go negative with long strides.
    if same and not attributes["dilations"] and np.greater_equal(reaches, strides).all():
        attributes["auto_pad"] = same
    elif pads.ints is not None:
        attributes["pads"] = pads.ints if any(pads.ints) else None
    else:
        x = windows.padded(b, x, pads)
    weights = _weights(b, op, _kernel(op))
    return op.own_layout(b.op("Conv", x, weights, op.optional(2), **attributes))


@converts("ConvTranspose")
def conv_transpose(b: Builder, op: Call) -> Value:
    x = op.channels_first(op[0])
    attributes, reaches, strides = _geometry(op, x)
    pads, extra, wanted = (
        b.constant(_explicit_pads(op)),
        op.vector("output_padding"),
        op.vector("output_shape"),
    )
    if extra.dims == (0,):
        extra = b.constant([0] * len(strides))
    if same := op.choice("padding", _PADDINGS, "VALID"):
        if wanted.dims != (len(strides),):
            raise op.refusal("output_shape", f"{same} padding needs {len(strides)} sizes")
        surplus = (b.shape(x, 2) - 1) * strides + reaches - wanted
        total, extra = b.op("Max", surplus, 0), b.op("Max", -surplus, 0)
        halves = [total / 2, total - total / 2]
        pads = b.sizes(*(halves if same == "SAME_UPPER" else halves[::-1]))
    weights = _weights(b, op, _kernel(op))
    return op.own_layout(
        windows.transposed_conv(b, x, weights, pads, extra, attributes, op.optional(2))
    )


@converts("Pool")
def pool(b: Builder, op: Call) -> Value:
    x, is_max = op.channels_first(op[0]), op.choice("mode", {"MAX": True, "AVG": False}, "MAX")
    if op.get("global_pool", 0):
        op.ignore("kernel_shape", "strides", "pads", "ceil_mode")
        if op.choice("padding", _PADDINGS, "VALID"):
            raise op.refusal("padding", "with it, Dragon’s global pool is not global")
        return op.own_layout(b.op("GlobalMaxPool" if is_max else "GlobalAveragePool", x))
    kernel, strides = _kernel(op), _per_axis(op, "strides", 1)
    pads, same = _pads(b, op, x, kernel, strides), op.choice("padding", _PADDINGS, "VALID")
    placed = windows.place_windows(b, x, kernel, strides, pads, op.get("ceil_mode", 0) and not same)
    if placed.attributes and "auto_pad" in placed.attributes:
        placed.attributes["auto_pad"] = same
    y = windows.max_pool(b, x, placed) if is_max else windows.average_pool(b, x, placed, False)
    counts = (b.shape(x, 2) + placed.before + placed.after - kernel) / strides + 1
    if counts.ints and min(counts.ints) < 1:
        raise op.refusal("kernel_shape", "it is larger than the padded tensor")
    return op.own_layout(y.refine(counts.ints and [None, None, *counts.ints]))


def _spatial(b: Builder, op: Call, name: str, dtype: int) -> Value | None:
    """From one value, one for each spatial axis, or one for each axis."""
    given, rank = op.vector(name, dtype), op[0].rank
    if given.dims == (0,):
        return None
    if given.dims == (rank,):
        return b.slice(given, 0, 1, -1) if op.channels_last else b.slice(given, 0, 2)
    if given.dims not in ((1,), (rank - 2,)):
        raise op.refusal(name, f"it must hold 1, {rank - 2} or {rank} values")
    return b.op("Expand", given, [rank - 2])


@converts("Resize")
def resize(b: Builder, op: Call) -> Value:
    x = op.channels_first(op[0])
    sizes, scales = _spatial(b, op, "sizes", DType.INT64), _spatial(b, op, "scales", DType.FLOAT)
    corners = op.get("align_corners", 0)
    target: list[Value | None] = []
    if sizes is None:
        if scales is None:
            raise Error("It has neither sizes nor scales.")
        sizes = b.cast(b.cast(b.shape(x, 2), DType.FLOAT) * scales, DType.INT64)
        # Dragon samples by the ratio of the sizes, which only a whole scale is sure to equal.
        if scales.array is not None and not (scales.array % 1).any():
            target = [b.op("Concat", [1, 1], scales, axis=0)]
    target = target or [None, b.sizes(b.shape(x, 0, 2), sizes)]
    if op.choice("mode", {"NEAREST": False, "LINEAR": True}, "NEAREST"):
        placing = "align_corners" if corners else "half_pixel"
        # Integers are interpolated in float32, and truncated.
        exact = x if x.dtype in FLOATS else b.cast(x, DType.FLOAT)
        y = b.op(
            "Resize", exact, None, *target, mode="linear", coordinate_transformation_mode=placing
        )
        return op.own_layout(b.cast(y, x.dtype))
    if rows := _rows_that_round_differently(b.shape(x, 2).ints, sizes.ints):
        for axis, picked in enumerate(rows, 2):
            x = b.op("Gather", x, picked, axis=axis)
        return op.own_layout(x)
    y = b.op(
        "Resize",
        x,
        None,
        *target,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    return op.own_layout(y)


def _rows_that_round_differently(old: list[int] | None, new: list[int] | None) -> list[Array]:
    """Dragon's rows on each axis, unless ONNX picks the same. One multiplies, one divides."""
    if old is None or new is None:
        return []
    if not 0 < min(new) <= max(new) <= _LONGEST_AXIS:
        raise Error(f"It cannot resize to {new}.")
    rows, agree = [], True
    for before, after in np.array([old, new], np.float32).T:
        places = np.arange(after, dtype=np.float32)
        rows.append(np.minimum(places * (before / after), before - 1).astype(np.int64))
        agree &= np.array_equal(rows[-1], (places / (after / before)).astype(np.int64))
    return [] if agree else rows


@converts("DepthToSpace", "SpaceToDepth")
def move_blocks(b: Builder, op: Call) -> Value:
    x, block = op.channels_first(op[0]), op.get("block_size", 2)
    mode, count = op.choice("mode", {"DCR": None, "CRD": "CRD"}, "DCR"), x.rank - 2
    mode = None if op.channels_last else mode  # Dragon ignores it then
    to_space = op.type == "DepthToSpace"
    channels, plane = b.size(x, 1), b.shape(x, 2)
    if any(
        size % (block**count if to_space else block)
        for size in (channels if to_space else plane).ints or ()
    ):
        raise op.refusal("block_size", "it does not divide the sizes of the tensor")
    cells = plane if to_space else plane / block
    depth = channels / block**count if to_space else channels
    shape = b.sizes(depth, cells * block) if to_space else b.sizes(depth * block**count, cells)
    if count == 2 and x.dtype in FLOATS and (to_space or not mode):
        y = b.op(op.type, x, blocksize=block, mode=mode)
        return op.own_layout(y.refine(shape.ints and [x.dims[0], *shape.ints]))
    # The axes of the spatial form, taken apart: batch, channels, then a cell and a block for each.
    sizes = [
        0,
        depth,
        *(size for at in range(count) for size in (b.op("Gather", cells, at), block)),
    ]
    blocks = list(range(3, len(sizes), 2))
    order = [0, *([1, *blocks] if mode else [*blocks, 1]), *range(2, len(sizes), 2)]
    if to_space:
        sizes, order = [sizes[axis] for axis in order], np.argsort(order).tolist()
    return op.own_layout(b.reshape(b.transpose(b.reshape(x, *sizes), order), 0, shape))


@converts("RoiAlign", "RoiPool")
def pool_regions(b: Builder, op: Call) -> Value:
    x = b.cast(op[0], DType.FLOAT)
    boxes = b.cast(op[1], DType.FLOAT)
    size, scale = (op.get("pooled_h"), op.get("pooled_w")), float(op.get("spatial_scale", 1))
    # A box whose image is negative is padding, and gives zeros.
    images, corners = b.op("Gather", boxes, 0, axis=1), b.slice(boxes, 1, 1)
    real = b.op("Max", images, 0)
    if op.type == "RoiAlign":
        samples, aligned = op.get("sampling_ratio", 0), bool(op.get("aligned", 0))
        y = layers.roi_align(
            b, x, corners, b.cast(real, DType.INT64), size, scale, samples, aligned
        )
    else:
        boxes = b.op("Concat", b.unsqueeze(real, [1]), corners, axis=1)
        y = b.op("MaxRoiPool", x, boxes, pooled_shape=list(size), spatial_scale=scale)
        y.refine([boxes.dims[0], x.dims[1], *size])
    return b.cast(select(b, b.unsqueeze(images < 0, [1, 2, 3]), 0, y), op[0].dtype)
