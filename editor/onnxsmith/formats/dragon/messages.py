"""Dragon's protobuf messages, declared here so that protobuf can read them without Dragon."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# Name: number and type. A "*" marks a repeated field.
_Fields = dict[str, tuple[int, str]]

_COMMON: dict[str, _Fields] = {
    "Argument": {
        "name": (1, "bytes"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "floats": (7, "float*"),
        "ints": (8, "int64*"),
        "strings": (9, "bytes*"),
    },
    "DeviceOption": {
        "device_type": (1, "DeviceType"),
        "device_id": (2, "int32"),
        "random_seed": (3, "uint32"),
    },
    "OperatorDef": {
        "input": (1, "bytes*"),
        "output": (2, "bytes*"),
        "name": (3, "bytes"),
        "type": (4, "bytes"),
        "arg": (5, "Argument*"),
        "device_option": (6, "DeviceOption"),
        "cache_key": (7, "bytes"),
    },
    "GradientInfo": {"y": (1, "bytes"), "xs": (2, "bytes*")},
}
_CURRENT: _Fields = {
    "op": (1, "OperatorDef*"),
    "name": (2, "bytes"),
    "type": (3, "bytes"),
    "input": (4, "bytes*"),
    "output": (5, "bytes*"),
    "arg": (6, "Argument*"),
    "device_option": (7, "DeviceOption"),
}
# Before 2021-04-09.
_LEGACY: _Fields = {
    "name": (1, "bytes"),
    "op": (2, "OperatorDef*"),
    "graph_type": (3, "bytes"),
    "device_option": (5, "DeviceOption"),
    "arg": (6, "Argument*"),
    "input": (7, "bytes*"),
    "output": (8, "bytes*"),
    "grad_info": (9, "GradientInfo*"),
}
_GRAPHS = {"current": _CURRENT, "legacy": _LEGACY, "text": _LEGACY | {"type": (4, "bytes")}}
_DEVICES = {"PROTO_CPU": 0, "PROTO_CUDA": 1, "PROTO_MPS": 2, "PROTO_CNML": 2, "PROTO_MLU": 3}


@cache
def graph_class(form: str) -> Any:
    """`GraphDef` in the "current" or "legacy" numbering, or with all names for "text"."""
    file = descriptor_pb2.FileDescriptorProto(name="dragon.proto")
    devices = file.enum_type.add(name="DeviceType")
    devices.options.allow_alias = True
    for name, number in _DEVICES.items():
        devices.value.add(name=name, number=number)
    for title, fields in {**_COMMON, "GraphDef": _GRAPHS[form]}.items():
        message = file.message_type.add(name=title)
        for name, (number, spelled) in fields.items():
            kind = spelled.removesuffix("*")
            label = _Field.LABEL_OPTIONAL if kind == spelled else _Field.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind.islower():
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type = _Field.TYPE_MESSAGE if kind in _COMMON else _Field.TYPE_ENUM
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("GraphDef"))
