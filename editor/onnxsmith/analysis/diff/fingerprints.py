"""Hashes that describe a node without using any name."""

from collections.abc import Sequence
from functools import cached_property

from onnxsmith.model import Attribute, Graph, Node, Tensor
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.storage import read_range
from onnxsmith.progress import checkpoint

_SAMPLED = 32  # bytes; enough to tell one layer's weights from the next one's


def operator_of(node: Node) -> tuple[str, str]:
    return plain_domain(node.domain), node.op_type


def tensor_hash(tensor: Tensor) -> int:
    """Of its type and its first bytes."""
    sample = read_range(tensor.data, 0, _SAMPLED) if tensor.data else tensor.strings[:1]
    return hash((tensor.dtype, tensor.dims, sample))


def _attribute_hash(attribute: Attribute) -> int:
    if attribute.t is not None:
        return tensor_hash(attribute.t)
    numbers = repr((attribute.f, attribute.floats))  # equal NaNs do not hash alike
    return hash((attribute.name, attribute.i, attribute.s, attribute.ints, numbers))


class Fingerprints:
    """One graph's nodes in topological order, with their neighbours and hashes by node id."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: Sequence[Node] = sorted_nodes(graph.nodes)
        self.producers = {name: node for node in self.nodes for name in node.outputs if name}
        self.weights = {tensor.name: tensor for tensor in graph.initializers}

    @cached_property
    def consumers(self) -> dict[str, list[tuple[int, Node]]]:
        """Each with the slot at which it reads the value."""
        consumers: dict[str, list[tuple[int, Node]]] = {}
        for node in self.nodes:
            for slot, name in enumerate(node.reads()):
                if name:
                    consumers.setdefault(name, []).append((slot, node))
        return consumers

    @cached_property
    def own(self) -> dict[int, int]:
        """Of its operator, its attributes and the weights that it reads."""
        checkpoint()
        read = (name for name in self.weights if name in self.consumers)
        weights = {name: tensor_hash(self.weights[name]) for name in read}
        return {
            node.id: hash(
                (
                    operator_of(node),
                    frozenset(map(_attribute_hash, node.attributes)),
                    tuple([weights.get(name, 0) for name in node.inputs]),
                )
            )
            for node in self.nodes
        }

    @cached_property
    def upstream(self) -> dict[int, int]:
        """Of itself and all that it is computed from."""
        values = {info.name: hash(("input", i)) for i, info in enumerate(self.graph.inputs)}
        hashes = {}
        for node in self.nodes:
            found = hash((self.own[node.id], *[values.get(name, 0) for name in node.reads()]))
            hashes[node.id] = found
            values.update((name, found + slot) for slot, name in enumerate(node.outputs) if name)
        return hashes

    @cached_property
    def downstream(self) -> dict[int, int]:
        """Of itself and all that is computed from it."""
        outputs = {info.name: index for index, info in enumerate(self.graph.outputs)}
        hashes: dict[int, int] = {}
        for node in reversed(self.nodes):
            onward = [
                (
                    outputs.get(name, -1),
                    sum(hash((s, hashes.get(n.id, 0))) for s, n in self.consumers.get(name, ())),
                )
                for name in node.outputs
            ]
            hashes[node.id] = hash((self.own[node.id], *onward))
        return hashes

    def neighbourhood(self, node: Node) -> tuple[object, ...]:
        """Its own hash, and the operators next to it."""
        before = [each.op_type for name in node.inputs if (each := self.producers.get(name))]
        after = [each.op_type for name in node.outputs for _, each in self.consumers.get(name, ())]
        return self.own[node.id], tuple(before), tuple(sorted(after))
