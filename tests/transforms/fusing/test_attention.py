import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.transforms.fusing.masks import FLOAT16_NOTE, NAN_NOTE
from tests.support.expressions import Graph
from tests.support.fusing import SIZES, fused, only, op_types, refused
from tests.support.models import run
from tests.transforms.fusing.test_rotary import by_halves

LOWEST = float(np.finfo(np.float32).min)


def attend(g, change=lambda scores: scores, after=lambda weights: weights, qkv=None, axis=-1):
    q, k, v = qkv or (g.input(name, "B", 2, "S", 4) for name in "qkv")
    return after(g.Softmax(change(q @ k.transpose(0, 1, 3, 2)), axis=axis)) @ v


def keep(g):
    """True for the keys that are not padding. One row of the batch has none."""
    return g.input("mask", "B", 1, 1, "S", dtype=bool)


def padding(g, fill=LOWEST):
    return (1 - g.Cast(keep(g), to=1)) * fill


def nan_guard(weights):
    return weights.graph.Where(weights.graph.IsNaN(weights), 0, weights)


def positions(g, scores, axes):
    length = g.Gather(g.Shape(scores.graph.input("q", "B", 2, "S", 4)), np.int64(2))
    return g.Unsqueeze(g.Range(np.int64(0), length, np.int64(1)), axes)


def filled(g, number):
    size = g.input("q", "B", 2, "S", 4).size(2)
    value = numpy_helper.from_array(np.array([number], np.float32))
    return g.ConstantOfShape(g.Concat(size, size, axis=0), value=value)


def stored_triangle(g, start=0):
    size = g.input("q", "B", 2, "S", 4).size(2)
    ends = g.Concat(size + [start], size, axis=0)  # noqa: RUF005
    return g.Slice(np.tri(16, dtype=bool), [start, 0], ends, [0, 1])


@pytest.mark.parametrize(
    "change",
    [
        lambda g, s: s,
        lambda g, s: s / 2 + padding(g),
        lambda g, s: s * 0.3 + padding(g, -10000),
        lambda g, s: (s + padding(g)) * 0.5,
        lambda g, s: s - padding(g, 1e9),
        lambda g, s: s + g.Where(keep(g), 0, LOWEST),
        lambda g, s: g.Where(keep(g), s, LOWEST),
        lambda g, s: g.Where(g.Not(keep(g)), -10000, s * 50),
        lambda g, s: g.Where(keep(g), s + g.weight(2, 1, 1), -1e9),
        lambda g, s: g.Where(stored_triangle(g), s, LOWEST) + padding(g),
        lambda g, s: g.Max(s + padding(g) + g.Trilu(filled(g, LOWEST), np.int64(1)), LOWEST),
        lambda g, s: s + g.input("bias", 2, "S", "S") + padding(g),
        lambda g, s: s + g.input("bias", "S"),
        lambda g, s: s + g.input("bias", "B", 1, "S", 1),
        lambda g, s: g.Tanh(s / 3) * 2 + padding(g),
        lambda g, s: s * g.weight(2, 1, 1),
        lambda g, s: s * -0.5,
        lambda g, s: s - g.ReduceMax(s, [-1]),
    ],
)
def test_masks_and_scales_keep_their_effect_even_on_fully_masked_rows(change):
    g = Graph()
    outcome = fused(g, attend(g, lambda scores: change(g, scores)), tolerance=1e-4)
    assert only(outcome, "Attention") and not {"MatMul", "Softmax"} & set(op_types(outcome))
    # Only a float input could hold -inf.
    assert (NAN_NOTE in outcome.report.notes) == ("bias" in g.inputs)


