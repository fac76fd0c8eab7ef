"""Small models for the tests of the layout and the canvas, and a check of a whole drawing."""

from dataclasses import replace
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


def qdq_net(layers):
    """Each layer is MatMul, Relu and Add, with a quantized weight and two QDQ pairs."""
    nodes, x = [], "x"
    weights = [Tensor.of(np.float32(0.5), "s"), Tensor.of(np.uint8(128), "z")]

    def add(layer, op, inputs, out):
        nodes.append(Node.of(op, inputs, [out], name=f"/layers.{layer}/{op}_{len(nodes)}"))
        return out

    def pair(layer, name):
        quantized = add(layer, "QuantizeLinear", [name, "s", "z"], f"{name}_q")
        return add(layer, "DequantizeLinear", [quantized, "s", "z"], f"{name}_dq")

    for n in range(layers):
        weights.append(Tensor.of(np.ones((4, 4), np.int8), f"w{n}"))
        x = pair(max(n - 1, 0), x)
        w = add(n, "DequantizeLinear", [f"w{n}", "s"], f"w{n}_dq")
        active = add(n, "Relu", [pair(n, add(n, "MatMul", [x, w], f"m{n}"))], f"r{n}")
        x = add(n, "Add", [active, x], "y" if n == layers - 1 else f"a{n}")
    return model_of(nodes, weights=weights)


def cached_decoder(layers, named=True):
    """It runs. Each layer extends a cache, and the first works out a length that all use.

    `layers` is their number, or the seed of each one's weights.
    """
    seeds = range(layers) if isinstance(layers, int) else layers
    rng, layers = np.random.default_rng(99), len(seeds)
    nodes, weights, x = [], [], "x"

    def add(scope, op, *inputs, out="", **attributes):
        name = f"/model/{scope}/{op}"
        out = out or (f"{name}_output_0" if named else f"v{len(nodes)}")
        nodes.append(Node.of(op, inputs, [out], name=name if named else "", **attributes))
        return out

    def project(scope, source):
        name = f"model.{scope.replace('/', '.')}.weight"
        weights.append(Tensor.of(rng.standard_normal((4, 4), np.float32) / 2, name))
        return add(scope, "MatMul", source, name)

    x = project("embed", x)
    length = add("layers.0/length", "Shape", "past.0.key", end=1)
    length = add("layers.0/length", "Cast", length, to=1)
    for n, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        scope = f"layers.{n}/attention"
        key = project(f"{scope}/key", x)
        keys = add(scope, "Concat", f"past.{n}.key", key, axis=0, out=f"present.{n}.key")
        scores = add(scope, "Div", add(scope, "Gemm", x, keys, transB=1), length)
        x = add(scope, "Add", x, add(scope, "MatMul", add(scope, "Softmax", scores), keys))
        scope = f"layers.{n}/mlp"
        x = add(scope, "Add", x, add(scope, "Tanh", project(f"{scope}/up", x)))
    add("norm", "Softsign", x, out="y")

    def cache(name, length):
        return [
            ValueInfo(f"{name}.{n}.key", Type.of(DType.FLOAT, (length, 4))) for n in range(layers)
        ]

    model = model_of(nodes, weights=weights)
    inputs, outputs = [info("x"), *cache("past", "past")], [info("y"), *cache("present", "total")]
    return replace(
        model, graph=replace(model.graph, inputs=Chunked(inputs), outputs=Chunked(outputs))
    )
