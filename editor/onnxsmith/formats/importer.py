"""What a reader of another framework's files provides, and what opening a file gives."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.extensions import blaming
from onnxsmith.formats.disk import Stamps
from onnxsmith.formats.onnx.text import Form
from onnxsmith.model import Model

HEAD_SIZE = 64 << 10
NO_WEIGHTS = "weights-not-imported"  # stands for the data file of a model imported without them


@dataclass(frozen=True)
class OpenOptions:
    """The flags are the terms that a `NeedsConsent` error can ask for."""

    opset: int | None = None  # for imported models
    placeholders: bool = False  # import unsupported operators as marked nodes
    without_weights: bool = False  # import the structure alone
    trust_external: bool = False  # read external data outside the model's folder


@dataclass(frozen=True)
class Opened:
    model: Model
    path: Path  # the file that was read, also when its folder was named
    form: Form | None = None  # None if imported: such a model is never saved onto its source
    notes: tuple[str, ...] = ()
    stamps: Stamps = field(default_factory=dict)  # of its files, from before they were read


@dataclass(frozen=True)
class Importer:
    name: str
    # Whether a file, given with its first `HEAD_SIZE` bytes, belongs to this format.
    recognizes: Callable[[Path, bytes], bool]
    read: Callable[[Path, OpenOptions], Opened]
    # Whether a recognized file is the one to open for a folder, and not a companion of it.
    is_main: Callable[[Path], bool] = lambda path: True


def read_head(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise Error("It is not a regular file.")
    with path.open("rb") as file:
        return file.read(HEAD_SIZE)


def read_whole(path: Path, most_bytes: int) -> bytes:
    read_head(path)  # refuses what is not a regular file
    if path.stat().st_size > most_bytes:
        raise Error(f"{path.name} is larger than the limit of {most_bytes >> 20:,} MiB.")
    return path.read_bytes()


def read_json_bytes(path: Path, most_bytes: int, most_values: int) -> bytes:
    """Values are counted before any is built: three bytes of JSON can take seventy in memory."""
    data = read_whole(path, most_bytes)
    if sum(map(data.count, b",[{")) > most_values:
        raise Error(f"{path.name} holds more than the limit of {most_values:,} values.")
    return data


def guarded(name: str, importer: Importer) -> Importer:
    """A plug-in's importer, whose bugs cannot keep other files from opening."""

    def recognizes(path: Path, head: bytes) -> bool:
        try:
            return importer.recognizes(path, head)
        except Exception:
            return False

    def read(path: Path, options: OpenOptions) -> Opened:
        with blaming(name):
            opened = importer.read(path, options)
            if not isinstance(opened, Opened) or not isinstance(opened.model, Model):
                raise TypeError("an importer returns Opened(model, path)")
        return replace(opened, form=None)  # or Save would write ONNX onto the source

    return replace(
        importer, recognizes=recognizes, read=read, is_main=blaming(name)(importer.is_main)
    )


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig"


def head_text(head: bytes) -> str:
    """The start of a file as text, for recognizing it."""
    return head.decode(_encoding(head), "replace")


def text_of(data: bytes) -> str:
    """A text file as editors save it: UTF-8 or UTF-16, with any line ends."""
    try:
        return data.decode(_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Error(f"Line {line} is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
