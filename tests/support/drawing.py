"""Small models for the tests of the layout and the canvas, and a check of a whole drawing."""

from itertools import combinations, pairwise

import numpy as np

from onnxsmith.layout.geometry import shifted
from onnxsmith.model import Chunked, DType, Graph, Model, Node, Opset, Tensor, Type, ValueInfo

EVERYWHERE = (-1e12, -1e12, 1e12, 1e12)


def info(name):
    return ValueInfo(name, Type.of(DType.FLOAT, ("batch", 4)))


def model_of(nodes, inputs=("x",), outputs=("y",), weights=()):
    graph = Graph(
        "test",
        Chunked(nodes),
        Chunked(map(info, inputs)),
        Chunked(map(info, outputs)),
        Chunked(weights),
    )
    return Model(graph, (Opset("", 18),), 9)


def weight(name, *dims):
    return Tensor.of(np.ones(dims, np.float32), name)


def small_net():
    """x, then MatMul, Relu and Add with a skip edge, then Softmax to y."""
    nodes = [
        Node.of("MatMul", ["x", "w"], ["a"], name="matmul"),
        Node.of("Relu", ["a"], ["b"], name="relu"),
        Node.of("Add", ["b", "x"], ["c"], name="add"),
        Node.of("Softmax", ["c"], ["y"], name="softmax", axis=1),
    ]
    return model_of(nodes, weights=[weight("w", 4, 4)])


def stacked_net(layers, named=True):
    """Each layer has 9 nodes in two modules, 32 parameters, shape arithmetic and reads `mask`."""
    nodes, weights, x = [], [], "x"

    def add(scope, op, *inputs, **attributes):
        out = f"v{len(nodes)}"
        name = f"/{scope}/{op}_{len(nodes)}" if named else ""
        nodes.append(Node.of(op, inputs, [out], name=name, **attributes))
        return out

    for n in range(layers):
        weights += [weight(f"w{n}", 4, 4), weight(f"u{n}", 4, 4)]
        scope = f"layers.{n}/mix"
        mixed = add(scope, "Mul", add(scope, "MatMul", x, f"w{n}"), "mask")
        shape = add(scope, "Abs", add(scope, "Shape", mixed))
        x = add(scope, "Add", x, add(scope, "Reshape", mixed, shape))
        scope = f"layers.{n}/mlp"
        x = add(scope, "Add", x, add(scope, "Relu", add(scope, "MatMul", x, f"u{n}")))
    nodes.append(Node.of("Identity", [x], ["y"], name="last"))
    return model_of(nodes, ("x", "mask"), weights=weights)


def overlap(a, b):
    return a[0] < b[2] - 0.01 and b[0] < a[2] - 0.01 and a[1] < b[3] - 0.01 and b[1] < a[3] - 0.01


def assert_clean(scene):
    """Over all frames at once: no two boxes overlap, and no edge can touch a box."""
    rects, pieces = [], []
    for cluster, origin in scene.clusters_in(EVERYWHERE):
        layout = cluster.layout
        leaves = [i for i in range(len(cluster.boxes)) if i not in cluster.frames]
        rects += [shifted(layout.rects[i], *origin) for i in leaves]
        for route in layout.routes + [tag.route for tag in layout.tags]:
            for (x0, y0), (x1, y1) in pairwise(route):
                piece = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
                pieces.append(shifted(piece, *origin))
    assert not any(overlap(a, b) for a, b in combinations(rects, 2))
    assert not any(overlap(piece, rect) for piece in pieces for rect in rects)
