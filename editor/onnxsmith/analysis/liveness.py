"""Which nodes and values of a graph its outputs depend on, kept up to date through edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from onnxsmith.analysis.graph_index import (
    Delta,
    GraphIndex,
    count_stored,
    in_order,
    local_limit,
    name_of,
    named,
    stored_names,
)
from onnxsmith.model import Graph, Node, Scope


@dataclass(frozen=True)
class Unused:
    nodes: list[Node]
    initializers: list[str]
    inputs: list[str]  # those of the main graph, which belong to its interface
    records: list[str]  # the value_info of values that are gone


def find_unused(scope: Scope) -> Unused:
    return Liveness().unused(scope)


class Liveness:
    def __init__(self) -> None:
        self._graph: Graph | None = None  # the version that it holds, if that was in order
        self._pinned: set[str] = set()
        self._dead: dict[int, Node] = {}
        # The names that no output depends on. Those of value_info are also defined nowhere here.
        self._stored: set[str] = set()
        self._inputs: set[str] = set()
        self._records: set[str] = set()

    def unused(self, scope: Scope, index: GraphIndex | None = None) -> Unused:
        graph, pinned = scope.graph, _pinned(scope)
        is_comparable = self._graph and self._graph.outputs and graph.outputs
        delta = index.since(self._graph) if index and is_comparable else None
        if delta is None or pinned != self._pinned or not self._follow(scope, delta):
            self._pinned = pinned
            self._find_all(graph)
        self._graph = graph if index and index.is_ordered else None
        dead = in_order(scope, self._dead.values())
        read = set(chain.from_iterable(map(Node.reads, dead)))
        is_overridable = scope.model.ir_version >= 4
        spare = self._stored - self._inputs if is_overridable else self._stored
        idle = self._inputs - read - spare if scope.is_main else set()
        outer = scope.parent
        gone = {name for name in self._records - read if not (outer and outer.definer(name))}
        return Unused(
            dead,
            list(dict.fromkeys(_among(spare, graph.initializers, graph.sparse_initializers)))
            if graph.outputs
            else [],
            _among(idle, graph.inputs),
            _among(gone, graph.value_info),
        )

    def _find_all(self, graph: Graph) -> None:
        needed = self._pinned.union(map(name_of, graph.outputs))
        if graph.outputs:
            self._dead = {node.id: node for node in _dead_nodes(graph, needed)}
        else:  # a graph in the making, of which nothing is dead yet
            self._dead = {}
            needed.update(*map(Node.reads, graph.nodes))
        self._stored = set(stored_names(graph)) - needed - {""}
        self._inputs = set(map(name_of, graph.inputs)) - needed - {""}
        self._records = set(map(name_of, graph.value_info)) - needed
        if self._records:
            self._records -= graph.defined_names()

    def _follow(self, scope: Scope, delta: Delta) -> bool:
        """Gives up, and returns False, once the change has spread too far."""
        graph, dead = scope.graph, self._dead

        def is_needed(name: str) -> bool:
            if name in self._pinned or (name and named(graph.outputs, name)):
                return True
            return any(node.id not in dead for node in scope.consumers(name))

        for node in delta.left:
            dead.pop(node.id, None)
        names = delta.mentioned()
        pending = [*delta.came, *chain.from_iterable(map(scope.producers, names))]
        for _ in range(4 * local_limit(graph)):
            if not pending:
                break
            node = pending.pop()
            is_dead = bool(node.outputs) and not any(map(is_needed, node.outputs))
            if is_dead != (node.id in dead):
                if is_dead:
                    dead[node.id] = node
                else:
                    del dead[node.id]
                names.update(filter(None, node.reads()))
                pending += chain.from_iterable(map(scope.producers, node.reads()))
        else:
            return False
        for name in names | delta.names:
            is_stored = count_stored(graph, name)
            is_input = named(graph.inputs, name)
            is_defined = name and (is_stored or is_input or scope.producers(name))
            for found, holds in (
                (self._stored, name and is_stored),
                (self._inputs, name and is_input),
                (self._records, not is_defined and named(graph.value_info, name)),
            ):
                (found.add if holds and not is_needed(name) else found.discard)(name)
        return True


def _among(names: set[str], *lists: Iterable[object]) -> list[str]:
    """In the order of the lists."""
    return list(filter(names.__contains__, map(name_of, chain(*lists)))) if names else []


def _pinned(scope: Scope) -> set[str]:
    """The values that an annotation or the training graphs need."""
    names = {entry.value for each in scope.graph.annotations for entry in each.parameters}
    for info in scope.model.training_info if scope.place.owner is None else ():
        for training in filter(None, (info.initialization, info.algorithm)):
            names.update(training.captures)
        for entry in info.initialization_binding + info.update_binding:
            names.update((entry.key, entry.value))
    return names - {""}


def _dead_nodes(graph: Graph, needed: set[str]) -> list[Node]:
    """Adds to `needed` all that the live nodes read."""
    dead = []
    for node in reversed(graph.nodes):  # which finds all of a sorted graph
        needed.discard("")
        if node.outputs and needed.isdisjoint(node.outputs):
            dead.append(node)
        else:
            needed.update(node.reads() if node.attributes else node.inputs)
    needed.discard("")
    producers: dict[str, list[Node]] = {}
    for node in dead:
        for name in node.outputs:
            producers.setdefault(name, []).append(node)
    pending, revived = [name for name in producers if name in needed], set()
    while pending:
        for node in producers.pop(pending.pop(), ()):
            revived.add(node.id)
            pending += filter(None, node.reads())
            needed.update(filter(None, node.reads()))
    return [node for node in dead if node.id not in revived]
