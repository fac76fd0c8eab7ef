"""The inside of one expanded module: its children as boxes, and the values between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence, Set
from functools import cached_property, lru_cache

from onnxsmith.layout.cards import CHEVRON, PADDING, Card, Cards, Face
from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.geometry import Point, Rect, shifted, turned
from onnxsmith.layout.items import Box, Item, Module, Origin
from onnxsmith.layout.layered import NOWHERE, LayoutGraph, Link, Spacing
from onnxsmith.layout.layered.graph import MUCH_USED
from onnxsmith.layout.screen_layout import ScreenLayout, frame_of

_MOST_PORTS = 12
"""With more values than this on one side of a frame, they cross its border as stubs."""
_MOST_PARALLEL = 3
"""More values than this between two boxes share one edge."""
_MOST_STUBS = 32
"""More values than this that one node reads from outside its module share one stub."""

_DOWN = Spacing()
_ACROSS = Spacing(box=18, lane=14, label=84, bend=34, tag_width=17, tag_height=104)

Net = tuple[str, ...]
"""The values that an edge carries: one, unless it is a bundle."""


@lru_cache(maxsize=4096)
def _size(width: float, height: float, horizontal: bool) -> tuple[float, float, float]:
    return (height / 2, height / 2, width) if horizontal else (width / 2, width / 2, height)


def _near_and_far(
    reads: tuple[str, ...], inside: Container[str], drawn: Container[str]
) -> tuple[Sequence[str], Net]:
    """What a node reads by edges of their own, and what by one stub for all."""
    if len(reads) > _MOST_STUBS:
        far = tuple(name for name in dict.fromkeys(reads) if name in drawn and name not in inside)
        if len(far) > _MOST_STUBS:
            return [name for name in reads if name in inside], far
    return reads, ()


def _ports(names: list[str]) -> list[str]:
    return names if len(names) <= _MOST_PORTS else []


class Cluster:
    """The boxes of its graph are its children, then its entries, then its exits."""

    layout: ScreenLayout

    def __init__(
        self,
        module: Module,
        diagram: Diagram,
        cards: Cards,
        inner: Mapping[Module, Cluster],
        horizontal: bool,
        port_order: Mapping[str, float] | None = None,
    ) -> None:
        self.module = module
        self.revision = module.revision
        self.horizontal = horizontal
        self.folds = diagram.folds
        self.boxes: list[Box] = []
        self.cards: list[Card] = []
        self.frames: dict[int, Cluster] = {}
        sizes: list[tuple[float, float, float]] = []
        for child in module.children:
            if isinstance(child, Item):
                card = cards.of_item(child)
                size = _size(card.width, card.height, horizontal)
            elif not diagram.summary(child).items:
                continue
            elif child.expanded:
                card, self.frames[len(sizes)] = cards.of_frame(child), inner[child]
                title = cards.measure(card.title, Face.TITLE) + CHEVRON + 2 * PADDING
                size = inner[child].reach(title)
            else:
                card = cards.of_module(child)
                size = _size(card.width, card.height, horizontal)
            sizes.append(size)
            self.boxes.append(child)
            self.cards.append(card)

        summary = diagram.summary(module)
        self.entries: list[str] = []
        self.exits: list[str] = []
        if module.parent is not None:
            self.entries = _ports(
                [
                    name
                    for name in summary.inputs
                    if name not in diagram.numbered_inputs and diagram.use_counts[name] <= MUCH_USED
                ]
            )
            self.exits = _ports(
                [
                    name
                    for name, count in summary.outputs.items()
                    if count > 1 or name not in diagram.numbered_outputs
                ]
            )
        if port_order:
            for names in self.entries, self.exits:
                names.sort(key=lambda name: port_order.get(name, 0))
        self.nets: list[Net] = []
        links = self._links(diagram)
        first, last = len(sizes), len(sizes) + len(self.entries)
        self.graph = LayoutGraph(
            tuple(sizes) + ((0, 0, 0),) * (len(self.entries) + len(self.exits)),
            tuple(links),
            tuple(range(first, last)),
            tuple(range(last, last + len(self.exits))),
            _ACROSS if horizontal else _DOWN,
            ordered=bool(port_order),
        )

    def _links(self, diagram: Diagram) -> list[Link]:
        sources = diagram.sources
        count = len(self.boxes)
        origins: dict[str, tuple[int, float | None]] = {
            name: (count + index, None) for index, name in enumerate(self.entries)
        }
        for index, box in enumerate(self.boxes):
            if isinstance(box, Item):
                for name in box.outputs:
                    if sources.get(name) is box:
                        origins[name] = index, None
            else:
                ports = self.frames[index].exit_ports if index in self.frames else {}
                origins.update(dict.fromkeys(diagram.summary(box).outputs, (index, None)))
                origins.update({name: (index, port) for name, port in ports.items()})

        links: list[Link] = []
        numbers: dict[Net, int] = {}
        outside = NOWHERE, None

        def join(net: Net, target: int, port: float | None = None) -> None:
            source, source_port = origins.get(net[0], outside)
            number = numbers.setdefault(net, len(numbers))
            links.append(Link(source, number, target, source_port, port))

        def join_bundled(names: list[str], target: int, together: Container[str]) -> None:
            """Those in `together` share an edge, however few they are."""
            by_source: dict[tuple[int, bool], list[str]] = defaultdict(list)
            for name in names:
                by_source[origins.get(name, outside)[0], name in together].append(name)
            for (source, is_together), group in by_source.items():
                # The stubs inside a frame tell of such values.
                if NOWHERE in (source, target) and max(source, target) in self.frames:
                    continue
                ported = origins.get(group[0], outside)[1] is not None
                crowded = (is_together or len(group) > _MOST_PARALLEL) and not ported
                for net in [tuple(group)] if crowded else [(name,) for name in group]:
                    join(net, target)

        for index, box in enumerate(self.boxes):
            if isinstance(box, Item):
                reads, far = _near_and_far(box.inputs, origins, sources)
                for name in reads:
                    if name in sources:  # `join`, inlined for the bulk of all links
                        source, port = origins.get(name, outside)
                        number = numbers.setdefault((name,), len(numbers))
                        links.append(Link._make((source, number, index, port, None)))
                if far:
                    join(far, index)
                continue
            ports = self.frames[index].entry_ports if index in self.frames else {}
            inputs = diagram.summary(box).inputs
            for name in inputs:
                if name in ports:
                    join((name,), index, ports[name])
            is_group = box.origin is Origin.NUMBERED
            numbered = diagram.numbered_outputs if is_group else diagram.numbered_inputs
            only_stubs = index in self.frames and origins.keys() & inputs.keys() <= ports.keys()
            if len(inputs) > len(ports) and not only_stubs:
                join_bundled([name for name in inputs if name not in ports], index, numbered)
        for index, name in enumerate(self.exits, count + len(self.entries)):
            join((name,), index)
        outputs = diagram.summary(self.module).outputs
        if len(outputs) > len(self.exits) and len(self.frames) < count:
            rest = [name for name in outputs if name not in self.exits]
            join_bundled(rest, NOWHERE, diagram.numbered_outputs)
        self.nets = list(numbers)
        return links

    @property
    def keys(self) -> list[object]:
        """What tells the boxes of the graph apart from one edit to the next."""
        return [*self.boxes, *[(True, n) for n in self.entries], *[(False, n) for n in self.exits]]

    @property
    def entry_ports(self) -> dict[str, float]:
        axes = self.layout.layered.axes
        return {name: axes[box] for name, box in zip(self.entries, self.graph.entries, strict=True)}

    @property
    def exit_ports(self) -> dict[str, float]:
        axes = self.layout.layered.axes
        return {name: axes[box] for name, box in zip(self.exits, self.graph.exits, strict=True)}

    def port_order(self, index: int) -> dict[str, float]:
        """Where the edges of a box meet it, across the flow."""
        order = {}
        for number in self.layout.links_at.get(index, ()):
            link = self.graph.links[number]
            point = self.layout.ends[number] if link.target == index else None
            point = point or self.layout.starts[index][link.net]
            order.update(dict.fromkeys(self.nets[link.net], point[self.horizontal]))
        return order

    def reach(self, title: float) -> tuple[float, float, float]:
        """Its size as a box in the cluster around it, wide enough for its title."""
        left, top, right, bottom = frame_of(self.graph, self.layout.layered, self.horizontal)
        if self.horizontal:
            return -left, right, bottom - top
        spare = max(title - (right - left), 0) / 2
        return spare - left, right + spare, bottom - top

    def origin_of(self, index: int) -> Point:
        """Where the point (0, 0) of an inner cluster lies in this one."""
        layout, inner = self.layout.layered, self.frames[index]
        x = layout.axes[index]
        y = layout.rects[index][1] - frame_of(inner.graph, inner.layout.layered, self.horizontal)[1]
        dx, dy = self.layout.moves.get(index, (0, 0))
        return (y + dx, x + dy) if self.horizontal else (x + dx, y + dy)

    def limits_of(self, index: int) -> Rect:
        """The moves that keep a box inside this cluster's frame."""
        rect = turned(self.layout.layered.rects[index], self.horizontal)
        left, top, right, bottom = turned(self.layout.layered.bounds, self.horizontal)
        return shifted(
            (left, top, right - rect[2] + rect[0], bottom - rect[3] + rect[1]), -rect[0], -rect[1]
        )

    @cached_property
    def index(self) -> dict[Box, int]:
        return {box: index for index, box in enumerate(self.boxes)}

    def links_carrying(self, names: Set[str]) -> list[int]:
        single, bundles = self._links_by_net
        found = [link for name in single.keys() & names for link in single[name]]
        return found + [link for link, net in bundles if not names.isdisjoint(net)]

    @cached_property
    def _links_by_net(self) -> tuple[dict[str, list[int]], list[tuple[int, Net]]]:
        """Bundles are not indexed: each edit would index the thousands of values of a cache."""
        single: dict[str, list[int]] = {}
        bundles = []
        for index, link in enumerate(self.graph.links):
            if len(net := self.nets[link.net]) > 1:
                bundles.append((index, net))
            else:
                single.setdefault(net[0], []).append(index)
        return single, bundles
