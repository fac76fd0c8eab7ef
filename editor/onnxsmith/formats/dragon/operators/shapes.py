"""Operators that change a tensor's shape or layout."""

import math

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import select, to_rank
from onnxsmith.errors import Error
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.model import DType

_TO_THE_END = 2**63 - 1


def _length(vector: Value) -> int:
    return math.prod(vector.static_shape or ())


@converts("Shape")
def shape(b: Builder, op: Call) -> Value:
    if op.rehearsed is None:
        return b.shape(op[0])
    sizes = b.raw("Shape", 1, op[0]).outputs[0]
    sizes.dtype = DType.INT64
    return sizes


@converts("Slice")
def slice_(b: Builder, op: Call) -> Value:
    x, starts = op[0], op.vector("starts")
    sizes = op.ints("sizes", "the rank of the result depends on it")
    count = max(len(sizes), _length(starts))
    if count > x.rank:
        raise Error(f"It slices {count} axes of a tensor that has {x.rank}.")
    wanted = b.sizes(op.vector("sizes"), [-1] * (count - len(sizes)))
    sizes += [-1] * (count - len(sizes))
    starts = b.sizes(starts, [0] * (count - _length(starts)))
    known = op.known("starts")
    for axis, start in enumerate([] if known is None else [*known, *[0] * count][:count]):
        whole = x.dims[axis]
        if start < 0 or (isinstance(whole, int) and start + max(sizes[axis], 1) > whole):
            raise Error(f"Its window on axis {axis}, from {start}, lies outside the tensor.")
    # Axes that are taken whole are left out.
    axes = [at for at, size in enumerate(sizes) if size >= 0 or not starts.ints or starts.ints[at]]
    if not axes:
        return x
    ends = starts + (wanted if min(sizes) > 0 else b.op("Max", wanted, 1))
    if min(sizes) < 0:
        ends = select(b, b.constant(np.less(sizes, 0)), b.constant(_TO_THE_END), ends)
    if len(axes) < count:
        starts, ends = (b.op("Gather", each, axes) for each in (starts, ends))
    y = b.op("Slice", x, starts, ends, axes)
    y.refine([*(max(size, 1) if size >= 0 else None for size in sizes), *x.dims[count:]])
    return b.squeeze(y, (axis for axis, size in enumerate(sizes) if size == 0))


def permuted(b: Builder, op: Call, default: range) -> Value:
    order = op.ints("perm") or list(default)
    if sorted(order) != list(range(op[0].rank)):
        raise op.refusal("perm", f"{order} is not an order of {op[0].rank} axes")
    return b.transpose(op[0], order)


@converts("Transpose")
def transpose(b: Builder, op: Call) -> Value:
    return permuted(b, op, range(op[0].rank)[::-1])


@converts("Pad")
def pad(b: Builder, op: Call) -> Value:
    x, pads = op[0], op.vector("pads")
    mode = op.choice("mode", {"CONSTANT": None, "REFLECT": "reflect", "EDGE": "edge"}, "CONSTANT")
    if _length(pads) != 2 * x.rank:
        raise op.refusal("pads", f"it must hold {2 * x.rank} sizes, not {_length(pads)}")
    fill = op.number("value", 0, x.dtype)
    return b.op("Pad", x, pads, fill if mode is None and fill.array else None, mode=mode)


@converts("Tile")
def tile(b: Builder, op: Call) -> Value:
    x, repeats = op[0], op.vector("repeats")
    ones = [1] * (x.rank - _length(repeats))
    if not op.is_old:
        return b.op("Tile", to_rank(b, x, max(x.rank, _length(repeats))), b.sizes(ones, repeats))
    if _length(repeats) > x.rank:
        raise op.refusal("repeats", f"the tensor has only {x.rank} axes")
    return b.op("Tile", x, b.sizes(repeats, ones))


