"""What a new node or tensor takes over from the one that it is derived from."""

from dataclasses import replace

from onnxsmith.model import DType, Node, Tensor


def stem(node: Node) -> str:
    """What the values that are derived from this node are named after."""
    return node.name or next(filter(None, node.outputs), node.op_type)


def sibling_name(node: Node, op_type: str) -> str:
    """A name for a new node that puts it in the same module as this one."""
    if not node.name:  # it has no module, and a value's name must not give the new node one
        return f"{stem(node)}_{op_type}".replace("/", "_").replace(".", "_")
    module, slash, _ = node.name.rpartition("/")
    if slash:
        return f"{module}/{op_type}"
    is_numbered = node.name.rpartition(".")[2].isdecimal()  # such as p2o.Conv.3
    return f"{node.name.replace('.', '_') if is_numbered else node.name}_{op_type}"


def stored_like(source: Tensor, derived: Tensor) -> Tensor:
    """A weight that is computed from an external one is external too."""
    if not source.is_external or derived.dtype == DType.STRING or derived.nbytes < 1024:
        return derived
    return replace(derived, data_location=source.data_location, external_data=source.external_data)
