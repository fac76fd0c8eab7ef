"""Seeded graphs with weights, Constant nodes, branches, a function and nodes of two outputs."""

import random

import numpy as np
import onnx

import onnxsmith
from tests.support.models import parse, session

_FUNCTION = """<domain: "local", opset_import: ["" : 18]>
    Scale <by> (p) => (q) { q = LeakyRelu<alpha: float = @by>(p) }"""


def random_graph(seed, size=14):
    """Every value v0, v1, … is a float[N,4]. The first two are the inputs."""
    pick = random.Random(seed)
    lines, weights = [], []
    for index in range(2, size):
        a, b = (f"v{pick.randrange(max(index - 4, 0), index)}" for _ in range(2))
        numbers = ", ".join(f"{pick.uniform(-1, 1):.2f}" for _ in range(4))
        kind = pick.randrange(7)
        if kind in (2, 4):
            weights.append(f"float[4] w{index} = {{{numbers}}}")
        branches = (
            f"then_branch = yes () => (float[N,4] t) {{ t = Mul({a}, w{index}) }}, "
            f"else_branch = no () => (float[N,4] e) {{ e = Neg({b}) }}"
        )
        steps = [
            f"v{index} = Tanh({a})",
            f"v{index} = Sub({a}, {b})",
            f"v{index} = Add({a}, w{index})",
            f"c{index} = Constant<value = float[4] {{{numbers}}}>() v{index} = Mul({a}, c{index})",
            f"f{index} = Constant<value = bool {{{index % 2}}}>() "
            f"v{index} = If<{branches}>(f{index})",
            f"l{index}, r{index} = Split<axis = 1, num_outputs = 2>({a}) "
            f"v{index} = Concat<axis = 1>(r{index}, l{index})",
            f"v{index} = local.Scale<by = 0.{index}>({a})",
        ]
        lines.append(steps[kind])
    stored = f"<{', '.join(weights)}>" if weights else ""
    return parse(f"""<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
        g (float[N,4] v0, float[N,4] v1) => (float[N,4] v{size - 1})
        {stored} {{ {" ".join(lines)} }} {_FUNCTION}""")


def every_value(model):
    """The main graph's inputs and node outputs by name, as onnxruntime computes them."""
    proto, rng = model.to_proto(), np.random.default_rng(0)
    feeds = {info.name: rng.normal(size=(3, 4)).astype("f4") for info in proto.graph.input}
    names = [name for node in proto.graph.node for name in node.output]
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return feeds | dict(zip(names, session(onnxsmith.load(proto)).run(None, feeds), strict=True))


def assert_computes(model, values):
    """Fed from `values`, the model gives what `values` holds under its outputs' names."""
    running = session(model)
    results = running.run(None, {info.name: values[info.name] for info in running.get_inputs()})
    assert results
    for info, result in zip(running.get_outputs(), results, strict=True):
        np.testing.assert_allclose(result, values[info.name], rtol=1e-5, atol=1e-6)


def names(items):
    return [item.name for item in items]
