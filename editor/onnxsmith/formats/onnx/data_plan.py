"""Decides which tensors a save puts into which data file, and where."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from onnxsmith.formats.onnx.decode import SMALL_DATA
from onnxsmith.formats.onnx.external import leaves_folder
from onnxsmith.model import Tensor
from onnxsmith.model.record import lookup, with_entry
from onnxsmith.model.storage import Data, SourceFile, Span, Unavailable
from onnxsmith.model.tensor import EXTERNAL

_PAGE = 4096  # large tensors start on a page, so that runtimes can map them
_MOST_PADDING = 1 << 16  # the widest alignment in use; a wider gap is a deleted tensor


class Weights(StrEnum):
    KEEP = "keep"
    INLINE = "inline"
    EXTERNAL = "external"
    SHARE = "share"  # as KEEP, but a copy goes on using the original's unchanged data file


@dataclass
class DataFile:
    """One data file: its tensors (by their number in the model) and their offsets."""

    location: str
    tensors: dict[int, Tensor] = field(default_factory=dict)
    offsets: dict[int, int] = field(default_factory=dict)
    unchanged: SourceFile | None = None  # the file that already is exactly this

    def arrange(self) -> None:
        """Tensors stay at their offsets if all still fit there; otherwise they are packed anew."""
        declared = {n: _declared_offset(tensor) for n, tensor in self.tensors.items()}
        self.offsets = {n: offset for n, offset in declared.items() if offset is not None}
        if len(self.offsets) == len(declared):
            self.unchanged = self._only_source()
            if self.unchanged or self._fits():
                return
        self.offsets, end = {}, 0
        placed: dict[Span, int] = {}
        for number, tensor in self.tensors.items():
            data = _data(tensor)
            if isinstance(data, Span) and data in placed:  # tied weights stay tied
                self.offsets[number] = placed[data]
                continue
            alignment = _PAGE if len(data) >= 16 * _PAGE else 64
            self.offsets[number] = offset = -(-end // alignment) * alignment
            end = offset + len(data)
            if isinstance(data, Span):
                placed[data] = offset

    def _only_source(self) -> SourceFile | None:
        spans = [t.data for t in self.tensors.values() if isinstance(t.data, Span)]
        source = spans[0].source if spans else None
        if not isinstance(source, SourceFile) or len(spans) < len(self.tensors):
            return None
        in_place = all(
            span.source is source and span.offset == offset
            for span, offset in zip(spans, self.offsets.values(), strict=True)
        )
        # A file with a deleted tensor in it is written again, or that tensor would travel on.
        return source if in_place and {(s.offset, s.length) for s in spans} == source.used else None

    def _fits(self) -> bool:
        end = 0
        for offset, data in self._stretches():
            if not end <= offset <= end + _MOST_PADDING:
                return False
            end = offset + len(data)
        return True

    def _stretches(self) -> list[tuple[int, Data]]:
        distinct = dict.fromkeys((self.offsets[n], _data(t)) for n, t in self.tensors.items())
        return sorted(distinct, key=lambda stretch: (stretch[0], len(stretch[1])))

    def pieces(self) -> Iterator[Data]:
        if self.unchanged:
            yield Span(self.unchanged, 0, self.unchanged.size)
            return
        end = 0
        for offset, data in self._stretches():
            yield bytes(offset - end)
            yield data
            end = offset + len(data)

    def references(self, location: str) -> dict[int, Tensor]:
        """The tensors as the model file must describe them, if this file has that location."""
        return {n: self._reference(n, location) for n in self.tensors}

    def _reference(self, number: int, location: str) -> Tensor:
        tensor, offset = self.tensors[number], self.offsets[number]
        entries = tensor.external_data if tensor.is_external else ()
        if location != self.location or not entries:
            entries = with_entry(entries, "location", location)
        if not self.unchanged:
            entries = with_entry(entries, "checksum", None)
            alone = len(self.tensors) == 1 and tensor.is_external and not offset
            for key, value in (("offset", offset), ("length", len(_data(tensor)))):
                if not alone or lookup(entries, key) is not None:
                    entries = with_entry(entries, key, str(value))
        if tensor.is_external and entries == tensor.external_data:
            return tensor
        return replace(tensor, data_location=EXTERNAL, external_data=entries)


def _data(tensor: Tensor) -> Data:
    return b"" if tensor.data is None else tensor.data


def _declared_offset(tensor: Tensor) -> int | None:
    text = (lookup(tensor.external_data, "offset") or "0").strip()
    return int(text) if tensor.is_external and text.isdecimal() and len(text) < 30 else None


def is_absent(tensor: Tensor) -> bool:
    return tensor.is_external and (tensor.data is None or isinstance(tensor.data, Unavailable))


def plan_data_files(tensors: list[Tensor], weights: Weights, default: str) -> list[DataFile]:
    """`default` is the location for tensors that have none. Absent tensors are left out."""
    files: dict[str, DataFile] = {}
    for number, tensor in enumerate(tensors):
        if is_absent(tensor) or weights == Weights.INLINE:
            continue
        if tensor.is_external:
            location = tensor.location
        elif weights == Weights.EXTERNAL and len(_data(tensor)) >= SMALL_DATA:
            location = default
        else:
            continue
        files.setdefault(location, DataFile(location)).tensors[number] = tensor
    for file in files.values():
        file.arrange()
    return list(files.values())


def usable_location(location: str) -> str | None:
    """The location in one spelling, or None if a save must not write there."""
    if not location or "\0" in location or leaves_folder(location):
        return None
    return posixpath.normpath(location)
