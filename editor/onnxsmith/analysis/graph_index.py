"""Which values a graph defines and whether it is in order, kept up to date through edits."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from onnxsmith.model import Chunked, Graph, Node, Scope
from onnxsmith.model.places import owners

T = TypeVar("T")

name_of = attrgetter("name")

_ALWAYS_LOCAL = 64
_NAMED_LISTS = ("inputs", "outputs", "initializers", "sparse_initializers", "value_info")


def local_limit(graph: Graph) -> int:
    """The most items that are quicker to look up one by one than to find by a pass over all."""
    return _ALWAYS_LOCAL + len(graph.nodes) // 32


def in_order(scope: Scope, nodes: Collection[Node]) -> list[Node]:
    """Some of the graph's nodes, in the graph's order."""
    listed = scope.graph.nodes
    if len(nodes) <= 1 + len(listed) // 256:
        return sorted(nodes, key=listed.position) if len(nodes) > 1 else list(nodes)
    ids = {node.id for node in nodes}
    return [node for node in listed if node.id in ids]


def named(items: Chunked[T], name: str) -> Sequence[T]:
    """All the inputs, outputs, initializers or value_info of that name."""
    return items.table(_name_key)[name] if items else ()


def _name_key(item: object) -> tuple[str]:
    return (name_of(item),)


def build_tables(scope: Scope) -> None:
    """Those that following a change looks things up in. Each is built when it is first asked."""
    graph = scope.graph
    for look_up in (scope.producers, scope.consumers, scope.nodes_named):
        look_up("any")
    for each in _NAMED_LISTS:
        named(getattr(graph, each), "any")
    if graph.nodes:
        graph.nodes.position(graph.nodes[-1])


def count_stored(graph: Graph, name: str) -> int:
    return len(named(graph.initializers, name)) + len(named(graph.sparse_initializers, name))


def stored_names(graph: Graph) -> list[str]:
    return list(map(name_of, chain(graph.initializers, graph.sparse_initializers)))


def given_names(graph: Graph) -> list[str]:
    return list(filter(None, [*map(name_of, graph.inputs), *stored_names(graph)]))


@dataclass(frozen=True)
class Delta:
    """What differs between two versions of a graph. A changed or moved node has left and come."""

    left: list[Node]
    came: list[Node]
    names: set[str]  # those whose input, output, initializer or value_info has changed

    @staticmethod
    def between(before: Graph, after: Graph) -> "Delta | None":
        """None if the change is too large to be worth following."""
        limit = local_limit(after)
        if abs(len(before.nodes) - len(after.nodes)) > limit:
            return None
        left, came = before.nodes.difference(after.nodes)
        names: set[str] = set()
        for each in _NAMED_LISTS:
            names.update(
                map(name_of, chain(*getattr(before, each).difference(getattr(after, each))))
            )
        return Delta(left, came, names) if max(map(len, (left, came, names))) <= limit else None

    def mentioned(self) -> set[str]:
        """All the names that the change touches."""
        nodes = (*self.left, *self.came)
        return self.names.union(*map(Node.reads, nodes), *(node.outputs for node in nodes)) - {""}


class GraphIndex:
    def __init__(self, scope: Scope) -> None:
        self._build(scope.graph)

    def _build(self, graph: Graph) -> None:
        self.graph = graph
        self._deltas: dict[int, tuple[Graph, Delta | None]] = {}
        self.defined = defined = set(given_names(graph))
        early: set[str] = set()
        has_subgraphs, size = bool(owners(graph)), len(defined)
        for node in graph.nodes:
            reads = node.reads() if has_subgraphs and node.attributes else node.inputs
            if not defined.issuperset(reads):
                early.update(name for name in reads if name not in defined)
            for name in node.outputs:
                if name:
                    defined.add(name)
                    size += 1
        # What its nodes read and it does not define: captured values, and dangling inputs.
        self.outside = early - defined - {""}
        # Whether each value has one source, which comes before its consumers.
        self.is_ordered = (
            size == len(defined)
            and early.isdisjoint(defined)
            and _are_unique(map(name_of, graph.inputs))
            and _are_unique(stored_names(graph))
        )

    def follow(self, scope: Scope) -> None:
        """Describe this version of the graph."""
        before, graph = self.graph, scope.graph
        if before is graph:
            return
        delta = Delta.between(before, graph) if self.is_ordered else None
        if delta is None or not all(self._revise(scope, delta)):
            self._build(graph)
        self.graph, self._deltas = graph, {id(before): (before, delta)}

    def since(self, before: Graph | None) -> Delta | None:
        """The change from an earlier version that was in order, if it can be followed locally."""
        if before is None or not self.is_ordered:
            return None
        if id(before) not in self._deltas:
            self._deltas[id(before)] = before, Delta.between(before, self.graph)
        return self._deltas[id(before)][1]

    def _revise(self, scope: Scope, delta: Delta) -> Iterator[bool]:
        """Yields whether each name that the change touches is still in order."""
        graph = scope.graph
        if graph.inputs is not self.graph.inputs:
            yield _are_unique(map(name_of, graph.inputs))
        position = graph.nodes.position
        for name in delta.mentioned():
            producers, consumers = scope.producers(name), scope.consumers(name)
            stored = count_stored(graph, name)
            sources = len(producers) + bool(stored or named(graph.inputs, name))
            yield stored <= 1 and sources <= 1
            if producers:
                yield producers[0].outputs.count(name) == 1
                yield not consumers or position(producers[0]) < position(consumers[0])
            (self.defined.add if sources else self.defined.discard)(name)
            (self.outside.add if consumers and not sources else self.outside.discard)(name)


def _are_unique(names: Iterable[str]) -> bool:
    named = list(filter(None, names))
    return len(set(named)) == len(named)
