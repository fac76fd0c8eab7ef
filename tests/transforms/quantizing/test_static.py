from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.cli import main
from onnxsmith.model import DType, Scopes
from onnxsmith.transforms.quantizing.analysis import QuantizationAnalysis
from onnxsmith.transforms.quantizing.fidelity import Reference
from onnxsmith.transforms.quantizing.preparation import prepare
from onnxsmith.transforms.quantizing.static import quantize_static
from onnxsmith.transforms.sampling import sample_set
from tests.support.exports import outcome
from tests.support.models import as_bytes, assert_valid, run

RNG = np.random.default_rng


def build(text, weights, opset=18, ir=10):
    """`weights` has an array, or the shape of a random one, for each initializer."""
    header = f'<ir_version: {ir}, opset_import: ["" : {opset}, "local" : 1]>\n'
    proto, rng = onnx.parser.parse_model(header + text), RNG(0)
    for name, each in weights.items():
        if isinstance(each, tuple):
            each = (rng.normal(size=each) / np.sqrt(np.prod(each[1:]) or 1)).astype("f4")
        proto.graph.initializer.append(onnx.numpy_helper.from_array(each, name))
    return onnxsmith.load(proto)


def draws(*shape, count=8, seed=1):
    return [{"x": each} for each in RNG(seed).normal(size=(count, *shape)).astype("f4")]


def sqnr(model, quantized, samples):
    a, b = (np.concatenate([run(m, s)[0].ravel() for s in samples]) for m in (model, quantized))
    return 10 * np.log10((a**2).sum() / ((a - b) ** 2).sum())


def nodes(model):
    return [node for scope in Scopes(model) for node in scope.graph.nodes]


def int8_weights(model):
    tensors = (t for scope in Scopes(model) for t in scope.graph.initializers)
    return [t for t in tensors if t.dtype == DType.INT8 and len(t.dims) > 1]


