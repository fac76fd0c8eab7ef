"""Topological order, changed as little as possible."""

from collections.abc import Iterable, Sequence

from onnxsmith.model.chunked import Chunked
from onnxsmith.model.graph import Node
from onnxsmith.model.scope import Scope


def is_sorted(nodes: Iterable[Node]) -> bool:
    """Whether no node produces a value that it, or an earlier node, reads."""
    read: set[str] = set()
    for node in nodes:
        read.update(node.reads() if node.attributes else node.inputs)
        for name in node.outputs:
            if name in read and name:
                return False
    return True


def sorted_nodes(nodes: Sequence[Node]) -> list[Node]:
    """Producers move up to just before their first consumer. A sorted list stays as it is.

    The nodes of a cycle come out in some order, and none is lost.
    """
    if nodes.derived(is_sorted) if isinstance(nodes, Chunked) else is_sorted(nodes):
        return list(nodes)
    producers = {name: node for node in reversed(nodes) for name in node.outputs if name}
    ordered: list[Node] = []
    seen: set[int] = set()
    for root in nodes:
        if root.id in seen:
            continue
        seen.add(root.id)
        stack = [(root, iter(root.reads()))]
        while stack:
            for name in stack[-1][1]:
                producer = producers.get(name)
                if producer is not None and producer.id not in seen:
                    seen.add(producer.id)
                    stack.append((producer, iter(producer.reads())))
                    break
            else:
                ordered.append(stack.pop()[0])
    return ordered


def backward_edges(scope: Scope, touched: Iterable[Node]) -> list[tuple[Node, str, Node]]:
    """The edges at these nodes whose producer comes after its consumer."""
    position = scope.graph.nodes.position
    found = []
    for node in touched:
        here = position(node)
        for name in node.reads():
            producer = scope.producer(name)
            if producer is not None and position(producer) >= here:
                found.append((producer, name, node))
        for name in node.outputs:
            for consumer in scope.consumers(name):
                if position(consumer) > here:
                    break
                found.append((node, name, consumer))
    return found


def depends_on(scope: Scope, value: str, node: Node) -> bool:
    """Whether `value` is computed from `node`, so that feeding it to `node` would be a cycle."""
    pending, seen = [value], {value}
    while pending:
        for producer in scope.producers(pending.pop()):
            if producer.id == node.id:
                return True
            unseen = set(producer.reads()) - seen
            seen |= unseen
            pending += unseen
    return False
