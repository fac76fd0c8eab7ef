"""ONNX's element types. Records hold the plain code, since a newer file may use unknown ones."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onnxsmith.errors import Error

Array = NDArray[Any]


class DType(IntEnum):
    UNDEFINED = 0
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    FLOAT8E4M3FNUZ = 18
    FLOAT8E5M2 = 19
    FLOAT8E5M2FNUZ = 20
    UINT4 = 21
    INT4 = 22
    FLOAT4E2M1 = 23
    FLOAT8E8M0 = 24
    UINT2 = 25
    INT2 = 26
    FLOAT6E2M3 = 27
    FLOAT6E3M2 = 28


# NumPy's name (ml_dtypes' from bfloat16 on) and the bits that an element takes in a file.
_FACTS: dict[int, tuple[str, int]] = {
    DType.FLOAT: ("float32", 32),
    DType.UINT8: ("uint8", 8),
    DType.INT8: ("int8", 8),
    DType.UINT16: ("uint16", 16),
    DType.INT16: ("int16", 16),
    DType.INT32: ("int32", 32),
    DType.INT64: ("int64", 64),
    DType.STRING: ("object", 0),
    DType.BOOL: ("bool", 8),
    DType.FLOAT16: ("float16", 16),
    DType.DOUBLE: ("float64", 64),
    DType.UINT32: ("uint32", 32),
    DType.UINT64: ("uint64", 64),
    DType.COMPLEX64: ("complex64", 64),
    DType.COMPLEX128: ("complex128", 128),
    DType.BFLOAT16: ("bfloat16", 16),
    DType.FLOAT8E4M3FN: ("float8_e4m3fn", 8),
    DType.FLOAT8E4M3FNUZ: ("float8_e4m3fnuz", 8),
    DType.FLOAT8E5M2: ("float8_e5m2", 8),
    DType.FLOAT8E5M2FNUZ: ("float8_e5m2fnuz", 8),
    DType.UINT4: ("uint4", 4),
    DType.INT4: ("int4", 4),
    DType.FLOAT4E2M1: ("float4_e2m1fn", 4),
    DType.FLOAT8E8M0: ("float8_e8m0fnu", 8),
    DType.UINT2: ("uint2", 2),
    DType.INT2: ("int2", 2),
    DType.FLOAT6E2M3: ("float6_e2m3fn", 6),
    DType.FLOAT6E3M2: ("float6_e3m2fn", 6),
}
_NAMES: dict[int, str] = {dtype: dtype.name.lower() for dtype in DType}
_NAMES |= {DType.FLOAT: "float32", DType.DOUBLE: "float64"}
_BY_NUMPY_NAME = {name: DType(code) for code, (name, _) in _FACTS.items()}
_BY_NAME = {
    **{dtype.name.lower(): dtype for dtype in DType},
    **_BY_NUMPY_NAME,
    "half": DType.FLOAT16,
}

ALL_DTYPES = tuple(dtype for dtype in DType if dtype)
FLOATS = frozenset(dtype for dtype in ALL_DTYPES if "float" in _NAMES[dtype])
INTEGERS = frozenset(dtype for dtype in ALL_DTYPES if "int" in _NAMES[dtype])
COMPLEX_PARTS: dict[int, int] = {DType.COMPLEX64: DType.FLOAT, DType.COMPLEX128: DType.DOUBLE}


def dtype_name(code: int) -> str:
    return _NAMES.get(code) or f"dtype{code}"


def parse_dtype(text: str | int) -> DType:
    """Accepts our names, ONNX's, NumPy's, `tensor(float)` and the numeric code."""
    name = str(text).strip().lower().removeprefix("tensor(").removesuffix(")")
    if name.isdecimal() and len(name) < 10 and int(name) in _NAMES:
        return DType(int(name))
    if name in _BY_NAME:
        return _BY_NAME[name]
    raise Error(f"“{text}” is not a dtype. Use one of: {', '.join(map(dtype_name, ALL_DTYPES))}.")


def bit_width(code: int) -> int:
    """Zero for strings and unknown types."""
    return _FACTS[code][1] if code in _FACTS else 0


@cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    if code not in _FACTS:
        raise Error(f"The element type {dtype_name(code)} has no known encoding.")
    name = _FACTS[code][0]
    if code < DType.BFLOAT16:
        return np.dtype(name)
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def dtype_of(dtype: DTypeLike) -> DType:
    """The ONNX type of a NumPy one."""
    return _onnx_dtype(np.dtype(dtype))


@cache
def _onnx_dtype(found: np.dtype[Any]) -> DType:
    if found.kind in "USOT":
        return DType.STRING
    if found.name not in _BY_NUMPY_NAME:
        raise Error(f"ONNX has no element type for NumPy's {found}.")
    return _BY_NUMPY_NAME[found.name]


def pack_bits(codes: Array, bits: int) -> bytes:
    """Pack codes of 2, 4 or 6 bits as ONNX does: the first in the lowest bits."""
    group = 4 if bits == 6 else 8 // bits
    word = np.dtype("<u4" if bits == 6 else "u1")
    padded = np.zeros(-(-codes.size // group) * group, word)
    padded[: codes.size] = codes.reshape(-1) & ((1 << bits) - 1)
    words = np.zeros(padded.size // group, word)
    for place in range(group):
        words |= padded[place::group] << place * bits
    packed = words.view(np.uint8).reshape(-1, 4)[:, :3] if bits == 6 else words
    return packed.tobytes()[: -(-codes.size * bits // 8)]


def unpack_bits(data: bytes, bits: int) -> Array:
    """The reverse of `pack_bits`, with the padding left at the end."""
    words: Array = np.frombuffer(data, np.uint8)
    if bits == 6:
        triples = np.frombuffer(data + bytes(-len(data) % 3), np.uint8).reshape(-1, 3)
        words = np.pad(triples, ((0, 0), (0, 1))).view("<u4").reshape(-1)
    shifts = np.arange(0, 24 if bits == 6 else 8, bits, dtype=np.uint8)
    codes: Array = (words[:, None] >> shifts) & ((1 << bits) - 1)
    return codes.astype(np.uint8).reshape(-1)
