"""Removes nodes that give back their first input."""

from dataclasses import replace

from onnxsmith.model import GraphEdit, Node
from onnxsmith.model.order import sorted_nodes
from onnxsmith.transforms.rewriting.values import bypass
from onnxsmith.transforms.simplifying.context import Context

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}
_COMMUTING = ("Add", "Mul")
_WITH_ONE_INPUT = ("Concat", "Sum", "Mean", "Max", "Min")
# These do nothing if the shape stays. A Slice that steps backwards is the exception.
_ONLY_RESHAPING = ("Reshape", "Expand", "Flatten", "Squeeze", "Tile", "Slice")


def remove_no_ops(context: Context, scope: GraphEdit) -> int:
    found = []
    for node in sorted_nodes(scope.graph.nodes):
        if not context.is_plain(scope, node) or any(
            map(scope.is_used, filter(None, node.outputs[1:]))
        ):
            continue
        if _does_nothing(context, scope, node):
            found.append(node)
        elif node.op_type in _COMMUTING:
            swapped = replace(node, inputs=node.inputs[::-1])
            found += [swapped] if _does_nothing(context, scope, swapped) else []
    count = bypass(scope, found)
    scope.remove_orphans(name for node in found for name in node.inputs)
    return count


def _does_nothing(context: Context, scope: GraphEdit, node: Node) -> bool:
    op_type, data = node.op_type, node.input(0)
    if op_type == "Identity" or (op_type in _WITH_ONE_INPUT and len(node.inputs) == 1):
        return True
    if op_type == "Dropout":
        mode = context.small(scope, node.input(2))
        return (scope.opset() or 0) >= 7 and (
            not node.input(2) or (mode is not None and not mode.any())
        )
    if op_type == "Split":
        return len(node.outputs) == 1
    if op_type == "Cast":
        return bool(node.get("to") == context.facts.dtype(scope, data))
    if op_type == "Transpose":
        order = node.get("perm")
        return order is not None and list(order) == sorted(order)
    if op_type == "Pad":
        pads = context.small(scope, node.input(1)) if node.input(1) else node.get("pads")
        return pads is not None and not any(pads)
    if op_type in _NEUTRAL:
        operand = context.small(scope, node.input(1))
        if operand is None or operand.size != 1 or operand.item() != _NEUTRAL[op_type]:
            return False
        return operand.ndim <= len(context.shape(scope, data) or ())
    if op_type in _ONLY_RESHAPING:
        if op_type == "Slice" and node.input(4):
            steps = context.small(scope, node.input(4))
            if steps is None or (steps != 1).any():
                return False
        shape = context.shape(scope, data)
        return (
            shape is not None
            and None not in shape
            and shape == context.shape(scope, node.outputs[0])
        )
    return False
