"""Random values for one tensor, made block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from onnxsmith.analysis.tensor_statistics import Statistics
from onnxsmith.model import Array, DType, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.model.literals import value_range
from onnxsmith.model.tensor import BLOCK_ELEMENTS

Distribution = Literal["matched", "uniform", "fixed"]
_SAFE_IN_FLOAT32 = (1e-30, 1e30)


@dataclass(frozen=True)
class BoundedDistribution:
    """A normal distribution held within bounds or, with no deviation, a uniform one."""

    low: float
    high: float
    mean: float = 0.0
    deviation: float = 0.0


def matched_distribution(known: Statistics, distribution: Distribution) -> BoundedDistribution:
    if distribution == "uniform":
        return BoundedDistribution(known.minimum, known.maximum)
    return BoundedDistribution(known.minimum, known.maximum, known.mean, known.deviation)


def fixed_distribution(
    dtype: int, deviation: float, *, positive: bool, quantized: bool
) -> BoundedDistribution:
    """Depends on the dtype and on how the tensor is used, never on its values."""
    low, high = value_range(dtype)
    if dtype in INTEGERS:
        spread = min((high - low) / 8, 64)
        return BoundedDistribution(low, high, (low + high + 1) / 2 if low == 0 else 0, spread)
    if quantized or bit_width(dtype) < 8:  # its scale, not the tensor, sets the magnitude
        deviation = 1.0
    if positive or low > 0:
        return BoundedDistribution(max(low, 1 / 64), high, 1.0, deviation)
    return BoundedDistribution(low, high, 0.0, deviation)


def draw(
    target: BoundedDistribution,
    dtype: int,
    size: int,
    generator: np.random.Generator,
    done: Callable[[int], None],
) -> Iterator[Array]:
    """`done` is called with the size of each block."""
    magnitude = target.deviation + abs(target.mean) or max(abs(target.low), abs(target.high))
    wide = (
        dtype == DType.DOUBLE
        or (dtype in INTEGERS and bit_width(dtype) > 16)
        or not _SAFE_IN_FLOAT32[0] < magnitude < _SAFE_IN_FLOAT32[1]
    )
    work: Any = np.float64 if wide else np.float32
    for start in range(0, size, BLOCK_ELEMENTS):
        count = min(BLOCK_ELEMENTS, size - start)
        with np.errstate(over="ignore"):
            if target.deviation:
                values = _normal(target, count, work, generator)
            elif dtype in INTEGERS:
                kind = np.int64 if target.low < 0 else np.uint64
                values = generator.integers(
                    int(target.low), int(target.high), count, kind, endpoint=True
                )
            else:
                share = generator.random(count, work)
                values = np.clip(
                    target.low * (1 - share) + target.high * share, target.low, target.high
                )
        if dtype in INTEGERS and values.dtype.kind == "f":
            values = np.rint(values).astype(np.int64 if target.low < 0 else np.uint64)
        done(count)
        yield values.astype(numpy_dtype(dtype), copy=False)


def _normal(
    target: BoundedDistribution, count: int, work: Any, generator: np.random.Generator
) -> Array:
    values: Array = generator.standard_normal(count, work)
    values *= target.deviation
    values += target.mean
    # Clipped to just inside the bounds: the bounds themselves are two trained values.
    margin = min(target.deviation, target.high / 2 - target.low / 2) / 10
    for bound, sign, outside in (
        (target.low, 1, values <= target.low),
        (target.high, -1, values >= target.high),
    ):
        if beyond := np.count_nonzero(outside):
            values[outside] = bound + sign * margin * (1 - generator.random(beyond))
    return values
