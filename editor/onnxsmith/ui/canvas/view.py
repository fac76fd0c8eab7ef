"""The widget that shows a controller through a camera. `Canvas` adds the mouse and the keys."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from onnxsmith.layout.geometry import Rect, grown
from onnxsmith.layout.items import Box, Item, Module, ancestors
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.spans import Spans
from onnxsmith.model import Type
from onnxsmith.model.text import counted
from onnxsmith.ui.canvas import framing
from onnxsmith.ui.canvas.camera import LARGEST_ZOOM, Camera
from onnxsmith.ui.canvas.controller import SceneController, Visit
from onnxsmith.ui.canvas.marks import Marks, highlight_of, items_at
from onnxsmith.ui.canvas.module_bands import is_thin, paint_module_bands
from onnxsmith.ui.canvas.module_labels import paint_module_labels
from onnxsmith.ui.canvas.renderer import RenderState, SceneRenderer
from onnxsmith.ui.canvas.style import colours_of, faded
from onnxsmith.ui.document import Document, Selected
from onnxsmith.ui.theme import theme, themes

if TYPE_CHECKING:
    from onnxsmith.transforms import Outcome

_SMALLEST_ZOOM = 0.2
"""Unless the whole graph needs less."""
_MOST_REVEALED = 50
"""Of a larger selection, the modules that hold it are shown, and stay collapsed."""
_ROOM_TO_GO_ON = 50
"""Below a node that was just dropped, for the next wire."""


class SceneView(QWidget):
    looked = Signal()  # the picture or the camera changed

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.document = document
        self.controller = SceneController(document, self)
        self.render_state: RenderState | None = None
        self.version = 0
        """Counts the changes to what is drawn, labels apart, wherever the camera is."""
        self._camera = Camera()
        self._untouched = True
        """The first view follows the size of the window until the user acts."""
        self._visit: Visit | None = None
        self._pivot: tuple[Module, QPointF] | None = None
        self._seen_whole: Scene | None = None
        """The scene that is about to change, if all of it is in view."""
        self._waiting: Callable[[], None] | None = None
        """What to do once the scene is laid out."""
        self._spans: Spans | None = None
        self._picture = QImage()
        self._pictured: object = None
        self.controller.changing.connect(self._before_change)
        self.controller.changed.connect(self._take_scene)
        self.controller.moved.connect(self._show_moved)
        document.selection_changed.connect(self._take_selection)
        document.overlays_changed.connect(self._take_overlays)
        document.types_changed.connect(self._take_types)
        document.revealed.connect(self.reveal_selection)
        document.applied.connect(self._reveal_created)
        themes().changed.connect(self.redraw)

    @property
    def scene(self) -> Scene | None:
        return self.controller.scene

    # Following the document

    def _before_change(self) -> None:
        if self.scene is not None:
            self._untouched = self._untouched and not self.isVisible()
            self._seen_whole = self.scene if self._camera.sees(self.scene.bounds) else None
            self.remember_view()

    def remember_view(self) -> None:
        """Put the camera into the controller's visit, unless it is still the first view."""
        if self.scene is not None:
            visit = self.controller.visit
            visit.anchors = framing.anchors_in(self.scene, self._camera)
            visit.camera = None if self._untouched else self._camera

    def _take_scene(self) -> None:
        scene, self.render_state, self._spans = self.scene, None, None
        if scene is not None:
            marks = Marks(scene.diagram, self.document.overlays.values())
            highlight = highlight_of(scene.diagram, self.document.selection)
            self.render_state = RenderState(scene, self._type_of, marks, highlight)
            self._place_camera(scene)
            waiting, self._waiting = self._waiting, None
            if waiting is not None:
                waiting()
        self.redraw()

    def _place_camera(self, scene: Scene) -> None:
        visit, camera = self.controller.visit, self._camera
        kept = self._kept_camera(scene) if visit is self._visit else visit.camera
        if kept is not None and visit is not self._visit and visit.anchors:
            kept = framing.steadied(scene, kept, visit.anchors)
        if kept is not None:
            kept = replace(kept, width=camera.width, height=camera.height)
            if kept.zoom < min(kept.zoom_to_fit(scene.bounds) / 2, _SMALLEST_ZOOM):
                kept = None  # what was huge has become a speck
        elif visit is not self._visit and visit.options.only is None:
            self._waiting = self._waiting or self.reveal_selection
        self._visit, self._pivot, self._untouched = visit, None, kept is None
        self._seen_whole = None
        self._camera = kept or framing.first_view(scene, camera)

    def _kept_camera(self, scene: Scene) -> Camera | None:
        """One in which the changed picture holds still. None asks for a first view."""
        camera = self._camera
        if self._pivot is not None and (head := framing.head_of(scene, self._pivot[0])):
            module, at = self._pivot
            return framing.making_room(scene, camera.holding(head, at), module)
        if self._untouched:
            return None
        steadied = framing.steadied(scene, camera, self.controller.visit.anchors)
        if steadied is not None:
            is_overview_lost = self._seen_whole not in (None, scene)
            return None if is_overview_lost and not steadied.sees(scene.bounds) else steadied
        in_view = self.controller.dropped_at is not None or any(scene.items_in(camera.area))
        return camera if in_view else None

    def _type_of(self, name: str) -> Type | None:
        return self.document.type_of(self.document.scope, name)

    def _take_selection(self) -> None:
        if self.render_state is not None:
            diagram = self.render_state.scene.diagram
            self.render_state.highlight = highlight_of(diagram, self.document.selection)
            self.redraw()

    def _take_overlays(self) -> None:
        if self.render_state is not None:
            self.render_state.marks = Marks(
                self.render_state.scene.diagram, self.document.overlays.values()
            )
            self.redraw()

    def _take_types(self) -> None:
        if self.render_state is not None:
            self.render_state.labels.clear()
            self._pictured = None  # the minimap has no labels, and keeps its picture
            self.update()

    def _reveal_created(self, _: object, outcome: Outcome) -> None:
        dropped_at, self.controller.dropped_at = self.controller.dropped_at, None
        if dropped_at is None:
            if 0 < len(outcome.report.created) <= 3:
                self.reveal_selection()
        elif outcome.report.created:
            self._scroll_to_selection()

    def _scroll_to_selection(self) -> None:
        """By as little as it takes, and at the same zoom."""
        self._waiting = self._scroll_to_selection if self.scene is None else None
        rect = self.rect_around(self.selected_items())
        if rect and not self._camera.sees(grown(rect, 0, _ROOM_TO_GO_ON)):
            self.look(self._camera.showing(rect, 2 * _ROOM_TO_GO_ON))

    def _show_moved(self, boxes: list[Box]) -> None:
        rect = self.rect_around(boxes)
        if rect and not self._camera.sees(rect) and len(boxes) <= _MOST_REVEALED:
            in_view = set(self.scene.items_in(self._camera.area)) if self.scene else set()
            if in_view.isdisjoint(boxes):
                self.look(self._camera.showing(rect))

    # The camera

    @property
    def camera(self) -> Camera:
        return self._camera

    def look(self, camera: Camera) -> None:
        self._untouched = False
        self._camera = camera if self.scene is None else camera.near(self.scene.bounds)
        self.update()
        self.looked.emit()

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        camera = self._camera
        if self.scene is not None:
            smallest = min(camera.zoom_to_fit(self.scene.bounds), _SMALLEST_ZOOM, camera.zoom)
            zoom = min(max(camera.zoom * factor, smallest), LARGEST_ZOOM)
            zoom = 1 if abs(zoom - 1) < 1e-6 else zoom
            self.look(camera.zoomed(zoom, camera.middle if at is None else at))

    def fit(self) -> None:
        if self.scene is not None:
            self.look(self._camera.fitted(self.scene.bounds))

    def fit_selection(self) -> None:
        if rect := self.rect_around(self.selected_items()):
            self.look(self._camera.fitted(rect, largest=1.25))

    def go_to_start(self) -> None:
        if self.scene is not None:
            self.look(framing.first_view(self.scene, self._camera))

    def items_of(self, selection: Selected) -> list[Item]:
        return items_at(self.scene.diagram, selection) if self.scene else []

    def selected_items(self) -> list[Item]:
        return self.items_of(self.document.selection)

    def nodes_in(self, box: Box) -> list[int]:
        return self.scene.diagram.nodes_in([box]) if self.scene else []

    def rect_around(self, boxes: Iterable[Box]) -> Rect | None:
        return self.scene.rect_around(boxes) if self.scene else None

    def reveal_selection(self) -> None:
        self.reveal(None)

    def reveal(self, what: Selected | None) -> None:
        """Bring something into view, opening the modules around it. None is the selection."""
        selection, again = what or self.document.selection, partial(self.reveal, what)
        scene, items = self.scene, self.items_of(selection)
        self._waiting = again if scene is None else None
        if scene is None or not items:
            return
        if len(selection.nodes) <= 1:
            items = items[:1]  # a Constant node can be a row in thousands
        closed = _closed_around(items[:_MOST_REVEALED])
        if any(item.parent is None for item in items):
            self._waiting = again
            self.controller.leave_focus()
        elif closed and len(items) <= _MOST_REVEALED:
            self._waiting = again
            self.controller.set_expanded(closed, True)
        elif rect := self.rect_around(items):
            self.look(framing.revealing(self._camera, rect))

    def bring(self, boxes: Collection[Box]) -> None:
        """Show where some boxes begin, at a zoom at which they can be read."""
        if self.scene is not None and (closed := _closed_around(boxes)):
            self._waiting = partial(self.bring, boxes)
            self.controller.set_expanded(closed, True)
        elif rect := self.rect_around(boxes):
            self.look(framing.beginning(self._camera, rect))

    def set_expanded(self, modules: Collection[Module], expanded: bool) -> None:
        """The first of them stays where it is in the view, or comes to its edge."""
        scene = self.scene
        if scene is None or not modules:
            return
        first = next(iter(modules))
        if first.parent is not None and (head := framing.head_of(scene, first)):
            at, camera = self._camera.to_view(head), self._camera
            if not expanded:
                at = QPointF(_within(at.x(), camera.width), _within(at.y(), camera.height))
            self._pivot = first, at
        self.controller.set_expanded(modules, expanded)
        if self.scene is not None:
            self._pivot = None

    def resizeEvent(self, event: QResizeEvent) -> None:
        before = self._camera
        self._camera = replace(before, width=self.width(), height=self.height())
        scene = self.scene
        if self._untouched and scene and not framing.only_shortened(scene, before, self._camera):
            self._camera = framing.first_view(scene, self._camera)
        self.looked.emit()

    # Painting

    @property
    def has_painted(self) -> bool:
        """Whether a scene has been on the screen."""
        return not self._picture.isNull()

    def redraw(self) -> None:
        self.version += 1
        self.update()
        self.looked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = colours_of(theme())
        self._refresh_picture()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colours.canvas)
            painter.drawImage(0, 0, self._picture)
            if self.scene is None:
                painter.fillRect(self.rect(), faded(colours.canvas, 0.75))
                nodes = counted(len(self.document.scope.graph.nodes), "node")
                self._say(painter, f"{self.controller.activity} {nodes}…")
            else:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                self.paint_over(painter)

    def paint_over(self, painter: QPainter) -> None:
        """What follows the pointer is painted over the kept picture of the scene."""

    def _say(self, painter: QPainter, text: str) -> None:
        painter.setPen(colours_of(theme()).muted)
        painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)

    def _refresh_picture(self) -> None:
        ratio = self.devicePixelRatioF()
        wanted = self._camera, self.version, ratio
        if self.render_state is None or wanted == self._pictured:
            return
        self._pictured, size = wanted, self.size() * ratio
        if self._picture.size() != size:
            self._picture = QImage(size, QImage.Format.Format_RGB32)
        self._picture.setDevicePixelRatio(ratio)
        colours = colours_of(theme())
        self._picture.fill(colours.canvas)
        with QPainter(self._picture) as painter:
            frames = SceneRenderer(painter, self.render_state, self._camera, colours).paint()
            scene = self.render_state.scene
            if thin := is_thin(scene, self._camera):
                self._spans = self._spans or Spans(scene)
                paint_module_bands(painter, scene, self._spans, self._camera, colours)
            paint_module_labels(painter, frames, self._camera, colours, only_around=thin)


def _closed_around(boxes: Iterable[Box]) -> set[Module]:
    return {module for box in boxes for module in ancestors(box) if not module.expanded}


def _within(at: float, size: float) -> float:
    return at if 0 <= at <= size - 40 else size / 3
