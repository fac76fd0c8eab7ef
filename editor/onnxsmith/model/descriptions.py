"""How messages refer to a graph, a node or a domain."""

from onnxsmith.model.graph import Node
from onnxsmith.model.scope import Scope
from onnxsmith.model.text import quoted


def scope_text(scope: Scope) -> str:
    if scope.is_main:
        return "the main graph"
    place, function = scope.place, scope.function
    if place.owner is None:
        return f"function {quoted(place.title)}" if function else quoted(place.title)
    text = f"{quoted(place.title)} of {quoted(place.owner.label)}"
    return f"{text} in function {quoted(function.name)}" if function else text


def within(scope: Scope) -> str:
    """Such as “ in function “f””. Empty for the main graph."""
    return "" if scope.is_main else f" in {scope_text(scope)}"


def node_text(scope: Scope, node: Node) -> str:
    return f"Node {quoted(node.label)}{within(scope)}"


def domain_text(domain: str) -> str:
    return f"domain {quoted(domain)}" if domain else "the default domain"
