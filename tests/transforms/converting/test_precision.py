import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import DType, Scopes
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
from tests.support.models import assert_valid, corpus, floats, run


def weight_dtypes(model):
    return {each.dtype for each in model.graph.initializers} - {DType.INT64}


@pytest.mark.parametrize(("make", "casts"), [(cnn, 2), (transformer, 4)])
def test_float16_keeps_the_interface_and_comes_back_without_casts(make, casts):
    model = make()
    half = onnxsmith.to_float16(model)
    assert_same_outputs(model, half, 1e-2)
    assert interface(half) == interface(model)
    assert weight_dtypes(half) == {DType.FLOAT16}
    assert operators(half)["Cast"] == casts  # a Transpose would crash the optimizer
    back = onnxsmith.to_float32(half)
    assert_same_outputs(model, back, 1e-2)
    assert weight_dtypes(back) == {DType.FLOAT}
    assert back.graph.nodes == model.graph.nodes


def test_the_interface_can_follow():
    half = onnxsmith.to_float16(cnn(), keep_io_types=False)
    assert_valid(half)
    assert interface(half) == {"image": "float16[1, 3, 8, 8]", "scores": "float16[1, 5]"}
    assert "Cast" not in operators(half)
    assert interface(onnxsmith.to_float32(half)) == interface(cnn())
    assert interface(onnxsmith.to_float32(half, keep_io_types=True)) == interface(half)


@pytest.mark.parametrize("arguments", [{"keep_operators": ["Gemm"]}, {"keep_nodes": ["l"]}])
def test_what_is_kept_stays_in_float32_with_its_exact_weights(arguments):
    model = cnn()
    half = onnxsmith.to_float16(model, **arguments)
    assert_same_outputs(model, half, 1e-2)
    assert Scopes(half).main.initializer("w2") is Scopes(model).main.initializer("w2")
    assert Scopes(half).main.initializer("w1").dtype == DType.FLOAT16


def test_a_mistyped_operator_is_refused():
    with pytest.raises(onnxsmith.Error, match="SoftMax"):
        onnxsmith.to_float16(cnn(), keep_operators=["SoftMax"])


@pytest.mark.parametrize(
    "name",
    [
        *("if_captures", "loop", "scan", "nested_subgraphs", "function_ref_attribute"),
        *("function_overloads", "opset7_conv_bn", "constants_and_shape_math", "microsoft_ops"),
        *("output_is_input_or_initializer", "overridable_initializer", "optional_slots"),
    ],
)
def test_awkward_models_are_converted_throughout(name):
    model = corpus(name)
    half = onnxsmith.to_float16(model)
    assert half is not model
    assert_same_outputs(model, half, 2e-2)
    assert_same_outputs(model, onnxsmith.to_float32(half), 2e-2)
    inner = [scope for scope in Scopes(half) if not scope.is_main]
    assert not any(
        node.is_op("Cast") and node.get("to") == 1 for s in inner for node in s.graph.nodes
    )
    assert (half.ir_version, half.opsets) == (model.ir_version, model.opsets)


def test_external_weights_stay_external_and_shrink(tmp_path):
    model = corpus("external_one_file")
    onnxsmith.save(onnxsmith.to_float16(model), tmp_path / "half.onnx")
    saved = onnxsmith.load(tmp_path / "half.onnx")
    assert all(
        each.is_external and each.dtype == DType.FLOAT16 for each in saved.graph.initializers
    )
    feeds = feeds_for(model)
    np.testing.assert_allclose(
        run(tmp_path / "half.onnx", feeds)[0], run(model, feeds)[0], atol=2e-2
    )


