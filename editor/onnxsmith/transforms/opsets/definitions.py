"""The function bodies by which the standard defines many operators."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from onnxsmith.analysis.shapes import infer_types
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Chunked, Function, Graph, Model, Node, Type, ValueInfo
from onnxsmith.model.graph import opset_version
from onnxsmith.model.scope import constant_tensor
from onnxsmith.schemas.schema import Schema
from onnxsmith.transforms.opsets.adapters import Converter, given
from onnxsmith.transforms.rewriting.calls import instantiate


def definition_nodes(rw: Converter, node: Node, schema: Schema) -> tuple[list[Node], int]:
    """The body wired to the node, and its opset. No nodes if there is none without subgraphs."""

    def type_of(name: str) -> Type | None:
        rw.require_dtype(name)
        return rw.type_of(name)

    function = definition(node, schema, type_of)
    if function is None:
        return [], 0
    rw.require_inputs(node)
    body, _ = instantiate(rw.scope.edit, function, node)

    @cache
    def inferred() -> Mapping[str, Type]:
        names = list(dict.fromkeys(filter(None, node.inputs)))
        constants = {name: tensor for name in names if (tensor := rw.tensor_of(name))}
        graph = Graph(
            "definition",
            Chunked(body),
            Chunked(ValueInfo(name, rw.type_of(name)) for name in names if name not in constants),
            initializers=Chunked(replace(tensor, name=name) for name, tensor in constants.items()),
        )
        alone = Model(graph, ir_version=rw.scope.model.ir_version, opsets=function.opsets)
        return infer_types(alone, exact=True)[graph.id]

    computed = []
    for each in body:
        if tensor := constant_tensor(each):
            rw.store(each.outputs[0], tensor)
        else:
            computed.append(each)
            inner = (name for name in each.outputs if name and name not in node.outputs)
            rw.inner_types.update(dict.fromkeys(inner, lambda name: inferred().get(name)))
    return computed, opset_version(function.opsets) or schema.since_version


def definition(
    node: Node, schema: Schema, type_of: Callable[[str], Type | None]
) -> Function | None:
    """The oldest body for this node, unless it has subgraphs. Some depend on the inputs' types."""
    import onnx.defs

    source: Any = onnx.defs.get_schema(schema.name, schema.since_version, schema.domain)
    if source.has_function:
        data = source.get_function_with_opset_version(min(source.function_opset_versions))
    elif source.has_context_dependent_function:
        for attribute in node.attributes:
            given(node, attribute.name)
        types = [serialize(t) if name and (t := type_of(name)) else b"" for name in node.inputs]
        opset = min(source.context_dependent_function_opset_versions)
        try:
            data = source.get_context_dependent_function_with_opset_version(
                opset, serialize(node), types
            )
        except (ValueError, RuntimeError, onnx.shape_inference.InferenceError):
            return None
    else:
        return None
    function = Decoder(data).decode(Function)
    if any(True for each in function.nodes for _ in each.subgraphs()):
        return None
    defaults = tuple(each.default for each in schema.attributes if each.default)
    return replace(function, attribute_defaults=defaults)
