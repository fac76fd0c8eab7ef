"""Find the nodes that only calculate with shapes."""

from collections.abc import Iterable, Mapping

from onnxsmith.layout.items import Item
from onnxsmith.operators import traits

_ON_SHAPES = (
    traits.BROADCASTING
    | (traits.DATA_MOVEMENT - {"Expand", "Tile"})
    | {"Abs", "Cast", "Ceil", "Concat", "Floor", "Neg", "Not", "ReduceProd", "Sqrt"}
)
"""Operators that can take part. They do if all their inputs come from shapes."""


def shape_arithmetic(items: Iterable[Item], sources: Mapping[str, Item]) -> set[Item]:
    found: set[Item] = set()
    of_shapes: set[Item] = set()
    for item in items:
        node = item.node
        if node is None or node.domain not in ("", "ai.onnx"):
            continue
        if node.op_type in traits.SHAPE_READING:
            found.add(item)
            if node.inputs and sources.get(node.inputs[0]) in found:
                of_shapes.add(item)
        elif node.op_type in _ON_SHAPES or node.op_type == "ConstantOfShape":
            inputs = [sources[name] for name in item.inputs if name in sources]
            # Filling a tensor of a measured shape makes data, unless the measured thing is a shape.
            allowed = of_shapes if node.op_type == "ConstantOfShape" else found
            if all(source in allowed for source in inputs) and (
                inputs or node.op_type in ("Unsqueeze", "Concat")
            ):
                found.add(item)
    return found
