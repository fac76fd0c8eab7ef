"""What to-float16 keeps in float32, judged in onnx's reference evaluator, which really rounds."""

import subprocess
import sys

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.errors import Cancelled
from onnxsmith.model import DType, Scopes, numpy_dtype, parse_dtype
from onnxsmith.progress import Monitor, monitored
from onnxsmith.transforms import find_transform
from onnxsmith.transforms.converting.calibration import Calibration
from onnxsmith.transforms.converting.regions import Regions
from onnxsmith.transforms.sampling import sample_set
from tests.support.exports import build, cnn, feeds_for, interface, operators, outcome
from tests.support.models import DATA, assert_valid, floats, run

BOTH_MODES = pytest.mark.parametrize("calibrate", [True, False], ids=["calibrated", "structure"])
LOCAL = ', "local" : 1'
FUNCTION = '<domain: "local", opset_import: ["" : 18]>'


def stored(name):
    return onnxsmith.load(DATA / "float16" / f"{name}.onnxtxt")


def reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model.to_proto()).run(None, feeds)


def sqnr(model, half, feeds):
    assert_valid(half)
    pairs = zip(run(model, feeds), reference(half, feeds), strict=True)
    errors = [np.linalg.norm(b.astype("f8") - a) / np.linalg.norm(a.astype("f8")) for a, b in pairs]
    return -20 * np.log10(np.max(errors) + 1e-12)


def weights(model):
    return {each.name: each.dtype for each in model.graph.initializers}


def kept(model, **arguments):
    return find_transform("to-float16").run(model, arguments).report.kept_by_reason()


@BOTH_MODES
@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("rmsnorm", {"x": floats([1, 2, 3, 4])}),
        ("rope", {"position_ids": np.int64([2049, 4099, 70000])}),
        ("two_masks", {"x": floats(0, 0), "causal": floats(1, 1), "padding": floats(1, 1)}),
        ("variance", {"x": floats([[1], [1]])}),
        ("factor", {"x": floats(1000, 2000)}),
        ("scales", {"x": np.arange(100, dtype="f").reshape(1, 1, 10, 10)}),
        ("tree", {"x": floats([0.4999], [0.5001])}),
    ],
)
def test_known_faults(name, feeds, calibrate):
    model = stored(name)
    half = onnxsmith.to_float16(model, calibrate=calibrate)
    assert sqnr(model, half, feeds) > 55
    np.testing.assert_allclose(run(half, feeds)[0], run(model, feeds)[0], rtol=2e-3)


# Each computes `h` from `x`, for a layer that must still become float16.
STRUCTURES = {
    "layer norm": """m = ReduceMean(x, #[-1]) d = Sub(x, m) s = Mul(d, d) v = ReduceMean(s, #[-1])
        e = Constant <value_float = 1e-12> () a = Add(v, e) r = Sqrt(a) h = Div(d, r)""",
    "rsqrt": """two = Constant <value_float = 2.0> () s = Pow(x, two) v = ReduceSum(s, #[-1])
        q = Sqrt(v) r = Reciprocal(q) h = Mul(x, r)""",
    "l2": """n = ReduceL2(x, #[-1]) e = Constant <value_float = 1e-12> () c = Clip(n, e)
        s = Shape(x) u = Expand(c, s) h = Div(x, u)""",
    "norm across a call": "v = local.Power(x) r = Sqrt(v) h = Div(x, r)",
    "norm across a branch": """yes = Constant <value = bool {1}> () s = Mul(x, x)
        v = If(yes) <then_branch = t () => (float[1,1] a) { a = ReduceMean(s, #[-1]) },
                     else_branch = e () => (float[1,1] b) { b = ReduceMax(s, #[-1]) }>
        r = Sqrt(v) h = Div(x, r)""",
    "masks": """z = Constant <value_float = 0.0> () f = Constant <value_float = -65504.0> ()
        c = Less(x, z) n = Not(c) p = Where(c, f, z) q = Where(n, f, z)
        t = Tanh(x) u = Sum(p, q, q, t) h = Softmax(u)""",
}


