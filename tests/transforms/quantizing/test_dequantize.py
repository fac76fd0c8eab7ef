import numpy as np
import onnx.reference
import pytest

import onnxsmith
from onnxsmith.model import DType, Scopes
from tests.support.exports import (
    assert_same_outputs,
    build,
    cnn,
    feeds_for,
    operators,
    outcome,
    transformer,
)
from tests.support.models import as_bytes, parse, run
from tests.transforms.quantizing.test_dynamic import LSTM, TIED
from tests.transforms.quantizing.test_weights_only import DECODER, FORMS, fidelity

BRANCHES = """g (float[2,3,8,8] x) => (float[2,5] y) <float low = {0}, float high = {6}> {
    a = Conv <pads = [1,1,1,1]> (x, $w[4,3,3,3], $b[4])  r = Relu (a)
    c = Conv (r, $v[4,4,1,1], $d[4])  six = Add (c, c)  k = Clip (six, low, high)
    s = Sigmoid (c)  m = Mul (k, s)  j = Concat <axis = 1> (m, r)
    p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (j)  t = Transpose <perm = [0,1,3,2]> (p)
    q = GlobalAveragePool (t)  f = Flatten (q)
    h = Gemm <transB = 1> (f, $u[6,8], $e[6])  y = MatMul (h, $z[6,5]) }"""


def in_float(quantized, **options):
    new, report = outcome("dequantize", quantized, **options)
    tensors = [t for scope in Scopes(new) for t in scope.graph.initializers]
    assert {t.dtype for t in tensors} <= {DType.FLOAT, DType.FLOAT16, DType.INT64}, report
    assert not [op for op in operators(new) if "Quantize" in op or "Integer" in op], report
    assert "com.microsoft" not in {node.domain for node in new.graph.nodes}
    return new


def tables(model):
    return [t.dims for t in model.graph.initializers if t.size > 3000]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("bits", "symmetric"), [(4, False), (4, True), (8, False)])
def test_blocks_come_back_exactly_and_a_tie_holds(form, bits, symmetric):
    options = {"bits": bits, "symmetric": symmetric}
    new = in_float(onnxsmith.quantize_weights(build(DECODER), form=form, **options))
    standard = onnxsmith.quantize_weights(build(DECODER), form="dequantizelinear", **options)
    feeds = feeds_for(new)
    wanted = onnx.reference.ReferenceEvaluator(as_bytes(standard)).run(None, feeds)[0]
    np.testing.assert_allclose(run(new, feeds)[0], wanted, atol=1e-4)
    assert len(tables(new)) == 1


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("make", [cnn, transformer, lambda: build(TIED), lambda: build(LSTM)])
def test_dynamic_quantization_comes_back(make, per_channel):
    model, chosen = make(), ["MatMul", "Gemm", "Conv", "Gather", "LSTM"]
    new = in_float(onnxsmith.quantize_dynamic(model, operators=chosen, per_channel=per_channel))
    assert fidelity(model, new) > 33
    assert len(tables(new)) == len(tables(model))


@pytest.mark.parametrize("text", [BRANCHES, TIED])
def test_static_quantization_comes_back(text):
    model = build(text)
    samples = [feeds_for(model, seed) for seed in range(8)]
    new = in_float(onnxsmith.quantize_static(model, samples=samples, tune=False))
    assert fidelity(model, new) > 30
    assert len(tables(new)) == len(tables(model))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
def test_the_models_of_onnxruntime_get_their_folded_activations_back(tmp_path, form, per_channel):
    from onnxruntime import quantization

    model = build(BRANCHES)
    samples = iter([feeds_for(model, seed) for seed in range(8)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    onnxsmith.save(model, tmp_path / "float.onnx")
    quantization.quantize_static(
        tmp_path / "float.onnx",
        tmp_path / "int8.onnx",
        Reader(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=per_channel,
    )
    quantized = onnxsmith.load(tmp_path / "int8.onnx")
    assert not operators(quantized).keys() & {"Relu", "Clip"}
    assert fidelity(model, in_float(quantized)) > 35
    assert fidelity(model, in_float(quantized, keep_clipping=True)) > 35


def test_a_range_of_any_bounds_is_kept_on_request():
    model = parse("""g (float[3] x) => (float[3] y) <float s = {0.01}, uint8 z = {30}> {
        q = QuantizeLinear (x, s, z)  y = DequantizeLinear (q, s, z) }""")
    x = np.float32([-5, 0.123, 5])
    np.testing.assert_allclose(
        run(in_float(model, keep_clipping=True), x=x)[0], [-0.3, 0.123, 2.25]
    )
    assert "no longer clipped" in outcome("dequantize", model)[1]


def test_integer_inputs_and_outputs_keep_their_types():
    model = parse("""g (uint8[1,2] x) => (uint8[1,2] y)
        <float s = {0.1}, uint8 z = {100}, uint8[2,2] w = {90, 110, 105, 101}> {
        y = QLinearMatMul (x, s, z, w, s, z, s, z) }""")
    new, report = outcome("dequantize", model)
    assert operators(new) == {"DequantizeLinear": 1, "MatMul": 1, "QuantizeLinear": 1}
    assert_same_outputs(model, new, feeds={"x": np.uint8([[120, 90]])})
    assert "arrives quantized" in report


def test_a_weight_that_two_branches_share_comes_back_once():
    model = build("""g (float[2,64] x, bool c) => (float[2,64] y) {
        y = If (c) <then_branch = a () => (float[2,64] p) { p = MatMul (x, $w[64,64]) },
                    else_branch = b () => (float[2,64] q) { n = Neg (x)  q = MatMul (n, w) }> }""")
    for quantized in (onnxsmith.quantize_dynamic(model), onnxsmith.quantize_weights(model, bits=8)):
        new = in_float(quantized)
        assert tables(new) == [(64, 64)]
        assert fidelity(model, new) > 35


def test_sums_that_are_used_as_integers_stay_with_the_reason():
    model = parse("""g (uint8[1,2] x) => (int32[1,1] y) <uint8[2,1] w = {1, 2}> {
        y = MatMulInteger (x, w) }""")
    new, report = outcome("dequantize", model)
    assert new is model
    assert "integer sums are used" in report
    assert "is not quantized" in outcome("dequantize", cnn())[1]


def test_a_bias_that_is_rounded_at_run_time_comes_back():
    model = parse("""g (float[1,1,1,2] x) => (float[1,1,1,2] y) <uint8[1,1,1,1] w = {148},
        uint8 wz = {128}, float ws = {0.1}, float[1] b = {0.7}, int64[4] c = {1, -1, 1, 1}> {
        q, s, z = DynamicQuantizeLinear (x)
        bs = Mul (s, ws)  d = Div (b, bs)  f = Floor (d)  i = Cast <to = 6> (f)  r = Reshape (i, c)
        p = ConvInteger (q, w, z, wz)  a = Add (p, r)  k = Cast <to = 1> (a)
        ys = Mul (s, ws)  y = Mul (k, ys) }""")
    found = run(in_float(model), x=np.float32([[[[1, -3]]]]))[0]
    np.testing.assert_allclose(found.ravel(), [2.7, -5.3], rtol=1e-6)
