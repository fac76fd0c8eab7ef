"""What lies under a point."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot

from onnxsmith.layout.cards import CHEVRON, HEADER, PADDING, ROW, ROW_MARGIN
from onnxsmith.layout.geometry import Point, Rect, Route, polyline, shifted
from onnxsmith.layout.items import Box, Item, Module
from onnxsmith.layout.layered import NOWHERE
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.sheet import Sheet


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
    """For an edge or a row, its place among the names that the reader reads."""
    is_stub: bool = False
    route: Route = ()
    """The course of an edge or a stub, in the scene."""


def pick(scene: Scene, point: Point, slack: float) -> Hit:
    """`slack` is how far from an edge still counts as on it."""
    *_, (sheet, (left, top)) = sheets = list(scene.sheets_at(point))
    x, y = point[0] - left, point[1] - top
    plan = sheet.plan
    for index in reversed(plan.boxes_in((x, y, x, y))):
        return _on_box(sheet, index, x, y)
    area = (x - slack, y - slack, x + slack, y + slack)
    for index in plan.tags_in(area):
        tag = plan.tags[index]
        if _contains(tag.rect, x, y) or _distance(tag.route, x, y, plan.horizontal) <= slack:
            hit = _on_link(sheet, tag.link, is_stub=True, at_reader=tag.incoming)
            return replace(hit, route=tuple((x + left, y + top) for x, y in tag.route))
    near = [(_distance(plan.routes[i], x, y, plan.horizontal), i) for i in plan.routes_in(area)]
    if near and min(near)[0] <= slack:
        link = min(near)[1]
        hit = _on_link(sheet, link, is_stub=False, at_reader=True)
        return replace(hit, route=tuple((x + left, y + top) for x, y in plan.routes[link]))
    if len(sheets) > 1:
        outer, origin = sheets[-2]
        frame = shifted(outer.plan.rects[outer.index[sheet.module]], *origin)
        if point[1] - frame[1] <= HEADER:
            on_chevron = point[0] - frame[0] <= PADDING + CHEVRON
            return Hit(sheet.module, on_chevron=on_chevron)
    return Hit()


def _contains(rect: Rect, x: float, y: float) -> bool:
    return rect[0] <= x <= rect[2] and rect[1] <= y <= rect[3]


def _on_box(sheet: Sheet, index: int, x: float, y: float) -> Hit:
    box, rows = sheet.boxes[index], sheet.cards[index].rows
    left, top, _, _ = sheet.plan.rects[index]
    if isinstance(box, Module):
        on_chevron = x - left <= PADDING + CHEVRON and y - top <= HEADER
        return Hit(box, on_chevron=on_chevron)
    number = int((y - top - HEADER - ROW_MARGIN) // ROW)
    if not 0 <= number < len(rows):
        return Hit(box)
    slot = rows[number].slot
    values = () if slot is None else (box.reads[slot],)
    return Hit(box, values, rows[number].graph, slot=slot)


def _on_link(sheet: Sheet, index: int, is_stub: bool, at_reader: bool) -> Hit:
    link = sheet.sketch.links[index]
    reader, slot = None, None
    if at_reader and link.target != NOWHERE and link.target < len(sheet.boxes):
        reader = sheet.boxes[link.target]
        if isinstance(reader, Item):
            slot = {each: s for s, each in slot_links(sheet, link.target).items()}.get(index)
    values = sheet.nets[link.net]
    return Hit(None, values, reader=reader, slot=slot, is_stub=is_stub)


def slot_links(sheet: Sheet, index: int) -> dict[int, int]:
    """For an item, the link that feeds each slot that is neither a row nor in a bundle."""
    item, links = sheet.boxes[index], sheet.sketch.links
    incoming = [each for each in sheet.plan.links_at.get(index, ()) if links[each].target == index]
    found: dict[int, int] = {}
    for slot, name in enumerate(item.reads if isinstance(item, Item) else ()):
        if len(found) < len(incoming) and sheet.nets[links[incoming[len(found)]].net] == (name,):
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
