"""A diagram with a place for everything that is not inside a collapsed module."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from math import hypot, inf

from onnxsmith.analysis.modules import own_path
from onnxsmith.layout.arrangement import (
    LARGEST_EDIT,
    Arrangement,
    Expansion,
    ModulePath,
    Placement,
    placement_of,
)
from onnxsmith.layout.cards import HEADER, Cards, Measure, estimate
from onnxsmith.layout.cluster import Cluster
from onnxsmith.layout.diagram import Diagram, Options
from onnxsmith.layout.geometry import Point, Rect, around, centre, grown, shifted, turned
from onnxsmith.layout.items import Box, Item, Module, ancestors, lineage
from onnxsmith.layout.layered import Layout, LayoutGraph, arrange, revise
from onnxsmith.layout.screen_layout import ScreenLayout
from onnxsmith.model import Change, GraphChange, Scope
from onnxsmith.progress import checkpoint

_REMEMBERED = 80
_REMEMBERED_BOXES = 12_000
_STEPS = sorted(product(range(-360, 361, 24), repeat=2), key=lambda step: hypot(*step))
"""Where new boxes are tried when their place is taken, the nearest first."""


class Scene:
    def __init__(self, scope: Scope, options: Options, measure: Measure = estimate) -> None:
        self.options = options
        self.diagram = Diagram(scope, options)
        self.cards = Cards(self.diagram, measure)
        self.moves: dict[Box, Point] = {}
        """How far the user has dragged boxes from their places."""
        self._suspended: dict[Box, Point] = {}
        """Moves that would now cover another box. The next expansion or collapse tries again."""
        self.placements: list[Placement] = []
        """Those of an earlier scene, each waiting for its module to be laid out."""
        self._clusters: dict[Module, Cluster] = {}
        self._layouts: dict[LayoutGraph, ScreenLayout] = {}
        self._earlier: deque[Cluster] = deque(maxlen=_REMEMBERED)
        self._spot: tuple[list[Item], Point] | None = None
        self._rearrange: set[Module] = set()
        self.port_orders: dict[Module, dict[str, float]] = {}

    @property
    def top(self) -> Cluster:
        """The outermost cluster. Asking for it lays out whatever has changed."""
        self.lay_out()
        return self._clusters[self.diagram.root]

    def lay_out(self) -> None:
        if not self.is_ready:
            for _ in self.steps():
                checkpoint()

    @property
    def is_ready(self) -> bool:
        return not self._is_stale(self.diagram.root)

    def steps(self) -> Iterator[float]:
        """Lay out what has changed, a module at a time, yielding the share that is done.

        It can be abandoned at any step, and must be once the scene is changed.
        """
        stale = [self.diagram.root]
        for module in stale:
            stale += [
                child
                for child in module.children
                if isinstance(child, Module) and child.expanded and self._is_stale(child)
            ]
        for done, module in enumerate(reversed(stale)):
            yield done / len(stale)
            if self._is_stale(module):
                self._lay_out(module)
        self._spot = None

    @property
    def bounds(self) -> Rect:
        return self.top.layout.bounds

    def _is_stale(self, module: Module) -> bool:
        cluster = self._clusters.get(module)
        return cluster is None or cluster.revision != module.revision

    def _lay_out(self, module: Module) -> None:
        horizontal = self.options.horizontal
        cluster = Cluster(
            module,
            self.diagram,
            self.cards,
            self._clusters,
            horizontal,
            self.port_orders.get(module),
        )
        old = self._clusters.get(module)
        if old is None and (placement := self._take_placement(cluster)):
            self._rearrange.discard(module)
            cluster.layout = ScreenLayout(cluster.graph, placement.layout_of(cluster), horizontal)
            self.moves.update(placement.moves_in(cluster))
        elif old is None or module in self._rearrange:
            self._rearrange.discard(module)
            self._arrange(old, cluster)
        else:
            self._follow(old, cluster)
        self._clusters[module] = cluster
        if self.moves or cluster.layout.moves:
            self._apply_moves(cluster)

    def _take_placement(self, cluster: Cluster) -> Placement | None:
        for placement in self.placements:
            if placement.module == cluster.module.path and placement.fits(cluster):
                self.placements.remove(placement)
                return placement
        return None

    def _arrange(self, old: Cluster | None, cluster: Cluster) -> None:
        """Lay out a new cluster, or one in which a module was expanded or collapsed."""
        for box in [box for box in self._suspended if box.parent is cluster.module]:
            self.moves[box] = self._suspended.pop(box)
        has_moves = any(box.parent is cluster.module for box in self.moves)
        if old is not None and has_moves:
            known = self._known_layout(old, cluster)
            self._remember(old)
            if known is not None:
                cluster.layout = known
                return
        layout = self._layouts.get(cluster.graph)
        if layout is None:
            layout = ScreenLayout(cluster.graph, arrange(cluster.graph), cluster.horizontal)
            self._layouts[cluster.graph] = layout
        cluster.layout, cluster.graph = layout, layout.graph
        if has_moves:
            self._suspend_covering_moves(cluster)

    def _suspend_covering_moves(self, cluster: Cluster) -> None:
        """A box that goes back may cover another moved one. Then they all go back."""
        for is_last in (False, True):
            self._apply_moves(cluster)
            layout = cluster.layout
            covering = [i for i in layout.moves if len(layout.boxes_in(layout.rects[i])) > 1]
            for index in layout.moves if covering and is_last else covering:
                self._suspended[cluster.boxes[index]] = self.moves.pop(cluster.boxes[index])

    def _known_layout(self, old: Cluster, cluster: Cluster) -> ScreenLayout | None:
        for known in (old, *[each for each in self._earlier if each.module is cluster.module]):
            if known.boxes == cluster.boxes and known.graph == cluster.graph:
                return known.layout
        return None

    def _remember(self, old: Cluster) -> None:
        old.frames = {}  # what is kept for an undo must not keep its inner clusters alive
        self._earlier.appendleft(old)
        while sum(len(each.boxes) for each in self._earlier) > _REMEMBERED_BOXES:
            self._earlier.pop()

    def _follow(self, old: Cluster, cluster: Cluster) -> None:
        """Lay out an edited cluster. A recent layout of the same graph is reused, as on undo."""
        cluster.layout = self._known_layout(old, cluster) or ScreenLayout(
            cluster.graph, self._revised(old, cluster), cluster.horizontal
        )
        if cluster.layout is not old.layout:
            self._hold_moved_boxes(old, cluster)
            self._remember(old)

    def _revised(self, old: Cluster, cluster: Cluster) -> Layout:
        if not old.boxes:
            return arrange(cluster.graph)
        places = {key: index for index, key in enumerate(old.keys)}
        boxes = [places.get(key) for key in cluster.keys]
        old_nets = {net: number for number, net in enumerate(old.nets)}
        nets = {number: old_nets[net] for number, net in enumerate(cluster.nets) if net in old_nets}
        # A renamed value keeps its lane.
        by_ends = {(link.source, link.target): link.net for link in old.graph.links}
        for link in cluster.graph.links:
            source, target = (boxes[end] if end >= 0 else end for end in (link.source, link.target))
            if source is not None and target is not None and (source, target) in by_ends:
                nets.setdefault(link.net, by_ends[source, target])
        spots = self._spots(old, cluster, boxes)
        known = [None if index in spots else was for index, was in enumerate(boxes)]
        return revise(old.layout.layered, cluster.graph, known, nets, spots)

    def _spots(self, old: Cluster, new: Cluster, boxes: list[int | None]) -> dict[int, Point]:
        """Where the user wants the boxes that are to get a new place in the layout."""
        if self._spot is None and not self.moves:
            return {}
        items, spot = self._spot or ([], (0, 0))
        points = {new.index[item]: spot for item in items if item in new.index}
        wired = {end for link in new.graph.links for end in (link.source, link.target)}
        for index in (new.index[box] for box in self.moves if box in new.index):
            was = boxes[index]
            if was is not None and index in wired and was not in old.layout.links_at:
                points[index] = centre(old.layout.rects[was])
        spots = {index: point[::-1] if new.horizontal else point for index, point in points.items()}
        if new.module.parent is None:
            # An unwired box is moved to the pointer from the last band, where it displaces nothing.
            spots.update((index, (x, inf)) for index, (x, _) in spots.items() if index not in wired)
        return spots

    def _hold_moved_boxes(self, old: Cluster, new: Cluster) -> None:
        """A box that the user put somewhere stays there, unless its whole band makes room."""
        before, after = old.layout.layered, new.layout.layered
        for box, (x, y) in self.moves.items():
            was, now = old.index.get(box), new.index.get(box)
            if was is None or now is None:
                continue
            wired = was in old.layout.links_at and now in new.layout.links_at
            if before.axes[was] != after.axes[now] or not wired:
                across = before.axes[was] - after.axes[now]
                along = before.rects[was][1] - after.rects[now][1]
                dx, dy = (along, across) if new.horizontal else (across, along)
                self.moves[box] = x + dx, y + dy

    def _apply_moves(self, cluster: Cluster) -> None:
        moves = {}
        for box, (dx, dy) in self.moves.items():
            if box.parent is cluster.module and box in cluster.index:
                index = cluster.index[box]
                if cluster.module.parent is not None:
                    left, top, right, bottom = cluster.limits_of(index)
                    dx, dy = min(max(dx, left), right), min(max(dy, top), bottom)
                moves[index] = dx, dy
        if moves != cluster.layout.moves:
            cluster.layout = ScreenLayout(
                cluster.graph, cluster.layout.layered, cluster.horizontal, moves
            )

    def move(self, offsets: dict[Box, Point]) -> None:
        """Put boxes this far from the places that the layout gave them."""
        self.moves.update(offsets)
        for box in offsets:
            self._suspended.pop(box, None)
        for module in {box.parent for box in offsets}:
            if module in self._clusters:
                self._apply_moves(self._clusters[module])

    def offset_of(self, box: Box) -> Point:
        place = self.locate(box)
        return (0, 0) if place is None else place[0].layout.moves.get(place[1], (0, 0))

    def can_follow(self, change: GraphChange) -> bool:
        rewired = sum(old.inputs != new.inputs for old, new in change.updated)
        size = len(change.added) + len(change.removed) + rewired // 8
        if size > LARGEST_EDIT or len(change.updated) + len(change.values) > 3000:
            return False
        # The tree of modules is kept, so it would have the old names.
        moved = sum(own_path(old) != own_path(new) for old, new in change.updated)
        return moved <= 1 or not self.diagram.grouped

    def take(self, scope: Scope, change: Change, dropped_at: Point | None = None) -> bool:
        """Follow a change to the model, unless a new scene would be the better picture."""
        own = change.graphs.get(scope.id) or GraphChange([], [], [], set())
        if not scope.is_main:
            # Its rows show the weights of the graphs around it too.
            own = replace(own, values={*own.values, *scope.graph.captures})
        if change.before.opsets != change.after.opsets or not self.can_follow(own):
            return False
        if change.before.functions is not change.after.functions:
            names = {each.name for each in (*change.before.functions, *change.after.functions)}
            for item in self.diagram.items.values():
                if item.node is not None and item.node.op_type in names:
                    self.diagram.touch(item)
        self.follow(scope, own, dropped_at)
        return True

    def follow(self, scope: Scope, change: GraphChange, dropped_at: Point | None = None) -> None:
        """Take in an edit. New boxes go to `dropped_at`, or else beside their neighbours."""
        if dropped_at is None:
            fresh = self.diagram.update(scope, change)
            for item in fresh if self.moves else ():
                self._put([item], self._offset_of_neighbour(item))
            return
        *_, (cluster, (x, y)) = self.clusters_at(dropped_at)
        spot = dropped_at[0] - x, dropped_at[1] - y
        fresh = self.diagram.update(scope, change, cluster.module)
        fresh = [item for item in fresh if item.parent is cluster.module]
        self._spot = fresh, spot
        if fresh and (place := self.locate(fresh[0])):
            cluster = place[0]
            rect = around([cluster.layout.rects[cluster.index[item]] for item in fresh])
            self._put(fresh, (spot[0] - centre(rect)[0], spot[1] - rect[1] - HEADER / 2))

    def _offset_of_neighbour(self, item: Item) -> Point:
        sources = self.diagram.sources
        near = [sources[name] for name in item.inputs if name in sources]
        near += self.diagram.consumers_of(item.outputs)
        return self.offset_of(near[0]) if near else (0, 0)

    def _put(self, items: list[Item], offset: Point) -> None:
        """Move new boxes of one module together, to the free place nearest to an offset."""
        place = self.locate(items[0])
        if place is None or any(item not in place[0].index for item in items):
            return
        cluster, layout = place[0], place[0].layout
        own = {cluster.index[item] for item in items}
        rects = [grown(turned(layout.layered.rects[i], cluster.horizontal), 6, 6) for i in own]
        limits = [cluster.limits_of(index) for index in own if cluster.module.parent is not None]
        for step in _STEPS:
            dx, dy = round(offset[0] + step[0]), round(offset[1] + step[1])
            for left, top, right, bottom in limits:  # a frame does not grow
                dx, dy = round(min(max(dx, left), right)), round(min(max(dy, top), bottom))
            if all(own.issuperset(layout.boxes_in(shifted(rect, dx, dy))) for rect in rects):
                self.move(dict.fromkeys(items, (dx, dy)))
                return

    def set_expanded(self, modules: Iterable[Module], expanded: bool) -> None:
        seen: set[Module] = set()
        for module in modules:
            if module.expanded == expanded or module.parent is None:
                continue
            module.expanded = expanded
            # A frame that takes its edges in the order in which they come needs no crossings.
            around = self._clusters.get(module.parent)
            if module not in self._clusters and around is not None and module in around.index:
                self.port_orders[module] = around.port_order(around.index[module])
            for outer in ancestors(module):
                if outer in seen:
                    break
                seen.add(outer)
                outer.revision += 1
        self._rearrange |= seen
        if self.placements:
            paths = {module.path for module in seen}
            self.placements = [p for p in self.placements if p.moves or p.module not in paths]
        kept = (each for each in self._earlier if each.layout.moves or each.module not in seen)
        self._earlier = deque(kept, _REMEMBERED)

    @property
    def expansion(self) -> Expansion:
        return frozenset(module.path for module in self.diagram.root.modules() if module.expanded)

    @property
    def arrangement(self) -> Arrangement:
        placements = [
            placement_of(cluster, self.moves)
            for module, cluster in self._clusters.items()
            if module not in self._rearrange
            and cluster.layout is not self._layouts.get(cluster.graph)
        ]
        has_modules = any(isinstance(box, Module) for box in self.diagram.root.children)
        ports: dict[ModulePath, dict[str, float]] = {}
        for module, order in self.port_orders.items():
            ports.setdefault(module.path, {}).update(order)
        expansion = self.expansion if has_modules else None
        return Arrangement(expansion, placements + self.placements, ports)

    def shown(self, box: Box) -> Box:
        """The box itself or, if it is hidden, the collapsed module that stands for it."""
        for module in ancestors(box):
            if not module.expanded:
                box = module
        return box

    def locate(self, box: Box) -> tuple[Cluster, int, Point] | None:
        """The cluster that shows a box, its number there, and the origin of that cluster."""
        box = self.shown(box)
        path = lineage(box)[::-1]
        if path[0] is not self.diagram.root:
            return None
        cluster, x, y = self.top, 0.0, 0.0
        for step in path[1:]:
            index = cluster.index.get(step)
            if index is None:
                break
            if step is box:
                return cluster, index, (x, y)
            dx, dy = cluster.origin_of(index)
            cluster, x, y = cluster.frames[index], x + dx, y + dy
        return None

    def rect_of(self, box: Box) -> Rect | None:
        place = self.locate(box)
        return None if place is None else shifted(place[0].layout.rects[place[1]], *place[2])

    def rect_around(self, boxes: Iterable[Box]) -> Rect | None:
        by_parent: dict[Module | None, list[Box]] = {}
        for box in boxes:
            by_parent.setdefault(box.parent, []).append(box)
        rects = []
        for group in by_parent.values():
            if place := self.locate(group[0]):
                cluster, index, origin = place
                inside = [cluster.index.get(box, index) for box in group]
                rects.append(
                    shifted(around([cluster.layout.rects[each] for each in inside]), *origin)
                )
        return around(rects) if rects else None

    def clusters_in(self, area: Rect) -> Iterator[tuple[Cluster, Point]]:
        """The clusters that reach into an area, with their origins, outer ones first."""
        pending = [(self.top, 0.0, 0.0)]
        for cluster, x, y in pending:
            yield cluster, (x, y)
            for index in cluster.layout.boxes_in(shifted(area, -x, -y)) if cluster.frames else ():
                if index in cluster.frames:
                    dx, dy = cluster.origin_of(index)
                    pending.append((cluster.frames[index], x + dx, y + dy))

    def clusters_at(self, point: Point) -> Iterator[tuple[Cluster, Point]]:
        return self.clusters_in((*point, *point))

    def items_in(self, area: Rect) -> Iterator[Box]:
        """The items and collapsed modules that touch an area."""
        for cluster, (x, y) in self.clusters_in(area):
            for index in cluster.layout.boxes_in(shifted(area, -x, -y)):
                if index not in cluster.frames:
                    yield cluster.boxes[index]
