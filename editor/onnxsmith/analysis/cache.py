"""What the analysis of one version of a model leaves for that of the next."""

from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from typing import Any, TypeVar

from onnxsmith.analysis.graph_index import GraphIndex
from onnxsmith.model import Chunked, Node, Scope, Scopes

T = TypeVar("T")
R = TypeVar("R")


class AnalysisCache:
    """Results by graph and by chunk of its lists, so that only changed chunks are looked at again.

    A result may depend on its item, and on what `SchemaLookup.environment` holds: the cache is
    cleared when that changes. `key` names the question.
    """

    def __init__(self) -> None:
        self._indexes: dict[int, GraphIndex] = {}
        self._states: dict[int, dict[Hashable, Any]] = {}

    def clear(self) -> None:
        self._states.clear()

    def keep_only(self, scopes: Scopes) -> None:
        for by_graph in (self._indexes, self._states):
            for graph_id in by_graph.keys() - scopes.places.keys():
                del by_graph[graph_id]

    def index(self, scope: Scope) -> GraphIndex:
        index = self._indexes.get(scope.id)
        if index is None:
            index = self._indexes[scope.id] = GraphIndex(scope)
        index.follow(scope)
        return index

    def state(self, scope: Scope) -> dict[Hashable, Any]:
        """For what a check keeps of this graph."""
        return self._states.setdefault(scope.id, {})

    def select(
        self, scope: Scope, key: Hashable, items: Chunked[T], test: Callable[[T], object]
    ) -> list[T]:
        """Those of one of the graph's lists that pass the test, in order."""
        if not items:
            return []
        found = self._by_chunk(scope, key, items, lambda chunk: list(filter(test, chunk)))
        return list(chain.from_iterable(found.values()))

    def select_nodes(
        self, scope: Scope, key: Hashable, test: Callable[[Node], object]
    ) -> list[Node]:
        """Like `select`, for a test that looks at no name, doc string or metadata of a node.

        It is run on only one of the nodes that are alike in all else.
        """
        nodes = scope.graph.nodes
        forms = self._by_chunk(scope, _forms, nodes, _one_of_each)
        verdicts: dict[Hashable, bool] = {}

        def passing(chunk: tuple[Node, ...]) -> list[Node]:
            here = forms[id(chunk)]
            for form in here.keys() - verdicts.keys():
                verdicts[form] = bool(test(here[form]))
            if not any(map(verdicts.__getitem__, here)):
                return []
            return [node for node, form in zip(chunk, _forms(chunk), strict=True) if verdicts[form]]

        return list(chain.from_iterable(self._by_chunk(scope, key, nodes, passing).values()))

    def _by_chunk(
        self,
        scope: Scope,
        key: Hashable,
        items: Chunked[T],
        function: Callable[[tuple[T, ...]], R],
    ) -> dict[int, R]:
        """By the chunk's id. The list is kept with the results, so that those ids stay taken."""
        state = self.state(scope)
        results: dict[int, R]
        before, results = state.get(key, (None, {}))
        if before is not items:
            results = {
                id(chunk): results[id(chunk)] if id(chunk) in results else function(chunk)
                for chunk in items.pieces()
            }
            state[key] = items, results
        return results


def _forms(nodes: Iterable[Node]) -> list[Hashable]:
    return [
        (
            node.op_type,
            node.domain,
            node.overload,
            id(node.attributes),
            tuple(map(bool, node.inputs)) if "" in node.inputs else len(node.inputs),
            tuple(map(bool, node.outputs)) if "" in node.outputs else len(node.outputs),
        )
        for node in nodes
    ]


def _one_of_each(nodes: tuple[Node, ...]) -> dict[Hashable, Node]:
    return dict(zip(_forms(nodes), nodes, strict=True))
