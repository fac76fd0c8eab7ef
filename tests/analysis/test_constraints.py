"""The rules of operators/constraints.py and shape_checks.py. onnxruntime judges each case."""

import numpy as np
import pytest

import onnxsmith
from onnxsmith.operators import constraints, versions_of
from tests.support.exports import build, feeds_for
from tests.support.models import DATA, assert_valid, parse, run
from tests.support.problems import kinds

ATTENTION = "Attention (x, $k[1,2,5,4], $v[1,2,5,6], $m[3,5])"
LSTM = "LSTM <hidden_size = 2> (x, $w[1,8,4], $r[1,8,2], , , $h[1,3,2])"
DEFORM = "DeformConv (x, $w[1,2,2,2], $o[1,8,2,3])"
ROTARY = "RotaryEmbedding (x, $c[1,3,2], $c[1,3,2])"
NGRAMS = (
    'TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0, '
    "ngram_counts = [0,1], ngram_indexes = [0,1], pool_int64s = [1,2,3]> (#[1,2,3])"
)

# The shape of x, a valid node, and an edit that breaks it.
BREAKS = [
    ("1,2,3,4", ATTENTION, "v[1,2,5", "v[1,2,4"),
    ("1,2,3,4", ATTENTION, "m[3,5]", "m[2,5]"),
    ("1,2,3,4", ATTENTION, "m[3,5]", "m[3,5], $p[1,2,1,4]"),
    ("2,3,4", LSTM, "h[1,3,2]", "h[1,2,2]"),
    ("2,3,4", LSTM, "w[1,8,4]", "w[1,6,4]"),
    ("1,2,3,4", DEFORM, "o[1,8", "o[1,4"),
    ("1,2,3,4", DEFORM, "w[1,2", "w[1,3"),
    ("1,2,3,4", ROTARY, "c[1,3,2]", "c[3,2]"),
    ("1,2,3,4", ROTARY, "c[1,3,2]", "c[1,3,3]"),
    ("2,3", "SoftmaxCrossEntropyLoss (x, #[0,2])", "0,2", "0,3"),
    ("2,3", "SoftmaxCrossEntropyLoss (x, #[0,2])", "0,2", "0,2,1"),
    ("2,3", "ReverseSequence (x, #[1,2,2])", "1,2,2", "1,2,3"),
    ("3", "ScatterElements (x, #[0,1], $u[2])", "u[2]", "u[3]"),
    ("2,3", "ScatterND (x, #[1], $u[3])", "u[3]", "u[2]"),
    ("2,3", "GatherND (x, #[1,2])", "1,2", "2,1"),
    ("2,3", "LpNormalization <axis = 1, p = 1> (x)", "axis = 1", "axis = 2"),
    ("2,3", "LpNormalization <axis = 1, p = 1> (x)", "p = 1", "p = 3"),
    ("2,3", 'Einsum <equation = "ij,jk"> (x, $w[3,2])', "w[3", "w[4"),
    ("2,3", "QuantizeLinear (x, $s[3])", "s[3]", "s[2]"),
    ("N,6", "Reshape (x, #[0,2,3])", "2,3", "2,4"),
    ("2,3", "Tile (x, #[1,2])", "1,2", "1,2,3"),
    ("1,4,4", "Col2Im (x, #[3,3], #[2,2])", "3,3", "3,4"),
    ("1,2,3,4", "LRN <size = 3> (x)", "3", "2"),
    ("1", NGRAMS, "[1,2,3]>", "[1,2]>"),
]


def model_of(shape, node):
    model = build(f"g (float[{shape}] x) => (int64 n) {{ [culprit] y = {node}  n = Size (y) }}", 23)
    return onnxsmith.drop_stale_shapes(model)


def runs(model):
    try:
        run(model, feeds_for(model))
    except Exception:
        return False
    return True


@pytest.mark.parametrize(("shape", "node", "old", "new"), BREAKS)
def test_what_onnxruntime_refuses_is_an_error_that_names_the_node(shape, node, old, new):
    valid, broken = model_of(shape, node), model_of(shape, node.replace(old, new))
    assert runs(valid) and not kinds(valid, "error")
    problem = onnxsmith.check(broken)[0]
    assert problem.severity == "error" and "“culprit”" in problem.message
    assert not runs(broken)


@pytest.mark.parametrize("name", ["attention", "flag", "hidden_size", "nms", "topk"])
def test_the_faults_that_were_missed_are_errors(name):
    model = onnxsmith.load(DATA / "faults" / f"missed_{name}.onnxtxt")
    (problem,) = onnxsmith.check(model)
    assert problem.severity == "error" and problem.nodes
    assert not runs(model)


def test_the_message_gives_the_shape_that_would_fit():
    (problem,) = onnxsmith.check(onnxsmith.load(DATA / "faults" / "missed_nms.onnxtxt"))
    assert "“scores” must have the shape [1, ?, 100]" in problem.message


def test_symbolic_sizes_fit_anything():
    assert not kinds(model_of("B,H,S,D", ATTENTION), "error")


def test_the_tables_name_inputs_and_attributes_that_exist():
    for op_type, signatures in constraints.INPUT_SHAPES.items():
        family = [op_type, "LSTM"] if op_type in ("GRU", "RNN") else [op_type]
        inputs = {slot.name for op in family for v in versions_of(op) for slot in v.inputs}
        assert {name for each in signatures for name in each} - {"if"} <= inputs, op_type
    for op_type, name in (*constraints.ATTRIBUTE_RANGES, *constraints.REQUIRED_AT_RUN_TIME.items()):
        versions = versions_of(op_type) or versions_of(op_type, "ai.onnx.ml")
        assert not op_type or name in versions[-1].attributes, (op_type, name)


@pytest.mark.parametrize(("op", "severity"), [("com.microsoft.Gelu", "warning"), ("Relu", "error")])
def test_a_wrong_output_shape_that_onnx_and_onnxruntime_both_accept_is_a_warning(op, severity):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[2,3] x) => (float[6] y) {{ a = {op}(x)  y = Neg(a) }}""")
    assert [(p.kind, p.severity) for p in onnxsmith.check(model)] == [("stale-type", severity)]
    if severity == "warning":
        assert_valid(model)
        assert runs(model)


RANGE = """g (int64[3] x) => (int64[3] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] three = {3}> {
    n = Shape(x)  r = Range(zero, n, one)  y = Add(r, x) }"""


def test_a_range_with_a_vector_as_limit_is_an_error_if_stored_and_is_folded_if_computed():
    computed, constant = parse(RANGE), parse(RANGE.replace("zero, n,", "zero, three,"))
    assert "shape-mismatch" in kinds(computed, "warning") and not kinds(computed, "error")
    assert not runs(constant) and kinds(constant, "error") == ["shape-mismatch"]
    assert run(onnxsmith.simplify(computed), x=np.array([5, 5, 5]))[0].tolist() == [5, 6, 7]
