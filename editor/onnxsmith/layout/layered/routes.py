"""Edge routing: turn bands and x coordinates into rectangles, ports and routes."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from onnxsmith.layout.geometry import Point, Rect, Route
from onnxsmith.layout.layered.graph import NOWHERE, Layout, LayoutGraph, Tag
from onnxsmith.layout.layered.layers import Layers

_PORT_STEP = 13.0
_CORNER = 11.0
_WIDEST_LABEL = 300.0
_TO_BORDER = 21.0
"""The gap above or below the border of a frame, when no edge bends in it."""

Bands = list[tuple[float, float]]
KeptBands = Mapping[int, tuple[float, float]]


def finish(
    graph: LayoutGraph, layers: Layers, x: list[float], kept: KeptBands | None = None
) -> Layout:
    """`kept` gives the earlier top and bottom of bands that should move as little as they can."""
    bands = _stack_bands(graph, layers, x, kept or {})
    rects: list[Rect] = []
    for box, (left, right, height) in enumerate(graph.boxes):
        top = bands[layers.rank[box]][0]
        rects.append((x[box] - left, top, x[box] + right, top + height))
    router = _Router(graph, layers, x, bands, rects)
    routes = [
        () if index in layers.stubs else router.edge(index) for index in range(len(graph.links))
    ]
    tags = router.tags()
    bounds = (
        min([axis - reach for axis, reach in zip(x, layers.left, strict=True)], default=0),
        bands[0][0] if bands else 0,
        max([axis + reach for axis, reach in zip(x, layers.right, strict=True)], default=0),
        bands[-1][1] if bands else 0,
    )
    return Layout(
        rects,
        routes,
        tags,
        _label_room(layers, x),
        bounds,
        ranks=layers.rank[: layers.boxes],
        axes=x[: layers.boxes],
        lanes={key: x[vertex] for key, vertex in layers.lanes.items()},
        tag_axes={key: x[vertex] for key, vertex in layers.tags.items()},
        bands=bands,
    )


def _label_run(graph: LayoutGraph, band: tuple[float, float]) -> float:
    return graph.spacing.label if band[1] > band[0] else 0


def _stack_bands(graph: LayoutGraph, layers: Layers, x: list[float], kept: KeptBands) -> Bands:
    heights = [0.0] * len(layers.rows)
    for box, (_, _, height) in enumerate(graph.boxes):
        heights[layers.rank[box]] = max(heights[layers.rank[box]], height)
    for tag in layers.tags.values():
        heights[layers.rank[tag]] = max(heights[layers.rank[tag]], graph.spacing.tag_height)
    at_border = (1 if graph.entries else None, len(heights) - 1 if graph.exits else None)
    bands: Bands = []
    for rank, row in enumerate(layers.rows):
        height, top = heights[rank], 0.0
        if rank in kept:
            height = max(height, kept[rank][1] - kept[rank][0])
        if bands and rank in kept and rank - 1 in kept:
            top = bands[-1][1] + kept[rank][0] - kept[rank - 1][1]
        elif bands:
            # An edge that moves far sideways needs a taller gap to stay a curve.
            sideways = max(
                [
                    abs(x[upper] + layers.offsets.get((upper, lower), 0.0) - x[lower])
                    for lower in row
                    for upper in layers.up[lower]
                ],
                default=0,
            )
            bend = graph.spacing.bend + round(min(max(sideways - 200, 0) * 0.07, 70))
            if rank in at_border and sideways < 1:
                bend = min(bend, _TO_BORDER)
            top = bands[-1][1] + _label_run(graph, bands[-1]) + bend
        bands.append((top, top + height))
    first = min((rank for rank in kept if 0 <= rank < len(bands)), default=None)
    if first is None:
        return bands
    lift = kept[first][0] - bands[first][0]
    return [(top + lift, bottom + lift) for top, bottom in bands]


def _label_room(layers: Layers, x: list[float]) -> list[tuple[float, float]]:
    low = [axis - _WIDEST_LABEL for axis in x]
    high = [axis + _WIDEST_LABEL for axis in x]
    for row in layers.rows:
        for left, right in pairwise(row):
            end, start = x[left] + layers.right[left], x[right] - layers.left[right]
            if left < layers.boxes and right < layers.boxes:
                end = start = (end + start) / 2
            high[left], low[right] = start - 3, end + 3
    return list(zip(low[: layers.boxes], high[: layers.boxes], strict=True))


class _Router:
    def __init__(
        self, graph: LayoutGraph, layers: Layers, x: list[float], bands: Bands, rects: list[Rect]
    ) -> None:
        self.graph, self.layers, self.x, self.bands, self.rects = graph, layers, x, bands, rects
        self.starts: dict[int, float] = {}
        self.ends: dict[int, float] = {}
        self._choose_starts()
        self._choose_ends()

    def _choose_starts(self) -> None:
        layers = self.layers
        wishes: dict[int, dict[int, float]] = defaultdict(dict)
        for index, (source, net, target, port, _) in enumerate(self.graph.links):
            if source == NOWHERE:
                continue
            if port is not None:
                self.starts[net] = self.x[source] + port
            elif index in layers.stubs:
                wishes[source].setdefault(net, self.x[layers.tags[net, NOWHERE]])
            else:
                wishes[source][net] = self.x[
                    layers.lanes.get((net, layers.rank[source] + 1), target)
                ]
        for box, nets in wishes.items():
            if len(nets) == 1:
                # A lone edge leans towards where it is going. A fan spreads from the middle.
                ((net, wish),) = nets.items()
                lean = layers.left[box] * 0.45 if len(layers.down[box]) == 1 else 0
                self.starts[net] = min(max(wish, self.x[box] - lean), self.x[box] + lean)
            else:
                self.starts.update(_spread(nets, self.rects[box]))

    def _choose_ends(self) -> None:
        layers = self.layers
        wishes: dict[int, dict[int, float]] = defaultdict(dict)
        for index, (_, net, target, _, port) in enumerate(self.graph.links):
            if target == NOWHERE:
                continue
            if port is not None:
                self.ends[index] = self.x[target] + port
            elif index in layers.stubs:
                wishes[target][index] = self.x[layers.tags[net, target]]
            else:
                lane = layers.lanes.get((net, layers.rank[target] - 1))
                wishes[target][index] = self.starts[net] if lane is None else self.x[lane]
        for box, links in wishes.items():
            self.ends.update(_spread(links, self.rects[box]))

    def _turn(self, rank: int) -> float:
        """Where an edge may begin to move sideways after this band."""
        return self.bands[rank][1] + _label_run(self.graph, self.bands[rank])

    def edge(self, index: int) -> Route:
        source, net, target, _, _ = self.graph.links[index]
        x = self.starts[net]
        points = [(x, self.rects[source][3])]
        last = self.layers.rank[target]
        for rank in range(self.layers.rank[source] + 1, last + 1):
            to = self.ends[index] if rank == last else self.x[self.layers.lanes[net, rank]]
            if abs(to - x) > 0.01:
                _extend(points, (x, self._turn(rank - 1)))
                points.append((to, self.bands[rank][0]))
                x = to
        _extend(points, (x, self.rects[target][1]))
        return tuple(points)

    def tags(self) -> list[Tag]:
        reach, height = self.graph.spacing.tag_width / 2, self.graph.spacing.tag_height
        tags, labelled = [], set()
        for index in sorted(self.layers.stubs):
            source, net, target, _, _ = self.graph.links[index]
            if source != NOWHERE and net not in labelled:
                labelled.add(net)
                vertex = self.layers.tags[net, NOWHERE]
                x, top = self.x[vertex], self.bands[self.layers.rank[vertex]][0]
                points = [(self.starts[net], self.rects[source][3])]
                _extend(points, (self.starts[net], self._turn(self.layers.rank[source])))
                rect = (x - reach, top, x + reach, top + height)
                tags.append(Tag(index, False, rect, (*points, (x, top))))
            if target != NOWHERE:
                vertex = self.layers.tags[net, target]
                x, bottom = self.x[vertex], self._turn(self.layers.rank[vertex])
                route = ((x, bottom), (self.ends[index], self.rects[target][1]))
                tags.append(
                    Tag(index, True, (x - reach, bottom - height, x + reach, bottom), route)
                )
        return tags


def _extend(points: list[Point], point: Point) -> None:
    if point != points[-1]:
        points.append(point)


def _spread(wishes: dict[int, float], rect: Rect) -> dict[int, float]:
    """Places along a side of a box, near the preferred ones, in order and spaced."""
    margin = min(_CORNER, (rect[2] - rect[0]) / 2)
    low, high = rect[0] + margin, rect[2] - margin
    middle = (low + high) / 2
    if len(wishes) == 1:
        ((key, wish),) = wishes.items()
        leaning = (middle + (low if wish < low else high)) / 2
        return {key: wish if low <= wish <= high else leaning}
    keys = sorted(wishes, key=wishes.__getitem__)
    step = min(_PORT_STEP, (high - low) / (len(keys) - 1))
    places = [min(max(wishes[key], low), high) for key in keys]
    for index in range(1, len(keys)):
        places[index] = max(places[index], places[index - 1] + step)
    places[-1] = min(places[-1], high)
    for index in range(len(keys) - 2, -1, -1):
        places[index] = min(places[index], places[index + 1] - step)
    return dict(zip(keys, places, strict=True))
