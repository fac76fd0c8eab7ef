"""Resizing and sampling."""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, count_up, join_last, select
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import LARGEST_COUNT, Call, converts
from onnxsmith.model import DType

_MODES = {
    "nearest_interp": "nearest",
    "linear_interp": "linear",
    "bilinear_interp": "linear",
    "trilinear_interp": "linear",
    "bicubic_interp": "cubic",
}
_CUBIC_OUTER_WEIGHT = -3 / 32  # of a pixel that is 1.5 away
_LONGEST_AXIS = 1 << 14  # how far two ways of rounding are compared when a size is unknown
_FLOAT32_MARGIN = 1.5e-7  # a little more than two roundings


def _target(b: Builder, op: Call, x: Value) -> tuple[Value, Value | None]:
    """The new spatial sizes, and the scales if the sizes come from those."""
    count = x.rank - 2
    fixed = [op.get(name, -1) for name in ("out_d", "out_h", "out_w")][-count:]
    listed = op.get("scale", [])
    # It decides whether 100 times 0.29 is 28 or 29.
    precision = DType.DOUBLE if op.translation.version >= 4 else DType.FLOAT
    if op.item(2):
        return op.sizes(2), None
    if op.item(1) is not None:
        return op.sizes(1), None
    if op.item(3) is not None:
        scales = b.op(
            "Expand", b.reshape(b.cast(b.cast(op[3], DType.FLOAT), precision), -1), [count]
        )
    elif len(listed) >= count and min(listed) > 0:
        scales = b.constant(listed[:count], precision)
    elif min(fixed) > 0:
        return b.constant(fixed), None
    else:
        raise Error("It has neither a size nor a scale.")
    return b.cast(b.cast(b.shape(x, 2), precision) * scales, DType.INT64), scales


def _resize_gives_the_same_sizes(x: Value, scales: Value) -> bool:
    """Resize takes float32 scales. onnxruntime multiplies them so, and onnx in float64."""
    if scales.array is None:
        return False
    for old, scale in zip(x.dims[2:], scales.array, strict=True):
        olds = np.array([old]) if isinstance(old, int) else np.arange(_LONGEST_AXIS)
        wanted = np.floor(olds.astype(scale.dtype) * scale)
        for lengths in olds.astype(np.float32), olds.astype(np.float64):
            if not np.array_equal(np.floor(lengths * np.float32(scale)), wanted):
                return False
    return True


def _resize_scales(b: Builder, x: Value, sizes: Value, scales: Value) -> Value:
    """The scales, moved in their last digit if Resize would round to other sizes."""
    if _resize_gives_the_same_sizes(x, scales):
        return b.cast(scales, DType.FLOAT)
    old, new, scales = (b.cast(each, DType.DOUBLE) for each in (b.shape(x, 2), sizes, scales))
    least, most = new / old * (1 + _FLOAT32_MARGIN), (new + 1) / old * (1 - _FLOAT32_MARGIN)
    return b.cast(b.op("Min", b.op("Max", scales, least), most), DType.FLOAT)


@converts(*_MODES)
def interpolate(b: Builder, op: Call) -> Value:
    op.unread.discard("interp_method")
    x, mode, corners = op.channels_first(op[0]), _MODES[op.kind], op.get("align_corners")
    half_pixel = op.choice("align_mode", {0: True, 1: False}, 1) or mode == "cubic"
    (sizes, scales), turned = _target(b, op, x), x.made_by("Transpose")
    attributes = {"mode": mode, "coordinate_transformation_mode": "asymmetric"}
    if mode == "nearest" and (corners or not _resize_picks_the_same(x, sizes, scales)):
        return op.own_layout(_nearest(b, x, sizes, scales, corners))
    scales = None if scales is None or corners else _resize_scales(b, x, sizes, scales)
    if mode == "nearest":
        attributes["nearest_mode"] = "floor"
    elif corners:
        attributes["coordinate_transformation_mode"] = "align_corners"
    elif half_pixel:
        # An output length of 1 reads index 0, but for these two it reads the middle since 3.3.
        middle = op.kind in ("linear_interp", "trilinear_interp") and op.translation.version >= 4
        if mode == "cubic":
            x, scales = _cubic_to_one(b, x, sizes, scales)
        attributes["coordinate_transformation_mode"] = (
            "half_pixel" if middle else "pytorch_half_pixel"
        )
    # onnxruntime would move a Transpose past the Resize, and then refuse cubic channels-last.
    if mode == "cubic" and turned:
        x = b.op("Gather", x, count_up(b, b.size(x, 0)))
    unused = b.constant([], DType.FLOAT) if b.opset < 13 else None
    if scales is None:
        y = b.op("Resize", x, unused, unused, b.sizes(b.shape(x, 0, 2), sizes), **attributes)
    else:
        y = b.op("Resize", x, unused, b.op("Concat", [1, 1], scales, axis=0), **attributes)
    return op.own_layout(y)


