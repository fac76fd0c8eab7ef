"""Statistics that are accumulated in the worker, sample by sample, in constant memory.

`deviation.ErrorSums` is the one for two models. Values that are not numeric tensors are ignored.
"""

import math
from typing import Any

import numpy as np

from onnxsmith.model import Array, DType, dtype_of
from onnxsmith.model.dtypes import COMPLEX_PARTS


def _numbers(value: Any) -> Array | None:
    if not isinstance(value, np.ndarray) or not value.size:
        return None
    dtype = dtype_of(value.dtype)
    if dtype == DType.STRING or dtype in COMPLEX_PARTS:
        return None
    return value if dtype == DType.FLOAT else value.astype("f8" if value.itemsize > 2 else "f4")


class Last:
    """The value itself, of the last sample."""

    value: Any = None

    def add(self, value: Any) -> None:
        self.value = value


class Range:
    """The least and greatest finite element, and the root mean square."""

    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self.count = self.not_finite = 0
        self._squares = 0.0

    def add(self, value: Any) -> None:
        if (numbers := _numbers(value)) is None:
            return
        low, high = float(numbers.min()), float(numbers.max())
        if not math.isfinite(low) or not math.isfinite(high):
            self.not_finite += numbers.size
            numbers = numbers[np.isfinite(numbers)]
            self.not_finite -= numbers.size
            low, high = float(numbers.min(initial=np.inf)), float(numbers.max(initial=-np.inf))
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.count += numbers.size
        flat = numbers.reshape(-1)
        self._squares += float(np.einsum("i,i", flat, flat, dtype=np.float64))

    @property
    def largest(self) -> float:
        """The greatest finite magnitude."""
        return max(-self.low, self.high, 0.0)

    @property
    def rms(self) -> float:
        return math.sqrt(self._squares / self.count) if self.count else 0.0


class ChannelRanges:
    """The least, greatest and mean finite element at each index of an axis.

    All three are empty if the value lacks that axis, or its size differs between samples.
    """

    def __init__(self, axis: int) -> None:
        self.axis = axis
        self.low = self.high = self._sums = self._counts = np.zeros(0)
        self._started = False

    def add(self, value: Any) -> None:
        if (numbers := _numbers(value)) is None:
            return
        size = numbers.shape[self.axis] if -numbers.ndim <= self.axis < numbers.ndim else 0
        if not self._started or size != self.low.size:
            size = 0 if self._started else size
            self.low, self.high = np.full(size, np.inf), np.full(size, -np.inf)
            self._sums, self._counts, self._started = np.zeros(size), np.zeros(size), True
        if not size:
            return
        others = tuple(axis for axis in range(numbers.ndim) if axis != self.axis % numbers.ndim)
        finite = np.isfinite(numbers)
        where: Any = True if finite.all() else finite  # a mask is much slower
        self.low = np.minimum(self.low, numbers.min(others, initial=np.inf, where=where))
        self.high = np.maximum(self.high, numbers.max(others, initial=-np.inf, where=where))
        self._sums = self._sums + numbers.sum(others, np.float64, where=where)
        self._counts = self._counts + (numbers.size // size if where is True else where.sum(others))

    @property
    def mean(self) -> Array:
        return self._sums / np.maximum(self._counts, 1)


class Histogram:
    """Counts of the finite elements, in equal bins from `-limit` to `limit`.

    The limit is a power of two. When a sample exceeds it, it doubles and pairs of bins merge, so
    one pass is enough and no count is ever interpolated.
    """

    def __init__(self, bins: int = 4096) -> None:
        if bins < 4 or bins & (bins - 1):
            raise ValueError("the number of bins must be a power of two, at least 4")
        self.range = Range()
        self.limit = 0.0
        self.counts = np.zeros(bins, np.int64)

    def add(self, value: Any) -> None:
        if (numbers := _numbers(value)) is None:
            return
        before, bins = self.range.not_finite, self.counts.size
        self.range.add(numbers)
        if self.range.not_finite > before:
            numbers = numbers[np.isfinite(numbers)]
        if not self.range.largest:
            self.counts[bins // 2] += numbers.size
            return
        exponent = min(math.frexp(self.range.largest)[1], 1023)
        while 0 < self.limit < 2.0**exponent:
            self.counts = np.pad(self.counts.reshape(-1, 2).sum(1), bins // 4)
            self.limit *= 2
        self.limit = 2.0**exponent
        scaled = np.ldexp(numbers.reshape(-1), bins.bit_length() - 2 - exponent)
        indices = np.floor(scaled).astype(np.intp) + bins // 2
        self.counts += np.bincount(indices.clip(0, bins - 1, out=indices), minlength=bins)

    @property
    def edges(self) -> Array:
        return np.linspace(-1, 1, self.counts.size + 1) * self.limit