@BOTH_MODES
@pytest.mark.parametrize("scale", [1e-4, 1e4])
@pytest.mark.parametrize("name", STRUCTURES)
def test_the_structure_protects_what_seeded_inputs_do_not_show(name, scale, calibrate):
    model = build(
        f"""g (float[1,4] x) => (float[1,4] y) {{ {STRUCTURES[name]} y = MatMul(h, $w[4,4]) }}
            {FUNCTION} Power (a) => (b) {{ s = Mul(a, a) b = ReduceMean(s) }}""",
        imports=LOCAL,
    )
    half = onnxsmith.to_float16(model, calibrate=calibrate)
    assert sqnr(model, half, {"x": floats([1, -2, 3, 5]) * np.float32(scale)}) > 45
    assert weights(half)["w"] == DType.FLOAT16


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_a_rotary_embedding_keeps_its_outer_product(dtype):
    model = build(f"""g ({dtype}[2,1] p) => (float[2,4] y) {{
        f = Cast <to = 1> (p)  a = MatMul(f, $frequencies[1,4])  c = Cos(a)  y = MatMul(c, $w[4,4])
    }}""")
    half = onnxsmith.to_float16(model, calibrate=False, keep_io_types=False)
    assert (
        sqnr(model, half, {"p": np.array([[4099], [70001]], numpy_dtype(parse_dtype(dtype)))}) > 50
    )
    assert weights(half) == {"frequencies": DType.FLOAT, "w": DType.FLOAT16}


def test_an_index_that_is_computed_in_floats_is_not_rounded():
    model = build("""g (float[1] x, float[5000] table) => (float[1] y) <float k = {4999}> {
        s = Mul(x, k)  f = Floor(s)  i = Cast <to = 7> (f)  y = Gather(table, i)
    }""")
    feeds = {"x": floats(0.9005), "table": np.arange(5000, dtype="f") % 7 + 1}
    assert sqnr(model, onnxsmith.to_float16(model, calibrate=False), feeds) > 60


CHAIN = """g (float[1,4] x) => (float[1,4] y) {{
    [first] a = MatMul(x, $w1[4,4])  {middle}  [last] y = MatMul(h, $w2[4,4])
}}"""


@pytest.mark.parametrize(
    ("middle", "scale", "region", "word"),
    [
        ("[up] b = Mul(a, x) [down] h = Div(b, x)", 1000.3, "“up” (Mul), “down” (Div)", "overflow"),
        ("[up] b = Mul(a, x) [down] h = Div(b, x)", 1e-3, "“up” (Mul), “down” (Div)", "underflow"),
        (
            "k = Constant <value_float = 7.0> () [r] b = Floor(x)"
            " [m] c = Mod <fmod = 1> (b, k) h = Mul(a, c)",
            1e3 + 0.3,
            "“r” (Floor), “m” (Mod)",
            "integers",
        ),
    ],
)
def test_calibration_keeps_the_smallest_region_and_says_why(middle, scale, region, word):
    model = build(CHAIN.format(middle=middle))
    samples = [{"x": floats([1, -2, 3, 5]) * np.float32(scale)}]
    by_reason = kept(model, samples=samples)
    assert any(word in reason and regions == [region] for reason, regions in by_reason.items())
    half = onnxsmith.to_float16(model, samples=samples)
    assert sqnr(model, half, samples[0]) > 30
    assert weights(half)["w1"] == DType.FLOAT16


def test_calibration_sees_inside_a_loop():
    model = build("""g (float[2] x) => (float[2] y)
        <int64 n = {3}, bool go = {1}, float k = {100}> {
        v = Loop(n, go, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
            d = Identity(c)  t = Mul(s, k) }>
        a = Abs(v)  y = Log(a)
    }""")
    assert sqnr(model, onnxsmith.to_float16(model), {"x": floats(1, 2)}) > 50


