import numpy as np
import pytest

from onnxsmith.analysis.summary import summarize
from onnxsmith.layout.diagram import Diagram, Options
from onnxsmith.model import Chunked, Graph, Node, Scopes, Tensor
from tests.support.drawing import info, model_of, weight

MICROSOFT, ML = {"domain": "com.microsoft"}, {"domain": "ai.onnx.ml"}


def packed(name, *dims):
    return Tensor.of(np.zeros(dims, np.uint8), name)


def branch():
    nodes = Chunked([Node.of("MatMul", ["x", "inner"], ["z"])])
    return Graph(
        "b", nodes, outputs=Chunked([info("z")]), initializers=Chunked([weight("inner", 3, 5)])
    )


CASES = {
    "4-bit matrix whose last block is padded": (
        Node.of("MatMulNBits", ["x", "b", "s", "z"], ["y"], K=40, N=6, bits=4, **MICROSOFT),
        [packed("b", 6, 2, 16), weight("s", 12), packed("z", 6)],
        240,
    ),
    "4-bit embedding": (
        Node.of("GatherBlockQuantized", ["b", "x", "s"], ["y"], **MICROSOFT),
        [packed("b", 10, 16), weight("s", 10, 1)],
        320,
    ),
    "per-channel quantization": (
        Node.of("DequantizeLinear", ["b", "s", "z"], ["y"], axis=0),
        [packed("b", 8, 4), weight("s", 8), packed("z", 8)],
        32,
    ),
    "the scale of a normalization": (
        Node.of("LayerNormalization", ["x", "s", "s"], ["y"]),
        [weight("s", 4)],
        4,
    ),
    "a shape": (Node.of("Reshape", ["x", "s"], ["y"]), [Tensor.of(np.int64([2, 2]), "s")], 0),
    "one split and two leaves": (
        Node.of(
            "TreeEnsembleRegressor",
            ["x"],
            ["y"],
            nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
            nodes_values=[0.5, 0.0, 0.0],
            nodes_nodeids=[0, 1, 2],
            target_weights=[1.0, 2.0],
            **ML,
        ),
        [],
        3,
    ),
    "a tree in tensors": (
        Node.of(
            "TreeEnsemble",
            ["x"],
            ["y"],
            nodes_modes=packed("", 1),
            nodes_splits=weight("", 1),
            leaf_weights=weight("", 2),
            **ML,
        ),
        [],
        3,
    ),
    "a subgraph": (Node.of("If", ["x"], ["y"], then_branch=branch()), [], 15),
}


@pytest.mark.parametrize(("node", "weights", "expected"), CASES.values(), ids=CASES)
def test_the_summary_and_the_canvas_count_what_was_trained(node, weights, expected):
    model = model_of([node], weights=weights)
    diagram = Diagram(Scopes(model).main, Options())
    assert summarize(model).parameters == diagram.summary(diagram.root).parameters == expected
