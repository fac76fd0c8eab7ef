"""A Dragon graph as plain records, read from binary in either numbering or from text."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import message, text_format

from onnxsmith.errors import Error
from onnxsmith.formats.content import HEAD_SIZE, read_whole, text_of
from onnxsmith.formats.dragon.files import HOW_TO_SAVE, is_text_graph
from onnxsmith.formats.dragon.messages import graph_class
from onnxsmith.formats.onnx.text import syntax_error
from onnxsmith.model.text import decode_text

_MOST_BYTES = 16 << 20  # a graph holds no weights: this is some 50,000 operators
_PLACEHOLDER = re.compile(r"\$\{HANDLE\}|\$HANDLE|\$NAME")
_VERSION = re.compile(r"/ver:\d+\Z")
_WITHOUT_EFFECT = ("cache_key", "copy", "handle", "name")


@dataclass(frozen=True)
class Descriptor:
    """An argument whose value lies in tensors: all of it in one, or an element in each."""

    tensors: tuple[str, ...]
    per_element: bool


@dataclass(frozen=True)
class Operator:
    type: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    arguments: dict[str, Any]  # a number, a string, a list of those, or a `Descriptor`

    def reads(self) -> list[str]:
        described = (each for each in self.arguments.values() if isinstance(each, Descriptor))
        return [*filter(None, self.inputs), *(name for each in described for name in each.tensors)]

    @property
    def label(self) -> str:
        return f"“{self.name}”" if self.name else f"that writes “{self.outputs[0]}”"


@dataclass(frozen=True)
class Graph:
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    operators: tuple[Operator, ...]
    is_old: bool  # from before 2021-12-20, when Tile changed its rule

    def stored_tensors(self) -> list[str]:
        """The inputs, and whatever else is read before an operator writes it."""
        stored, written = dict.fromkeys(self.inputs), set[str]()
        for operator in self.operators:
            stored.update(dict.fromkeys(n for n in operator.reads() if n not in written))
            written.update(operator.outputs)
        stored.update(dict.fromkeys(name for name in self.outputs if name not in written))
        return list(stored)


def tensor_name(name: str) -> str:
    """The engine strips the version that older graphs append."""
    return _VERSION.sub("", name)


def read_graph(path: Path) -> Graph:
    data = read_whole(path, _MOST_BYTES)
    proto, is_legacy = _from_text(data) if is_text_graph(data[:HEAD_SIZE]) else _from_binary(data)
    if not proto.output:
        raise Error(
            f"The graph does not list its outputs: {path.name} was cut short, or saved without "
            f"them. {HOW_TO_SAVE}"
        )
    return Graph(
        decode_text(proto.name),
        tuple(dict.fromkeys(filter(None, _names(proto.input)))),
        _names(proto.output),
        tuple(map(_operator, proto.op)),
        is_legacy or any(_is_old(argument) for op in proto.op for argument in op.arg),
    )


def _from_text(data: bytes) -> tuple[Any, bool]:
    try:
        proto = text_format.Parse(text_of(data), graph_class("text")())
    except (text_format.ParseError, message.Error, ValueError) as error:
        raise Error(f"It is a Dragon graph in text with {syntax_error(error)}") from None
    for number, op in enumerate(proto.op, 1):
        if not (op.type and op.output):
            raise Error(f"Operator {number} of the graph has no {'output' if op.type else 'type'}.")
    has_old_fields = proto.HasField("graph_type") or proto.grad_info
    return proto, bool(has_old_fields) or any(op.HasField("cache_key") for op in proto.op)


def _from_binary(data: bytes) -> tuple[Any, bool]:
    for form in ("current", "legacy"):
        try:
            proto = graph_class(form).FromString(data)
        except message.DecodeError:
            continue
        if proto.op and all(op.type and op.output for op in proto.op):
            return proto, form == "legacy"
    raise Error(f"It is not a Dragon graph, or it is damaged or cut short. {HOW_TO_SAVE}")


def _is_old(argument: Any) -> bool:
    if argument.name.endswith(b"_desc"):
        return b"$HANDLE" in argument.s or b"${HANDLE}" in argument.s
    return bool(argument.name.endswith(b"_descs"))


def _names(listed: list[bytes]) -> tuple[str, ...]:
    return tuple(tensor_name(decode_text(name)) for name in listed)


def _literal(argument: Any) -> Any:
    if argument.HasField("s"):
        return decode_text(argument.s)
    if argument.HasField("i"):
        return argument.i
    if argument.HasField("f"):
        return argument.f
    return [*argument.ints, *argument.floats, *map(decode_text, argument.strings)]


def _operator(op: Any) -> Operator:
    given = {decode_text(argument.name): _literal(argument) for argument in op.arg}
    name = decode_text(op.name)
    handle = str(given.get("handle") or given.get("name") or name)
    arguments = {key: value for key, value in given.items() if key not in _WITHOUT_EFFECT}
    for suffix in ("_descs", "_desc"):  # each spelling overrides the one before
        for key in [key for key in arguments if key.endswith(suffix)]:
            if named := arguments.pop(key):
                tensors = tuple(
                    tensor_name(_PLACEHOLDER.sub(lambda _: handle, str(each), count=1))
                    for each in (named if isinstance(named, list) else [named])
                )
                arguments[key.removesuffix(suffix)] = Descriptor(tensors, suffix == "_descs")
    return Operator(decode_text(op.type), name, _names(op.input), _names(op.output), arguments)
