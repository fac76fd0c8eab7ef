"""The places where a model stores a tensor, behind one way to read and replace it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import (
    Attribute,
    DType,
    Edit,
    GraphEdit,
    Kind,
    Node,
    Scope,
    SparseTensor,
    Tensor,
)
from onnxsmith.model.attribute import ITEM_KINDS, VALUE_FIELDS
from onnxsmith.model.scope import constant_tensor
from onnxsmith.transforms import Option, Role

TensorName = Annotated[
    str,
    Option(
        "Tensor", "An initializer or a Constant’s output; with an attribute, a node.", Role.VALUE
    ),
]
TensorAttribute = Annotated[
    str, Option("Attribute", "The node’s attribute that holds the tensor, as NAME or NAME[2].")
]
_LITERALS = {
    (DType.FLOAT, 0): Kind.FLOAT,
    (DType.FLOAT, 1): Kind.FLOATS,
    (DType.INT64, 0): Kind.INT,
    (DType.INT64, 1): Kind.INTS,
    (DType.STRING, 0): Kind.STRING,
    (DType.STRING, 1): Kind.STRINGS,
}


@dataclass(frozen=True)
class Slot:
    scope: Scope
    label: str
    tensor: Tensor  # of a sparse tensor, the values
    sparse: SparseTensor | None = None
    node: Node | None = None  # None for an initializer
    attribute: Attribute | None = None
    index: int = 0  # in a list of tensors

    def put(self, tensor: Tensor) -> None:
        """Store another tensor here. The declared type of its value follows."""
        scope, node, old = self.scope, self.node, self.attribute
        assert isinstance(scope, GraphEdit)
        if self.sparse is not None and tensor.dims != self.tensor.dims:
            raise Error(
                f"“{self.label}” is sparse: it takes a vector of {self.tensor.size:,} values."
            )
        stored = replace(self.sparse, values=tensor) if self.sparse else tensor
        name = self.label if node is None else node.outputs[0] if _is_constant(node) else ""
        if name and self.sparse is None:
            scope.set_tensor(name, tensor)
        elif name and (info := scope.output(name) or scope.value_info(name)) and info.type:
            scope.set_type(name, info.type.with_dtype(tensor.dtype))
        if node is None or old is None:
            if self.sparse is not None:
                listed: Any = scope.graph.sparse_initializers
                scope.update(sparse_initializers=listed.spliced([(self.sparse, [stored])]))
        elif old.kind in _LITERALS.values():
            # `value_floats` and the like keep their form while the values fit it.
            if _LITERALS.get((DType(tensor.dtype), len(tensor.dims))) == old.kind:
                new = Attribute.of(old.name, tensor.array().tolist(), old.kind)
                field = VALUE_FIELDS[old.kind]
                scope.replace(node.with_attribute(replace(old, **{field: getattr(new, field)})))
        else:
            value: Any = stored
            if old.kind in ITEM_KINDS:
                value = (*old.value[: self.index], stored, *old.value[self.index + 1 :])
            scope.replace(node.with_attribute(replace(old, **{VALUE_FIELDS[old.kind]: value})))


def _is_constant(node: Node) -> bool:
    return node.is_op("Constant") and len(node.attributes) == 1 and bool(node.outputs)


def value_slot(scope: Scope, name: str) -> Slot | None:
    """Where the value of this name is stored, if it is an initializer or a Constant's output."""
    home = scope.definer(name)
    if home is None:
        return None
    if node := home.producer(name):
        found = attribute_slots(home, node, node.attributes[0]) if _is_constant(node) else []
        return replace(found[0], label=name) if found else None
    if tensor := home.initializer(name):
        return Slot(home, name, tensor)
    sparse = home.sparse_initializer(name)
    return Slot(home, name, sparse.values, sparse) if sparse and sparse.values else None


def attribute_slots(scope: Scope, node: Node, attribute: Attribute) -> list[Slot]:
    """One for each tensor in the attribute."""
    label = f"{attribute.name} of {node.label}"
    held: list[Tensor | SparseTensor | None] = [constant_tensor(node) or attribute.t]
    held += [attribute.sparse_tensor, *attribute.tensors, *attribute.sparse_tensors]
    slots = []
    for index, each in enumerate(filter(None, held)):
        if isinstance(each, Tensor):
            slots.append(Slot(scope, label, each, None, node, attribute, index))
        elif each.values is not None:
            slots.append(Slot(scope, label, each.values, each, node, attribute, index))
    return slots


def find_slot(edit: Edit, tensor: str, attribute: str, scope: str) -> Slot:
    if not attribute:
        slot = value_slot(edit.find_value(tensor, scope), tensor)
        if slot is None:
            raise Error(f"“{tensor}” is not a constant: the model holds no values for it.")
        return slot
    home, node = edit.find_node(tensor)
    indexed = re.fullmatch(r"(.*)\[(\d{1,9})\]", attribute)
    name, index = (indexed[1], int(indexed[2])) if indexed else (attribute, 0)
    found = node.attribute(name)
    slots = attribute_slots(home, node, found) if found else []
    if index >= len(slots):
        raise Error(f"{node.label} has no tensor in an attribute “{attribute}”.")
    return slots[index]
