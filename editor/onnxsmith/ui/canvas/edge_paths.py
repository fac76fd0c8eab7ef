"""The curves and arrowheads of a layout as Qt shapes, made when they are first painted."""

from functools import cached_property, lru_cache
from itertools import pairwise

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from onnxsmith.layout.geometry import CURVE, Point, Route
from onnxsmith.layout.screen_layout import ScreenLayout

_ARROW_LENGTH = 6.5
_ARROW_REACH = 3.3
_CORNER = 8.0


def curve(route: Route, horizontal: bool, arrow: bool = False) -> QPainterPath:
    """With `arrow` it ends short, so that it runs straight into the arrowhead."""
    if arrow:
        x, y = route[-1]
        short = _ARROW_LENGTH - 1
        route = (*route[:-1], (x - short, y) if horizontal else (x, y - short))
    flow = 0 if horizontal else 1
    if len(route) > 2 and any(a[flow] == b[flow] and a != b for a, b in pairwise(route)):
        return _rounded(route)
    path = QPainterPath(QPointF(*route[0]))
    for (x0, y0), (x1, y1) in pairwise(route):
        along = x1 - x0 if horizontal else y1 - y0
        pull = along * CURVE if along > 0 else 60
        if along > 0 and (x0 == x1 or y0 == y1):
            path.lineTo(x1, y1)
        elif horizontal:
            path.cubicTo(x0 + pull, y0, x1 - pull, y1, x1, y1)
        else:
            path.cubicTo(x0, y0 + pull, x1, y1 - pull, x1, y1)
    return path


def _rounded(route: Route) -> QPainterPath:
    """Straight pieces with round corners, for an edge that runs across or against the flow."""
    points = [QPointF(*point) for point in route]
    path = QPainterPath(points[0])
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        arms = QLineF(corner, before), QLineF(corner, after)
        for arm in arms:
            arm.setLength(min(_CORNER, arm.length() / 2))
        path.lineTo(arms[0].p2())
        path.quadTo(corner, arms[1].p2())
    path.lineTo(points[-1])
    return path


def arrowhead(tip: Point, horizontal: bool) -> QPolygonF:
    corners = (0, 0), (-_ARROW_REACH, -_ARROW_LENGTH), (_ARROW_REACH, -_ARROW_LENGTH)
    turned = [(b, a) if horizontal else (a, b) for a, b in corners]
    return QPolygonF([QPointF(tip[0] + dx, tip[1] + dy) for dx, dy in turned])


Shape = tuple[QPainterPath, QPolygonF | None]


class EdgePaths:
    def __init__(self, layout: ScreenLayout) -> None:
        self._layout = layout
        self._edges: dict[int, Shape] = {}
        self._stubs: dict[int, Shape] = {}
        self._lines: dict[int, list[QLineF]] = {}

    def edge(self, link: int) -> Shape:
        if link not in self._edges:
            layout = self._layout
            self._edges[link] = self._shape(layout.routes[link], not layout.passes_through(link))
        return self._edges[link]

    def stub(self, number: int) -> Shape:
        if number not in self._stubs:
            tag = self._layout.tags[number]
            arrow = tag.incoming and not self._layout.passes_through(tag.link)
            self._stubs[number] = self._shape(tag.route, arrow)
        return self._stubs[number]

    def _shape(self, route: Route, arrow: bool) -> Shape:
        horizontal = self._layout.horizontal
        return curve(route, horizontal, arrow), arrowhead(route[-1], horizontal) if arrow else None

    def lines(self, link: int) -> list[QLineF]:
        """An edge as seen from afar."""
        if link not in self._lines:
            self._lines[link] = [QLineF(*a, *b) for a, b in pairwise(self._layout.routes[link])]
        return self._lines[link]

    @cached_property
    def all_lines(self) -> list[QLineF]:
        return [line for link in range(len(self._layout.routes)) for line in self.lines(link)]


edge_paths = lru_cache(maxsize=256)(EdgePaths)