def _cubic_to_one(
    b: Builder, x: Value, sizes: Value, scales: Value | None
) -> tuple[Value, Value | None]:
    """For an output length of 1, Paddle samples half a pixel before the first one, and no mode of
    Resize does. Such an axis is brought to its one element here."""
    factors = None if scales is None else scales.array
    if factors is not None and factors.min() >= 2:
        return x, scales
    for axis in (2, 3):
        lone = b.op("Equal", b.op("Gather", sizes, axis - 2), 1)
        if lone.ints != [0]:
            size = b.size(x, axis)
            second = b.op("Gather", x, b.sizes(b.op("Min", size - 1, 1)), axis=axis)
            shift = select(b, lone, (second - b.slice(x, axis, 0, 1)) * _CUBIC_OUTER_WEIGHT, 0)
            x = b.slice(x, axis, 0, select(b, lone, 1, size)) + shift
    return x, scales and select(b, b.op("Equal", sizes, 1), 1, scales)


def _resize_picks_the_same(x: Value, sizes: Value, scales: Value | None) -> bool:
    """Paddle multiplies by a step where Resize divides by a scale. At the edge of a pixel, the
    rounding of the two can pick different neighbours."""
    if scales is not None and not _resize_gives_the_same_sizes(x, scales):
        return False
    known, factors = sizes.ints, None if scales is None else scales.array
    for at, old in enumerate(x.dims[2:]):
        if known and known[at] > LARGEST_COUNT:
            return False
        places = np.arange(known[at] if known else _LONGEST_AXIS, dtype=np.float32)
        if factors is not None:
            scale, step = np.float32(factors[at]), np.float32(1 / factors[at])
        elif known and isinstance(old, int) and old:
            scale, step = (
                np.float32(known[at]) / np.float32(old),
                np.float32(old) / np.float32(known[at]),
            )
        else:
            return False
        if not np.array_equal(np.floor(places / scale), np.floor(places * step)):
            return False
    return True


def _nearest(b: Builder, x: Value, sizes: Value, scales: Value | None, corners: bool) -> Value:
    old, new = b.cast(b.shape(x, 2), DType.FLOAT), b.cast(sizes, DType.FLOAT)
    if corners:
        steps = (old - 1) / b.op("Max", new - 1, 1)
    elif scales is None:
        steps = old / new
    else:  # Paddle copies its input if no size changes
        unchanged = b.op("ReduceMax", b.op("Abs", old - new)) < 1
        steps = select(b, unchanged, 1, b.cast(1 / scales, DType.FLOAT))
    # The last axis goes first, while there are fewer rows to pick from.
    for at in reversed(range(x.rank - 2)):
        places = b.cast(count_up(b, b.op("Gather", sizes, at)), DType.FLOAT) * b.op(
            "Gather", steps, at
        )
        if corners:  # in float32, the number just below a half would round up
            places = b.cast(places, DType.DOUBLE) + 0.5
        x = b.op("Gather", x, b.cast(places, DType.INT64), axis=2 + at)
    return x


@converts("grid_sample")
def grid_sample(b: Builder, op: Call) -> Value:
    if op[0].rank != 4:
        b.require(20, "Sampling a volume")
    return b.op(
        "GridSample",
        op[0],
        op[1],
        mode=op.choice(
            "mode", {"bilinear": "linear" if b.opset >= 20 else "bilinear", "nearest": "nearest"}
        ),
        padding_mode=op.choice(
            "padding_mode", {name: name for name in ("zeros", "border", "reflection")}
        ),
        align_corners=int(op.get("align_corners")),
    )


@converts("affine_grid")
def affine_grid(b: Builder, op: Call) -> Value:
    theta, sizes, corners = op[0], op.sizes(1), op.get("align_corners")
    if sizes.shape not in ((4,), (5,)):
        raise Error("Its output shape must have 4 or 5 sizes.")
    count = 2 if sizes.shape == (4,) else 3
    coordinates = []
    for at in reversed(range(count)):
        size = b.op("Gather", sizes, 2 + at)
        places, length = b.cast(count_up(b, size), theta.dtype), b.cast(size, theta.dtype)
        doubled = places * 2 / (length - 1) if corners else (places * 2 + 1) / length
        coordinates.append(along(b, doubled - 1, at, count))
    points = join_last(b, [*coordinates, b.constant(1, theta.dtype)])
    return b.op("MatMul", points, b.unsqueeze(b.transpose(theta, [0, 2, 1]), range(1, count)))
