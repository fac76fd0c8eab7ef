"""What an essential diff ignores: descriptions, explicit defaults, storage and rounding."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from onnxsmith.analysis.diff.fingerprints import tensor_hash
from onnxsmith.model import Attribute, Chunked, DType, Edit, GraphEdit, Model, Node, Scope, Tensor
from onnxsmith.model.rewrite import renamed_node
from onnxsmith.model.scope import constant_tensor
from onnxsmith.model.storage import blocks
from onnxsmith.model.types import Type, ValueInfo, is_fixed
from onnxsmith.schemas.catalogue import schema_for

# The relative error of a few operations in 32 or 64 bits, such as folding a BatchNormalization,
# and of one rounding in 16.
_ROUNDING: dict[int, float] = {
    DType.DOUBLE: 2.0**-48,
    DType.FLOAT: 2.0**-19,
    DType.FLOAT16: 2.0**-10,
    DType.BFLOAT16: 2.0**-7,
}
# Defaults that the specification gives in words, since their length depends on the rank.
_REPEATED_DEFAULTS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}


def differs_by_rounding(old: Tensor, new: Tensor) -> bool:
    """Whether each element is within rounding error. Both have the same dtype and shape."""
    if old.dtype not in _ROUNDING:
        return False
    for before, after in zip(old.blocks(), new.blocks(), strict=True):
        a, b = before.astype(np.float64), after.astype(np.float64)
        # An element near 0 may be the difference of two typical ones, and has their error.
        typical = np.fmin(np.median(np.abs(a[:: a.size // 4096 + 1])), 1)
        error = _ROUNDING[old.dtype]
        if not np.allclose(b, a, error, error * typical, equal_nan=True):
            return False
    return True


def essential_model(model: Model) -> Model:
    """The model in a normal form, for comparison only. Nodes and graphs keep their ids."""
    edit = Edit(model)
    for scope in reversed(list(edit)):
        _normalize(scope)
    return replace(
        edit.model,
        ir_version=0,
        producer_name="",
        producer_version="",
        domain="",
        model_version=0,
        doc_string="",
        metadata=(),
    )


def _undescribed(record: Any) -> Any:
    has_text = record.doc_string or record.metadata
    return replace(record, doc_string="", metadata=()) if has_text else record


def _normalize(scope: GraphEdit) -> None:
    graph = scope.graph
    nodes = [_without_defaults(scope, _undescribed(node)) for node in graph.nodes]

    def port(info: ValueInfo) -> ValueInfo:
        return ValueInfo(info.name, _without_symbols(info.type) if scope.is_main else None)

    inputs = [port(info) for info in graph.inputs if not scope.constant(info.name)]
    scope.set_graph(
        replace(
            _undescribed(graph),
            name=graph.name if scope.is_function else "",
            nodes=Chunked(nodes),
            inputs=Chunked(inputs),
            outputs=graph.outputs.mapped(port),
            initializers=graph.initializers.mapped(_undescribed),
            value_info=Chunked(),
        )
    )
    if not scope.is_function:
        _merge_constants(scope)


def _without_symbols(declared: Type | None) -> Type | None:
    if declared is None or not declared.tensor:
        return declared
    shape = declared.shape
    return Type.of(declared.dtype, shape and [size if is_fixed(size) else None for size in shape])


def _without_defaults(scope: Scope, node: Node) -> Node:
    schema = schema_for(scope, node) if node.attributes else None

    def is_default(attribute: Attribute) -> bool:
        spec = schema and schema.attribute(attribute.name)
        if not spec or spec.required or attribute.ref_attr_name or attribute.kind != spec.kind:
            return False
        if spec.default is not None:
            return bool(attribute.value == spec.default.value)
        if node.in_default_domain and attribute.name in _REPEATED_DEFAULTS:
            return set(attribute.ints) == {_REPEATED_DEFAULTS[attribute.name]}
        weight = scope.tensor(node.input(1)) if attribute.name == "kernel_shape" else None
        return weight is not None and weight.dims[2:] == attribute.ints

    attributes = (replace(a, doc_string="") for a in node.attributes if not is_default(a))
    return replace(node, attributes=tuple(attributes))


def _merge_constants(scope: GraphEdit) -> None:
    """Constant nodes, and Identity nodes of constants, become initializers; equal ones, one."""
    graph = scope.graph
    tensors = {tensor.name: tensor for tensor in graph.initializers}
    nodes = []
    for node in graph.nodes:
        is_alias = node.is_op("Identity") and not scope.input(node.input(0))
        tensor = tensors.get(node.input(0)) if is_alias else constant_tensor(node)
        if tensor is not None and len(node.outputs) == 1 and node.outputs[0] not in tensors:
            tensors[node.outputs[0]] = replace(_undescribed(tensor), name=node.outputs[0])
        else:
            nodes.append(node)
    alike: dict[object, list[Tensor]] = defaultdict(list)
    for name, tensor in tensors.items():
        if not (tensor.fault() or scope.input(name) or scope.output(name)):
            alike[tensor_hash(tensor)].append(tensor)
    first: dict[object, str] = {}
    merged = {
        tensor.name: original
        for key, group in alike.items()
        if len(group) > 1
        for tensor in group
        if (original := first.setdefault((key, _digest(tensor)), tensor.name)) != tensor.name
    }
    scope.update(
        nodes=Chunked(renamed_node(node, merged, outputs=False) for node in nodes),
        initializers=Chunked(tensor for name, tensor in tensors.items() if name not in merged),
    )


def _digest(tensor: Tensor) -> object:
    digest = hashlib.sha256()
    for block in blocks(tensor.data or b""):
        digest.update(block)
    return tensor.dtype, tensor.dims, tensor.strings, digest.digest()
