"""The layered graph: dummy vertices where edges cross bands, and stubs for very long edges."""

from collections import defaultdict
from dataclasses import dataclass, field

from onnxsmith.layout.layered.graph import MUCH_USED, NOWHERE, LayoutGraph, Link

LONGEST_EDGE = 36
"""In bands. Nobody follows a longer edge by eye."""

LANES_PER_BOX = 5
"""Bounds the work on tangled graphs: past this, ever shorter edges become stubs."""


@dataclass
class Layers:
    """Vertices are numbered with the boxes first, then lanes and tags as they come."""

    boxes: int
    rank: list[int]
    left: list[float]
    right: list[float]
    shift: int
    """What was added to the ranks that were asked for, to make the first band number 0."""
    up: list[list[int]] = field(default_factory=list)
    down: list[list[int]] = field(default_factory=list)
    rows: list[list[int]] = field(default_factory=list)
    lanes: dict[tuple[int, int], int] = field(default_factory=dict)
    tags: dict[tuple[int, int], int] = field(default_factory=dict)
    """By net and target. The tag at the source's end has the target NOWHERE."""
    stubs: set[int] = field(default_factory=set)
    offsets: dict[tuple[int, int], float] = field(default_factory=dict)
    """How far right of the upper vertex the lower must be for a segment to be straight."""

    def add(self, rank: int, reach: float) -> int:
        self.rank.append(rank)
        self.left.append(reach)
        self.right.append(reach)
        self.up.append([])
        self.down.append([])
        return len(self.rank) - 1

    def join(self, upper: int, lower: int, offset: float) -> None:
        self.down[upper].append(lower)
        self.up[lower].append(upper)
        if offset:
            self.offsets[upper, lower] = offset


def build_layers(graph: LayoutGraph, ranks: list[int]) -> Layers:
    ranks = list(ranks)
    border = {*graph.entries, *graph.exits}
    inner = [rank for box, rank in enumerate(ranks) if box not in border] or [0]
    first, last = min(inner), max(inner)
    _hold_border(graph, ranks, first, last)
    stubs = _choose_stubs(graph.links, ranks)
    for index in stubs:
        source, _, target, _, _ = graph.links[index]
        if target != NOWHERE:
            first = min(first, ranks[target] - 1)
        if source != NOWHERE:
            last = max(last, ranks[source] + 1)
    _hold_border(graph, ranks, first, last)
    shift = bool(graph.entries) - first

    layers = Layers(
        len(ranks),
        [rank + shift for rank in ranks],
        [box[0] for box in graph.boxes],
        [box[1] for box in graph.boxes],
        shift,
        up=[[] for _ in ranks],
        down=[[] for _ in ranks],
        stubs=stubs,
    )
    for index, link in enumerate(graph.links):
        if index in stubs:
            _add_stub(layers, link, graph.spacing.tag_width / 2)
        else:
            _add_edge(layers, link)
    layers.rows = [[] for _ in range(max(layers.rank, default=-1) + 1)]
    for vertex, rank in enumerate(layers.rank):
        layers.rows[rank].append(vertex)
    return layers


def _hold_border(graph: LayoutGraph, ranks: list[int], first: int, last: int) -> None:
    for box in graph.entries:
        ranks[box] = first - 1
    for box in graph.exits:
        ranks[box] = last + 1


def _choose_stubs(links: tuple[Link, ...], ranks: list[int]) -> set[int]:
    stubs = set()
    nets: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index, (source, net, target, _, _) in enumerate(links):
        if source == NOWHERE or target == NOWHERE or ranks[target] <= ranks[source]:
            stubs.add(index)
        else:
            nets[net].append((ranks[target] - ranks[source], index))
    for spans in nets.values():
        if len(spans) > MUCH_USED:
            spans.sort()
            stubs.update(index for _, index in spans[1:])
            del spans[1:]

    longest = LONGEST_EDGE
    reaches = [max(spans)[0] for spans in nets.values()]
    budget = LANES_PER_BOX * len(ranks) + 200
    while longest > 4 and sum(min(reach, longest) - 1 for reach in reaches) > budget:
        longest = longest * 2 // 3
    stubs.update(index for spans in nets.values() for span, index in spans if span > longest)
    return stubs


def _add_edge(layers: Layers, link: Link) -> None:
    upper, offset = link.source, link.source_port or 0.0
    for rank in range(layers.rank[upper] + 1, layers.rank[link.target]):
        lane = layers.lanes.get((link.net, rank))
        if lane is None:
            lane = layers.lanes[link.net, rank] = layers.add(rank, 0)
            layers.join(upper, lane, offset)
        upper, offset = lane, 0.0
    layers.join(upper, link.target, offset - (link.target_port or 0.0))


def _add_stub(layers: Layers, link: Link, reach: float) -> None:
    source, net, target, source_port, target_port = link
    if source != NOWHERE and (net, NOWHERE) not in layers.tags:
        tag = layers.tags[net, NOWHERE] = layers.add(layers.rank[source] + 1, reach)
        layers.join(source, tag, source_port or 0.0)
    if target != NOWHERE and (net, target) not in layers.tags:
        tag = layers.tags[net, target] = layers.add(layers.rank[target] - 1, reach)
        layers.join(tag, target, -(target_port or 0.0))
