import math

import numpy as np
import pytest

import onnxsmith
from onnxsmith.analysis.deviation import Tolerance, deviation, deviation_of_blocks
from onnxsmith.analysis.running import RunFailed
from tests.support.models import corpus, floats, parse
from tests.support.proof import CHAIN, NOISY, OUT_OF_RANGE


def compare(text, old, new, inputs=None, **options):
    assert old in text
    return onnxsmith.compare(parse(text), parse(text.replace(old, new)), inputs, **options)


def test_errors_match_their_definitions():
    chance = np.random.default_rng(0)
    for scale in (1e-150, 1, 1e200):
        a, b = chance.normal(size=(2, 50))
        found = deviation_of_blocks(
            [(a[:7] * scale, b[:7] * scale), (a[7:] * scale, b[7:] * scale)]
        )
        assert found.absolute == pytest.approx(abs(b - a).max() * scale)
        assert found.relative == pytest.approx(abs((b - a) / a).max())
        assert found.cosine == pytest.approx(1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b))
        assert found.overall == pytest.approx(np.linalg.norm(b - a) / np.linalg.norm(a))


def test_the_verdict_is_numpys_allclose():
    chance = np.random.default_rng(1)
    a = chance.normal(size=500)
    b = a + chance.normal(size=500) * 1e-3
    outside = deviation(a, b, Tolerance(1e-4, 1e-3)).outside
    assert 0 < outside == (~np.isclose(b, a, rtol=1e-3, atol=1e-4)).sum() < 500


@pytest.mark.parametrize(
    ("a", "b", "agrees"),
    [
        (floats(np.nan, np.inf, 1), floats(np.nan, np.inf, 1), True),
        (floats(1, 1), floats(np.nan, 1), False),
        (floats(np.inf), floats(-np.inf), False),
        (np.array([30000]), np.array([30001]), False),  # a token id is right or wrong
        (np.array([2**62]), np.array([2**62 + 1]), False),
        (np.array([0], np.uint8), np.array([255], np.uint8), False),
        (floats(1, 1), floats(1, 1)[None], False),
        (floats(0.5), np.array([0.5], np.float16), True),
        (np.array(["a"], object), np.array(["b"], object), False),
        ([{1: 0.5}], [{1: 0.5}], True),
        ([{1: 0.5}], [{2: 0.5}], False),
        ([floats(1)], [], False),
        (None, floats(1), False),
    ],
)
def test_awkward_values(a, b, agrees):
    assert deviation(a, b, Tolerance()).agrees is agrees


def test_a_cosine_tolerance_does_not_accept_another_scale():
    loose = Tolerance(cosine=0.01)
    assert deviation(floats(0.5), floats(0.52), loose).agrees
    assert not deviation(floats(0.1), floats(0.9), loose).agrees
    assert not deviation(floats(1, 2), floats(127, 254), loose).agrees


def test_agreeing_below_the_absolute_tolerance_is_pointed_out():
    result = compare(CHAIN, "Neg", "Abs", {"x": "1e-7"})
    assert result.same and "proves little" in result.notes[0]
    assert not compare(CHAIN, "Neg", "Neg", {"x": "1"}).notes


def test_a_cosine_tolerance_accepts_floats_only():
    loose = Tolerance(cosine=0.01)
    assert deviation(floats(1, 2), floats(1.1, 2), loose).agrees
    assert not deviation(floats(1, 2), floats(2, 1), loose).agrees
    assert not deviation(np.array([100, 200]), np.array([101, 200]), loose).agrees
    with pytest.raises(onnxsmith.Error, match="0 or more"):
        Tolerance(math.nan)


@pytest.mark.parametrize("name", ["mlp", "loop", "ml_tree_zipmap", "sequence_and_optional"])
def test_a_model_agrees_with_itself(name):
    assert onnxsmith.compare(corpus(name), corpus(name)).summary == "The outputs are identical."


def test_a_changed_weight_is_blamed_on_its_reader():
    result = compare(CHAIN, "{2, 3, 4}", "{2, 3, 5}", {"x": "1"})
    assert not result.same and result.outputs[0].deviation.absolute == 1
    assert result.divergence.first.node.name == "scale"
    assert compare(CHAIN, "{2, 3, 4}", "{2, 3, 5}", {"x": "1"}, rtol=0.3).same


def test_a_small_change_is_traced_back_from_where_it_grows():
    text = """g (float[1] x) => (float[1] y) <float w = {1.0}, float k = {20.0}> {
      same = Abs(x) [cause] a = Mul(same, w) b = Mul(a, k) [effect] y = Exp(b) }"""
    found = compare(text, "{1.0}", "{1.0002}", {"x": "1"}).divergence
    assert (found.first.node.name, found.first_outside.node.name) == ("cause", "effect")


def test_a_difference_that_dies_out_is_not_blamed():
    text = """g (float[2] x) => (float[2] y) <float a = {-1.0}, float b = {2.0}> {
      hidden = Mul(x, a) zero = Relu(hidden) [cause] y = Add(zero, b) }"""
    other = text.replace("-1.0", "-5.0").replace("2.0", "3.0")
    result = onnxsmith.compare(parse(text), parse(other), {"x": "1"})
    assert result.divergence.first.node.name == "cause"


