"""Records to binary ONNX. Whatever did not change is written as the bytes it was read from."""

import struct
from collections.abc import Iterable
from dataclasses import fields
from itertools import chain
from typing import Any

from onnxsmith.formats.onnx.messages import (
    BY_TAG,
    BYTES,
    DATA,
    DATA_LOCATION,
    FLOAT,
    INT,
    MESSAGES,
    RAW_DATA,
    TEXT,
    Field,
    Scalar,
)
from onnxsmith.formats.onnx.typed_data import TypedData
from onnxsmith.formats.onnx.wire import DELIMITED, VARINT, key, scan, varint, with_length
from onnxsmith.model import Chunked, Model, Tensor
from onnxsmith.model.record import Record, replace
from onnxsmith.model.storage import Data, Unavailable, read_range
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.model.text import encode_text

Pieces = list[Data]
_JOIN_LIMIT = 4096
_DEFAULTS = {message: {f.name: f.default for f in fields(message)} for message in MESSAGES}
_NAMED = {
    message: [field for field in listed if field.kind is not DATA]
    for message, listed in MESSAGES.items()
}
_IN_ORDER = {
    message: [
        (field.name, _DEFAULTS[message][field.name], field, key(field.number, field.wire_type))
        for field in sorted(listed, key=lambda field: field.number)
        if field.kind is not DATA or field.number == RAW_DATA
    ]
    for message, listed in MESSAGES.items()
}
# By tag: whether the field repeats, and whether `_encode_new` would write it empty or zero.
_PLAIN = {
    message: {
        field.number << 3 | field.wire_type: (field.repeated, field.repeated or default is None)
        for _, default, field, _ in listed
        if field.kind is not FLOAT  # a NaN may not keep its bits
    }
    for message, listed in _IN_ORDER.items()
}


def serialize(record: Record) -> bytes:
    """The message in memory. External tensors stay references, as the record gives them."""
    return b"".join(map(read_range, encode(record)))


def encode(record: Record) -> Pieces:
    """The message in pieces, among which the weights are still unread."""
    if record.pristine:
        return [record.origin]
    if _is_plain(record) and (not isinstance(record, Tensor) or _has_raw_data(record)):
        return _encode_new(record)
    draft = _Draft(record)
    for field in _NAMED[type(record)]:
        value = getattr(record, field.name)
        if isinstance(field.kind, Scalar):
            draft.set_scalar(field, value)
        else:
            draft.set_children(field, value if field.repeated else [value] * (value is not None))
    if isinstance(record, Tensor):
        draft.set_data(record)
    return draft.pieces()


def encoded_size(model: Model) -> int:
    """To within a few bytes, and without holding all of it in memory."""
    graph = model.graph
    rest = replace(model, graph=replace(graph, nodes=Chunked(), initializers=Chunked()))
    items = chain(graph.nodes, graph.initializers)
    sizes = (len(item.origin) if item.pristine else size_of(encode(item)) for item in items)
    return size_of(encode(rest)) + sum(size + 1 + len(varint(size)) for size in sizes)


def has_unknown_fields(record: Record) -> bool:
    """Whether it was read with fields that no record has. Its children are not looked at."""
    known, origin = BY_TAG[type(record)], record.origin
    return any(number << 3 | kind not in known for number, kind, *_ in scan(origin, 0, len(origin)))


def _has_raw_data(tensor: Tensor) -> bool:
    return not tensor.is_external and not isinstance(tensor.data, TypedData | Unavailable)


def _is_plain(record: Record) -> bool:
    """Whether its origin, if any, is laid out just as `_encode_new` would have written it."""
    origin, known = record.origin, _PLAIN[type(record)]
    at, end, last = 0, len(origin), 0
    while at < end:
        tag = origin[at]
        if tag > 0x7F:
            at += 1
            tag += (origin[at] << 7) - 0x80 if origin[at] else 1 << 14  # padded, so not known
        if tag < last or tag not in known:
            return False
        repeats, keeps_zero = known[tag]
        number, at = origin[at + 1], at + 2
        if number > 0x7F:
            if not 0 < origin[at] < 0x80:
                return False
            number, at = number - 0x80 + (origin[at] << 7), at + 1
        if (tag == last and not repeats) or not (number or keeps_zero):
            return False
        if tag & 7 != VARINT:
            at += number
        last = tag
    return True


def _encode_new(record: Record) -> Pieces:
    """With no old bytes to keep, the fields need no slots, which is several times as fast."""
    pieces: Pieces = []
    small: list[bytes] = []
    for name, default, field, tag in _IN_ORDER[type(record)]:
        value = getattr(record, name)
        if value is None or value is default:
            continue
        kind, items = field.kind, value if field.repeated else (value,)
        if kind is TEXT:
            for text in items if value != default else ():
                data = encode_text(text)
                small += (tag, varint(len(data)), data)
        elif kind is DATA:
            pieces += (b"".join((*small, tag, varint(len(value)))), value)
            small = []
        elif not isinstance(kind, Scalar):
            for child in items:
                content = (child.origin,) if child.pristine else encode(child)
                if len(content) == 1 and len(content[0]) < _JOIN_LIMIT:
                    small += (tag, varint(len(content[0])), content[0])  # type: ignore[arg-type]
                else:
                    pieces += (b"".join((*small, tag, varint(size_of(content)))), *content)
                    small = []
        elif value != default:
            for item in items:
                data = _scalar(field, item)
                small += (tag, varint(len(data)), data) if kind is BYTES else (tag, data)
    return _joined([*pieces, b"".join(small)]) if pieces else [b"".join(small)]


