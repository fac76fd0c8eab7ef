import numpy as np
import pytest

from tests.support.expressions import Graph
from tests.support.fusing import fused, only, op_types, refused


def by_halves(g, x, angles, half=4, sign=-1):
    both = g.Concat(angles, angles, axis=-1)
    parts = (-x.cut(half), x.cut(0, half)) if sign < 0 else (x.cut(half), -x.cut(0, half))
    return x * g.Cos(both) + g.Concat(*parts, axis=-1) * g.Sin(both)


def stacked(g, a, b):
    return g.Concat(g.Unsqueeze(a, [-1]), g.Unsqueeze(b, [-1]), axis=-1).reshape(0, 0, 0, 8)


def interleaved(g, x, angles):
    twice = g.Tile(g.Unsqueeze(angles, [-1]), [1, 1, 1, 1, 2]).reshape(0, 0, 0, 8)
    return x * g.Cos(twice) + stacked(g, -x.cut(1, step=2), x.cut(0, step=2)) * g.Sin(twice)


def complex_halves(g, x, angles):
    (a, b), cos, sin = g.Split(x, [4, 4], axis=-1, results=2), g.Cos(angles), g.Sin(angles)
    return g.Concat(a * cos - b * sin, b * cos + a * sin, axis=-1)


def complex_pairs(g, x, angles):
    a, b, cos, sin = x.cut(0, step=2), x.cut(1, step=2), g.Cos(angles), g.Sin(angles)
    return stacked(g, a * cos - b * sin, a * sin + b * cos)


@pytest.mark.parametrize("spelling", [by_halves, interleaved, complex_halves, complex_pairs])
@pytest.mark.parametrize(
    ("heads", "angles"), [(("B", 2, "S", 8), ("B", 1, "S", 4)), (("B", "S", 2, 8), (1, "S", 1, 4))]
)
def test_each_spelling_is_fused_in_both_layouts(spelling, heads, angles):
    g = Graph()
    outcome = fused(g, spelling(g, g.input("x", *heads), g.input("angles", *angles)))
    assert only(outcome, "RotaryEmbedding") and "Mul" not in op_types(outcome)


@pytest.mark.parametrize(
    ("heads", "angles"), [(("B", 2, "S", 8), ("S", 4)), (("B", "S", 2, 8), ("S", 1, 4))]
)
def test_angles_of_a_lower_rank_are_expanded(heads, angles):
    g = Graph()
    y = by_halves(g, g.input("x", *heads), g.input("angles", *angles))
    assert only(fused(g, y), "RotaryEmbedding")


def test_part_of_a_head():
    g = Graph()
    x = g.input("x", "B", 2, "S", 12)
    y = g.Concat(by_halves(g, x.cut(0, 8), g.input("angles", "S", 4)), x.cut(8), axis=-1)
    assert only(fused(g, y), "RotaryEmbedding").get("rotary_embedding_dim") == 8


def test_another_part_is_not_taken_for_the_rest():
    g = Graph()
    x = g.input("x", "B", 2, "S", 12)
    y = g.Concat(by_halves(g, x.cut(0, 8), g.input("angles", "S", 4)), x.cut(7, 11), axis=-1)
    assert only(fused(g, y), "RotaryEmbedding").get("rotary_embedding_dim") is None


@pytest.mark.parametrize("is_repeated", [True, False])
def test_a_stored_table_must_hold_each_angle_twice(is_repeated):
    g = Graph()
    x, table = g.input("x", "B", 2, "S", 8), np.arange(128, dtype=np.float32).reshape(16, 8)
    table = np.tile(table[:, :4], 2) if is_repeated else table
    cos, sin = (g.Slice(f(table), [0], x.size(2), [0]) for f in (np.cos, np.sin))
    y = x * cos + g.Concat(-x.cut(4), x.cut(0, 4), axis=-1) * sin
    if is_repeated:
        assert only(fused(g, y), "RotaryEmbedding")
    else:
        assert "not known to be equal" in refused(g, y)


@pytest.mark.parametrize(
    ("options", "angles"),
    [({"half": 3}, ("S", 4)), ({"sign": 1}, ("S", 4)), ({}, (2, "S", 4)), ({}, (2, 1, 1, "S", 4))],
)
def test_near_misses_stay(options, angles):
    g = Graph()
    refused(g, by_halves(g, g.input("x", "B", 2, "S", 8), g.input("angles", *angles), **options))


def test_a_shared_inner_value_is_reported():
    g = Graph()
    y = by_halves(g, g.input("x", "B", 2, "S", 8), g.input("angles", "S", 4))
    assert "needed elsewhere" in refused(g, y, type(y)(g, g.nodes[-2].output[0]))
