"""Graphs without names or repeats that are hard on a layout: very wide, very deep, and tangled.

python benchmarks/awkward_graphs.py KIND NODES OUT.onnx
"""

import random
import sys

import onnxsmith
from onnxsmith.model import Chunked, DType, Graph, Model, Node, Opset, Type, ValueInfo

KINDS = ("wide", "deep", "tangled")
_UNARY = ("Relu", "Tanh", "Sigmoid", "Abs", "Neg", "Exp")


def awkward_graph(kind, count):
    rng = random.Random(0)
    nodes = []
    for n in range(count - 1):
        if kind == "tangled" and rng.random() < 0.5:
            op, inputs = "Add", [f"v{n}", f"v{rng.randint(0, n)}"]
        else:
            op, inputs = rng.choice(_UNARY), ["v0" if kind == "wide" else f"v{n}"]
        nodes.append(Node.of(op, inputs, [f"v{n + 1}"]))
    last = range(1, count) if kind == "wide" else [count - 1]
    nodes.append(Node.of("Sum", [f"v{n}" for n in last], ["y"]))
    ends = [Chunked([ValueInfo(name, Type.of(DType.FLOAT, (1, 8)))]) for name in ("v0", "y")]
    return Model(Graph(kind, Chunked(nodes), *ends), (Opset("", 18),), 9)


if __name__ == "__main__":
    onnxsmith.save(awkward_graph(sys.argv[1], int(sys.argv[2])), sys.argv[3])