class _Draft:
    """The fields that a record was read from, as slots to keep, refill or add to."""

    def __init__(self, record: Record) -> None:
        self._defaults = _DEFAULTS[type(record)]
        self._origin = origin = record.origin
        self._found = list(scan(origin, 0, len(origin)))
        self._slots: dict[str, list[int]] = {}
        by_tag = BY_TAG[type(record)]
        for slot, (number, wire_type, *_) in enumerate(self._found):
            if known := by_tag.get(number << 3 | wire_type):
                self._slots.setdefault(known.name, []).append(slot)
        self._refilled: dict[int, Pieces] = {}
        self._added: list[tuple[int, Pieces]] = []  # for fields that the origin lacks, by number

    def _header(self, slot: int) -> bytes:
        _, _, start, body, _ = self._found[slot]
        return self._origin[start:body]

    def _put(self, name: str, number: int, pieces: Pieces) -> None:
        slots = self._slots.get(name, ())
        self._refilled.update((slot, []) for slot in slots)
        if slots:
            self._refilled[slots[0]] = pieces
        elif pieces:
            self._added.append((number, pieces))

    def set_scalar(self, field: Field, value: Any) -> None:
        slots, default = self._slots.get(field.name, ()), self._defaults[field.name]
        if not slots and (value is None or value == default):
            return
        old = [v for slot in slots for v in field.values(self._origin, *self._found[slot][3:])]
        new = list(value) if field.repeated else [] if value is None else [value]
        encoded = [_scalar(field, item) for item in new]
        if encoded == [_scalar(field, item) for item in (old if field.repeated else old[-1:])]:
            return
        if field.wire_type == DELIMITED:
            encoded = [varint(len(item)) + item for item in encoded]
        if not new or (not field.repeated and value == default):
            data = b""
        elif slots and self._found[slots[0]][1] != field.wire_type:
            packed = b"".join(encoded)
            data = key(field.number, DELIMITED) + varint(len(packed)) + packed
        else:
            data = key(field.number, field.wire_type).join([b"", *encoded])
        self._put(field.name, field.number, [data])

    def set_children(self, field: Field, children: Any) -> None:
        slots = self._slots.get(field.name, ())
        if not slots and not children:
            return
        tag = key(field.number, DELIMITED)
        remaining = iter(children)
        pieces: Pieces = []
        for slot in slots:
            child = next(remaining, None)
            pieces = self._refilled[slot] = []
            if child is not None:
                content = encode(child)
                pieces += [with_length(self._header(slot), size_of(content)), *content]
        for child in remaining:
            content = encode(child)
            pieces += [tag + varint(size_of(content)), *content]
        if not slots:
            self._added.append((field.number, pieces))

    def set_data(self, tensor: Tensor) -> None:
        data, slots = tensor.data, self._slots.get("data", ())
        if tensor.is_external and self._was_external():
            return
        if tensor.is_external or data is None:
            self._put("data", RAW_DATA, [])
        elif isinstance(data, TypedData) and data.dtype == tensor.dtype:
            self._put("data", data.number, list(data.fields))
        elif isinstance(data, Unavailable):
            read_range(data)  # raises, with the reason
        elif slots and self._found[slots[0]][0] == RAW_DATA:
            self._put("data", RAW_DATA, [with_length(self._header(slots[0]), len(data)), data])
        else:
            self._put("data", RAW_DATA, [])
            self._added.append((RAW_DATA, [key(RAW_DATA, DELIMITED) + varint(len(data)), data]))

    def _was_external(self) -> bool:
        found = [each for each in self._found if each[0] == DATA_LOCATION]
        return bool(found) and self._origin[found[-1][3] : found[-1][4]] == bytes([EXTERNAL])

    def pieces(self) -> Pieces:
        """New fields go where protobuf would put them: in the order of their numbers."""
        added = sorted(self._added, key=lambda each: each[0], reverse=True)
        pieces: Pieces = []
        for slot, (number, _, start, _, stop) in enumerate(self._found):
            while added and added[-1][0] < number:
                pieces += added.pop()[1]
            refilled = self._refilled.get(slot)
            pieces += [self._origin[start:stop]] if refilled is None else refilled
        for _, rest in reversed(added):
            pieces += rest
        return _joined(pieces)


def _scalar(field: Field, value: Any) -> bytes:
    if field.kind is INT:
        return varint(value)
    if field.kind is FLOAT:
        return struct.pack("<f", value)
    return encode_text(value) if isinstance(value, str) else bytes(value)


def size_of(pieces: Iterable[Data]) -> int:
    return sum(map(len, pieces))


def _joined(pieces: Pieces) -> Pieces:
    """Join the runs of small pieces, so that each level of nesting handles few."""
    result: Pieces = []
    run: list[bytes] = []
    for piece in pieces:
        if isinstance(piece, bytes) and len(piece) < _JOIN_LIMIT:
            run.append(piece)
        else:
            result += [b"".join(run), piece]
            run = []
    result.append(b"".join(run))
    return result
