"""An immutable list that shares its unchanged parts, and lookup tables that follow its changes."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import is_
from typing import Any, Generic, TypeVar, overload

T = TypeVar("T")
D = TypeVar("D")
K = TypeVar("K", bound=Hashable)

CHUNK_SIZE = 256
_MOST_PATCHES = 1024  # past this, copying a table's patches costs more than merging them
_MOST_SEARCHED = 256  # new items; past this, numbering all items costs less than finding each


class _Chunk(Generic[T]):
    __slots__ = ("_offsets", "items")

    def __init__(self, items: tuple[T, ...]) -> None:
        self.items = items
        self._offsets: dict[int, int] | None = None

    @property
    def offsets(self) -> dict[int, int]:
        if self._offsets is None:
            self._offsets = {id(item): offset for offset, item in enumerate(self.items)}
        return self._offsets

    def retire(self) -> None:
        """From now on only the history holds it, and its offsets are ten times its size."""
        self._offsets = None


def _cut(items: Sequence[T]) -> list[_Chunk[T]]:
    if len(items) <= CHUNK_SIZE * 3 // 2:  # slack, so that one insertion does not split a chunk
        return [_Chunk(tuple(items))] if items else []
    return [_Chunk(tuple(items[at : at + CHUNK_SIZE])) for at in range(0, len(items), CHUNK_SIZE)]


class Chunked(Sequence[T]):
    """A sequence whose edited copies cost a few kilobytes, however long it is.

    Items are told apart by identity, not by equality.
    """

    __slots__ = ("_chunks", "_length", "_tables")

    def __init__(self, items: Iterable[T] = ()) -> None:
        listed = tuple(items)
        self._chunks = tuple(_cut(listed))
        self._length = len(listed)
        # Shared by all versions of one list, so that a long history holds two tables, not many.
        self._tables: dict[object, tuple[Any, ...]] = {}

    def _derive(self, chunks: Iterable[_Chunk[T]]) -> Chunked[T]:
        derived: Chunked[T] = Chunked.__new__(Chunked)
        derived._chunks = tuple(chunks)
        if derived._chunks == self._chunks:
            return self
        derived._length = sum(len(chunk.items) for chunk in derived._chunks)
        derived._tables = self._tables if self._length else {}  # empty lists are shared defaults
        return derived

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable([chunk.items for chunk in self._chunks])

    def __reversed__(self) -> Iterator[T]:
        return chain.from_iterable([reversed(chunk.items) for chunk in reversed(self._chunks)])

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return tuple(self)[index]
        number, offset = self._locate(index + self._length if index < 0 else index)
        return self._chunks[number].items[offset]

    def _locate(self, index: int) -> tuple[int, int]:
        for number, chunk in enumerate(self._chunks):
            if 0 <= index < len(chunk.items):
                return number, index
            index -= len(chunk.items)
        raise IndexError("index out of range")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Chunked):
            return NotImplemented
        if self._length != other._length:
            return False
        return all(old == new for old, new in self._gaps(other))

    def __hash__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[object, ...]:
        return Chunked, (tuple(self),)  # its tables know items by their address

    def __repr__(self) -> str:
        return f"Chunked({list(self)!r})" if self._length <= 8 else f"<{self._length} items>"

    def pieces(self) -> list[tuple[T, ...]]:
        """The items in stretches. Versions of one list share those that no edit touched."""
        return [chunk.items for chunk in self._chunks]

    def with_pieces(self, pieces: Iterable[tuple[T, ...]]) -> Chunked[T]:
        """Another version of this list, which shares those of the `pieces` that are its own."""
        own = {id(chunk.items): chunk for chunk in self._chunks}
        return self._derive([own.get(id(piece)) or _Chunk(piece) for piece in pieces])

    def position(self, item: T) -> int:
        """Where this very object stands."""
        start, key = 0, id(item)
        for chunk in self._chunks:
            offset = chunk.offsets.get(key)
            if offset is not None:
                return start + offset
            start += len(chunk.items)
        raise ValueError("the item is not in the list")

    def inserted(self, index: int, items: Iterable[T]) -> Chunked[T]:
        added = tuple(items)
        if not added:
            return self
        if not self._chunks:
            return self._derive(_cut(added))
        if index >= self._length:
            number, offset = len(self._chunks) - 1, len(self._chunks[-1].items)
        else:
            number, offset = self._locate(index)
        old = self._chunks[number].items
        self._chunks[number].retire()
        middle = _cut(old[:offset] + added + old[offset:])
        return self._derive((*self._chunks[:number], *middle, *self._chunks[number + 1 :]))

    def appended(self, *items: T) -> Chunked[T]:
        return self.inserted(self._length, items)

    def spliced(self, replacements: Iterable[tuple[T, Iterable[T]]]) -> Chunked[T]:
        """Put any number of new items in the place of each old one."""
        pending = {id(old): tuple(new) for old, new in replacements}
        keys, is_few = pending.keys(), len(pending) < len(self._chunks)

        def rewrite(chunk: _Chunk[T]) -> list[_Chunk[T]]:
            if is_few and keys.isdisjoint(chunk.offsets.keys()):
                return [chunk]
            items = [new for item in chunk.items for new in pending.get(id(item), (item,))]
            return _reuse(chunk, items)

        return self._derive(chain.from_iterable(map(rewrite, self._chunks)))

    def mapped(self, function: Callable[[T], T | None]) -> Chunked[T]:
        """Each item through `function`; None drops it. Returns self if nothing changed."""
        return self._derive(
            chain.from_iterable(
                _reuse(chunk, [new for new in map(function, chunk.items) if new is not None])
                for chunk in self._chunks
            )
        )

    def updated(self, items: Iterable[T]) -> Chunked[T]:
        """A list of `items` that shares with this one every chunk that it can."""
        listed = tuple(items)
        by_first = {id(chunk.items[0]): chunk for chunk in self._chunks}
        chunks: list[_Chunk[T]] = []
        loose = at = 0
        while at < len(listed):
            chunk = by_first.pop(id(listed[at]), None)
            if chunk is not None and _same(chunk.items, listed[at : at + len(chunk.items)]):
                chunks += [*_cut(listed[loose:at]), chunk]
                loose = at = at + len(chunk.items)
            else:
                at += 1
        return self._derive([*chunks, *_cut(listed[loose:])])

    def _gaps(self, other: Chunked[T]) -> Iterator[tuple[list[T], list[T]]]:
        """The stretches of both lists that lie between the chunks they share."""
        if self._chunks == other._chunks:
            return
        theirs = {chunk: number for number, chunk in enumerate(other._chunks)}
        old: list[T] = []
        start = 0
        for chunk in self._chunks:
            number = theirs.get(chunk, -1)
            if number < start:
                old += chunk.items
                continue
            if old or number > start:
                yield old, [item for each in other._chunks[start:number] for item in each.items]
            old, start = [], number + 1
        yield old, [item for each in other._chunks[start:] for item in each.items]

    def difference(self, other: Chunked[T]) -> tuple[list[T], list[T]]:
        """The items that left and those that came, on the way to `other`. A moved one is both."""
        left: list[T] = []
        came: list[T] = []
        for old, new in self._gaps(other):
            common = set(map(id, old)).intersection(map(id, new))
            if not _same([x for x in old if id(x) in common], [x for x in new if id(x) in common]):
                common.clear()
            left += [item for item in old if id(item) not in common]
            came += [item for item in new if id(item) not in common]
        return left, came

    def derived(self, function: Callable[[Chunked[T]], D]) -> D:
        """`function(self)`, which is remembered until another version of the list asks for it."""
        known: tuple[Any, ...] = self._tables.get(function, ())
        if not known or known[0] is not self:
            known = self._tables[function] = (self, function(self))
        return known[1]  # type: ignore[no-any-return]

    def table(self, keys: Callable[[T], Iterable[K]]) -> Table[K, T]:
        """The items by key. `keys` names the table, so pass the same function each time."""
        recent: tuple[Table[K, T], ...] = self._tables.get(keys, ())
        for table in recent:
            if table.listed is self:
                return table
        table = recent[0].following(self) if recent else Table.built(self, keys)
        self._tables[keys] = (table, *recent[:1])
        return table


def _same(a: Sequence[T], b: Sequence[T]) -> bool:
    return len(a) == len(b) and all(map(is_, a, b))


def _reuse(chunk: _Chunk[T], items: list[T]) -> list[_Chunk[T]]:
    if _same(chunk.items, items):
        return [chunk]
    chunk.retire()
    return _cut(items)


class _Many(list[T]):
    """The items of one key. Most keys have one, which is stored bare to save a list for each."""

    __slots__ = ()


class Table(Generic[K, T]):
    """The items that have each key, in list order: a shared base with a few patches over it."""

    __slots__ = ("_base", "_keys", "_patches", "listed")

    def __init__(
        self,
        listed: Chunked[T],
        keys: Callable[[T], Iterable[K]],
        base: Mapping[K, T | _Many[T]],
        patches: dict[K, Sequence[T]],
    ) -> None:
        self.listed = listed
        self._keys = keys
        self._base = base
        self._patches = patches

    @staticmethod
    def built(listed: Chunked[T], keys: Callable[[T], Iterable[K]]) -> Table[K, T]:
        base: dict[K, T | _Many[T]] = {}
        for item in listed:
            for key in keys(item):
                found = base.setdefault(key, item)
                if found is item:
                    continue
                if not isinstance(found, _Many):
                    base[key] = _Many((found, item))
                elif found[-1] is not item:
                    found.append(item)
        return Table(listed, keys, base, {})

    def following(self, listed: Chunked[T]) -> Table[K, T]:
        """The table of another version of the list, at a cost that follows the difference."""
        shared = len(set(listed._chunks).intersection(self.listed._chunks))
        if len(listed._chunks) > 4 * max(shared, 1):  # comparing them would take longer
            return Table.built(listed, self._keys)
        left, came = self.listed.difference(listed)
        if len(left) + len(came) > len(listed) // 16:
            return Table.built(listed, self._keys)
        patches = dict(self._patches)
        table = Table(listed, self._keys, self._base, patches)
        gone = set(map(id, left))
        for key in {key for item in left for key in self._keys(item)}:
            patches[key] = [item for item in table[key] if id(item) not in gone]
        positions = {id(x): at for at, x in enumerate(listed)} if len(came) > _MOST_SEARCHED else {}
        position = (lambda item: positions[id(item)]) if positions else listed.position
        for item in came:
            for key in dict.fromkeys(self._keys(item)):
                patches[key] = items = list(table[key])
                if items:
                    insort(items, item, key=position)
                else:
                    items.append(item)
        if len(patches) > _MOST_PATCHES:
            merged = {key: _Many(items) for key, items in patches.items()}
            return Table(listed, self._keys, {**self._base, **merged}, {})
        return table

    def __getitem__(self, key: K) -> Sequence[T]:
        found = self._patches.get(key)
        if found is not None:
            return found
        held = self._base.get(key)
        return () if held is None else held if type(held) is _Many else [held]  # type: ignore[list-item]

    def __contains__(self, key: K) -> bool:
        return self.first(key) is not None

    def __iter__(self) -> Iterator[K]:
        """The keys, in no fixed order."""
        return (key for key in {**self._base, **self._patches} if self[key])

    def firsts(self) -> dict[K, T]:
        """`first` for all keys, for a pass that asks it of most."""
        found: dict[K, Any] = dict(self._base)
        lists = {key: held for key, held in found.items() if type(held) is _Many} | self._patches
        for key, items in lists.items():
            found.pop(key, None)
            if items:
                found[key] = items[0]
        return found

    def first(self, key: K) -> T | None:
        found: Any = self._patches.get(key)
        if found is None:
            found = self._base.get(key)
            if type(found) is not _Many:
                return found  # type: ignore[no-any-return]
        return found[0] if found else None
