"""Tells which outputs are scores over classes, the only ones for which top-1 means something."""

import re

from onnxsmith.analysis.running.dimensions import words_of
from onnxsmith.model import Model, Scopes

_SCORES = re.compile(r"logit|prob|score|softmax|class|label|pred")
_FEATURES = re.compile(r"embed|pool|feat|hidden|latent|box|state")


def class_axis(model: Model, output: str) -> int | None:
    main, words = Scopes(model).main, words_of(output)
    info, node = main.output(output), main.producer(output)
    shape = info.type.shape if info and info.type and info.type.tensor else None
    for _ in range(4):
        if node and node.is_op("Identity", "Cast", "QuantizeLinear", "DequantizeLinear", "Add"):
            node = next(filter(None, map(main.producer, node.inputs)), None)
    if node and node.is_op("Softmax", "LogSoftmax"):
        axis = node.get("axis")
        return axis if isinstance(axis, int) else -1 if (model.opset() or 13) >= 13 else 1
    if _FEATURES.search(words):
        return None
    if _SCORES.search(words):
        return 1 if shape and len(shape) == 4 else -1
    return -1 if node and node.is_op("Gemm", "MatMul") and shape and len(shape) == 2 else None
