"""Each rule, in a graph, a subgraph and a function, against the original in onnxruntime."""

import numpy as np
import pytest

import onnxsmith
from tests.support.exports import assert_same_outputs, build, feeds_for, operators
from tests.support.fitting import fitted, target_file
from tests.support.models import run

X, XY = "float[2,3,4] x", "float[2,3,4] x, float[3,4] y"
LINE, IMAGE = "float[N,4,7] x", "float[N,4,7,6] x"
BOOLS = "bool[8,4] x, bool[8,4] y"
SHAPING = "Reshape Transpose Squeeze Unsqueeze"
PRODUCTS = f"MatMul Mul ReduceSum {SHAPING}"


def form(op_type, **conditions):
    return {"ops": op_type, **conditions}


def having(op_type, **attributes):
    return form(op_type, attributes=attributes)


# The inputs, the node, and what the target has.
CASES = [
    (X, "Neg (x)", "Mul"),
    (X, "Neg (x)", "Sub"),
    (XY, "Sub (x, y)", "Add Mul"),
    (X, "Div (x, $w[4])", "Mul"),
    (XY, "Div (x, y)", "Mul Pow"),
    (X, "Reciprocal (x)", "Div"),
    (X, "Sqrt (x)", "Pow"),
    (X, "Pow (x, three)", "Mul"),
    (X, "Pow (x, minus_half)", "Sqrt Div"),
    (X, "Abs (x)", "Max Neg"),
    (X, "Abs (x)", "Relu Mul Add"),
    (X, "Floor (x)", "Ceil Mul"),
    (X, "Sign (x)", "Greater Cast Sub"),
    (X, "Tan (x)", "Sin Cos Div"),
    (XY, "Mean (x, y, x)", "Add Mul"),
    (XY, "Max (x, y, $w[4])", form("Max", absent="input2")),
    (X, "Min (minus_half, x)", "Clip"),
    (XY, "Min (x, y)", "Max Neg"),
    ("int32[8] x, int32[8] y", "Max (x, y)", "Where Less"),
    (X, "Clip (x, zero)", "Relu"),
    (X, "Clip (x, minus_half, zero)", "Max Min"),
    (X, "Relu (x)", "Clip"),
    (X, "LeakyRelu <alpha=0.3> (x)", "PRelu"),
    (X, "PRelu (x, $w[3,1])", "Relu Mul Sub"),
    (X, "HardSigmoid <alpha=0.4> (x)", "Clip Mul Add"),
    (X, "HardSwish (x)", "Clip Mul Add"),
    (X, "Sigmoid (x)", "Tanh Mul Add"),
    (X, "Sigmoid (x)", "Exp Mul Add Div"),
    (X, "Mish (x)", "Sigmoid Mul Add Sub Relu Log Exp Abs"),
    (X, "Gelu (x)", "Erf Mul Add"),
    (X, 'Gelu <approximate="tanh"> (x)', "Tanh Mul Add"),
    (X, "Elu (x)", "Less Exp Sub Mul Where"),
    (XY, "LessOrEqual (x, y)", "Greater Equal Or"),
    ("int32[8] x, int32[8] y", "Equal (x, y)", "LessOrEqual And"),
    (X, "IsNaN (x)", "Equal Not"),
    (X, "IsInf (x)", "Equal Abs"),
    (X, "IsInf <detect_positive=0> (x)", "Equal"),
    *((BOOLS, f"{op_type} (x, y)", "Cast Add Mul Sub") for op_type in ("And", "Or", "Xor")),
    (BOOLS, "Not (x)", "Cast Sub"),
    (BOOLS, "Concat <axis=0> (x, y)", "Cast", form("Concat", dtypes="int32")),
    ("uint8[4,3] x", "Gather (x, #[3,1])", "Cast", form("Gather", dtypes="float32")),
    (X, "ReduceMax <keepdims=0> (x, #[-1])", "Squeeze", having("ReduceMax", keepdims=1)),
    (IMAGE, "ReduceMean <keepdims=0> (x, #[-1,2])", "GlobalAveragePool Squeeze"),
    (IMAGE, "GlobalMaxPool (x)", "ReduceMin Neg"),
    (IMAGE, "GlobalAveragePool (x)", "AveragePool"),
    (X, "ReduceMean (x, #[0,2])", "ReduceSum Mul"),
    (X, "ReduceSum <keepdims=0> (x)", "ReduceMean Mul"),
    (X, "ArgMin <axis=1> (x)", "ArgMax Mul"),
    (X, "ReduceL2 (x, #[1])", "ReduceSum Mul Sqrt"),
    (X, "ReduceL1 <keepdims=0> (x, #[1])", "ReduceSum Abs"),
    (
        X,
        "ReduceLogSumExp <keepdims=0> (x, #[1])",
        "ReduceSum ReduceMax Clip Exp Log Add Sub Squeeze",
    ),
    (X, "Softmax <axis=1> (x)", "Transpose", having("Softmax", axis=[-1, 2])),
    (X, "Softmax (x)", "ReduceMax ReduceSum Sub Exp Div"),
    (LINE, "BatchNormalization (x, $a[4], $b[4], $mean[4], positive)", "Mul Add"),
    (LINE, "InstanceNormalization (x, $a[4], $b[4])", "ReduceMean Mul Add Sub Div Sqrt"),
    (X, "LayerNormalization (x, $a[4], $b[4])", "ReduceMean Mul Add Sub Div Sqrt"),
    (X, "LpNormalization <axis=1> (x)", "ReduceSum Mul Sqrt Clip Div"),
    (IMAGE, "Flatten (x)", "Reshape"),
    ("float[N,M,3] x", "Unsqueeze (x, #[2])", "Reshape"),
    (LINE, "Size (x)", "Shape ReduceProd"),
    ("int64[2] x", "ConstantOfShape (x)", "Expand"),
    ("float[3,1] x", "Expand (x, #[2,1,4])", "Mul"),
    ("bool[3,1] x", "Expand (x, #[2,3,4])", "Concat Reshape"),
    (X, "Gather <axis=1> (x, #[-1,0])", form("Gather", values={"indices": "0.."})),
    (
        "float[4,3] x, int64[5] y",
        "Gather (x, y)",
        "Cast",
        form("Gather", dtypes={"indices": "int32"}),
    ),
    (LINE, "Gather <axis=2> (x, #[1,2,-2,-1,0,5])", "Slice Concat"),
    (LINE, "Gather <axis=-1> (x, last)", "Slice Squeeze"),
    (LINE, "Split <axis=2> (x, #[3,4])", "Slice"),
    (X, "Pad (x, #[0,1,2,1,0,3], three)", "Concat"),
    *(
        (LINE, f'Pad <mode="{mode}"> (x, #[0,3,2,0,1,6])', "Concat Slice")
        for mode in ("reflect", "edge", "wrap")
    ),
    ("float[N,8,3,2] x", "DepthToSpace <blocksize=2> (x)", SHAPING),
    ("float[N,8,3,2] x", 'DepthToSpace <blocksize=2, mode="CRD"> (x)', SHAPING),
    ("float[N,3,4,6] x", "SpaceToDepth <blocksize=2> (x)", SHAPING),
    (X, "Trilu (x, last)", "Where"),
    (IMAGE, "Resize (x, , scales)", having("Resize", nearest_mode="floor")),
    (IMAGE, "Resize (x, , scales)", "Gather"),
    (
        "float[1,4,7,6] x",
        'Resize <mode="linear", coordinate_transformation_mode="pytorch_half_pixel"> (x, , scales)',
        having("Resize", coordinate_transformation_mode="half_pixel"),
    ),
    *(
        (LINE, node, SHAPING, form(node.split()[0], ranks=4))
        for node in (
            "Conv <pads=[2,1], strides=[2], dilations=[2], group=2> (x, $w[6,2,3], $b[6])",
            "ConvTranspose <strides=[2], output_padding=[1], pads=[1,0]> (x, $w[4,3,3])",
            "MaxPool <kernel_shape=[3], pads=[1,1]> (x)",
            "GlobalAveragePool (x)",
            "InstanceNormalization (x, $a[4], $b[4])",
        )
    ),
    *(
        (IMAGE, node, having(node.split()[0], auto_pad="NOTSET"))
        for node in (
            'Conv <auto_pad="SAME_UPPER", strides=[2,3]> (x, $w[3,4,4,2])',
            'Conv <auto_pad="VALID"> (x, $w[3,4,2,2])',
            'ConvTranspose <auto_pad="SAME_UPPER", strides=[2,2]> (x, $w[4,3,3,4])',
            'ConvTranspose <auto_pad="SAME_LOWER", strides=[2,2]> (x, $w[4,3,3,4])',
            'AveragePool <auto_pad="SAME_LOWER", kernel_shape=[2,3], strides=[1,2]> (x)',
        )
    ),
    *(
        (IMAGE, node, "Pad", having(node.split()[0], pads=0))
        for node in (
            "Conv <pads=[0,1,2,0]> (x, $w[3,4,3,3])",
            "MaxPool <kernel_shape=[3,3], pads=[0,1,2,0]> (x)",
            "AveragePool <kernel_shape=[3,3], pads=[0,1,2,0], count_include_pad=1> (x)",
        )
    ),
    *(
        (
            IMAGE,
            f"{pool} <kernel_shape=[2,3], strides=[2,2], ceil_mode=1> (x)",
            having(pool, ceil_mode=0),
        )
        for pool in ("MaxPool", "AveragePool")
    ),
    (IMAGE, "Conv (x, $w[3,4,2,2], $b[3])", "Add", form("Conv", absent="B")),
    (IMAGE, "Conv <dilations=[2,3]> (x, $w[3,4,3,2])", having("Conv", dilations=1)),
    (IMAGE, "Conv <group=2> (x, $w[6,2,3,3], $b[6])", "Slice Concat", having("Conv", group=1)),
    (
        IMAGE,
        "ConvTranspose <group=2> (x, $w[4,3,2,2])",
        "Split Concat",
        having("ConvTranspose", group=1),
    ),
    (
        "float[N,4] x",
        "Gemm <alpha=2.0, beta=0.5, transB=1> (x, $w[3,4], $b[3])",
        having("Gemm", alpha=1, beta=1, transB=0),
    ),
    ("float[N,4] x", "Gemm (x, $w[4,3], $b[3])", having("Gemm", transB=1)),
    ("float[4,N] x", "Gemm <transA=1, beta=3.0> (x, $w[4,3], $b[3])", "MatMul Add Transpose"),
    (LINE, "MatMul (x, $w[7])", SHAPING, form("MatMul", ranks={"A B": "2.."})),
    (LINE, "MatMul (x, $w[7,3])", SHAPING, form("MatMul", ranks=2)),
    ("float[2,3,4,4] x", "MatMul (x, x)", SHAPING, form("MatMul", ranks="..3")),
    (LINE, "MatMul (x, $w[7,3])", "Gemm Reshape"),
    (LINE, "MatMul (x, $w[7,3])", "Conv Reshape"),
    ("float[N,4] x", "Gemm <transB=1> (x, $w[3,4], $b[3])", "Conv Reshape Add"),
    *(
        ("float[3,2,4] x", node, "MatMul Add Sub Mul Sigmoid Tanh Slice Concat Unsqueeze")
        for node in (
            'RNN <hidden_size=5, direction="reverse"> (x, $w[1,5,4], $r[1,5,5])',
            "GRU <hidden_size=5> (x, $w[1,15,4], $r[1,15,5], $b[1,30], , $h[1,2,5])",
            "GRU <hidden_size=5, linear_before_reset=1> (x, $w[1,15,4], $r[1,15,5], $b[1,30])",
            """LSTM <hidden_size=5, direction="bidirectional">
                (x, $w[2,20,4], $r[2,20,5], $b[2,40], , $h[2,2,5], $memory[2,2,5])""",
        )
    ),
    ("float[N,3,L,4] x", 'Einsum <equation="bhqd,bhkd->bhqk"> (x, x)', PRODUCTS),
    (IMAGE, 'Einsum <equation="bshd,hdxy->bysx"> (x, $w[7,6,2,3])', PRODUCTS),
    (XY, 'Einsum <equation="...ij,kj"> (x, y)', PRODUCTS),
    (XY, 'Einsum <equation="abc,de->dca"> (x, y)', PRODUCTS),
    (XY, 'Einsum <equation="abc,bc,c->"> (x, y, $w[4])', PRODUCTS),
]
CONSTANTS = """<float zero = {0}, float three = {3}, float minus_half = {-0.5}, int64 last = {-1},
    float[4] positive = {1, 2, 0.5, 3}, float[4] scales = {1, 1, 2, 3}>"""
