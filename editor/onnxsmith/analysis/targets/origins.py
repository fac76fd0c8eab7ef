"""Which nodes of a model became which node of the graph that onnxruntime optimized."""

from collections.abc import Container

from onnxsmith.analysis.running.probes import TAG
from onnxsmith.model import Graph, Model, Scope, Scopes


def tags_in(name: str) -> set[int]:
    return {int(number) for number in TAG.findall(name)}


def node_origins(model: Model, optimized: Model, folded: Container[int]) -> dict[str, set[int]]:
    """The ids of the model's nodes, by the name of the optimized node that does their work.

    A fusion may drop the names of the nodes, but it keeps those of the values around them.
    """
    origins: dict[str, set[int]] = {}
    _trace(Scopes(model).main, optimized.graph, folded, origins)
    return origins


def _trace(
    scope: Scope, graph: Graph, folded: Container[int], origins: dict[str, set[int]]
) -> None:
    surviving = {name for node in graph.nodes for name in node.outputs}
    served: dict[str, set[int]] = {}  # the origins of the consumers of each value
    for node in reversed(list(graph.nodes)):
        found: set[int] = set()
        pending = list(node.outputs)
        while pending:
            producer = scope.producer(pending.pop())
            if producer and producer.id not in found and producer.id not in folded:
                found.add(producer.id)
                pending += (name for name in producer.inputs if name not in surviving)
        tags = tags_in(node.name)
        if not found and not any(map(scope.node, tags)):  # a step inside an expanded operator
            found = set().union(*(served.get(name, ()) for name in node.outputs))
        for name in node.reads():
            served.setdefault(name, set()).update(found)
        origins.setdefault(node.name, set()).update(found, tags)
        for key, inner in node.subgraphs():
            for _, owner in filter(None, map(scope.scopes.locate, tags)):
                if original := dict(owner.subgraphs()).get(key):
                    _trace(scope.scopes[original.id], inner, folded, origins)
