"""What a drag does. Until it finishes, only a preview changes."""

from __future__ import annotations

from functools import partial
from math import dist
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPen
from shiboken6 import isValid

from onnxsmith.layout.geometry import Point, around, centre, grown
from onnxsmith.layout.items import Box, Item, ancestors
from onnxsmith.layout.layered import NOWHERE
from onnxsmith.layout.ports import Port, ports_of
from onnxsmith.layout.scene import Scene
from onnxsmith.model import Model
from onnxsmith.ui.canvas import editing
from onnxsmith.ui.canvas.edge_paths import curve
from onnxsmith.ui.canvas.port_painting import REACH, paint_hint, paint_ports
from onnxsmith.ui.canvas.style import colours_of, faded
from onnxsmith.ui.catalogue import with_schemas
from onnxsmith.ui.theme import theme

if TYPE_CHECKING:
    from onnxsmith.ui.canvas.canvas import Canvas

_SNAP = 6.0
"""In pixels. A box this near to being in line with a neighbour is put in line."""


class Gesture:
    cursor = Qt.CursorShape.ArrowCursor
    scrolls = True
    """Whether the view follows the pointer when that nears its edge."""

    def __init__(self, canvas: Canvas, scene: Scene, at: QPointF) -> None:
        self.canvas, self.scene = canvas, scene
        self.start = self.point = canvas.camera.to_scene(at)

    def move(self, at: QPointF) -> None:
        self.point = self.canvas.camera.to_scene(at)

    def finish(self) -> None: ...

    def cancel(self) -> None: ...

    def paint(self, painter: QPainter) -> None: ...


class Pan(Gesture):
    cursor = Qt.CursorShape.ClosedHandCursor
    scrolls = False

    def move(self, at: QPointF) -> None:
        self.canvas.look(self.canvas.camera.holding(self.start, at))


class RubberBand(Gesture):
    """Adds what it touches to the selection."""

    cursor = Qt.CursorShape.CrossCursor

    def finish(self) -> None:
        area = around([(*self.start, *self.start), (*self.point, *self.point)])
        document = self.canvas.document
        touched = self.scene.diagram.nodes_in(self.scene.items_in(area))
        document.select([*document.selection.nodes, *touched])

    def paint(self, painter: QPainter) -> None:
        accent = colours_of(theme()).accent
        painter.setPen(QPen(accent, 1))
        painter.setBrush(faded(accent, 0.1))
        painter.drawRect(self.canvas.camera.rect_in_view((*self.start, *self.point)).normalized())


class MoveBoxes(Gesture):
    cursor = Qt.CursorShape.SizeAllCursor

    def __init__(self, canvas: Canvas, scene: Scene, at: QPointF, boxes: set[Box]) -> None:
        super().__init__(canvas, scene, at)
        outermost = [box for box in boxes if boxes.isdisjoint(ancestors(box))]
        self._before = {box: scene.offset_of(box) for box in outermost}
        self._in_line = self._aligning_shifts(outermost[0]) if len(outermost) == 1 else []

    def _aligning_shifts(self, box: Box) -> list[float]:
        """The shifts across the flow that centre the box on a box that it is wired to."""
        place = self.scene.locate(box)
        if place is None:
            return []
        layout, index, across = place[0].layout, place[1], int(self.scene.options.horizontal)
        links = (layout.graph.links[each] for each in layout.links_at.get(index, ()))
        others = {end for link in links for end in (link.source, link.target)} - {index, NOWHERE}
        middle = centre(layout.rects[index])[across]
        return [centre(layout.rects[other])[across] - middle for other in others]

    def move(self, at: QPointF) -> None:
        super().move(at)
        shift: list[float] = [round(self.point[axis] - self.start[axis]) for axis in (0, 1)]
        across = int(self.scene.options.horizontal)
        nearest = min(self._in_line, key=lambda each: abs(each - shift[across]), default=None)
        if nearest is not None and abs(nearest - shift[across]) * self.canvas.camera.zoom <= _SNAP:
            shift[across] = nearest
        self._shift(*shift)

    def finish(self) -> None:
        self.canvas.controller.record_move(self._before)

    def cancel(self) -> None:
        self._shift(0, 0)

    def _shift(self, dx: float, dy: float) -> None:
        self.scene.move({box: (x + dx, y + dy) for box, (x, y) in self._before.items()})
        self.canvas.boxes_moved()


class DragWire(Gesture):
    """From an output to an input, or the other way. On empty canvas it asks for a new node."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, canvas: Canvas, scene: Scene, at: QPointF, port: Port) -> None:
        super().__init__(canvas, scene, at)
        self._from = port
        self._offered: list[Port] = []
        self._to: Port | None = None
        self._over_empty_canvas = False
        with_schemas(canvas.document.jobs, bool)

    def move(self, at: QPointF) -> None:
        super().move(at)
        reach = 2 * REACH / self.canvas.camera.zoom
        near = list(self.scene.items_in(grown((*self.point, *self.point), reach, reach)))
        self._offered = [
            port
            for box in near
            if isinstance(box, Item) and box is not self._from.item
            for port in ports_of(self.scene, box)
            if port.is_input != self._from.is_input
        ]
        self._to = self._target()
        self._over_empty_canvas = not near and self.canvas.rect().contains(at.toPoint())

    def _target(self) -> Port | None:
        """The port under the pointer, else an input that the node lacks, else the nearest port."""
        nearest = min(self._offered, key=lambda port: dist(port.point, self.point), default=None)
        if nearest is None or self._from.is_input:
            return nearest
        if dist(nearest.point, self.point) * self.canvas.camera.zoom <= REACH:
            return nearest
        under = set(self.scene.items_in((*self.point, *self.point))) or {nearest.item}
        ports = [port for port in self._offered if port.item in under]
        return editing.preferred_input(self.canvas.document, self._from.value, ports) or nearest

    def finish(self) -> None:
        canvas = self.canvas
        if self._over_empty_canvas:
            point, across = list(self.point), int(self.scene.options.horizontal)
            start = self._from.point[across]
            if abs(point[across] - start) * canvas.camera.zoom <= 2 * _SNAP:
                point[across] = start
            canvas.wire_dropped.emit(self._from, (point[0], point[1]))
        elif self._to is not None:
            with_schemas(canvas.document.jobs, partial(self._connect, canvas.document.model))

    def _connect(self, model: Model) -> None:
        is_current = isValid(self.canvas) and self.canvas.document.model is model
        if is_current and self.canvas.scene is self.scene and (to := self._target()):
            ends = (to, self._from) if self._from.is_input else (self._from, to)
            editing.wire(self.canvas.document, *ends)

    def paint(self, painter: QPainter) -> None:
        camera = self.canvas.camera
        end = self._to.point if self._to else self.point
        paint_wire(painter, self.canvas, self._from, end, attached=self._to is not None)
        paint_ports(painter, camera, [self._from, *self._offered], self._to)
        if self._over_empty_canvas:
            paint_hint(painter, camera.to_view(self.point) + QPointF(12, 8), "Add a node")


def paint_wire(painter: QPainter, canvas: Canvas, port: Port, end: Point, attached: bool) -> None:
    ends = (end, port.point) if port.is_input else (port.point, end)
    route = tuple((each.x(), each.y()) for each in map(canvas.camera.to_view, ends))
    style = Qt.PenStyle.SolidLine if attached else Qt.PenStyle.DashLine
    pen = QPen(colours_of(theme()).accent, 2, style)
    painter.strokePath(curve(route, canvas.controller.options.horizontal), pen)
