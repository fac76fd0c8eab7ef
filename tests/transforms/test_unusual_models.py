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


def contrib(node, kind):
    return parse(f"""<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
        g ({kind}[2] x) => ({kind}[N] y) <float s = {{0.5}}, uint8 z = {{1}}>
        {{ t = com.microsoft.{node}  y = Identity(t) }}""")


def test_no_function_is_made_that_onnxruntime_cannot_load():
    model = contrib("QLinearConcat <axis = 0> (s, z, x, s, z)", "uint8")
    with pytest.raises(onnxsmith.Error, match="cannot load inside a function"):
        onnxsmith.make_function(model, nodes=["t"], name="F")


def test_an_output_that_inference_cannot_type_gets_its_rank_from_a_run():
    model = parse("""<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (float[2] x) => (float[2] y) {
            t = com.microsoft.QuickGelu(x)  u = com.microsoft.QuickGelu(t)  y = Neg(u)
        }""")
    new, report = outcome("add-output", model, value="t")
    assert_valid(new)
    assert interface(new)["t"] == "float32[?]"
    assert "a trial run did" in report


def test_a_body_for_a_schema_leaves_the_weights_of_an_ir_3_model_constant():
    model = parse("""<ir_version: 3, opset_import: ["" : 8]>
        g (float[3] x, float[3] w) => (float[3] y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) }""")
    text = SCHEMA
    assert list(interface(onnxsmith.register_schemas(model, text=text))) == ["x", "y"]