def cancelling(length, offset=900):
    """One harmful spot among many harmless nodes: a sum that float16 rounds the signal out of."""
    steps = [f"v{i + 1} = Neg(v{i})" for i in range(length)]
    steps[length // 3] = f"[add] s = Add(v{length // 3}, k) [sub] v{length // 3 + 1} = Sub(s, k)"
    return build(f"""g (float[8,16] x) => (float[8,16] y) <float k = {{{offset}}}> {{
        v0 = MatMul(x, $w[16,16]) {" ".join(steps)} y = Tanh(v{length}) }}""")


def test_by_default_the_nodes_that_spoil_the_outputs_are_found_and_kept():
    model = cancelling(30)
    feeds = feeds_for(model)
    assert sqnr(model, onnxsmith.to_float16(model, calibrate=False), feeds) < 25
    half, report = outcome("to-float16", model)
    assert sqnr(model, half, feeds) > 50 and weights(half)["w"] == DType.FLOAT16
    assert "needed for 36 dB" in report and "“add”" in report and "Neg" not in report


def test_a_minimum_sqnr_keeps_more():
    model = cancelling(6, offset=9)
    feeds = feeds_for(model)
    assert sqnr(model, onnxsmith.to_float16(model), feeds) < 55
    half = onnxsmith.to_float16(model, min_sqnr=60)
    assert sqnr(model, half, feeds) > 59 and weights(half)["w"] == DType.FLOAT16


def test_the_report_names_harmful_nodes_that_are_too_large_to_keep():
    model = build("""g (float[1,256] x) => (float[1,256] y) <float k = {900}> {
        a = Add(x, k)  b = MatMul(a, $w[256,256])
        z = Sub(a, x)  c = MatMul(z, w)  [cancel] y = Sub(b, c)
    }""")
    half, report = outcome("to-float16", model)
    assert weights(half)["w"] == DType.FLOAT16
    assert "below 36 dB" in report and "MatMul → b" in report
    assert "“cancel” (Sub) amplifies the error" in report
    assert sqnr(model, onnxsmith.to_float16(model, min_sqnr=40), feeds_for(model)) > 40


def test_what_cannot_be_met_is_refused():
    with pytest.raises(onnxsmith.Error, match="cannot be reached"):
        onnxsmith.to_float16(cancelling(3), min_sqnr=150, keep_io_types=False)
    with pytest.raises(onnxsmith.Error, match="needs calibration"):
        onnxsmith.to_float16(cnn(), min_sqnr=40, calibrate=False)


def test_a_model_that_cannot_run_is_converted_by_its_structure():
    model = build(
        "g (float[1,4] x) => (float[1,4] y) { a = MatMul(x, $w[4,4]) y = mine.Unknown(a) }",
        imports=', "mine" : 1',
    )
    half, report = outcome("to-float16", model)
    assert "Not calibrated" in report and weights(half)["w"] == DType.FLOAT16
    with pytest.raises(onnxsmith.Error, match="Cannot calibrate"):
        onnxsmith.to_float16(model, min_sqnr=40)


def test_a_bad_sample_is_an_error_and_no_reason_to_skip_calibration(tmp_path, capsys):
    onnxsmith.save(cnn(), tmp_path / "m.onnx")
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples" / "odd.npy", np.zeros((5, 5), "f"))
    words = ["to-float16", tmp_path / "m.onnx", "-o", tmp_path / "o.onnx"]
    assert main([*map(str, words), "--samples", str(tmp_path / "samples")]) == 2
    assert "odd.npy" in capsys.readouterr().err


def test_the_optimizer_does_not_crash_on_the_result(tmp_path):
    path = tmp_path / "half.onnx"
    onnxsmith.save(onnxsmith.to_float16(stored("transpose_matmul"), calibrate=False), path)
    load = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1])"
    subprocess.run([sys.executable, "-c", load, path], check=True)


@BOTH_MODES
def test_a_cubic_resize_between_transposes_runs(calibrate):
    model = build("""g (float[1,4,4,3] x) => (float[1,6,6,3] y) {
        a = Softsign(x)  t = Transpose <perm = [0,3,1,2]> (a)
        r = Resize <mode = "cubic"> (t, , , #[1,3,6,6])
        u = Transpose <perm = [0,2,3,1]> (r)  y = Softsign(u)
    }""")
    feeds, half = feeds_for(model), onnxsmith.to_float16(model, calibrate=calibrate)
    np.testing.assert_allclose(run(half, feeds)[0], run(model, feeds)[0], atol=5e-3)


def test_an_optimizer_fault_that_no_rule_knows_is_found_by_running(monkeypatch):
    monkeypatch.setattr(Regions, "_avoid_optimizer_faults", lambda _: None)
    model = stored("transpose_matmul")
    half, report = outcome("to-float16", model)
    assert "onnxruntime cannot run it" in report
    assert not Calibration(model, sample_set()).failure(half)


