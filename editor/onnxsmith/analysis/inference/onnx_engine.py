"""Runs onnx shape inference on one node."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import onnx

from onnxsmith.analysis.checks.onnx_checker import cleaned
from onnxsmith.analysis.inference.values import UNKNOWN, InferredValue, Placeholders, from_type
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Node, Type
from onnxsmith.model.graph import plain_domain
from onnxsmith.schemas.schema import Schema


def node_proto(node: Node) -> onnx.NodeProto:
    """With plain names, since the result is cached for every node of this form."""
    proto = onnx.NodeProto(
        op_type=node.op_type,
        domain=plain_domain(node.domain),
        input=[name and f"input{slot}" for slot, name in enumerate(node.inputs)],
        output=[name and f"output{slot}" for slot, name in enumerate(node.outputs)],
    )
    for attribute in node.attributes:
        if attribute.type != attribute.kind:
            attribute = replace(attribute, type=attribute.kind)
        proto.attribute.add().ParseFromString(serialize(attribute))
    return proto


def infer(
    proto: onnx.NodeProto,
    schema: Schema,
    version: int,
    inputs: Sequence[InferredValue | None],
    new: Placeholders,
) -> tuple[list[InferredValue], str]:
    """The outputs (none if onnx cannot infer them), and onnx's error message, if any."""
    types, data = {}, {}
    for name, value in zip(proto.input, inputs, strict=True):
        if value is not None:
            types[name] = _type_proto(value._replace(elements=None))
            if value.numbers is not None:
                data[name] = onnx.helper.make_tensor(
                    name, value.dtype, value.static_dims or (), value.numbers
                )
    try:
        found = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(schema.name, schema.since_version, schema.domain),
            proto,
            types,
            data,
            opset_imports=[onnx.helper.make_opsetid(schema.domain, min(version, 2**31 - 1))],
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        # Some rules read int32 inputs, which their schemas allow, as int64.
        return [], "" if "ParseData type mismatch" in cleaned(error) else cleaned(error)
    except (onnx.defs.SchemaError, ValueError, RuntimeError, IndexError, MemoryError):
        return [], ""
    return [
        from_type(_type(found[name].SerializeToString()), new) if name in found else UNKNOWN
        for name in proto.output
    ], ""


@lru_cache(4096)
def _type_proto(value: InferredValue) -> onnx.TypeProto:
    if value.other is not None:
        return onnx.TypeProto.FromString(serialize(value.other))
    if not value.dtype and value.dims is None:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(value.dtype, value.dims)


@lru_cache(4096)
def _type(data: bytes) -> Type:
    return Decoder(data).decode(Type)
