"""Merges equal weights, and nodes that compute the same thing from the same inputs."""

import hashlib
from collections import defaultdict

from onnxsmith.model import Node, Tensor
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.storage import blocks, read_range
from onnxsmith.progress import advance
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.simplifying.purity import is_pure

_GLANCE = 256  # bytes; most weights differ within them, and are read no further


def merge_duplicates(rw: Rewriter) -> int:
    scope, names = rw.scope, _equal_weights(rw)
    count = len(names)
    first: dict[object, Node] = {}
    for node in sorted_nodes(scope.graph.nodes):
        # Runtimes match quantized patterns by giving each consumer a DequantizeLinear of its own.
        if not is_pure(scope, node) or node.is_op("Constant", "DequantizeLinear"):
            continue
        inputs = tuple(names.get(name, name) for name in node.inputs)
        key = (node.op_type, inputs, frozenset(node.attributes), tuple(map(bool, node.outputs)))
        kept = first.setdefault(key, node)
        if kept is not node and not any(map(rw.is_exposed, node.outputs)):
            names.update((a, b) for a, b in zip(node.outputs, kept.outputs, strict=True) if a)
            count += 1
    scope.redirect(names)
    rw.release(*names)
    return count


def _equal_weights(rw: Rewriter) -> dict[str, str]:
    graph = rw.scope.graph
    stored = [tensor.name for tensor in graph.initializers]
    stored += [name for node in graph.nodes if node.is_op("Constant") for name in node.outputs]
    alike: dict[object, dict[str, Tensor]] = defaultdict(dict)
    for name in stored:
        if rw.consumers_of(name) and (tensor := rw.tensor_of(name)):
            start = read_range(tensor.data or b"", 0, _GLANCE)
            alike[tensor.dtype, tensor.dims, tensor.strings, start][name] = tensor
    names = {}
    for group in alike.values():
        first: dict[bytes, str] = {}
        for name, tensor in group.items() if len(group) > 1 else ():
            kept = first.setdefault(_digest(tensor), name)
            if kept != name and not rw.is_exposed(name):
                names[name] = kept
    return names


def _digest(tensor: Tensor) -> bytes:
    digest = hashlib.sha256()
    for block in blocks(tensor.data or b""):
        advance("Comparing weights")
        digest.update(block)
    return digest.digest()
