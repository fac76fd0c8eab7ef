"""Each adapter's result is run, and compared with the model before or with NumPy."""

import re

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxsmith
from onnxsmith.operators import traits
from onnxsmith.transforms.opsets.adapters import DOWN, UP
from tests.support.exports import build
from tests.support.models import run

X = np.random.default_rng(1).normal(size=(2, 4, 3, 3)).astype(np.float32)
NEWEST_RUN = 23  # the oldest onnxruntime that is supported loads no later opset


def model_of(body, opset, ml=1):
    """`body` makes y from x. `%[1,2]` is a float32 vector, and `%(2)` a scalar."""
    constants = {}

    def constant(match):
        items = match[1] or match[2]
        dims = f"[{len(items.split(','))}]" if match[1] else ""
        return constants.setdefault(f"float{dims} {{{items}}}", f"f{len(constants)}")

    body = re.sub(r"%\[([^\]]+)\]|%\(([^)]+)\)", constant, body)
    nodes = " ".join(f"{name} = Constant <value = {text}> ()" for text, name in constants.items())
    text = f"g (float[2,4,3,3] x) => (y) {{ {nodes} {body} }}"
    model = build(text, opset, imports=f', "ai.onnx.ml" : {ml}')
    return onnxsmith.type_outputs(model)


def result(model):
    if model.opset() > NEWEST_RUN:
        return ReferenceEvaluator(model.to_proto()).run(None, {"x": X})[0]
    return run(model, x=X)[0]


BRANCHES = "then_branch = t () => (a) { a = Neg (x) }, else_branch = e () => (b) { b = Abs (x) }"
CONDITION = "c = Constant <value = bool {1}> ()"
SCAN = "body = b (row) => (out) { out = Neg (row) }"
NORM = "BatchNormalization {} (x, $s[4], $b[4], $m[4], %[1,2,3,4])"
ROI = "RoiAlign {} (x, $r[1,4], #[1])"
ASYMMETRIC = 'coordinate_transformation_mode = "asymmetric"'
CROP = 'coordinate_transformation_mode = "tf_crop_and_resize", mode = "linear"'
UNSIGNED = "a = Abs (x)  u = Cast <to = 2> (a)  one = Constant <value = uint8 {1}> ()"
PAIRS = "a = Reshape (x, #[2,4,9,1])"
POOL = "<kernel_shape = [2,2], strides = [2,2], pads = [1,1,1,1], ceil_mode = 1>"

