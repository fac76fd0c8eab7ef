"""The location of each graph in a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from onnxsmith.model.graph import Function, Graph, Model, Node


@dataclass(frozen=True, slots=True)
class Place:
    """A graph, with its parent graph and its owner."""

    graph: Graph
    title: str
    parent: int | None = None  # the graph whose values it can see
    owner: Node | None = None  # the node that holds it as an attribute
    function: Function | None = None  # the function that it is, or lies in


def find_places(model: Model) -> dict[int, Place]:
    """By graph id, each graph before those inside it."""
    places: dict[int, Place] = {}
    pending = _top_places(model)[::-1]
    while pending:
        place = pending.pop()
        if place.graph.id in places:
            raise ValueError(f"graph {place.title!r} occurs twice: copy it with fresh_graph")
        places[place.graph.id] = place
        pending += _inner_places(place, owners(place.graph))[::-1]
    return places


def revised_places(places: dict[int, Place], before: Model, after: Model) -> dict[int, Place]:
    """`find_places(after)`, from the `places` of `before`. It visits only what has changed.

    A pass that edits each subgraph in turn would otherwise visit them all after each edit.
    """
    revised = dict(places)
    pending = [(_top_places(before), _top_places(after))]
    while pending:
        olds, news = pending.pop()
        if [place.graph.id for place in olds] != [place.graph.id for place in news]:
            return find_places(after)
        for old, new in zip(olds, news, strict=True):
            revised[new.graph.id] = new
            if old.graph.nodes is new.graph.nodes and old.function is new.function:
                continue
            left, came = owners(old.graph), owners(new.graph)
            if len(left) != len(came):
                return find_places(after)
            pending += [
                (_inner_places(old, [a]), _inner_places(new, [b]))
                for a, b in zip(left, came, strict=True)
                if a is not b or old.function is not new.function
            ]
    return revised


def owners(graph: Graph) -> Sequence[Node]:
    """Its nodes that hold a subgraph."""
    return graph.nodes.table(_by_ownership)[True]


def _by_ownership(node: Node) -> tuple[bool, ...]:
    for attribute in node.attributes:
        if attribute.g is not None or attribute.graphs:
            return (True,)
    return ()


def _top_places(model: Model) -> list[Place]:
    tops = [Place(model.graph, model.graph.name or "main graph")]
    for function in model.functions:
        overload = f":{function.overload}" if function.overload else ""
        tops.append(Place(function.body, function.name + overload, function=function))
    for index, info in enumerate(model.training_info):
        for name, graph in (("initialization", info.initialization), ("algorithm", info.algorithm)):
            if graph is not None:
                tops.append(Place(graph, f"training[{index}].{name}", model.graph.id))
    return tops


def _inner_places(place: Place, nodes: Iterable[Node]) -> list[Place]:
    return [
        Place(graph, title, place.graph.id, owner, place.function)
        for owner in nodes
        for title, graph in owner.subgraphs()
    ]
