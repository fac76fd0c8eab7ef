"""Valid models on which a rewrite is easily, and silently, wrong."""

import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import Edit, Entry
from onnxsmith.model.graph import Annotation
from tests.support.exports import interface, outcome
from tests.support.models import assert_valid, floats, parse, run

X = floats(1, -2, 3)
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def with_function(graph, function, opset=18):
    imports = f'opset_import: ["" : {opset}, "local" : 1]'
    return parse(f'<ir_version: 10, {imports}> {graph} <domain: "local", {imports}> {function}')


def looping(own, outer):
    """Adds a value of the main graph to z twice, in a body whose input is called `own`."""
    return f"""Loop(two, "", z) <body = b (int64 i, bool c, float[3] {own}) => (bool d, float[3] r)
        {{ d = Identity(c)  r = Add({own}, {outer}) }}>"""


@pytest.mark.parametrize(
    ("nodes", "name", "options"),
    [
        (f"a = Identity(x)  y = {looping('x', 'a')}", "simplify", {}),
        (f"a = Max(x, x)  b = Max(x, x)  k = Neg(a)  y = {looping('a', 'b')}", "simplify", {}),
        (f"k = Add(x, w)  y = {looping('w', 'twin')}", "simplify", {}),
        (f"a = Max(x, x)  y = {looping('k', 'a')}  k = Identity(a)", "simplify", {}),
        (
            f"h = Cast <to=10> (x)  a = Cast <to=1> (h)  y = {looping('h', 'a')}",
            "to-float16",
            {},
        ),
        (f"a = Abs(x)  y = {looping('x', 'a')}", "delete-nodes", {"nodes": "a", "reconnect": True}),
    ],
    ids=["no-op", "equal nodes", "equal weights", "an output's name", "idle cast", "reconnecting"],
)
def test_a_subgraph_does_not_capture_a_reader_that_is_rewired(nodes, name, options):
    outputs = "float[3] y, float[3] k" if "k =" in nodes else "float[3] y"
    model = parse(f"""g (float[3] x, float[3] z) => ({outputs})
        <int64 two = {{2}}, float[3] w = {{1, -2, 3}}, float[3] twin = {{1, -2, 3}}>
        {{ {nodes} }}""")
    new, _ = outcome(name, model, **options)
    assert new is not model
    assert_valid(new)
    np.testing.assert_equal(run(new, x=X, z=floats(10, 20, 30))[0], [12, 16, 36])


def test_float16_does_not_cast_an_input_that_a_call_leaves_out():
    model = with_function(
        'g (float[3] x) => (float[3] y) <float top = {2}> { a = Neg(x)  y = local.F(a, "", top) }',
        "F (a, low, high) => (r) { r = Clip(a, low, high) }",
    )
    new, report = outcome("to-float16", model)
    np.testing.assert_equal(run(new, x=X)[0], [-1, 2, -3])
    assert "a call leaves out one of its inputs" in report


def test_quantizing_does_not_add_a_bias_that_an_outer_call_leaves_out():
    model = with_function(
        "g (float[2,3] x) => (float[2,2] y) { y = local.Outer(x) }",
        """Inner (a, bias) => (r) {
            w = Constant <value = float[3,2] {1, 2, 3, 4, 5, 6}> ()  r = Gemm(a, w, bias)
        }
        <domain: "local", opset_import: ["local" : 1]>
        Outer (a, b) => (r) { r = local.Inner(a, b) }""",
    )
    new, report = outcome("quantize-dynamic", model)
    assert new is model
    assert "leaves out the bias" in report


def test_an_opset_conversion_does_not_count_on_an_input_that_a_call_leaves_out():
    model = with_function(
        "g (float[2,3] x) => (float[1,3] y, float[1,3] z) { y, z = local.F(x) }",
        "F (a, sizes) => (r, s) { r, s = Split(a, sizes) }",
        opset=13,
    )
    with pytest.raises(onnxsmith.Error, match="“sizes”, which a call leaves out"):
        onnxsmith.convert_opset(model, target=18)
    new = onnxsmith.convert_opset(onnxsmith.inline_function(model), target=18)
    np.testing.assert_equal(run(new, x=MATRIX), np.split(MATRIX, 2))


