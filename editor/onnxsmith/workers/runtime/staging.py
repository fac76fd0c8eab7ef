"""Puts an unsaved model where onnxruntime can load it: a small file, and its weights beside it.

The weights are copied, never lent. onnxruntime maps what it loads, which would keep Windows from
replacing the user's file and would let a change to that file alter a session unnoticed. Versions of
a model share the copies, so after an edit only new weights are written.
"""

import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.onnx.encode import encode, size_of
from onnxsmith.formats.onnx.proto import PROTOBUF_LIMIT
from onnxsmith.model import Entry, Model, Scopes, Tensor
from onnxsmith.model.rewrite import map_tensors
from onnxsmith.model.storage import Blob, blocks
from onnxsmith.model.tensor import EXTERNAL
from onnxsmith.progress import advance
from onnxsmith.workers.scratch import scratch_folder

_INLINE = 4096  # bytes; shape inference reads small tensors, and cannot if they are external
_ALIGNMENT = 64
_numbers = count(1)
_lock = threading.Lock()


class _File:
    """A temporary file that goes with the last reference to it."""

    def __init__(self, suffix: str) -> None:
        self.path = scratch_folder() / f"{next(_numbers)}{suffix}"
        self.path.parent.mkdir(mode=0o700, exist_ok=True)  # a cleaner may have swept it
        weakref.finalize(self, _remove, self.path)


class _Pack(_File):
    def __init__(self, weights: Iterable[Blob]) -> None:
        super().__init__(".data")
        self._weights = list(weights)  # held, so that their ids stay theirs
        self.offsets: dict[int, int] = {}
        total = sum(map(len, self._weights))
        with self.path.open("wb") as file:
            for weight in self._weights:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                self.offsets[id(weight)] = file.tell()
                for block in blocks(weight):
                    advance("Preparing the weights", file.tell(), total)
                    file.write(block)


_packs: weakref.WeakValueDictionary[int, _Pack] = weakref.WeakValueDictionary()


class Staged(_File):
    """A model on disk, for as long as this object lives."""

    def __init__(self, model: Model) -> None:
        super().__init__(".onnx")
        model = replace(model, training_info=())
        large = _large_tensors(model)
        self._packs = _packed(large.values())

        def placed(tensor: Tensor) -> Tensor:
            if id(tensor) not in large:
                return tensor.inlined()
            weight = large[id(tensor)]
            pack = self._packs[id(weight)]
            where = (
                Entry("location", pack.path.name),
                Entry("offset", str(pack.offsets[id(weight)])),
                Entry("length", str(len(weight))),
            )
            return Tensor(
                tensor.name, tensor.dtype, tensor.dims, data_location=EXTERNAL, external_data=where
            )

        pieces = encode(map_tensors(model, placed))
        if size_of(pieces) > PROTOBUF_LIMIT:
            raise Error("Even without its initializers the model is past protobuf’s 2 GB.")
        with self.path.open("wb") as file:
            for piece in pieces:
                file.writelines(blocks(piece))


def stage(model: Model) -> Staged:
    try:
        with _lock:
            return Staged(model)
    except OSError as error:
        raise Error(
            f"Cannot prepare the run in the temporary folder {tempfile.gettempdir()}: "
            f"{describe_os_error(error)}. Free some space, or set TMPDIR to another folder."
        ) from error


def _large_tensors(model: Model) -> dict[int, Blob]:
    """By the tensor's id. onnxruntime takes only initializers and Constants as external data."""
    large = {}
    for scope in Scopes(model):
        constants = (node for node in scope.graph.nodes if node.is_op("Constant"))
        values = (each.t for node in constants for each in node.attributes if each.t is not None)
        for tensor in (*scope.graph.initializers, *values):
            if fault := tensor.fault():
                raise Error(fault)
            if isinstance(tensor.data, Blob) and len(tensor.data) > _INLINE:
                large[id(tensor)] = tensor.data
    return large


def _packed(weights: Iterable[Blob]) -> dict[int, _Pack]:
    wanted = {id(weight): weight for weight in weights}
    found = {key: pack for key in wanted if (pack := _packs.get(key))}
    gone = {pack for pack in set(found.values()) if not pack.path.exists()}
    found = {key: pack for key, pack in found.items() if pack not in gone}
    if missing := [weight for key, weight in wanted.items() if key not in found]:
        pack = _Pack(missing)
        found.update(dict.fromkeys(pack.offsets, pack))
        _packs.update(found)
    return found


def _remove(path: Path) -> None:
    with suppress(OSError):  # still mapped, on Windows: it goes with the folder
        path.unlink()
