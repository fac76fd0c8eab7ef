"""Which field of which ONNX message each field of a record is.

Reading and writing go by this table and not through protobuf's classes, which would copy every
weight, reorder what they do not know, and cost half a second to import. A test holds the table
against onnx's own descriptors. Fields that are not listed are kept as they were read.
"""

import struct
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from onnxsmith.formats.onnx.wire import (
    DELIMITED,
    FIXED32,
    FIXED64,
    VARINT,
    Buffer,
    Malformed,
    read_varint,
    signed,
)
from onnxsmith.model import attribute, graph, record, tensor, types
from onnxsmith.model.record import Record
from onnxsmith.model.text import decode_text


class Scalar(Enum):
    TEXT = auto()
    BYTES = auto()
    INT = auto()
    FLOAT = auto()
    DATA = auto()  # one of the fields that can hold a tensor's values


TEXT, BYTES, INT, FLOAT, DATA = Scalar
_WIRE_TYPES = {INT: VARINT, FLOAT: FIXED32}


@dataclass(frozen=True, slots=True)
class Field:
    number: int
    name: str
    kind: Scalar | type[Record]
    repeated: bool = False

    @property
    def wire_type(self) -> int:
        return _WIRE_TYPES.get(self.kind, DELIMITED) if isinstance(self.kind, Scalar) else DELIMITED

    @property
    def tags(self) -> set[int]:
        """The keys under which it can stand. Repeated numbers may be packed or not."""
        wire_types = {self.wire_type, DELIMITED} if self.repeated else {self.wire_type}
        if self.kind is DATA and self.number != RAW_DATA:
            wire_types.add({4: FIXED32, 10: FIXED64}.get(self.number, VARINT))
        return {self.number << 3 | wire_type for wire_type in wire_types}

    def values(self, buffer: Buffer, start: int, stop: int) -> list[Any]:
        """What one occurrence of a scalar field holds."""
        if self.kind is INT:
            numbers = []
            while start < stop:
                number, start = read_varint(buffer, start, stop)
                numbers.append(signed(number))
            return numbers
        data = buffer[start:stop]
        if self.kind is FLOAT:
            if len(data) % 4:
                raise Malformed("a list of floats is cut short", start)
            return list(struct.unpack(f"<{len(data) // 4}f", data))
        return [decode_text(data) if self.kind is TEXT else data]


RAW_DATA = 9
DATA_LOCATION = 14


def _fields(**fields: tuple[int, Any]) -> tuple[Field, ...]:
    """A kind in a list is repeated."""
    listed = (
        Field(number, name, kind[0], True) if isinstance(kind, list) else Field(number, name, kind)
        for name, (number, kind) in fields.items()
    )
    return tuple(sorted(listed, key=lambda field: field.number))


_Entry, _Graph, _Node, _Tensor = record.Entry, graph.Graph, graph.Node, tensor.Tensor
_Attribute, _Sparse = attribute.Attribute, tensor.SparseTensor
_Type, _Info = types.Type, types.ValueInfo

