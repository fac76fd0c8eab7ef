"""Crossings and total edge length of our layout beside Graphviz dot's, on the same drawn graph.

    python benchmarks/layout_quality.py [MODEL ...]

Two CNNs from the onnx package's test data are always measured. Needs `dot` on PATH.
dot gets the same boxes, stub tags, edges and spacing. Both drawings are measured on their curves.
"""

import argparse
import json
import subprocess
import time
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np

from onnxsmith.formats import open_model
from onnxsmith.layout.diagram import Options
from onnxsmith.layout.geometry import CURVE
from onnxsmith.layout.scene import Scene
from onnxsmith.model import Chunked, DType, Scopes, Tensor

LIMIT = 1.2
CNNS = ("resnet50", "inception_v2")


def bezier(points):
    t = np.linspace(0, 1, 9)[:, None]
    a, b, c, d = np.array(points, float)
    return (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d


def our_curve(route):
    pieces = []
    for (x0, y0), (x1, y1) in pairwise(route):
        pull = (y1 - y0) * CURVE
        pieces.append(bezier([(x0, y0), (x0, y0 + pull), (x1, y1 - pull), (x1, y1)]))
    return np.concatenate(pieces)


def drawn_graph(layout):
    """Sizes of boxes and tags, then each edge as its two ends, its net and our route."""
    rects = list(layout.rects)
    links = layout.graph.links
    edges = [
        (link.source, link.target, link.net, route)
        for link, route in zip(links, layout.routes, strict=True)
        if route
    ]
    for tag in layout.tags:
        link = links[tag.link]
        ends = (len(rects), link.target) if tag.incoming else (link.source, len(rects))
        edges.append((*ends, link.net, tag.route))
        rects.append(tag.rect)
    return [(right - left, bottom - top) for left, top, right, bottom in rects], edges


def dot_curves(sizes, edges, spacing):
    lines = [
        f"nodesep={spacing.box / 72} ranksep={(spacing.label + spacing.bend) / 72}",
        'node [shape=box fixedsize=true label=""] edge [arrowhead=none]',
        *(f"{n} [width={w / 72} height={h / 72}]" for n, (w, h) in enumerate(sizes)),
        *(f"{edge[0]} -> {edge[1]} [id={n}]" for n, edge in enumerate(edges)),
    ]
    source = "digraph {\n" + "\n".join(lines) + "\n}"
    done = subprocess.run(
        ["dot", "-Tjson0"], input=source, capture_output=True, text=True, check=True
    )
    curves = {}
    for edge in json.loads(done.stdout)["edges"]:
        points = [tuple(map(float, point.split(","))) for point in edge["pos"].split()]
        pieces = [bezier(points[at : at + 4]) for at in range(0, len(points) - 1, 3)]
        curves[int(edge["id"])] = np.concatenate(pieces)
    return [curves[n] for n in range(len(edges))]


def cross(a, b):
    def side(p, q, r):
        along, out = q - p, r - p
        return along[..., 0] * out[..., 1] - along[..., 1] * out[..., 0]

    b = b + np.array([1e-4, 1.7e-4])  # so that no crossing falls exactly on a corner
    p, q, r, s = a[:-1, None], a[1:, None], b[None, :-1], b[None, 1:]
    return int(((side(p, q, r) * side(p, q, s) < 0) & (side(r, s, p) * side(r, s, q) < 0)).sum())


def measure(curves, nets):
    """Edges that share a lane count in full, each by itself. Edges of one value never cross."""
    spans = [(curve[:, 1].min(), curve[:, 1].max()) for curve in curves]
    crossings = sum(
        cross(curves[i], curves[j])
        for i in range(len(curves))
        for j in range(i)
        if nets[i] != nets[j] and spans[i][0] < spans[j][1] and spans[j][0] < spans[i][1]
    )
    return crossings, sum(np.hypot(*np.diff(curve, axis=0).T).sum() for curve in curves)


def with_weights(model):
    """The test data's CNNs make each weight with a ConstantOfShape node. Store them instead."""
    scope, graph = Scopes(model).main, model.graph
    shapes = {
        node.outputs[0]: tuple(scope.tensor(node.inputs[0]).array().tolist())
        for node in graph.nodes
        if node.is_op("ConstantOfShape")
    }
    nodes = [node for node in graph.nodes if not node.is_op("ConstantOfShape")]
    read = {name for node in nodes for name in node.inputs}
    weights = [*graph.initializers, *(Tensor(n, DType.FLOAT, dims) for n, dims in shapes.items())]
    graph = replace(
        graph,
        nodes=Chunked(nodes),
        inputs=Chunked(info for info in graph.inputs if info.name in read),
        initializers=Chunked(weight for weight in weights if weight.name in read),
    )
    return replace(model, graph=graph)


def compare(name, model):
    scope = Scopes(model).main
    start = time.perf_counter()
    layout = Scene(scope, Options(modules=False)).top.layout
    seconds = time.perf_counter() - start
    sizes, edges = drawn_graph(layout)
    nets = [edge[2] for edge in edges]
    crossings, length = measure([our_curve(edge[3]) for edge in edges], nets)
    dot_crossings, dot_length = measure(dot_curves(sizes, edges, layout.graph.spacing), nets)
    print(
        f"{name}: {len(sizes)} boxes in {seconds:.2f} s; "
        f"crossings {crossings}, dot {dot_crossings}; "
        f"edge length {length / dot_length:.2f} times dot's"
    )
    return crossings <= LIMIT * dot_crossings and length <= LIMIT * dot_length


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path)
    data = Path(find_spec("onnx").origin).parent / "backend/test/data/light"
    results = [compare(path.stem, open_model(path).model) for path in parser.parse_args().models]
    for name in CNNS:
        model = with_weights(open_model(data / f"light_{name}.onnx").model)
        results.append(compare(name, model))
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
