"""The constants that control the computation stay, and the report says why."""

import numpy as np
import pytest

from onnxsmith.transforms.randomizing.randomize import randomize
from tests.support.models import corpus, floats, parse, run

X = floats([[[1, -2], [3, -4]]])


def model_of(constant, body, more=""):
    header = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
    return parse(f"{header} g (float[1,1,2,2] x) => (y) <{constant}> {{ {body} }} {more}")


SCALES = "float[4] k = {1, 1, 2, 3}"
EXPONENTS = "float[2] k = {2, 3}"
CONTROLS = [
    (SCALES, "y = Resize(x, , k)", "Resize scales"),
    (SCALES, "a = Identity(k)  b = Cast<to = 1>(a)  y = Resize(x, , b)", "Resize scales"),
    (
        "float[2] k = {2, 3}, float[2] one = {1, 1}",
        "s = Concat<axis = 0>(one, k)  y = Resize(x, , s)",
        "Resize scales",
    ),
    (EXPONENTS, "y = Pow(x, k)", "Pow exponent"),
    (f"{EXPONENTS}, int64[1] z = {{0}}", "e = Unsqueeze(k, z)  y = Pow(x, e)", "Pow exponent"),
    ("float[2] k = {1, 4}", "s = Cast<to = 7>(k)  y = Reshape(x, s)", "cast to an integer"),
    (
        "float[4] k = {1, 1, 2, 3}",
        "s = Shape(x) f = Cast<to = 1>(s) m = Mul(f, k) n = Cast<to = 7>(m) y = Resize(x, , , n)",
        "cast to an integer",
    ),
    ("float[2] k = {0, -inf}", "y = Add(x, k)", "infinity"),
    ("float[2] k = {0, -10000}", "y = Add(x, k)", "mask"),
    ("float[2] k = {0, 1}", "y = Mul(x, k)", "mask"),
    ("float[2] k = {0.5, 2}", "y = Less(x, k)", "comparison"),
    (
        "float[2] k = {-1, 2}, int64 a = {0}, int64 b = {1}",
        "low = Gather(k, a)  high = Gather(k, b)  y = Clip(x, low, high)",
        "Clip bound",
    ),
    ("float k = {0.00001}", "y = Add(x, k)", "scalar or empty"),
    ("float[0] k = {}", "y = Identity(k)", "scalar or empty"),
    ("float[2] k = {3, 3}", "y = Add(x, k)", "all values are equal"),
    ("int64[3] k = {0, -1, 2}", "y = Reshape(x, k)", "not floating point"),
    ("int32[2] k = {1, 0}", "y = Gather<axis = 3>(x, k)", "not floating point"),
    ("bool[2] k = {1, 0}", "y = Where(k, x, x)", "not floating point"),
    ('string[2] k = {"a", "b"}', "y = Identity(k)", "not floating point"),
    (
        f"{EXPONENTS}, bool c = {{1}}",
        """y = If(c) <then_branch = a () => (t) { t = Pow(x, k) },
                      else_branch = b () => (e) { e = Identity(x) }>""",
        "Pow exponent",
    ),
    (
        f"{EXPONENTS}, bool c = {{1}}",
        """e = If(c) <then_branch = a () => (t) { t = Identity(k) },
                      else_branch = b () => (f) { f = Identity(k) }>
           y = Pow(x, e)""",
        "Pow exponent",
    ),
    (
        f"{EXPONENTS}, bool c = {{1}}, int64 n = {{1}}",
        """z, y = Loop(n, c, k) <body = b (int64 i, bool go, float[2] e) => (on, f, p) {
               on = Identity(go)  f = Identity(e)  p = Pow(x, e) }>""",
        "Pow exponent",
    ),
    (EXPONENTS, "y = local.Power(x, k)", "Pow exponent"),
]
POWER = '<domain: "local", opset_import: ["" : 18]> Power (a, b) => (c) { c = Pow(a, b) }'


@pytest.mark.parametrize(("constant", "body", "reason"), CONTROLS)
def test_a_controlling_constant_stays(constant, body, reason):
    model = model_of(constant, body, POWER)
    for distribution in ("matched", "uniform", "fixed"):
        outcome = randomize.run(model, {"distribution": distribution})
        assert outcome.model is model and not outcome.report.changed
        assert reason in dict(outcome.report.kept)["k"]


def test_a_window_stays_and_the_weights_beside_it_go():
    text = """g (float[1,8,1] x) => (y)
        <float[4] window = {0.1, 0.9, 0.8, 0.2}, int64 step = {2}, float[2] w = {2, 5}> {
        s = STFT(x, step, window)  y = Mul(s, w) }"""
    report = randomize.run(parse(text), {}).report
    assert report.changed == ["w"] and dict(report.kept)["window"] == "STFT window"


def test_an_embedding_is_a_weight_even_if_its_rows_are_compared():
    text = """g (int64[1] i, float[2] x) => (y) <float[2,2] w = {1, 2, 3, 4}> {
        rows = Gather(w, i)  y = Less(rows, x) }"""
    assert randomize.run(parse(text), {}).report.changed == ["w"]


@pytest.mark.parametrize("distribution", ["matched", "uniform", "fixed"])
@pytest.mark.parametrize(
    "body",
    [
        "r = Sqrt(k)  y = Div(x, r)",
        "v = Add(k, tiny)  r = Sqrt(v)  y = Div(x, r)",
        "t = Transpose<perm = [0, 3, 1, 2]>(x)  y = BatchNormalization(t, w, w, w, k)",
    ],
)
def test_a_variance_is_drawn_but_stays_positive(body, distribution):
    model = model_of("float[2] k = {0.001, 4}, float[2] w = {-1, 1}, float tiny = {0.00001}", body)
    for seed in range(10):
        outcome = randomize.run(model, {"distribution": distribution, "seed": seed, "std": 1})
        assert "k" in outcome.report.changed
        assert np.isfinite(run(outcome.model, x=X)).all()


def test_scales_that_only_an_annotation_names_stay():
    model = corpus("quantization_annotation")
    named = {entry.value for each in model.graph.annotations for entry in each.parameters}
    assert named and named <= dict(randomize.run(model, {}).report.kept).keys()
