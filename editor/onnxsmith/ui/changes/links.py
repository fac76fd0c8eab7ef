"""Finds the node or value that a line of a report or message is about."""

import re
from collections.abc import Iterator

from onnxsmith.model import Scopes

Place = tuple[int, int | str]  # a graph, and a node's id or a value's name
_QUOTED = re.compile("“([^“”]+)”")
_NAME_END = re.compile(r": | \(| in |, ")
_MOST_CUTS = 6


def locate(scopes: Scopes, name: str) -> Place | None:
    """A node by its label, else a value. None if the name could mean several."""
    op_type, arrow, output = name.partition(" → ")
    nodes: list[Place] = [
        (scope.id, node.id)
        for scope in scopes
        for node in scope.nodes_named(name) or (scope.producers(output) if arrow else ())
        if node.name == name or node.op_type == op_type
    ]
    found = nodes or [(scope.id, name) for scope in scopes if scope.defines(name)]
    return found[0] if len(found) == 1 else None


def locate_item(scopes: Scopes, item: str) -> Place | None:
    """For an item of a report, which starts with a name or holds one in quotes."""
    return next(filter(None, (locate(scopes, name) for name in _names_in(item) if name)), None)


def _names_in(item: str) -> Iterator[str]:
    yield item
    yield from (item[: end.start()] for end in list(_NAME_END.finditer(item))[:_MOST_CUTS])
    yield from _QUOTED.findall(item)[:1]
