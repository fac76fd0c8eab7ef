"""Binary ONNX to records. Weights are skipped, and each record keeps the bytes it came from."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.drafts import draft_of
from onnxsmith.formats.onnx.limits import MAX_ENTRIES, check_entries
from onnxsmith.formats.onnx.messages import (
    BY_TAG,
    DATA,
    INT,
    MESSAGES,
    RAW_DATA,
    TEXT,
    Scalar,
)
from onnxsmith.formats.onnx.plain_nodes import NODE_OUTLINE, leading_nodes, plain_node
from onnxsmith.formats.onnx.typed_data import TypedData, filled_fields, is_plain
from onnxsmith.formats.onnx.wire import (
    DELIMITED,
    VARINT,
    Buffer,
    Occurrence,
    Overrun,
    read_varint,
    scan,
    value_bounds,
    with_length,
)
from onnxsmith.model import Attribute, Chunked, Entry, Graph, Node, Tensor, Type
from onnxsmith.model.record import Record, collector_paused
from onnxsmith.model.storage import Data, OpenFile, SourceFile, Span
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.model.types import Dimension
from onnxsmith.progress import advance

R = TypeVar("R", bound=Record)
# Finds the data of a tensor that is stored outside the model file.
Resolver = Callable[[Tensor], Data]

MAX_DEPTH = 200  # nested messages; protobuf, and so onnx, stops at 100
MAX_MESSAGES = 20_000_000
SMALL_DATA = 1024  # up to here a tensor's values are read with the graph
_WHOLE_LIMIT = 64 << 10  # larger messages keep only an outline of their bytes
_SHARED = (Attribute, Type, Dimension, Entry)  # these repeat, and have no identity of their own
_SHARED_LIMIT = 256
_PLAIN_LIMIT = 1024
_PROGRESS_STEP = 1 << 19
_MOST_PARTS = 16

_PLANS = {
    message: {tag: (each.name, each.kind, each.repeated, each) for tag, each in by_tag.items()}
    for message, by_tag in BY_TAG.items()
}
_CHUNKED = {
    message: {each.name for each in fields(message) if isinstance(each.default, Chunked)}
    for message in MESSAGES
}


class Decoder:
    def __init__(
        self,
        buffer: Buffer,
        source: SourceFile | OpenFile | None = None,
        resolve: Resolver | None = None,
    ) -> None:
        self._buffer = buffer
        self._source = source
        self._resolve = resolve
        self._shared: dict[type[Record], dict[bytes, Any]] = {message: {} for message in _SHARED}
        self._apart = 0  # how many tensors so far have their values outside their record's bytes
        self._graphs = self._messages = 0
        self._next_report = _PROGRESS_STEP

    def decode(self, message: type[R]) -> R:
        with collector_paused():
            record: R = self._message(message, 0, len(self._buffer), 0)
        return record

    def _message(self, message: type[Record], start: int, end: int, depth: int) -> Any:
        buffer = self._buffer
        shared = self._shared.get(message) if end - start <= _SHARED_LIMIT else None
        if shared is not None and (known := shared.get(buffer[start:end])) is not None:
            return known
        if depth > MAX_DEPTH:
            raise Error(f"Its graphs or types are nested more than {MAX_DEPTH} messages deep.")
        if start > self._next_report:
            self._next_report = start + _PROGRESS_STEP
            advance("Reading", start, len(buffer))
        leading = leading_nodes(buffer, start, end, MAX_ENTRIES) if message is Graph else ()
        rest, count = leading[-1] if leading else start, len(leading) // 2
        if end - start > 2 * MAX_ENTRIES:
            check_entries(message, buffer, rest, end, count)
        self._messages += 1 + count
        if self._messages > MAX_MESSAGES:
            raise Error(f"It has more than {MAX_MESSAGES:,} nodes, attributes and other records.")
        apart, graphs = self._apart, self._graphs
        values = {"nodes": self._nodes(leading, depth + 1)} if leading else {}
        record = self._draft(message, self._fields(message, rest, end, depth, values))
        if self._apart == apart and end - start <= _WHOLE_LIMIT:
            origin = buffer[start:end]
            record.pristine = True
            if shared is not None and self._graphs == graphs:
                shared[origin] = record
        else:
            origin = NODE_OUTLINE * count + self._outline(message, record, rest, end)
        record.origin, record.__class__ = origin, message
        return record

    def _nodes(self, bounds: Sequence[int], depth: int) -> list[Node]:
        buffer, known = self._buffer, self._shared[Attribute].get
        nodes = []
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            quick = end - start <= _PLAIN_LIMIT and start <= self._next_report and depth < MAX_DEPTH
            node = plain_node(buffer[start:end], known) if quick else None
            nodes.append(node or self._message(Node, start, end, depth))
        return nodes

    def _fields(
        self, message: type[Record], at: int, end: int, depth: int, values: dict[str, Any]
    ) -> dict[str, Any]:
        """Adds to `values`, by name. It runs for every field, so helpers are inlined."""
        buffer, by_tag = self._buffer, _PLANS[message]
        first = at
        while at < end:
            start, tag = at, buffer[at]
            short = buffer[at + 1] if 7 < tag < 0x80 and at + 1 < end else 0x80
            if short < 0x80 and tag & 7 == DELIMITED:
                body = at + 2
                at = body + short
                if at > end:
                    raise Overrun(body, at)
            elif short < 0x80 and tag & 7 == VARINT:
                body, at = at + 1, at + 2
            else:
                tag, at = (tag, at + 1) if tag < 0x80 else read_varint(buffer, at, end)
                body, at = value_bounds(buffer, tag, at, end)
            known = by_tag.get(tag)
            if known is None:
                continue
            name, kind, repeated, described = known
            value: Any
            if kind is TEXT:
                value = buffer[body:at].decode("utf-8", "surrogateescape")
            elif kind is INT and at - body == 1 and buffer[body] < 0x80:
                value = buffer[body]
            elif not isinstance(kind, Scalar):
                if name in values and not repeated:
                    value = self._merged(kind, tag, first, at, depth + 1)
                else:
                    value = self._message(kind, body, at, depth + 1)
            elif kind is DATA:
                values.setdefault(name, []).append((tag >> 3, tag & 7, start, body, at))
                continue
            elif repeated:
                values.setdefault(name, []).extend(described.values(buffer, body, at))
                continue
            else:
                value = described.values(buffer, body, at)[0]
            if not repeated:
                values[name] = value
            elif name in values:
                values[name].append(value)
            else:
                values[name] = [value]
        return values

    def _merged(self, message: type[Record], tag: int, start: int, end: int, depth: int) -> Any:
        """A single message that stands more than once means all its parts joined."""
        parts = [
            self._buffer[body:stop]
            for number, wire_type, _, body, stop in scan(self._buffer, start, end)
            if number << 3 | wire_type == tag
        ]
        if len(parts) > _MOST_PARTS:
            raise Error(f"One of its fields is split into more than {_MOST_PARTS} parts.")
        joined = Decoder(b"".join(parts), None, self._resolve)
        record = joined._message(message, 0, len(joined._buffer), depth)
        self._apart += joined._apart
        self._graphs += joined._graphs
        return record

    def _draft(self, message: type[Record], values: dict[str, Any]) -> Any:
        stored = values.pop("data", None)
        chunked = _CHUNKED[message]
        for name, value in values.items():
            if type(value) is list:
                values[name] = Chunked(value) if name in chunked else tuple(value)
        record = draft_of(message, values)
        if message is Graph:
            self._graphs += 1
        elif message is Tensor:
            if record.data_location == EXTERNAL:
                self._apart += 1
                record.data = self._resolve(record) if self._resolve else None
            elif stored:
                record.data = self._tensor_data(record.dtype, stored)
        return record

    def _tensor_data(self, dtype: int, stored: list[Occurrence]) -> Data:
        number, wire_type, _, body, stop = stored[0]
        if stored[-1][4] - body > SMALL_DATA:
            self._apart += 1
        if len(stored) == 1 and number == RAW_DATA:
            return self._range(body, stop)
        runs: list[list[int]] = []
        for _, _, start, _, end in stored:
            if runs and runs[-1][1] == start:
                runs[-1][1] = end
            else:
                runs.append([start, end])
        plain = len(stored) == 1 and wire_type == DELIMITED and is_plain(number, dtype)
        raw = self._range(body, stop) if plain else None
        encoded = [self._range(start, end) for start, end in runs]
        return TypedData(dtype, number, encoded, raw, filled_fields(stored))

    def _range(self, start: int, stop: int) -> Data:
        if self._source is None or stop - start <= SMALL_DATA:
            return self._buffer[start:stop]
        return Span(self._source, start, stop - start)

    def _outline(self, message: type, record: Record, start: int, end: int) -> bytes:
        """The message's own bytes, with an empty field in the place of each child and weight."""
        holds_data = isinstance(record, Tensor) and not record.is_external
        buffer, children = self._buffer, _child_tags(message, holds_data)
        parts = []
        for number, wire_type, at, body, stop in scan(buffer, start, end):
            if number << 3 | wire_type not in children:
                parts.append(buffer[at:stop])
            elif wire_type == DELIMITED:
                parts.append(with_length(buffer[at:body], 0))
        return b"".join(parts)


@cache
def _child_tags(message: type, holds_data: bool) -> set[int]:
    return {
        tag
        for tag, known in BY_TAG[message].items()
        if (holds_data if known.kind is DATA else not isinstance(known.kind, Scalar))
    }
