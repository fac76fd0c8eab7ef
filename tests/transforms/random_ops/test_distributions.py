"""Each bound is five standard errors or more, and each draw is seeded."""

import math

import numpy as np
import pytest

from tests.support.models import floats, parse, run
from tests.support.noise import MODES, attributed, lowered, run_with_noise

N = 40_000
pytestmark = pytest.mark.parametrize("mode", MODES)


def outputs(text, mode, opset=15, **feeds):
    return run_with_noise(lowered(parse(text, opset), mode, seed=7), feeds)


def assert_follows(values, cdf):
    """Kolmogorov and Smirnov's test, at a level of one in a million."""
    ordered = np.sort(values.astype(np.float64).ravel())
    gap = np.abs(cdf(ordered) - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    assert gap < 2.7 / math.sqrt(ordered.size)


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def test_uniform_and_normal(mode):
    x = np.zeros((N // 4, 4))
    a, b, c, d = outputs(
        f"""g(double[n, 4] x) => (float[{N}] a, double[n, 4] b, double[{N}] c, float16[n, 4] d) {{
            a = RandomUniform<shape=[{N}], low=-2.0, high=6.0>()
            b = RandomUniformLike(x)
            c = RandomNormal<shape=[{N}], mean=3.0, scale=0.5, dtype=11>()
            d = RandomNormalLike<dtype=10>(x)
        }}""",
        mode,
        x=x,
    )
    assert b.shape == d.shape == x.shape
    assert -2 <= a.min() < a.max() < 6
    assert_follows(a, lambda v: (v + 2) / 8)
    assert_follows(b, lambda v: v)
    assert_follows(c, lambda v: normal_cdf((v - 3) / 0.5))
    assert_follows(d, normal_cdf)


def test_integers(mode):
    [y] = run_with_noise(lowered(attributed(6, shape=[N], min_val=2, max_val=6.0), mode, seed=1))
    assert y.dtype == np.int32
    np.testing.assert_allclose(np.bincount(y) / N, [0, 0, 0.25, 0.25, 0.25, 0.25], atol=0.012)


def test_bernoulli_is_true_with_its_probability(mode):
    p = np.tile(floats(0, 0.1, 0.9, 1), (10_000, 1))
    text = """g(float[n, 4] p) => (float[n, 4] y, bool[n, 4] z) {
        y = Bernoulli(p)
        z = Bernoulli<dtype=9>(p)
    }"""
    for result in outputs(text, mode, p=p):
        assert not result[:, 0].any()
        assert result[:, 3].all()
        np.testing.assert_allclose(result.mean(0), p[0], atol=0.015)


def test_multinomial(mode):
    p = np.array([[0, 0.2, 0.8, 0], [0.1, 0.2, 0.3, 0.4]], np.float32)
    with np.errstate(divide="ignore"):
        logits = np.log(p) + 500
    text = "g(float[n, c] x) => (int32[n, 20000] y) { y = Multinomial<sample_size=20000>(x) }"
    [y] = outputs(text, mode, opset=7, x=logits)
    assert set(y[0]) == {1, 2}
    np.testing.assert_allclose([np.bincount(row, minlength=4) / 20_000 for row in y], p, atol=0.018)


def test_dropout_follows_its_inputs(mode):
    text = "g(float[n] x, float r, bool t) => (float[n] y, bool[n] m) { y, m = Dropout(x, r, t) }"
    model, x = lowered(parse(text, 13), mode, seed=2), np.linspace(1, 2, N, dtype=np.float32)
    feeds = {"x": x, "r": np.array(0.2, np.float32)}
    y, mask = run_with_noise(model, feeds | {"t": np.array(True)})
    assert abs(mask.mean() - 0.8) < 0.01
    np.testing.assert_allclose(y, x * mask / 0.8, rtol=1e-6)
    y, mask = run_with_noise(model, feeds | {"t": np.array(False)})
    assert mask.all()
    np.testing.assert_array_equal(y, x)


def assert_independent(*draws):
    correlations = np.corrcoef([each.ravel() for each in draws]) - np.eye(len(draws))
    assert np.abs(correlations).max() < 5 / math.sqrt(draws[0].size)


TWO = """g(float[n] x) => (float[n] a, float[n] b) {
    a = RandomUniformLike(x)
    b = RandomUniformLike(x)
}"""


def test_two_nodes_do_not_share_a_stream(mode):
    x = np.zeros(5000, np.float32)
    a, b = outputs(TWO, mode, x=x)
    assert_independent(a[1:], b[1:], a[:-1], b[:-1])
    one_by_one = lowered(lowered(parse(TWO), mode, seed=7, nodes=["a"]), mode, seed=7)
    assert_independent(*run_with_noise(one_by_one, {"x": x}))


def test_each_call_of_a_function_draws_its_own(mode):
    a, b, c = outputs(
        """<ir_version: 10, opset_import: ["" : 16, "local" : 1]>
        g(float[n] x, double[5000] w) => (float[n] a, float[n] b, double[5000] c) {
            a = local.Outer<top=2.0>(x)
            b = local.Outer<top=8.0>(x)
            c = local.Inner(w)
        }
        <domain: "local", opset_import: ["" : 16, "local" : 1]>
        Outer<top>(x) => (y) { y = local.Inner<limit: float = @top>(x) }
        <domain: "local", opset_import: ["" : 16]>
        Inner<limit: float = 4.0>(x) => (y) { y = RandomUniformLike<high: float = @limit>(x) }""",
        mode,
        x=np.zeros(5000, np.float32),
        w=np.zeros(5000),
    )
    for values, top in ((a, 2), (b, 8), (c, 4)):
        assert_follows(values / top, lambda v: v)
    assert_independent(a, b, c)


def test_each_trip_of_a_loop_draws_its_own(mode):
    [y] = outputs(
        """<ir_version: 8, opset_import: ["" : 16, "local" : 1]>
        g(int64 n, float[2, 2000] rows, bool go) => (float[?, 2, 2000] y) {
            y = Loop(n, go) <body = outer(int64 i, bool c) => (bool more, float[2, 2000] z) {
                more = Identity(c)
                z = Scan(rows) <num_scan_inputs = 1,
                        body = inner(float[2000] row) => (float[2000] r) {
                    r = If(go) <
                        then_branch = yes() => (float[2000] t) { t = local.Noisy(row) },
                        else_branch = no() => (float[2000] e) { e = Identity(row) }>
                }>
            }>
        }
        <domain: "local", opset_import: ["" : 16]>
        Noisy(x) => (y) { y = RandomNormalLike(x) }""",
        mode,
        n=np.array(3),
        rows=np.zeros((2, 2000), np.float32),
        go=np.array(True),
    )
    assert_independent(*y.reshape(6, -1))
    assert_follows(y, normal_cdf)


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 0)])
def test_scalars_and_empty_tensors(mode, shape):
    dims = f"[{', '.join('ab'[: len(shape)])}]" if shape else ""
    text = f"""g(float{dims} x) => (float{dims} y, float{dims} z) {{
        y = RandomNormalLike(x)
        z = RandomUniformLike(x)
    }}"""
    model = lowered(parse(text), mode, seed=1)
    feeds = {
        info.name: np.ones([1] * len(info.type.shape), np.float32) for info in model.graph.inputs
    }
    y, z = run(model, feeds | {"x": np.zeros(shape, np.float32)})
    assert y.shape == z.shape == shape
