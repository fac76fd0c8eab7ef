"""Tensors: what they are, and reading and replacing their values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from onnxsmith.errors import Error
from onnxsmith.model.dtypes import (
    Array,
    DType,
    bit_width,
    dtype_name,
    dtype_of,
    numpy_dtype,
    pack_bits,
    unpack_bits,
)
from onnxsmith.model.record import Entry, Record, lookup
from onnxsmith.model.storage import Data, Unavailable, read_range, same_content, store
from onnxsmith.model.text import decode_text, encode_text
from onnxsmith.progress import checkpoint

EXTERNAL = 1
BLOCK_ELEMENTS = 1 << 21
_FEW_ELEMENTS = 1024  # at any width, these stay on the heap


@dataclass(frozen=True, slots=True)
class Tensor(Record):
    name: str = ""
    dtype: int = DType.UNDEFINED
    dims: tuple[int, ...] = ()
    data: Data | None = None  # little-endian and packed, wherever the file keeps it
    strings: tuple[bytes, ...] = ()
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    # How the file stored it. Saving works these out again from `data`.
    data_location: int = 0
    external_data: tuple[Entry, ...] = ()

    @staticmethod
    def of(values: ArrayLike, name: str = "", dtype: int | None = None) -> Tensor:
        array = np.asarray(values, None if dtype is None else numpy_dtype(dtype))
        if array.size <= _FEW_ELEMENTS and bit_width(code := dtype_of(array.dtype)) >= 8:
            return Tensor(name, code, array.shape, np.asarray(array, numpy_dtype(code)).tobytes())
        return Tensor(name).with_array(array)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.dims)

    @property
    def nbytes(self) -> int:
        """The bytes that its type and dimensions call for."""
        if self.dtype == DType.STRING:
            return sum(map(len, self.strings))
        return -(-self.size * bit_width(self.dtype) // 8)

    @property
    def is_external(self) -> bool:
        return self.data_location == EXTERNAL

    @property
    def location(self) -> str:
        return lookup(self.external_data, "location") or ""

    def fault(self) -> str | None:
        """Why the values cannot be read, if they cannot."""
        data, bits = self.data, bit_width(self.dtype)
        if data and len(data) * 8 == math.prod(self.dims) * bits and min(self.dims or [1]) > 0:
            return None
        who = f"Tensor “{self.name}”" if self.name else "The tensor"
        if isinstance(self.data, Unavailable):
            return self.data.message
        if any(dim < 0 for dim in self.dims):
            return f"{who} has a negative dimension: {list(self.dims)}."
        if self.dtype == DType.STRING:
            held, needed, unit = len(self.strings), self.size, "strings"
        elif not bits:
            return f"{who} has the element type {dtype_name(self.dtype)}, which cannot be read."
        else:
            held, needed, unit = 0 if data is None else len(data), self.nbytes, "bytes"
        if held != needed:
            return (
                f"{who} holds {held:,} {unit} but needs {needed:,} "
                f"for {dtype_name(self.dtype)} {list(self.dims)}."
            )
        return None

    def flat(self, start: int = 0, stop: int | None = None) -> Array:
        """A read-only range of the elements in row-major order. Only that range is read."""
        if fault := self.fault():
            raise Error(fault)
        stop = self.size if stop is None else min(stop, self.size)
        start = min(start, stop)
        if self.dtype == DType.STRING:
            return np.array([decode_text(text) for text in self.strings[start:stop]], object)
        bits, dtype = bit_width(self.dtype), numpy_dtype(self.dtype)
        data = b"" if self.data is None else self.data
        if bits >= 8:
            return np.frombuffer(read_range(data, start * bits // 8, stop * bits // 8), dtype)
        first = start - start % 4  # four elements of any width fill whole bytes
        codes = unpack_bits(read_range(data, first * bits // 8, -(-stop * bits // 8)), bits)
        return codes[start - first : stop - first].view(dtype)

    def position(self, index: Sequence[int]) -> int:
        """An element's place in row-major order. A negative number counts from its axis's end."""
        position, axes = 0, list(zip(index, self.dims, strict=False))
        if len(index) != len(self.dims) or not all(-size <= at < size for at, size in axes):
            raise Error(f"The shape {list(self.dims)} has no element {list(index)}.")
        for place, size in axes:
            position = position * size + place % size
        return position

    def array(self) -> Array:
        """All the values, read-only. For a tensor that may be huge, use `blocks`."""
        return self.flat().reshape(self.dims)

    def blocks(self) -> Iterator[Array]:
        """The values as flat pieces of bounded size."""
        for start in range(0, max(self.size, 1), BLOCK_ELEMENTS):
            checkpoint()
            yield self.flat(start, start + BLOCK_ELEMENTS)

    def with_array(self, array: Array) -> Tensor:
        """The same tensor with the values, type and dimensions of `array`."""
        return self.with_blocks([array], dtype_of(array.dtype), array.shape)

    def with_blocks(
        self, pieces: Iterable[Array], dtype: int | None = None, dims: Iterable[int] | None = None
    ) -> Tensor:
        """The same tensor with new values, which never have to be in memory all at once.

        For types narrower than a byte, each piece but the last holds a multiple of 4 elements.
        """
        dtype = self.dtype if dtype is None else dtype
        result = replace(self, dtype=dtype, dims=self.dims if dims is None else tuple(dims))
        if dtype == DType.STRING:
            strings = tuple(_string(item) for piece in pieces for item in piece.flat)
            result = replace(result, data=None, strings=strings).inlined()
        else:
            result = replace(result, data=store(_raw(p, dtype) for p in pieces), strings=())
        if fault := result.fault():
            raise Error(fault)
        return result

    def inlined(self) -> Tensor:
        """The same values, to be saved inside the model file."""
        return replace(self, data_location=0, external_data=()) if self.is_external else self


def same_values(a: Tensor, b: Tensor) -> bool:
    """Bit for bit. False if either cannot be read."""
    if (a.dtype, a.dims, a.strings) != (b.dtype, b.dims, b.strings) or a.fault() or b.fault():
        return False
    return same_content(a.data or b"", b.data or b"")


def _string(item: object) -> bytes:
    return bytes(item) if isinstance(item, bytes) else encode_text(str(item))


def _raw(array: Array, dtype: int) -> bytes | memoryview:
    codes = np.ascontiguousarray(array, numpy_dtype(dtype)).reshape(-1).view(np.uint8)
    bits = bit_width(dtype)
    return pack_bits(codes, bits) if bits < 8 else codes.data


@dataclass(frozen=True, slots=True)
class SparseTensor(Record):
    values: Tensor | None = None
    indices: Tensor | None = None
    dims: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.values.name if self.values else ""

    @property
    def dtype(self) -> int:
        return self.values.dtype if self.values else DType.UNDEFINED
