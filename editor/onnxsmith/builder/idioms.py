"""Pieces of graph that several families of operators need."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Operand, Value
from onnxsmith.errors import Error
from onnxsmith.model import Array, DType, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS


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


def saturated(values: Any, dtype: int) -> Array:
    """Frameworks store numbers as floats, which round an integer type's limits out of its range."""
    array, target = np.asarray(values), numpy_dtype(dtype)
    if dtype in INTEGERS and array.dtype.kind == "f":
        limits = np.iinfo(target)
        numbers = [
            int(min(max(item, limits.min), limits.max)) if item == item else 0
            for item in array.ravel().tolist()
        ]
        return np.array(numbers, target).reshape(array.shape)
    with np.errstate(over="ignore"):
        return array.astype(target)


def positive_axis(axis: int, rank: int) -> int:
    """A scalar may have the axis 0 or -1."""
    count = max(rank, 1)
    if not -count <= axis < count:
        raise Error(f"A tensor of rank {rank} has no axis {axis}.")
    return axis % count
