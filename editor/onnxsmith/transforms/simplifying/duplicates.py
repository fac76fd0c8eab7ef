"""Merges equal weights, and nodes that compute the same thing from the same inputs."""

import hashlib
from collections import defaultdict

from onnxsmith.model import GraphEdit, Node, Tensor
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.storage import blocks, read_range
from onnxsmith.progress import advance
from onnxsmith.transforms.simplifying.context import Context

_GLANCE = 256  # bytes; most weights differ within them, and are read no further


def merge_duplicates(context: Context, scope: GraphEdit) -> int:
    names = _equal_weights(context, scope)
    count = len(names)
    first: dict[object, Node] = {}
    for node in sorted_nodes(scope.graph.nodes):
        # Runtimes match quantized patterns by giving each reader a DequantizeLinear of its own.
        if not context.is_plain(scope, node) or node.is_op("Constant", "DequantizeLinear"):
            continue
        inputs = tuple(names.get(name, name) for name in node.inputs)
        key = (node.op_type, inputs, frozenset(node.attributes), tuple(map(bool, node.outputs)))
        twin = first.setdefault(key, node)
        if twin is not node and all(_may_go(context, scope, name) for name in node.outputs):
            names.update((a, b) for a, b in zip(node.outputs, twin.outputs, strict=True) if a)
            count += 1
    scope.redirect(names)
    scope.remove_orphans(names)
    return count


def _may_go(context: Context, scope: GraphEdit, name: str) -> bool:
    return not (scope.output(name) or name in context.bound)


def _equal_weights(context: Context, scope: GraphEdit) -> dict[str, str]:
    graph = scope.graph
    stored = [tensor.name for tensor in graph.initializers]
    stored += [name for node in graph.nodes if node.is_op("Constant") for name in node.outputs]
    alike: dict[object, dict[str, Tensor]] = defaultdict(dict)
    for name in stored:
        if scope.consumers(name) and (tensor := context.constant(scope, name)):
            start = read_range(tensor.data or b"", 0, _GLANCE)
            alike[tensor.dtype, tensor.dims, tensor.strings, start][name] = tensor
    names = {}
    for group in alike.values():
        first: dict[bytes, str] = {}
        for name, tensor in group.items() if len(group) > 1 else ():
            twin = first.setdefault(_digest(tensor), name)
            if twin != name and _may_go(context, scope, name):
                names[name] = twin
    return names


def _digest(tensor: Tensor) -> bytes:
    digest = hashlib.sha256()
    for block in blocks(tensor.data or b""):
        advance("Comparing weights")
        digest.update(block)
    return digest.digest()
