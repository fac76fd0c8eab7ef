"""Incremental layout: after an edit, existing boxes keep their positions.

New boxes and lanes take free places. Old ones move only to make room: down by a band when a box is
put between two that were adjacent, or aside when a neighbour has grown.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

from onnxsmith.layout.geometry import Point
from onnxsmith.layout.layered.graph import NOWHERE, Layout, LayoutGraph, Spacing
from onnxsmith.layout.layered.layers import Layers, build_layers
from onnxsmith.layout.layered.ranks import acyclic
from onnxsmith.layout.layered.routes import finish
from onnxsmith.layout.layered.spacing import clearance


def revise(
    old: Layout,
    graph: LayoutGraph,
    boxes: Sequence[int | None],
    nets: Mapping[int, int],
    spots: Mapping[int, Point] | None = None,
) -> Layout:
    """`boxes` and `nets` give the old number of each; `spots` says where new boxes were dropped."""
    spots = spots or {}
    ranks, old_bands = _ranks(old, graph, boxes, spots)
    layers = build_layers(graph, ranks)
    was = {rank + layers.shift: band for band, rank in enumerate(old_bands)}

    kept: dict[int, float] = {}
    wishes = {box: spot[0] for box, spot in spots.items()}
    for box, before in enumerate(boxes):
        if before is not None:
            same_band = was.get(layers.rank[box]) == old.ranks[before]
            (kept if same_band else wishes)[box] = old.axes[before]
    for (net, rank), vertex in layers.lanes.items():
        lane = old.lanes.get((nets.get(net, NOWHERE), was.get(rank, NOWHERE)))
        if lane is not None:
            kept[vertex] = lane
    for (net, target), vertex in layers.tags.items():
        before = NOWHERE if target == NOWHERE else boxes[target]
        if net in nets and before is not None and (nets[net], before) in old.tag_axes:
            wishes[vertex] = old.tag_axes[nets[net], before]

    x = _place(layers, graph.spacing, kept, wishes)
    return finish(graph, layers, x, {rank: old.bands[band] for rank, band in was.items()})


def _ranks(
    old: Layout, graph: LayoutGraph, boxes: Sequence[int | None], spots: Mapping[int, Point]
) -> tuple[list[int], list[int]]:
    """The rank of each box, and the new rank of each old band."""
    order, before, after = acyclic(graph)
    border = {*graph.entries, *graph.exits}
    first = 1 if any(boxes[box] is not None for box in graph.entries) else 0
    # A level is an old band and a step below it. Steps above 0 become new bands.
    levels = {box: (old.ranks[was], 0) for box, was in enumerate(boxes) if was is not None}
    tops = [top for top, _ in old.bands]
    for box, (_, y) in spots.items():
        levels.setdefault(box, (max(bisect_right(tops, y) - 1, first), 0))
    for box in border:
        levels.pop(box, None)
    closing = len(tops) - 1 if any(boxes[box] is not None for box in graph.exits) else None

    sources = []
    for box in order:
        if box in border:
            continue
        above = max((levels[source] for source in before[box] if source in levels), default=None)
        if above is None:
            if box not in levels:
                sources.append(box)
        elif box not in levels or levels[box] <= above:
            below = min(
                (levels[t] for t in after[box] if t in levels and levels[t] > above), default=None
            )
            next_band = (above[0] + 1, 0)
            crowded = (below is not None and below <= next_band) or next_band[0] == closing
            levels[box] = (above[0], above[1] + 1) if crowded else next_band

    steps: dict[int, int] = {}
    for band, step in levels.values():
        if step:
            steps[band] = max(step, steps.get(band, 0))
    starts = [0]
    for band in range(max([len(tops), *(band for band, _ in levels.values())])):
        starts.append(starts[-1] + 1 + steps.get(band, 0))
    ranks = [first] * len(boxes)
    for box, (band, step) in levels.items():
        ranks[box] = starts[band] + step
    for box in reversed(sources):
        readers = [ranks[target] for target in after[box] if target not in border]
        ranks[box] = min(readers, default=first + 1) - 1
    return ranks, starts[: len(tops)]


def _place(
    layers: Layers, spacing: Spacing, kept: dict[int, float], wishes: dict[int, float]
) -> list[float]:
    x = dict(kept)
    # An old neighbour may come closer than a fresh layout would put it, rather than move.
    tight = spacing._replace(box=8, lane=6)
    for rank, vertices in enumerate(layers.rows):
        row = sorted((vertex for vertex in vertices if vertex in kept), key=x.__getitem__)
        _push_apart(layers, tight, row, x)
        fresh = [vertex for vertex in vertices if vertex not in kept]
        for vertex in sorted(fresh, key=lambda vertex: vertex not in wishes):
            wish = wishes[vertex] if vertex in wishes else _wish(layers, vertex, x)
            index, x[vertex] = _nearest_gap(layers, tight, row, x, vertex, wish)
            row.insert(index, vertex)
        layers.rows[rank] = row
    return [x[vertex] for vertex in range(len(layers.rank))]


def _wish(layers: Layers, vertex: int, x: dict[int, float]) -> float:
    above = [(upper, layers.offsets.get((upper, vertex), 0.0)) for upper in layers.up[vertex]]
    below = [(lower, -layers.offsets.get((vertex, lower), 0.0)) for lower in layers.down[vertex]]
    return next((x[other] + offset for other, offset in above + below if other in x), 0.0)


def _push_apart(layers: Layers, spacing: Spacing, row: list[int], x: dict[int, float]) -> None:
    if all(x[b] - x[a] >= clearance(layers, spacing, a, b) for a, b in pairwise(row)):
        return
    widest = max(range(len(row)), key=lambda i: layers.left[row[i]] + layers.right[row[i]])
    for a, b in pairwise(row[widest:]):
        x[b] = max(x[b], x[a] + clearance(layers, spacing, a, b))
    for b, a in pairwise(row[widest::-1]):
        x[a] = min(x[a], x[b] - clearance(layers, spacing, a, b))


def _nearest_gap(
    layers: Layers, spacing: Spacing, row: list[int], x: dict[int, float], vertex: int, wish: float
) -> tuple[int, float]:
    start = bisect_left(row, wish, key=x.__getitem__)
    found = []
    for indices in range(start, len(row) + 1), range(start, -1, -1):
        for index in indices:
            low, high = float("-inf"), float("inf")
            if index:
                low = x[row[index - 1]] + clearance(layers, spacing, row[index - 1], vertex)
            if index < len(row):
                high = x[row[index]] - clearance(layers, spacing, vertex, row[index])
            if low <= high:
                found.append((index, min(max(wish, low), high)))
                break
    return min(found, key=lambda gap: abs(gap[1] - wish))
