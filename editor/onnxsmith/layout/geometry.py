"""Points, rectangles and the curves of edges."""

from itertools import pairwise

Point = tuple[float, float]
Rect = tuple[float, float, float, float]
"""Left, top, right, bottom."""

Route = tuple[Point, ...]
"""Points joined by curves that leave and arrive along the flow."""

CURVE = 0.55
"""How far along a bend the control points of its curve lie."""


def turned(rect: Rect, horizontal: bool) -> Rect:
    return (rect[1], rect[0], rect[3], rect[2]) if horizontal else rect


def shifted(rect: Rect, dx: float, dy: float) -> Rect:
    return rect[0] + dx, rect[1] + dy, rect[2] + dx, rect[3] + dy


def grown(rect: Rect, dx: float, dy: float) -> Rect:
    return rect[0] - dx, rect[1] - dy, rect[2] + dx, rect[3] + dy


def around(rects: list[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def centre(rect: Rect) -> Point:
    return (rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2


def polyline(route: Route) -> list[Point]:
    """A route that flows down, with each bend as several straight pieces."""
    points = [route[0]]
    for (x0, y0), (x1, y1) in pairwise(route):
        if x0 != x1:
            points += [(x0 + (x1 - x0) * u, y0 + (y1 - y0) * v) for u, v in _BEND]
        points.append((x1, y1))
    return points


def _bend(t: float) -> Point:
    rest = 1 - t
    return 3 * rest * t * t + t**3, 3 * rest * t * (rest * CURVE + t * (1 - CURVE)) + t**3


_BEND = [_bend(step / 8) for step in range(1, 8)]
