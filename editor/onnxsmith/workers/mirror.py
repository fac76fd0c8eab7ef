"""A model's copy in a worker process, without its weights, kept up to date by sending differences.

Records keep their ids, so what the worker says of a node or a graph holds for the original. Two
versions of the copy share the graphs, chunks and items that the originals share.
"""

import io
import pickle
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import count, repeat
from operator import attrgetter
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Chunked, Function, Graph, Model, Node, Scopes, Tensor
from onnxsmith.model.record import Record, collector_paused
from onnxsmith.progress import checkpoint
from onnxsmith.workers.skeleton import for_checking

_Graphs = dict[int, Graph | Function]  # by id
_Piece = int | Sequence[int]  # the number of an old chunk, or the numbers of a new one's items

# Their values seldom repeat, and pickle is three times as fast when it does not look for that.
_UNSHARED = frozenset({"origin", "name", "inputs", "outputs", "data", "id"})
_EMPTY: Chunked[Any] = Chunked()


class OutOfStep(Error):
    """The worker lacks what an update builds on, because it has been started again."""


@dataclass(frozen=True)
class Update:
    model: bytes
    columns: list[bytes]  # what `model` refers to by number; each is freed as it is read
    gone: list[int]  # the ids of graphs and functions
    is_whole: bool

    @property
    def size(self) -> int:
        return len(self.model) + sum(map(len, self.columns))


class Sender:
    """The original's side. After an update that may not have arrived, call `reset`."""

    def __init__(self) -> None:
        self._sent: _Graphs = {}

    def reset(self) -> None:
        self._sent = {}

    @collector_paused()
    def update(self, model: Model) -> Update:
        is_whole, stream = not self._sent, io.BytesIO()
        packer = _Packer(stream, self._sent)
        packer.dump(model)
        gone = list(self._sent.keys() - Scopes(model).places.keys())
        for graph_id in gone:
            del self._sent[graph_id]
        return Update(stream.getvalue(), packer.columns, gone, is_whole)


class Receiver:
    """The worker's side."""

    def __init__(self) -> None:
        self._graphs: _Graphs = {}

    def apply(self, update: Update) -> Model:
        if not update.is_whole and not self._graphs:
            raise OutOfStep("The worker no longer holds the model.")
        model: Model = _Unpacker(update, self._graphs).load()
        for graph_id in update.gone:
            del self._graphs[graph_id]
        return model


class _Packer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, sent: _Graphs) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._sent = sent
        self.columns: list[bytes] = []
        self._attribute_lists: dict[tuple[int, ...], tuple[Attribute, ...]] = {}

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, Record):
            return NotImplemented
        if isinstance(thing, Graph | Function):
            return self._reduce_graph(thing)
        if isinstance(thing, Tensor):
            thing = for_checking(thing)
        kind: type = type(thing)
        return _record, (kind, _getter(kind)(thing), thing.origin, thing.pristine)

    def _reduce_graph(self, graph: Graph | Function) -> tuple[object, ...]:
        before = self._sent.get(graph.id)
        if before is graph:
            return _Unpacker.known, (graph.id,)
        self._sent[graph.id] = graph
        kind: type = type(graph)
        values, lists = {}, {}
        for name, value in zip(_arguments(kind), _getter(kind)(graph), strict=True):
            if isinstance(value, Chunked):
                lists[name] = self._difference(_list_of(before, name), value)
            else:
                values[name] = value
        # A graph's own bytes say only where its fields stood, and slow its encoding.
        origin = b"" if kind is Graph and not graph.pristine else graph.origin
        return _Unpacker.revised, (kind, values, lists, origin, graph.pristine)

    def _difference(self, old: Chunked[Any], new: Chunked[Any]) -> tuple[object, ...] | None:
        """Items are numbered: those of the dropped chunks, then those that are sent."""
        if old is new:
            return None
        checkpoint()
        olds, news = old.pieces(), new.pieces()
        chunks = dict(zip(map(id, olds), count()))
        dropped = sorted(chunks[each] for each in chunks.keys() - map(id, news))
        loose = [item for number in dropped for item in olds[number]]
        numbers = dict(zip(map(id, loose), count()))
        sent: list[Record] = []
        pieces: list[_Piece] = []
        for piece in news:
            start = len(loose) + len(sent)
            if id(piece) in chunks:
                pieces.append(chunks[id(piece)])
            elif not numbers:
                pieces.append(range(start, start + len(piece)))
                sent += piece
            else:
                unseen = count(start)
                pieces.append(
                    [numbers[i] if i in numbers else next(unseen) for i in map(id, piece)]
                )
                sent += [item for item in piece if id(item) not in numbers]
        return dropped, pieces, self._columns(sent) if sent else None

    def _columns(self, items: Sequence[Any]) -> tuple[type, int, dict[str, object]]:
        """Field by field, which leaves the loops over a long list to C."""
        kind = type(items[0])
        if kind is Tensor:
            items = list(map(for_checking, items))
        columns: dict[str, object] = {}
        for each in fields(kind):
            column = list(map(attrgetter(each.name), items))
            if kind is Node and each.name == "attributes":
                # Analysis recognizes repeated nodes by the identity of this tuple.
                share = self._attribute_lists.setdefault
                column = [found and share(tuple(map(id, found)), found) for found in column]
            columns[each.name] = column
            if each.name in _UNSHARED:
                columns[each.name] = len(self.columns)
                self.columns.append(_unshared(column))
        return kind, len(items), columns


