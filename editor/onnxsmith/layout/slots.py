"""The names and the number of a node's inputs."""

from onnxsmith.model import Node, Scope
from onnxsmith.operators import version_at
from onnxsmith.schemas.catalogue import input_names, registered_schema
from onnxsmith.schemas.schema import Arity


def input_name(names: tuple[str, ...], slot: int) -> str:
    """`names` are the operator's. An input that it does not declare goes by its position."""
    if names and names[-1].endswith("…") and slot >= len(names) - 1:
        return f"{names[-1][:-1]}[{slot - len(names) + 1}]"
    return names[slot] if slot < len(names) else f"input {slot}"


def missing_inputs(scope: Scope, node: Node) -> list[int]:
    """The slots that a node's operator requires, and that are empty."""
    if scope.model.functions and scope.model.function_for(node):
        return []  # a function does not say which of its inputs are optional
    version = version_at(node.op_type, scope.opset(node.domain), node.domain)
    if version is not None:
        # The lists of control flow operators may be empty.
        needs_list = not node.is_op("Loop", "SequenceMap") and not node.domain
        required = [not s.optional and (needs_list or not s.variadic) for s in version.inputs]
        if version.inputs and version.inputs[-1].variadic and not node.domain:
            required += [True] * (len(node.inputs) - len(required))
    else:
        schema = registered_schema(scope, node.domain, node.op_type)
        required = [slot.arity == Arity.SINGLE for slot in schema.inputs] if schema else []
    return [slot for slot, needed in enumerate(required) if needed and not node.input(slot)]


def slot_names(scope: Scope, node: Node) -> list[str]:
    """The inputs that a node has, then those that it could still be given."""
    names = input_names(scope, node)
    open_ended = names[-1].endswith("…") if names else not node.is_op("Constant")
    count = max(len(names), len(node.inputs) + (open_ended and all(node.inputs)))
    return [input_name(names, slot) for slot in range(count)]