@pytest.mark.parametrize(
    "large",
    [
        """u = If(yes) <then_branch = t () => (float[3] r) { r = Mul(x, k) },
                        else_branch = e () => (float[3] s) { s = Neg(x) }>""",
        """z = Mul(x, k)
        u = Loop(two, "", z) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] r) {
            d = Identity(c)  r = Neg(v) }>""",
        "z = Cast <to = 1> (whole)  u = Mul(x, z)",
    ],
    ids=["out of a branch", "through a loop", "cast from an integer"],
)
def test_numbers_too_large_for_float16_are_followed(large):
    model = parse(f"""g (float[3] x) => (float[3] y)
        <float k = {{100000}}, int64 whole = {{100000}}, int64 two = {{2}}, bool yes = {{1}}>
        {{ {large}  y = Div(u, k) }}""")
    np.testing.assert_allclose(run(onnxsmith.to_float16(model), x=X)[0], X, rtol=1e-3)


def test_a_transpose_that_must_stay_still_gets_the_old_layout():
    edit = Edit(
        parse("""g (float[1,2,2,2] x) => (float[1,2,2,2] y) {
            t = Transpose <perm = [0,2,3,1]> (x)  y = Neg(t)
        }""")
    )
    edit.main.update(annotations=(Annotation("t", (Entry("SCALE_TENSOR", "y"),)),))
    x = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
    np.testing.assert_equal(run(onnxsmith.to_nhwc(edit.finish()), x=x)[0], -x)


def test_no_function_is_made_that_onnxruntime_cannot_load():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (uint8[2] x) => (uint8[2] t) <float s = {0.5}, uint8 z = {1}>
        { t = com.microsoft.QLinearConcat <axis = 0> (s, z, x, s, z) }""")
    with pytest.raises(onnxsmith.Error, match="cannot load inside a function"):
        onnxsmith.make_function(model, nodes=["t"], name="F")


def test_an_output_that_inference_cannot_type_gets_its_rank_from_a_run():
    model = parse("""g (float[4] x) => (float[4] y) <int64[2] sizes = {2, 2}, float far = {1e9}> {
        finite = Less(x, far)  first, second = Split <num_outputs = 2> (finite)
        target = Compress(sizes, first)
        t = Reshape(x, target)  y = Neg(x)
    }""")
    new, report = outcome("add-output", model, value="t")
    assert_valid(new)
    assert interface(new)["t"] == "float32[?, ?]"
    assert "a trial run did" in report


def test_a_product_that_reduces_nothing_is_not_folded_as_one_number():
    model = parse("""g (float[N,3] x) => (int64[1] y) <int64[1] k = {7}, int64[1] i = {1}> {
        s = Shape(x)  p = ReduceProd <noop_with_empty_axes = 1> (s)
        c = Concat <axis = 0> (p, k)  y = Gather(c, i)
    }""")
    assert run(onnxsmith.simplify(model), x=MATRIX)[0] == [3]


def test_a_table_of_masks_is_not_quantized():
    model = parse("""g (int64[1] i) => (float[1,2] y) <float[2,2] w = {0, -3e38, 3, 4}>
        { y = Gather(w, i) }""")
    assert onnxsmith.quantize_dynamic(model) is model


def test_an_integer_constant_is_added_to_a_model_whose_constant_nodes_hold_only_floats():
    model = parse("""<ir_version: 3, opset_import: ["" : 8]>
        g (float[3] x) => (float[1,3] y) { y = Reshape(x, "") }""")
    new = onnxsmith.add_constant(model, value="[1, 3]", node="y", slot=1)
    assert_valid(new)
    np.testing.assert_equal(run(new, x=X)[0], X[None])


def test_a_squeeze_without_axes_stays_where_a_symbolic_size_may_be_1():
    model = parse("g (float[N,3] x) => (int64[?] y) { t = Squeeze(x)  y = Shape(t) }")
    assert run(onnxsmith.simplify(model), x=MATRIX[:1])[0].tolist() == [3]
