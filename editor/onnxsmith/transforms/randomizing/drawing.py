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
class Law:
    """A normal distribution held within bounds or, with no deviation, a uniform one."""

    low: float
    high: float
    mean: float = 0.0
    deviation: float = 0.0


def law_like(known: Statistics, distribution: Distribution) -> Law:
    if distribution == "uniform":
        return Law(known.minimum, known.maximum)
    return Law(known.minimum, known.maximum, known.mean, known.deviation)


def fixed_law(dtype: int, deviation: float, *, positive: bool, quantized: bool) -> Law:
    """Depends on the dtype and on how the tensor is used, never on its values."""
    low, high = value_range(dtype)
    if dtype in INTEGERS:
        spread = min((high - low) / 8, 64)
        return Law(low, high, (low + high + 1) / 2 if low == 0 else 0, spread)
    if quantized or bit_width(dtype) < 8:  # its scale, not the tensor, sets the magnitude
        deviation = 1.0
    if positive or low > 0:
        return Law(max(low, 1 / 64), high, 1.0, deviation)
    return Law(low, high, 0.0, deviation)


def draw(
    law: Law, dtype: int, size: int, generator: np.random.Generator, done: Callable[[int], None]
) -> Iterator[Array]:
    """`done` hears the size of each block."""
    magnitude = law.deviation + abs(law.mean) or max(abs(law.low), abs(law.high))
    wide = (
        dtype == DType.DOUBLE
        or (dtype in INTEGERS and bit_width(dtype) > 16)
        or not _SAFE_IN_FLOAT32[0] < magnitude < _SAFE_IN_FLOAT32[1]
    )
    work: Any = np.float64 if wide else np.float32
    for start in range(0, size, BLOCK_ELEMENTS):
        count = min(BLOCK_ELEMENTS, size - start)
        with np.errstate(over="ignore"):
            if law.deviation:
                values = _normal(law, count, work, generator)
            elif dtype in INTEGERS:
                kind = np.int64 if law.low < 0 else np.uint64
                values = generator.integers(int(law.low), int(law.high), count, kind, endpoint=True)
            else:
                share = generator.random(count, work)
                values = np.clip(law.low * (1 - share) + law.high * share, law.low, law.high)
        if dtype in INTEGERS and values.dtype.kind == "f":
            values = np.rint(values).astype(np.int64 if law.low < 0 else np.uint64)
        done(count)
        yield values.astype(numpy_dtype(dtype), copy=False)


def _normal(law: Law, count: int, work: Any, generator: np.random.Generator) -> Array:
    values: Array = generator.standard_normal(count, work)
    values *= law.deviation
    values += law.mean
    # Clipped to just inside the bounds: the bounds themselves are two trained values.
    margin = min(law.deviation, law.high / 2 - law.low / 2) / 10
    for bound, sign, outside in (
        (law.low, 1, values <= law.low),
        (law.high, -1, values >= law.high),
    ):
        if beyond := np.count_nonzero(outside):
            values[outside] = bound + sign * margin * (1 - generator.random(beyond))
    return values