# The source opset, the target, and the body. The result is also converted back.
ROUND_TRIPS = [
    *[(10, 18, f"y = {op} <axes = [1]> (x)") for op in sorted(traits.REDUCTIONS)],
    *[(11, 9, f"y = {op} <axes = [-1]> (x)") for op in sorted(traits.REDUCTIONS)],
    *[(9, 13, f"y = {op} <axis = 2> (x)") for op in sorted(traits.SOFTMAXES)],
    *[(13, 9, f"y = {op} <axis = -3> (x)") for op in sorted(traits.SOFTMAXES)],
    *[(11, 9, f"y = {op} <axis = -2> (x)") for op in ("ArgMax", "ArgMin", "Flatten", "Concat")],
    *[(8, 7, f"y = {op} (x, $w[2,4,3,3])") for op in sorted(traits.VARIADIC_ELEMENTWISE)],
    *[(22, 21, f"y = {op} {POOL} (x)") for op in ("AveragePool", "MaxPool")],
    (18, 13, "y = ReduceMax <noop_with_empty_axes = 1> (x)"),
    (13, 9, "a = Unsqueeze (x, #[-1, 0])  y = Squeeze (a, #[-1])"),
    (13, 9, "b, y = Split <axis = -3> (x, #[1,3])"),
    (18, 11, "b, y = Split <axis = 2, num_outputs = 2> (x)"),
    (13, 18, "b, y = Split <axis = 1> (x)"),
    (13, 9, "y = Slice (x, #[1,0], #[3,-1], #[-3,2], #[1,1])"),
    (11, 9, "y, i = TopK <axis = -3> (x, #[2])"),
    (13, 9, "y = Clip (x, %(-0.5), %(0.25))"),
    (13, 9, "y = Clip (x, , %(0.25))"),
    (13, 9, "y = Clip (x, %(1), %(0.25))"),
    (13, 9, "m = ReduceMean <keepdims = 0> (x)  y = Clip (x, m, %(1))"),
    (18, 9, "y = Pad (x, #[1,2], %(3), #[-1])"),
    (13, 9, "y, unused = Dropout (x, %(0.3))"),
    (13, 7, "s = Constant <value_ints = [8, 9]> ()  y = Reshape (x, s)"),
    (7, 13, "y = Upsample <scales = [1.0,1.0,2.0,1.5]> (x)"),
    (7, 13, 'y = Upsample <scales = [1.0,1.0,2.0,1.5], mode = "linear"> (x)'),
    (10, 11, "y = Resize (x, %[1,1,0.7,0.7])"),
    (18, 11, 'y = Resize <axes = [3,2], mode = "linear"> (x, , %[2,1.5])'),
    (18, 13, "y = Resize <axes = [-1]> (x, , , #[7])"),
    (18, 13, "s = Shape <end = 2> (x)  y = Resize <axes = [2,3]> (x, , , s)"),
    (18, 13, f"y = Resize <axes = [3,2], {CROP}> (x, %[0.2,0.1,0.7,0.9], , #[4,5])"),
    (19, 7, f'y = Resize <{ASYMMETRIC}, nearest_mode = "floor"> (x, , %[1,1,2,3])'),
    (13, 9, "i = Reshape (#[-1], #[1,1,1,1])  y = ScatterElements (x, i, $u[1,1,1,1])"),
    (13, 9, "y = Gather <axis = 1> (x, #[-1,0])"),
    (11, 9, "c = Constant <value = bool[2] {0,1}> ()  y = Compress <axis = -1> (x, c)"),
    (11, 9, "y = OneHot <axis = -2> (#[0,2], #[3], %[0,5])"),
    (
        11,
        9,
        f"y = Scan <num_scan_inputs=1, scan_input_axes=[-1], scan_output_axes=[-2], {SCAN}> (x)",
    ),
    (
        11,
        9,
        f"{CONDITION} y = If (c) <{BRANCHES}>",
    ),
    (13, 7, "c = Constant <value_floats = [1.0,2.0,3.0]> ()  y = Add (x, c)"),
    (29, 9, "a = Flatten (x)  y = Gemm (a, $w[36,2])"),
    (29, 13, "y = Gemm <alpha = 2.0> (x, $w[3,2], $c[2])"),
    (14, 13, "y = Reshape <allowzero = 1> (x, #[8,9])"),
    (15, 9, "y = Shape <start = 1, end = -1> (x)"),
    (15, 13, "y = CastLike (x, #[1])"),
    (17, 11, "y, m, d = LayerNormalization <axis = 2> (x, $g[3,3], $b[3,3])"),
    (7, 15, "y = " + NORM.format("<spatial = 1>")),
    (10, 16, "y = " + ROI.format("<output_height = 2>")),
    (
        13,
        10,
        "q = QuantizeLinear <axis = 0> (x, %(0.1))  y = DequantizeLinear <axis = 0> (q, %(0.1))",
    ),
    (16, 20, 'y = GridSample <mode = "bicubic"> (x, $g[2,2,2,2])'),
    (17, 20, f"{PAIRS} y = DFT (a)"),
    (20, 17, f"{PAIRS} y = DFT (a)"),
    (18, 21, "a = GroupNormalization <num_groups = 2> (x, $s[2], $b[2])  y = Reshape (a, #[72])"),
    (23, 24, "y = Attention (x, x, x, $m[3,3])"),
    (24, 23, "y = Attention (x, x, x, $m[3,2])"),
    (23, 24, "a = Cast <to = 18> (x)  y = CastLike (a, x)"),
    (28, 11, f'{UNSIGNED} y = BitShift <direction = "LEFT"> (u, one)'),
    (28, 13, "y = Mod <fmod = 1> (x, %(0.3))"),
    (17, 29, "n = Size (x)  y = HammingWindow (n)"),
    (29, 17, "n = Size (x)  y = HammingWindow (n)"),
    (29, 13, "y = MeanVarianceNormalization <axes = [-1, 1]> (x)"),
    (29, 13, "y = MeanVarianceNormalization <epsilon = 0.5> (x)"),
    (29, 13, "i = Constant <value = int32[1,2] {1,2}> ()  y = GatherND (x, i)"),
    (29, 13, "i = Constant <value = int32[1,2] {1,2}> ()  y = ScatterND (x, i, $u[1,3,3])"),
]