def test_the_reference_evaluator_agrees():
    g = Graph()
    model, feeds = g.model(attend(g, lambda s: s + padding(g))), g.feeds(**SIZES[1])
    (result,) = ReferenceEvaluator(onnxsmith.fuse(model).to_proto()).run(None, feeds)
    np.testing.assert_allclose(result, run(model, feeds)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("is_causal", "change"),
    [
        (1, lambda g, s: g.Where(stored_triangle(g), s, -np.inf)),
        (1, lambda g, s: s + g.Trilu(filled(g, -1e9), np.int64(1))),
        (1, lambda g, s: g.Where(g.Equal(g.Trilu(filled(g, 1), upper=0), 0), LOWEST, s)),
        (1, lambda g, s: g.Where(g.Greater(positions(g, s, [0]), positions(g, s, [1])), -1e4, s)),
        (0, lambda g, s: g.Where(g.Less(positions(g, s, [0]), positions(g, s, [1])), s, LOWEST)),
        (0, lambda g, s: g.Where(g.Less(positions(g, s, [0]), positions(g, s, [1])), LOWEST, s)),
        (0, lambda g, s: g.Where(stored_triangle(g, start=1), s, -np.inf)),
        (0, lambda g, s: s + g.Trilu(filled(g, -1e9), np.int64(2))),
        (0, lambda g, s: s + g.Trilu(filled(g, -3), np.int64(1))),
    ],
)
def test_only_a_causal_mask_becomes_is_causal(is_causal, change):
    g = Graph()
    node = only(fused(g, attend(g, lambda scores: change(g, scores))), "Attention")
    assert (node.get("is_causal", 0), len(node.inputs)) == (is_causal, 4 - is_causal)


@pytest.mark.parametrize(("rows", "is_causal"), [(3, 1), (1, None)])
def test_a_triangle_with_more_keys_than_queries(rows, is_causal):
    g = Graph()
    qkv = g.input("q", "B", 2, 3, 4), g.input("k", "B", 2, 6, 4), g.input("v", "B", 2, 6, 4)
    y = attend(g, lambda s: g.Where(np.tri(rows, 6, dtype=bool), s, -np.inf), qkv=qkv)
    assert only(fused(g, y), "Attention").get("is_causal") == is_causal


def test_a_mask_that_masks_nothing_goes():
    g = Graph()
    y = attend(g, lambda s: s / 2 + g.Where(g.Equal(filled(g, 1), 1), 0, LOWEST), nan_guard)
    outcome = fused(g, y)
    assert op_types(outcome) == ["Attention"] and not only(outcome, "Attention").attributes


@pytest.mark.parametrize("fill", [-np.inf, LOWEST])
def test_a_nan_guard_goes(fill):
    g = Graph()
    outcome = fused(g, attend(g, lambda s: s + g.Where(keep(g), 0, fill), nan_guard))
    assert "IsNaN" not in op_types(outcome) and NAN_NOTE not in outcome.report.notes


def test_zeroing_the_masked_weights_goes():
    g = Graph()
    masked = g.Not(keep(g))
    y = attend(g, lambda s: g.Where(masked, LOWEST, s), lambda w: g.Where(masked, 0, w))
    assert op_types(fused(g, y)).count("Where") == 1


def test_what_fully_masked_rows_lose_is_said():
    g = Graph()
    model = g.model(attend(g, lambda s: g.Where(keep(g), s, -np.inf)))
    assert NAN_NOTE in onnxsmith.fuse.run(model, {}).report.notes
    g = Graph(dtype=np.float16)
    model = g.model(attend(g, lambda s: g.Where(keep(g), s, -65504)))
    assert FLOAT16_NOTE in onnxsmith.fuse.run(model, {}).report.notes


@pytest.mark.parametrize(
    ("reason", "spelling"),
    [
        ("", lambda g: attend(g, axis=2)),
        ("", lambda g: attend(g, g.Relu)),
        ("", lambda g: attend(g, after=lambda w: w * 2)),
        ("", lambda g: attend(g, after=lambda w: g.Where(g.IsNaN(w), 1, w))),
        ("masked again", lambda g: attend(g, after=lambda w: g.Where(keep(g), 0, w))),
        ("by -5", lambda g: attend(g, lambda s: g.Where(keep(g), s, -5))),
        ("by 0", lambda g: attend(g, lambda s: g.Max(s, 0))),
        (
            "by -10000",
            lambda g: attend(g, lambda s: g.Where(stored_triangle(g), s, -1e4) + padding(g, -1e4)),
        ),
        ("the Tanh", lambda g: attend(g, lambda s: g.Tanh(s + padding(g)))),
        ("the Mul", lambda g: attend(g, lambda s: s * g.input("factor", "S"))),
        ("more axes", lambda g: attend(g, lambda s: s + g.weight(2, 1, 1, 1, 1))),
        ("needed elsewhere", lambda g: attend(g, lambda s: s + g.Relu(s))),
        ("reshaped", lambda g: attend(g, lambda s: s.reshape(0, 1, -1, 1), lambda w: w)),
        (
            "broadcasts",
            lambda g: attend(g, qkv=[g.input("q", 1, 2, 3, 4), *[g.input("k", "B", 2, 3, 4)] * 2]),
        ),
    ],
)
def test_near_misses_stay(reason, spelling):
    g = Graph()
    assert reason in refused(g, spelling(g))


