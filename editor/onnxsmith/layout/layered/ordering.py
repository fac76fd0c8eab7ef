"""Crossing reduction: order the vertices of each band (a rank of the layered graph).

The graph is cut wherever a band holds one vertex. The pieces are independent, and pieces of the
same structure (the layers of a transformer) are solved once.
"""

import random
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from onnxsmith.layout.layered.layers import Layers
from onnxsmith.progress import checkpoint

Rows = list[list[int]]
Piece = tuple[tuple[tuple[int, ...], ...], ...]
"""For each band and each vertex in it, the places of its neighbours in the band above."""

_EFFORT = 24_000
"""Vertices times sweeps to spend on one piece, beyond the few sweeps that any piece gets."""


def order_layers(layers: Layers, top: Sequence[int] = (), bottom: Sequence[int] = ()) -> None:
    """`top` and `bottom`, if given, are the first and last band in an order that must stay."""
    rows = layers.rows
    if not rows:
        return
    rows[:] = _by_search(rows[::-1], layers.up, layers.rank, len(rows))
    rows[0] = list(top) or rows[0]
    rows[-1] = list(bottom) or rows[-1]
    place = [0] * len(layers.rank)
    for row in rows:
        _number(row, place)
    cuts = sorted({0, len(rows) - 1, *(rank for rank, row in enumerate(rows) if len(row) <= 1)})
    for first, last in pairwise(cuts):
        if last - first <= 2 and len(rows[first]) <= 1 and len(rows[last]) <= 1:
            continue
        piece = (
            ((),) * len(rows[first]),
            *(
                tuple([tuple([place[u] for u in layers.up[vertex]]) for vertex in row])
                for row in rows[first + 1 : last + 1]
            ),
        )
        solve = _solve_small if sum(map(len, piece)) < 3000 else _solve
        held = (bool(top) and first == 0, bool(bottom) and last == len(rows) - 1)
        for rank, places in enumerate(solve(piece, held), first):
            rows[rank] = [rows[rank][index] for index in places]


def _by_search(rows: Rows, neighbours: Rows, rank: list[int], bands: int) -> Rows:
    """Depth-first order, which draws a tree without crossings and operands from left to right."""
    result: Rows = [[] for _ in range(bands)]
    seen = [False] * len(rank)
    for row in rows:
        stack = row[::-1]
        while stack:
            vertex = stack.pop()
            if not seen[vertex]:
                seen[vertex] = True
                result[rank[vertex]].append(vertex)
                stack.extend(reversed(neighbours[vertex]))
    return result


def _solve(piece: Piece, held: tuple[bool, bool]) -> Rows:
    rows: Rows = []
    up: Rows = []
    rank: list[int] = []
    for band, vertices in enumerate(piece):
        rows.append(list(range(len(up), len(up) + len(vertices))))
        up += [[rows[band - 1][index] for index in above] for above in vertices]
        rank += [band] * len(vertices)
    down: Rows = [[] for _ in up]
    for vertex, above in enumerate(up):
        for upper in above:
            down[upper].append(vertex)

    shuffler = random.Random(0)
    sweeps = max(4, min(_EFFORT // max(len(up), 1), 96))
    free = slice(held[0], len(rows) - held[1])
    fewest, best = _improve([list(row) for row in rows], free, up, down, min(sweeps, 8))
    for attempt in range(1, sweeps // 8):
        if not fewest:
            break
        roots, neighbours = (rows, down) if attempt % 2 else (rows[::-1], up)
        if attempt > 1:
            neighbours = [shuffler.sample(n, len(n)) if len(n) > 1 else n for n in neighbours]
        start = list(rows)
        start[free] = _by_search(roots, neighbours, rank, len(rows))[free]
        count, found = _improve(start, free, up, down, 8)
        if count < fewest:
            fewest, best = count, found
    return [[vertex - old[0] for vertex in new] for old, new in zip(rows, best, strict=True)]


_solve_small = lru_cache(maxsize=256)(_solve)


def _improve(rows: Rows, free: slice, up: Rows, down: Rows, sweeps: int) -> tuple[int, Rows]:
    place = [0] * len(up)
    for row in rows:
        _number(row, place)
    fewest, best = _crossings(rows, up, place), [list(row) for row in rows]
    idle = 0
    for sweep in range(sweeps):
        if not fewest or idle == 3:
            break
        checkpoint()
        moving = rows[free][:: -1 if sweep % 2 else 1]
        for row in moving:
            _sort_by_neighbours(row, down if sweep % 2 else up, place)
        for row in reversed(moving):
            _swap_pairs(row, up, down, place, on_ties=sweep % 4 >= 2)
        count = _crossings(rows, up, place)
        idle += 1
        if count < fewest:
            fewest, best, idle = count, [list(row) for row in rows], 0
    return fewest, best


def _number(row: list[int], place: list[int]) -> None:
    for index, vertex in enumerate(row):
        place[vertex] = index


def _sort_by_neighbours(row: list[int], neighbours: Rows, place: list[int]) -> None:
    """Sort by the mean place of the neighbours. A vertex that has none keeps its place."""
    if len(row) < 2:
        return
    keyed = []
    for index, vertex in enumerate(row):
        near = neighbours[vertex]
        if len(near) == 1:
            keyed.append((float(place[near[0]]), index, vertex))
        elif near:
            keyed.append((sum([place[other] for other in near]) / len(near), index, vertex))
    for (_, index, _), (_, _, vertex) in zip(keyed, sorted(keyed), strict=True):
        row[index] = vertex
        place[vertex] = index


def _swap_pairs(row: list[int], up: Rows, down: Rows, place: list[int], on_ties: bool) -> None:
    for index in range(len(row) - 1):
        left, right = row[index], row[index + 1]
        now = swapped = 0
        for neighbours in up, down:
            for a in neighbours[left]:
                for b in neighbours[right]:
                    if place[a] > place[b]:
                        now += 1
                    elif a != b:
                        swapped += 1
        if swapped < now or (on_ties and swapped == now and now):
            row[index], row[index + 1] = right, left
            place[left], place[right] = index + 1, index


def _crossings(rows: Rows, up: Rows, place: list[int]) -> int:
    total = 0
    for row in rows:
        ends: list[int] = []
        for vertex in row:
            above = up[vertex]
            for end in sorted([place[u] for u in above]) if len(above) != 1 else (place[above[0]],):
                index = bisect_right(ends, end)
                total += len(ends) - index
                ends.insert(index, end)
    return total
