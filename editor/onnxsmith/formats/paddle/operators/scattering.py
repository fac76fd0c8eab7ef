"""Writing to parts of a tensor."""

from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import (
    along,
    count_up,
    filled,
    join_last,
    positive_axis,
    saturated,
    select,
    to_rank,
    zero,
)
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.formats.paddle.operators.indexing import stepped
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS

_REDUCTIONS = {
    "assign": None,
    "add": "add",
    "mean": "add",
    "mul": "mul",
    "multiply": "mul",
    "amax": "max",
    "amin": "min",
}


def _scatter(
    b: Builder, op_type: str, x: Value, index: Value, updates: Value, **attributes: Any
) -> Value:
    """onnxruntime reduces in neither of the 16-bit float types."""
    narrow = attributes.get("reduction") and x.dtype in (DType.FLOAT16, DType.BFLOAT16)
    dtype = DType.FLOAT if narrow else x.dtype
    y = b.op(
        op_type, b.cast(x, dtype), b.cast(index, DType.INT64), b.cast(updates, dtype), **attributes
    )
    return b.cast(y, x.dtype)


@converts("set_value", "set_value_with_tensor")
def set_value(b: Builder, op: Call) -> Value:
    x, first = op[0], 1
    if op.kind == "set_value":
        value = b.constant(saturated(op.get("values"), x.dtype).reshape(op.get("shape")))
    else:
        value, first = b.cast(op[1], x.dtype), 2
    axes = [positive_axis(axis, x.rank) for axis in op.get("axes")]
    dropped = [positive_axis(axis, x.rank) for axis in op.get("decrease_axes")]
    value = _lined_up(b, value, x.rank, dropped, op.get("none_axes"))
    if not axes:
        return b.op("Expand", value, b.shape(x))
    places = {}
    for at, axis in enumerate(axes):
        start, end, step = (b.op("Gather", op.sizes(first + slot), [at]) for slot in range(3))
        whole = count_up(b, b.size(x, axis))
        places[axis] = start if axis in dropped else stepped(b, whole, start, end, [0], step)
    # ScatterND addresses the leading axes, so the sliced ones go there.
    axes.sort()
    order = axes + [axis for axis in range(x.rank) if axis not in axes]
    index = join_last(b, [along(b, places[axis], at, len(axes)) for at, axis in enumerate(axes)])
    target = b.transpose(x, order)
    shape = b.sizes(b.shape(index, 0, -1), b.shape(target, len(axes)))
    if 0 in index.dims:
        return x
    updates = b.op("Expand", b.transpose(value, order), shape)
    return b.transpose(b.op("ScatterND", target, index, updates), np.argsort(order).tolist())


def _lined_up(b: Builder, value: Value, rank: int, dropped: list[int], added: list[int]) -> Value:
    """A value that broadcasts against x[...], given the axes of x itself."""
    is_added: list[bool] = []
    for axis in range(rank):
        is_added += [True] * added.count(axis) + [False] * (axis not in dropped)
    is_added += [True] * sum(axis >= rank for axis in added)
    value = b.squeeze(
        to_rank(b, value, len(is_added)), [at for at, new in enumerate(is_added) if new]
    )
    return b.unsqueeze(value, sorted(dropped))


@converts("index_put")
def index_put(b: Builder, op: Call) -> Value:
    x, indices, accumulate = op[0], op.tensors(1), op.get("accumulate")
    value, mask = b.cast(op[2], x.dtype), indices[0]
    if len(indices) == 1 and mask.dtype == DType.BOOL and set(value.dims) <= {1}:
        fill = b.scalar(value)
        return select(
            b, b.unsqueeze(mask, range(mask.rank, x.rank)), x + fill if accumulate else fill, x
        )
    coordinates = []
    for each in indices:
        if each.dtype == DType.BOOL:
            coordinates += [b.op("Gather", b.op("NonZero", each), at) for at in range(each.rank)]
        else:
            coordinates.append(b.cast(each, DType.INT64))
    index = join_last(b, coordinates)
    shape = b.sizes(b.shape(index, 0, -1), b.shape(x, len(coordinates)))
    updates = b.op("Expand", to_rank(b, value, index.rank - 1 + x.rank - len(coordinates)), shape)
    return _scatter(b, "ScatterND", x, index, updates, reduction="add" if accumulate else None)


@converts("scatter")
def scatter(b: Builder, op: Call) -> Value:
    x, index = op[0], b.reshape(op[1], -1, 1)
    updates = to_rank(b, op[2], x.rank)
    if op[1].rank and op[1].dims[0] != updates.dims[0]:
        updates = b.slice(updates, 0, 0, b.size(index, 0))
    if op.get("overwrite"):
        return _scatter(b, "ScatterND", x, index, updates)
    cleared = _scatter(b, "ScatterND", x, index, filled(b, b.shape(updates), zero(b, x)))
    return _scatter(b, "ScatterND", cleared, index, updates, reduction="add")


@converts("scatter_nd_add")
def scatter_nd_add(b: Builder, op: Call) -> Value:
    return _scatter(b, "ScatterND", op[0], op[1], op[2], reduction="add")


@converts("index_add")
def index_add(b: Builder, op: Call) -> Value:
    x, updates = op[0], op[2]
    axis = positive_axis(op.get("axis"), x.rank)
    index = b.op("Expand", along(b, op[1], axis, x.rank), b.shape(updates))
    return _scatter(b, "ScatterElements", x, index, updates, axis=axis, reduction="add")


@converts("put_along_axis")
def put_along_axis(b: Builder, op: Call) -> Value:
    x, index, updates = op[0], op[1], op[2]
    reduction, own = op.choice("reduce", _REDUCTIONS), op.get("include_self", True)
    shape, axis = b.shape(index), op.get("axis")

    def put(target: Value, values: Value, how: str | None) -> Value:
        return _scatter(b, "ScatterElements", target, index, values, axis=axis, reduction=how)

    if updates.shape != index.shape:
        updates = b.op(
            "Slice", to_rank(b, updates, x.rank), [0] * x.rank, shape, list(range(x.rank))
        )
        updates = b.op("Expand", updates, shape)
    if reduction and not own:
        neutral = filled(b, shape, b.constant(int(reduction == "mul"), x.dtype))
        x = put(x, updates if reduction in ("max", "min") else neutral, None)
    y = put(x, updates, reduction)
    if op.get("reduce") != "mean":
        return y
    ones = filled(b, shape, b.constant(1, x.dtype))
    count = b.op("Max", put(filled(b, b.shape(x), b.constant(int(own), x.dtype)), ones, "add"), 1)
    return (y if y.dtype in FLOATS else y - b.op("Mod", y, count)) / count  # integers round down
