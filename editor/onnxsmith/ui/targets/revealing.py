"""Selecting nodes that may lie in several graphs."""

from collections.abc import Iterable

from onnxsmith.ui.document import Document


def reveal_in_turn(document: Document, nodes: Iterable[int]) -> None:
    """Those in the graph that is shown or, if they are selected already, in the next one."""
    wanted, scopes = set(nodes), list(document.scopes)
    start = [scope.id for scope in scopes].index(document.scope.id)
    for scope in (*scopes[start:], *scopes[:start]):
        here = tuple(node.id for node in scope.graph.nodes if node.id in wanted)
        if here and here != document.selection.nodes:
            document.reveal(scope.id, here)
            return
    if wanted.intersection(document.selection.nodes):
        document.revealed.emit()
