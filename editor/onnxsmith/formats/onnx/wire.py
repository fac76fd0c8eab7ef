"""Protobuf's wire format, as far as it takes to find fields without reading them."""

from collections.abc import Iterator
from mmap import mmap

from onnxsmith.errors import Error

Buffer = bytes | mmap
VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_ONE_BYTE = [bytes([number]) for number in range(128)]

# A field's number and wire type, and where it starts, where its value starts and where it ends.
Occurrence = tuple[int, int, int, int, int]


class Malformed(Error):
    """The bytes are not a protobuf message."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(f"{reason} at byte {offset:,}")
        self.offset = offset


class Overrun(Malformed):
    """A field claims more bytes than its message has."""

    def __init__(self, offset: int, needed: int) -> None:
        super().__init__("a field runs past the end of its message", offset)
        self.needed = needed


def read_varint(buffer: Buffer, at: int, end: int) -> tuple[int, int]:
    """The unsigned number, and the position after it."""
    number = shift = 0
    while at < end:
        byte = buffer[at]
        at += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number & 0xFFFF_FFFF_FFFF_FFFF, at
        shift += 7
        if shift > 63:
            raise Malformed("a number is too long", at)
    raise Overrun(at, at + 1)


def signed(number: int) -> int:
    return number - (1 << 64) if number >> 63 else number


def varint(number: int, width: int = 1) -> bytes:
    """`width` pads the encoding, as writers do that fill in a length afterwards."""
    if 0 <= number < 128 and width == 1:
        return _ONE_BYTE[number]
    if 128 <= number < 1 << 14 and width <= 2:
        return bytes((number & 0x7F | 0x80, number >> 7))
    if not -(1 << 63) <= number < 1 << 64:
        raise Error(f"The number {number} does not fit in the 64 bits that ONNX has for it.")
    number = int(number) & 0xFFFF_FFFF_FFFF_FFFF
    encoded = bytearray()
    while number > 127 or len(encoded) < width - 1:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def key(number: int, wire_type: int) -> bytes:
    return varint(number << 3 | wire_type)


def value_bounds(buffer: Buffer, tag: int, at: int, end: int) -> tuple[int, int]:
    """Where the value that follows a field's key starts and ends."""
    wire_type = tag & 7
    if not 8 <= tag < 1 << 32:
        raise Malformed("a field has an impossible number", at)
    if wire_type == DELIMITED:
        length, at = read_varint(buffer, at, end)
        stop = at + length
    elif wire_type == VARINT:
        stop = read_varint(buffer, at, end)[1]
    elif wire_type in (FIXED32, FIXED64):
        stop = at + (4 if wire_type == FIXED32 else 8)
    else:
        raise Malformed("a field has an unknown encoding", at)
    if stop > end:
        raise Overrun(at, stop)
    return at, stop


def scan(buffer: Buffer, at: int, end: int) -> Iterator[Occurrence]:
    while at < end:
        tag = buffer[at]
        short = buffer[at + 1] if 7 < tag < 0x80 and at + 1 < end else 0x80
        if short < 0x80 and tag & 7 == DELIMITED:
            body = at + 2
            stop = body + short
            if stop > end:
                raise Overrun(body, stop)
        elif short < 0x80 and tag & 7 == VARINT:
            body, stop = at + 1, at + 2
        else:
            tag, after_key = read_varint(buffer, at, end)
            body, stop = value_bounds(buffer, tag, after_key, end)
        yield tag >> 3, tag & 7, at, body, stop
        at = stop


def with_length(header: bytes, length: int) -> bytes:
    """A field's key and length, for a new length. Padding in the old one is kept."""
    if len(header) == 2:
        return header[:1] + varint(length)
    after_key = 1 if header[0] < 0x80 else read_varint(header, 0, len(header))[1]
    width = len(header) - after_key
    return header[:after_key] + varint(length, width if width > 1 and not header[-1] else 1)
