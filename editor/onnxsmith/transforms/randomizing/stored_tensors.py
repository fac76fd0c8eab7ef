"""Finds every stored tensor of a model, and builds the model with some of them replaced."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxsmith.model import (
    Attribute,
    DType,
    Graph,
    Kind,
    Model,
    Node,
    Scope,
    Scopes,
    SparseTensor,
    Tensor,
)
from onnxsmith.model.refs import SEPARATOR, scope_ref
from onnxsmith.model.rewrite import changed, each, map_subgraphs, map_top_graphs
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators.input_roles import holds_trained_values
from onnxsmith.transforms.randomizing.tracing import Trace, Tracer

# Equal attributes may be one shared record, so a place is named by its owner: the id of a node
# or function, and two positions in its attributes; or a graph's id, a list and a position in it.
Key = tuple[int, int, int]
_DENSE, _SPARSE = -1, -2


@dataclass(frozen=True)
class StoredTensor:
    key: Key
    scope: Scope
    label: str
    tensor: Tensor  # of a sparse tensor, the values
    starts: tuple[Trace, ...] = ()  # the values that it becomes
    node: Node | None = None
    setting: bool = False  # an attribute that configures its operator


def find_stored_tensors(scopes: Scopes, tracer: Tracer) -> Iterator[StoredTensor]:
    for scope in scopes:
        graph, prefix = scope.graph, "" if scope.is_main else scope_ref(scope) + SEPARATOR
        sparse = [tensor.values for tensor in graph.sparse_initializers]
        for part, tensors in ((_DENSE, graph.initializers), (_SPARSE, sparse)):
            for index, tensor in enumerate(tensors):
                if tensor is not None:
                    starts: tuple[Trace, ...] = (Trace(scope.id, tensor.name),)
                    yield StoredTensor(
                        (scope.id, part, index), scope, prefix + tensor.name, tensor, starts
                    )
        for node in graph.nodes:
            for position, attribute in enumerate(node.attributes):
                yield from _in_attribute(scope, prefix, node, position, attribute, tracer)
        if scope.is_function and scope.function:
            for position, default in enumerate(scope.function.attribute_defaults):
                starts = tuple(tracer.attribute_values(scope, default.name))
                for index, tensor in _held(default, lists=bool(starts)):
                    label = f"{prefix}default of {default.name}"
                    yield StoredTensor((scope.id, position, index), scope, label, tensor, starts)


def _in_attribute(
    scope: Scope, prefix: str, node: Node, position: int, attribute: Attribute, tracer: Tracer
) -> Iterator[StoredTensor]:
    constant = node.is_op("Constant")
    if attribute.ref_attr_name or (attribute.kind in (Kind.INT, Kind.INTS) and not constant):
        return
    label, setting = f"{attribute.name} of {node.label}", False
    starts: tuple[Trace, ...] = ()
    if constant:
        label = node.outputs[0] if node.outputs else label
        starts = tuple(Trace(scope.id, name) for name in node.outputs)
    elif body := tracer.body(node):
        starts = tuple(tracer.attribute_values(body, attribute.name))
    elif node.domain in ("", "ai.onnx", "ai.onnx.ml"):
        setting = not holds_trained_values(node, attribute.name)
    literal = constant_tensor(node)
    lists = bool(starts) or holds_trained_values(node, attribute.name)
    for index, tensor in [(0, literal)] if literal else _held(attribute, lists=lists):
        yield StoredTensor(
            (node.id, position, index), scope, prefix + label, tensor, starts, node, setting
        )


def _records(attribute: Attribute) -> list[Tensor | SparseTensor]:
    held = (attribute.t, attribute.sparse_tensor, *attribute.tensors, *attribute.sparse_tensors)
    return [record for record in held if record is not None]


def _held(attribute: Attribute, *, lists: bool) -> Iterator[tuple[int, Tensor]]:
    if attribute.kind == Kind.FLOATS and lists:
        yield 0, Tensor.of(np.array(attribute.floats), dtype=DType.FLOAT)
    for index, record in enumerate(_records(attribute)):
        if tensor := record if isinstance(record, Tensor) else record.values:
            yield index, tensor


def with_tensors(model: Model, new: Mapping[Key, Tensor]) -> Model:
    """One pass over the model, which shares all that holds no new tensor."""
    owners = {key[0] for key in new}

    def record(key: Key, old: Any) -> Any:
        if key not in new:
            return old
        return replace(old, values=new[key]) if isinstance(old, SparseTensor) else new[key]

    def attribute(owner: int, position: int, old: Attribute) -> Attribute:
        if old.kind == Kind.FLOATS and (tensor := new.get((owner, position, 0))):
            return replace(old, floats=tuple(tensor.flat().tolist()))
        held = iter([record((owner, position, i), each) for i, each in enumerate(_records(old))])
        return changed(
            old,
            t=old.t and next(held),
            sparse_tensor=old.sparse_tensor and next(held),
            tensors=each(old.tensors, lambda _: next(held)),
            sparse_tensors=each(old.sparse_tensors, lambda _: next(held)),
        )

    def attributes(owner: int, old: tuple[Attribute, ...]) -> tuple[Attribute, ...]:
        if owner not in owners:
            return old
        return tuple(attribute(owner, position, each) for position, each in enumerate(old))

    def node(old: Node) -> Node:
        return map_subgraphs(changed(old, attributes=attributes(old.id, old.attributes)), graph)

    def listed(owner: int, part: int, old: Any) -> Any:
        return old.updated([record((owner, part, i), each) for i, each in enumerate(old)])

    def graph(old: Graph) -> Graph:
        return changed(
            old,
            nodes=old.nodes.mapped(node),
            initializers=listed(old.id, _DENSE, old.initializers),
            sparse_initializers=listed(old.id, _SPARSE, old.sparse_initializers),
        )

    model = map_top_graphs(model, graph)
    functions = each(
        model.functions,
        lambda f: changed(f, attribute_defaults=attributes(f.id, f.attribute_defaults)),
    )
    return changed(model, functions=functions)
