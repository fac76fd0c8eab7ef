import numpy as np
import pytest

from tests.support.expressions import Graph
from tests.support.fusing import fused, only, op_types, refused

EPSILON = 0.01  # large enough to show in the outputs


def mean(x, axes=(-1,), **attributes):
    g = x.graph
    if g.opset < 18:
        return g.ReduceMean(x, axes=axes, **attributes)
    return g.ReduceMean(x, list(axes), **attributes)


def standardized(x, axes=(-1,), variance_axes=None, power=2):
    centered = x - mean(x, axes)
    return centered / x.graph.Sqrt(mean(centered**power, variance_axes or axes) + EPSILON)


def rms(x, axes=(-1,)):
    return x * (1 / x.graph.Sqrt(mean(x**2, axes) + EPSILON))


def keras(g, x):
    average = mean(x)
    centered = x - average
    factor = g.Reciprocal(g.Sqrt(mean(centered * centered) + EPSILON)) * g.weight(8)
    return x * factor + (g.weight(8) - average * factor)


def flax(g, x):
    average, squares = (g.ReduceSum(each, [2], keepdims=0) * 0.125 for each in (x, x * x))
    variance = g.Unsqueeze(g.Max(0, squares - average * average), [2])
    factor = (variance + EPSILON) ** -0.5 * g.weight(1, 1, 8)
    return (x - g.Unsqueeze(average, [2])) * factor + g.weight(1, 1, 8)


def pooled(g, x):
    centered = x - g.GlobalAveragePool(x)
    return centered / g.Sqrt(g.GlobalAveragePool(centered * centered) + EPSILON)


def group_norm(g, x, grouping=(0, 2, -1), scale=1):
    ones, zeros = np.full(2, scale, np.float32), np.zeros(2, np.float32)
    normalized = g.InstanceNormalization(x.reshape(*grouping), ones, zeros, epsilon=EPSILON)
    return g.Reshape(normalized, g.Shape(x))


@pytest.mark.parametrize(
    ("op_type", "spelling"),
    [
        ("LayerNormalization", lambda g, x: standardized(x) * g.weight(8) + g.weight(8)),
        ("LayerNormalization", lambda g, x: standardized(x, (2,))),
        ("LayerNormalization", lambda g, x: standardized(x) + g.weight(8)),
        ("LayerNormalization", lambda g, x: g.weight(4, 8) * standardized(x, (1, 2))),
        ("LayerNormalization", keras),
        ("LayerNormalization", flax),
        ("LayerNormalization", pooled),
        ("RMSNormalization", lambda g, x: g.weight(8) * rms(x)),
        ("RMSNormalization", lambda g, x: x / g.Sqrt(EPSILON + mean(x * x))),
        ("GroupNormalization", lambda g, x: group_norm(g, x) * g.weight(4, 1) + g.weight(1, 4, 1)),
        ("GroupNormalization", lambda g, x: standardized(x.reshape(0, 2, 16)).reshape(0, 4, 8)),
    ],
)
def test_each_spelling_becomes_one_node(op_type, spelling):
    g = Graph(13)
    assert op_types(fused(g, spelling(g, g.input("x", "B", 4, 8)))) == [op_type]


@pytest.mark.parametrize(
    "spelling",
    [
        lambda g, x: standardized(x, (1,)),
        lambda g, x: rms(x, (1,)),
        lambda g, x: standardized(x, variance_axes=(1, 2)),
        lambda g, x: standardized(x, power=4),
        lambda g, x: x / (g.Sqrt(mean(x**2)) + EPSILON),
        lambda g, x: x * g.Sqrt(mean(x**2) + EPSILON),
        lambda g, x: x / g.Sqrt(mean(x**2) * (8 / 7) + EPSILON),
        lambda g, x: x / g.Sqrt(g.ReduceSum(x**2, [-1]) + EPSILON),
        lambda g, x: x / g.Sqrt(mean(x**2) + g.weight(8)),
        lambda g, x: x / g.Sqrt(mean(g.Relu(x) ** 2) + EPSILON),
        lambda g, x: x / g.Sqrt(mean(x**2, keepdims=0) + EPSILON),  # meets other elements
        lambda g, x: x / g.Sqrt(mean(x**2).reshape(8, 1, 8) + EPSILON),
        lambda g, x: group_norm(g, x, scale=2),
        lambda g, x: group_norm(g, x, grouping=(4, 2, -1)),
    ],
)
def test_near_misses_stay(spelling):
    g = Graph()
    refused(g, spelling(g, g.input("x", 8, 8, 8)))


def test_another_axis_is_reported():
    g = Graph()
    assert "other axes" in refused(g, standardized(g.input("x", "B", 4, 8), (1,)))


@pytest.mark.parametrize("spelling", [standardized, rms, lambda x: group_norm(x.graph, x)])
def test_a_shared_inner_value_is_reported(spelling):
    g = Graph()
    y = spelling(g.input("x", "B", 4, 8))
    assert "needed elsewhere" in refused(g, y, type(y)(g, g.nodes[1].output[0]))


@pytest.mark.parametrize(
    "factor",
    [lambda g: g.weight(4, 1), lambda g: g.weight(1, 1, 1, 8), lambda g: g.input("z", "B", 1, 8)],
)
def test_only_a_weight_for_each_feature_becomes_the_scale(factor):
    g = Graph()
    y = standardized(g.input("x", "B", 4, 8)) * factor(g)
    assert op_types(fused(g, y)) == ["LayerNormalization", "Mul"]


def test_a_scale_after_the_bias_stays():
    g = Graph()
    y = (standardized(g.input("x", "B", 8)) + g.weight(8)) * g.weight(8)
    assert op_types(fused(g, y)) == ["LayerNormalization", "Mul"]


def test_a_result_that_is_also_needed_unscaled_keeps_its_scale_outside():
    g = Graph()
    y = rms(g.input("x", "B", 8))
    assert op_types(fused(g, y, y * g.weight(8))) == ["RMSNormalization", "Mul"]


def test_casts_to_float32_and_back_are_taken_in():
    g = Graph()
    wide = g.Cast(g.input("x", "B", 8, dtype=np.float16), to=1)
    y = g.Cast(rms(wide), to=10) * np.linspace(1, 2, 8, dtype=np.float16)
    assert op_types(fused(g, y, tolerance=2e-3)) == ["RMSNormalization"]


def test_a_norm_that_was_there_is_left_alone():
    g = Graph()
    y = g.LayerNormalization(g.input("x", "B", 8), np.ones(8, np.float32)) * g.weight(8)
    outcome = fused(g, rms(y))
    assert op_types(outcome) == ["LayerNormalization", "Mul", "RMSNormalization"]
    assert only(outcome, "RMSNormalization").get("epsilon") == pytest.approx(EPSILON)
