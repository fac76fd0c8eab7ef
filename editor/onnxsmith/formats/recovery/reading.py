"""Rebuilds a model from a snapshot. The result does not depend on the snapshot's folder."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.binary import parse_spooled
from onnxsmith.formats.onnx.typed_data import TypedData
from onnxsmith.formats.recovery.manifest import (
    About,
    File,
    Manifest,
    Stretch,
    damaged,
    read_manifest,
)
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import all_tensors, map_tensors
from onnxsmith.model.stamps import stamp_at
from onnxsmith.model.storage import BLOCK, Data, SourceFile, Span, Unavailable, blocks, store

_MOST_INLINE_BYTES = 1 << 36


@dataclass(frozen=True)
class Recovered:
    model: Model
    about: About
    notes: tuple[str, ...]


def recover(folder: Path) -> Recovered:
    """A weight whose file has changed since comes back without values, and a note says so."""
    manifest = read_manifest(folder)
    reader = _Reader(folder, manifest)
    try:
        model = reader.model()
    except Error as error:
        raise damaged(folder, str(error).rstrip(".")) from error
    notes = tuple(each.message for each in reader.sources if isinstance(each, Unavailable))
    return Recovered(model, manifest.about, notes)


class _Reader:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        self.sources = [_open(folder, file) for file in manifest.files]
        self._starts = [0, *accumulate(length for _, _, length in manifest.model)]

    def model(self) -> Model:
        manifest = self.manifest
        graph = self._span((0, 0, manifest.files[0].size))
        if zlib.crc32(b"".join(blocks(graph))) != manifest.checksum:
            raise Error("the graph is not what was written")
        if self._starts[-1] > _MOST_INLINE_BYTES:
            raise Error("the model would be larger than any that can be saved")
        model = parse_spooled(self._content())
        if sum(tensor.is_external for tensor in all_tensors(model)) != len(manifest.external):
            raise Error("the list of external weights does not fit the graph")
        places = iter(manifest.external)
        datas: dict[Stretch, Data] = {}  # tied weights stay tied

        def filled(tensor: Tensor) -> Tensor:
            if not tensor.is_external:
                return self._unless_lost(tensor)
            place = next(places)
            if place is None or len(place) == 2:
                return replace(tensor, data=place and Unavailable(*place))
            if place not in datas:
                own, span = manifest.files[place[0]].modified is None, self._span(place)
                datas[place] = store(blocks(span)) if own else span
            return replace(tensor, data=datas[place])

        folder = Path(manifest.folder) if manifest.folder else None
        return replace(map_tensors(model, filled), folder=folder)

    def _span(self, stretch: Stretch) -> Span | Unavailable:
        source = self.sources[stretch[0]]
        if isinstance(source, Unavailable) and self.manifest.files[stretch[0]].modified is None:
            raise Error(f"{self.manifest.files[stretch[0]].path} is missing or cut short")
        return source if isinstance(source, Unavailable) else Span(source, *stretch[1:])

    def _content(self) -> Iterator[bytes]:
        """Zeros hold the place of a lost weight until the graph has been read."""
        for stretch in self.manifest.model:
            span, length = self._span(stretch), stretch[2]
            if isinstance(span, Unavailable):
                yield from (bytes(min(BLOCK, length - at)) for at in range(0, length, BLOCK))
            else:
                yield from blocks(span)

    def _unless_lost(self, tensor: Tensor) -> Tensor:
        parts = tensor.data.fields if isinstance(tensor.data, TypedData) else [tensor.data]
        for part in parts:
            if isinstance(part, Span):
                number = self.manifest.model[bisect_right(self._starts, part.offset) - 1][0]
                if isinstance(source := self.sources[number], Unavailable):
                    return replace(tensor, data=source)
        return tensor


def _open(folder: Path, file: File) -> SourceFile | Unavailable:
    path = folder / file.path
    stamp = stamp_at(path)
    if stamp and stamp.size == file.size and file.modified in (None, stamp.modified):
        source = SourceFile(path, stamp)
        source.used.update(file.used)
        return source
    return Unavailable(
        "missing",
        f"{path} has {'changed' if stamp else 'gone'} since the editor closed, so the weights "
        "that were in it could not be recovered.",
    )
