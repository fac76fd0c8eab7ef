"""Attributes of every kind but graphs, from plain values or text, and back to text."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model.attribute import ITEM_KINDS, Attribute, Kind
from onnxsmith.model.dtypes import DType, parse_dtype
from onnxsmith.model.graph import Graph
from onnxsmith.model.literals import (
    number_items,
    parse_element,
    parse_tensor,
    parse_type,
    string_items,
    strings_text,
    tensor_text,
)
from onnxsmith.model.tensor import SparseTensor, Tensor
from onnxsmith.model.text import counted
from onnxsmith.model.types import Type

# Integer attributes that hold an element type, whichever operator has them.
_DTYPE_ATTRIBUTES = {
    "dtype",
    "output_datatype",
    "output_dtype",
    "precision",
    "softmax_precision",
    "stash_type",
    "to",
}
_BRIEF_ITEMS, _BRIEF_BYTES = 64, 4000
KIND_NAMES = {kind: kind.name.lower().replace("_proto", "") for kind in Kind if kind}


def holds_dtype(name: str, kind: Kind) -> bool:
    return kind == Kind.INT and name in _DTYPE_ATTRIBUTES


def parse_kind(text: str) -> Kind:
    for kind, name in KIND_NAMES.items():
        if text.strip().lower() in (name, kind.name.lower()):
            return kind
    raise Error(f"“{text}” is not an attribute type. Use one of: {', '.join(KIND_NAMES.values())}.")


def parse_attribute(name: str, given: Any, kind: Kind = Kind.UNDEFINED) -> Attribute:
    """`given` is text, a JSON value or a record. With no kind, it is guessed from the value."""
    kind = kind or _guessed_kind(given)
    if holds_dtype(name, kind) and isinstance(given, str) and given.strip()[:1].isalpha():
        given = int(parse_dtype(given))
    item_kind = ITEM_KINDS.get(kind)
    if item_kind is None:
        return Attribute.of(name, _item(given, kind), kind)
    return Attribute.of(name, [_item(item, item_kind) for item in _items(given, kind)], kind)


def _guessed_kind(given: Any) -> Kind:
    if not isinstance(given, str):
        return Attribute.of("", given).kind
    items = number_items(given)
    listed = given.strip().startswith("[") or len(items) > 1
    try:
        for item in items:
            float(item)
    except ValueError:
        return Kind.STRINGS if given.strip().startswith("[") else Kind.STRING
    if all(item.lstrip("+-−").isdecimal() for item in items):
        return Kind.INTS if listed else Kind.INT if items else Kind.STRING
    return Kind.FLOATS if listed else Kind.FLOAT


def _items(given: Any, kind: Kind) -> Iterable[Any]:
    if not isinstance(given, str):
        return given if isinstance(given, list | tuple | np.ndarray) else [given]
    if kind in (Kind.INTS, Kind.FLOATS):
        return number_items(given)
    if kind == Kind.STRINGS:
        return string_items(given)
    return [item for item in given.split(";") if item.strip()]


def _item(given: Any, kind: Kind) -> Any:
    if kind in (Kind.INT, Kind.FLOAT):
        return parse_element(given, DType.INT64 if kind == Kind.INT else DType.FLOAT)
    if kind == Kind.STRING and isinstance(given, str | bytes | int | float):
        return given if isinstance(given, bytes) else str(given)
    if kind == Kind.TENSOR:
        return given if isinstance(given, Tensor | np.ndarray) else parse_tensor(given)
    if kind == Kind.SPARSE_TENSOR:
        return given if isinstance(given, SparseTensor) else _sparse(given)
    if kind == Kind.TYPE_PROTO:
        return given if isinstance(given, Type) else parse_type(given)
    if kind == Kind.GRAPH and isinstance(given, Graph):
        return given
    raise Error(f"{given!r} is not a {KIND_NAMES[kind]}.")


def _sparse(given: Any) -> SparseTensor:
    try:
        parts = json.loads(given) if isinstance(given, str) else given
        values, indices = parse_tensor(parts["values"]), parse_tensor(parts["indices"], DType.INT64)
        dims = tuple(parse_element(size, DType.INT64) for size in parts["dims"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Error(
            'Write a sparse tensor as {"dims": [4], "indices": [0, 2], "values": [0.5, 1.5]}.'
        ) from None
    if indices.dims not in ((values.size,), (values.size, len(dims))):
        raise Error("A sparse tensor needs one index, or one row of coordinates, for each value.")
    places = indices.array()
    if ((places < 0) | (places >= (dims if places.ndim == 2 else np.prod(dims)))).any():
        raise Error(f"An index lies outside the shape {list(dims)}.")
    return SparseTensor(replace(values, dims=(values.size,)), indices, dims)


def attribute_text(attribute: Attribute) -> str:
    """What `parse_attribute` reads. A reference is `@NAME`, and a graph only its name."""
    kind, value = attribute.kind, attribute.value
    if attribute.ref_attr_name:
        return f"@{attribute.ref_attr_name}"
    if kind == Kind.STRINGS:
        return strings_text(value)
    if kind not in ITEM_KINDS:
        return _item_text(value)
    texts = map(_item_text, value)
    return f"[{', '.join(texts)}]" if kind in (Kind.INTS, Kind.FLOATS) else "; ".join(texts)


def is_brief(attribute: Attribute) -> bool:
    """Whether its text is quick to make, and fits a field."""
    tensors, value = attribute.held_tensors(), attribute.value
    if any(tensor.is_external or tensor.fault() for tensor in tensors):
        return False
    if attribute.kind in ITEM_KINDS and value and len(value) > _BRIEF_ITEMS:
        return False
    texts = (attribute.s or b"", *attribute.strings, *(s for t in tensors for s in t.strings[:99]))
    return sum(t.size for t in tensors) <= _BRIEF_ITEMS and sum(map(len, texts)) <= _BRIEF_BYTES


def attribute_summary(attribute: Attribute) -> str:
    """Its text if that is brief, or else what it holds."""
    value = attribute.value
    if is_brief(attribute):
        return attribute_text(attribute)
    if isinstance(value, Tensor | SparseTensor):
        return str(Type.of(value.dtype, value.dims))
    item = ITEM_KINDS.get(attribute.kind)
    return counted(len(value or ()), KIND_NAMES[item] if item else "character")


def _item_text(value: Any) -> str:
    if isinstance(value, float):
        return str(np.float32(value))
    if isinstance(value, Tensor):
        return tensor_text(value)
    if isinstance(value, SparseTensor):
        indices = value.indices.array().tolist() if value.indices else []
        values = tensor_text(value.values) if value.values else []
        return json.dumps({"dims": value.dims, "indices": indices, "values": values})
    return value.name if isinstance(value, Graph) else "" if value is None else str(value)