def converted(model, target):
    new = onnxsmith.convert_opset(model, target=target)
    onnx.checker.check_model(new.to_proto(), full_check=True)
    return new


@pytest.mark.parametrize(("source", "target", "body"), ROUND_TRIPS)
def test_a_node_computes_the_same_there_and_back(source, target, body):
    model = model_of(body, source)
    there, wanted = converted(model, target), result(model)
    for each in (there, converted(there, source)):
        np.testing.assert_allclose(result(each), wanted, rtol=1e-4, atol=1e-5, strict=True)


def hinted(op, inputs="x"):
    return f"y = {op} <consumed_inputs = [0]> ({inputs})"


ROW = "%[1,2,3,4]"
ROW_VALUES = np.float32([1, 2, 3, 4]).reshape(4, 1, 1)
UNARY = "Abs Ceil Clip Dropout Elu Exp Floor HardSigmoid LeakyRelu Log Neg Reciprocal Relu "
UNARY += "Sigmoid Sqrt Tanh"
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
BINARY |= {"Greater": np.greater, "Less": np.less}
LOGICAL = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Equal": np.equal}
FLAGS = "z = Greater <broadcast = 1> (x, %(0))  r = Greater <broadcast = 1> (%[1,-1,1,-1], %(0))"
RECURRENT = "y, h = {0} <hidden_size = 1{2}> (a, $w[1,{1},3], $r[1,{1},1])"

# A body in opset 1, and its result: an array, or a body in opset 13.
OLDEST = [
    *[(hinted(op), f"y = {op} (x)") for op in UNARY.split()],
    *[(hinted(op, "x, x"), f"y = {op} (x, x)") for op in sorted(traits.VARIADIC_ELEMENTWISE)],
    *[
        (f"y = {op} <broadcast = 1, axis = 1> (x, {ROW})", f(X, ROW_VALUES))
        for op, f in BINARY.items()
    ],
    *[
        (f"{FLAGS} y = {op} <broadcast = 1, axis = 1> (z, r)", f(X > 0, ROW_VALUES % 2 > 0))
        for op, f in LOGICAL.items()
    ],
    *[
        (
            "a = Reshape <shape = [8,3,3]> (x) " + RECURRENT.format(op, n, ", output_sequence = 1"),
            "a = Reshape (x, #[8,3,3]) " + RECURRENT.format(op, n, ""),
        )
        for op, n in (("RNN", 1), ("GRU", 3), ("LSTM", 4))
    ],
    (
        hinted("InstanceNormalization", "x, $s[4], $b[4]"),
        "y = InstanceNormalization (x, $s[4], $b[4])",
    ),
    ("y = " + NORM.format("<is_test = 1, consumed_inputs = [0]>"), "y = " + NORM.format("")),
    ("y = Selu (x)", "y = Selu <alpha = 1.6732, gamma = 1.0507> (x)"),
    (hinted("PRelu", f"x, {ROW}"), np.where(X > 0, X, X * ROW_VALUES)),
    ('y = Cast <to = "INT32"> (x)', X.astype(np.int32)),
    ("y = Concat (x, x)", np.concatenate([X, X], 1)),
    ("y = GlobalLpPool <p = 1.0> (x)", np.abs(X).sum((2, 3), keepdims=True)),
    ("y = LpPool <p = 1.0, kernel_shape = [3,3]> (x)", np.abs(X).sum((2, 3), keepdims=True)),
    ("y = Pad <paddings = [0,0,1,0,0,0,0,2]> (x)", np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)])),
    ("b, y = Split <axis = 1> (x, %[1,3])", X[:, 1:]),
    ("y = Tile (x, %(2), %(3))", np.tile(X, (1, 1, 1, 2))),
    ("y = Upsample <height_scale = 2.0, width_scale = 1.0> (x)", X.repeat(2, 2)),
    (
        "a = Flatten (x)  y = Gemm <broadcast = 1> (a, $w[36,2], $c[2])",
        "a = Flatten (x)  y = Gemm (a, $w[36,2], $c[2])",
    ),
]


