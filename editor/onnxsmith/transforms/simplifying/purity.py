"""Which nodes may be computed once instead of at each run, or once instead of twice."""

from onnxsmith.analysis.running.randomness import is_random
from onnxsmith.model import Node, Scope


def is_pure(scope: Scope, node: Node) -> bool:
    """A standard operator whose results follow from its inputs and visible attributes."""
    return (
        node.in_default_domain
        and bool(node.outputs and node.outputs[0])
        and not is_random(scope, node)
        and not any(a.ref_attr_name or a.g or a.graphs for a in node.attributes)
        and scope.model.function_for(node) is None
    )
