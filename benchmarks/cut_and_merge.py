"""Cuts each real model in two, saves and loads the halves, merges them, and compares the outputs.

python -m benchmarks.cut_and_merge [minilm kokoro piper]
"""

import sys
import tempfile
import time
from pathlib import Path

import onnxsmith
from benchmarks.real_models import SOURCES, TITLES, real_model
from onnxsmith.analysis.comparison import compare_models
from onnxsmith.analysis.running.randomness import random_nodes
from onnxsmith.model import Scopes
from onnxsmith.transforms.rewriting.values import downstream


def middle_cut(model):
    """Every value that the first half of the nodes computes for the second."""
    main = Scopes(model).main
    nodes = list(model.graph.nodes)
    variable = downstream(main, [info.name for info in model.graph.inputs])
    later = {name for node in nodes[len(nodes) // 2 :] for name in node.reads()}
    made = (name for node in nodes[: len(nodes) // 2] for name in node.outputs)
    return [name for name in made if name in later and name in variable]


def measure(name, folder):
    model = onnxsmith.load(real_model(name))
    if random_nodes(model):
        model = onnxsmith.lower_random(model, mode="freeze")
    model = onnxsmith.extract(model, outputs=[info.name for info in model.graph.outputs])
    cut, started = middle_cut(model), time.perf_counter()
    halves = onnxsmith.extract(model, outputs=cut), onnxsmith.extract(model, inputs=cut)
    cutting = time.perf_counter() - started
    for half, file in zip(halves, ("head.onnx", "tail.onnx"), strict=True):
        onnxsmith.save(half, folder / file)
    started = time.perf_counter()
    whole = onnxsmith.merge(onnxsmith.load(folder / "head.onnx"), other=folder / "tail.onnx")
    merging = time.perf_counter() - started
    errors = sum(p.severity == "error" for each in (*halves, whole) for p in onnxsmith.check(each))
    comparison = compare_models(model, whole)
    worst = max(output.deviation.absolute for output in comparison.outputs)
    counts = [len(each.graph.nodes) for each in (model, *halves, whole)]
    print(
        "{}: {:,} nodes -> {:,} + {:,} -> {:,}".format(TITLES[name], *counts),
        f"at {len(cut)} values; {errors} errors; largest difference {worst:g};",
        f"cut {cutting:.1f} s, merge {merging:.1f} s",
    )
    return comparison.same and not comparison.meaningless and not errors


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [measure(name, Path(scratch)) for name in sys.argv[1:] or SOURCES]
    sys.exit(not all(results))
