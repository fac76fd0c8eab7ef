"""NumPy's .npy and .npz files, read and written block by block. Pickles are never loaded."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.model import Array, DType, Tensor, dtype_of, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.model.text import byte_size, shown
from onnxsmith.progress import advance

_MOST_AXES = 32
_MOST_STRINGS = 1 << 22  # each becomes an object in memory
_MOST_ARRAYS = 100_000
# Up to this size an archive may expand by any factor, as one of zeros does.
_FREE_EXPANSION = 1 << 30
_MOST_EXPANSION = 100


def write_npy(tensor: Tensor, path: Path) -> None:
    """The types that NumPy lacks are widened, without loss, to float32, int8 or uint8."""
    with atomic_file(path) as file:
        _write(file, tensor, path.name)


def write_npz(tensors: Iterable[tuple[str, Tensor]], path: Path) -> None:
    """Unlike `numpy.savez`, it takes any name."""
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, tensor in tensors:
            with archive.open(f"{shown(name)}.npy", "w", force_zip64=True) as member:
                _write(member, tensor, path.name)


def _write(file: IO[bytes], tensor: Tensor, name: str) -> None:
    if fault := tensor.fault():
        raise Error(fault)
    dtype = numpy_dtype(tensor.dtype)
    if tensor.dtype == DType.STRING:
        dtype = np.dtype((np.str_, max([1, *map(len, tensor.flat())])))
    elif tensor.dtype >= DType.BFLOAT16:
        integer = np.uint8 if dtype.name.startswith("u") else np.int8
        dtype = np.dtype(integer if tensor.dtype in INTEGERS else np.float32)
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": tensor.dims}
    npy.write_array_header_1_0(file, header)
    for index, block in enumerate(tensor.blocks()):
        advance(f"Writing {name}", index * BLOCK_ELEMENTS, tensor.size)
        file.write(block.astype(dtype).tobytes())


def read_npy(path: Path, like: Tensor | None = None) -> Tensor:
    """The file's array, under the name and description of `like`."""
    with os_errors(f"read {path}"), path.open("rb") as file:
        return _read(file, path.name, os.fstat(file.fileno()).st_size, like or Tensor())


def read_npz(path: Path) -> dict[str, Tensor]:
    tensors = {}
    try:
        with os_errors(f"read {path}"), zipfile.ZipFile(path) as archive:
            _check_archive(archive.infolist(), path)
            for member in archive.infolist():
                with archive.open(member) as file:
                    title = f"“{member.filename}” in {path.name}"
                    name = member.filename.removesuffix(".npy")
                    tensors[name] = _read(file, title, member.file_size, Tensor(name))
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError):
        raise Error(f"{path.name} is not a .npz file, or it is damaged.") from None
    return tensors


def _check_archive(members: list[zipfile.ZipInfo], path: Path) -> None:
    if len(members) > _MOST_ARRAYS:
        raise Error(f"{path.name} holds more than the limit of {_MOST_ARRAYS:,} arrays.")
    # zipfile cannot unpack the other methods a piece at a time.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise Error(f"{path.name} is not compressed as NumPy does it. Save it with numpy.savez.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > max(_FREE_EXPANSION, _MOST_EXPANSION * path.stat().st_size):
        raise Error(
            f"{path.name} would unpack to {byte_size(unpacked)}, more than {_MOST_EXPANSION} "
            "times its size. If you trust it, save it uncompressed with numpy.savez."
        )


def _read(file: IO[bytes], name: str, length: int, like: Tensor) -> Tensor:
    if file.read(2) == b"PK":
        raise Error(f"{name} is an archive, such as .npz. Save one array with numpy.save.")
    file.seek(0)
    try:
        version = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError):
        raise Error(f"{name} is not a .npy file.") from None
    if dtype.hasobject:
        raise Error(f"{name} holds pickled objects, which are never loaded. Save plain values.")
    if dtype.kind == "V" and not dtype.names:
        # numpy.save writes bfloat16 and the like as raw bytes of no type.
        if like.dtype < DType.BFLOAT16 or max(bit_width(like.dtype) // 8, 1) != dtype.itemsize:
            raise Error(f"{name} holds raw bytes of no dtype. Save it as float32.")
        dtype = numpy_dtype(like.dtype)
    code, size = dtype_of(dtype), math.prod(shape)
    left = length - file.tell()
    if min(shape, default=0) < 0 or not dtype.itemsize or left < size * dtype.itemsize:
        raise Error(f"{name} is incomplete: it holds too little for the shape {list(shape)}.")
    # An empty array needs no bytes, however long its other axes are.
    if len(shape) > _MOST_AXES or math.prod(filter(None, shape)) * dtype.itemsize >= 1 << 60:
        raise Error(f"{name} has more than {_MOST_AXES} axes, or axes too long for any array.")
    if code == DType.STRING and size > _MOST_STRINGS:
        raise Error(f"{name} holds more than the limit of {_MOST_STRINGS:,} strings.")
    if fortran:
        whole = np.frombuffer(file.read(size * dtype.itemsize), dtype)
        return like.with_blocks([whole.reshape(shape, order="F")], code, shape)
    return like.with_blocks(_blocks(file, dtype, size, name), code, shape)


def _blocks(file: IO[bytes], dtype: np.dtype[Any], size: int, name: str) -> Iterator[Array]:
    for start in range(0, size, BLOCK_ELEMENTS):
        advance(f"Reading {name}", start, size)
        yield np.frombuffer(file.read(min(BLOCK_ELEMENTS, size - start) * dtype.itemsize), dtype)
