"""Finding each parameter in the parameter file. Its values stay there until they are needed."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.content import read_head
from onnxsmith.formats.importer import NO_WEIGHTS
from onnxsmith.formats.paddle.program import DTYPES_BY_CODE, Region
from onnxsmith.formats.unsupported_files import describe_unsupported
from onnxsmith.model import Entry, Tensor, dtype_name
from onnxsmith.model.stamps import stamp_of
from onnxsmith.model.storage import SourceFile, Span, Unavailable
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.model.types import shape_text
from onnxsmith.progress import advance

_SMALL = 256  # bytes; smaller parameters are read at once
_LONGEST_DESCRIPTION = 1024


def stored_parameters(program: Region) -> list[Tensor]:
    """The parameters that have a record, in the order of the records, as yet without data."""
    found = {}
    for op in program.walk():
        if op.kind == "builtin.parameter" and op.attributes["stored"]:
            name, declared = op.attributes["name"], op.results[0]
            dims = tuple(-1 if size is None else int(size) for size in declared.shape)
            found[name] = Tensor(name, declared.dtype, dims)
    return [found[name] for name in sorted(found)]


def without_data(expected: list[Tensor]) -> dict[str, Tensor]:
    """Each parameter as external data that is absent, so that nothing runs on made-up values."""
    return {
        each.name: Tensor(
            each.name,
            each.dtype,
            each.dims,
            Unavailable(
                "missing",
                f"“{each.name}” has no values: the Paddle model was imported without its weights.",
            ),
            data_location=EXTERNAL,
            external_data=(Entry("location", NO_WEIGHTS),),
        )
        for each in expected
    }


def read_parameters(path: Path, expected: list[Tensor], program_name: str) -> dict[str, Tensor]:
    tensors = {}
    with os_errors(f"read {path}"), path.open("rb") as file:
        head = read_head(path)
        if head and (unsupported := describe_unsupported(path, head)):
            raise Error(f"{path.name} does not hold the parameters. {unsupported}")
        source = SourceFile(path.absolute(), stamp_of(file.fileno()))
        for number, wanted in enumerate(expected):
            advance("Reading parameters", number, len(expected))
            which = f"parameter “{wanted.name}” ({number + 1} of {len(expected)})"
            try:
                found = tensors[wanted.name] = _record(file, source, wanted)
            except EOFError:
                raise Error(
                    f"{path.name} is cut short: it ends before the end of {which}."
                ) from None
            except ValueError as error:
                raise Error(
                    f"{path.name} does not belong to {program_name}: {which} {error}."
                ) from None
            if isinstance(found.data, Span):
                source.used.add((found.data.offset, found.data.length))
        if extra := source.size - file.tell():
            last = f"the last parameter, “{expected[-1].name}”"
            raise Error(
                f"{path.name} does not belong to {program_name}: {extra:,} bytes follow {last}."
            )
        source.hold()
    return tensors


def _record(file: BinaryIO, source: SourceFile, wanted: Tensor) -> Tensor:
    def take(layout: str) -> tuple[int, ...]:
        data = file.read(struct.calcsize(layout))
        if len(data) < struct.calcsize(layout):
            raise EOFError
        return struct.unpack(layout, data)

    def skip(length: int) -> None:
        if file.tell() + length > source.size:
            raise EOFError
        file.seek(length, os.SEEK_CUR)

    version, levels = take("<IQ")
    if version or levels > 16:
        raise ValueError("has no valid record")
    for _ in range(levels):
        skip(take("<Q")[0])
    version, length = take("<Ii")
    if version or not 0 < length <= _LONGEST_DESCRIPTION:
        raise ValueError("has no valid record")
    dtype, dims = _description(take(f"{length}B"))
    fits = len(dims) == len(wanted.dims) and all(
        a in (b, -1) and b >= 0 for a, b in zip(wanted.dims, dims, strict=True)
    )
    if dtype != wanted.dtype or not fits:
        raise ValueError(
            f"should be {dtype_name(wanted.dtype)}{shape_text(wanted.dims)}, "
            f"but the file holds {dtype_name(dtype)}{shape_text(dims)}"
        )
    size, offset = Tensor("", dtype, dims).nbytes, file.tell()
    if size <= _SMALL:
        return Tensor(wanted.name, dtype, dims, bytes(take(f"{size}B")))
    skip(size)
    return Tensor(wanted.name, dtype, dims, Span(source, offset, size))


def _description(data: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """A protobuf message of varints only: field 1 is the type code, field 2 each dimension."""
    numbers, number, shift = [], 0, 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(number)
            number = shift = 0
    tags, values = numbers[::2], numbers[1::2]
    if (
        shift
        or tags != [8, *[16] * (len(values) - 1)]
        or not values
        or values[0] not in DTYPES_BY_CODE
    ):
        raise ValueError("has no valid record")
    return DTYPES_BY_CODE[values[0]], tuple(values[1:])
