"""NumPy's .npy files, read and written block by block. Pickled content is never loaded."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.model import Array, DType, Tensor, dtype_of, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.progress import advance


def write_npy(tensor: Tensor, path: Path) -> None:
    """The types that NumPy lacks are widened, without loss, to float32, int8 or uint8."""
    if fault := tensor.fault():
        raise Error(fault)
    dtype = numpy_dtype(tensor.dtype)
    if tensor.dtype == DType.STRING:
        dtype = np.dtype((np.str_, max([1, *map(len, tensor.flat())])))
    elif tensor.dtype >= DType.BFLOAT16:
        integer = np.uint8 if dtype.name.startswith("u") else np.int8
        dtype = np.dtype(integer if tensor.dtype in INTEGERS else np.float32)
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": tensor.dims}
    with atomic_file(path) as file:
        npy.write_array_header_1_0(file, header)
        for index, block in enumerate(tensor.blocks()):
            advance(f"Writing {path.name}", index * BLOCK_ELEMENTS, tensor.size)
            file.write(block.astype(dtype).tobytes())


def read_npy(path: Path, like: Tensor | None = None) -> Tensor:
    """The file's array, under the name and description of `like`."""
    try:
        with path.open("rb") as file:
            return _read(file, path, like or Tensor())
    except OSError as error:
        raise Error(f"Cannot read {path}: {describe_os_error(error)}.") from error


def _read(file: BinaryIO, path: Path, like: Tensor) -> Tensor:
    if file.read(2) == b"PK":
        raise Error(f"{path.name} is an archive, such as .npz. Save one array with numpy.save.")
    file.seek(0)
    try:
        version = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError):
        raise Error(f"{path.name} is not a .npy file.") from None
    if dtype.hasobject:
        raise Error(
            f"{path.name} holds pickled objects, which are never loaded. Save plain values."
        )
    if dtype.kind == "V" and not dtype.names:
        # numpy.save writes bfloat16 and its kin as raw bytes of no type.
        if like.dtype < DType.BFLOAT16 or max(bit_width(like.dtype) // 8, 1) != dtype.itemsize:
            raise Error(f"{path.name} holds raw bytes of no dtype. Save it as float32.")
        dtype = numpy_dtype(like.dtype)
    code, size = dtype_of(dtype), math.prod(shape)
    left = os.fstat(file.fileno()).st_size - file.tell()
    if min(shape, default=0) < 0 or not dtype.itemsize or left < size * dtype.itemsize:
        raise Error(f"{path.name} is incomplete: it holds too little for the shape {list(shape)}.")
    if fortran:
        whole = np.frombuffer(file.read(size * dtype.itemsize), dtype)
        return like.with_blocks([whole.reshape(shape, order="F")], code, shape)
    return like.with_blocks(_blocks(file, dtype, size, path.name), code, shape)


def _blocks(file: BinaryIO, dtype: np.dtype[Any], size: int, name: str) -> Iterator[Array]:
    for start in range(0, size, BLOCK_ELEMENTS):
        advance(f"Reading {name}", start, size)
        yield np.frombuffer(file.read(min(BLOCK_ELEMENTS, size - start) * dtype.itemsize), dtype)
