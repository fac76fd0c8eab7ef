import numpy as np
import onnx
import pytest

import onnxsmith
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import Edit, Scopes, Tensor
from onnxsmith.workers.mirror import Sender
from tests.support.models import corpus, corpus_names, parse, run
from tests.support.problems import SCALE, custom, kinds, scaling_model, types

RUNTIME = '<ir_version: 8, opset_import: ["" : 14, "com.microsoft" : 1]>'


@pytest.mark.parametrize("name", sorted(set(corpus_names("valid")) - {"custom_domain_op"}))
def test_every_value_of_a_valid_file_gets_a_type(name):
    model = corpus(name)
    found = infer_types(model)
    for scope in Scopes(model):
        for value in scope.graph.defined_names():
            known = found[scope.id][value]
            assert known.element or (known.dtype and known.shape is not None), value


def test_sizes_keep_their_names_through_shape_arithmetic():
    model = parse("""
        g (float[batch, seq, 12] x, float[batch, past, 3, 4] cache) => (float[?, ?, ?, ?] y)
        <int64[2] heads = {3, 4}, int64[1] zero = {0}, int64[1] two = {2}> {
            shape = Shape(x)
            lead = Slice(shape, zero, two)
            target = Concat <axis = 0> (lead, heads)
            split = Reshape(x, target)
            y = Concat <axis = 1> (cache, split)
            found = NonZero(y)
        }""")
    found = types(model)
    assert found["split"] == "float32[batch, seq, 3, 4]"
    assert found["y"] == "float32[batch, past + seq, 3, 4]"
    assert found["found"] == "int64[4, ?]"
    assert types(model, exact=True)["y"] == "float32[batch, ?, 3, 4]"


def test_generated_names_are_not_shown():
    model = parse('g (float[unk__362, "a b"] x) => (float[?, ?] y) { y = Transpose(x) }')
    assert types(model)["y"] == "float32[a b, ?]"


def test_a_bad_or_unknown_node_costs_only_what_follows_from_it():
    model = custom("""g (float[n, 3] x, float[4, 5] w) => (float[?] y) <float[n, 7] told> {
        odd = com.example.Odd(x)
        bad = MatMul(x, w)
        told = com.example.Odd(odd)
        after = Transpose(told)
        beside = Transpose(x)
        y = Cast <to = 1> (bad) }""")
    found = types(model)
    assert "odd" not in found and found["bad"] == "float32"
    assert (found["after"], found["beside"]) == ("float32[7, n]", "float32[3, n]")


