"""An adapter takes a node across one version step of its operator. This is what they share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnxsmith import operators
from onnxsmith.model import Array, Attribute, GraphEdit, Kind, Node, Type
from onnxsmith.model.text import quoted
from onnxsmith.operators.version_steps import Step
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs


class Converter(Rewriter):
    """While an adapter runs, `opset` is the one on the far side of its step."""

    def __init__(self, scope: GraphEdit, types: TypeLookup, omitted: OmittedInputs) -> None:
        super().__init__(scope, types)
        self.omitted = omitted
        self.target = self.opset  # of the whole conversion
        self.notes: list[str] = []
        self.decomposing: set[str] = set()  # the operators whose definitions are being converted
        self.inner_types: dict[str, Callable[[str], Type | None]] = {}  # of those definitions

    def type_of(self, value: str) -> Type | None:
        if value in self.inner_types:
            return self.inner_types[value](value)
        if self.scope.definer(value):  # even if a new node produces it now
            return self.types.type(self.scope, value)
        return super().type_of(value)

    def size_of(self, value: str, axis: int) -> int | None:
        shape = self.shape_of(value) or ()
        size = shape[axis] if -len(shape) <= axis < len(shape) else None
        return size if isinstance(size, int) else None

    def require_array(self, value: str, what: str) -> Array:
        if (array := self.array_of(value)) is None:
            raise NotApplicable(f"computes “{what}” at run time, but it must be a constant")
        return array

    def require_scalar(self, value: str, what: str) -> Any:
        if (array := self.require_array(value, what)).size != 1:
            raise NotApplicable(f"has {array.size} elements in “{what}”, which must be a scalar")
        return array.item()

    def require_inputs(self, node: Node) -> None:
        """A rewrite takes each input that has a name to be present."""
        for name in node.inputs:
            if self.omitted.holds(self.scope, name):
                raise NotApplicable(
                    f"reads {quoted(name)}, which a call leaves out; inline the function first"
                )


# It returns the changed node, or the name of the emitted value that replaces the node's only
# output. Either comes after the nodes that it emitted.
Adapter = Callable[[Converter, Node], Node | str]

UP: dict[Step, Adapter] = {}
DOWN: dict[Step, Adapter] = {}  # also from an operator's first version to other operators


def adapts(
    table: dict[Step, Adapter], version: int, *op_types: str
) -> Callable[[Adapter], Adapter]:
    def register(adapter: Adapter) -> Adapter:
        table.update({(op_type, version): adapter for op_type in op_types})
        return adapter

    return register


def given(node: Node, name: str, default: Any = None) -> Any:
    """An attribute's value as the node sets it. Defaults differ between versions."""
    return operators.attribute(node, name, None) if node.attribute(name) else default


def with_attributes(node: Node, **attributes: Any) -> Node:
    """None removes an attribute."""
    for name, value in attributes.items():
        if value is None:
            node = node.without_attribute(name) if node.attribute(name) else node
        elif node.get(name) != value:
            kind = Kind.FLOAT if isinstance(value, float) else None
            node = node.with_attribute(Attribute.of(name, value, kind))
    return node


def with_inputs(node: Node, *inputs: str) -> Node:
    """Empty slots at the end are left out."""
    while inputs and not inputs[-1]:
        inputs = inputs[:-1]
    return node if inputs == node.inputs else replace(node, inputs=inputs)
