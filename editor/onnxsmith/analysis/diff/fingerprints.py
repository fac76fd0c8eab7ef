"""Hashes that describe a node without using any name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from onnxsmith.model import Attribute, Graph, Node, Tensor
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.order import sorted_nodes
from onnxsmith.model.storage import read_range
from onnxsmith.progress import checkpoint

Consumers = dict[str, list[tuple[int, Node]]]  # each with the slot at which it reads the value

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


def consumers_among(nodes: Iterable[Node]) -> Consumers:
    consumers: Consumers = defaultdict(list)
    for node in nodes:
        for slot, name in enumerate(node.reads() if node.attributes else node.inputs):
            consumers[name].append((slot, node))
    consumers.pop("", None)
    return consumers


class Fingerprints:
    """One graph's nodes in topological order, with their neighbours and hashes by node id."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: Sequence[Node] = sorted_nodes(graph.nodes)
        self.weights = {tensor.name: tensor for tensor in graph.initializers}

    @cached_property
    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    @cached_property
    def consumers(self) -> Consumers:
        return consumers_among(self.nodes)

    @cached_property
    def own(self) -> dict[int, int]:
        """Of its operator, its attributes and the weights that it reads."""
        checkpoint()
        read = self.weights.keys() & chain.from_iterable(node.inputs for node in self.nodes)
        weight = {name: tensor_hash(self.weights[name]) for name in read if name}.get
        forms: dict[tuple[object, ...], int] = {}  # a model shares its equal attributes
        hashes = {}
        for node in self.nodes:
            form = (node.op_type, node.domain, *map(id, node.attributes))
            if form not in forms:
                attributes = frozenset(map(_attribute_hash, node.attributes))
                forms[form] = hash((operator_of(node), attributes))
            hashes[node.id] = hash((forms[form], *map(weight, node.inputs)))
        return hashes

    @cached_property
    def upstream(self) -> dict[int, int]:
        """Of itself and all that it is computed from."""
        values = {info.name: hash(("input", i)) for i, info in enumerate(self.graph.inputs)}
        own, hashes = self.own, {}
        for node in self.nodes:
            reads = node.reads() if node.attributes else node.inputs
            found = hashes[node.id] = hash((own[node.id], *map(values.get, reads)))
            for name in node.outputs:
                if name:
                    values[name] = found
                found += 1
        return hashes

    @cached_property
    def downstream(self) -> dict[int, int]:
        """Of itself and all that is computed from it."""
        # For each value, the sum over its uses.
        uses = {info.name: hash(("output", i)) for i, info in enumerate(self.graph.outputs)}
        own, hashes = self.own, {}
        for node in reversed(self.nodes):
            found = hashes[node.id] = hash((own[node.id], *map(uses.get, node.outputs)))
            for slot, name in enumerate(node.reads() if node.attributes else node.inputs):
                if name:
                    uses[name] = uses.get(name, 0) + hash((slot, found))
        return hashes

    def neighbourhood(self, node: Node) -> tuple[object, ...]:
        """Its own hash, and the operators next to it."""
        before = [each.op_type for name in node.inputs if (each := self.producers.get(name))]
        after = [each.op_type for name in node.outputs for _, each in self.consumers.get(name, ())]
        return self.own[node.id], tuple(before), tuple(sorted(after))
