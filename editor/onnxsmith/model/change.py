"""What differs between two versions of one model, for views that update in place."""

from dataclasses import dataclass, field

from onnxsmith.model.graph import Graph, Model, Node
from onnxsmith.model.scope import Scopes


@dataclass(frozen=True)
class GraphChange:
    """Nodes are matched by id."""

    added: list[Node]
    removed: list[Node]
    updated: list[tuple[Node, Node]]  # before and after
    values: set[str]  # those whose input, output, initializer or type record changed


@dataclass(frozen=True)
class Change:
    before: Model
    after: Model
    graphs: dict[int, GraphChange] = field(default_factory=dict)  # by id; only those that differ


def graph_change(before: Graph, after: Graph) -> GraphChange:
    left, came = before.nodes.difference(after.nodes)
    old = {node.id: node for node in left}
    added, updated = [], []
    for node in came:
        previous = old.pop(node.id, None)
        if previous is None:
            added.append(node)
        elif previous is not node:
            updated.append((previous, node))
    values: set[str] = set()
    for name in ("inputs", "outputs", "initializers", "sparse_initializers", "value_info"):
        for items in getattr(before, name).difference(getattr(after, name)):
            values.update(item.name for item in items)
    return GraphChange(added, list(old.values()), updated, values)


def change_between(before: Model, after: Model) -> Change:
    """The cost follows the size of the change. A new graph counts as changed from an empty one."""
    old = Scopes(before).places
    graphs = {}
    for graph_id, place in Scopes(after).places.items():
        previous = old[graph_id].graph if graph_id in old else Graph()
        if previous is not place.graph:
            graphs[graph_id] = graph_change(previous, place.graph)
    return Change(before, after, graphs)
