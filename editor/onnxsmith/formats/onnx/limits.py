"""Counts a message's fields before it is built, so that a small file cannot take all memory."""

import re
from collections.abc import Mapping
from functools import cache

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.messages import BY_TAG, BYTES, DATA, FLOAT, TEXT, Field, Scalar
from onnxsmith.formats.onnx.wire import DELIMITED, FIXED32, FIXED64, VARINT, Buffer, scan
from onnxsmith.model import Attribute, Tensor
from onnxsmith.model.record import Record
from onnxsmith.progress import checkpoint

MAX_ENTRIES = 2_000_000  # nodes, weights and type records in one graph; likewise in any message
MAX_NUMBERS = 50_000_000  # in the lists of one attribute; a large tree ensemble has a few million
_RUN = 4096
_VALUES = {
    VARINT: rb"[\x80-\xff]{0,9}+[\x00-\x7f]",
    FIXED32: rb".{4}",
    FIXED64: rb".{8}",
    DELIMITED: b"(?:%s)" % b"|".join(rb"\x%02x.{%d}" % (n, n) for n in range(128)),
}


def check_entries(message: type[Record], buffer: Buffer, at: int, end: int, entries: int) -> None:
    by_tag, numbers, next_try = BY_TAG[message], 0, _RUN
    holds_values = message in (Attribute, Tensor)  # elsewhere a string is a name, such as an input
    fields, tags = scan(buffer, at, end), _value_tags(by_tag)
    while (field := next(fields, None)) is not None:
        number, wire_type, _, body, at = field
        known = by_tag.get(number << 3 | wire_type)
        if known is None or not isinstance(known.kind, Scalar) or not holds_values:
            entries += 1
        else:
            packed = known.kind is not DATA and wire_type != known.wire_type
            numbers += (at - body) // (4 if known.kind is FLOAT else 1) if packed else 1
            if numbers >= next_try:
                while numbers <= MAX_NUMBERS and (run := _run_of(tags).match(buffer, at, end)):
                    checkpoint()
                    numbers, at = numbers + _RUN, run.end()
                fields, next_try = scan(buffer, at, end), numbers + _RUN
        if entries > MAX_ENTRIES:
            raise Error(f"One of its graphs, nodes or lists has more than {MAX_ENTRIES:,} entries.")
        if numbers > MAX_NUMBERS:
            raise Error(f"One of its attributes or lists has more than {MAX_NUMBERS:,} values.")


def _value_tags(by_tag: Mapping[int, Field]) -> tuple[int, ...]:
    """The one-byte keys of fields that hold a single value."""
    return tuple(
        tag
        for tag, known in by_tag.items()
        if tag < 0x80 and known.kind in (tuple(Scalar) if tag & 7 != DELIMITED else (TEXT, BYTES))
    )


@cache
def _run_of(tags: tuple[int, ...]) -> re.Pattern[bytes]:
    """Unpacked values, each in a field of its own. This passes them far faster than `scan`."""
    single = b"|".join(rb"\x%02x%s" % (tag, _VALUES[tag & 7]) for tag in tags)
    return re.compile(b"(?:%s){%d}+" % (single, _RUN), re.DOTALL)
