"""Routes around boxes, for edges that a moved box has taken out of their lanes.

As in the layered layout, the flow runs down the y axis.
"""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import pairwise
from math import dist

from onnxsmith.layout.geometry import Point, Rect, Route, around, grown, polyline

_CLEARANCE = 12.0
_STRAIGHT_RUN = 16.0
"""Of an edge that runs against the flow, after its source and before its target."""
_MOST_OBSTACLES = 24
_REACH = 240.0
"""How far to the side of its ends a detour may go."""


def search_area(start: Point, end: Point) -> Rect:
    """The boxes that touch this are the ones that a detour must know of."""
    return grown(around([(*start, *start), (*end, *end)]), _REACH, 2 * _STRAIGHT_RUN)


def is_clear(route: Route, boxes: Sequence[Rect]) -> bool:
    """Whether it passes through none of the boxes. It may start and end on their borders."""
    xs, ys = zip(*route, strict=True)
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    near = [b for b in boxes if b[0] < right and left < b[2] and b[1] < bottom and top < b[3]]
    pieces = pairwise(polyline(route)) if near else ()
    return not any(_crosses(a, b, box) for a, b in pieces for box in near)


def detour(start: Point, end: Point, boxes: Sequence[Rect]) -> Route | None:
    """A short route that passes through none of the boxes, if there is one."""
    if end[1] - start[1] > _CLEARANCE and (route := _downward(start, end, boxes)):
        return route
    return _by_a_side_lane(start, end, boxes)


def _downward(start: Point, end: Point, boxes: Sequence[Rect]) -> Route | None:
    """A* search over the corners of the boxes between the ends."""
    between = [box for box in boxes if box[1] < end[1] and start[1] < box[3]]
    middle = (start[0] + end[0]) / 2
    nearest = sorted(between, key=lambda box: abs((box[0] + box[2]) / 2 - middle))
    corners = {
        (x, y)
        for left, top, right, bottom in nearest[:_MOST_OBSTACLES]
        for x in (left - _CLEARANCE, right + _CLEARANCE)
        for y in (top - 2, bottom + 2)
        if start[1] < y < end[1]
    }
    queue: list[tuple[float, float, Route]] = [(0, 0, (start,))]
    reached: set[Point] = set()
    while queue:
        _, length, route = heappop(queue)
        point = route[-1]
        if point in reached or not is_clear(route[-2:], between):
            continue
        if point == end:
            return route
        reached.add(point)
        for following in (end, *corners):
            if following[1] > point[1] and following not in reached:
                longer = length + dist(point, following) + _CLEARANCE  # fewer bends are better
                heappush(queue, (longer + dist(following, end), longer, (*route, following)))
    return None


def _by_a_side_lane(start: Point, end: Point, boxes: Sequence[Rect]) -> Route | None:
    """Out of the source, across to a free lane, along that, and back across to the target."""
    out, back = start[1] + _STRAIGHT_RUN, end[1] - _STRAIGHT_RUN
    lanes = {x for box in boxes for x in (box[0] - _CLEARANCE, box[2] + _CLEARANCE)}
    for x in sorted(lanes, key=lambda x: (abs(x - start[0]) + abs(x - end[0]), x)):
        route = (start, (start[0], out), (x, out), (x, back), (end[0], back), end)
        if is_clear(route, boxes):
            return route
    return None


def _crosses(a: Point, b: Point, box: Rect) -> bool:
    """Liang-Barsky clipping of a segment against the inside of a box."""
    first, last = 0.0, 1.0
    for axis in 0, 1:
        low, high, step = box[axis] + 0.5, box[axis + 2] - 0.5, b[axis] - a[axis]
        if step:
            enters, leaves = sorted(((low - a[axis]) / step, (high - a[axis]) / step))
            first, last = max(first, enters), min(last, leaves)
        elif not low < a[axis] < high:
            return False
    return first < last