class _Unpacker(pickle.Unpickler):
    def __init__(self, update: Update, graphs: _Graphs) -> None:
        super().__init__(io.BytesIO(update.model))
        self._columns, self._graphs = update.columns, graphs

    def find_class(self, module: str, name: str) -> Any:
        owner, _, method = name.partition(".")
        if (module, owner) == (__name__, _Unpacker.__name__):
            return getattr(self, method)
        return super().find_class(module, name)

    def known(self, graph_id: int) -> Graph | Function:
        return self._graphs[graph_id]

    def revised(
        self,
        kind: type[Graph | Function],
        values: dict[str, Any],
        lists: dict[str, Any],
        origin: bytes,
        pristine: bool,
    ) -> Graph | Function:
        before = self._graphs.get(values["id"])
        for name, difference in lists.items():
            old = _list_of(before, name)
            values[name] = self._patched(old, *difference) if difference else old
        graph = self._graphs[values["id"]] = kind(**values, origin=origin)
        object.__setattr__(graph, "pristine", pristine)
        return graph

    def _patched(
        self, old: Chunked[Any], dropped: list[int], pieces: list[_Piece], columns: Any
    ) -> Chunked[Any]:
        olds = old.pieces()
        items = [item for number in dropped for item in olds[number]]
        items += self._records(*columns) if columns else ()
        return old.with_pieces(
            olds[piece] if isinstance(piece, int) else tuple(map(items.__getitem__, piece))
            for piece in pieces
        )

    def _records(self, kind: type, length: int, columns: dict[str, Any]) -> list[object]:
        records: list[object] = list(map(object.__new__, repeat(kind, length)))
        for name, column in columns.items():
            values = column
            if name in _UNSHARED:
                values, self._columns[column] = pickle.loads(self._columns[column]), b""
            deque(map(getattr(kind, name).__set__, records, values), maxlen=0)
        return records


def _list_of(graph: Graph | Function | None, name: str) -> Chunked[Any]:
    found = getattr(graph, name, None)
    return found if isinstance(found, Chunked) else _EMPTY


def _unshared(column: list[object]) -> bytes:
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, pickle.HIGHEST_PROTOCOL)
    pickler.fast = True
    pickler.dump(column)
    return stream.getvalue()


@cache
def _arguments(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if each.init and not each.kw_only]


@cache
def _getter(kind: type) -> Any:
    names = _arguments(kind)
    return attrgetter(*names) if len(names) > 1 else lambda record: (getattr(record, names[0]),)


def _record(kind: type[Record], values: tuple[Any, ...], origin: bytes, pristine: bool) -> Record:
    record = kind(*values, origin=origin)
    if pristine:
        object.__setattr__(record, "pristine", True)
    return record
