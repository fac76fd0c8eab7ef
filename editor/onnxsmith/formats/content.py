"""Reading a file within a size limit, and decoding the text formats that protobuf parses."""

import codecs
from pathlib import Path

from onnxsmith.errors import Error

HEAD_SIZE = 64 << 10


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
