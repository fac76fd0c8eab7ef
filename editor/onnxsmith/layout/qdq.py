"""QuantizeLinear and DequantizeLinear nodes that are drawn as part of an edge or a weight's row."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from onnxsmith.model import DType, Node, Scope, Tensor


class Fold(NamedTuple):
    nodes: tuple[Node, ...]
    results: tuple[str, ...]
    """The dequantized values. Their consumers are drawn as reading the fold's source."""
    dtype: int
    """The quantized one."""


class Folds:
    """A fold's source is a quantized weight, or a value that is quantized and dequantized."""

    def __init__(self, scope: Scope, enabled: bool) -> None:
        self.by_source: dict[str, Fold] = {}
        self.source_of_node: dict[int, str] = {}
        self.source_of_value: dict[str, str] = {}
        self._watched: dict[str, set[str]] = defaultdict(set)
        """For each value, the sources of the present and former folds that it bears on."""
        tried: set[str] = set()
        for node in scope.graph.nodes if enabled else ():
            if node.op_type == "DequantizeLinear" and node.id not in self.source_of_node:
                quantize = scope.producer(node.input(0))
                is_pair = quantize is not None and quantize.op_type == "QuantizeLinear"
                source = (quantize if quantize and is_pair else node).input(0)
                if source not in tried:
                    tried.add(source)
                    self._fold(scope, source)

    def drawn_as(self, value: str) -> str:
        return self.source_of_value.get(value, value)

    def drawn_inputs(self, node: Node) -> tuple[str, ...]:
        """A folded node keeps only its scale and zero point, so that these are not unused."""
        if node.id in self.source_of_node:
            return node.inputs[1:]
        if not self.by_source:
            return node.reads()
        return tuple(map(self.drawn_as, node.reads()))

    def sources_near(self, names: Iterable[str]) -> list[str]:
        """Those whose fold may come or go with a change to these values."""
        watched = self._watched
        found = {source for name in names if name in watched for source in watched[name]}
        return sorted(found)

    def nodes_around(self, scope: Scope, source: str) -> list[Node]:
        """The nodes whose drawing depends on a fold: its own, and their consumers."""
        if (fold := self.by_source.get(source)) is None:
            return []
        return [*fold.nodes, *(node for name in fold.results for node in scope.consumers(name))]

    def renew(self, scope: Scope, sources: list[str]) -> None:
        """Fold the consumers of these values where they allow it, and unfold the others."""
        for source in sources:
            if old := self.by_source.pop(source, None):
                for node in old.nodes:
                    del self.source_of_node[node.id], self.source_of_value[node.outputs[0]]
        for source in sources:
            self._fold(scope, source)

    def _fold(self, scope: Scope, source: str) -> None:
        fold = _fold_at(scope, source)
        if fold is None or source in self.source_of_value:
            return
        made = [node.outputs[0] for node in fold.nodes]
        if any(name in self.by_source or name in self.source_of_value for name in made):
            return
        self.by_source[source] = fold
        for node in fold.nodes:
            self.source_of_node[node.id] = self.source_of_value[node.outputs[0]] = source
            for name in filter(None, (*node.inputs, *node.outputs)):
                self._watched[name].add(source)


def _fold_at(scope: Scope, source: str) -> Fold | None:
    """Only if the nodes do nothing else, so that the drawing hides no other path."""
    first, weight = scope.consumers(source), scope.tensor(source)
    if not first or scope.output(source):
        return None
    if any(node.input(0) != source for node in first):
        return None
    if weight and all(_is_plain(scope, node, "DequantizeLinear") for node in first):
        return Fold(tuple(first), tuple(node.outputs[0] for node in first), weight.dtype)
    dequantizers: list[Node] = []
    for quantize in first:
        if not _is_plain(scope, quantize, "QuantizeLinear"):
            return None
        for node in scope.consumers(quantize.outputs[0]):
            if not _is_plain(scope, node, "DequantizeLinear") or not _undoes(scope, node, quantize):
                return None
            dequantizers.append(node)
    zero_point = scope.tensor(first[0].input(2))
    declared = first[0].get("output_dtype")
    dtype = zero_point.dtype if zero_point else declared if isinstance(declared, int) else 0
    results = tuple(node.outputs[0] for node in dequantizers)
    return Fold((*first, *dequantizers), results, dtype or DType.UINT8)


def _is_plain(scope: Scope, node: Node, op_type: str) -> bool:
    """Whether it has a constant scale and zero point, and only nodes read its result."""
    if node.op_type != op_type or node.domain not in ("", "ai.onnx", "com.microsoft"):
        return False
    if len(node.inputs) < 2 or len(node.outputs) != 1 or node.inputs[0] in node.inputs[1:]:
        return False
    result = node.outputs[0]
    if len(scope.producers(result)) != 1 or scope.output(result) or not scope.consumers(result):
        return False
    return all(scope.tensor(name) for name in node.inputs[1:] if name)


def _undoes(scope: Scope, dequantize: Node, quantize: Node) -> bool:
    names = [(quantize.input(slot), dequantize.input(slot)) for slot in (1, 2)]
    same = all(a == b or _equal(scope.tensor(a), scope.tensor(b)) for a, b in names)
    return same and quantize.get("axis", 1) == dequantize.get("axis", 1)


def _equal(a: Tensor | None, b: Tensor | None) -> bool:
    """No file is read for a picture, so only data in memory can be equal."""
    return bool(a and b and (a.dtype, a.dims, a.data) == (b.dtype, b.dims, b.data))