def test_weights_that_are_an_output_are_reported():
    g, weights = Graph(), []
    y = attend(g, after=lambda w: weights.append(w) or w)
    assert "needed elsewhere" in refused(g, y, *weights)


def heads(g, x, count):
    return (x @ g.weight(8, 4 * count)).reshape(0, 0, count, 4).transpose(0, 2, 1, 3)


def repeated(g, x, axis=2):
    wide = g.Expand(g.Unsqueeze(x, [axis]), [1, 1, 2, 1, 1] if axis == 2 else [1, 2, 1, 1, 1])
    return g.Reshape(wide, g.Concat(x.size(0), [4], x.size(2), [4], axis=0))


def test_a_decoder_layer_with_grouped_heads_and_a_cache():
    g = Graph(14)
    x, angles = g.input("x", "B", "S", 8), g.Unsqueeze(g.input("angles", "B", "S", 2), [1])
    q, k = (by_halves(g, heads(g, x, count), angles, half=2) for count in (4, 2))
    keys = g.Concat(g.input("past_k", "B", 2, "P", 4), k, axis=2)
    values = g.Concat(g.input("past_v", "B", 2, "P", 4), heads(g, x, 2), axis=-2)
    wide = repeated(g, keys)
    mask = g.Slice(g.input("mask", "B", 1, 1, "T", dtype=bool), [0], wide.size(2), [3])
    y = attend(g, lambda s: g.Where(mask, s / 2, LOWEST), qkv=(q, wide, repeated(g, values)))
    outcome = fused(g, y.transpose(0, 2, 1, 3).reshape(0, 0, 16), keys, values)
    node = only(outcome, "Attention")
    assert node.inputs[4:] == ("past_k", "past_v") and node.outputs[1:] == (keys.name, values.name)
    assert (node.get("q_num_heads"), node.get("kv_num_heads")) == (4, 2)
    assert not {"Transpose", "Reshape"} & set(op_types(outcome))


def test_a_cache_stays_outside_a_causal_attention():
    g = Graph()
    k, v = (g.input(name, "B", 2, 3, 4) for name in "kv")
    keys, values = (g.Concat(g.input(f"past_{x.name}", "B", 2, 2, 4), x, axis=2) for x in (k, v))
    y = attend(g, lambda s: g.Where(np.tri(3, 5, dtype=bool), s, -1e9), qkv=(k, keys, values))
    assert op_types(fused(g, y, keys, values)) == ["Concat", "Concat", "Attention"]


def test_heads_that_are_repeated_in_another_order_stay_repeated():
    g = Graph()
    x = g.input("x", "B", "S", 8)
    k = repeated(g, heads(g, x, 2), axis=1)
    assert "Expand" in op_types(fused(g, attend(g, qkv=(heads(g, x, 4), k, k))))


def test_values_whose_width_onnx_cannot_infer_keep_their_heads():
    g = Graph()
    x = g.input("x", "B", "S", 16)
    q = g.Slice(x, [0], x.size(2) / [2], [2]).reshape(0, 0, 2, 4).transpose(0, 2, 1, 3)
    y = attend(g, qkv=(q, q, q)).transpose(0, 2, 1, 3).reshape(0, 0, 8) @ g.weight(8, 8)
    assert only(fused(g, y), "Attention").get("q_num_heads") is None


