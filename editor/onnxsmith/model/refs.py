"""Nodes and scopes as text, so that a step can be typed, stored and replayed.

A node is its name, else the name of its first output, else `#position`. A subgraph is
`NODE > ATTRIBUTE`, a function `function:DOMAIN:NAME`, and what lies inside follows after ` > `.
"""

from collections.abc import Iterable
from typing import TypeVar

from onnxsmith.errors import Error
from onnxsmith.model.graph import Node
from onnxsmith.model.scope import Scope

S = TypeVar("S", bound=Scope)
SEPARATOR = " > "


def _local_node(scope: Scope, text: str) -> Node | None:
    nodes = scope.graph.nodes
    if text[:1] == "#" and text[1:].isdecimal() and int(text[1:]) < len(nodes):
        return nodes[int(text[1:])]
    found = scope.nodes_named(text) or scope.producers(text)
    return found[0] if len(found) == 1 else None


def node_ref(scope: Scope, node: Node) -> str:
    local = next(
        (
            text
            for text in (node.name, *node.outputs)
            if SEPARATOR not in f" {text} " and _local_node(scope, text) is node
        ),
        None,
    )
    local = local or f"#{scope.graph.nodes.position(node)}"
    return local if scope.is_main else scope_ref(scope) + SEPARATOR + local


def scope_ref(scope: Scope) -> str:
    if scope.is_main:
        return ""
    place, parent = scope.place, scope.parent
    if place.owner is not None and parent is not None:
        return node_ref(parent, place.owner) + SEPARATOR + place.title
    return f"function:{place.function.domain}:{place.title}" if place.function else place.title


def _all(main: S) -> list[S]:
    return [type(main)(main.scopes, graph_id) for graph_id in main.scopes.places]


def find_scope(main: S, ref: str) -> S:
    """The scope with this reference, or else the only one with this title or graph name."""
    if not ref:
        return main
    scopes = _all(main)
    found = [s for s in scopes if ref.endswith(s.place.title) and scope_ref(s) == ref]
    found = found or [s for s in scopes if ref in (s.place.title, s.graph.name)]
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"“{scope_ref(scope)}”" for scope in (found or scopes[1:])[:8])
    if found:
        raise Error(f"Several graphs are called “{ref}”. Use one of: {choices}.")
    known = f" It has: {choices}." if choices else ""
    raise Error(f"The model has no subgraph or function “{ref}”.{known}")


def find_node(main: S, ref: str) -> tuple[S, Node]:
    """A bare name is looked for in the main graph, then everywhere."""
    if node := _local_node(main, ref):
        return main, node
    found = [(s, n) for s in _all(main) for n in s.nodes_named(ref) or s.producers(ref)]
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(f"“{node_ref(scope, node)}”" for scope, node in found[:8])
        raise Error(f"{len(found)} nodes are called “{ref}”. Use one of: {choices}.")
    path, _, local = ref.rpartition(SEPARATOR)
    if path and (node := _local_node(scope := find_scope(main, path), local)):
        return scope, node
    raise Error(f"The model has no node “{ref}”.")


def is_node_ref(main: Scope, text: str) -> bool:
    """Whether `find_node` is the one to find it, or to say why it cannot."""
    if _local_node(main, text) or SEPARATOR in text:
        return True
    return any(each.nodes_named(text) or each.producers(text) for each in _all(main))


def find_value(main: S, name: str, scope: str = "") -> S:
    """The scope that defines the value that `scope` sees under this name.

    With no scope given, a name that the main graph lacks is looked for everywhere. A name that
    nothing defines belongs to the outermost scope that mentions it.
    """
    start = find_scope(main, scope)
    if definer := start.definer(name):
        return definer
    mentioning = [each for each in start.outward() if each.mentions(name)]
    if mentioning:
        return mentioning[-1]
    found = [] if scope else [each for each in _all(main) if each.defines(name)]
    found = found or ([] if scope else [each for each in _all(main) if each.mentions(name)][:1])
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(f"“{scope_ref(each)}”" for each in found[:8])
        raise Error(f"Several graphs have a value “{name}”. Give one as the scope: {choices}.")
    raise Error(f"The model has no value “{name}”.")


def comma_items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()] or [text]


def split_names(main: Scope, texts: Iterable[str]) -> list[str]:
    """`a,b` is two names, unless the model has a node or a value that is called just that."""

    def is_one(text: str) -> bool:
        if "," not in text or any(
            each.mentions(text) or each.nodes_named(text) for each in _all(main)
        ):
            return True
        try:
            find_node(main, text)
        except Error:
            return False
        return True

    return [name for text in texts for name in ([text] if is_one(text) else comma_items(text))]
