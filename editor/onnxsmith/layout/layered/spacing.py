"""Give each vertex its x: chain vertices into straight columns, then pull the columns together."""

from bisect import bisect_left
from itertools import pairwise

from onnxsmith.layout.layered.layers import Layers
from onnxsmith.layout.layered.sketch import Spacing
from onnxsmith.progress import checkpoint

Ties = list[list[tuple[int, float]]]
"""For each column, other columns and a distance."""


def clearance(layers: Layers, spacing: Spacing, left: int, right: int) -> float:
    """The least distance between the axes of two neighbours in a band."""
    reach, other = layers.right[left], layers.left[right]
    return reach + other + (spacing.box if reach and other else spacing.lane)


def space_layers(layers: Layers, spacing: Spacing) -> list[float]:
    column, offset, count = _columns(layers)
    gaps: dict[tuple[int, int], float] = {}
    for row in layers.rows:
        for left, right in pairwise(row):
            gap = clearance(layers, spacing, left, right) + offset[left] - offset[right]
            pair = column[left], column[right]
            gaps[pair] = max(gap, gaps.get(pair, gap))
    lefts: Ties = [[] for _ in range(count)]
    rights: Ties = [[] for _ in range(count)]
    for (left, right), gap in gaps.items():
        lefts[right].append((left, gap))
        rights[left].append((right, gap))
    pulls: Ties = [[] for _ in range(count)]
    for lower, above in enumerate(layers.up):
        for upper in above:
            if column[upper] != column[lower]:
                apart = offset[upper] + layers.offsets.get((upper, lower), 0.0) - offset[lower]
                pulls[column[lower]].append((column[upper], apart))
                pulls[column[upper]].append((column[lower], -apart))

    x = _settle(_left_to_right(lefts, rights), lefts, rights, pulls)
    axes = [x[c] + shift for c, shift in zip(column, offset, strict=True)]
    low = min((axis - reach for axis, reach in zip(axes, layers.left, strict=True)), default=0)
    high = max((axis + reach for axis, reach in zip(axes, layers.right, strict=True)), default=0)
    middle = round((low + high) / 2)
    return [axis - middle for axis in axes]


def _columns(layers: Layers) -> tuple[list[int], list[float], int]:
    """Pick segments to draw straight: no two that cross or share an end, long edges first."""
    total = len(layers.rank)
    column, offset, count = [-1] * total, [0.0] * total, 0
    place = [0] * total
    for row in layers.rows:
        for index, vertex in enumerate(row):
            place[vertex] = index
    for fan in (*layers.up, *layers.down):
        if len(fan) > 2:
            fan.sort(key=place.__getitem__)
    tags = set(layers.tags.values())
    behind, ahead = _weights(layers.rows, layers.up), _weights(layers.rows[::-1], layers.down)
    for row in layers.rows:
        segments = []
        for lower in row:
            for upper in layers.up[lower]:
                lanes = (upper >= layers.boxes) + (lower >= layers.boxes)
                kind = 3 if upper in tags or lower in tags else (1, 2, 0)[lanes]
                lean = _lean(upper, layers.up[lower], place)
                lean += _lean(lower, layers.down[upper], place)
                segments.append((kind, lean, -behind[upper] - ahead[lower], upper, lower))
        uppers: list[int] = []
        lowers: list[int] = []
        for _, _, _, upper, lower in sorted(segments):
            index = bisect_left(uppers, place[upper])
            if column[lower] >= 0 or (index and lowers[index - 1] > place[lower]):
                continue
            if index < len(uppers) and (
                uppers[index] == place[upper] or lowers[index] < place[lower]
            ):
                continue
            uppers.insert(index, place[upper])
            lowers.insert(index, place[lower])
            column[lower] = column[upper]
            offset[lower] = offset[upper] + layers.offsets.get((upper, lower), 0.0)
        for vertex in row:
            if column[vertex] < 0:
                column[vertex] = count
                count += 1
    return column, offset, count


def _weights(rows: list[list[int]], neighbours: list[list[int]]) -> list[int]:
    """The length of the longest path to each vertex, so that the main line wins ties."""
    weights = [0] * len(neighbours)
    for row in rows:
        for vertex in row:
            for other in neighbours[vertex]:
                if weights[other] >= weights[vertex]:
                    weights[vertex] = weights[other] + 1
    return weights


def _lean(vertex: int, siblings: list[int], place: list[int]) -> float:
    """How far a vertex is from the middle of a fan."""
    if len(siblings) < 3:
        return 0
    return int(abs(place[vertex] - (place[siblings[0]] + place[siblings[-1]]) / 2))


def _left_to_right(lefts: Ties, rights: Ties) -> list[int]:
    waiting = [len(ties) for ties in lefts]
    order = [column for column, count in enumerate(waiting) if not count]
    for column in order:
        for right, _ in rights[column]:
            waiting[right] -= 1
            if not waiting[right]:
                order.append(right)
    return order


def _settle(order: list[int], lefts: Ties, rights: Ties, pulls: Ties) -> list[float]:
    x = [0.0] * len(order)
    # Each column goes towards its neighbours, shoving others aside. The mean of shoving all to the
    # right and all to the left keeps every gap, and lets whole groups drift.
    for _ in range(10 if len(order) > 2 else 1):
        checkpoint()
        for column in order:
            if ties := pulls[column]:
                x[column] = sum([x[other] + apart for other, apart in ties]) / len(ties)
        high, low = list(x), list(x)
        for column in order:
            for left, gap in lefts[column]:
                if high[left] + gap > high[column]:
                    high[column] = high[left] + gap
        for column in reversed(order):
            for right, gap in rights[column]:
                if low[right] - gap < low[column]:
                    low[column] = low[right] - gap
        x = [(a + b) / 2 for a, b in zip(high, low, strict=True)]
    # Then each takes up its slack, in the direction that shortens most edges.
    for sweep in range(6):
        for column in order if sweep % 2 else reversed(order):
            if not (ties := pulls[column]):
                continue
            wishes = sorted([x[other] + apart for other, apart in ties])
            wish = min(max(x[column], wishes[(len(ties) - 1) // 2]), wishes[len(ties) // 2])
            for left, gap in lefts[column]:
                wish = max(wish, x[left] + gap)
            for right, gap in rights[column]:
                wish = min(wish, x[right] - gap)
            x[column] = wish
    return x
