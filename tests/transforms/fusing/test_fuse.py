from pathlib import Path

import numpy as np
import pytest

import onnxsmith
from tests.support.expressions import Graph
from tests.support.fusing import fused, only, op_types, refused
from tests.support.models import assert_valid, parse, run
from tests.transforms.fusing.test_activations import SPELLINGS
from tests.transforms.fusing.test_attention import attend
from tests.transforms.fusing.test_norms import group_norm, rms, standardized
from tests.transforms.fusing.test_rotary import by_halves

ATTENTION = Path(__file__).parents[2] / "data/fusing/attention.onnxtxt"
# Each option's operator, and the opset that has it.
KINDS = {
    "hard_swish": ("HardSwish", 14),
    "layer_norm": ("LayerNormalization", 17),
    "mish": ("Mish", 18),
    "gelu": ("Gelu", 20),
    "group_norm": ("GroupNormalization", 21),
    "rms_norm": ("RMSNormalization", 23),
    "rotary_embedding": ("RotaryEmbedding", 23),
    "attention": ("Attention", 23),
    "swish": ("Swish", 24),
}
FUSED = {op_type for op_type, _ in KINDS.values()}


def every_kind(g):
    x = g.input("x", "B", 4, "S", 8)
    y = by_halves(g, rms(standardized(group_norm(g, x))), g.input("angles", "S", 4))
    for spellings in SPELLINGS.values():
        y = spellings[0](g, y)
    return attend(g, qkv=(y, y, x))


@pytest.mark.parametrize("option", KINDS)
def test_each_kind_can_be_switched_off(option):
    g = Graph(13)
    outcome = fused(g, every_kind(g), tolerance=1e-4, **{option: False})
    assert FUSED & set(op_types(outcome)) == FUSED - {KINDS[option][0]}


@pytest.mark.parametrize("limit", [14, 17, 20, 22, 23, 25])
def test_the_opset_is_raised_only_as_far_as_needed_and_allowed(limit):
    g = Graph(13)
    outcome = fused(g, every_kind(g), tolerance=1e-4, max_opset=limit)
    allowed = {op_type: opset for op_type, opset in KINDS.values() if opset <= limit}
    assert FUSED & set(op_types(outcome)) == set(allowed)
    assert outcome.model.opset() == (opset := max(allowed.values()))
    assert any(f"from 13 to {opset}" in note for note in outcome.report.notes)
    reasons = {f"{op} needs opset {since}" for op, since in KINDS.values() if op not in allowed}
    assert {reason for _, reason in outcome.report.kept} == reasons


def test_a_limit_does_not_lower_the_opset():
    g = Graph(18)
    x = g.input("x", "B", 8)
    assert "needs opset 23" in refused(g, rms(x), max_opset=13)
    assert fused(g, standardized(x), max_opset=13).model.opset() == 18


def test_the_rest_stays_and_the_fused_node_joins_its_module():
    g = Graph(20)
    y = g.Cast(SPELLINGS["Gelu"][0](g, g.Relu(g.Identity(g.input("x", "B", 8)))), to=1) + g.Sqrt(4)
    model = g.model(y)
    outcome = onnxsmith.fuse.run(model, {})
    old, new = list(model.graph.nodes), list(outcome.model.graph.nodes)
    assert new[:2] + new[3:] == old[:2] + old[-3:]
    assert only(outcome, "Gelu").name == "/block/Gelu"
    assert onnxsmith.fuse(outcome.model) is outcome.model


def test_subgraphs_and_functions():
    model = parse("""<ir_version: 8, opset_import: ["" : 14, "local" : 1]>
    g (float[2, 4] x, bool c) => (float[2, 4] y) <float three = {3}, float six = {6}, float z = {0}>
    {
        n = local.Norm(x)
        y = If(c) <then_branch = a () => (float[2, 4] t) {
            s = Add(n, three) k = Clip(s, z, six) m = Mul(n, k) t = Div(m, six)
        }, else_branch = b () => (float[2, 4] e) { g = Sigmoid(n) e = Mul(g, n) }>
    }
    <domain: "local", opset_import: ["" : 14]>
    Norm (x) => (y) {
        small = Constant<value = float {0.01}>() squares = Mul(x, x)
        mean = ReduceMean<axes = [-1]>(squares) sum = Add(mean, small) root = Sqrt(sum)
        y = Div(x, root)
    }""")
    outcome = onnxsmith.fuse.run(model, {})
    assert outcome.report.summary == "Fused 1 RMSNormalization, 1 HardSwish, 1 Swish"
    assert_valid(outcome.model)
    x = np.random.default_rng(0).normal(size=(2, 4)).astype(np.float32)
    for c in (np.array(True), np.array(False)):
        np.testing.assert_allclose(run(outcome.model, x=x, c=c), run(model, x=x, c=c), atol=1e-6)


def test_a_constant_that_a_caller_may_override_is_not_trusted():
    model = parse("""g (float[4] x, float alpha) => (float[4] y) <float alpha = {2}>
        { a = Mul(x, alpha) s = Sigmoid(a) y = Mul(x, s) }""")
    outcome = onnxsmith.fuse.run(model, {})
    assert outcome.model is model and "freeze-initializers" in outcome.report.notes[0]


def test_the_reshaping_into_heads_is_taken_in():
    model = onnxsmith.load(ATTENTION)
    result = onnxsmith.fuse(model)
    assert result.graph.nodes[-1].inputs[:3] == ("x", "x", "x")
    x = np.random.default_rng(0).normal(size=(2, 3, 8)).astype(np.float32)
    feeds = {"x": x, "mask": np.array([[1, 1, 0], [0, 0, 0]])}
    np.testing.assert_allclose(run(result, feeds), run(model, feeds), atol=1e-5)
