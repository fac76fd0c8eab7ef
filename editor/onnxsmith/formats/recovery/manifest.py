"""The manifest of a snapshot, as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats.json_files import InvalidJson, read_json
from onnxsmith.formats.onnx.data_plan import Weights
from onnxsmith.formats.onnx.text import Form

VERSION = 1
MANIFEST = "manifest.json"
_MOST_BYTES = 256 << 20
_MOST_VALUES = 50_000_000
T = TypeVar("T")

Stretch = tuple[int, int, int]  # the number of a file, an offset and a length
Absence = tuple[str, str]  # the cause and the message of data that was already unavailable


@dataclass(frozen=True)
class About:
    """The document around the model."""

    title: str
    path: str | None = None  # the file that it was read from or saved to
    form: Form | None = None  # None if Save must ask where to write
    weights: Weights = Weights.KEEP
    time: float = 0
    # The size and modification time of each of its files, as the document last knew them.
    seen: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class File:
    path: str  # one in the snapshot's folder has a bare name
    size: int
    modified: int | None = None  # nanoseconds; None for a file of the snapshot's own
    used: tuple[tuple[int, int], ...] = ()  # as `SourceFile.used`


@dataclass(frozen=True)
class Manifest:
    about: About
    folder: str | None  # the model's
    files: list[File]
    model: list[Stretch]
    external: list[Stretch | Absence | None]  # in the order of `all_tensors`
    checksum: int  # CRC-32 of the graph's own file, which is file 0

    def to_bytes(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}).encode()


def read_about(folder: Path) -> About:
    return read_manifest(folder).about


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        with os_errors(f"read {path}"):
            stored = read_json(path, _MOST_BYTES, _MOST_VALUES)
        if _typed(stored["version"], int) > VERSION:
            raise Error(f"{path} was written by a newer onnxsmith. Recover it with that one.")
        return _manifest(stored)
    except (InvalidJson, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, f"its manifest cannot be read ({error})") from error


def damaged(folder: Path, reason: str) -> Error:
    return Error(f"The recovery files in {folder} are damaged: {reason}.")


def _typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind) or (kind is str and "\0" in str(value)):
        raise TypeError(f"{value!r:.40} is not a {kind.__name__}")
    return value


def _optional(value: Any, kind: type[T]) -> T | None:
    return None if value is None else _typed(value, kind)


def _pair(value: Any) -> tuple[int, int]:
    first, second = value
    return _typed(first, int), _typed(second, int)


def _manifest(stored: Any) -> Manifest:
    about = stored["about"]
    files = [_file(each) for each in stored["files"]]

    def stretch(given: Any) -> Stretch:
        number, offset, length = (_typed(each, int) for each in given)
        if not 0 <= number < len(files) or not 0 <= offset <= offset + length <= files[number].size:
            raise ValueError(f"{given} lies outside its file")
        return number, offset, length

    def external(given: Any) -> Stretch | Absence | None:
        if given is not None and len(given) == 2:
            return _typed(given[0], str), _typed(given[1], str)
        return None if given is None else stretch(given)

    if not files or files[0].modified is not None:
        raise ValueError("it lists no graph")
    return Manifest(
        About(
            _typed(about["title"], str),
            _optional(about["path"], str),
            None if about["form"] is None else Form(about["form"]),
            Weights(about["weights"]),
            min(max(0.0, float(about["time"])), 2.0**33),
            {_typed(p, str): _pair(seen) for p, seen in _typed(about["seen"], dict).items()},
        ),
        _optional(stored["folder"], str),
        files,
        [stretch(each) for each in stored["model"]],
        [external(each) for each in stored["external"]],
        _typed(stored["checksum"], int),
    )


def _file(given: Any) -> File:
    used = tuple(map(_pair, given["used"]))
    file = File(
        _typed(given["path"], str),
        _typed(given["size"], int),
        _optional(given["modified"], int),
        used,
    )
    if file.modified is None and not file.path.replace("-", "").isalnum():
        raise ValueError(f"“{file.path}” is not one of its files")
    return file
