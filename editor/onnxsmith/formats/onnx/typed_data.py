"""Tensor values that a file keeps in `float_data`, `int32_data` and their kin."""

from collections.abc import Iterable, Iterator

import numpy as np

from onnxsmith.formats.onnx.messages import DATA_LOCATION, RAW_DATA
from onnxsmith.formats.onnx.wire import Occurrence, scan
from onnxsmith.model.dtypes import Array, DType, bit_width, pack_bits
from onnxsmith.model.storage import BLOCK, Blob, Data, read_range, store
from onnxsmith.model.tensor import EXTERNAL, Tensor

_FIELD_OF: dict[int, int] = {
    DType.FLOAT: 4,
    DType.COMPLEX64: 4,
    DType.INT64: 7,
    DType.DOUBLE: 10,
    DType.COMPLEX128: 10,
    DType.UINT32: 11,
    DType.UINT64: 11,
}
_INT32_DATA = 5
_FIXED_WIDTH = (4, 10, RAW_DATA)
_FIELD_NAMES = {
    4: "float_data",
    _INT32_DATA: "int32_data",
    7: "int64_data",
    RAW_DATA: "raw_data",
    10: "double_data",
    11: "uint64_data",
}


def filled_fields(found: Iterable[Occurrence]) -> tuple[str, ...]:
    """The names of the data fields among these that are not empty."""
    numbers = {number for number, _, _, body, stop in found if stop > body}
    return tuple(name for number, name in _FIELD_NAMES.items() if number in numbers)


def value_fields(tensor: Tensor) -> tuple[str, ...]:
    """Each place in which the tensor would be saved with values. ONNX allows one."""
    strings = ("string_data",) * bool(tensor.strings)
    if tensor.is_external:
        origin = tensor.origin
        found = list(scan(origin, 0, len(origin)))
        places = [
            origin[body:stop] for number, _, _, body, stop in found if number == DATA_LOCATION
        ]
        inline = filled_fields(found) if places[-1:] == [bytes([EXTERNAL])] else ()
        return (*inline, *strings, "external data")
    if isinstance(tensor.data, TypedData):
        return (*tensor.data.filled, *strings)
    return ("raw_data", *strings) if isinstance(tensor.data, Blob) or tensor.data else strings


def data_field(dtype: int) -> int:
    return _FIELD_OF.get(dtype, _INT32_DATA)


def is_plain(number: int, dtype: int) -> bool:
    """Whether the field's packed content is the same bytes as `raw_data` would be."""
    return number == data_field(dtype) and number in _FIXED_WIDTH


class TypedData(Blob):
    """Reads as raw data, and is written back as the very fields that it came from."""

    __slots__ = ("_raw", "dtype", "fields", "filled", "number")

    def __init__(
        self, dtype: int, number: int, fields: list[Data], raw: Data | None, filled: tuple[str, ...]
    ) -> None:
        self.dtype = dtype
        self.number = number  # of the first field
        self.fields = fields
        self.filled = filled
        self._raw = raw

    def _decoded(self) -> Data:
        if self._raw is None:
            self._raw = store(self._decode())
        return self._raw

    def _decode(self) -> Iterator[bytes]:
        encoded = b"".join(map(read_range, self.fields))
        found: dict[int, list[bytes]] = {}
        for number, _, _, body, stop in scan(encoded, 0, len(encoded)):
            found.setdefault(number, []).append(encoded[body:stop])
        number, bits = data_field(self.dtype), bit_width(self.dtype)
        content = b"".join(found.get(number, ()))
        if RAW_DATA in found:
            yield found[RAW_DATA][-1]
        elif number in _FIXED_WIDTH:
            yield content
        elif bits == 6:  # one element in each entry; narrower types are packed a byte to an entry
            codes = [numbers.astype(np.uint8) for numbers in _varints(content)]
            yield pack_bits(np.concatenate([np.zeros(0, np.uint8), *codes]), bits)
        else:
            for numbers in _varints(content):
                yield numbers.astype(f"<u{max(bits // 8, 1)}").tobytes()

    def __len__(self) -> int:
        return len(self._decoded())

    def read(self, start: int, stop: int) -> bytes:
        return read_range(self._decoded(), start, stop)


def _varints(content: bytes) -> Iterator[Array]:
    encoded = np.frombuffer(content, np.uint8)
    while len(ends := np.flatnonzero(encoded[: BLOCK // 8] < 0x80) + 1):
        piece, encoded = encoded[: ends[-1]], encoded[ends[-1] :]
        starts = np.concatenate([[0], ends[:-1]])
        shifts = (np.arange(len(piece)) - np.repeat(starts, ends - starts)) * 7
        parts = (piece & 0x7F).astype(np.uint64) << np.minimum(shifts, 63).astype(np.uint64)
        yield np.bitwise_or.reduceat(parts, starts)
