"""Operators that reshape, select, repeat or pad."""

import math

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS, INTEGERS
from onnxsmith.transforms.fitting.rules.table import (
    again,
    array,
    fixed,
    require,
    rewrites,
    setting,
)

_MOST_PIECES = 16  # inputs of a new Concat
_MOST_ELEMENTS = 1 << 20  # of a new constant


@rewrites("Flatten", "Squeeze", "Unsqueeze")
def _by_reshape(b: Builder, s: Step) -> Value:
    """A dynamic dimension is copied, or is the only one that is left open."""
    old, new = s[0].dims, s.outputs[0].dims
    sizes = [size if isinstance(size, int) else -1 for size in new]
    require(0 not in sizes)
    if sizes.count(-1) > 1:
        copied = [n < 0 and old[at : at + 1] == (new[at],) for at, n in enumerate(sizes)]
        sizes = [0 if is_copied else n for is_copied, n in zip(copied, sizes, strict=True)]
    require(sizes.count(-1) < 2)
    return b.op("Reshape", s[0], sizes)


@rewrites("Size")
def _size(b: Builder, s: Step) -> Value:
    return b.op("ReduceProd", b.shape(s[0]), keepdims=0)


@rewrites("ConstantOfShape")
def _constant_of_shape(b: Builder, s: Step) -> Value:
    fill = s.attributes.get("value", np.zeros(1, np.float32))
    return b.op(
        "Expand", (fill if isinstance(fill, np.ndarray) else fill.array()).reshape(()), s[0]
    )


@rewrites("Expand")
def _expand_by_mul(b: Builder, s: Step) -> Value:
    x, wanted = s[0], array(s[1]).tolist()
    require(x.dtype in FLOATS or x.dtype in INTEGERS)
    have = (1,) * len(wanted) + x.dims
    ones = [1 if size == have[at] else size for at, size in enumerate(wanted, -len(wanted))]
    require(math.prod(ones) <= _MOST_ELEMENTS)
    return x * b.constant(np.ones(ones), x.dtype)


