import csv
from dataclasses import replace

import numpy as np
import pytest
from onnx import numpy_helper

import onnxsmith
from onnxsmith.analysis.profiling.costs import write_csv
from tests.support.models import parse
from tests.support.proof import CHAIN


def with_weights(text, opset=18, **shapes):
    proto = parse(text, opset).to_proto()
    for name, shape in shapes.items():
        proto.graph.initializer.append(numpy_helper.from_array(np.ones(shape, "f"), name))
    for output in proto.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnxsmith.load(proto)


@pytest.mark.parametrize(
    ("node", "x", "weights", "expected"),
    [
        # Output elements, times the products that go into each.
        ("Conv(x, w, b)", "2,3,8,8", {"w": (4, 3, 3, 3), "b": (4,)}, 2 * 4 * 6 * 6 * 27),
        ("Conv<strides=[2,2], pads=[1,1,1,1]>(x, w)", "1,3,8,8", {"w": (4, 3, 3, 3)}, 64 * 27),
        ("Conv<group=4>(x, w)", "1,8,5,5", {"w": (12, 2, 3, 3)}, 12 * 3 * 3 * 18),
        ("Conv<group=8>(x, w)", "1,8,10", {"w": (8, 1, 3)}, 8 * 8 * 3),
        ("ConvTranspose<strides=[2,2]>(x, w)", "1,3,4,4", {"w": (3, 5, 2, 2)}, 5 * 8 * 8 * 3),
        ("Gemm(x, w, b)", "2,3", {"w": (3, 5), "b": (5,)}, 2 * 5 * 3),
        ("Gemm<transA=1, transB=1>(x, w)", "3,2", {"w": (5, 3)}, 2 * 5 * 3),
        ("MatMul(x, w)", "2,7,4,3", {"w": (3, 5)}, 2 * 7 * 4 * 5 * 3),
        ("MatMul(x, w)", "2,1,4,3", {"w": (6, 3, 5)}, 2 * 6 * 4 * 5 * 3),
        ("MatMul(w, x)", "3", {"w": (4, 3)}, 4 * 3),
        ('Einsum<equation="...ij,jk->...ik">(x, w)', "2,4,3", {"w": (3, 5)}, 2 * 4 * 5 * 3),
        ("LSTM<hidden_size=2>(x, w, r)", "5,1,3", {"w": (1, 8, 3), "r": (1, 8, 2)}, 5 * 8 * 5),
        ("Attention(x, k, v)", "1,2,3,4", {"k": (1, 2, 5, 4), "v": (1, 2, 5, 6)}, 2 * 15 * 10),
        ("Add(x, w)", "3", {"w": (3,)}, 0),
    ],
)
def test_multiply_adds_match_counts_by_hand(node, x, weights, expected):
    model = with_weights(f"g (float[{x}] x) => (float y) {{ y = {node} }}", 23, **weights)
    (cost,) = onnxsmith.profile(model).nodes
    parameters = sum(int(np.prod(shape)) for shape in weights.values())
    assert (cost.multiply_adds, cost.parameters) == (expected, parameters)
    assert cost.weight_bytes == 4 * parameters


def test_loops_and_calls_count_each_turn_and_a_shared_weight_once():
    model = with_weights(
        """
        <ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[2, 3] x) => (float y, float z) <int64 n = {4}, bool go = {1}> {
          y = Loop(n, go, x) <body = b (int64 i, bool c, float[2, 3] s) => (bool d, float[2, 3] t) {
            d = Identity(c)
            u = MatMul(s, square)
            t = MatMul(u, square)
          }>
          h = local.Dense(x, wide)
          z = local.Dense(h, narrow)
        }
        <domain: "local", opset_import: ["" : 18]>
        Dense (a, w) => (b) { b = Gemm(a, w) }""",
        square=(3, 3),
        wide=(3, 5),
        narrow=(5, 1),
    )
    costs = {cost.operator: cost for cost in onnxsmith.profile(model).operators}
    assert (costs["MatMul"].calls, costs["MatMul"].multiply_adds) == (8, 8 * 18)
    assert (costs["MatMul"].parameters, costs["MatMul"].output_bytes) == (9, 8 * 24)
    assert costs["Gemm"].multiply_adds == 2 * 5 * 3 + 2 * 1 * 5


def test_the_heavy_node_takes_the_time():
    text = "g (float[300, 300] x) => (float y) { s = Shape(x) m = MatMul(x, w) y = Reshape(m, s) }"
    assert onnxsmith.profile(with_weights(text, w=(300, 300))).operators[0].operator == "MatMul"


def test_csv_keeps_names_as_text(tmp_path):
    costs = onnxsmith.profile(parse(CHAIN), dims={"N": 2}).nodes
    write_csv(
        [replace(costs[0], name='=1+1,"x"\n'), *costs[1:]], tmp_path / "p.csv", by_operator=False
    )
    with (tmp_path / "p.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["node"] for row in rows] == ['\'=1+1,"x"\n', "clip", "flip"]
    assert (rows[0]["parameters"], rows[0]["output_bytes"]) == ("3", "24")
