"""What a tensor's values are like. They are read block by block, so size does not matter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnxsmith.model import Array, DType, Tensor
from onnxsmith.model.dtypes import COMPLEX_PARTS, INTEGERS


@dataclass(frozen=True)
class Statistics:
    """Of the finite values. Complex numbers count by magnitude, and strings by length."""

    finite: int = 0
    nans: int = 0
    infinities: int = 0
    zeros: int = 0
    minimum: float = math.nan  # exact: an int for the integer types
    maximum: float = math.nan
    mean: float = math.nan
    deviation: float = math.nan
    two_valued: bool = False  # each value is either the minimum or the maximum


@dataclass(frozen=True)
class Histogram:
    counts: tuple[int, ...]
    edges: tuple[float, ...]  # one more than the counts


def widened(block: Array, dtype: int) -> Array:
    """The same numbers in a type that NumPy itself computes with."""
    if dtype == DType.STRING:
        return np.array([len(text) for text in block], np.int64)
    if dtype in COMPLEX_PARTS:
        return np.abs(block)
    if dtype == DType.BOOL or (dtype in INTEGERS and dtype > DType.BFLOAT16):
        return block.astype(np.int8)
    with np.errstate(invalid="ignore"):
        narrow = dtype == DType.FLOAT16 or dtype >= DType.BFLOAT16
        return block.astype(np.float32) if narrow else block


def _blocks(tensor: Tensor) -> Iterator[tuple[Array, Array]]:
    """Each block, and its finite values."""
    for stored in tensor.blocks():
        block = widened(stored, tensor.dtype)
        finite = np.isfinite(block)
        yield block, block if finite.all() else block[finite]


def statistics(tensor: Tensor) -> Statistics:
    nans = infinities = zeros = 0
    parts: list[tuple[int, float, float]] = []  # count, mean and deviation of each block
    bounds: set[float] = set()
    two_valued = True
    for block, finite in _blocks(tensor):
        if finite.size < block.size:
            nans += int(np.isnan(block).sum())
            infinities += int(np.isinf(block).sum())
        if not finite.size:
            continue
        low, high = finite.min(), finite.max()
        bounds |= {low.item(), high.item()}
        zeros += int(np.count_nonzero(finite == 0))
        two_valued = two_valued and bool(((finite == low) | (finite == high)).all())
        # Scaled, so that neither the sum nor the squares overflow.
        scale = max(abs(float(low)), abs(float(high))) or 1.0
        wide = np.divide(finite, scale, dtype=np.float64)
        mean = float(wide.mean())
        wide -= mean
        spread = math.sqrt(float(np.square(wide, out=wide).mean()))
        parts.append((finite.size, mean * scale, spread * scale))
    if not parts:
        return Statistics(0, nans, infinities)
    count = sum(size for size, _, _ in parts)
    scale = float(max(map(abs, bounds))) or 1.0
    mean = math.fsum(size / count * (m / scale) for size, m, _ in parts)
    variance = math.fsum(
        size / count * ((s / scale) ** 2 + (m / scale - mean) ** 2) for size, m, s in parts
    )
    return Statistics(
        count,
        nans,
        infinities,
        zeros,
        min(bounds),
        max(bounds),
        mean * scale,
        math.sqrt(variance) * scale,
        two_valued and len(bounds) <= 2,
    )


def histogram(tensor: Tensor, known: Statistics, bins: int = 48) -> Histogram:
    """Equal bins over the finite values. Whole numbers get bins of a whole width."""
    if not known.finite:
        return Histogram((), ())
    low, high = known.minimum, known.maximum
    if low == high:
        return Histogram((known.finite,), (low, high))
    exact = isinstance(low, int)
    if exact:
        width = (high - low) // bins + 1
        bins = int((high - low) // width + 1)
        edges = [min(low + index * width, high + 1) for index in range(bins + 1)]
    else:
        edges = [low * (1 - index / bins) + high * (index / bins) for index in range(bins + 1)]
    counts = np.zeros(bins, np.int64)
    for _, finite in _blocks(tensor):
        if exact:  # unsigned arithmetic wraps around to the true distance
            places = (finite.astype(np.uint64) - np.uint64(int(low) % 2**64)) // np.uint64(width)
        else:
            scale = max(abs(low), abs(high))
            fractions = np.divide(finite, scale, dtype=np.float64) - low / scale
            places = fractions * (bins / (high / scale - low / scale))
        counts += np.bincount(np.minimum(places.astype(np.intp), bins - 1), minlength=bins)
    return Histogram(tuple(counts.tolist()), tuple(edges))