@pytest.mark.parametrize(("convert", "dtype"), [("to_float16", 10), ("to_bfloat16", 16)])
def test_weights_only_runs_in_plain_onnxruntime(convert, dtype):
    model = cnn()
    half = getattr(onnxsmith, convert)(model, **({"weights_only": True} if dtype == 10 else {}))
    assert weights(half)["w1"] == dtype and operators(half)["Cast"] == 1
    feeds = feeds_for(model)
    np.testing.assert_allclose(run(half, feeds)[0], run(model, feeds)[0], atol=5e-3)


def test_bfloat16_computes_where_the_opset_allows_it():
    model = build("""g (int64[2] p, float[1,2,2] x) => (float[1,2,2] y) {
        f = Cast <to = 1> (p)  s = Sin(f)  c = Conv(x, $k[2,2,1])
        a = Add(c, s)  y = MatMul(a, $w[2,2])
    }""")
    half, report = outcome("to-bfloat16", model, weights_only=False)
    assert weights(half) == {"k": DType.FLOAT, "w": DType.BFLOAT16}
    assert "only from opset 22 on" in report and interface(half) == interface(model)
    assert sqnr(model, half, {**feeds_for(model), "p": np.int64([257, 1001])}) > 30
    back = onnxsmith.to_float32(half, source="bfloat16")
    assert set(weights(back).values()) == {DType.FLOAT}


def test_bfloat16_is_refused_before_opset_13():
    with pytest.raises(onnxsmith.Error, match="convert-opset"):
        onnxsmith.to_bfloat16(build("g (float[2] x) => (float[2] y) { y = Relu(x) }", 11))


def test_new_nodes_stay_in_the_modules_that_exist():
    model = build("""g (float[1,4] x) => (float[1,4] y) {
        ["/a/MatMul"] "t.0" = MatMul(x, $w[4,4])  ["/b/Mul"] s = Mul("t.0", "t.0")
        ["/b/Mean"] v = ReduceMean(s)  ["/b/Div"] d = Div("t.0", v)  ["/c/Tanh"] y = Tanh(d)
    }""")
    nodes = Scopes(onnxsmith.to_float16(model)).main.graph.nodes
    assert len(nodes) > 5 and {node.name[:3] for node in nodes} == {"/a/", "/b/", "/c/"}


def test_the_search_shows_its_progress_and_can_be_cancelled():
    fractions = []

    def listen(label, fraction):
        if label.startswith("Ranking"):
            fractions.append(fraction)
        if len(fractions) == 2:
            monitor.cancelled.set()

    monitor = Monitor(listen)
    with monitored(monitor), pytest.raises(Cancelled):
        find_transform("to-float16").run(cancelling(6), {})
    assert fractions == [0, 1 / 24]


@pytest.mark.parametrize(
    "branch",
    [
        "a = DequantizeLinear(q, s)",
        "d = DequantizeLinear(q, s) u = Unsqueeze(d, #[0]) v = Squeeze(u, #[0]) a = Identity(v)",
        "a = Identity(outer)",
        "a = Celu(outer)",
        """a = If(c) <then_branch = t () => (float[1] m) { m = DequantizeLinear(q, s) },
                      else_branch = e () => (float[1] n) { n = Identity(outer) }>""",
    ],
)
def test_a_result_that_is_kept_in_a_branch_leaves_it_in_float32(branch):
    model = build(f"""g (float[1] x, bool c, int8[1] q) => (float[1] y) <float s = {{5000}}> {{
        outer = DequantizeLinear(q, s)
        y = If(c) <then_branch = t () => (float[1] a) {{ {branch} }},
                   else_branch = e () => (float[1] b) {{ b = Relu(x) }}>
    }}""")
    half = onnxsmith.to_float16(model, calibrate=False)
    branches = half.graph.nodes[-1].subgraphs()
    assert [graph.outputs[0].type.dtype for _, graph in branches] == [DType.FLOAT] * 2
    assert run(half, {"x": floats(1), "c": np.array(True), "q": np.int8([100])})[0] == 5e5
