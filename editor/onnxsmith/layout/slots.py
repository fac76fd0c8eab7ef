"""The names and the number of a node's inputs."""

from onnxsmith.model import Node, Scope
from onnxsmith.schemas.catalogue import input_names


def input_name(names: tuple[str, ...], slot: int) -> str:
    """`names` are the operator's. An input that it does not declare goes by its position."""
    if names and names[-1].endswith("…") and slot >= len(names) - 1:
        return f"{names[-1][:-1]}[{slot - len(names) + 1}]"
    return names[slot] if slot < len(names) else f"input {slot}"


def slot_names(scope: Scope, node: Node) -> list[str]:
    """The inputs that a node has, then those that it could still be given."""
    names = input_names(scope, node)
    open_ended = names[-1].endswith("…") if names else not node.is_op("Constant")
    count = max(len(names), len(node.inputs) + (open_ended and all(node.inputs)))
    return [input_name(names, slot) for slot in range(count)]
