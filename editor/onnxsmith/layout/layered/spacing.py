"""Give each vertex its x: chain vertices into straight columns, then pull the columns together."""

from collections import defaultdict
from itertools import pairwise

from onnxsmith.layout.layered.graph import Spacing
from onnxsmith.layout.layered.layers import Layers
from onnxsmith.layout.layered.simplex import RIGID, Tie, relax

_AXIS_PULL = 16
"""Holds the places where the graph is one box wide on one line, so that it does not drift."""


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

    pulls: dict[tuple[int, int, float], float] = defaultdict(float)
    load = _loads(layers)
    for lower, above in enumerate(layers.up):
        for upper in above:
            if column[upper] != column[lower]:
                apart = offset[upper] + layers.offsets.get((upper, lower), 0.0) - offset[lower]
                # Between equal choices, a short edge is drawn straight and a long one goes around.
                bonus = 0.25 * (upper < layers.boxes and lower < layers.boxes)
                pulls[column[upper], column[lower], apart] += load[lower] + bonus
    waists = [row[0] for row in layers.rows if len(row) == 1 and not layers.offsets]
    for upper, lower in pairwise(waists):
        if column[upper] != column[lower]:
            pulls[column[upper], column[lower], 0] += _AXIS_PULL

    x = _packed(count, gaps)
    ties: list[Tie] = [(*key, weight, weight) for key, weight in pulls.items()]
    if ties:  # with nothing to pull them together, the packed columns are as good as any
        relax(x, ties + [(*pair, gap, RIGID, 0) for pair, gap in gaps.items()])
    axes = [x[c] + shift for c, shift in zip(column, offset, strict=True)]
    low = min((axis - reach for axis, reach in zip(axes, layers.left, strict=True)), default=0)
    high = max((axis + reach for axis, reach in zip(axes, layers.right, strict=True)), default=0)
    middle = round((low + high) / 2)
    return [axis - middle for axis in axes]


def _loads(layers: Layers) -> list[int]:
    """How many edges share each lane."""
    load = [1] * len(layers.rank)
    for row in reversed(layers.rows):
        for vertex in row:
            if vertex >= layers.boxes and layers.down[vertex]:
                load[vertex] = sum([load[lower] for lower in layers.down[vertex]])
    return load


def _columns(layers: Layers) -> tuple[list[int], list[float], int]:
    """Segments that must be straight: those of lanes and of plain chains, unless two cross."""
    total = len(layers.rank)
    column, offset, count = [-1] * total, [0.0] * total, 0
    place = [0] * total
    up, down, boxes = layers.up, layers.down, layers.boxes
    for row in layers.rows:
        passed = -1
        for index, lower in enumerate(row):
            place[lower] = index
            if len(up[lower]) == 1:
                upper = up[lower][0]
                goes_on = len(down[upper]) == 1 or (upper >= boxes and lower >= boxes)
                if goes_on and place[upper] > passed:
                    passed = place[upper]
                    column[lower] = column[upper]
                    offset[lower] = offset[upper] + layers.offsets.get((upper, lower), 0.0)
                    continue
            column[lower] = count
            count += 1
    return column, offset, count


def _packed(count: int, gaps: dict[tuple[int, int], float]) -> list[float]:
    """A valid start: the mean of packing all columns to the left and to the right."""
    rights: list[list[tuple[int, float]]] = [[] for _ in range(count)]
    waiting = [0] * count
    for (left, right), gap in gaps.items():
        rights[left].append((right, gap))
        waiting[right] += 1
    high, low = [0.0] * count, [0.0] * count
    order = [column for column in range(count) if not waiting[column]]
    for column in order:
        for right, gap in rights[column]:
            high[right] = max(high[right], high[column] + gap)
            waiting[right] -= 1
            if not waiting[right]:
                order.append(right)
    for column in reversed(order):
        for right, gap in rights[column]:
            low[column] = min(low[column], low[right] - gap)
    return [(a + b) / 2 for a, b in zip(high, low, strict=True)]
