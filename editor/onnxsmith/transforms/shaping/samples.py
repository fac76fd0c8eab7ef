"""Joining, splitting and varying values along their batch axis."""

from typing import Any

import numpy as np

from onnxsmith.model import Array
from onnxsmith.transforms.shaping.tracker import BatchAxis


def joined(parts: list[Any], batch: BatchAxis, old: int, size: int) -> Any:
    """The first `size` samples of values that hold `old` samples each."""
    first, axis = parts[0], batch.axis
    if isinstance(first, list):
        if first and isinstance(first[0], dict):  # ZipMap gives one map for each sample
            return [item for part in parts for item in part][:size]
        return [joined(list(items), batch, old, size) for items in zip(*parts, strict=True)]
    if not isinstance(first, np.ndarray):
        return first
    head, tail = first.shape[:axis], first.shape[axis + 1 :]
    inner = first.shape[axis] // (batch.outer * old)
    unpacked = [part.reshape(*head, batch.outer, old, inner, *tail) for part in parts]
    whole = np.concatenate(unpacked, axis + 1).take(range(size), axis + 1)
    return whole.reshape(*head, batch.outer * size * inner, *tail)


def split(value: Any, batch: BatchAxis, count: int) -> list[Any]:
    """Into `count` equal parts, for comparing them. A value that cannot be split stays whole."""
    if isinstance(value, list):
        if value and isinstance(value[0], dict):
            step = max(len(value) // count, 1)
            return [value[at : at + step] for at in range(0, len(value), step)]
        items = (split(item, batch, count) for item in value)
        return [list(part) for part in zip(*items, strict=False)]
    if np.ndim(value) <= batch.axis or value.shape[batch.axis] % (batch.outer * count):
        return [value]
    rows = np.moveaxis(value, batch.axis, 0)
    rows = rows.reshape(batch.outer, count, value.size // (batch.outer * count))
    return [np.ascontiguousarray(rows[:, at]) for at in range(count)]


def varied(value: Any, axis: int, first: int) -> Any:
    """Sample `n`, counted from `first`, gets `n` padded positions in a mask, or `n` less."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return value
    result: Array = value.copy()
    for number, sample in enumerate(np.moveaxis(result, axis, 0)[:, np.newaxis], first):
        if sample.shape[-1] > 1 and (sample == 1).all():
            sample[..., max(sample.shape[-1] - number, 1) :] = 0
        elif value.dtype.kind in "iu":
            sample[...] = np.where(sample > number, sample - number, np.minimum(sample, 1))
    return result
