"""Which nodes may be computed once instead of at each run, or once instead of twice."""

from onnxsmith.analysis.running.randomness import is_random
from onnxsmith.model import Node, Scope
from onnxsmith.operators import traits


def is_pure(scope: Scope, node: Node) -> bool:
    """A standard operator whose results follow from its inputs and visible attributes."""
    if not (node.in_default_domain and node.outputs and node.outputs[0]):
        return False
    for attribute in node.attributes:
        if attribute.ref_attr_name or attribute.g or attribute.graphs:
            return False
    may_draw = node.op_type in traits.RANDOM or node.op_type == "Dropout"
    return not (may_draw and is_random(scope, node)) and scope.model.function_for(node) is None
