"""A layout as it lies on the screen: turned to the chosen direction, with moved boxes moved."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from onnxsmith.layout.detours import detour, is_clear, search_area
from onnxsmith.layout.geometry import Point, Rect, Route, around, shifted, turned
from onnxsmith.layout.layered import NOWHERE, Layout, LayoutGraph, Tag

TITLE_BAR = 32.0
MARGIN = 14.0
_EDGE_OF_FRAME = 13.0
"""From the band of a frame's entries up to its border."""
_MOST_SEARCHED = 100
"""Bounds the work for each step of a drag."""


def frame_of(graph: LayoutGraph, layout: Layout, horizontal: bool) -> Rect:
    """The border of an expanded module, with x across the flow and y along it."""
    left, top, right, bottom = layout.bounds
    top -= _EDGE_OF_FRAME if graph.entries else MARGIN if horizontal else TITLE_BAR
    left -= TITLE_BAR if horizontal else MARGIN
    return left, top, right + MARGIN, bottom + (0 if graph.exits else MARGIN)


class ScreenLayout:
    """Repeated blocks share one layout. Its parts are worked out when they are first seen."""

    def __init__(
        self,
        graph: LayoutGraph,
        layered: Layout,
        horizontal: bool,
        moves: Mapping[int, Point] | None = None,
    ) -> None:
        self.graph = graph
        self.layered = layered
        self.horizontal = horizontal
        self.moves = moves or {}

    @cached_property
    def rects(self) -> list[Rect]:
        rects = [turned(rect, self.horizontal) for rect in self.layered.rects]
        for box, (dx, dy) in self.moves.items():
            rects[box] = shifted(rects[box], dx, dy)
        return rects

    @cached_property
    def bounds(self) -> Rect:
        moved = [self.rects[box] for box in self.moves]
        return around([turned(self.layered.bounds, self.horizontal), *moved])

    @cached_property
    def routes(self) -> list[Route]:
        entries = set(self.graph.entries)
        routes = []
        for link, route in zip(self.graph.links, self.layered.routes, strict=True):
            if route and link.source in entries:
                route = ((route[0][0], route[0][1] - _EDGE_OF_FRAME), *route)
            route = self._turned(route)
            if route and (link.source in self.moves or link.target in self.moves):
                route = self._stretched(route, link.source, link.target)
            routes.append(route)
        if self.moves:
            self._avoid_boxes(routes)
        return routes

    def _avoid_boxes(self, routes: list[Route]) -> None:
        """Reroute the edges that moves have put behind a box."""
        moves, links = self.moves, self.graph.links
        if len(moves) <= _MOST_SEARCHED:
            extents = _table([_extent(route) for route in routes])
            suspects = {link for box in moves for link in _meeting(extents, self.rects[box])}
        else:  # many boxes move as one, so only the edges that leave that group are looked at
            ends = enumerate((moves.get(link.source), moves.get(link.target)) for link in links)
            suspects = {link for link, (first, last) in ends if first != last and routes[link]}
        for link in sorted(suspects)[: 3 * _MOST_SEARCHED]:
            route = self._turned(routes[link])
            area = around([search_area(route[0], route[-1]), _extent(route)])
            near = self.boxes_in(turned(area, self.horizontal))
            boxes = [turned(self.rects[box], self.horizontal) for box in near]
            if route[-1][1] <= route[0][1] or not is_clear(route, boxes):
                routes[link] = self._turned(detour(route[0], route[-1], boxes) or route)

    @cached_property
    def tags(self) -> list[Tag]:
        tags = []
        for tag in self.layered.tags:
            link = self.graph.links[tag.link]
            dx, dy = self.moves.get(link.target if tag.incoming else link.source, (0, 0))
            route = tuple((x + dx, y + dy) for x, y in self._turned(tag.route))
            rect = shifted(turned(tag.rect, self.horizontal), dx, dy)
            tags.append(Tag(tag.link, tag.incoming, rect, route))
        return tags

    def _turned(self, route: Route) -> Route:
        return tuple([(y, x) for x, y in route]) if self.horizontal else route

    def _stretched(self, route: Route, source: int, target: int) -> Route:
        first, last = self.moves.get(source, (0, 0)), self.moves.get(target, (0, 0))
        if first == last:
            return tuple((x + first[0], y + first[1]) for x, y in route)
        start = route[0][0] + first[0], route[0][1] + first[1]
        end = route[-1][0] + last[0], route[-1][1] + last[1]
        # Keep the lane between the ends, so that a long edge still passes around the other boxes.
        along = 0 if self.horizontal else 1
        middle = [p for p in route[2:-1] if start[along] + 12 < p[along] < end[along] - 12]
        return (start, *middle, end)

    @cached_property
    def ends(self) -> list[Point | None]:
        """Where each link meets its target."""
        ends = [route[-1] if route else None for route in self.routes]
        for tag in self.tags:
            if tag.incoming:
                ends[tag.link] = tag.route[-1]
        return ends

    @cached_property
    def starts(self) -> dict[int, dict[int, Point]]:
        """For each box, where each net leaves it."""
        starts: dict[int, dict[int, Point]] = {}
        leaving = [(tag.link, tag.route) for tag in self.tags if not tag.incoming]
        for index, route in (*enumerate(self.routes), *leaving):
            link = self.graph.links[index]
            if route:
                starts.setdefault(link.source, {})[link.net] = route[0]
        return starts

    def passes_through(self, index: int) -> bool:
        """Whether a link goes on through the border of a frame, and so has no arrowhead."""
        link = self.graph.links[index]
        return link.target_port is not None or link.target in self.graph.exits

    @cached_property
    def links_at(self) -> dict[int, list[int]]:
        """The links that start or end at each box."""
        found: dict[int, list[int]] = {}
        for index, link in enumerate(self.graph.links):
            for box in {link.source, link.target} - {NOWHERE}:
                found.setdefault(box, []).append(index)
        return found

    @cached_property
    def _box_extents(self) -> NDArray[np.float64]:
        count = len(self.rects) - len(self.graph.entries) - len(self.graph.exits)
        return _table(self.rects[:count])

    @cached_property
    def _route_extents(self) -> NDArray[np.float64]:
        return _table([_extent(route) for route in self.routes])

    @cached_property
    def _tag_extents(self) -> NDArray[np.float64]:
        return _table([around([tag.rect, _extent(tag.route)]) for tag in self.tags])

    def boxes_in(self, area: Rect) -> list[int]:
        return _meeting(self._box_extents, area)

    def routes_in(self, area: Rect) -> list[int]:
        return _meeting(self._route_extents, area)

    def tags_in(self, area: Rect) -> list[int]:
        return _meeting(self._tag_extents, area) if self.layered.tags else []


def _extent(route: Route) -> Rect:
    if not route:
        return (np.inf, np.inf, -np.inf, -np.inf)
    xs, ys = zip(*route, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _table(rects: list[Rect]) -> NDArray[np.float64]:
    return np.array(rects, np.float64).reshape(-1, 4).T.copy()


def _meeting(table: NDArray[np.float64], area: Rect) -> list[int]:
    left, top, right, bottom = table
    inside = (left <= area[2]) & (right >= area[0]) & (top <= area[3]) & (bottom >= area[1])
    found: list[int] = inside.nonzero()[0].tolist()
    return found
