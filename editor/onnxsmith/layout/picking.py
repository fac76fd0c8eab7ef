"""Hit testing: the box, row or edge under a point."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot

from onnxsmith.layout.cards import CHEVRON, HEADER, PADDING, ROW, ROW_MARGIN
from onnxsmith.layout.cluster import Cluster
from onnxsmith.layout.geometry import Point, Rect, Route, polyline, shifted
from onnxsmith.layout.items import Box, Item, Module
from onnxsmith.layout.layered import NOWHERE
from onnxsmith.layout.scene import Scene


@dataclass(frozen=True)
class Hit:
    box: Box | None = None
    """An item, a collapsed module, or the title bar of an expanded one."""
    values: tuple[str, ...] = ()
    """Those of an edge, a stub or a row."""
    graph: int | None = None
    """For a row that leads into a subgraph or a function."""
    on_chevron: bool = False
    reader: Box | None = None
    """For an edge, the box where it ends. At the border of a frame, None."""
    slot: int | None = None
    """For an edge or a row, its place among the names that the consumer reads."""
    is_stub: bool = False
    route: Route = ()
    """The course of an edge or a stub, in the scene."""
    empty_slot: int | None = None
    """For the row of a missing input."""

    @property
    def is_link(self) -> bool:
        """Whether one click on it opens something."""
        return self.on_chevron or self.graph is not None or self.empty_slot is not None


def pick(scene: Scene, point: Point, slack: float) -> Hit:
    """`slack` is how far from an edge still counts as on it."""
    *_, (cluster, (left, top)) = clusters = list(scene.clusters_at(point))
    x, y = point[0] - left, point[1] - top
    layout = cluster.layout
    for index in reversed(layout.boxes_in((x, y, x, y))):
        return _on_box(cluster, index, x, y)
    area = (x - slack, y - slack, x + slack, y + slack)
    for index in layout.tags_in(area):
        tag = layout.tags[index]
        if _contains(tag.rect, x, y) or _distance(tag.route, x, y, layout.horizontal) <= slack:
            hit = _on_link(cluster, tag.link, is_stub=True, at_reader=tag.incoming)
            return replace(hit, route=tuple((x + left, y + top) for x, y in tag.route))
    near = [
        (_distance(layout.routes[i], x, y, layout.horizontal), i) for i in layout.routes_in(area)
    ]
    if near and min(near)[0] <= slack:
        link = min(near)[1]
        hit = _on_link(cluster, link, is_stub=False, at_reader=True)
        return replace(hit, route=tuple((x + left, y + top) for x, y in layout.routes[link]))
    if len(clusters) > 1:
        outer, origin = clusters[-2]
        frame = shifted(outer.layout.rects[outer.index[cluster.module]], *origin)
        if point[1] - frame[1] <= HEADER:
            on_chevron = point[0] - frame[0] <= PADDING + CHEVRON
            return Hit(cluster.module, on_chevron=on_chevron)
    return Hit()


def _contains(rect: Rect, x: float, y: float) -> bool:
    return rect[0] <= x <= rect[2] and rect[1] <= y <= rect[3]


def _on_box(cluster: Cluster, index: int, x: float, y: float) -> Hit:
    box, rows = cluster.boxes[index], cluster.cards[index].rows
    left, top, _, _ = cluster.layout.rects[index]
    if isinstance(box, Module):
        on_chevron = x - left <= PADDING + CHEVRON and y - top <= HEADER
        return Hit(box, on_chevron=on_chevron)
    number = int((y - top - HEADER - ROW_MARGIN) // ROW)
    if not 0 <= number < len(rows):
        return Hit(box)
    slot = rows[number].slot
    values = () if slot is None else (box.inputs[slot],)
    return Hit(box, values, rows[number].graph, slot=slot, empty_slot=rows[number].empty_slot)


def _on_link(cluster: Cluster, index: int, is_stub: bool, at_reader: bool) -> Hit:
    link = cluster.graph.links[index]
    reader, slot = None, None
    if at_reader and link.target != NOWHERE and link.target < len(cluster.boxes):
        reader = cluster.boxes[link.target]
        if isinstance(reader, Item):
            slot = {each: s for s, each in slot_links(cluster, link.target).items()}.get(index)
    values = cluster.nets[link.net]
    if isinstance(reader, Item) and reader.node and slot is not None:
        values = (reader.node.reads()[slot],)  # the edge may stand for a QDQ pair too
    return Hit(None, values, reader=reader, slot=slot, is_stub=is_stub)


def slot_links(cluster: Cluster, index: int) -> dict[int, int]:
    """For an item, the link that feeds each slot that is neither a row nor in a bundle."""
    item, links = cluster.boxes[index], cluster.graph.links
    incoming = [
        each for each in cluster.layout.links_at.get(index, ()) if links[each].target == index
    ]
    found: dict[int, int] = {}
    for slot, name in enumerate(item.inputs if isinstance(item, Item) else ()):
        if len(found) < len(incoming) and cluster.nets[links[incoming[len(found)]].net] == (name,):
            found[slot] = incoming[len(found)]
    return found


def _distance(route: Route, x: float, y: float, horizontal: bool) -> float:
    if horizontal:
        route, x, y = tuple((b, a) for a, b in route), y, x
    return min(_to_segment(a, b, x, y) for a, b in pairwise(polyline(route)))


def _to_segment(a: Point, b: Point, x: float, y: float) -> float:
    dx, dy = b[0] - a[0], b[1] - a[1]
    t = min(max(((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy or 1), 0), 1)
    return hypot(a[0] + t * dx - x, a[1] + t * dy - y)
