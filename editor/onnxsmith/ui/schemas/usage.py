"""Which custom operators a model uses, and where."""

from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.schemas.schema import is_standard

Usage = dict[tuple[str, str], list[tuple[Scope, Node]]]  # by domain and name


def custom_nodes(scopes: Scopes) -> Usage:
    usage: Usage = {}
    for scope in scopes:
        for node in scope.graph.nodes:
            if not is_standard(node.domain):
                usage.setdefault((node.domain, node.op_type), []).append((scope, node))
    return usage
