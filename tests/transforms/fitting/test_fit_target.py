import numpy as np
import pytest

import onnxsmith
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.analysis.targets import assess
from onnxsmith.cli import main
from onnxsmith.model import DType
from tests.support.exports import (
    assert_same_outputs,
    build,
    feeds_for,
    interface,
    operators,
    outcome,
)
from tests.support.fitting import fitted, target_file
from tests.support.models import run

CONTRIB = ', "com.microsoft" : 1'
GELU = """g (float[2,8] x) => (float[2,8] y) <float root = {1.4142135}, float one = {1},
    float half = {0.5}> {
    a = Div (x, root)  b = Erf (a)  c = Add (b, one)  d = Mul (x, c)  y = Mul (d, half) }"""
HEADS = """g (float[N,L,8] x) => (float[N,L,2,4] y) <int64 zero = {0}, int64 one = {1}> {
    s = Shape (x)  n = Gather (s, zero)  l = Gather (s, one)
    n1 = Unsqueeze (n, #[0])  l1 = Unsqueeze (l, #[0])
    shape = Concat <axis=0> (n1, l1, #[2,4])  y = Reshape (x, shape) }"""
STATIC = [{"static_shapes": "all"}]


def qdq(zero_point):
    return build(f"""g (float[1,2,4,4] x) => (float[1,1,4,4] y) <float s = {{0.02}},
        uint8 z = {{{zero_point}}}, int8[1,2,1,1] w = {{100, -50}}, int32[1] b = {{700}},
        float bs = {{0.0004}}> {{
        q = QuantizeLinear (x, s, z)  d = DequantizeLinear (q, s, z)
        weight = DequantizeLinear (w, s)  bias = DequantizeLinear (b, bs)
        y = Conv (d, weight, bias) }}""")


def test_supported_nodes_stay_the_very_same(tmp_path):
    model = build("""g (float[4] x) => (float[4] y) {
        k = Add ($a[4], $b[4])  i = Identity (x)  dead = Relu (x)  n = Neg (i)  y = Mul (n, k) }""")
    result = fitted(model, target_file(tmp_path, "Add Identity Relu Mul")).model
    old, new = ({id(node): node.op_type for node in m.graph.nodes} for m in (model, result))
    assert [op for key, op in old.items() if key not in new] == ["Neg"]
    assert (
        onnxsmith.fit_target(result, target=target_file(tmp_path, "Add Identity Relu Mul"))
        is result
    )


def test_a_rewrite_that_the_target_lacks_is_not_kept(tmp_path):
    model = build("g (float[4] x) => (float[4] y) { y = Mish (x) }")
    result, text = outcome("fit-target", model, target=target_file(tmp_path, "Mul Tanh"))
    assert result is model
    assert text.startswith("No rewrite helps for NPU: refused, with 1 of 1 node not supported")


def test_a_way_that_fails_beside_its_neighbours_gives_way_to_the_next(tmp_path):
    model = build("g (float[N] x) => (float[N] y) { y = Neg (x) }")
    target = target_file(tmp_path, "Sub", {"ops": "Mul", "static_shapes": "A"})
    assert operators(fitted(model, target).model) == {"Sub": 1}


def test_contrib_operators_become_the_standard_ones_that_the_target_has():
    text = "g (float[2,8] x) => (float[2,8] y) { y = com.microsoft.BiasGelu (x, $b[8]) }"
    for opset, expected in ((20, {"Add", "Gelu"}), (13, {"Add", "Div", "Erf", "Mul"})):
        model = build(text, opset=opset, imports=CONTRIB)
        result = fitted(model, "tensorrt").model
        assert set(operators(result)) <= expected
        assert result.opset("com.microsoft") is None
        assert_same_outputs(model, result)