@rewrites("Expand")
def _expand_by_tile(b: Builder, s: Step) -> Value:
    wanted = fixed(s.outputs[0].dims)
    x = b.unsqueeze(s[0], range(len(wanted) - s[0].rank))
    require(all(wanted))
    return b.op("Tile", x, [new // old for new, old in zip(wanted, fixed(x.dims), strict=True)])


@rewrites("Tile")
def _tile(b: Builder, s: Step) -> Value:
    x = s[0]
    for axis, count in enumerate(array(s[1]).tolist()):
        require(0 < count <= _MOST_PIECES)
        x = b.op("Concat", *[x] * count, axis=axis)
    return x


@rewrites("Gather", mends="indices")
def _positive_indices(b: Builder, s: Step) -> Value:
    indices, (size,) = array(s[1]), fixed([s[0].dims[setting(s, "axis")]])
    require((indices < 0).any())
    return again(b, s, s[0], np.where(indices < 0, indices + size, indices).astype(indices.dtype))


@rewrites("Gather", "GatherElements", mends="indices Tind")
def _other_index_dtype(b: Builder, s: Step) -> Value:
    require(fixed([s[0].dims[setting(s, "axis")]])[0] < 2**31)
    return again(
        b, s, s[0], b.cast(s[1], DType.INT32 if s[1].dtype == DType.INT64 else DType.INT64)
    )


@rewrites("Gather")
def _gather_by_slices(b: Builder, s: Step) -> Value:
    indices, axis = array(s[1]), setting(s, "axis")
    require(indices.ndim < 2 and indices.size)
    runs: list[list[int]] = []
    for index in indices.ravel().tolist():
        if runs and runs[-1][1] == index != 0:
            runs[-1][1] += 1
        else:
            runs.append([index, index + 1])
    require(len(runs) <= _MOST_PIECES)
    pieces = [b.slice(s[0], axis, start, end or 2**31 - 1) for start, end in runs]
    return b.squeeze(b.op("Concat", *pieces, axis=axis), [] if indices.ndim else [axis])


@rewrites("Split")
def _split(b: Builder, s: Step) -> list[Value]:
    axis = setting(s, "axis")
    sizes = array(s[1]).tolist() if s.input(1) else fixed(y.dims[axis] for y in s.outputs)
    ends = np.cumsum(sizes).tolist()
    return [b.slice(s[0], axis, end - size, end) for size, end in zip(sizes, ends, strict=True)]


@rewrites("Pad")
def _pad_by_concat(b: Builder, s: Step) -> Value:
    x, mode = s[0], setting(s, "mode")
    axes = array(s[3]).tolist() if s.input(3) else range(x.rank)
    for axis, before, after in zip(axes, *array(s[1]).reshape(2, -1).tolist(), strict=True):
        require(min(before, after) >= 0)
        if before or after:
            left = _padding(b, s, x, axis % x.rank, before, mode, at_end=False)
            right = _padding(b, s, x, axis % x.rank, after, mode, at_end=True)
            x = b.op("Concat", *left, x, *right, axis=axis)
    return x


def _padding(
    b: Builder, s: Step, x: Value, axis: int, count: int, mode: str, *, at_end: bool
) -> list[Value]:
    if not count:
        return []
    if mode == "constant":
        shape = fixed(count if at == axis else size for at, size in enumerate(x.dims))
        require(math.prod(shape) <= _MOST_ELEMENTS)
        return [b.constant(np.full(shape, array(s[2]).item() if s.input(2) else 0), x.dtype)]
    if mode == "edge":
        require(count <= _MOST_PIECES)
        return [b.slice(x, axis, -1) if at_end else b.slice(x, axis, 0, 1)] * count
    require(count < fixed([x.dims[axis]])[0])
    if mode == "wrap":
        return [b.slice(x, axis, 0, count) if at_end else b.slice(x, axis, -count)]
    return [b.slice(x, axis, -2, -2 - count, -1) if at_end else b.slice(x, axis, count, 0, -1)]


@rewrites("DepthToSpace")
def _depth_to_space(b: Builder, s: Step) -> Value:
    size, (channels, height, width) = setting(s, "blocksize"), fixed(s[0].dims[1:])
    depth, is_dcr = channels // size**2, setting(s, "mode") == "DCR"
    parts = (size, size, depth) if is_dcr else (depth, size, size)
    x = b.reshape(s[0], -1, parts, height, width)
    x = b.transpose(x, (0, 3, 4, 1, 5, 2) if is_dcr else (0, 1, 4, 2, 5, 3))
    return b.reshape(x, -1, depth, height * size, width * size)


@rewrites("SpaceToDepth")
def _space_to_depth(b: Builder, s: Step) -> Value:
    size, (channels, height, width) = setting(s, "blocksize"), fixed(s[0].dims[1:])
    x = b.reshape(s[0], -1, channels, height // size, size, width // size, size)
    x = b.transpose(
        x, (0, 3, 5, 1, 2, 4) if setting(s, "mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    )
    return b.reshape(x, -1, channels * size**2, height // size, width // size)


@rewrites("Trilu")
def _triangle(b: Builder, s: Step) -> Value:
    shape, diagonal = fixed(s[0].dims[-2:]), array(s[1]).item() if s.input(1) else 0
    require(math.prod(shape) <= _MOST_ELEMENTS)
    kept = (np.triu if setting(s, "upper") else np.tril)(np.ones(shape, bool), diagonal)
    return b.op("Where", kept, s[0], 0)


def _repeats(s: Step) -> list[int]:
    """How often a Resize repeats each element along each axis, if that is all that it does."""
    require(setting(s, "mode") == "nearest" and "axes" not in s.attributes)
    require(setting(s, "keep_aspect_ratio_policy") == "stretch")
    scales = array(s[3]) / fixed(s[0].dims) if s.input(3) else array(s[2])
    require((scales >= 1).all() and (scales % 1 == 0).all())
    coordinates, rounding = setting(s, "coordinate_transformation_mode"), setting(s, "nearest_mode")
    is_centred = coordinates in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
    require(rounding.startswith("round") if is_centred else (coordinates, rounding) == _FLOORED)
    return [int(each) for each in scales]


_FLOORED = "asymmetric", "floor"


@rewrites("Resize", mends="coordinate_transformation_mode nearest_mode")
def _other_nearest_mode(b: Builder, s: Step) -> Value:
    _repeats(s)
    is_floored = setting(s, "nearest_mode") == "floor"
    coordinates, rounding = ("half_pixel", "round_prefer_floor") if is_floored else _FLOORED
    return again(b, s, *s.inputs, coordinate_transformation_mode=coordinates, nearest_mode=rounding)


@rewrites("Resize", mends="coordinate_transformation_mode")
def _plain_half_pixel(b: Builder, s: Step) -> Value:
    """The two differ only where an axis shrinks to one element."""
    require(setting(s, "coordinate_transformation_mode") == "pytorch_half_pixel")
    pairs = zip(s[0].dims, s.outputs[0].dims, strict=True)
    require(all(old == new or fixed([new])[0] > 1 for old, new in pairs))
    return again(b, s, *s.inputs, coordinate_transformation_mode="half_pixel")


@rewrites("Resize")
def _resize_by_gather(b: Builder, s: Step) -> Value:
    x = s[0]
    for axis, count in enumerate(_repeats(s)):
        if count > 1:
            indices = np.arange(fixed([x.dims[axis]])[0] * count, dtype=np.int32) // count
            x = b.op("Gather", x, indices, axis=axis)
    return x
