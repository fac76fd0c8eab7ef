"""Checks on the real models: each runs with no set-up, and one changed weight is found."""

import sys
from dataclasses import replace

import numpy as np
from real_models import real_model

import onnxsmith
from onnxsmith.model import Scopes

READER = "/encoder/layer.3/intermediate/dense/MatMul"


def with_one_weight_changed(model: onnxsmith.Model) -> tuple[onnxsmith.Model, str]:
    main = Scopes(model).main
    (reader,) = main.nodes_named(READER)
    weight = main.initializer(reader.inputs[1])
    values = weight.array().copy()
    values[5, 7] += 0.05
    weights = model.graph.initializers.mapped(lambda t: t.with_array(values) if t is weight else t)
    return replace(model, graph=replace(model.graph, initializers=weights)), weight.name


def main() -> int:
    checks = {}
    for name in ("minilm", "kokoro", "piper"):
        outputs = onnxsmith.run(onnxsmith.load(real_model(name))).values()
        checks[f"{name} gives finite outputs"] = all(
            each.size and np.isfinite(each).all() for each in outputs
        )
    a, b = (onnxsmith.load(real_model("minilm")) for _ in range(2))
    checks["minilm agrees with itself"] = onnxsmith.compare(a, b).same and not onnxsmith.diff(a, b)
    b, weight = with_one_weight_changed(b)
    first = onnxsmith.compare(a, b).divergence.first
    checks["compare names the reader"] = first is not None and first.node.name == READER
    checks["diff names the weight"] = [each.subject for each in onnxsmith.diff(a, b)] == [weight]
    for title, holds in checks.items():
        print("ok    " if holds else "FAILED", title)
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