def test_masks_keep_their_value_and_epsilons_do_not_vanish():
    model = build("""g (float[2] x) => (float[2] y, float[2] z)
        <float least = {-3.4e38}, float epsilon = {1e-12}> {
        y = Mul (x, least)
        guarded = Add (x, epsilon)
        z = Div (x, guarded)
    }""")
    half, report = outcome("to-float16", model)
    y, z = run(half, x=floats(0, 1))
    assert (y.tolist(), z.round(2).tolist()) == (floats(0, -3.4e38).tolist(), [0, 1])
    assert "mask" in report and "epsilon" in report


def test_a_huge_bound_becomes_the_largest_float16():
    model = build("""g (float[2] x) => (float[2] y) <float low = {0}, float high = {3.4e38}> {
        y = Clip (x, low, high)
    }""")
    half, report = outcome("to-float16", model)
    assert Scopes(half).main.initializer("high").array() == 65504 and "“high”" in report


def test_a_weight_that_is_too_large_keeps_its_nodes_in_float32():
    model = build("""g (float[2] x) => (float[2] y) <float big = {1e6}> {
        a = Mul (x, big)
        b = Round (a)
        y = Div (b, big)
    }""")
    half, report = outcome("to-float16", model)
    assert_same_outputs(model, half, 1e-2)
    assert "too large" in report


def test_arithmetic_on_sizes_is_not_rounded():
    model = build("""g (float[T] x) => (float[?] y) <float three = {3}> {
        s = Shape (x)
        f = Cast <to=1> (s)
        tripled = Mul (f, three)
        n = Cast <to=7> (tripled)
        ones = ConstantOfShape <value = float[1] {1}> (n)
        y = Concat <axis=0> (ones, x)
    }""")
    half = onnxsmith.to_float16(model)
    assert_same_outputs(model, half, 1e-2, feeds_for(model, T=4099))
    assert Scopes(half).main.initializer("three").dtype == DType.FLOAT


def test_a_function_that_takes_several_dtypes_is_left_whole():
    model = build(
        """g (float[2] x, int64[2] i) => (float[2] y, int64[2] j) {
            r = Relu (x)  y = local.twice (r)  j = local.twice (i)
        }
        <domain: "local", opset_import: ["" : 18]>
        twice (p) => (q) { q = Add (p, p) }""",
        imports=', "local" : 1',
    )
    half = onnxsmith.to_float16(model)
    assert_same_outputs(model, half, 1e-2)
    assert half.functions == model.functions


def test_float64_can_become_float32():
    model = build("g (double[2] x) => (double[2] y) <double w = {0.1}> { y = Mul (x, w) }")
    new = onnxsmith.to_float32(model, source="float64")
    assert run(new, x=floats(1, 2))[0].tolist() == floats(0.1, 0.2).tolist()


def test_nothing_to_convert_is_no_change():
    model = cnn()
    assert onnxsmith.to_float32(model) is model


def test_float16_resumes_after_the_softmax_that_a_large_mask_goes_into():
    model = build("""g (float[1,2] x) => (float[1,2] y) <float[2] mask = {0, -1e6}> {
        a = Add (x, mask)  b = Softmax (a)  y = MatMul (b, $w[2,2])
    }""")
    half = onnxsmith.to_float16(model)
    assert_same_outputs(model, half, 1e-2)
    assert Scopes(half).main.initializer("w").dtype == DType.FLOAT16


@pytest.mark.parametrize("kept", [[], ["DFT"]])
def test_the_phase_of_a_faint_spectrum_is_not_zero_over_zero(kept):
    model = build("""g (float[1,3,1] x) => (float[1,3,1] y) {
        spectrum = DFT (x)
        real, imaginary = Split <axis=2, num_outputs=2> (spectrum)
        ratio = Div (imaginary, real)
        phase = Atan (ratio)
        y = MatMul (phase, $w[1,1])
    }""")
    half = onnxsmith.to_float16(model, keep_operators=kept)
    assert_same_outputs(model, half, 1e-2, {"x": floats(1e-9, 5e-9, 2e-9).reshape(1, 3, 1)})
    assert Scopes(half).main.initializer("w").dtype == DType.FLOAT16
