import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.model import Scopes
from tests.support.exports import (
    assert_same_outputs,
    build,
    cnn,
    feeds_for,
    interface,
    operators,
    outcome,
    transformer,
)
from tests.support.models import corpus, parse

PARTS = ("fold_constants", "remove_dead", "remove_no_ops", "merge_duplicates", "fuse")
# A body over x: float[N,2,4,4], and the operators that are left of it.
CASES = {
    "constants": ("a = Exp ($w[4])  b = Neg (a)  y = Add (x, b)", "Add"),
    "no-ops": (
        """a = Identity (x)  b = Cast <to=1> (a)  c = Dropout (b)  d = Reshape (c, #[0,2,4,4])
        one = Constant <value_float=1.0> ()  e = Mul (one, d)  y = Relu (e)""",
        "Relu",
    ),
    "an output keeps its name": ("a = Relu (x)  y = Identity (a)", "Relu"),
    "an input stays apart from an output": ("y = Identity (x)", "Identity"),
    "equal nodes": ("a = Relu (x)  b = Relu (x)  y = Add (a, b)", "Relu Add"),
    "conv and scale": (
        "a = Conv (x, $w[2,2,1,1])  b = Mul (a, $s[2,1,1])  y = Add ($t[1,2,1,1], b)",
        "Conv",
    ),
    "transposed conv and normalization": (
        """a = ConvTranspose (x, $w[2,2,1,1], $b[2])  v = Abs ($u[2])
        y = BatchNormalization (a, $g[2], $s[2], $m[2], v)""",
        "ConvTranspose",
    ),
    "a scale along the width": ("a = Conv (x, $w[2,2,1,1])  y = Mul (a, $s[4])", "Conv Mul"),
    "a result that is read twice": (
        "a = Conv (x, $w[2,2,1,1])  b = Mul (a, $s[2,1,1])  y = Add (a, b)",
        "Conv Mul Add",
    ),
    "padding": ("a = Pad (x, #[0,0,1,1,0,0,1,1])  y = Conv (a, $w[2,2,3,3])", "Conv"),
    "reflected padding": (
        'a = Pad <mode="reflect"> (x, #[0,0,1,1,0,0,1,1])  y = Conv (a, $w[2,2,3,3])',
        "Pad Conv",
    ),
    "transposes": (
        "a = Transpose <perm=[0,2,3,1]> (x)  b = Transpose <perm=[0,3,1,2]> (a)  y = Relu (b)",
        "Relu",
    ),
    "gemm": (
        "a = Flatten (x)  b = MatMul (a, $w[32,32])  c = Add (b, $t[32])"
        "  y = Reshape (c, #[-1,2,4,4])",
        "Flatten Gemm Reshape",
    ),
    "shape arithmetic": (
        """s = Shape (x)  n = Gather (s, #[0])  c = Gather (s, #[1])
        t = Concat <axis=0> (n, c, #[16])  a = Reshape (x, t)  b = Softmax (a)
        y = Reshape (b, s)""",
        "Reshape Softmax Reshape",
    ),
    "a reversal is no no-op": ("y = Slice (x, #[-1], #[-9], #[3], #[-1])", "Slice"),
    "a constant condition": (
        """c = Constant <value = bool {0}> ()
        y = If (c) <then_branch = a () => (float[N,2,4,4] p) { p = Neg (x) },
            else_branch = b () => (float[N,2,4,4] q) { r = Abs ($w[4])  q = Add (x, r) }>""",
        "Add",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_left(case):
    body, left = CASES[case]
    model = build(f"g (float[N,2,4,4] x) => (float[N,2,4,4] y) {{ {body} }}")
    new = onnxsmith.simplify(model)
    assert [node.op_type for node in new.graph.nodes] == left.split()
    assert_same_outputs(model, new, feeds=feeds_for(model, N=3))
    assert interface(new) == interface(model)


@pytest.mark.parametrize("make", [cnn, transformer])
def test_a_second_pass_finds_nothing(make):
    new = onnxsmith.simplify(make())
    assert_same_outputs(make(), new)
    assert onnxsmith.simplify(new) is new


@pytest.mark.parametrize(
    ("part", "op_type"), list(zip(PARTS, ("Exp", "Sin", "Identity", "Tanh", "Relu"), strict=True))
)
def test_each_part_can_be_switched_off(part, op_type):
    model = build("""g (float[2] x) => (float[2] y) {
        c = Exp ($w[2])  dead = Sin (x)  i = Identity (x)  a = Tanh (x)  b = Tanh (x)
        s = Sum (a, b, c, i)  r = Relu (s)  y = Relu (r)
    }""")
    new = onnxsmith.simplify(model, **{part: False})
    assert operators(new) - operators(onnxsmith.simplify(model)) == {op_type: 1}
    assert onnxsmith.simplify(model, **dict.fromkeys(PARTS, False)) is model


def test_folding_stops_at_the_cap_on_growth():
    model = build("""g (float[1] x) => (float[1000,1000] y) {
        [wide] big = Expand ($w[1000], #[1000,1000])  y = Add (x, big)
    }""")
    capped, report = outcome("simplify", model)
    assert "Expand" in operators(capped)
    assert "wide" in report
    assert "Expand" not in operators(onnxsmith.simplify(model, max_growth=5))


def test_equal_weights_are_stored_once_but_minus_zero_is_not_zero():
    model = build("""g (float[2] x) => (float[2] p, float[2] q, float[2] r)
        <float[2] a = {0, 1}, float[2] b = {0, 1}, float[2] c = {-0.0, 1}> {
        p = Mul (x, a)  q = Sub (x, b)  r = Div (x, c)
    }""")
    assert [each.name for each in onnxsmith.simplify(model).graph.initializers] == ["a", "c"]


def test_random_draws_are_neither_folded_nor_merged():
    model = build("""g (float[2] x) => (float[2] y) {
        a = RandomNormalLike ($w[2])  b = RandomNormalLike (w)  y = Sum (x, a, b)
    }""")
    assert onnxsmith.simplify(model) is model


def test_a_default_is_not_folded():
    model = build("g (float[2] w) => (float[2] y) { a = Neg ($w[2])  y = Exp (a) }")
    assert onnxsmith.simplify(model) is model


def test_a_stale_recorded_shape_is_not_folded_in():
    model = build("""g (float[N] x) => (int64[1] y) <float[1] a> { a = Relu (x)  y = Shape (a) }""")
    assert "Shape" in operators(onnxsmith.simplify(model))


@pytest.mark.parametrize(
    "name", ["quantization_annotation", "training_info", "qdq_conv", "metadata_everywhere"]
)
def test_metadata_and_the_weights_that_others_refer_to_survive(name):
    model = corpus(name)
    new = onnxsmith.simplify(model)
    assert_same_outputs(model, new)
    for field in ("metadata", "doc_string", "training_info", "opsets", "ir_version"):
        assert getattr(new, field) == getattr(model, field)
    assert new.graph.annotations == model.graph.annotations
    named = [entry.value for each in new.graph.annotations for entry in each.parameters]
    assert all(Scopes(new).main.initializer(each) for each in named)
    assert operators(new)["DequantizeLinear"] == operators(model)["DequantizeLinear"]


def test_a_function_is_simplified_in_place_with_its_references():
    model = build(
        """g (float[2] x) => (float[2] y) { y = local.f <k = 3.0> (x) }
        <domain: "local", opset_import: ["" : 18]>
        f <k> (p) => (q) {
            two = Constant <value_float = 2.0> ()  four = Mul (two, two)
            given = Constant <value_float: float = @k> ()  i = Identity (p)
            q = Sum (i, four, given)
        }""",
        imports=', "local" : 1',
    )
    new = onnxsmith.simplify(model)
    assert_same_outputs(model, new)
    assert operators(new) == {"f": 1, "Constant": 2, "Sum": 1}


def test_a_cycle_is_refused():
    with pytest.raises(onnxsmith.Error, match="cycle"):
        onnxsmith.simplify(corpus("cycle"))


def test_before_opset_9_a_folded_output_is_no_constant_node():
    model = build("g () => (bool[2] y) { y = Less ($a[2], $b[2]) }", opset=7)
    new = onnxsmith.simplify(model)
    assert_same_outputs(model, new)
    assert not new.graph.nodes


@pytest.mark.parametrize("opset", [17, 29])
def test_folding_keeps_to_the_models_opset(opset):
    """HammingWindow's coefficients changed in opset 29."""
    model = parse("g () => (float[8] y) <int64 n = {8}> { y = HammingWindow(n) }", opset)
    values = [
        ReferenceEvaluator(each.to_proto()).run(None, {})[0]
        for each in (model, onnxsmith.simplify(model))
    ]
    np.testing.assert_allclose(*values, atol=1e-6)


def test_growth_is_judged_net_for_nodes_that_share_a_weight():
    model = build("""g (float[1,64] x) => (float[1,32] y) {
        i = Slice ($w[64,32], #[0], #[16])  f = Slice (w, #[16], #[48])  o = Slice (w, #[48], #[64])
        k = Concat <axis=0> (i, o, f)  y = MatMul (x, k)
    }""")
    new = onnxsmith.simplify(model, max_growth=0)
    assert operators(new) == {"MatMul": 1}
    assert [each.dims for each in new.graph.initializers] == [(64, 32)]
    assert_same_outputs(model, new)


def test_a_weight_that_is_still_needed_is_not_copied_past_the_limit():
    model = build("""g (float[1,64] x) => (float[1,64] y) {
        a = MatMul (x, $w[64,32])  t = Transpose (w)  y = MatMul (a, t)
    }""")
    new, report = outcome("simplify", model, max_growth=0)
    assert new is model
    assert "--max-growth" in report


@pytest.mark.parametrize(
    ("weight", "factor", "fault"),
    [(1e-3, 1e-4, "underflow"), (1e3, 1e2, "overflow"), (1e-3, 1, "")],
)
def test_a_fusion_that_float16_cannot_hold_is_left(weight, factor, fault):
    w, m = (np.float16(each * 1.5).view(np.uint16) for each in (weight, factor))
    model = parse(f"""g (float16[1,1,1,1] x) => (float16[1,1,1,1] y)
        <float16[1,1,1,1] w = {{{w}}}, float16[1] m = {{{m}}}>
        {{ a = Conv(x, w) y = Mul(a, m) }}""")
    new, report = outcome("simplify", model)
    assert ("Mul" in operators(new)) == bool(fault)
    assert not fault or f"{fault} float16" in report


@pytest.mark.parametrize(
    ("inputs", "body", "advice"),
    [
        ("float[2] x, float[2] w", "a = Neg ($w[2])  y = Add (x, a)", "freeze-initializers"),
        ("float[N] x", "s = Shape (x)  y = ConstantOfShape (s)", "set-shape"),
        ("float[2] x", "y = Exp (x)", "No constants to fold"),
    ],
)
def test_nothing_to_simplify_says_why(inputs, body, advice):
    model = build(f"g ({inputs}) => (float[M] y) {{ {body} }}")
    new, report = outcome("simplify", model)
    assert new is model
    assert advice in report
