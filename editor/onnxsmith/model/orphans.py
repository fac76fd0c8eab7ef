"""What is left unused once some values lose their consumers."""

from typing import NamedTuple

from onnxsmith.model.graph import Node
from onnxsmith.model.order import is_sorted
from onnxsmith.model.scope import Scope

_FEW_NAMES = 256


class Orphans(NamedTuple):
    nodes: list[Node]
    values: list[str]  # unused, and not produced by a node of this graph


def find_orphans(scope: Scope, names: list[str], constants_only: bool) -> Orphans:
    """The producers of these values that nothing needs, and so on upstream."""
    graph = scope.graph
    is_large = len(names) > max(_FEW_NAMES, len(graph.nodes) // 32)
    is_plain = not (graph.annotations or scope.model.training_info)
    if is_large and is_plain and graph.nodes.derived(is_sorted):
        return _by_sweep(scope, names, constants_only)
    return _by_edges(scope, names, constants_only)


def _by_edges(scope: Scope, names: list[str], constants_only: bool) -> Orphans:
    """The cost follows the number of orphans, once the graph has its tables."""
    nodes: dict[int, Node] = {}
    values: dict[str, None] = {}
    users: dict[str, int] = {}  # how many of each value's consumers stay, and 1 if it is exposed

    def count_users(name: str) -> int:
        if name not in users:
            users[name] = len(scope.consumers(name)) + scope.is_exposed(name)
        return users[name]

    for name in names:  # which grows
        if count_users(name):
            continue
        if not (producers := scope.producers(name)):
            values[name] = None
        for node in producers:
            may_go = node.id not in nodes and (not constants_only or node.is_op("Constant"))
            if may_go and not any(map(count_users, filter(None, node.outputs))):
                nodes[node.id] = node
                for read in dict.fromkeys(filter(None, node.reads())):
                    users[read] = count_users(read) - 1
                    names.append(read)
    return Orphans(list(nodes.values()), list(values))


def _by_sweep(scope: Scope, names: list[str], constants_only: bool) -> Orphans:
    """One pass from the outputs back costs less than the tables, which the removal outdates."""
    released, nodes = dict.fromkeys(names), []
    needed, produced = {info.name for info in scope.graph.outputs}, set[str]()
    is_kept = released.keys().isdisjoint
    for node in reversed(scope.graph.nodes):
        if not is_kept(node.outputs):
            produced.update(node.outputs)
            may_go = not constants_only or node.is_op("Constant")
            if may_go and needed.isdisjoint(filter(None, node.outputs)):
                nodes.append(node)
                released.update(dict.fromkeys(filter(None, node.reads())))
                continue
        needed.update(node.reads() if node.attributes else node.inputs)
    return Orphans(nodes, [n for n in released if n not in needed and n not in produced])
