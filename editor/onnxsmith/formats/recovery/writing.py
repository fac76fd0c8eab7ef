"""Writes one document's snapshots. Each new weight is written once, however many follow."""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from onnxsmith.errors import os_errors
from onnxsmith.formats import atomic
from onnxsmith.formats.onnx.encode import encode
from onnxsmith.formats.recovery.manifest import MANIFEST, About, Absence, File, Manifest, Stretch
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.storage import Blob, Data, SourceFile, Span, Unavailable, blocks

Copies = dict[Blob, tuple[File, int]]  # the file and offset of each weight that was copied


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._copies: Copies = {}

    def write(self, model: Model, about: About) -> None:
        """Whenever this is interrupted, the folder holds the last snapshot or this one."""
        pieces = encode(model)
        external = [tensor for tensor in all_tensors(model) if tensor.is_external]
        datas = [*pieces, *(t.data for t in external if not isinstance(t.data, Unavailable))]
        blobs = [data for data in datas if isinstance(data, Blob)]
        sources = {source for blob in blobs if (source := _source(blob))}
        in_place = {source for source in sources if source.is_at(source.path)}
        with os_errors(f"write {self.folder}"):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._copy([blob for blob in blobs if _source(blob) not in in_place])
            draft = _Draft(self._copies)
            stretches = [draft.place(piece) for piece in pieces]
            places = [draft.place_external(tensor) for tensor in external]
            graph = bytes(draft.graph)
            files = [self._new_file("graph", [graph]), *draft.files]
            folder = str(model.folder) if model.folder else None
            manifest = Manifest(about, folder, files, stretches, places, zlib.crc32(graph))
            written = self._new_file("manifest", [manifest.to_bytes()])
            atomic.put_in_place(self.folder / written.path, self.folder / MANIFEST)
            self._remove_all_but({MANIFEST, *(file.path for file in files)})

    def discard(self) -> None:
        self._copies = {}
        with suppress(OSError):
            (self.folder / MANIFEST).unlink()  # first, so that no half of a snapshot is offered
        shutil.rmtree(self.folder, ignore_errors=True)

    def _copy(self, blobs: list[Blob]) -> None:
        copies = {blob: self._copies[blob] for blob in blobs if blob in self._copies}
        if new := [blob for blob in dict.fromkeys(blobs) if blob not in copies]:
            file, offset = self._new_file("weights", new), 0
            for blob in new:
                copies[blob] = file, offset
                offset += len(blob)
        self._copies = copies

    def _new_file(self, kind: str, content: Iterable[Data]) -> File:
        path = self.folder / f"{kind}-{secrets.token_hex(4)}"
        with atomic.new_file(path, like=path) as output:
            with suppress(OSError):  # some file systems have no permissions
                path.chmod(0o600)
            for data in content:
                output.writelines(blocks(data))
            return File(path.name, output.tell())

    def _remove_all_but(self, names: set[str]) -> None:
        for name in set(os.listdir(self.folder)) - names:  # noqa: PTH208
            (self.folder / name).unlink()


def _source(blob: Blob) -> SourceFile | None:
    return blob.source if isinstance(blob, Span) and isinstance(blob.source, SourceFile) else None


class _Draft:
    """Gathers the small pieces into one file, and numbers the other files from 1."""

    def __init__(self, copies: Copies) -> None:
        self.graph = bytearray()
        self.files: list[File] = []
        self._copies = copies
        self._numbers: dict[File | SourceFile, int] = {}

    def place(self, data: Data) -> Stretch:
        if isinstance(data, bytes):
            self.graph += data
            return 0, len(self.graph) - len(data), len(data)
        if data in self._copies:
            file, offset = self._copies[data]
            return self._number(file), offset, len(data)
        assert isinstance(data, Span) and isinstance(data.source, SourceFile)
        return self._number(data.source), data.offset, data.length

    def place_external(self, tensor: Tensor) -> Stretch | Absence | None:
        if isinstance(tensor.data, Unavailable):
            return tensor.data.cause, tensor.data.message
        return None if tensor.data is None else self.place(tensor.data)

    def _number(self, source: File | SourceFile) -> int:
        if source not in self._numbers:
            file = source
            if isinstance(file, SourceFile):
                file = File(
                    str(file.path), file.size, file.stamp.modified, tuple(sorted(file.used))
                )
            self.files.append(file)
            self._numbers[source] = len(self.files)
        return self._numbers[source]
