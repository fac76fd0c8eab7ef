"""Which nodes a part of a graph holds, and which values cross its boundary."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope
from onnxsmith.model.text import listed
from onnxsmith.transforms.rewriting.values import downstream


@dataclass(frozen=True)
class Region:
    scope: Scope
    nodes: list[Node]  # in order. Constant nodes of outer graphs come first.
    inputs: list[str]
    outputs: list[str]
    weights: list[str]  # the initializers that it reads, its own graph's or an outer one's


def outputs_after(scope: Scope, inputs: Sequence[str]) -> list[str]:
    """The graph's outputs that depend on these values, or else the unused values that do."""
    reached = downstream(scope, inputs)
    outputs = [info.name for info in scope.graph.outputs if info.name in reached]
    made = (name for node in scope.graph.nodes for name in node.outputs if name in reached)
    outputs = outputs or [name for name in made if not scope.consumers(name)]
    if set(outputs) <= set(inputs):
        raise Error(f"Nothing is computed from {listed(list(inputs))}, so no node would be left.")
    return outputs


def results_of(scope: Scope, nodes: Sequence[Node]) -> list[str]:
    """The nodes' outputs that the rest of the graph uses, or that nothing uses."""
    inside = {node.id for node in nodes}
    results = []
    for node in nodes:
        made = [name for name in node.outputs if name]
        consumers = [consumer.id for name in made for consumer in scope.consumers(name)]
        if not consumers and not any(map(scope.output, made)):
            results += made
        elif not (node.is_op("Constant") and inside.intersection(consumers)):
            results += (name for name in made if is_needed_outside(scope, name, inside))
    return list(dict.fromkeys(results))


def is_needed_outside(scope: Scope, name: str, inside: Collection[int]) -> bool:
    return bool(scope.output(name)) or any(n.id not in inside for n in scope.consumers(name))


def region_between(
    scope: Scope,
    inputs: Sequence[str],
    outputs: Sequence[str],
    within: Collection[int] | None = None,
) -> Region:
    """The nodes needed to compute the outputs. The search ends at `inputs`, and outside `within`.

    Constants are included, also from outer graphs. Any other value used becomes an input.
    """
    given, seen = set(inputs), set(inputs)
    nodes: dict[int, Node] = {}
    external: list[str] = []
    weights: list[str] = []
    pending = list(reversed(outputs))
    while pending:
        name = pending.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        home = scope.definer(name)
        producer = home and home.producer(name)
        if home and producer:
            ours = home.id == scope.id and (within is None or producer.id in within)
            if not (ours or producer.is_op("Constant")):
                external.append(name)
            elif producer.id not in nodes:
                nodes[producer.id] = producer
                pending += reversed(producer.reads())
        elif home and (home.initializer(name) or home.sparse_initializer(name)):
            weights.append(name)
        else:
            external.append(name)
    own = [node for node in scope.graph.nodes if nodes.pop(node.id, None)]
    places = {info.name: place for place, info in enumerate(scope.graph.inputs)}
    external.sort(key=lambda name: places.get(name, -1))
    fed = [*dict.fromkeys(inputs), *(name for name in external if name not in given)]
    return Region(scope, [*nodes.values(), *own], fed, list(dict.fromkeys(outputs)), weights)


def region_of(scope: Scope, nodes: Sequence[Node]) -> Region:
    """Exactly these nodes, with their constants."""
    made = [name for node in nodes for name in node.outputs]
    whole = region_between(scope, (), made, {node.id for node in nodes})
    return Region(scope, whole.nodes, whole.inputs, results_of(scope, nodes), whole.weights)
