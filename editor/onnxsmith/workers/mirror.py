"""A model's copy in a worker process, without its weights, kept up to date by sending differences.

Records keep their ids, so what the worker says of a node or a graph holds for the original.
"""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import chain, count
from operator import attrgetter
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.model import Chunked, Graph, Model, Tensor
from onnxsmith.model.record import Record
from onnxsmith.progress import checkpoint
from onnxsmith.workers.skeleton import Omitted, for_checking

_new_key = count().__next__


class OutOfStep(Error):
    """The worker lacks what an update builds on, because it has been started again."""


@dataclass(frozen=True)
class Update:
    model: bytes
    pieces: dict[int, bytes]  # the new stretches of the model's lists, each after those inside it
    gone: list[int]
    is_whole: bool


@dataclass(frozen=True, slots=True)
class _Piece:
    key: int
    items: tuple[object, ...]  # held, so that its id stays its own
    inner: list["_Piece"]


class Sender:
    """The original's side. After an update that may not have arrived, call `reset`."""

    def __init__(self) -> None:
        self._sent: dict[int, _Piece] = {}

    def reset(self) -> None:
        self._sent = {}

    def update(self, model: Model) -> Update:
        before, pieces = self._sent, {}
        now: dict[int, _Piece] = {}

        def keep(piece: _Piece) -> None:
            now[id(piece.items)] = piece
            for inner in piece.inner:
                keep(inner)

        def pack(thing: object, inner: list[_Piece]) -> bytes:
            def refer(items: tuple[object, ...]) -> int:
                piece = now.get(id(items)) or before.get(id(items))
                if piece is None:
                    checkpoint()
                    piece = _Piece(_new_key(), items, [])
                    pieces[piece.key] = pack(items, piece.inner)
                keep(piece)
                inner.append(piece)
                return piece.key

            stream = io.BytesIO()
            _Packer(stream, refer).dump(thing)
            return stream.getvalue()

        packed = pack(model, [])
        self._sent = now
        gone = [piece.key for identity, piece in before.items() if identity not in now]
        return Update(packed, pieces, gone, not before)


class Receiver:
    """The worker's side."""

    def __init__(self) -> None:
        self._pieces: dict[int, tuple[object, ...]] = {}

    def apply(self, update: Update) -> Model:
        if update.is_whole:
            self._pieces.clear()
        elif not self._pieces:
            raise OutOfStep("The worker no longer holds the model.")
        for key in update.gone:
            self._pieces.pop(key, None)
        for key, packed in update.pieces.items():
            self._pieces[key] = self._unpack(packed)
        model: Model = self._unpack(update.model)
        return model

    def _unpack(self, packed: bytes) -> Any:
        return _Unpacker(io.BytesIO(packed), self._pieces).load()


class _Packer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, refer: Callable[[tuple[object, ...]], int]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._refer = refer

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Record):
            if isinstance(thing, Tensor):
                thing = for_checking(thing)
            kind: type = type(thing)
            # A graph's own bytes say only where its fields stood, and slow its encoding.
            origin = b"" if kind is Graph and not thing.pristine else thing.origin
            return _record, (kind, _getter(kind)(thing), origin, thing.pristine)
        if isinstance(thing, Chunked):
            return _joined, tuple(map(self._refer, thing.pieces()))
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, pieces: dict[int, tuple[object, ...]]) -> None:
        super().__init__(stream)
        self._pieces = pieces

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _joined.__name__):
            return lambda *keys: Chunked(chain.from_iterable(map(self._pieces.__getitem__, keys)))
        return super().find_class(module, name)


def _joined(*keys: int) -> None:
    """Marks a list in a pickle. `_Unpacker` puts the real thing in its place."""
    raise NotImplementedError


@cache
def _getter(kind: type[Record]) -> Callable[[Record], tuple[object, ...]]:
    names = [each.name for each in fields(kind) if each.init and not each.kw_only]
    return attrgetter(*names) if len(names) > 1 else lambda record: (getattr(record, names[0]),)


def _record(kind: type[Record], values: tuple[Any, ...], origin: bytes, pristine: bool) -> Record:
    record = kind(*values, origin=origin)
    if isinstance(record, Tensor) and isinstance(record.data, Omitted):
        # Encoded once here, and not for onnx's checker after each edit.
        record, pristine = replace(record, origin=serialize(record)), True
    if pristine:
        object.__setattr__(record, "pristine", True)
    return record
