import numpy as np
import pytest

from onnxsmith.transforms.quantizing.form import QdqForm
from onnxsmith.transforms.quantizing.ranges import (
    ChannelStatistics,
    ScaledHistogram,
    choose_grid,
    spread_elements,
)


def grid_of(values, method, percentile=99.0, **form):
    histogram = ScaledHistogram(-np.inf, None)
    for sample in np.split(values, 10):
        histogram.add(sample)
    return choose_grid(histogram, values.min(), values.max(), QdqForm(**form), method, percentile)


def squared_error(values, grid):
    return np.mean(
        (np.rint(values.clip(grid.low, grid.high) / grid.scale) * grid.scale - values) ** 2
    )


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_methods(symmetric):
    values = np.random.default_rng(0).laplace(size=1_000_000).astype("f4")
    whole, least, cut = (
        grid_of(values, m, symmetric=symmetric) for m in ("minmax", "mse", "percentile")
    )
    assert whole.low - whole.scale <= values.min() and values.max() <= whole.high + whole.scale
    assert squared_error(values, least) < 0.9 * squared_error(values, whole)
    assert (cut.low, cut.high) == pytest.approx(np.percentile(values, [1, 99]), rel=0.03)


@pytest.mark.parametrize("method", ["minmax", "mse", "percentile"])
@pytest.mark.parametrize("number", [0, 5, -5, 1e-40])
def test_a_constant_value_gets_a_usable_grid(method, number):
    values = np.full(100, number, "f4")
    grid = grid_of(values, method)
    assert 0 <= grid.zero_point <= 255
    assert squared_error(values, grid) < 1e-3


def test_channel_statistics_accumulate_and_survive_a_change_of_size():
    samples = np.random.default_rng(0).normal(size=(3, 2, 4, 5)).astype("f4")
    seen = ChannelStatistics(-2)
    for sample in samples:
        seen.add(sample)
    np.testing.assert_allclose(seen.variance, samples.var((0, 1, 3)), rtol=1e-4)
    np.testing.assert_array_equal(seen.low, samples.min((0, 1, 3)))
    seen.add(np.full((7, 1), 9, "f4"))
    assert (list(seen.low), list(seen.high), seen.count) == ([samples.min()], [9], samples.size + 7)


def test_thinning_reaches_every_channel():
    assert set(spread_elements(np.tile(np.arange(8), 1000), 1000)) == set(range(8))
