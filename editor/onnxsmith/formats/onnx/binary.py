"""Reads a binary ONNX file."""

import mmap
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.decode import Decoder
from onnxsmith.formats.onnx.external import ExternalFiles
from onnxsmith.formats.onnx.messages import BY_TAG
from onnxsmith.formats.onnx.wire import DELIMITED, Buffer, Malformed, Overrun, scan
from onnxsmith.model import Model
from onnxsmith.model.stamps import stamp_of
from onnxsmith.model.storage import OpenFile, SourceFile, new_spool_file, spool_errors
from onnxsmith.model.text import byte_size

_READ_WHOLE = 1 << 20
_GRAPH = 7
IR_VERSION_KEY = b"\x08"  # how nearly every model starts


class NotOnnx(Error):
    """The bytes are something else."""

    def __init__(self, message: str = "It is not an ONNX model.") -> None:
        super().__init__(message)


def read_binary(path: Path, files: ExternalFiles) -> Model:
    with path.open("rb") as file:
        stamp = stamp_of(file.fileno())
        if stamp.size <= _READ_WHOLE:
            return parse_binary(file.read(), files)
        source = SourceFile(Path(os.path.realpath(path)), stamp)
        source.hold()
        # Mapped only while it is scanned: truncating a mapped file would kill the process.
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return parse_binary(mapped, files, source)


def parse_spooled(content: Iterable[bytes]) -> Model:
    """A model whose weights stay in a temporary file, at their offsets in `content`."""
    with spool_errors():
        spool = new_spool_file()
        for piece in content:
            spool.append(piece)
    if not spool.size:
        raise NotOnnx
    with mmap.mmap(spool.file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return parse_binary(mapped, ExternalFiles(None), spool)


def parse_binary(
    buffer: Buffer, files: ExternalFiles, source: SourceFile | OpenFile | None = None
) -> Model:
    _require_model(buffer)
    try:
        model = Decoder(buffer, source, files.resolve).decode(Model)
    except Malformed as error:
        raise Error(f"It is a damaged ONNX file: {error}. Download or export it again.") from None
    return replace(model, folder=files.folder)


def _require_model(buffer: Buffer) -> None:
    """Look at the outermost fields, which tell a cut-short model from another kind of file."""
    tags: list[int] = []
    end = 0
    try:
        for number, wire_type, _, _, end in scan(buffer, 0, len(buffer)):  # noqa: B007
            tags.append(number << 3 | wire_type)
    except Malformed as error:
        known = BY_TAG[Model]
        if not tags or not all(tag in known for tag in tags[:3]) or buffer[:1] != IR_VERSION_KEY:
            raise NotOnnx from None
        if isinstance(error, Overrun) and (buffer[end] in known or buffer[end] > 0x80):
            raise Error(
                f"It is an incomplete ONNX file: it has {byte_size(len(buffer))} of at least "
                f"{byte_size(error.needed)}. The download or copy was cut short; fetch it again."
            ) from None
        if _GRAPH << 3 | DELIMITED not in tags:
            raise NotOnnx from None
        raise Error(f"It is a damaged ONNX file: {error}. Download or export it again.") from None
    if _GRAPH << 3 | DELIMITED not in tags:
        raise NotOnnx