def kernels(model, folder):
    """The operators that onnxruntime runs after its fusions."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    onnxruntime.InferenceSession(as_bytes(model), options, providers=["CPUExecutionProvider"])
    return Counter(node.op_type for node in onnx.load(folder / "fused.onnx").graph.node)


def residual_network(opset=18):
    text = """g (float[1,4,8,8] x) => (float[1,5] y) {
        [stem] a = Conv <pads = [1,1,1,1]> (x, w0, b0)
        n = BatchNormalization (a, gain, shift, mean, variance)
        r = Relu (n)
        p = MaxPool <kernel_shape = [2,2]> (r)
        [first] b = Conv (p, w1)
        c = Relu (b)
        [second] d = Conv <pads = [1,1,1,1]> (c, w2, b2)
        e = Add (d, p)
        f = Relu (e)
        h = GlobalAveragePool (f)
        [last] i = Conv (h, w3)
        j = Flatten (i)
        [head] y = Gemm <transB = 1> (j, w4, b4) }"""
    shapes = {"w0": (8, 4, 3, 3), "w1": (8, 8, 1, 1), "w2": (8, 8, 3, 3), "w3": (8, 8, 1, 1)}
    shapes |= dict.fromkeys(("b0", "b2", "gain", "shift", "mean"), (8,))
    return build(text, {**shapes, "w4": (5, 8), "b4": (5,), "variance": np.ones(8, "f4")}, opset)


IMAGES, NEW_IMAGES = draws(1, 4, 8, 8, count=16), draws(1, 4, 8, 8, count=4, seed=2)
ROWS, NEW_ROWS = draws(32, 16), draws(32, 16, count=2, seed=2)


def test_onnxruntime_fuses_a_whole_network_from_an_old_opset(tmp_path):
    model = residual_network(opset=11)
    new, report = outcome("quantize-static", model, samples=IMAGES, tune=False)
    assert_valid(new)
    assert new.opset() == 13
    assert sqnr(model, new, NEW_IMAGES) > 30
    found = kernels(new, tmp_path)
    assert (found["QLinearConv"], found["QLinearAdd"], found["QGemm"]) == (4, 1, 1)
    assert not {"Conv", "Relu", "BatchNormalization", "GlobalAveragePool"} & found.keys()
    for said in ("Size:", "Time:", "4 samples that calibration did not see", "12 real samples"):
        assert said in report


@pytest.mark.parametrize(
    "options",
    [
        {"activations": "int8", "symmetric": True, "float_bias": True, "quantize_outputs": False},
        {"activations": "uint8", "symmetric": True, "method": "minmax", "per_channel": False},
        {"activations": "int8", "method": "percentile", "equalize": False},
        {"activations": "int16", "symmetric": True, "bias_correction": False},
        {"activations": "uint16"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_each_form(options):
    model = residual_network()
    new = quantize_static(model, samples=IMAGES, tune=False, **options)
    assert_valid(new)
    assert sqnr(model, new, NEW_IMAGES) > 25
    main = Scopes(new).main
    zeros = [main.constant(n.input(2)).array() for n in nodes(new) if n.is_op("QuantizeLinear")]
    assert {each.dtype.name for each in zeros} == {options["activations"]}
    middle = 128 if options["activations"] == "uint8" else 0
    assert all(each == middle for each in zeros) == options.get("symmetric", False)
    if options.get("float_bias"):
        assert DType.INT32 not in {each.dtype for each in new.graph.initializers}


def test_any_choice_of_float_nodes_is_valid_and_is_replayed_exactly():
    model = residual_network()
    analysis = QuantizationAnalysis(model, samples=IMAGES)
    for mask in RNG(0).integers(0, 2, (12, len(analysis.layers))):
        kept = frozenset(layer for layer, keep in zip(analysis.layers, mask, strict=True) if keep)
        new = analysis.model(kept)
        assert_valid(new)
        assert len(int8_weights(new)) == len(analysis.layers) - len(kept)
        assert sqnr(model, new, NEW_IMAGES) > 30
    assert as_bytes(quantize_static(model, **analysis.arguments(kept))) == as_bytes(new)


def fragile_chain():
    """`fragile` must pass small numbers beside large ones that the next node takes away again."""
    text = """g (float[32,16] x) => (float[32,16] y) {
        [a] p = MatMul (x, w0)
        q = Add (p, offsets)
        [fragile] r = MatMul (q, w1)
        s = Sub (r, moved)
        [c] t = MatMul (s, w2)
        [d] y = MatMul (t, w3) }"""
    weights = {
        f"w{n}": np.linalg.qr(RNG(n).normal(size=(16, 16)))[0].astype("f4") for n in range(4)
    }
    offsets = RNG(0).normal(size=(32, 16)).astype("f4") * 100
    return build(text, {**weights, "offsets": offsets, "moved": offsets @ weights["w1"]})


def test_the_harmful_node_stays_in_float_by_default():
    model = fragile_chain()
    new, report = outcome("quantize-static", model, samples=ROWS)
    assert "kept 1 in float" in report
    assert Scopes(new).main.constant("w1")
    assert sqnr(model, new, NEW_ROWS) > 28
    assert sqnr(model, quantize_static(model, samples=ROWS, tune=False), NEW_ROWS) < 5


def test_a_usable_result_is_worth_any_price(monkeypatch):
    monkeypatch.setattr("onnxsmith.transforms.quantizing.pricing._SIZE_PRICE", 1e6)
    model = fragile_chain()
    assert sqnr(model, quantize_static(model, samples=ROWS), NEW_ROWS) > 28


def test_the_analysis_ranks_and_plots():
    model = fragile_chain()
    analysis = QuantizationAnalysis(model, samples=ROWS)
    worst = analysis.sensitivities[0]
    assert Scopes(model).locate(worst.node_id)[1].name == "fragile"
    points = list(analysis.curve())
    assert [len(point.kept) for point in points] == [0, 1, 2, 3]
    assert points[1].sqnr == pytest.approx(
        sqnr(model, analysis.model(points[1].kept), ROWS[3::4]), abs=0.1
    )
    assert points[1].nbytes == len(as_bytes(analysis.model(points[1].kept)))
    seen = analysis.activations[model.graph.id, "x"]
    assert seen.histogram.counts.sum() == 6 * 32 * 16
    assert -5 < seen.grid.low < -2 and 2 < seen.grid.high < 5


def test_a_budget_is_met_or_refused():
    model = fragile_chain()
    new = quantize_static(model, samples=ROWS, min_sqnr=34.5)
    assert sqnr(model, new, ROWS[3::4]) >= 34.5
    assert int8_weights(new)
    with pytest.raises(onnxsmith.Error, match=r"90 dB cannot be met.*best found is \d\d"):
        quantize_static(model, samples=ROWS, min_sqnr=90)


def test_samples_are_required_unless_noise_is_asked_for():
    model = fragile_chain()
    with pytest.raises(onnxsmith.Error, match=r"needs samples.*a folder.*random samples"):
        quantize_static(model)
    with pytest.raises(onnxsmith.Error, match="at least 2 samples"):
        quantize_static(model, samples=ROWS[:1])
    new, report = outcome("quantize-static", model, random_samples=True, tune=False)
    assert "ranges come from noise" in report
    assert "quantized already" in outcome("quantize-static", new, samples=ROWS)[1]


def test_held_out_samples_do_not_calibrate():
    model = build("g (float[32,16] x) => (float[32,16] y) { y = MatMul (x, w) }", {"w": (16, 16)})
    samples = [*ROWS[:3], {"x": ROWS[3]["x"] * 100}]
    assert "fidelity is poor" in outcome("quantize-static", model, samples=samples)[1]


@pytest.mark.parametrize("seconds", [0.5, 2.0])
def test_the_report_says_if_the_result_is_slower(seconds, monkeypatch):
    timing = "onnxsmith.transforms.quantizing.analysis.run_seconds"
    monkeypatch.setattr(timing, lambda models, samples: [seconds, 1.0])
    report = outcome("quantize-static", fragile_chain(), samples=ROWS, tune=False)[1]
    assert f"({1 / seconds:.2f}× the speed)" in report
    assert ("slower than the original" in report) == (seconds > 1)


def test_tied_weights_become_one_table_and_the_mask_stays(tmp_path):
    text = """g (int64[1,6] x, float[1,6,1] mask) => (float[1,6,200] y) {
        e = Gather (table, x)
        turned = Transpose (table)
        scores = MatMul (e, turned)
        fill = Mul (mask, lowest)
        y = Add (scores, fill) }"""
    table = RNG(0).normal(size=(200, 16)).astype("f4") * RNG(1).uniform(0.5, 2, (200, 1)).astype(
        "f4"
    )
    model = build(text, {"table": table, "lowest": np.float32(-3e38)})
    mask = np.zeros((1, 6, 1), "f4")
    samples = [{"x": ids, "mask": mask} for ids in RNG(0).integers(0, 200, (32, 1, 6))]
    new = quantize_static(model, samples=samples, tune=False)
    assert_valid(new)
    assert [each.dims for each in int8_weights(new)] == [(200, 16)]
    assert len(as_bytes(new)) < len(as_bytes(model)) / 2
    assert [node.input(0) for node in nodes(new) if node.is_op("QuantizeLinear")] == ["e"]
    assert sqnr(model, new, samples[:4]) > 30
    assert "MatMulIntegerToFloat" in kernels(new, tmp_path)


def test_weights_in_constant_nodes_and_behind_casts():
    numbers = ", ".join(map(str, RNG(0).normal(size=256)))
    text = f"""g (float[32,16] x) => (float[32,16] y) {{
        w0 = Constant <value = float[16,16] {{{numbers}}}> ()
        a = MatMul (x, w0)
        wide = Cast <to = 1> (half)
        turned = Transpose (wide)
        y = MatMul (a, turned) }}"""
    model = build(text, {"half": RNG(1).normal(size=(16, 16)).astype("f2")})
    new = quantize_static(model, samples=ROWS, tune=False)
    assert max(each.nbytes for each in new.graph.initializers) == 256
    assert len(int8_weights(new)) == 2
    assert sqnr(model, new, NEW_ROWS) > 30


def test_what_is_not_quantized_is_named_with_its_reason():
    text = """g (float[N,16] x) => (float[N,16] y, float[1,16] z, float[N,16] m) {
        y = MatMul (x, w)
        size = Shape (x)
        sizes = Cast <to = 1> (size)
        row = Unsqueeze (sizes, zero)
        z = MatMul (row, frequencies)
        masked = Add (x, lowest)
        m = MatMul (masked, v) }"""
    weights = {"w": (16, 16), "v": (16, 16), "frequencies": (2, 16), "zero": np.int64([0])}
    model = build(text, {**weights, "lowest": np.float32([0] * 15 + [-1e30])})
    new, report = outcome("quantize-static", model, samples=ROWS, tune=False)
    assert len(int8_weights(new)) == 1
    assert "follows from shapes" in report
    assert "values are a mask" in report


def test_branches_and_loops():
    text = """g (float[32,16] x, bool flag) => (float[32,16] y) {
        a = If (flag) <
            then_branch = yes () => (float[32,16] t) { t = MatMul (x, w0) },
            else_branch = no () => (float[32,16] e) { r = Relu (x)  e = MatMul (r, w1) }>
        y = Loop (three, "", a) <body = step (int64 i, bool go, float[32,16] h)
            => (bool more, float[32,16] next) {
                more = Identity (go)
                u = MatMul (h, w2)
                next = Tanh (u) }> }"""
    model = build(text, {**{f"w{n}": (16, 16) for n in range(3)}, "three": np.int64(3)})
    both = [{**each, "flag": np.array(n % 2 == 0)} for n, each in enumerate(ROWS)]
    new = quantize_static(model, samples=both, tune=False)
    assert_valid(new)
    assert len(int8_weights(new)) == 3
    assert sqnr(model, new, both) > 27
    new, report = outcome("quantize-static", model, samples=both[::2], tune=False)
    assert len(int8_weights(new)) == 2
    assert "no calibration sample reaches it" in report


def test_each_call_of_a_function_gets_its_own_scales():
    text = """g (float[32,16] x) => (float[32,16] y) {
        [one] a = local.Block (x, w0, w1)
        b = Mul (a, thousand)
        [two] y = local.Block (b, w2, w3) }
    <domain: "local", opset_import: ["" : 18]>
    Block (x, v, w) => (y) { [up] h = MatMul (x, v)  r = Relu (h)  [down] y = MatMul (r, w) }"""
    model = build(text, {**{f"w{n}": (16, 16) for n in range(4)}, "thousand": np.float32(1000)})
    analysis = QuantizationAnalysis(model, samples=ROWS)
    assert sqnr(model, analysis.model(()), NEW_ROWS) > 28
    assert not any(node.metadata for node in nodes(analysis.model(())))
    calls = [Scopes(model).locate(analysis.node_id(each))[1].name for each in analysis.layers]
    assert calls == ["one", "one", "two", "two"]
    replayed = quantize_static(model, **analysis.arguments(analysis.layers[:3]))
    assert as_bytes(replayed) == as_bytes(analysis.model(analysis.layers[:3]))
    new = quantize_static(model, samples=ROWS, tune=False, keep_nodes=["up"])
    assert {each.name for each in int8_weights(new)} == {"w1_quantized", "w3_quantized"}


def test_external_data_stays_external(tmp_path):
    model = build("g (float[32,16] x) => (float[32,256] y) { y = MatMul (x, w) }", {"w": (16, 256)})
    onnx.save(model.to_proto(), tmp_path / "float.onnx", save_as_external_data=True)
    new = quantize_static(onnxsmith.load(tmp_path / "float.onnx"), samples=ROWS, tune=False)
    onnxsmith.save(new, tmp_path / "int8.onnx")
    assert (tmp_path / "int8.onnx").stat().st_size < 4096
    assert sqnr(model, tmp_path / "int8.onnx", NEW_ROWS) > 30


UNEVEN = np.geomspace(0.02, 10, 8).astype("f4")


@pytest.mark.parametrize(
    "middle",
    [
        "r = Relu (a)",
        "s = Add (a, three)  c = Clip (s, zero, six)  m = Mul (a, c)  r = Div (m, six)",
        "s = Abs (a)  m = Mul (s, six)  r = Add (m, zero)",
    ],
    ids=["relu", "hard-swish", "gain"],
)
def test_equalization_rescues_uneven_channels(middle):
    text = f"""g (float[1,4,8,8] x) => (float[1,8,6,6] y) {{
        a = Conv (x, w0)  {middle}  y = Conv <group = 8> (r, w1) }}"""
    w0, w1 = (RNG(0).normal(size=s).astype("f4") for s in ((8, 4, 1, 1), (8, 1, 3, 3)))
    gains = UNEVEN.reshape(8, 1, 1, 1)
    numbers = {"zero": np.float32(0), "three": np.float32(3), "six": np.float32(6)}
    model = build(text, {"w0": w0 * gains, "w1": w1 / gains, **numbers})
    plain, equalized = (
        sqnr(model, quantize_static(model, samples=IMAGES, tune=False, equalize=on), NEW_IMAGES)
        for on in (False, True)
    )
    assert equalized > max(plain + 12, 25)


def test_bias_correction_cancels_the_mean_error():
    text = "g (float[1,32,16] x) => (float[1,32,16] y) { a = MatMul (x, w)  y = Add (b, a) }"
    model = build(text, {"w": (16, 16), "b": (16,)})
    samples = [{"x": each["x"][None] + 20} for each in ROWS]

    def offset(corrected):
        new = quantize_static(model, samples=samples, tune=False, bias_correction=corrected)
        return np.abs(
            np.mean([run(new, s)[0] - run(model, s)[0] for s in samples], (0, 1, 2))
        ).mean()

    assert offset(True) < offset(False) / 5


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("Conv <pads = [1,0,2,1], strides = [2,1]>", (8, 4, 3, 3)),
        ('Conv <group = 4, auto_pad = "SAME_UPPER">', (4, 1, 5, 5)),
        ("Conv <group = 2, dilations = [2,1]>", (6, 2, 3, 2)),
        ("MatMul", (150, 8)),
    ],
)
def test_gptq_rounding_cancels_errors_on_correlated_inputs(node, shape):
    text = f"g (float[1,4,12,150] x) => (float[1,C,H,W] y) {{ y = {node} (x, w) }}"
    model = build(text, {"w": shape})
    levels, grain = draws(1, 4, 1, 1, count=12), draws(1, 4, 12, 150, count=12)
    smooth = [{"x": a["x"] + b["x"] / 20} for a, b in zip(levels, grain, strict=True)]
    options = {"samples": smooth[:10], "tune": False, "activations": "int16"}
    nearest, gptq = (
        sqnr(model, quantize_static(model, gptq=on, **options), smooth[10:]) for on in (False, True)
    )
    assert gptq > nearest + 3


def test_integer_kernels_do_not_saturate():
    """Large inputs meet large weights of one sign, which overflows 16 bits without VNNI."""
    text = """g (float[1,4,8,8] x) => (float[1,4] y) {
        a = Conv (x, w0)  b = Flatten (a)  y = MatMul (b, w1) }"""
    weights = {"w0": (8, 4, 3, 3), "w1": (288, 4)}
    model = build(text, {n: RNG(0).uniform(0.5, 1, s).astype("f4") for n, s in weights.items()}, 21)
    samples = [{"x": each["x"] + 20} for each in IMAGES]
    new = quantize_static(model, samples=samples, tune=False)
    exact = ReferenceEvaluator(new.to_proto()).run(None, samples[0])[0]
    np.testing.assert_allclose(run(new, samples[0])[0], exact, rtol=1e-3)
    matrix = next(each for each in int8_weights(new) if len(each.dims) == 2).array().astype(int)
    assert np.abs(matrix[::2] + matrix[1::2]).max() <= 128


def test_a_dead_channel_with_a_large_bias_keeps_it():
    weight = RNG(0).normal(size=(5, 16)).astype("f4") * np.float32([[1], [1], [1], [1e-12], [0]])
    text = "g (float[32,16] x) => (float[32,5] y) { y = Gemm <transB = 1> (x, w, b) }"
    model = build(text, {"w": weight, "b": np.float32([0, 0, 0, 7, -9])})
    result = run(quantize_static(model, samples=ROWS, tune=False), NEW_ROWS[0])[0]
    np.testing.assert_allclose(result[0, 3:], [7, -9], rtol=1e-4)


@pytest.mark.parametrize(("padding", "left"), [(0, []), (1, ["Mul", "Add"])])
def test_scalars_fold_into_a_convolution_unless_it_pads(padding, left):
    text = f"""g (float[1,4,8,8] x) => (float[1,8,H,W] y) {{
        a = Mul (gain, x)  b = Add (a, shift)
        y = Conv <group = 2, pads = {[padding] * 4}> (b, w) }}"""
    model = build(text, {"w": (8, 2, 3, 3), "gain": np.float32([-3]), "shift": np.float32(2)})
    prepared = prepare(model, 13).model
    assert [node.op_type for node in nodes(prepared)] == [*left, "Conv"]
    np.testing.assert_allclose(run(prepared, IMAGES[0])[0], run(model, IMAGES[0])[0], atol=1e-5)


def test_a_head_has_room_for_features_that_the_samples_lack():
    text = """g (float[1,4,8,8] x) => (float[1,5] y) {
        p = GlobalAveragePool (x)  f = Flatten (p)  y = MatMul (f, w) }"""
    model = build(text, {"w": (4, 5)})
    new = quantize_static(model, samples=IMAGES, tune=False)
    assert sqnr(model, new, [{"x": each["x"] * 3} for each in IMAGES]) > 30


def test_channels_after_a_gelu_have_room_to_fire_on_new_inputs():
    text = "g (float[32,64] x) => (float[32,16] y) { h = Gelu (x)  y = MatMul (h, w) }"
    model, gains = build(text, {"w": (64, 16)}, opset=20), np.ones(64, "f4")
    gains[0], gains[1:9] = 4, 0.05
    samples = [{"x": each["x"] * gains} for each in draws(32, 64)]
    gains[1:9] = 0.8
    new = [{"x": each["x"] * gains} for each in draws(32, 64, seed=2)]
    assert sqnr(model, quantize_static(model, samples=samples, tune=False), new) > 35


def test_many_layers_are_ranked_in_runs(monkeypatch):
    monkeypatch.setattr("onnxsmith.transforms.quantizing.analysis._MOST_TRIALS", 2)
    ranked = QuantizationAnalysis(fragile_chain(), samples=ROWS).sensitivities
    assert {each.label for each in ranked[:2]} == {"a", "fragile"}
    assert {each.together for each in ranked} == {2}


def test_ranking_uses_the_samples_that_suffer_most():
    model = build("g (float[32,16] x) => (float[32,16] y) { y = MatMul (x, w) }", {"w": (16, 16)})
    quantized = quantize_static(model, samples=ROWS, tune=False)
    clipped = {"x": ROWS[0]["x"] * 3}
    reference = Reference(model, sample_set(samples=[*ROWS[:5], clipped, *ROWS[5:]]))
    np.testing.assert_array_equal(
        reference.hardest(quantized, 1).values(0, model)["x"], clipped["x"]
    )


def test_the_command_reads_a_folder_of_samples(tmp_path, capsys):
    model, folder = fragile_chain(), tmp_path / "rows"
    folder.mkdir()
    for index, sample in enumerate(ROWS):
        np.savez(folder / f"{index}.npz", **sample)
    onnxsmith.save(model, source := tmp_path / "float.onnx")
    options = ("--samples", folder, "--no-tune", "--keep-nodes", "fragile")
    assert main([*map(str, ("quantize-static", source, *options, "-o", tmp_path / "q.onnx"))]) == 0
    assert "6 real samples from rows" in "".join(capsys.readouterr())
    assert sqnr(model, tmp_path / "q.onnx", NEW_ROWS) > 28
