from unittest.mock import Mock

import numpy as np
import onnx.reference
import pytest

import onnxsmith
from onnxsmith.cli import main, verifying
from onnxsmith.model import DType, Edit, Tensor
from onnxsmith.transforms.quantizing import stages, streaming
from onnxsmith.transforms.quantizing.blocks import BlockForm, quantize_blocks
from onnxsmith.transforms.quantizing.fidelity import ONE_THREAD, Reference
from onnxsmith.transforms.sampling import sample_set
from tests.support.exports import build, feeds_for, interface, operators, outcome
from tests.support.models import as_bytes, assert_valid, run

FORMS = ["matmulnbits", "dequantizelinear"]
# 72 columns are two blocks and a part of a third, so a row's zero points end within a byte.
DECODER = """g (int64[2,3] ids) => (float[6,51] y) {
    e = Gather ($table[51,72], ids)
    m = MatMul (e, $up[72,33])  r = Reshape (m, #[6,33])
    h = Gemm <transB = 1> (r, $down[72,33], $bias[72])
    t = Transpose (table)  y = MatMul (h, t) }"""


def sqnr(wanted, found):
    return 10 * np.log10(np.sum(np.square(wanted)) / np.sum(np.square(wanted - found)))


def fidelity(old, new, feeds=None):
    assert_valid(new)
    feeds = feeds or feeds_for(old)
    return sqnr(run(old, feeds)[0].astype("f4"), run(new, feeds)[0].astype("f4"))


def restored(weight):
    scales, zeros = (
        np.repeat(each.array(), weight.form.block_size, 1)
        for each in (weight.scales, weight.zero_points)
    )
    return ((weight.codes.array().astype("f4") - zeros) * scales)[:, : weight.columns]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("bits", "least"), [(4, 16), (8, 36)])
def test_a_tied_decoder_keeps_its_outputs_and_has_one_table(form, symmetric, bits, least):
    model = build(DECODER)
    new = onnxsmith.quantize_weights(model, bits=bits, form=form, symmetric=symmetric)
    assert fidelity(model, new) > least
    assert interface(new) == interface(model)
    large = [t for t in new.graph.initializers if t.size > 1000]
    assert len(large) == 3
    assert DType.FLOAT not in {t.dtype for t in large}
    assert any(node.domain for node in new.graph.nodes) == (form == "matmulnbits")


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_report_warns_of_what_an_old_onnxruntime_misreads(symmetric):
    report = onnxsmith.quantize_weights.run(build(DECODER), {"symmetric": symmetric}).report
    assert any("onnxruntime 1.23" in note for note in report.notes) != symmetric


def test_both_forms_hold_the_same_numbers_by_the_standard():
    model = build(DECODER)
    feeds = feeds_for(model)
    standard = onnxsmith.quantize_weights(model, form="dequantizelinear")
    wanted = onnx.reference.ReferenceEvaluator(as_bytes(standard)).run(None, feeds)[0]
    found = run(onnxsmith.quantize_weights(model, int8_compute=False), feeds)[0]
    np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_a_float16_model_gets_float16_scales(form):
    model = onnxsmith.to_float16(build(DECODER), calibrate=False)
    new = onnxsmith.quantize_weights(model, form=form)
    assert fidelity(model, new) > 16
    assert {t.dtype for t in new.graph.initializers if "scales" in t.name} == {DType.FLOAT16}


def test_the_search_has_less_error_than_the_quantizer_of_onnxruntime():
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = build("g (float[128,128] x) => (float[128,64] y) { y = MatMul (x, $w[128,64]) }")
    edit = Edit(model)
    values = np.random.default_rng(0).normal(size=(128, 64)).astype("f4")
    edit.main.set_tensor("w", Tensor.of(values))
    model, feeds = edit.finish(), {"x": np.eye(128, dtype="f4")}
    peer = MatMulNBitsQuantizer(onnx.load_from_string(as_bytes(model)), bits=4, block_size=32)
    peer.process()
    ours = onnxsmith.quantize_weights(model, int8_compute=False)
    theirs = onnxsmith.load(peer.model.model)
    assert fidelity(model, ours, feeds) > fidelity(model, theirs, feeds) + 0.3


@pytest.mark.parametrize("seed", range(8))
def test_chunks_layout_and_magnitude_make_no_difference(seed, monkeypatch):
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(2, 90, 2)).astype("f4")
    values[0] = 0
    values *= np.float32(10.0 ** random.integers(-20, 8))
    form = BlockForm(int(random.choice([4, 8])), 16, bool(seed % 2))
    whole = restored(quantize_blocks(Tensor.of(values), 0, form, DType.FLOAT))
    monkeypatch.setattr(streaming, "BLOCK_ELEMENTS", 64)
    monkeypatch.setattr(streaming, "_SLAB_ELEMENTS", 300)
    pieces = restored(quantize_blocks(Tensor.of(values.T), 1, form, DType.FLOAT))
    np.testing.assert_array_equal(pieces, whole)
    assert not whole[0].any()
    assert sqnr(values.astype("f8"), whole) > 6 * form.bits - 6


def test_samples_shift_the_error_away_from_large_activations():
    model = build("g (float[16,64] x) => (float[16,64] y) { y = MatMul (x, $w[64,64]) }")
    random, gains = np.random.default_rng(0), np.where(np.arange(64) % 16, 1, 30)
    *samples, test = [{"x": (random.normal(size=(16, 64)) * gains).astype("f4")} for _ in range(4)]
    plain = onnxsmith.quantize_weights(model)
    tuned = onnxsmith.quantize_weights(model, samples=samples)
    assert fidelity(model, tuned, test) > fidelity(model, plain, test) + 3