def test_a_function_shows_what_holds_in_all_its_calls():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "f" : 1]>
        g (float[n, 3] x, float[n, 4] z) => (float[?, ?] a, float[?, ?] b) { a = f.T(x) b = f.T(z) }
        <domain: "f", opset_import: ["" : 18]> T (i) => (o) { o = Transpose(i) }""")
    assert (types(model)["a"], types(model)["b"]) == ("float32[3, n]", "float32[4, n]")
    assert types(model, "T")["o"] == "float32[?, n]"


def test_a_value_that_grows_in_a_loop_has_no_fixed_size():
    model = parse("""g (int64 count, float[1, 3] x) => (float[?, ?] y) {
        y = Loop(count, , x) <body = b (i, go, so_far) => (more, longer) {
            more = Identity(go)
            longer = Concat <axis = 0> (so_far, x) }> }""")
    assert types(model)["y"] == types(model, "body")["longer"] == "float32[?, 3]"


def integers(*values):
    return np.array(values, np.int64)


# Where one of the engines, left alone, gives a wrong size. In each, the size n is 2.
TRAPS = {
    "split": (
        """g (float[n, 6] x, int64[2] s) => (float[?, ?] y, float[?, ?] z) {
            y, z = Split <axis = 1> (x, s) }""",
        {"x": (2, 6), "s": integers(2, 4)},
    ),
    "squeeze": (
        "g (float[1, 3, 1] x, int64[1] a) => (float[?, ?] y) { y = Squeeze(x, a) }",
        {"x": (1, 3, 1), "a": integers(0)},
    ),
    "pool": (
        """g (float[1, 1, n] x) => (float[?, ?, ?] y) {
            y = MaxPool <kernel_shape = [1], strides = [2], ceil_mode = 1> (x) }""",
        {"x": (1, 1, 2)},
    ),
    "overhang": (
        """g (float[1, 1, 4] x) => (float[?, ?, ?] y) {
            y = MaxPool <kernel_shape = [2], strides = [2], pads = [0, 1], ceil_mode = 1> (x) }""",
        {"x": (1, 1, 4)},
    ),
    "scales": (
        """g (float[1, 10] x) => (float[?, ?] y) <float[2] s = {1, 0.7}> { y = Resize(x, , s) }""",
        {"x": (1, 10)},
    ),
    "resize": (
        """g (float[n, n] x) => (float[?, ?] y) <int64[2] s = {7, 8}> {
            y = Resize <keep_aspect_ratio_policy = "not_larger"> (x, , , s) }""",
        {"x": (2, 2)},
    ),
    "attention": (
        """g (float[1, 1, 3, 4] q, float[1, 1, n, 4] p) => (float[?, ?, ?, ?] y) {
            o, k, v, y = Attention(q, q, q, , p, p) }""",
        {"q": (1, 1, 3, 4), "p": (1, 1, 2, 4)},
    ),
}


@pytest.mark.parametrize("name", TRAPS)
def test_no_size_is_claimed_that_a_run_contradicts(name):
    text, given = TRAPS[name]
    model = parse(text, opset=23 if name == "attention" else 18)
    feeds = {k: np.ones(v, np.float32) if isinstance(v, tuple) else v for k, v in given.items()}
    inferred = infer_types(model)[model.graph.id]["y"].shape
    for size, actual in zip(inferred, run(model, feeds)[0].shape, strict=True):
        assert {"n": 2, "n + 3": 5, None: actual}.get(size, size) == actual
    assert not kinds(model)


def test_squeezing_all_axes_leaves_the_rank_open_if_a_size_may_be_1():
    text = "g (float[n, 1, 3] x) => (float[?] y) { t = Squeeze(x) y = Concat <axis = 0> (t, t) }"
    assert types(parse(text))["t"] == "float32" and not kinds(parse(text))
    assert run(parse(text), x=np.ones((1, 1, 3), np.float32))[0].shape == (6,)
    assert types(parse(text.replace("[n,", "[1,")))["t"] == "float32[3]"


def test_shapes_flow_through_onnxruntimes_fused_operators():
    model = parse(f"""{RUNTIME}
        g (float[n, 2, 8] x, float[4, 2, 3] w, float[6] scale) => (float[?, ?, ?] y) {{
            c = com.microsoft.FusedConv <activation = "Relu"> (x, w)
            g = com.microsoft.FastGelu(c)
            y = LayerNormalization(g, scale) }}""")
    assert types(model)["y"] == "float32[n, 4, 6]"


POOLED = "(q, s, z, s, z)"


@pytest.mark.parametrize(
    "node",
    [
        f"com.microsoft.QLinearGlobalAveragePool {POOLED}",
        f"com.microsoft.QLinearGlobalAveragePool <channels_last = 1> {POOLED}",
        f"com.microsoft.QLinearAveragePool <kernel_shape = [2, 3], channels_last = 1> {POOLED}",
        f"com.microsoft.QLinearAveragePool <kernel_shape = [2, 2], strides = [2, 2]> {POOLED}",
        "com.microsoft.FusedMatMul <transA = 1> (x, x)",
        "com.microsoft.FusedMatMul <transB = 1, transBatchA = 1, transBatchB = 1> (x, x)",
        "ai.onnx.ml.ArrayFeatureExtractor (classes, picks)",
        "ai.onnx.ml.ArrayFeatureExtractor (x, picks)",
    ],
)
def test_shapes_are_onnxruntimes_where_the_libraries_differ_from_it(node):
    model = parse(f"""
        <ir_version: 8, opset_import: ["" : 14, "com.microsoft" : 1, "ai.onnx.ml" : 1]>
        g (float[2, 3, 5, 7] x) => (int64[?] size)
        <float s = {{1}}, uint8 z = {{0}},
         float[3] classes = {{4, 5, 6}}, int64[2, 1] picks = {{0, 2}}>
        {{ q = QuantizeLinear(x, s, z)  y = {node}  size = Shape(y) }}""")
    (size,) = run(model, x=np.ones((2, 3, 5, 7), np.float32))
    assert types(model)["y"].endswith(str(size.tolist()))


@pytest.mark.parametrize(("last", "dtype"), [("", "float32"), (", , s, z", "uint8")])
def test_a_quantized_gemm_gives_the_dtype_of_its_zero_point(last, dtype):
    model = parse(f"""{RUNTIME}
        g (uint8[2, 2] x) => (float[2, 2] y) <float s = {{1}}, uint8 z = {{0}}> {{
            p = com.microsoft.QGemm(x, s, z, x, s, z{last})  y = Cast <to = 1> (p) }}""")
    assert types(model)["p"] == f"{dtype}[2, 2]"
    assert run(onnxsmith.infer_shapes(model), x=np.ones((2, 2), np.uint8))[0].sum() == 8


def test_weights_stay_behind():
    edit = Edit(parse("g (float[n, 1000] x) => (float[?, ?] y) { y = MatMul(x, w) }"))
    edit.main.add_constant(Tensor.of(np.ones((1000, 500), np.float32), "w"))
    update = Sender().update(edit.model)
    assert update.size < 10_000
    assert types(edit.model)["y"] == "float32[n, 500]"


def test_checking_leaves_the_callers_onnx_alone():
    assert not onnxsmith.check(scaling_model(), schemas=SCALE)
    assert not onnx.defs.has("Scale", "com.example")
