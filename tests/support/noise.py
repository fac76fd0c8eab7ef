"""Models with random operators, and feeding the inputs that lowering adds."""

import re

import numpy as np
import onnx

import onnxsmith
from onnxsmith.analysis.running.randomness import random_nodes
from onnxsmith.model import numpy_dtype
from tests.support.models import assert_valid, run

MODES = ("inputs", "philox", "noise-input", "freeze")


def attributed(dtype, /, inputs=(), opset=18, **attributes):
    """A model of one AttributedRandomUniform. Its inputs are int64 lists."""
    node = onnx.helper.make_node(
        "AttributedRandomUniform", inputs, ["y"], "draw", domain="org.example"
    )
    given = {"output_type": dtype, **attributes}
    node.attribute.extend(
        onnx.helper.make_attribute(name, value, attr_type=7 if isinstance(value, list) else None)
        for name, value in given.items()
        if value is not None
    )
    rank = len(attributes["shape"]) if isinstance(attributes.get("shape"), list) else 2
    graph = onnx.helper.make_graph(
        [node],
        "g",
        [onnx.helper.make_tensor_value_info(name, 7, [rank]) for name in inputs if name],
        [onnx.helper.make_tensor_value_info("y", dtype or 1, [None] * rank)],
    )
    imports = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("org.example", 1)]
    return onnxsmith.load(onnx.helper.make_model(graph, opset_imports=imports, ir_version=10))


def lowered(model, mode, **options):
    result = onnxsmith.lower_random(model, mode=mode, **options)
    assert_valid(result)
    assert mode == "inputs" or options.get("nodes") or not random_nodes(result)
    return result


def run_with_noise(model, feeds=None, pool=100_003):
    """Feed each noise input what its description asks for."""
    random, feeds = np.random.default_rng(0), dict(feeds or {})
    for info in model.graph.inputs:
        if law := re.search(
            r"(normal|uniform) noise \D*?(-?\d+\.?\d*)\D+?(-?\d+\.?\d*)", info.doc_string
        ):
            shape = [size if isinstance(size, int) else pool for size in info.type.shape]
            drawn = getattr(random, law[1])(float(law[2]), float(law[3]), shape)
            feeds[info.name] = drawn.astype(numpy_dtype(info.type.dtype))
    return run(model, feeds)
