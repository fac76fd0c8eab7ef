"""Emulates float16 and bfloat16 hardware in onnxruntime.

The CPU provider computes runs of float16 nodes in float32 without rounding between them, which
hides overflow, and it has few bfloat16 kernels. So each such node becomes Cast, the node in
float32, Cast: float32 accumulation and a rounded result, as on a GPU or NPU. onnxruntime never
removes a Cast of the model's own that loses precision.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnxsmith.analysis.findings import Types
from onnxsmith.analysis.shapes import infer_types
from onnxsmith.model import Attribute, DType, Edit, GraphEdit, Model, Node, Scope, Scopes, Type
from onnxsmith.model.record import new_id
from onnxsmith.model.rewrite import all_tensors, fresh_node
from onnxsmith.operators import traits
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.schemas.schema import Origin, Slot

LOW_PRECISION = (DType.FLOAT16, DType.BFLOAT16)

_DTYPE_ATTRIBUTES = frozenset(traits.DTYPE_ATTRIBUTE.values()) - {"value"}
# They do no arithmetic, and onnxruntime runs them on any dtype.
_EXACT = (
    *traits.RESHAPING,
    *traits.SHAPE_READING,
    *("Constant", "Cast", "CastLike", "BitCast", "Identity", "Gather", "Concat", "Slice"),
)


def low_precision_dtypes(model: Model) -> tuple[DType, ...]:
    """Which of float16 and bfloat16 the model stores, declares or casts to. Needs no inference."""
    found = {tensor.dtype for tensor in all_tensors(model)}
    attributes = [each for function in model.functions for each in function.attribute_defaults]
    referred = set(_DTYPE_ATTRIBUTES)
    for scope in Scopes(model):
        graph = scope.graph
        found.update(_dtype(info.type) for info in (*graph.inputs, *graph.outputs))
        attributes += (each for node in graph.nodes for each in node.attributes)
    while more := {a.ref_attr_name for a in attributes if a.name in referred} - referred:
        referred |= more
    found.update(a.value for a in attributes if a.name in referred and isinstance(a.value, int))
    return tuple(dtype for dtype in LOW_PRECISION if dtype in found)


def emulate_low_precision(model: Model) -> Model:
    """A model that rounds after each float16 and bfloat16 node; the same object if it has none.

    Values keep their names and dtypes, and nodes and graphs their ids. Custom operators run as they
    are, in their own kernels.
    """
    if not low_precision_dtypes(model):
        return model
    edit = Edit(model)
    types = infer_types(model)
    for _ in model.functions:  # once for each level of nesting
        if not _specialize_functions(edit, types):
            break
        types = infer_types(edit.model)
    for scope in reversed(list(edit)):
        _round_results(scope, types)
    return edit.model


def _dtype(found: Type | None) -> int:
    while found and found.element:
        found = found.element
    return found.dtype if found else DType.UNDEFINED


def _type(scope: Scope, name: str, types: Types) -> Type | None:
    return types.get(scope.id, {}).get(name) or scope.stored_type(name)


def _specialize_functions(edit: Edit, types: Types) -> bool:
    """Copy each function that is called with several dtypes, since a Cast fixes one of them."""
    copies: dict[int, dict[tuple[int, ...], str]] = {}
    before = edit.model
    for scope, call in list(edit.walk()):
        if (function := before.function_for(call)) is None:
            continue
        names = (*call.inputs, *call.outputs)
        dtypes = [_dtype(_type(scope, name, types)) if name else 0 for name in names]
        signature = tuple(dtype if dtype in LOW_PRECISION else 0 for dtype in dtypes)
        named = copies.setdefault(function.id, {signature: function.name})
        if signature not in named:
            copy_id = new_id()
            named[signature] = f"{function.name}@{copy_id}"
            nodes = function.nodes.mapped(fresh_node)
            copy = replace(function, name=named[signature], nodes=nodes, id=copy_id)
            edit.update(functions=(*edit.model.functions, copy))
        scope.replace(replace(call, op_type=named[signature]))
    return edit.model is not before


def _round_results(scope: GraphEdit, types: Types) -> None:
    edit = scope.edit
    widened: dict[str, str] = {}
    replacements: dict[int, list[Node]] = {}
    for node in scope.graph.nodes:
        inputs, outputs = list(node.inputs), list(node.outputs)
        before, after = [], []
        for is_output, index, dtype in _low_precision_operands(scope, node, types):
            if is_output:
                outputs[index] = edit.unique_name(f"{node.outputs[index]}@unrounded")
                after.append(Node.of("Cast", [outputs[index]], [node.outputs[index]], to=dtype))
                continue
            name = inputs[index]
            if name not in widened:
                widened[name] = edit.unique_name(f"{name}@float32")
                before.append(Node.of("Cast", [name], [widened[name]], to=DType.FLOAT))
            inputs[index] = widened[name]
        new = replace(node, inputs=tuple(inputs), outputs=tuple(outputs))
        if new != node:
            replacements[node.id] = [*before, _with_float32_attributes(new), *after]
    if replacements:
        scope.import_opset("", 13)
        scope.splice(replacements)


def _low_precision_operands(
    scope: Scope, node: Node, types: Types
) -> Iterator[tuple[bool, int, int]]:
    """For each operand to compute in float32: whether it is an output, its index and its dtype."""
    if node.is_op(*_EXACT) or any(node.subgraphs()) or scope.model.function_for(node):
        return
    schema = schema_for(scope, node)
    if schema is None or schema.origin == Origin.REGISTERED:
        return
    operands: list[tuple[bool, int, Slot, int]] = []
    for is_output, slot_at in ((False, schema.input), (True, schema.output)):
        for index, name in enumerate(node.outputs if is_output else node.inputs):
            if name and (slot := slot_at(index)):
                found = _type(scope, name, types)
                if found and not found.tensor:
                    return  # a sequence or an optional must hold the dtype that it declares
                operands.append((is_output, index, slot, _dtype(found)))
    # An operand of unknown type has that of the others under its type constraint.
    low = {slot.type: dtype for _, _, slot, dtype in operands if dtype in LOW_PRECISION}
    for is_output, index, slot, dtype in operands:
        dtype = dtype or low.get(slot.type, 0)
        if dtype in LOW_PRECISION and "tensor(float)" in schema.allowed_types(slot):
            yield is_output, index, dtype


def _with_float32_attributes(node: Node) -> Node:
    for each in node.attributes:
        if each.name in _DTYPE_ATTRIBUTES and each.value in LOW_PRECISION:
            node = node.with_attribute(Attribute.of(each.name, DType.FLOAT))
        elif each.t is not None and each.t.dtype in LOW_PRECISION:
            wide = each.t.with_array(each.t.array().astype(np.float32))
            node = node.with_attribute(replace(each, t=wide))
    return node
