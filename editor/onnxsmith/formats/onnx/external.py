"""Finds the data of tensors that are stored beside the model."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from onnxsmith.errors import describe_os_error
from onnxsmith.formats.onnx.staging_names import final_location
from onnxsmith.model import Tensor
from onnxsmith.model.record import lookup
from onnxsmith.model.stamps import Stamp, stamp_of
from onnxsmith.model.storage import Data, SourceFile, Span, Unavailable

# Files that are held open outlive their deletion. A model with one per weight has too many.
_MOST_HELD = 8


def leaves_folder(location: str) -> bool:
    """Whether the location, as written, names a place outside the model's folder on any system."""
    path = PureWindowsPath(location)  # splits at either slash
    depth = 0
    for part in path.parts:
        depth += -1 if part == ".." else 1
        if depth < 0:
            return True
    return bool(path.anchor)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _cache_stores(folder: Path) -> list[Path]:
    """A download cache links `snapshots/REVISION/NAME` to a file in `blobs/`."""
    return [each.parent / "blobs" for each in folder.parents if each.name == "snapshots"]


@dataclass
class ExternalFiles:
    """The data files of one model. A file that cannot be used makes its tensors `Unavailable`."""

    folder: Path | None
    linked_folder: Path | None = None  # where the model file really is, if it is a link
    trusted: bool = False  # the user allows places outside these folders
    stamps: dict[Path, Stamp] = field(default_factory=dict)  # of each file that was looked at
    _sources: dict[str, SourceFile | Unavailable] = field(default_factory=dict)

    @staticmethod
    def beside(model_file: Path, *, trusted: bool = False) -> "ExternalFiles":
        return ExternalFiles(model_file.parent, _real(model_file).parent, trusted)

    def resolve(self, tensor: Tensor) -> Data:
        location = tensor.location
        if location not in self._sources:
            self._sources[location] = self._open(location)
        source = self._sources[location]
        if isinstance(source, Unavailable):
            return source
        texts = [lookup(tensor.external_data, key) or "0" for key in ("offset", "length")]
        if not all(text.strip().isdecimal() and len(text) < 30 for text in texts):
            return Unavailable(
                "invalid",
                f"The offset and length of “{tensor.name}” in “{location}” must be whole numbers, "
                f"not “{texts[0]}” and “{texts[1]}”.",
            )
        offset = int(texts[0])
        length = int(texts[1]) or max(tensor.nbytes, 0)
        if offset + length > source.size:
            return Unavailable(
                "truncated",
                f"“{tensor.name}” extends past the end of “{location}”: it needs "
                f"{offset + length:,} bytes and the file has {source.size:,}. Copy the file again.",
            )
        source.used.add((offset, length))
        return Span(source, offset, length)

    @property
    def are_used(self) -> bool:
        return bool(self._sources)

    @property
    def half_saved(self) -> bool:
        """Whether the model is whole, but a save stopped before its data had its proper name."""
        staged = [found for name, found in self._sources.items() if final_location(name) != name]
        return bool(staged) and all(isinstance(found, SourceFile) for found in staged)

    def _open(self, location: str) -> SourceFile | Unavailable:
        if not location or "\0" in location:
            return Unavailable("invalid", "An external tensor names no usable data file.")
        if self.folder is None:
            return Unavailable(
                "missing",
                f"The data file “{location}” cannot be found, because the model did not come "
                "from a file. Load the model by its path.",
            )
        if leaves_folder(location) and not self.trusted:
            return _outside(location, location)
        folders = [self.folder, *filter(None, [self.linked_folder])]
        try:
            path = next((f / location for f in folders if (f / location).exists()), None)
            if path is None and (meant := final_location(location)) != location:
                return Unavailable(
                    "missing",
                    f"A save of this model was interrupted, and its data file “{location}” is "
                    f"gone. “{meant}” holds the weights from before or after that save: locate "
                    "it, and check the model’s outputs.",
                )
            if path is None:
                return Unavailable(
                    "missing",
                    f"The data file “{location}” was not found in {self.folder}. "
                    "Copy it there and open the model again.",
                )
            real, self.stamps[path] = _real(path), stamp_of(path)
        except (OSError, ValueError) as error:
            reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
            return Unavailable("missing", f"The data file “{location}” cannot be read: {reason}.")
        homes = [*map(_real, folders), *_cache_stores(_real(self.folder))]
        if not self.trusted and not any(real.is_relative_to(home) for home in homes):
            return _outside(location, str(real))
        if not real.is_file():
            return Unavailable("invalid", f"The data location “{location}” is not a file.")
        source = SourceFile(real, self.stamps[path])
        if len(self._sources) < _MOST_HELD:
            with suppress(OSError):  # reading the weights will give the reason
                source.hold()
        return source


def _outside(location: str, place: str) -> Unavailable:
    leads = "is" if place == location else f"leads to {place},"
    return Unavailable(
        "outside",
        f"The data file “{location}” {leads} outside the model’s folder, so it was not read. "
        "If you trust the model, open it again and allow that (--trust-external).",
    )
