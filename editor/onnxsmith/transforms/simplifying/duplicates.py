"""Merges equal weights, and nodes that compute the same thing from the same inputs."""

import hashlib
import math
from collections import defaultdict
from functools import cache

from onnxsmith.model import Node
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.storage import Data, blocks, read_range
from onnxsmith.progress import advance
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.values import constant_names
from onnxsmith.transforms.simplifying.folding import FREE_BYTES
from onnxsmith.transforms.simplifying.purity import is_pure

_GLANCE = 256  # bytes; most weights differ within them, and are read no further


class Merging:
    """Lasts through all rounds and scopes, so that no weight is read twice."""

    def __init__(self) -> None:
        self._glance = cache(lambda data: read_range(data, 0, _GLANCE))
        self._digest = cache(_digest)

    def __call__(self, rw: Rewriter) -> int:
        names = self._equal_constants(rw, math.inf)
        count = len(names) + _add_equal_nodes(rw, names)
        _merge(rw, names)
        return count

    def small_constants(self, rw: Rewriter) -> int:
        """Only those that make no difference to what folding may add."""
        _merge(rw, names := self._equal_constants(rw, FREE_BYTES))
        return len(names)

    def _equal_constants(self, rw: Rewriter, most_bytes: float) -> dict[str, str]:
        alike: dict[object, dict[str, Data]] = defaultdict(dict)
        for name in constant_names(rw.scope.graph):
            tensor = rw.tensor_of(name)
            if tensor and len(data := tensor.data or b"") <= most_bytes and rw.consumers_of(name):
                alike[tensor.dtype, tensor.dims, tensor.strings, self._glance(data)][name] = data
        names = {}
        for group in alike.values():
            first: dict[bytes, str] = {}
            for name, data in group.items() if len(group) > 1 else ():
                kept = first.setdefault(self._digest(data), name)
                if kept != name and not rw.is_exposed(name):
                    names[name] = kept
        return names


def _add_equal_nodes(rw: Rewriter, names: dict[str, str]) -> int:
    """Maps the outputs of each duplicate to those of the first such node. Returns how many."""
    count, merged = 0, names.keys()
    first: dict[object, Node] = {}
    for node in sorted_nodes(rw.scope.graph.nodes):
        # Runtimes match quantized patterns by giving each consumer a DequantizeLinear of its own.
        if node.op_type in ("Constant", "DequantizeLinear") or not is_pure(rw.scope, node):
            continue
        inputs = node.inputs
        if not merged.isdisjoint(inputs):
            inputs = tuple([names.get(name, name) for name in inputs])
        attributes = node.attributes and frozenset(node.attributes)
        outputs = len(node.outputs) > 1 and tuple(map(bool, node.outputs))
        kept = first.setdefault((node.op_type, inputs, attributes, outputs), node)
        if kept is not node and not any(map(rw.is_exposed, node.outputs)):
            names.update((a, b) for a, b in zip(node.outputs, kept.outputs, strict=True) if a)
            count += 1
    return count


def _merge(rw: Rewriter, names: dict[str, str]) -> None:
    rw.scope.redirect(names)
    rw.release(*names)


def _digest(data: Data) -> bytes:
    digest = hashlib.sha256()
    for block in blocks(data):
        advance("Comparing weights")
        digest.update(block)
    return digest.digest()