def test_a_refused_node_may_become_nodes_on_the_cpu(tmp_path):
    (tmp_path / "cpu").mkdir()
    target = target_file(tmp_path, "Relu", fallback=target_file(tmp_path / "cpu", "Mul"))
    result = onnxsmith.fit_target(build("g (float[4] x) => (y) { y = Neg (x) }"), target=target)
    assert [each.place for each in assess(result, target).findings] == ["cpu"]


def test_it_fuses_for_a_target_that_has_only_the_whole(tmp_path):
    model = build(GELU, opset=13)
    result = fitted(model, target_file(tmp_path, "Gelu Div Add Mul"), approximate=True).model
    assert (operators(result), result.opset()) == ({"Gelu": 1}, 20)
    assert_same_outputs(model, result)


def test_batch_normalization_merges_into_a_convolution(tmp_path):
    model = build("""g (float[1,2,4,4] x) => (y) <float[3] v = {1, 2, 3}> {
        c = Conv (x, $w[3,2,1,1])  y = BatchNormalization (c, $a[3], $b[3], $m[3], v) }""")
    result = fitted(model, target_file(tmp_path, "Conv Mul Add")).model
    assert operators(result) == {"Conv": 1}
    assert_same_outputs(model, result)


@pytest.mark.parametrize(
    ("fields", "entry", "opset"),
    [
        ({"opsets": {"ai.onnx": "9..13"}}, "ReduceMax", 13),
        ({}, {"ops": "ReduceMax", "opsets": "20.."}, 20),
    ],
)
def test_the_nearest_supported_opset_is_chosen(tmp_path, fields, entry, opset):
    model = build("g (float[2,3] x) => (y) { y = ReduceMax (x, #[1]) }")
    result = fitted(model, target_file(tmp_path, entry, **fields)).model
    assert result.opset() == opset
    assert_same_outputs(model, result)


def test_the_opset_is_raised_for_a_rewrite(tmp_path):
    model = build('g (float[8] x) => (y) { y = Pad <mode="reflect", pads=[2,2]> (x) }', opset=9)
    result = fitted(model, target_file(tmp_path, "Slice Concat")).model
    assert result.opset() == 10
    assert_same_outputs(model, result)


def test_it_asks_for_dimensions_and_then_folds_the_shape_arithmetic(tmp_path):
    model, target = build(HEADS), target_file(tmp_path, "Reshape Relu", limits=STATIC)
    _, text = outcome("fit-target", model, target=target)
    assert "Fixed sizes for “N” and “L” (--dim NAME=SIZE)" in text
    result = fitted(model, target, dim={"N": 2, "L": 2}).model
    assert operators(result) == {"Reshape": 1}
    assert_same_outputs(model, result)
    with pytest.raises(onnxsmith.Error, match="no dynamic dimension “M”"):
        onnxsmith.fit_target(model, target=target, dim={"M": 2})


def test_the_summary_says_when_only_dimensions_help():
    model = build("g (float[N] x) => (float[N] y) { y = Relu (x) }")
    assert "QNN needs fixed dimensions: " in outcome("fit-target", model, target="qnn")[1]


def test_a_computed_shape_becomes_a_constant_one_that_stays_dynamic(tmp_path):
    model = build(HEADS)
    result = fitted(model, target_file(tmp_path, "Reshape Shape Concat Unsqueeze")).model
    assert operators(result) == {"Reshape": 1}
    assert_same_outputs(model, result, feeds=feeds_for(model, N=3, L=5))


def test_only_an_input_that_must_be_constant_is_folded(tmp_path):
    model = build("""g (float[2,4] x) => (y) {
        w = Transpose ($u[3,4])  k = Neg ($v[3])  p = MatMul (x, w)  y = Add (p, k) }""")
    target = target_file(tmp_path, "Transpose Neg Add", {"ops": "MatMul", "initializer": "B"})
    result = fitted(model, target).model
    assert operators(result) == {"Neg": 1, "MatMul": 1, "Add": 1}
    assert_same_outputs(model, result)