NEWER = ("HardSwish", "Mish", "Gelu", "LayerNormalization", "Trilu", "wrap")  # than opset 12


def results(node, name):
    count = {"Split": 2, "GRU": 2, "LSTM": 3}.get(node.split()[0], 1)
    return ", ".join(f"{name}{index}" for index in range(count))


def alone(inputs, node, opset):
    y = results(node, "p")
    model = build(f"g ({inputs}) => ({y}) {CONSTANTS} {{ {y} = {node} }}", opset=21)
    return onnxsmith.convert_opset(model, target=opset)


def nested(inputs, node):
    """In both branches of an If, and in a function."""
    p, q, t, e = (results(node, name) for name in "pqte")
    proto = build(
        f"""g ({inputs}, bool c) => ({p}, {q}) {CONSTANTS} {{
            [call] {p} = {node}
            {q} = If <then_branch = t () => ({t}) {{ {t} = {node} }},
                      else_branch = e () => ({e}) {{ {e} = {node} }}> (c)
        }}""",
        opset=21,
    ).to_proto()
    outputs = proto.graph.output
    for first, second in zip(outputs, outputs[len(outputs) // 2 :], strict=False):
        second.type.CopyFrom(first.type)  # onnx does not see outer constants in a branch
    return onnxsmith.make_function(onnxsmith.load(proto), nodes=["call"], name="Layer")


@pytest.mark.parametrize("is_old", [False, True], ids=["nested", "older opset"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1])
def test_a_node_is_rewritten_for_a_target_that_lacks_it(tmp_path, case, is_old):
    inputs, node, *supported = case
    older = 20 if any(each in node for each in NEWER) else 13 if "Softmax" in node else 12
    model = alone(inputs, node, older) if is_old else nested(inputs, node)
    result = fitted(model, target_file(tmp_path, "If", *supported)).model
    feeds = feeds_for(model)
    if inputs == BOOLS:
        feeds["x"], feeds["y"] = np.random.default_rng(0).random((2, 8, 4)) < 0.5
    if node.startswith("Is"):
        feeds["x"][0, 0, :3] = np.nan, np.inf, -np.inf
    assert_same_outputs(model, result, feeds=feeds)
    assert result.opset() == model.opset()


def test_no_ops_go_unless_they_name_an_output(tmp_path):
    model = build(
        "g (float[4] x) => (float[4] y) { a = Identity (x) b = Dropout (a) y = Relu (b) }"
    )
    assert operators(fitted(model, target_file(tmp_path, "Relu")).model) == {"Relu": 1}
    copy = build("g (float[4] x) => (float[4] y) { y = Identity (x) }")
    assert onnxsmith.fit_target(copy, target=target_file(tmp_path, "Relu")) is copy


@pytest.mark.parametrize(
    ("node", "supported"),
    [
        ("Softplus (x)", "Relu Log Exp Abs Neg Add"),
        ("Sigmoid (x)", "Exp Neg Add Reciprocal"),
        ("ReduceLogSumExp (x)", "ReduceSum ReduceMax Clip Exp Log Add Sub"),
    ],
)
def test_large_inputs_do_not_overflow(tmp_path, node, supported):
    model = build(f"g (float[4] x) => (y) {{ y = {node} }}")
    result = fitted(model, target_file(tmp_path, supported)).model
    assert_same_outputs(model, result, feeds={"x": np.float32([-1e4, -90, 100, 1e4])})


def test_the_approximation_of_erf_keeps_its_bound(tmp_path):
    model = build("g (float[N] x) => (float[N] y) { y = Erf (x) }")
    result = fitted(model, target_file(tmp_path, "Tanh Mul Add"), approximate=True).model
    x = np.linspace(-8, 8, 10_001, dtype=np.float32)
    assert 0 < abs(run(result, x=x)[0] - run(model, x=x)[0]).max() < 2.9e-4
