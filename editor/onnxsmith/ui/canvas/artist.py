"""Paints the part of a scene that is in view, with less detail the farther away it is."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from onnxsmith.layout.cards import HEADER, ROW, ROW_MARGIN, Face
from onnxsmith.layout.families import Family
from onnxsmith.layout.geometry import Point, Rect, around, grown, shifted
from onnxsmith.layout.items import Item, Module
from onnxsmith.layout.labels import Label, TypeOf, labels_of, stub_text
from onnxsmith.layout.layered import NOWHERE
from onnxsmith.layout.plan import Plan
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.sheet import Sheet
from onnxsmith.progress import checkpoint
from onnxsmith.ui.canvas import card_art
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.edge_art import Shape, edge_art
from onnxsmith.ui.canvas.marks import Highlight, Marks
from onnxsmith.ui.canvas.style import Colours, faded, fonts

# The zooms below which details are left out.
CARDS_FROM = 0.25
_ROWS_FROM = 0.4
_LABELS_FROM = 0.55
NAMES_BELOW = 0.5
"""Below this zoom the titles of frames cannot be read, and signposts stand in for them."""
_SMALLEST_FRAME = 9.0
"""In pixels. The inside of a narrower frame is not painted, which bounds the cost of a view."""
_SPECKS_BELOW = 0.035
"""Below this zoom a node is less than a pixel high, and fewer frames are worth looking into."""
_SMALL_SHEET = 150
_EDGE_WIDTH = 1.15
_NO_PEN, _NO_BRUSH = Qt.PenStyle.NoPen, Qt.BrushStyle.NoBrush


@dataclass
class Subject:
    """All that a picture shows. Make a new one when the scene or the types change."""

    scene: Scene
    type_of: TypeOf
    marks: Marks
    highlight: Highlight = field(default_factory=Highlight)
    labels: dict[tuple[Sheet, int], list[Label]] = field(default_factory=dict)

    def labels_of(self, sheet: Sheet, box: int) -> list[Label]:
        if (sheet, box) not in self.labels:
            if len(self.labels) > 20_000:
                self.labels.clear()
            self.labels[sheet, box] = labels_of(sheet, box, self.type_of, fonts().measure)
        return self.labels[sheet, box]

    def extent(self) -> Rect:
        """That of the scene, with the labels that stick out of it."""
        top = self.scene.top
        boxes = [index for index in range(len(top.boxes)) if index not in top.frames]
        labels = [label for index in boxes for label in self.labels_of(top, index)]
        rects = [(each.left, each.baseline - 10, each.right, each.baseline + 3) for each in labels]
        return around([self.scene.bounds, *rects])


@dataclass
class _Seen:
    """The part of one sheet that is in view."""

    sheet: Sheet
    origin: Point
    area: Rect
    depth: int
    transform: QTransform
    cards: list[int]
    frames: list[int]


def qrect(rect: Rect) -> QRectF:
    return QRectF(rect[0], rect[1], rect[2] - rect[0], rect[3] - rect[1])


class Artist:
    """Paints one picture. With `vector`, all is shapes and text, at any zoom."""

    def __init__(
        self,
        painter: QPainter,
        subject: Subject,
        camera: Camera,
        colours: Colours,
        vector: bool = False,
    ) -> None:
        self.painter, self.subject, self.camera, self.colours = painter, subject, camera, colours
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
        if self.subject.marks.has_badges:
            passes.append(self._badges)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for each in passes:
            for seen in views:
                checkpoint()
                painter.setTransform(seen.transform)
                each(seen)
        painter.restore()
        return [
            (seen.sheet.frames[index].module, shifted(seen.sheet.plan.rects[index], *seen.origin))
            for seen in views
            for index in seen.frames
        ]

    def _look(self) -> list[_Seen]:
        camera, zoom = self.camera, self.camera.zoom
        area = grown(camera.area, 160 if self.detail >= _LABELS_FROM else 8, 20)
        pending = [(self.subject.scene.top, 0.0, 0.0, 0)]
        views = []
        for sheet, x, y, depth in pending:
            dx, dy = (x - camera.left) * zoom, (y - camera.top) * zoom
            transform = QTransform(zoom, 0, 0, zoom, dx, dy) * self.base
            local = shifted(area, -x, -y)
            boxes = sheet.plan.boxes_in(local)
            frames = [index for index in boxes if index in sheet.frames] if sheet.frames else []
            cards = [index for index in boxes if index not in sheet.frames] if frames else boxes
            views.append(_Seen(sheet, (x, y), local, depth, transform, cards, frames))
            for index in frames:
                if self._is_open(sheet.plan.rects[index]):
                    dx, dy = sheet.origin_of(index)
                    pending.append((sheet.frames[index], x + dx, y + dy, depth + 1))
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
        painter, colours, sheet = self.painter, self.colours, seen.sheet
        left, top, right, bottom = grown(seen.area, 20, 20)
        for index in seen.frames:
            rect = sheet.plan.rects[index]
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

    def _lit_links(self, sheet: Sheet) -> set[int]:
        highlight = self.subject.highlight
        if not highlight.made and not highlight.read:
            return set()
        carried = sheet.links_of
        lit = {link for name in carried.keys() & highlight.made for link in carried[name]}
        for name in carried.keys() & highlight.read:
            for link in carried[name]:
                target = sheet.sketch.links[link].target
                inside = target != NOWHERE and target < len(sheet.boxes)
                if not inside or sheet.boxes[target] in highlight.boxes:
                    lit.add(link)
        return lit

    def _edges(self, seen: _Seen) -> None:
        sheet, plan = seen.sheet, seen.sheet.plan
        art, lit, links = edge_art(plan), self._lit_links(sheet), sheet.sketch.links
        tags = plan.tags_in(seen.area)
        shapes = [(link, art.edge(link)) for link in plan.routes_in(seen.area)]
        shapes += [(plan.tags[tag].link, art.stub(tag)) for tag in tags]
        groups: dict[tuple[bool, bool], list[Shape]] = defaultdict(list)
        for link, shape in shapes:
            groups[link in lit, len(sheet.nets[links[link].net]) > 1].append(shape)
        for (is_lit, is_bundle), group in sorted(groups.items()):
            colour = self.colours.accent if is_lit else self.colours.edge
            self._stroke(group, colour, _EDGE_WIDTH + 0.9 * is_lit + 1.4 * is_bundle)
        for tag in tags:
            self._tag(sheet, tag, lit)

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

    def _tag(self, sheet: Sheet, number: int, lit: set[int]) -> None:
        painter, colours, tag = self.painter, self.colours, sheet.plan.tags[number]
        net, rect = sheet.nets[sheet.sketch.links[tag.link].net], qrect(tag.rect)
        is_lit = tag.link in lit or (not tag.incoming and net[0] in self.subject.highlight.read)
        text = fonts().elided(stub_text(net), Face.LABEL, rect.width() - 10)
        spare = max(rect.width() - fonts().measure(text, Face.LABEL) - 16, 0)
        lead = (spare if tag.incoming else 0) if sheet.horizontal else spare / 2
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
        rects = seen.sheet.plan.rects
        return seen.cards + [index for index in seen.frames if not self._is_open(rects[index])]

    def _halos(self, seen: _Seen) -> None:
        """Tints and the selection lie around a box, so that its text stays as legible as ever."""
        tints, selected = self.subject.marks.tints, self.subject.highlight.boxes
        painter, sheet, pixel = self.painter, seen.sheet, 1 / self.detail
        for index in self._solid(seen) if tints or selected else ():
            box = sheet.boxes[index]
            is_selected, tint = box in selected, tints.get(box)
            if not is_selected and tint is None:
                continue
            reach = max(3.0 if tint is None else 6.0, 2 * pixel)
            rect = qrect(grown(sheet.plan.rects[index], reach, reach))
            radius = card_art.radius_of(sheet.cards[index]) + reach
            accent = self.colours.accent
            painter.setPen(QPen(accent, max(2, 1.5 * pixel)) if is_selected else _NO_PEN)
            painter.setBrush(faded(accent, 0.18) if tint is None else tint)
            painter.drawRoundedRect(rect, radius, radius)

    def _far_halos(self, seen: _Seen) -> None:
        """Plain rectangles: from afar there can be thousands, and round ones would take seconds."""
        tints, selected = self.subject.marks.tints, self.subject.highlight.boxes
        painter, sheet, reach = self.painter, seen.sheet, 2 / self.detail
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for index in self._solid(seen) if tints or selected else ():
            box = sheet.boxes[index]
            colour = tints.get(box)
            if box in selected:  # a frame only holds the selection
                colour = faded(self.colours.accent, 0.4 if index in sheet.frames else 1)
            if colour is not None:
                painter.fillRect(qrect(grown(sheet.plan.rects[index], reach, reach)), colour)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def _cards(self, seen: _Seen) -> None:
        painter, sheet, rects = self.painter, seen.sheet, seen.sheet.plan.rects
        if self.vector:
            for index in seen.cards:
                painter.setTransform(QTransform.fromTranslate(*rects[index][:2]) * seen.transform)
                card_art.paint_card(painter, sheet.cards[index], self.colours)
            return
        ratio = self.ratio
        scale = self.camera.zoom * ratio
        dx, dy = seen.transform.dx() * ratio, seen.transform.dy() * ratio
        image_of = card_art.card_images(self.colours, scale, ratio)
        painter.resetTransform()
        for index in seen.cards:
            image = image_of(sheet.cards[index])
            x = round(rects[index][0] * scale + dx) - card_art.BLEED
            y = round(rects[index][1] * scale + dy) - card_art.BLEED
            painter.drawImage(QPointF(x / ratio, y / ratio), image)

    def _texts(self, seen: _Seen) -> None:
        painter, colours, sheet = self.painter, self.colours, seen.sheet
        highlight = self.subject.highlight
        for index in seen.frames if self.detail >= NAMES_BELOW else ():
            frame, ground = qrect(sheet.plan.rects[index]), colours.frames[seen.depth % 2]
            if frame.top() + HEADER > seen.area[1]:
                card_art.paint_frame_title(painter, sheet.cards[index], frame, colours, ground)
        if highlight.value is not None:
            self._selected_rows(seen, highlight.value)
        if self.detail < _LABELS_FROM:
            return
        painter.setFont(fonts()[Face.LABEL])
        ground = faded(colours.frames[(seen.depth - 1) % 2] if seen.depth else colours.canvas, 0.85)
        for index in seen.cards:
            for text, left, baseline, width, values, crossed in self.subject.labels_of(
                sheet, index
            ):
                if crossed:
                    painter.fillRect(QRectF(left - 1, baseline - 9, width + 2, 11.5), ground)
                painter.setPen(colours.accent if values[0] in highlight.made else colours.muted)
                painter.drawText(QPointF(left, baseline), text)

    def _selected_rows(self, seen: _Seen, value: str) -> None:
        sheet = seen.sheet
        for index in seen.cards:
            box = sheet.boxes[index]
            if not isinstance(box, Item) or value not in box.reads:
                continue
            left, top, right, _ = sheet.plan.rects[index]
            for number, row in enumerate(sheet.cards[index].rows):
                if row.slot is not None and box.reads[row.slot] == value:
                    y = top + HEADER + ROW_MARGIN + number * ROW
                    self.painter.setPen(QPen(self.colours.accent, 1.5))
                    self.painter.setBrush(faded(self.colours.accent, 0.15))
                    self.painter.drawRoundedRect(QRectF(left + 3, y, right - left - 6, ROW), 3, 3)

    def _far_edges(self, seen: _Seen) -> None:
        painter, plan = self.painter, seen.sheet.plan
        art = edge_art(plan)
        painter.setPen(QPen(self.colours.far_edge, 0))
        if len(plan.rects) <= _SMALL_SHEET and len(seen.cards) > len(plan.rects) / 2:
            painter.drawLines(art.all_lines)
        else:
            painter.drawLines([line for i in plan.routes_in(seen.area) for line in art.lines(i)])
        if self.subject.highlight.made and (lit := self._lit_links(seen.sheet)):
            painter.setPen(QPen(self.colours.accent, 0))
            painter.drawLines([line for link in lit for line in art.lines(link)])

    def _far_cards(self, seen: _Seen) -> None:
        rects, cards = _qrects(seen.sheet.plan), seen.sheet.cards
        groups: dict[Family, list[QRectF]] = defaultdict(list)
        for index in seen.cards:
            groups[cards[index].family].append(rects[index])
        self.painter.setPen(_NO_PEN)
        for family, group in groups.items():
            self.painter.setBrush(self.colours.coats[family].far)
            self.painter.drawRects(group)

    def _badges(self, seen: _Seen) -> None:
        """They shrink less than the rest, so that a problem can be found from afar."""
        painter, sheet, marks = self.painter, seen.sheet, self.subject.marks
        scale = max(1, 0.7 / self.detail)
        for index in self._solid(seen):
            _, top, right, _ = sheet.plan.rects[index]
            pinned = [((right + 6, top - 1), marks.badges(sheet.boxes[index]))]
            if marks.on_edges and isinstance(sheet.boxes[index], Item):
                for net, (x, y) in sheet.plan.starts.get(index, {}).items():
                    pinned.append(((x + 8, y + 6), marks.on_edges.get(sheet.nets[net][0], [])))
            for (x, y), badges in pinned:
                offset = 0.0
                for badge in badges:
                    if self.detail < CARDS_FROM and badge.level == "info":
                        continue
                    painter.setTransform(QTransform(scale, 0, 0, scale, x, y) * seen.transform)
                    offset -= card_art.paint_badge(painter, badge, QPointF(offset, 0), self.colours)


@lru_cache(maxsize=256)
def _qrects(plan: Plan) -> list[QRectF]:
    return [qrect(rect) for rect in plan.rects]


def forget_drawings() -> None:
    """Free the cached shapes, which keep a closed model's layout alive."""
    edge_art.cache_clear()
    _qrects.cache_clear()
