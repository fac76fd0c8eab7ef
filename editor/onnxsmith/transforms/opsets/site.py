"""What an adapter can ask about the graph around the node that it converts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnxsmith.model import Array, Attribute, GraphEdit, Kind, Node, Sizes, Type
from onnxsmith.model.scope import constant_tensor
from onnxsmith.transforms.rewriting.batch import Batch
from onnxsmith.transforms.rewriting.calls import OmittedInputs
from onnxsmith.transforms.rewriting.facts import Facts


class Blocked(Exception):
    """Why a node cannot be converted. The text goes on from the node's name."""


class Site(Batch):
    def __init__(self, scope: GraphEdit, facts: Facts, omitted: OmittedInputs, target: int) -> None:
        super().__init__(scope)
        self.facts = facts
        self.omitted = omitted
        self.target = target
        self.types: dict[str, Type] = {}  # of the values that the conversion made
        self.notes: list[str] = []

    def remember(self, node: Node) -> None:
        """Make the value of a new Constant node known before it is part of the graph."""
        if tensor := constant_tensor(node):
            self.store(node.outputs[0], tensor)

    def get(self, node: Node, name: str, default: Any = None) -> Any:
        attribute = node.attribute(name)
        if attribute is not None and attribute.ref_attr_name:
            raise Blocked(f"takes “{name}” from the function’s caller; inline the function first")
        return node.get(name, default)

    def require_inputs(self, node: Node) -> None:
        """What rewrites a node takes each input that has a name to be there."""
        for name in node.inputs:
            if self.omitted.holds(self.scope, name):
                raise Blocked(f"reads “{name}”, which a call leaves out; inline the function first")

    def known(self, name: str) -> Array | None:
        tensor = self.constants.get(name) or (self.scope.constant(name) if name else None)
        return None if tensor is None else tensor.array()

    def array(self, name: str, what: str) -> Array:
        array = self.known(name)
        if array is None:
            raise Blocked(f"computes “{what}” at run time, but it must be a constant")
        return array

    def type(self, name: str) -> Type | None:
        if tensor := self.constants.get(name):
            return Type.of(tensor.dtype, tensor.dims)
        return self.types.get(name) or self.facts.type(self.scope, name)

    def shape(self, name: str) -> Sizes | None:
        found = self.type(name)
        return found.shape if found else None

    def rank(self, name: str) -> int:
        shape = self.shape(name)
        if shape is None:
            raise Blocked(f"needs the rank of “{name}”, which cannot be inferred")
        return len(shape)

    def dtype(self, name: str) -> int:
        found = self.type(name)
        if not (found and found.dtype):
            raise Blocked(f"needs the dtype of “{name}”, which cannot be inferred")
        return found.dtype


# Takes a node across one version of its operator. What it returns is valid on the other side.
Adapter = Callable[[Site, Node], list[Node]]
Adapters = dict[tuple[str, int], Adapter]  # by operator and the version that changed it


def adapts(table: Adapters, version: int, *op_types: str) -> Callable[[Adapter], Adapter]:
    def register(adapter: Adapter) -> Adapter:
        table.update({(op_type, version): adapter for op_type in op_types})
        return adapter

    return register


def having(node: Node, **attributes: Any) -> Node:
    """None removes an attribute."""
    for name, value in attributes.items():
        if value is None:
            node = node.without_attribute(name) if node.attribute(name) else node
        elif node.get(name) != value:
            kind = Kind.FLOAT if isinstance(value, float) else None
            node = node.with_attribute(Attribute.of(name, value, kind))
    return node


def reading(node: Node, *inputs: str) -> Node:
    """Empty slots at the end are left out."""
    while inputs and not inputs[-1]:
        inputs = inputs[:-1]
    return node if inputs == node.inputs else replace(node, inputs=inputs)