def test_the_node_is_found_although_every_name_differs():
    other = """g (float[N, 3] image) => (float[N, 3] out) <float[3] k = {2, 3, 4}> {
      t0 = Mul(image, k) t1 = LeakyRelu<alpha = 0.5>(t0) out = Neg(t1) }"""
    result = onnxsmith.compare(parse(CHAIN), parse(other), {"x": "-1"})
    assert result.outputs[0].name == "y → out"
    assert result.divergence.first.node.op_type == "LeakyRelu"


def test_an_inserted_node_is_named_with_its_reader():
    new = "[extra] shifted = Sigmoid(positive) [flip] y = Neg(shifted)"
    first = compare(CHAIN, "[flip] y = Neg(positive)", new).divergence.first
    assert first.node.name == "flip" and "reads the new Sigmoid node “extra”" in str(first)


def test_the_node_is_found_inside_a_loop_and_inside_a_function():
    text = """
    <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    g (float[2] x) => (float[2] y) <int64 n = {3}, bool go = {1}> {
      y = Loop(n, go, x) <body = turn (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
        d = Identity(c)
        [late] u = Abs(s)
        [leak] v = Elu<alpha = 1.0>(x)
        w = Add(u, v)
        t = local.Step(w)
      }>
    }
    <domain: "local", opset_import: ["" : 18]>
    Step (a) => (b) { m = Neg(a) [inner] b = Selu<gamma = 2.0>(m) }"""
    assert compare(text, "1.0", "3.0", {"x": "-1"}).divergence.first.node.name == "leak"
    assert compare(text, "2.0", "3.0", {"x": "-1"}).divergence.first.node.name == "inner"


def test_a_value_is_compared_with_its_namesake_and_not_with_its_quantized_form():
    new = """[scale] codes = Mul(x, fine) ten = Constant<value_float = 10.0>()
      scaled = Div(codes, ten)"""
    other = CHAIN.replace("[scale] scaled = Mul(x, w)", new).replace("Neg", "Abs")
    other = other.replace("w = {2, 3, 4}", "fine = {20, 30, 40}")
    result = onnxsmith.compare(parse(CHAIN), parse(other), {"x": "1"})
    assert result.divergence.first.node.name == "flip"


def test_a_model_that_amplifies_the_optimizers_rounding_is_compared_without_it():
    # The optimizer folds the Mul into the Conv's weight, which rounds otherwise.
    text = """g (float[1, 1, 500] x) => (float[1, 1, 500] y)
      <float[1, 1, 1] w = {0.3}, float k = {700001.0}> {
      c = Conv(x, w) m = Mul(c, k) y = Sin(m) }"""
    unfused = (
        "f = Flatten<axis = 0>(c) m = Mul(f, k) s = Sin(m) size = Shape(x) y = Reshape(s, size)"
    )
    result = compare(text, "m = Mul(c, k) y = Sin(m)", unfused)
    assert result.same and "optimizations alone" in result.notes[0]
    assert not compare(text, "Sin", "Cos").same


def test_a_fixed_dimension_of_either_model_decides_an_open_one():
    fixed, opened = parse(CHAIN.replace("N", "5", 2)), parse(CHAIN)
    for pair in ((fixed, opened), (opened, fixed)):
        assert onnxsmith.compare(*pair).outputs[0].type == "float32[5, 3]"
    with pytest.raises(onnxsmith.Error, match="cannot take the same inputs"):
        onnxsmith.compare(fixed, parse(CHAIN.replace("N", "4", 2)))


def test_an_output_that_one_model_lacks_is_a_difference():
    result = compare(CHAIN, "(float[N, 3] y)", "(float[N, 3] y, float[N, 3] scaled)")
    assert [pair.verdict for pair in result.outputs] == [
        "identical",
        "differs: only in the second model",
    ]


def test_random_operators_are_named_and_only_excuse_what_they_reach():
    itself = onnxsmith.compare(parse(NOISY), parse(NOISY))
    assert itself.same and "RandomNormalLike" in itself.notes[0]
    reseeded = compare(NOISY, "Like(x)", "Like<seed = 5.0>(x)")
    assert reseeded.meaningless and "meaningless" in reseeded.summary
    broken = compare(NOISY, "Neg", "Abs")
    assert not broken.same and not broken.meaningless


def test_agreeing_on_nan_is_pointed_out():
    model = parse("g (float[2] x) => (float[2] y) { y = Log(x) }")
    assert "Both models give NaN" in onnxsmith.compare(model, model, {"x": "-1"}).notes[0]


def test_a_failure_says_which_model_does_not_run():
    broken = parse(OUT_OF_RANGE)
    with pytest.raises(RunFailed, match="Cannot run the second model") as caught:
        onnxsmith.compare(parse(OUT_OF_RANGE.replace("99", "0")), broken)
    assert caught.value.model is broken
