"""Faults that onnx's plain checker lets through. onnxruntime is the judge of each case."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.analysis.running import complete_inputs
from tests.support.models import parse, run
from tests.support.problems import kinds, types

IF = """g (bool k, float[2] a) => (float[2] y) {
    y = If(k) <then_branch = t () => (float[2] b) { b = Relu(a) c = Neg(b) },
               else_branch = e () => (float[2] d) { d = Neg(a) }> }"""
LOOP = """g (int64 n, float[2] x) => (float[2] y) {
    y = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => (d, float[2] t) {
        d = Identity(c) t = Neg(s) }> }"""
SCAN = """g (float[3, 2] x, float[3, 2] z) => (float[?, 2] y) {
    y = Scan(x, z) <num_scan_inputs = 2, body = b (float[2] s, float[2] r) => (float[2] t) {
        t = Add(s, r) }> }"""
CALL = """<ir_version: 10, opset_import: ["" : 18, "f" : 1]>
    g (float[2] x) => (float[4] y) { y = f.Outer <k = 0> (x, x) }
    <domain: "f", opset_import: ["" : 18, "f" : 1]>
    Outer <k> (a, b, low) => (c) { c = f.Inner <j: int = @k> (a, b, low) }
    <domain: "f", opset_import: ["" : 18]>
    Inner <j> (a, b, low) => (c) {
        s = Add(a, b) t = Clip(s, low) c = Concat <axis: int = @j> (s, t) }
    """
IMPORTS = """<ir_version: 8, opset_import: ["" : 11, "" : 18]>
    g (float[2] x) => (float[1, 2] y) <int64[1] s = {0}> { y = Unsqueeze(x, s) }"""


def single(inputs, node):
    return f"g ({inputs}) => (float[?, ?] flat) {{ y = {node} flat = Flatten(y) }}"


CONV = single("float[1, 4, 5] x, float[6, 2, 1] w, float[6] b", "Conv <group = 2> (x, w, b)")
DECONV = single(
    "float[1, 4, 5] x, float[4, 3, 1] w, float[6] b", "ConvTranspose <group = 2> (x, w, b)"
)
GRU = single(
    "float[5, 1, 3] x, float[1, 6, 3] w, float[1, 6, 2] r, float[1, 12] b",
    "GRU <hidden_size = 2> (x, w, r, b)",
)
NORMED = "float[2, 3, 4] x, float[{}] s"

# A valid model, an edit that breaks it, and the error.
BREAKS = [
    (IF, "(float[2] b)", "(float[2] b, float[2] c)", "output-count"),
    (IF, "y = If", "y, z = If", "output-count"),
    (IF, "t ()", "t (float q)", "input-count"),
    (IF, "bool k", "bool[2] k", "shape-mismatch"),
    (IF, "(float[2] d) { d = Neg", "(d) { d = SequenceConstruct", "type-mismatch"),
    (LOOP, "(n, , x)", "(n, , x, x)", "input-count"),
    (LOOP, "float[2] t)", "float[2] t, s)", "output-count"),
    (LOOP, "Identity(c)", "Identity(s)", "type-mismatch"),
    (LOOP, "int64 n", "int64[2] n", "shape-mismatch"),
    (SCAN, "Scan(x, z)", "Scan(x, z, z)", "input-count"),
    (SCAN, "inputs = 2", "inputs = 3", "attribute-value"),
    (SCAN, "[3, 2] z", "[4, 2] z", "shape-mismatch"),
    (CALL, "<k = 0>", "", "missing-attribute"),
    (CALL, "<k = 0>", "<k = 0.5>", "attribute-type"),
    (CALL, "(x, x)", "(x)", "missing-input"),
    (IMPORTS, '11, "" : 18', '18, "" : 11', "input-count"),
    (CONV, "[6] b", "[5] b", "shape-mismatch"),
    (CONV, "group = 2", "group = 2, kernel_shape = [3]", "shape-mismatch"),
    (CONV, "group = 2", 'group = 2, auto_pad = "SAME"', "attribute-value"),
    (DECONV, "[1, 4, 5]", "[1, 6, 5]", "shape-mismatch"),
    (DECONV, "[6] b", "[4] b", "shape-mismatch"),
    (GRU, "[5, 1, 3]", "[5, 1, 4]", "shape-mismatch"),
    (GRU, "[1, 6, 2]", "[1, 6, 3]", "shape-mismatch"),
    (GRU, "[1, 12]", "[1, 6]", "shape-mismatch"),
    (single("float[2, 2] x, float[1, 2] c", "Gemm(x, x, c)"), "[1, 2]", "[3]", "shape-mismatch"),
    (single(NORMED.format(3), "BatchNormalization(x, s, s, s, s)"), "[3]", "[4]", "shape-mismatch"),
    (single(NORMED.format(4), "LayerNormalization(x, s)"), "[4]", "[3]", "shape-mismatch"),
    (single(NORMED.format(4), "PRelu(x, s)"), "[4]", "[3]", "shape-mismatch"),
    (single("float[2, 3] x", "Transpose <perm = [1, 0]> (x)"), "3]", "3, 4]", "shape-mismatch"),
    (single("float[2] x", "Concat <axis = 0> (x, x)"), "x, x", "x, , x", "missing-input"),
    (
        "g (float[2] x) => (float y) <int64 i = {-2}> { y = Gather(x, i) }",
        "-2",
        "2",
        "shape-mismatch",
    ),
]


def runs(model):
    inputs = complete_inputs(model)
    try:
        run(model, inputs)
    except Exception:
        return False
    return True


@pytest.mark.parametrize(("text", "old", "new", "kind"), BREAKS, ids=[each[2] for each in BREAKS])
def test_an_edit_that_stops_a_model_from_running_is_an_error(text, old, new, kind):
    valid, broken = parse(text), parse(text.replace(old, new))
    assert runs(valid) and not kinds(valid, "error")
    assert kind in kinds(broken, "error")
    assert not runs(broken)


def test_a_fault_of_one_call_names_that_call():
    model = parse(CALL.replace("c = f.Inner <j: int = @k>", "[culprit] c = f.Inner"))
    (problem,) = onnxsmith.check(model)
    assert "“axis”, when “culprit” calls it" in problem.message


@pytest.mark.parametrize(
    ("opset", "value", "found"),
    [(13, "add", "error"), (16, "max", "warning"), (18, "max", None), (18, "sum", "error")],
)
def test_a_word_of_another_opset_is_only_a_warning(opset, value, found):
    node = f'ScatterElements <reduction = "{value}"> (x, i, x)'
    problems = onnxsmith.check(parse(single("float[2] x, int64[2] i", node), opset))
    assert [problem.severity for problem in problems] == ([found] if found else [])


@pytest.mark.parametrize("pool", ["AveragePool", "MaxPool"])
def test_a_dilated_pool_has_the_standards_shape_and_a_warning(pool):
    node = f'{pool} <kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER"> (x)'
    model, x = parse(single("float[1, 1, 9] x", node), 19), np.ones((1, 1, 9), np.float32)
    (flat,) = ReferenceEvaluator(model.to_proto()).run(None, {"x": x})
    assert flat.size == 9 and types(model)["y"] == "float32[1, 1, 9]"
    assert types(model, exact=True)["y"] == "float32[1, 1, ?]"
    assert kinds(model) == ["runtime-differs"]
    assert run(model, x=x)[0].size != 9, "onnxruntime is mended: drop the warning"


def test_a_subgraph_of_a_function_must_suit_the_models_opset_too():
    model = parse("""<ir_version: 10, opset_import: ["" : 20, "f" : 1]>
        g (bool k, float[2] x) => (float[2] y) { y = f.F(k, x) }
        <domain: "f", opset_import: ["" : 19]> F (k, a) => (y) {
            y = If(k) <then_branch = t () => (float[2] b) { n = IsNaN(a) b = Where(n, a, a) },
                       else_branch = e () => (float[2] d) { d = Neg(a) }> }""")
    assert kinds(model) == ["function-opset"]
