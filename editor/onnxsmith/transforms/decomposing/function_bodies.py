"""Decomposing a standard operator by the function body that defines it.

A body is written for any shape and dtype. It goes through a `Builder`, which folds what is known.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.inference import broadcast
from onnxsmith.model import Node
from onnxsmith.model.graph import opset_version
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators import NotApplicable, version_at
from onnxsmith.schemas.standard import standard_schemas
from onnxsmith.transforms.decomposing.expansion import Expansion, decomposes
from onnxsmith.transforms.opsets.adapters import with_attributes
from onnxsmith.transforms.opsets.definitions import definition
from onnxsmith.transforms.rewriting import Rewriter
from onnxsmith.transforms.rewriting.calls import resolved

NO_DECOMPOSITION = "has no decomposition"


def by_definition(e: Expansion, *ignored: str) -> list[Value | None]:
    """The node's own body, as it is without the `ignored` attributes."""
    node = e.node
    if not version_at(node.op_type, e.b.opset):
        raise NotApplicable(f"is not an operator of opset {e.b.opset}")
    for attribute in node.attributes:
        e.attribute(attribute.name)
    node = with_attributes(node, **dict.fromkeys(ignored))
    return expand(e, node, [e.optional(slot) for slot in range(len(node.inputs))])


@decomposes("", "Attention", "RotaryEmbedding")
def _by_rank(e: Expansion) -> list[Value | None]:
    """These have one body for 3D inputs, and one for 4D."""
    if e.b.require_rank(e.input(0)) == 4:  # the head counts would select the body for 3D
        return by_definition(e, "q_num_heads", "kv_num_heads")
    return by_definition(e)


def standard(e: Expansion, op_type: str, x: Value, **attributes: Any) -> Value:
    """A fused operator of one input: as a node if it may stay, or else by its definition."""
    if e.may_write(op_type):
        return e.b.op(op_type, x, **attributes)
    (result,) = expand(e, Node.of(op_type, ["x"], ["y"], **attributes), [x])
    assert result is not None
    return result


def expand(e: Expansion, node: Node, inputs: Sequence[Value | None]) -> list[Value | None]:
    """A body may come from a later opset than the model's, as long as its nodes can be written."""
    versions = standard_schemas()["", node.op_type]
    reached = [each for each in versions if each.since_version <= e.b.opset]
    schema = reached[-1] if reached else versions[0]
    types = {name: value.type for name, value in zip(node.inputs, inputs, strict=True) if value}
    if (function := definition(node, schema, types.get)) is None:
        raise NotApplicable(NO_DECOMPOSITION)
    # It only shows the body's nodes in the newest form, and is never committed.
    reader = Rewriter(e.rw.scope, e.rw.types, opset_version(function.opsets))
    given = {each.name: each for each in (*function.attribute_defaults, *node.attributes)}
    values = dict.fromkeys(("", *function.inputs)) | dict(
        zip(function.inputs, inputs, strict=False)
    )
    for inner in (resolved(each, given) for each in function.nodes):
        if tensor := constant_tensor(inner):
            results = [e.b.constant(tensor.array())]
        elif inner.is_op("ConstantOfShape") and node.op_type == "Attention":
            results = [e.b.full([1, 1], 0, e.input(0).dtype)]  # the bias where there is no mask
        else:
            operands = [
                values[name] if name in values else e.b.constant(reader.tensor_of(name))
                for name in reader.inputs_of(inner)
            ]
            attributes = reader.attributes_of(inner)
            results = _simpler(e.b, inner.op_type, operands, attributes) or e.b.ops(
                inner.op_type, len(inner.outputs), *operands, **attributes
            )
        values.update((n, v) for n, v in zip(inner.outputs, results, strict=True) if n)
    return [values.get(name) for name in function.outputs]


def _simpler(
    b: Builder, op_type: str, inputs: list[Any], attributes: dict[str, Any]
) -> list[Value] | None:
    """Bodies use forms that runtimes with few operators lack, such as empty tensors."""
    x, axis = inputs[0], attributes.get("axis", 0)
    if op_type == "CastLike":
        return [b.cast(x, b.require_dtype(inputs[1]))]
    if op_type == "Sum" and len(inputs) == 2:
        return [b.op("Add", *inputs)]
    if op_type == "Size" and x.static_shape is not None:
        return [b.constant(np.prod(x.static_shape, dtype=np.int64))]
    if op_type == "Split" and len(inputs) == 2 and (inputs[1].ints or [])[1:] == [0]:
        return [x, b.slice(x, axis, 0, 0)]
    if op_type == "Concat":
        filled = [each for each in inputs if not each.shape or each.shape[axis] != 0]
        return [b.op("Concat", *filled or inputs, axis=axis)]
    if op_type == "Where" and x.array is not None and x.array.size == 1:
        chosen, shape = inputs[1 if x.array.item() else 2], broadcast(*(v.shape for v in inputs))
        return [chosen] if shape is not None and tuple(shape) == chosen.shape else None
    return None
