from dataclasses import replace

import numpy as np
import pytest

import onnxsmith
from onnxsmith.model import DType, Edit, Entry, Scopes
from onnxsmith.model.text import byte_size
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
from tests.support.models import as_bytes, corpus, run


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("make", "integer_op"), [(cnn, "ConvInteger"), (transformer, "Gather")])
def test_weights_become_bytes_and_outputs_stay_close(make, integer_op, per_channel):
    model = make()
    new = onnxsmith.quantize_dynamic(model, per_channel=per_channel)
    assert_same_outputs(model, new, 0.03)
    assert interface(new) == interface(model)
    assert not operators(new).keys() & {"Conv", "Gemm"}
    node = next(node for node in new.graph.nodes if node.op_type == integer_op)
    weight = Scopes(new).main.initializer(node.input(integer_op != "Gather"))
    assert weight.dtype in (DType.INT8, DType.UINT8)


@pytest.mark.parametrize("per_channel", [False, True])
def test_it_computes_what_the_quantizer_of_onnxruntime_gives(tmp_path, per_channel):
    from onnxruntime import quantization

    model = build("g (float[2,16] x) => (float[2,8] y) { y = MatMul (x, $w[16,8]) }")
    source, theirs = tmp_path / "source.onnx", tmp_path / "theirs.onnx"
    onnxsmith.save(model, source)
    quantization.quantize_dynamic(source, theirs, per_channel=per_channel)
    ours = onnxsmith.quantize_dynamic(model, per_channel=per_channel, reduce_range=False)
    feeds = feeds_for(model)
    np.testing.assert_allclose(run(ours, feeds), run(theirs, feeds), atol=1e-6)


def test_a_weight_that_two_branches_share_is_stored_once():
    model = build("""g (float[2,4] x, bool c) => (float[2,4] y) {
        y = If (c) <then_branch = a () => (float[2,4] p) { p = MatMul (x, $w[4,4]) },
                    else_branch = b () => (float[2,4] q) { n = Neg (x)  q = MatMul (n, w) }>
    }""")
    new = onnxsmith.quantize_dynamic(model)
    assert_same_outputs(model, new, 0.03)
    assert [t.name for t in new.graph.initializers if len(t.dims) == 2] == ["w_quantized"]


def test_a_weight_in_a_function_is_quantized_there():
    model = build(
        """g (float[1,2] x) => (float[1,2] y) { y = local.f (x) }
        <domain: "local", opset_import: ["" : 18]>
        f (p) => (q) { w = Constant <value = float[2,2] {1, 0, 0.5, 0}> ()  q = MatMul (p, w) }""",
        imports=', "local" : 1',
    )
    new = onnxsmith.quantize_dynamic(model)
    assert_same_outputs(model, new, 0.03)
    assert operators(new)["MatMulInteger"] == 1


def test_an_old_opset_is_raised_and_the_report_says_so():
    model = corpus("opset7_conv_bn")
    new, report = outcome("quantize-dynamic", model)
    assert_same_outputs(model, new, 0.5)
    assert new.opset() == 11
    assert "needs opset 11" in report


def test_chosen_nodes_and_operators_stay():
    model = cnn()
    assert operators(onnxsmith.quantize_dynamic(model, operators=["Gemm"]))["Conv"] == 1
    assert onnxsmith.quantize_dynamic(model, operators=["Gemm"], keep_nodes=["l"]) is model


TIED = """g (int64[1,T] ids) => (float[1,T,512] y) {
    e = Gather ($table[512,64], ids)  t = Transpose (table)  y = MatMul (e, t) }"""
LSTM = """g (float[T,1,16] x) => (float[T,2,1,8] y, float[2,1,8] h) {
    y, h = LSTM <hidden_size = 8, direction = "bidirectional"> (x, $w[2,32,16], $r[2,32,8]) }"""


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_tied_embedding_becomes_one_table_and_the_saving_is_true(per_channel):
    model = build(TIED)
    new, report = outcome("quantize-dynamic", model, per_channel=per_channel)
    assert_same_outputs(model, new, 0.06)
    assert [t.dtype for t in new.graph.initializers if t.size > 512] == [DType.INT8]
    assert f"→ {byte_size(len(as_bytes(new)))} (2" in report


def test_a_weight_that_also_stays_in_float_is_named():
    _, report = outcome("quantize-dynamic", build(TIED), operators=["Gather"])
    assert "still read “table” in float" in report
    assert "(12" in report  # percent


@pytest.mark.parametrize("per_channel", [False, True])
def test_an_lstm_is_left_with_the_reason_unless_it_is_asked_for(per_channel):
    model = build(LSTM)
    new, report = outcome("quantize-dynamic", model)
    assert new is model
    assert "add LSTM to the operators" in report
    new = onnxsmith.quantize_dynamic(model, operators=["LSTM"], per_channel=per_channel)
    assert operators(new) == {"DynamicQuantizeLSTM": 1}
    assert_same_outputs(model, new, 0.03)


def test_columns_of_a_table_behind_a_transpose_are_gathered_rightly():
    model = build("""g (int64[3] i) => (float[6,3] y, float[3,6] z) {
        t = Transpose ($w[5,6])  y = Gather <axis = 1> (t, i)  z = Gather (w, i) }""")
    assert_same_outputs(model, onnxsmith.quantize_dynamic(model), 0.01)


def test_no_sum_of_two_neighbouring_products_passes_16_bits():
    new = onnxsmith.quantize_dynamic(
        build("g (float[1,64] x) => (float[1,9] y) { y = MatMul (x, $w[64,9]) }")
    )
    weight = Scopes(new).main.initializer("w_quantized").array().astype(int)
    assert np.abs(weight[::2] + weight[1::2]).max() * 255 < 2**15
    assert np.abs(weight).max() > 64


def test_new_nodes_inherit_the_module_of_their_layer():
    edit, module = Edit(cnn()), (Entry("namespace", "net: Net/net.stem: Stem/conv: aten.conv"),)
    for scope, node in list(edit.walk()):
        scope.replace(replace(node, metadata=module))
    new = onnxsmith.quantize_dynamic(edit.finish())
    assert {node.metadata for node in new.graph.nodes} == {module}
