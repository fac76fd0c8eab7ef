"""The nodes that own a subgraph or call a function."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from onnxsmith.model import Scopes


class _Owner(NamedTuple):
    node: int
    graph: int  # the one that contains the node


class Owners:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._of: dict[int, list[_Owner]] = defaultdict(list)
        called = {function.name for function in scopes.model.functions}
        for graph_id, place in scopes.places.items():
            if place.owner is not None and place.parent is not None:
                self._of[graph_id].append(_Owner(place.owner.id, place.parent))
            for node in place.graph.nodes if called else ():
                if node.op_type in called and (function := scopes.model.function_for(node)):
                    self._of[function.id].append(_Owner(node.id, graph_id))

    def around(self, graph_id: int) -> Iterator[int]:
        """The ids of the nodes that lead to a graph, through any depth."""
        pending, seen = [graph_id], {graph_id}
        while pending:
            for node, outer in self._of[pending.pop()]:
                yield node
                if outer not in seen:
                    seen.add(outer)
                    pending.append(outer)

    def with_inner(self, figures: Mapping[int, float]) -> dict[int, float]:
        """Each node's figure plus those inside it. The calls of a function share its sum."""
        totals = defaultdict(float, figures)
        order: TopologicalSorter[int] = TopologicalSorter()
        for inner, owners in self._of.items():
            for owner in owners:
                order.add(owner.graph, inner)
        with suppress(CycleError):  # functions that call each other have no sum
            order.prepare()
        while ready := order.get_ready():
            for graph_id in ready:
                inside = sum(totals.get(each.id, 0) for each in self._scopes[graph_id].graph.nodes)
                for owner in self._of[graph_id]:
                    totals[owner.node] += inside / len(self._of[graph_id])
            order.done(*ready)
        return dict(totals)
