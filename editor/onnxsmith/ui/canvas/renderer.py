"""Paints the part of a scene that is in view, with less detail the farther away it is."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from onnxsmith.layout.cards import HEADER, ROW, ROW_MARGIN, Face
from onnxsmith.layout.cluster import Cluster
from onnxsmith.layout.families import Family
from onnxsmith.layout.geometry import Point, Rect, around, grown, shifted
from onnxsmith.layout.items import Item, Module
from onnxsmith.layout.labels import Label, TypeOf, labels_of, stub_text
from onnxsmith.layout.layered import NOWHERE
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.screen_layout import ScreenLayout
from onnxsmith.progress import checkpoint
from onnxsmith.ui.canvas import card_painting
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.edge_paths import Shape, edge_paths
from onnxsmith.ui.canvas.marks import Highlight, Marks, Tally
from onnxsmith.ui.canvas.style import Colours, faded, fonts

# The zooms below which details are left out.
CARDS_FROM = 0.25
_ROWS_FROM = 0.4
_LABELS_FROM = 0.55
NAMES_BELOW = 0.5
"""Below this zoom the titles of frames cannot be read, and module labels stand in for them."""
_SMALLEST_FRAME = 9.0
"""In pixels. The inside of a narrower frame is not painted, which bounds the cost of a view."""
_SPECKS_BELOW = 0.035
"""Below this zoom a node is less than a pixel high, and fewer frames are worth looking into."""
_SMALL_CLUSTER = 150
_EDGE_WIDTH = 1.15
_NO_PEN, _NO_BRUSH = Qt.PenStyle.NoPen, Qt.BrushStyle.NoBrush


@dataclass
class RenderState:
    """All that a picture shows. Make a new one when the scene or the types change."""

    scene: Scene
    type_of: TypeOf
    marks: Marks
    highlight: Highlight = field(default_factory=Highlight)
    labels: dict[tuple[Cluster, int], list[Label]] = field(default_factory=dict)

    def labels_of(self, cluster: Cluster, box: int) -> list[Label]:
        if (cluster, box) not in self.labels:
            if len(self.labels) > 20_000:
                self.labels.clear()
            self.labels[cluster, box] = labels_of(cluster, box, self.type_of, fonts().measure)
        return self.labels[cluster, box]

    def extent(self) -> Rect:
        """That of the scene, with the labels that stick out of it."""
        top = self.scene.top
        boxes = [index for index in range(len(top.boxes)) if index not in top.frames]
        labels = [label for index in boxes for label in self.labels_of(top, index)]
        rects = [(each.left, each.baseline - 10, each.right, each.baseline + 3) for each in labels]
        return around([self.scene.bounds, *rects])


@dataclass
class _Seen:
    """The part of one cluster that is in view."""

    cluster: Cluster
    origin: Point
    area: Rect
    depth: int
    transform: QTransform
    cards: list[int]
    frames: list[int]


def qrect(rect: Rect) -> QRectF:
    return QRectF(rect[0], rect[1], rect[2] - rect[0], rect[3] - rect[1])


class SceneRenderer:
    """Paints one picture. With `vector`, all is shapes and text, at any zoom."""

    def __init__(
        self,
        painter: QPainter,
        render_state: RenderState,
        camera: Camera,
        colours: Colours,
        vector: bool = False,
    ) -> None:
        self.painter, self.render_state, self.camera, self.colours = (
            painter,
            render_state,
            camera,
            colours,
        )
        self.vector = vector
        self.detail = 1.0 if vector else camera.zoom
        self.ratio = painter.device().devicePixelRatioF()
        self.base = painter.transform()

    def paint(self) -> list[tuple[Module, Rect]]:
        """Returns the frames that are in view, outer ones first."""
        painter = self.painter
        painter.save()
        views = self._look()
        passes: list[Callable[[_Seen], None]]
        if self.detail >= CARDS_FROM:
            passes = [self._frames, self._edges, self._halos, self._cards, self._texts]
        else:
            passes = [self._frames, self._far_edges, self._far_halos, self._far_cards]
        if self.render_state.marks.has_badges:
            passes.append(self._badges)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for each in passes:
            for seen in views:
                checkpoint()
                painter.setTransform(seen.transform)
                each(seen)
        painter.restore()
        return [
            (
                seen.cluster.frames[index].module,
                shifted(seen.cluster.layout.rects[index], *seen.origin),
            )
            for seen in views
            for index in seen.frames
        ]

    def _look(self) -> list[_Seen]:
        camera, zoom = self.camera, self.camera.zoom
        area = grown(camera.area, 160 if self.detail >= _LABELS_FROM else 8, 20)
        pending = [(self.render_state.scene.top, 0.0, 0.0, 0)]
        views = []
        for cluster, x, y, depth in pending:
            dx, dy = (x - camera.left) * zoom, (y - camera.top) * zoom
            transform = QTransform(zoom, 0, 0, zoom, dx, dy) * self.base
            local = shifted(area, -x, -y)
            boxes = cluster.layout.boxes_in(local)
            frames = [index for index in boxes if index in cluster.frames] if cluster.frames else []
            cards = [index for index in boxes if index not in cluster.frames] if frames else boxes
            views.append(_Seen(cluster, (x, y), local, depth, transform, cards, frames))
            for index in frames:
                if self._is_open(cluster.layout.rects[index]):
                    dx, dy = cluster.origin_of(index)
                    pending.append((cluster.frames[index], x + dx, y + dy, depth + 1))
        return views

    def _is_open(self, rect: Rect) -> bool:
        smallest = _SMALLEST_FRAME * (1 if self.detail >= _SPECKS_BELOW else 3)
        return min(rect[2] - rect[0], rect[3] - rect[1]) * self.detail >= smallest

    def _pen(self, colour: QColor, width: float) -> QPen:
        """Qt has a much quicker way to draw lines that are one device pixel wide."""
        if self.vector or width * self.camera.zoom * self.ratio > 1.05:
            return QPen(colour, width, c=Qt.PenCapStyle.FlatCap)
        return QPen(colour, 0)

    def _frames(self, seen: _Seen) -> None:
        painter, colours, cluster = self.painter, self.colours, seen.cluster
        left, top, right, bottom = grown(seen.area, 20, 20)
        for index in seen.frames:
            rect = cluster.layout.rects[index]
            # A frame can be millions of pixels long.
            part = max(rect[0], left), max(rect[1], top), min(rect[2], right), min(rect[3], bottom)
            is_open = self._is_open(rect)
            fill = colours.frames[seen.depth % 2] if is_open else colours.frame_border
            painter.setPen(self._pen(colours.frame_border, 1))
            painter.setBrush(fill)
            if self.detail < CARDS_FROM:
                painter.drawRect(qrect(part))
            else:
                painter.drawRoundedRect(qrect(part), 9, 9)

    def _lit_links(self, cluster: Cluster) -> set[int]:
        highlight = self.render_state.highlight
        if not highlight.made and not highlight.read:
            return set()
        lit = set(cluster.links_carrying(highlight.made))
        for link in cluster.links_carrying(highlight.read):
            target = cluster.graph.links[link].target
            inside = target != NOWHERE and target < len(cluster.boxes)
            if not inside or cluster.boxes[target] in highlight.boxes:
                lit.add(link)
        return lit

    def _edges(self, seen: _Seen) -> None:
        cluster, layout = seen.cluster, seen.cluster.layout
        paths, lit, links = edge_paths(layout), self._lit_links(cluster), cluster.graph.links
        tags = layout.tags_in(seen.area)
        shapes = [(link, paths.edge(link)) for link in layout.routes_in(seen.area)]
        shapes += [(layout.tags[tag].link, paths.stub(tag)) for tag in tags]
        groups: dict[tuple[bool, bool], list[Shape]] = defaultdict(list)
        for link, shape in shapes:
            groups[link in lit, len(cluster.nets[links[link].net]) > 1].append(shape)
        for (is_lit, is_bundle), group in sorted(groups.items()):
            colour = self.colours.accent if is_lit else self.colours.edge
            self._stroke(group, colour, _EDGE_WIDTH + 0.9 * is_lit + 1.4 * is_bundle)
        for tag in tags:
            self._tag(cluster, tag, lit)

    def _stroke(self, shapes: list[Shape], colour: QColor, width: float) -> None:
        painter = self.painter
        painter.setPen(self._pen(colour, width))
        painter.setBrush(_NO_BRUSH)
        for path, _ in shapes:
            painter.drawPath(path)
        if self.detail >= _ROWS_FROM:
            painter.setPen(_NO_PEN)
            painter.setBrush(colour)
            for _, arrow in shapes:
                if arrow is not None:
                    painter.drawConvexPolygon(arrow)

    def _tag(self, cluster: Cluster, number: int, lit: set[int]) -> None:
        painter, colours, tag = self.painter, self.colours, cluster.layout.tags[number]
        net, rect = cluster.nets[cluster.graph.links[tag.link].net], qrect(tag.rect)
        is_lit = tag.link in lit or (
            not tag.incoming and net[0] in self.render_state.highlight.read
        )
        text = fonts().elided(stub_text(net), Face.LABEL, rect.width() - 10)
        spare = max(rect.width() - fonts().measure(text, Face.LABEL) - 16, 0)
        lead = (spare if tag.incoming else 0) if cluster.horizontal else spare / 2
        rect.adjust(lead, 0, lead - spare, 0)
        painter.setPen(self._pen(colours.accent if is_lit else colours.far_edge, 1))
        painter.setBrush(colours.accent if is_lit else colours.body)
        painter.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2)
        if self.detail >= _ROWS_FROM:
            painter.setFont(fonts()[Face.LABEL])
            painter.setPen(colours.canvas if is_lit else colours.muted)
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)

    def _solid(self, seen: _Seen) -> list[int]:
        """The boxes in view whose inside is not painted, and which so carry marks."""
        rects = seen.cluster.layout.rects
        return seen.cards + [index for index in seen.frames if not self._is_open(rects[index])]

    def _halos(self, seen: _Seen) -> None:
        """Tints and the selection lie around a box, so that its text stays as legible as ever."""
        tints, selected = self.render_state.marks.tints, self.render_state.highlight.boxes
        painter, cluster, pixel = self.painter, seen.cluster, 1 / self.detail
        for index in self._solid(seen) if tints or selected else ():
            box = cluster.boxes[index]
            is_selected, tint = box in selected, tints.get(box)
            if not is_selected and tint is None:
                continue
            reach = max(3.0 if tint is None else 6.0, 2 * pixel)
            rect = qrect(grown(cluster.layout.rects[index], reach, reach))
            radius = card_painting.radius_of(cluster.cards[index]) + reach
            accent = self.colours.accent
            painter.setPen(QPen(accent, max(2, 1.5 * pixel)) if is_selected else _NO_PEN)
            painter.setBrush(faded(accent, 0.18) if tint is None else tint)
            painter.drawRoundedRect(rect, radius, radius)

    def _far_halos(self, seen: _Seen) -> None:
        """Plain rectangles: from afar there can be thousands, and round ones would take seconds."""
        tints, selected = self.render_state.marks.tints, self.render_state.highlight.boxes
        painter, cluster, reach = self.painter, seen.cluster, 2 / self.detail
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for index in self._solid(seen) if tints or selected else ():
            box = cluster.boxes[index]
            colour = tints.get(box)
            if box in selected:  # a frame only holds the selection
                colour = faded(self.colours.accent, 0.4 if index in cluster.frames else 1)
            if colour is not None:
                painter.fillRect(qrect(grown(cluster.layout.rects[index], reach, reach)), colour)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def _cards(self, seen: _Seen) -> None:
        painter, cluster, rects = self.painter, seen.cluster, seen.cluster.layout.rects
        if self.vector:
            for index in seen.cards:
                painter.setTransform(QTransform.fromTranslate(*rects[index][:2]) * seen.transform)
                card_painting.paint_card(painter, cluster.cards[index], self.colours)
            return
        ratio = self.ratio
        scale = self.camera.zoom * ratio
        dx, dy = seen.transform.dx() * ratio, seen.transform.dy() * ratio
        image_of = card_painting.card_images(self.colours, scale, ratio)
        painter.resetTransform()
        for index in seen.cards:
            image = image_of(cluster.cards[index])
            x = round(rects[index][0] * scale + dx) - card_painting.BLEED
            y = round(rects[index][1] * scale + dy) - card_painting.BLEED
            painter.drawImage(QPointF(x / ratio, y / ratio), image)

    def _texts(self, seen: _Seen) -> None:
        painter, colours, cluster = self.painter, self.colours, seen.cluster
        highlight = self.render_state.highlight
        for index in seen.frames if self.detail >= NAMES_BELOW else ():
            frame, ground = qrect(cluster.layout.rects[index]), colours.frames[seen.depth % 2]
            if frame.top() + HEADER > seen.area[1]:
                card_painting.paint_frame_title(
                    painter, cluster.cards[index], frame, colours, ground
                )
        if highlight.value is not None:
            self._selected_rows(seen, highlight.value)
        if self.detail < _LABELS_FROM:
            return
        painter.setFont(fonts()[Face.LABEL])
        ground = faded(colours.frames[(seen.depth - 1) % 2] if seen.depth else colours.canvas, 0.85)
        for index in seen.cards:
            for text, left, baseline, width, values, crossed in self.render_state.labels_of(
                cluster, index
            ):
                if crossed:
                    painter.fillRect(QRectF(left - 1, baseline - 9, width + 2, 11.5), ground)
                painter.setPen(colours.accent if values[0] in highlight.made else colours.muted)
                painter.drawText(QPointF(left, baseline), text)

    def _selected_rows(self, seen: _Seen, value: str) -> None:
        cluster = seen.cluster
        for index in seen.cards:
            box = cluster.boxes[index]
            if not isinstance(box, Item) or value not in box.inputs:
                continue
            left, top, right, _ = cluster.layout.rects[index]
            for number, row in enumerate(cluster.cards[index].rows):
                if row.slot is not None and box.inputs[row.slot] == value:
                    y = top + HEADER + ROW_MARGIN + number * ROW
                    self.painter.setPen(QPen(self.colours.accent, 1.5))
                    self.painter.setBrush(faded(self.colours.accent, 0.15))
                    self.painter.drawRoundedRect(QRectF(left + 3, y, right - left - 6, ROW), 3, 3)

    def _far_edges(self, seen: _Seen) -> None:
        painter, layout = self.painter, seen.cluster.layout
        paths = edge_paths(layout)
        painter.setPen(QPen(self.colours.far_edge, 0))
        if len(layout.rects) <= _SMALL_CLUSTER and len(seen.cards) > len(layout.rects) / 2:
            painter.drawLines(paths.all_lines)
        else:
            painter.drawLines(
                [line for i in layout.routes_in(seen.area) for line in paths.lines(i)]
            )
        if self.render_state.highlight.made and (lit := self._lit_links(seen.cluster)):
            painter.setPen(QPen(self.colours.accent, 0))
            painter.drawLines([line for link in lit for line in paths.lines(link)])

    def _far_cards(self, seen: _Seen) -> None:
        rects, cards = _qrects(seen.cluster.layout), seen.cluster.cards
        groups: dict[Family, list[QRectF]] = defaultdict(list)
        for index in seen.cards:
            groups[cards[index].family].append(rects[index])
        self.painter.setPen(_NO_PEN)
        for family, group in groups.items():
            self.painter.setBrush(self.colours.families[family].far)
            self.painter.drawRects(group)

    def _badges(self, seen: _Seen) -> None:
        """They shrink less than the rest, so that a problem can be found from afar."""
        painter, cluster, marks = self.painter, seen.cluster, self.render_state.marks
        scale = max(1, 0.7 / self.detail)
        for index in self._solid(seen):
            _, top, right, _ = cluster.layout.rects[index]
            # Ports lie along the top and the bottom, so badges grow away from those: rightwards
            # from the corner, and leftwards from the start of an edge, whose label is on its right.
            pinned = [((right - 4, top - 4), 1, marks.badges(cluster.boxes[index]))]
            if marks.on_edges and isinstance(cluster.boxes[index], Item):
                for net, (x, y) in cluster.layout.starts.get(index, {}).items():
                    at, way = ((x + 9, y + 14), 1) if cluster.horizontal else ((x - 9, y + 11), -1)
                    pinned.append((at, way, marks.on_edges.get(cluster.nets[net][0], [])))
            for (x, y), way, badges in pinned:
                offset = 0.0
                for badge in badges:
                    is_minor = badge.level == "info" or isinstance(badge, Tally)
                    if self.detail < CARDS_FROM and is_minor:
                        continue
                    painter.setTransform(QTransform(scale, 0, 0, scale, x, y) * seen.transform)
                    offset += card_painting.paint_badge(painter, badge, offset, way, self.colours)


@lru_cache(maxsize=256)
def _qrects(layout: ScreenLayout) -> list[QRectF]:
    return [qrect(rect) for rect in layout.rects]


def clear_paint_caches() -> None:
    """Free the cached shapes, which keep a closed model's layout alive."""
    edge_paths.cache_clear()
    _qrects.cache_clear()