def test_the_layer_that_harms_the_final_output_stays_at_8_bits():
    model = build("""g (float[4,32] x) => (float[4,32] cache, float[4,32] y) {
        cache = MatMul (x, $a[32,32])  q = MatMul (x, $b[32,32])  r = MatMul (x, $c[32,32])
        big = Constant <value = float {50}> ()  loud = Mul (q, big)  y = Sum (cache, loud, r) }""")
    samples = [feeds_for(model, seed) for seed in range(2)]
    new, report = outcome("quantize-weights", model, samples=samples, sensitive_percent=40)
    assert [n.get("bits") for n in new.graph.nodes if n.op_type == "MatMulNBits"] == [4, 8, 4]
    assert "2 nodes to 4 bits, and of 1 more to 8" in report


@pytest.mark.parametrize("form", FORMS)
def test_subgraphs_share_a_weight_and_functions_are_quantized(form):
    numbers = ", ".join(str(n % 7 - 3) for n in range(64))
    model = build(
        """g (float[2,32] x, bool c) => (float[2,2] y) {
            z = If (c) <then_branch = a () => (float[2,32] p) { p = MatMul (x, $w[32,32]) },
                else_branch = b () => (float[2,32] q) { n = Neg (x)  q = MatMul (n, w) }>
            y = local.f (z) }
        <domain: "local", opset_import: ["" : 18]>
        f (p) => (q) { k = Constant <value = float[32,2] {NUMBERS}> ()  q = MatMul (p, k) }
        """.replace("NUMBERS", numbers),
        imports=', "local" : 1',
    )
    samples = [feeds_for(model)]
    new = onnxsmith.quantize_weights(model, bits=8, form=form, samples=samples)
    assert fidelity(model, new) > 30
    assert operators(new)["MatMulNBits" if form == "matmulnbits" else "DequantizeLinear"] == 3
    assert [t.name for t in new.graph.initializers if t.size > 500] == ["w_quantized"]


def test_stages_hold_few_weights_and_give_the_results_of_the_whole(monkeypatch):
    """No stage may end while the sequence is in use, and `early` is an output of the first."""
    model = build("""g (float[4,32] x) => (float[4,32] early, float[4,32] y) {
        early = MatMul (x, $a[32,32])  turned = Transpose (a)  size = Shape (early)
        p = MatMul (early, $b[32,32])  both = SequenceConstruct (p, early)
        q = MatMul (p, $c[32,32])  last = Constant <value = int64 {1}> ()
        again = SequenceAt (both, last)  r = Add (q, again)
        s = MatMul (r, $d[32,32])  t = Reshape (s, size)  y = MatMul (t, turned) }""")
    feeds = [feeds_for(model, seed) for seed in range(2)]
    samples, whole = sample_set(samples=feeds), onnxsmith.quantize_weights(model, samples=feeds)
    monkeypatch.setattr(stages, "_STAGE_BYTES", 4096)
    sessions = stages.stage_sessions(model, samples, ONE_THREAD)
    weights = [{t.name for t in each.models[0].graph.initializers} for each in sessions]
    assert weights == [{"a"}, {"b", "c"}, {"d"}, {"a"}]
    noise = Reference(model, samples).noise(whole)
    monkeypatch.setattr(stages, "_STAGE_BYTES", 500)
    assert Reference(model, samples, staged=True).noise(whole) == pytest.approx(noise, rel=0.01)
    assert as_bytes(onnxsmith.quantize_weights(model, samples=feeds)) == as_bytes(whole)


@pytest.mark.parametrize(("bits", "cosine"), [(4, 0.05), (8, 0.02)])
def test_verifying_allows_for_the_width(bits, cosine, tmp_path, monkeypatch):
    model = build("g (float[16,64] x) => (float[16,64] y) { y = MatMul (x, $w[64,64]) }")
    onnxsmith.save(model, source := tmp_path / "float.onnx")
    monkeypatch.setattr(verifying, "verify", spy := Mock(wraps=verifying.verify))
    options = ("--bits", bits, "--verify", "-o", tmp_path / "new.onnx")
    assert main([*map(str, ("quantize-weights", source, *options))]) == 0
    assert spy.call_args.args[3].cosine == cosine


def test_external_weights_stay_external(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.load_from_string(as_bytes(build(DECODER))), path, save_as_external_data=True)
    new = onnxsmith.quantize_weights(onnxsmith.load(path), bits=8)
    assert all(t.is_external for t in new.graph.initializers if t.name.endswith("_quantized"))


def test_what_is_left_has_a_reason():
    model = build("""g (float[1,2] x, float[1,2,4,4] i, int64[1] n)
        => (float[1,9] y, float[1,2,4,4] z, float[1,32] e) {
        y = MatMul (x, $w[2,9])  z = Conv (i, $k[2,2,1,1])  e = Gather ($t[4,32], n) }""")
    new, report = outcome("quantize-weights", model, embeddings=False)
    assert new is model
    for reason in ("too narrow", "only MatMul, Gemm and Gather", "embeddings were left out"):
        assert reason in report


@pytest.mark.parametrize(("percent", "bits"), [(30, [4, 8, 8]), (5, [4, 4, 8]), (0, [4, 4, 4])])
def test_without_samples_the_last_and_the_small_layers_stay_at_8_bits_if_there_is_room(
    percent, bits
):
    model = build("""g (float[1,64] x) => (float[1,8] y) {
        h = MatMul (x, $a[64,64])  n = MatMul (h, $c[64,16])  p = MatMul (n, $b[16,8])
        y = Softmax (p) }""")
    new = onnxsmith.quantize_weights(model, sensitive_percent=percent)
    assert [n.get("bits") for n in new.graph.nodes if n.op_type == "MatMulNBits"] == bits