MESSAGES: dict[type[Record], tuple[Field, ...]] = {
    _Entry: _fields(key=(1, TEXT), value=(2, TEXT)),
    graph.Opset: _fields(domain=(1, TEXT), version=(2, INT)),
    types.Dimension: _fields(value=(1, INT), symbol=(2, TEXT), denotation=(3, TEXT)),
    types.Shape: _fields(dims=(1, [types.Dimension])),
    types.TensorType: _fields(dtype=(1, INT), shape=(2, types.Shape)),
    types.ElementType: _fields(element=(1, _Type)),
    types.MapType: _fields(key=(1, INT), element=(2, _Type)),
    types.OpaqueType: _fields(domain=(1, TEXT), name=(2, TEXT)),
    _Type: _fields(
        tensor=(1, types.TensorType),
        sequence=(4, types.ElementType),
        map=(5, types.MapType),
        denotation=(6, TEXT),
        opaque=(7, types.OpaqueType),
        sparse_tensor=(8, types.TensorType),
        optional=(9, types.ElementType),
    ),
    _Info: _fields(name=(1, TEXT), type=(2, _Type), doc_string=(3, TEXT), metadata=(4, [_Entry])),
    _Tensor: (
        *_fields(
            dims=(1, [INT]),
            dtype=(2, INT),
            strings=(6, [BYTES]),
            name=(8, TEXT),
            doc_string=(12, TEXT),
            external_data=(13, [_Entry]),
            data_location=(DATA_LOCATION, INT),
            metadata=(16, [_Entry]),
        ),
        *(Field(number, "data", DATA) for number in (4, 5, 7, RAW_DATA, 10, 11)),
    ),
    _Sparse: _fields(values=(1, _Tensor), indices=(2, _Tensor), dims=(3, [INT])),
    _Attribute: _fields(
        name=(1, TEXT),
        f=(2, FLOAT),
        i=(3, INT),
        s=(4, BYTES),
        t=(5, _Tensor),
        g=(6, _Graph),
        floats=(7, [FLOAT]),
        ints=(8, [INT]),
        strings=(9, [BYTES]),
        tensors=(10, [_Tensor]),
        graphs=(11, [_Graph]),
        doc_string=(13, TEXT),
        tp=(14, _Type),
        type_protos=(15, [_Type]),
        type=(20, INT),
        ref_attr_name=(21, TEXT),
        sparse_tensor=(22, _Sparse),
        sparse_tensors=(23, [_Sparse]),
    ),
    graph.Sharding: _fields(tensor_name=(1, TEXT)),
    graph.DeviceConfiguration: _fields(shardings=(2, [graph.Sharding])),
    _Node: _fields(
        inputs=(1, [TEXT]),
        outputs=(2, [TEXT]),
        name=(3, TEXT),
        op_type=(4, TEXT),
        attributes=(5, [_Attribute]),
        doc_string=(6, TEXT),
        domain=(7, TEXT),
        overload=(8, TEXT),
        metadata=(9, [_Entry]),
        device_configurations=(10, [graph.DeviceConfiguration]),
    ),
    graph.Annotation: _fields(tensor_name=(1, TEXT), parameters=(2, [_Entry])),
    _Graph: _fields(
        nodes=(1, [_Node]),
        name=(2, TEXT),
        initializers=(5, [_Tensor]),
        doc_string=(10, TEXT),
        inputs=(11, [_Info]),
        outputs=(12, [_Info]),
        value_info=(13, [_Info]),
        annotations=(14, [graph.Annotation]),
        sparse_initializers=(15, [_Sparse]),
        metadata=(16, [_Entry]),
    ),
    graph.Function: _fields(
        name=(1, TEXT),
        inputs=(4, [TEXT]),
        outputs=(5, [TEXT]),
        attribute_names=(6, [TEXT]),
        nodes=(7, [_Node]),
        doc_string=(8, TEXT),
        opsets=(9, [graph.Opset]),
        domain=(10, TEXT),
        attribute_defaults=(11, [_Attribute]),
        value_info=(12, [_Info]),
        overload=(13, TEXT),
        metadata=(14, [_Entry]),
    ),
    graph.TrainingInfo: _fields(
        initialization=(1, _Graph),
        algorithm=(2, _Graph),
        initialization_binding=(3, [_Entry]),
        update_binding=(4, [_Entry]),
    ),
    graph.Model: _fields(
        ir_version=(1, INT),
        producer_name=(2, TEXT),
        producer_version=(3, TEXT),
        domain=(4, TEXT),
        model_version=(5, INT),
        doc_string=(6, TEXT),
        graph=(7, _Graph),
        opsets=(8, [graph.Opset]),
        metadata=(14, [_Entry]),
        training_info=(20, [graph.TrainingInfo]),
        functions=(25, [graph.Function]),
    ),
}

BY_TAG = {
    message: {tag: field for field in fields for tag in field.tags}
    for message, fields in MESSAGES.items()
}