@pytest.mark.parametrize(("body", "truth"), OLDEST, ids=[body for body, _ in OLDEST])
def test_nodes_of_the_first_opset_keep_their_meaning(body, truth):
    new = onnxsmith.convert_opset(model_of(body, 1), target=13)
    wanted = result(model_of(truth, 13)) if isinstance(truth, str) else truth
    np.testing.assert_allclose(result(onnxsmith.type_outputs(new)), wanted, 1e-6, 1e-6, strict=True)


WORDS = 'w = Constant <value = string[3] {"b", "a", "z"}> ()'
ENCODERS = [
    (1, 4, f'{WORDS} y = ai.onnx.ml.LabelEncoder <classes_strings = ["a", "b"]> (w)'),
    (
        1,
        2,
        'y = ai.onnx.ml.LabelEncoder <classes_strings = ["a", "b"], default_string = "?"> (#[1,5])',
    ),
    (
        4,
        2,
        f'{WORDS} y = ai.onnx.ml.LabelEncoder <keys_tensor = string[2] {{"a", "b"}}, '
        "values_tensor = float[2] {3, 4}, default_tensor = float[1] {9}> (w)",
    ),
]


@pytest.mark.parametrize(("source", "target", "body"), ENCODERS)
def test_a_label_encoder_maps_the_same_there_and_back(source, target, body):
    model = model_of(body, 18, source)
    there = onnxsmith.convert_opset(model, ml_target=target)
    assert there.opset("ai.onnx.ml") == target
    for each in (there, onnxsmith.convert_opset(there, ml_target=source)):
        assert result(each).tolist() == result(model).tolist()


def test_every_adapter_is_run_by_a_case_above(monkeypatch):
    unused = set()
    for direction, table in (("up", UP), ("down", DOWN)):
        for step, adapter in table.items():

            def recording(rw, node, key=(direction, *step), adapter=adapter):
                adapted = adapter(rw, node)
                unused.discard(key)
                return adapted

            unused.add((direction, *step))
            monkeypatch.setitem(table, step, recording)
    convert = onnxsmith.convert_opset
    for source, target, body in ROUND_TRIPS:
        convert(convert(model_of(body, source), target=target), target=source)
    for body, _ in OLDEST:
        convert(model_of(body, 1), target=13)
    for source, target, body in ENCODERS:
        convert(convert(model_of(body, 18, source), ml_target=target), ml_target=source)
    assert not unused


@pytest.mark.parametrize(
    ("source", "target", "body", "reason"),
    [
        (13, 9, "y = Slice (x, #[0], #[3], #[1], #[2])", "has steps"),
        (13, 10, "y = Resize (x, , %[1,1,2,2])", "places its samples"),
        (13, 10, f'y = Resize <{ASYMMETRIC}, mode = "cubic"> (x, , %[1,1,2,2])', "mode “cubic”"),
        (10, 9, "y = Resize (x, %[1,1,0.5,0.5])", "shrinks"),
        (10, 11, "y = Resize (x, %[1,1,0.5,2])", "both shrinks and grows"),
        (18, 17, 'y = Resize <antialias = 1, mode = "linear"> (x, , %[1,1,0.5,0.5])', "antialias"),
        (19, 18, 'y = Pad <mode = "wrap"> (x, #[0,0,0,1,0,0,0,1])', "mode “wrap”"),
        (11, 9, "y = OneHot (#[-1], #[3], %[0,5])", "negative indices"),
        (23, 24, "y = Attention (x, x, x, $m[3,1])", "mask shorter"),
        (28, 13, "y = Mod (x, %(0.3))", "fmod=0"),
        (9, 8, f"y = Scan <num_scan_inputs = 1, {SCAN}> (x)", "batch axis"),
        (1, 7, "y = GlobalLpPool <p = 1.5> (x)", "must be an integer"),
        (1, 7, 'y = Cast <to = "REAL"> (x)', "not a dtype"),
        (13, 19, "i = Cast <to = 6> (x)  y = QuantizeLinear (i, %(2))", "mixes"),
        (9, 13, "i = Cast <to = 6> (x)  y = Erf (i)", "does not accept"),
        (18, 13, "y = Pad (x, #[1,2,3], , #[9])", "invalid inputs or attributes"),
    ],
)
def test_a_node_without_an_equivalent_is_refused_by_name(source, target, body, reason):
    model = model_of(re.sub(r"\by = ", "[culprit] y = ", body, count=1), source)
    with pytest.raises(onnxsmith.Error, match=f"“culprit”.*{reason}"):
        onnxsmith.convert_opset(model, target=target)