def test_an_overridable_weight_is_frozen_if_it_must_be_constant(tmp_path):
    model = build("""g (float[2] x, float[2,1] w = {1, 2}, float[1] b = {3}) => (y) {
        p = MatMul (x, w)  y = Add (p, b) }""")
    done = fitted(model, target_file(tmp_path, "Add", {"ops": "MatMul", "constant": "B"}))
    assert list(interface(done.model)) == ["x", "b", "y"]
    assert any("no longer feed “w”" in note for note in done.report.notes)


def test_a_branch_on_a_static_shape_is_taken(tmp_path):
    model = build("""g (float[3] x) => (float[3] y) <int64 three = {3}> {
        n = Size (x)  c = Equal (n, three)
        y = If (c) <then_branch = t () => (float[3] a) { a = Neg (x) },
                    else_branch = e () => (float[3] b) { b = Erf (x) }> }""")
    result = fitted(model, target_file(tmp_path, "Size Equal Mul")).model
    assert operators(result) == {"Mul": 1}
    assert_same_outputs(model, result)


def test_functions_are_inlined_only_where_needed(tmp_path):
    model = build("g (float[4] x) => (float[4] y) { [inner] y = Neg (x) }")
    model = onnxsmith.make_function(model, nodes=["inner"], name="Layer")
    assert fitted(model, target_file(tmp_path, "Mul")).model.functions
    assert not fitted(model, target_file(tmp_path, "Mul", on_load={})).model.functions


def test_dead_nodes_that_are_unsupported_go(tmp_path):
    model = build("g (float[4] x) => (float[4] y) { dead = Erf (x)  y = Relu (x) }")
    assert operators(fitted(model, target_file(tmp_path, "Relu")).model) == {"Relu": 1}


@pytest.mark.parametrize(
    ("source", "wanted"), [("double", "float32"), ("float16", "float32"), ("int64", "int32")]
)
def test_input_and_output_types_change_only_if_that_mends_more(tmp_path, source, wanted):
    model = build(f"g ({source}[4] x, {source}[4] z) => ({source}[4] y) {{ y = Max (x, z) }}")
    target = target_file(tmp_path, {"ops": "Max", "dtypes": wanted})
    done = fitted(model, target)
    assert set(interface(done.model).values()) == {f"{wanted}[4]"}
    assert any(f"are now {wanted}" in note for note in done.report.notes)
    assert onnxsmith.fit_target(model, target=target, keep_io_types=True) is model
    if source != "int64":
        result = fitted(
            model, target_file(tmp_path, "Cast", {"ops": "Max", "dtypes": wanted})
        ).model
        assert interface(result) == interface(model)
        assert_same_outputs(model, result)


def test_an_approximation_is_opt_in_and_measured(tmp_path):
    model, target = build(GELU), target_file(tmp_path, "Div Add Mul Tanh")
    result, text = outcome("fit-target", model, target=target)
    assert result is model
    assert "An approximation (--approximate) may mend it" in text
    result, text = outcome("fit-target", model, target=target, approximate=True)
    assert "with an approximation of Erf" in text
    assert "The outputs have changed. On seeded inputs, the worst is “y”, with an SQNR of" in text
    assert_same_outputs(model, result, 1e-3)


def test_float16_is_an_approximation(tmp_path):
    model = build("g (float[4,4] x) => (y) { y = MatMul (x, $w[4,4]) }")
    target = target_file(tmp_path, "Cast", {"ops": "MatMul", "dtypes": "float16"})
    assert onnxsmith.fit_target(model, target=target) is model
    assert_same_outputs(model, fitted(model, target, approximate=True).model, 1e-2)


def test_centred_uint8_becomes_int8_exactly_and_biases_become_float():
    model = qdq(128)
    result = fitted(model, "tensorrt").model
    assert operators(result) == {"QuantizeLinear": 1, "DequantizeLinear": 2, "Conv": 1}
    assert_same_outputs(model, result)


