"""The short cuts past sympy give what it would, in the same spelling."""

import random
import subprocess
import sys

import pytest

from onnxsmith.analysis.inference import onnx_engine, symbolic_engine
from onnxsmith.analysis.inference.common_shapes import common_dims, product_of, sum_of
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.model import DType, Node

DIMS = [0, 1, 2, 6, 12, "N", "batch", "_u12_0", "_u9_1", "_s6120", "2*N", "N*batch", "batch + 1"]
DIMS += ["N + batch", "3*batch - 1", "4 - N", "N**2", "floor(N/2)", "Min(512, N)"]


def floats(*dims):
    return InferredValue(DType.FLOAT, dims)


def sizes(*elements, scalar=False):
    return InferredValue(DType.INT64, () if scalar else (len(elements),), elements)


def test_sums_and_products():
    pairs = [(a, b) for a in [*DIMS, -3] for b in DIMS if isinstance(b, str)]
    for op_type, short_cut in ("Add", sum_of), ("Mul", product_of):
        answered = [(pair, found) for pair in pairs if (found := short_cut(pair)) is not None]
        assert len(answered) > 50
        assert answered == [(p, symbolic_engine.arithmetic(op_type, *p)) for p, _ in answered]


def drawn_case(op_type, rng):
    dims, axis = rng.choices(DIMS[:12] * 2 + DIMS, k=3), rng.randrange(-4, 4)
    attributes = {}
    match op_type:
        case "Reshape":
            attributes = {"allowzero": rng.choice([None, 1])}
            inputs = [floats(*dims), sizes(*rng.choices([*dims, 0, 2, -1, -1, "?"], k=3))]
        case "Concat":
            attributes = {"axis": axis}
            inputs = [floats(*dims), floats(*rng.choices(DIMS, k=rng.choice([2, 3, 3])))]
        case "Range":
            bounds = (rng.choice([0, 0, 1]), dims[0], rng.choice([1, 1, 2]))
            inputs = [sizes(each, scalar=True) for each in bounds]
        case "Slice":
            bounds = (rng.choice([0, 0, 0, 1]), rng.choice(DIMS[4:11]), axis, rng.choice([1, 1, 2]))
            inputs = [floats(*rng.choices(DIMS[:6], k=3)), *map(sizes, bounds[: rng.randint(3, 4)])]
        case "Conv":
            choices = {"pads": [[1, 1], [0, 2], [2, 2]], "dilations": [[2]], "strides": [[1], [2]]}
            attributes = {name: rng.choice([None, *each]) for name, each in choices.items()}
            inputs = [floats(*dims), floats(8, dims[1], rng.choice([1, 3, 3, "N"]))]
    return Node.of(op_type, map(str, range(len(inputs))), ["y"], **attributes), inputs


@pytest.mark.parametrize("op_type", ["Reshape", "Concat", "Range", "Slice", "Conv"])
def test_nodes(op_type):
    rng, answered = random.Random(0), 0
    for _ in range(400):
        node, inputs = drawn_case(op_type, rng)
        if (dims := common_dims(node, inputs)) is not None:
            answered += 1
            (truth,), _ = symbolic_engine.infer(onnx_engine.node_proto(node), 18, inputs)
            assert dims == truth.dims, (node, inputs)
    assert answered > 30


def test_an_ordinary_model_needs_no_sympy():
    script = """if True:
        import sys, onnx, onnxsmith
        from onnxsmith.analysis.examination import examine
        from onnxsmith.workers.skeleton import skeleton
        model = onnxsmith.load(onnx.parser.parse_model('''<ir_version: 10, opset_import: ["" : 18]>
            g (float[batch, seq, 8] x, float[batch, past, 8] cache) => (float[?, ?, ?] y)
            <int64[3] heads = {0, 0, -1}> {
                all = Concat<axis = 1>(cache, x)  flat = Reshape(x, heads)  y = Relu(all) }'''))
        print(examine(skeleton(model)).types[model.graph.id]["y"], "sympy" in sys.modules)"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.strip() == "float32[batch, past + seq, 8] False"
