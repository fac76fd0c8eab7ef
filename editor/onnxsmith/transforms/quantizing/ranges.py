"""Statistics of activations, and the methods that choose a clipping range from them."""

from typing import Any, Literal

import numpy as np

from onnxsmith.analysis.running import Histogram
from onnxsmith.model import Array
from onnxsmith.transforms.quantizing.form import Grid, QdqForm

Method = Literal["mse", "percentile", "minmax"]
_MOST_ELEMENTS = 1 << 18  # of one sample's value, in a histogram
_SHRINKS = np.geomspace(1, 0.05, 40)
# Clipping takes from the largest values, all in one direction, and new inputs reach further.
_CLIPPING_WEIGHT = 16
_WIDE_HEADROOM = 4  # at 16 bits, clipping one new input costs far more than two bits do


class ChannelStatistics:
    """The range, mean and variance at each index of an axis, which counts from the end.

    Elements below `floor` count as `floor`. If the axis changes size, all is one channel.
    """

    def __init__(self, axis: int, floor: float = -np.inf) -> None:
        self.axis, self.floor = axis, floor
        self.count = 0  # of each channel
        self.low = self.high = self._sums = self._squares = np.zeros(0)

    def add(self, value: Array) -> None:
        if not value.size:
            return
        axis = max(value.ndim + self.axis, 0)
        size = value.shape[axis] if value.ndim else 1
        if not self.count:
            self.low, self.high = np.full(size, np.inf), np.full(size, -np.inf)
            self._sums, self._squares = np.zeros(size), np.zeros(size)
        elif size != self.low.size:
            self.count *= self.low.size
            self.low, self.high = self.low.min(keepdims=True), self.high.max(keepdims=True)
            self._sums, self._squares = (a.sum(keepdims=True) for a in (self._sums, self._squares))
            axis, size = value.ndim, 1
        cube = value.reshape(int(np.prod(value.shape[:axis])), size, -1)
        with np.errstate(all="ignore"):
            self.low = np.minimum(self.low, np.maximum(cube.min((0, 2)), self.floor))
            self.high = np.maximum(self.high, np.maximum(cube.max((0, 2)), self.floor))
            self._sums += np.einsum("ijk->j", cube)
            self._squares += np.einsum("ijk,ijk->j", cube, cube)
        self.count += cube.size // size

    @property
    def magnitudes(self) -> Array:
        largest: Array = np.maximum(-self.low, self.high)
        return largest

    @property
    def mean(self) -> Array:
        return self._sums / self.count

    @property
    def variance(self) -> Array:
        variance: Array = np.maximum(self._squares / self.count - self.mean**2, 0)
        return variance


class ScaledHistogram(Histogram):
    """Of a value as it is quantized: raised to `floor`, then divided by `factors`."""

    def __init__(self, floor: float, factors: Array | None) -> None:
        super().__init__()
        self._floor, self._factors = floor, factors

    def add(self, value: Any) -> None:
        if not value.size:
            return
        if self._factors is not None:
            value = np.maximum(value, self._floor) / self._factors
        elif self._floor > -np.inf:
            value = np.maximum(value, self._floor)
        super().add(spread_elements(value, _MOST_ELEMENTS))


def spread_elements(array: Array, most: int) -> Array:
    """About `most` elements, at a stride that has no factor in common with any dimension."""
    step = -(-array.size // most) or 1
    while np.gcd(step, array.size or 1) > 1:
        step += 1
    return array.reshape(-1)[::step]


def choose_grid(
    histogram: Histogram, low: float, high: float, form: QdqForm, method: Method, percentile: float
) -> Grid:
    """`low` and `high` are the extremes that were seen."""
    filled = np.flatnonzero(histogram.counts)
    if method == "minmax" or not histogram.limit:
        return form.grid(low, high)
    if method == "mse" and form.bits > 8:
        return form.grid(low * _WIDE_HEADROOM, high * _WIDE_HEADROOM)
    edges, counts = histogram.edges, histogram.counts[filled]
    if method == "percentile":
        tail = counts.sum() * (1 - percentile / 100)
        first, last = (np.searchsorted(c.cumsum(), tail, "right") for c in (counts, counts[::-1]))
        below, above = edges[filled[first]], edges[filled[-1 - last] + 1]
        return form.grid(max(low, below), min(high, above))
    centres = (edges[filled] + edges[filled + 1]) / 2
    # Exact zeros, such as half of a Relu's results, have no error on any grid.
    rounded = counts[filled != histogram.counts.size // 2].sum()

    def error(bounds: tuple[float, float]) -> float:
        grid = form.grid(*bounds)
        clipped = centres - centres.clip(grid.low, grid.high)
        return float(rounded * grid.scale**2 / 12 + _CLIPPING_WEIGHT * (counts @ clipped**2))

    if form.symmetric:
        return form.grid(*min(((low * s, high * s) for s in _SHRINKS), key=error))
    high = min(((low, high * s) for s in _SHRINKS), key=error)[1]
    return form.grid(*min(((low * s, high) for s in _SHRINKS), key=error))