@pytest.mark.parametrize("zero_point", [0, 100])
def test_other_zero_points_need_consent(zero_point):
    model = qdq(zero_point)
    assert assess(onnxsmith.fit_target(model, target="tensorrt"), "tensorrt").is_refused
    result = fitted(model, "tensorrt", approximate=True).model
    assert operators(result)["QuantizeLinear"] == 1
    feeds = {"x": np.clip(feeds_for(model)["x"], -2, 3)}
    assert_same_outputs(model, result, 0.1, feeds)


def test_dequantizing_needs_consent():
    model = onnxsmith.quantize_dynamic(
        build("g (float[4,32] x) => (y) { y = MatMul (x, $w[32,32]) }"), reduce_range=True
    )
    result, text = outcome("fit-target", model, target="tensorrt")
    assert result is model
    assert "--dequantize" in text
    assert_same_outputs(model, fitted(model, "tensorrt", dequantize=True).model, 0.1)


def test_each_mendable_finding_has_a_fix_that_mends_it_alone(tmp_path):
    model = build(
        "g (float[4] x) => (y) { a = Neg (x)  b = Erf (a)  c = Acos (b)  y = Sum (a, c) }"
    )
    target = target_file(tmp_path, "Mul Add Tanh")
    problems = {p.message.split()[2]: p for p in onnxsmith.check(model, target=target)}
    assert {op for op, each in problems.items() if each.fix == "fit-target"} == {
        "Neg",
        "Erf",
        "Sum",
    }
    assert problems["Erf"].arguments["approximate"]
    result = onnxsmith.fit_target(model, **problems["Neg"].arguments)
    assert set(operators(result)) == {"Mul", "Erf", "Acos", "Sum"}
    assert "Neg" in operators(onnxsmith.fit_target(model, target=target, only=["Sum"]))
    with pytest.raises(onnxsmith.Error, match="“Relu” is not among the findings for NPU"):
        onnxsmith.fit_target(model, target=target, only=["Relu"])


@pytest.mark.parametrize(
    ("operator_names", "advice"),
    [
        ("Relu Relu Relu Acos", "extract with the outputs “v3”. That keeps 3 of 4 nodes"),
        ("Acos Relu Relu Relu", "extract with the inputs “v1”. That keeps 3 of 4 nodes"),
        ("Relu Acos Acos Relu", "lies after “v1”, and before “v2”"),
    ],
)
def test_it_says_where_to_cut(tmp_path, operator_names, advice):
    nodes = " ".join(f"v{n + 1} = {op} (v{n})" for n, op in enumerate(operator_names.split()))
    model = build(f"g (float[4] v0) => (float[4] v4) {{ {nodes} }}")
    assert advice in outcome("fit-target", model, target=target_file(tmp_path, "Relu"))[1]


def test_the_exit_status_follows_the_table(tmp_path, capsys):
    source, output = tmp_path / "model.onnx", tmp_path / "out.onnx"
    onnxsmith.save(build("g (float[N] x) => (y) { a = Neg (x)  y = Acos (a) }"), source)

    def status(*operator_names, **fields):
        target = target_file(tmp_path, *operator_names, **fields)
        words = ["fit-target", source, "--target", target, "--dim", "N=3", "--verify", "-o", output]
        return main(list(map(str, words))), capsys.readouterr().out.splitlines()[0]

    assert status("Mul") == (1, "Partly fitted to NPU: refused, with 1 of 2 nodes not supported")
    assert operators(onnxsmith.load(output)) == {"Mul": 1, "Acos": 1}
    code, summary = status("Mul", fallback="onnxruntime-cpu")
    assert (code, summary.partition(":")[0]) == (0, "Partly fitted to NPU")
    assert status("Mul Acos") == (0, "Fitted to NPU: 2 of 2 nodes on the device")


