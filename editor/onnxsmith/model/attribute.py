"""A node's attributes."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model.record import Record
from onnxsmith.model.tensor import SparseTensor, Tensor
from onnxsmith.model.text import decode_text, encode_text
from onnxsmith.model.types import Type

if TYPE_CHECKING:
    from onnxsmith.model.graph import Graph


class Kind(IntEnum):
    """ONNX's attribute types."""

    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14


VALUE_FIELDS: dict[int, str] = {
    Kind.FLOAT: "f",
    Kind.INT: "i",
    Kind.STRING: "s",
    Kind.TENSOR: "t",
    Kind.GRAPH: "g",
    Kind.FLOATS: "floats",
    Kind.INTS: "ints",
    Kind.STRINGS: "strings",
    Kind.TENSORS: "tensors",
    Kind.GRAPHS: "graphs",
    Kind.SPARSE_TENSOR: "sparse_tensor",
    Kind.SPARSE_TENSORS: "sparse_tensors",
    Kind.TYPE_PROTO: "tp",
    Kind.TYPE_PROTOS: "type_protos",
}
# The kind of each list kind's items.
ITEM_KINDS = {Kind[kind.name + "S"]: kind for kind in Kind if kind.name + "S" in Kind.__members__}
_LIST_KINDS = {item: kind for kind, item in ITEM_KINDS.items()}
_KINDS: dict[int, Kind] = {kind: Kind(kind) for kind in VALUE_FIELDS}
_ZEROS: dict[int, object] = {Kind.FLOAT: 0.0, Kind.INT: 0, Kind.STRING: b""}


@dataclass(frozen=True, slots=True, eq=False)
class Attribute(Record):
    """The fields are ONNX's. `Attribute.of` and `value` spare you from choosing among them."""

    name: str = ""
    type: int = Kind.UNDEFINED
    f: float | None = None
    i: int | None = None
    s: bytes | None = None
    t: Tensor | None = None
    g: Graph | None = None
    sparse_tensor: SparseTensor | None = None
    tp: Type | None = None
    floats: tuple[float, ...] = ()
    ints: tuple[int, ...] = ()
    strings: tuple[bytes, ...] = ()
    tensors: tuple[Tensor, ...] = ()
    graphs: tuple[Graph, ...] = ()
    sparse_tensors: tuple[SparseTensor, ...] = ()
    type_protos: tuple[Type, ...] = ()
    ref_attr_name: str = ""  # in a function: the value comes from this attribute of the call
    doc_string: str = ""

    @staticmethod
    def of(name: str, value: Any, kind: Kind | None = None) -> Attribute:
        """The kind follows from the value unless given. An empty list is taken as INTS."""
        is_plain = type(value) in (int, str) or (type(value) is float and value != 0)  # not -0.0
        return (_shared if is_plain else _attribute)(name, value, kind)

    @property
    def kind(self) -> Kind:
        """The declared type or, in the oldest files, that of the field that is set."""
        if self.type in _KINDS:
            return _KINDS[self.type]
        filled = (k for k, name in VALUE_FIELDS.items() if getattr(self, name) not in (None, ()))
        return Kind(next(filled, Kind.UNDEFINED))

    @property
    def value(self) -> Any:
        """The value, with strings as text. None for a reference."""
        kind = self.kind
        if self.ref_attr_name or not kind:
            return None
        value: Any = getattr(self, field := VALUE_FIELDS[kind])
        if value is None:
            value = _ZEROS.get(kind)  # proto3 writers leave zeros out
        if field == "strings":
            return tuple(map(decode_text, value))
        return decode_text(value) if field == "s" else value

    def held_tensors(self) -> list[Tensor]:
        """Its tensors, with the values and indices of sparse ones."""
        sparse = filter(None, (self.sparse_tensor, *self.sparse_tensors))
        parts = [part for each in sparse for part in (each.values, each.indices)]
        return list(filter(None, (self.t, *self.tensors, *parts)))

    def _key(self) -> tuple[object, ...]:
        # Floats compare by their bits: -0.0 is a change, and NaN is not.
        floats = (*self.floats, *(() if self.f is None else (self.f,)))
        others = (getattr(self, name) for name in VALUE_FIELDS.values() if name[0] != "f")
        bits = struct.pack(f"{len(floats)}d", *floats)
        return (self.name, self.type, self.ref_attr_name, self.doc_string, bits, *others)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attribute) and self._key() == other._key()

    def __hash__(self) -> int:
        number = self.f if self.f == self.f else None  # each NaN has a hash of its own
        return hash((self.name, number, self.i, self.s, self.t, self.ints, self.strings))

    def __repr__(self) -> str:
        value = f"@{self.ref_attr_name}" if self.ref_attr_name else repr(self.value)
        return f"Attribute({self.name!r}, {self.kind.name}, {value})"


def _attribute(name: str, value: Any, kind: Kind | None) -> Attribute:
    kind = _kind_of(value) if kind is None else kind
    item_kind = ITEM_KINDS.get(kind)
    stored: Any = (
        tuple(_stored(name, item, item_kind) for item in value)
        if item_kind
        else _stored(name, value, kind)
    )
    return Attribute(name, kind, **{VALUE_FIELDS[kind]: stored})


# Each layer of a rewrite makes the same ones, and analysis recognizes repeated nodes by them.
_shared = lru_cache(1024, typed=True)(_attribute)


def _kind_of(value: object) -> Kind:
    from onnxsmith.model.graph import Graph

    for classes, kind in (
        ((int, np.integer, np.bool_), Kind.INT),
        ((float, np.floating), Kind.FLOAT),
        ((str, bytes), Kind.STRING),
        ((Tensor, np.ndarray), Kind.TENSOR),
        ((Graph,), Kind.GRAPH),
        ((SparseTensor,), Kind.SPARSE_TENSOR),
        ((Type,), Kind.TYPE_PROTO),
    ):
        if isinstance(value, classes):
            return kind
    if isinstance(value, Iterable):
        kinds = {_kind_of(item) for item in value} or {Kind.INT}
        if kinds == {Kind.INT, Kind.FLOAT}:
            return Kind.FLOATS
        if len(kinds) == 1 and kinds <= _LIST_KINDS.keys():
            return _LIST_KINDS[kinds.pop()]
    raise Error(f"{value!r} cannot be the value of an attribute.")


def _stored(name: str, value: Any, kind: Kind) -> object:
    if kind == Kind.FLOAT:
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    if kind == Kind.INT:
        if not -(2**63) <= value < 2**63 or value != int(value):
            raise Error(f"Attribute “{name}” needs a 64-bit whole number, not {value}.")
        return int(value)
    if kind == Kind.STRING and isinstance(value, str):
        return encode_text(value)
    return Tensor.of(value) if isinstance(value, np.ndarray) else value