@converts("Reshape")
def reshape(b: Builder, op: Call) -> Value:
    x, dims, known = op[0], op.vector("dims"), op.known("dims")
    if known is not None:
        _check_reshape(op, known)
    if known is None or min(known, default=0) < -1:
        dims = b.op("Max", dims, -1)
    return b.op("Reshape", x, dims).refine([None] * _length(dims))


def _check_reshape(op: Call, dims: list[int]) -> None:
    old, inferred = op[0].static_shape, sum(size < 0 for size in dims)
    if inferred > 1 or 0 in dims[op[0].rank :]:
        raise op.refusal("dims", f"{dims} leaves open what the sizes are")
    if old is not None:
        stated = math.prod(size or old[at] for at, size in enumerate(dims) if size >= 0)
        if math.prod(old) % max(stated, 1) if inferred else math.prod(old) != stated:
            raise op.refusal("dims", f"a tensor of shape {list(old)} cannot become {dims}")


def merged_axes(b: Builder, x: Value, start: int, end: int) -> Value:
    return x if end - start == 1 else b.reshape(x, [0] * start, -1, b.shape(x, end))


@converts("Flatten")
def flatten(b: Builder, op: Call) -> Value:
    x, (start, end) = op[0], op.axis_range(0, -1)
    if not x.rank:
        return b.unsqueeze(x, [0])
    return b.op("Flatten", x) if (start, end) == (1, x.rank) else merged_axes(b, x, start, end)


def _without_ones(b: Builder, x: Value, axes: list[int]) -> Value:
    """Remove those of the axes whose size is 1."""
    if not all(isinstance(x.dims[axis], int) for axis in axes):
        raise Error("The rank of its result depends on sizes that are known only at run time.")
    return b.squeeze(x, [axis for axis in axes if x.dims[axis] == 1])


@converts("Squeeze")
def squeeze(b: Builder, op: Call) -> Value:
    x, axes = op[0], sorted(set(op.axes(op[0].rank)))
    if axes and not any(isinstance(x.dims[axis], int) for axis in axes):
        return b.squeeze(x, axes)  # the model fails if they are not 1
    return _without_ones(b, x, axes or list(range(x.rank)))


@converts("Unsqueeze")
def unsqueeze(b: Builder, op: Call) -> Value:
    axes = op.axes(op[0].rank + len(op.ints("axes")))
    if len(set(axes)) < len(axes):
        raise op.refusal("axes", "it names an axis twice")
    return b.unsqueeze(op[0], sorted(axes))


@converts("Expand")
def expand(b: Builder, op: Call) -> Value:
    dims, known = op.vector("dims"), op.known("dims")
    if known is None or min(known, default=0) < 0:
        dims = select(b, dims < 0, 1, dims)
    return b.op("Expand", op[0], dims).refine([None] * max(op[0].rank, _length(dims)))


@converts("Concat")
def concat(b: Builder, op: Call) -> Value:
    return b.op("Concat", *op.inputs(), axis=op.axis(0))


@converts("Split")
def split(b: Builder, op: Call) -> list[Value]:
    x, axis, count = op[0], op.axis(0), len(op.operator.outputs)
    sizes, whole = op.vector("split"), b.size(x, axis)
    if not _length(sizes):
        each = (whole + (count - 1)) / count
        sizes = b.sizes(*[each] * (count - 1), whole - each * (count - 1))
    listed = sizes.ints or op.known("split") or []
    uneven = listed and (min(listed) < 0 or whole.ints not in (None, [sum(listed)]))
    if uneven or _length(sizes) != count:
        raise Error(f"Axis {axis} cannot be split into {count} parts of sizes {listed}.")
    parts = b.ops("Split", count, x, sizes, axis=axis)
    for part, size in zip(parts, listed, strict=False):
        part.refine(size if at == axis else None for at in range(x.rank))
    return parts if op.get("keepdims", 1) else [_without_ones(b, part, [axis]) for part in parts]