def test_fixed_dimensions_are_not_taken_for_another_image_layout(tmp_path):
    model = build("g (float[N,100,1] x) => (y) { y = Relu (x) }")
    result = fitted(model, target_file(tmp_path, "Relu", limits=STATIC), dim={"N": 1}).model
    assert compare_models(model, result).identical


def test_a_weight_that_is_derived_from_an_external_one_is_external(tmp_path):
    model = build("g (float[2,64] x) => (y) { y = Gemm <transB=1> (x, $w[32,64]) }")
    onnxsmith.save(model, tmp_path / "model.onnx", weights="external")
    result = fitted(onnxsmith.load(tmp_path / "model.onnx"), target_file(tmp_path, "MatMul")).model
    assert [tensor.is_external for tensor in result.graph.initializers] == [True]
    onnxsmith.save(result, tmp_path / "out.onnx")
    feeds = feeds_for(model)
    np.testing.assert_allclose(run(tmp_path / "out.onnx", feeds), run(model, feeds), atol=1e-5)


# quantize-static --target

LAYERS = """g (float[1,4,6,6] x) => (y) { a = Conv (x, $u[4,4,3,3], $b[4])  r = Relu (a)
    f = Flatten (r)  y = MatMul (f, $w[64,32]) }"""
QUICK = {"random_samples": True, "tune": False}


def test_static_quantization_writes_the_form_of_the_target():
    model = build(LAYERS)
    assert assess(onnxsmith.quantize_static(model, **QUICK), "tensorrt").is_refused
    result, text = outcome("quantize-static", model, target="tensorrt", **QUICK)
    assert operators(result)["QuantizeLinear"] == 2
    assert not assess(result, "tensorrt").findings
    assert "nodes on the GPU, by the table for TensorRT" in text


def test_a_target_without_float_outputs_gets_every_layers_output_quantized():
    model = build("""g (float[4,16,32] x) => (y) { a = MatMul (x, $u[32,32])  b = Add (a, $c[32])
        r = Flatten <axis = 2> (b)  y = Gemm (r, $w[32,32], $d[32]) }""")
    assert assess(onnxsmith.quantize_static(model, **QUICK), "qnn").findings
    result = onnxsmith.quantize_static(model, target="qnn", **QUICK)
    assert operators(result)["QuantizeLinear"] == 4
    assert not assess(result, "qnn").findings
    assert onnxsmith.compare(model, result).sqnr > 30


def test_a_users_target_chooses_the_dtype_the_scales_and_the_operators(tmp_path):
    form = {"activations": ["uint16", "int8"], "per_channel": False, "operators": "MatMul"}
    target = target_file(tmp_path, "Conv", quantization=form)
    for given, dtype in (({}, DType.UINT16), ({"activations": "int8"}, DType.INT8)):
        result, text = outcome("quantize-static", build(LAYERS), target=target, **QUICK, **given)
        stored = {tensor.name: tensor for tensor in result.graph.initializers}
        nodes = [node for node in result.graph.nodes if "uantizeLinear" in node.op_type]
        assert [stored[n.inputs[2]].dtype for n in nodes if n.is_op("QuantizeLinear")] == [dtype]
        assert {stored[node.inputs[1]].size for node in nodes} == {1}
        assert "the target does not run this operator quantized" in text


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("none", {}, "names no form of quantization"),
        ({"form": "qoperator"}, {}, "Only qdq with int8 weights"),
        (
            {"activations": ["int8"]},
            {"activations": "uint8"},
            "takes activations of int8, not uint8",
        ),
        ({}, {"float_bias": True}, "The target sets “float_bias”"),
    ],
)
def test_a_form_that_cannot_be_written_is_refused(tmp_path, form, options, message):
    target = target_file(tmp_path, "Conv", quantization=form)
    with pytest.raises(onnxsmith.Error, match=message):
        onnxsmith.quantize_static(build(LAYERS), target=target, **QUICK, **options)