def test_keys_that_are_transposed_as_the_dynamo_exporter_does():
    g = Graph()
    q, k, v = (g.input(name, "B", 2, 3, 4) for name in "qkv")
    keys = k.reshape(-1, 3, 4).transpose(0, 2, 1).reshape(-1, 2, 4, 3)
    y = g.Softmax((q * 0.5**0.5) @ (keys * 0.5**0.5)) @ v
    assert op_types(fused(g, y)) == ["Attention"]


@pytest.mark.parametrize(
    ("shape", "first", "second", "is_attention"),
    [
        (("B", "S", 4), "b i d, b j d -> b i j", "bij,bjd->bid", True),
        (("B", "S", 2, 4), "aecd,abcd->acbe", "acbe,aecd->abcd", True),
        (("B", "S", 2, 4), "...qhd,...khd->...hqk", "...hqk,...khd->...qhd", True),
        (("B", "S", 4), "bid,bjd->bij", "bji,bjd->bid", False),
        (("B", "S", 4), "bid,bje->bij", "bij,bjd->bid", False),
    ],
)
def test_einsum(shape, first, second, is_attention):
    g = Graph()
    q, k, v = (g.input(name, *shape) for name in "qkv")
    scores = g.Einsum(q * 0.3, k, equation=first) + g.input("bias", "S")
    y = g.Einsum(g.Softmax(scores), v, equation=second)
    assert ("Attention" in op_types(fused(g, y))) == is_attention


def test_a_decomposed_softmax():
    g = Graph()
    q, k, v = (g.input(name, "B", 2, "S", 4) for name in "qkv")
    scores = q @ k.transpose(0, 1, 3, 2)
    powers = g.Exp(scores - g.ReduceMax(scores, [3]))
    assert op_types(fused(g, (powers / g.ReduceSum(powers, [3])) @ v)) == ["Attention"]


@pytest.mark.parametrize("is_computed", [False, True])
def test_one_head_in_three_dimensions(is_computed):
    g = Graph()
    q, k, v = (g.input(name, "B", "S", 4) for name in "qkv")
    scores = g.Where(g.input("mask", "B", 1, "S", dtype=bool), q @ k.transpose(0, 2, 1), LOWEST)
    assert only(fused(g, g.Softmax(scores) @ (g.Relu(v) if is_computed else v)), "Attention")


def test_heads_that_are_folded_into_the_batch():
    g = Graph()
    inputs = [g.input(name, "B", 2, "S", 4) for name in "qkv"]
    batch, length = inputs[0].size(0), inputs[0].size(2)
    q, k, v = (g.Reshape(x, g.Concat([-1], length, [4], axis=0)) for x in inputs)
    scores = q @ k.transpose(0, 2, 1) + g.Tile(g.weight(2, 1, 1), g.Concat(batch, [1, 1], axis=0))
    scores = g.Reshape(scores, g.Concat(batch, [2], length, length, axis=0)) + padding(g)
    y = g.Softmax(g.Reshape(scores, g.Concat(batch * [2], length, length, axis=0))) @ v
    assert only(fused(g, y), "Attention").inputs[:3] == ("q", "k", "v")


def test_a_mask_for_each_window():
    g = Graph()
    x = g.input("x", "B", 2, 2, 3, 4).reshape(-1, 2, 3, 4)

    def masked(scores):
        return (scores.reshape(-1, 2, 2, 3, 3) + g.weight(1, 2, 1, 3, 3)).reshape(-1, 2, 3, 3)

    assert only(fused(g, attend(g, masked, qkv=(x, x, x))), "Attention")


def test_a_softmax_in_float32():
    g = Graph(dtype=np.float16)
    y = attend(g, lambda s: g.Cast(s, to=1), lambda w: g.Cast(w, to=10))
    assert only(fused(g, y, tolerance=3e-3), "Attention").get("softmax_precision") == 1


def test_layers_share_their_mask():
    g = Graph()
    mask, x = padding(g), g.input("x", "B", 2, "S", 4)
    for _ in range(3):
        x = attend(g, lambda s: s / 2 + mask, qkv=(x, x, x))
    nodes = [node for node in fused(g, x).model.graph.nodes if node.op_type == "Attention"]
    assert len(nodes) == 3 and len({node.input(3) for node in nodes}) == 1
