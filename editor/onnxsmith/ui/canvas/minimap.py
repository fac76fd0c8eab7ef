"""A small picture of the graph around the view. Dragging in it moves through the whole graph."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from onnxsmith.layout.geometry import Point, Rect
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.renderer import SceneRenderer
from onnxsmith.ui.canvas.style import colours_of, faded
from onnxsmith.ui.canvas.view import SceneView
from onnxsmith.ui.theme import theme

_SIZE = QSize(112, 260)
_NARROWEST = 560
_FULL_SIZE_FROM = 960
"""Widths of the canvas. On a narrow one, the minimap would hide the graph."""
_INSET = 6
_FROM_CORNER = 12
_SMALLEST_ZOOM = 0.04
"""A graph that would be smaller than this is not shown whole: the minimap scrolls."""


class Minimap(QWidget):
    def __init__(self, view: SceneView) -> None:
        super().__init__(view, accessibleName="Minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._view = view
        self._grip = QPointF()
        self._picture = QPixmap()
        self._pictured: object = None
        self.wanted = True
        self.hide()
        view.looked.connect(self.follow)

    def set_wanted(self, wanted: bool) -> None:
        self.wanted = wanted
        self.follow()

    def follow(self) -> None:
        view, scene = self._view, self._view.scene
        roomy = view.width() >= _NARROWEST and view.height() >= _SIZE.height()
        useful = scene is not None and (self.underMouse() or not view.camera.sees(scene.bounds))
        if scene is not None:
            size = _SIZE.transposed() if scene.options.horizontal else _SIZE
            size = size * min(view.width() / _FULL_SIZE_FROM, 1)
            left, top = view.width() - size.width(), view.height() - size.height()
            self.setGeometry(left - _FROM_CORNER, top - _FROM_CORNER, size.width(), size.height())
        self.setVisible(self.wanted and roomy and useful)
        self.update()

    def _camera(self, bounds: Rect) -> Camera:
        width, height = self.width() - 2 * _INSET, self.height() - 2 * _INSET
        zooms = width / max(bounds[2] - bounds[0], 1), height / max(bounds[3] - bounds[1], 1)
        main = self._view.camera
        zoom = min(max(min(zooms), min(max(zooms), _SMALLEST_ZOOM, main.zoom / 8)), 0.2)
        middle = main.to_scene(main.middle)
        corner = []
        for axis, size in enumerate((width, height)):
            low, span = bounds[axis], max(bounds[axis + 2] - bounds[axis], 1)
            spare = span - size / zoom
            share = min(max((middle[axis] - low) / span, 0), 1) if spare > 0 else 0.5
            corner.append(low + share * spare - _INSET / zoom)
        return Camera(corner[0], corner[1], zoom, self.width(), self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        render_state, colours = self._view.render_state, colours_of(theme())
        if render_state is None:
            return
        camera = self._camera(render_state.scene.bounds)
        inside, ratio = self.rect().adjusted(2, 2, -2, -2), self.devicePixelRatioF()
        if self._pictured != (wanted := (camera, self._view.version, ratio)):
            self._pictured, self._picture = wanted, QPixmap(self.size() * ratio)
            self._picture.setDevicePixelRatio(ratio)
            self._picture.fill(Qt.GlobalColor.transparent)
            with QPainter(self._picture) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(colours.border, 1))
                painter.setBrush(colours.body)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
                painter.setClipRect(inside)
                SceneRenderer(painter, render_state, camera, colours).paint()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            seen = camera.rect_in_view(self._view.camera.area) & QRectF(inside)
            painter.setPen(QPen(colours.accent, 1.2))
            painter.setBrush(faded(colours.accent, 0.1))
            painter.drawRoundedRect(seen.adjusted(0.6, 0.6, -0.6, -0.6), 2, 2)

    def _point_at(self, at: QPointF, bounds: Rect) -> Point:
        """Along an axis on which the graph does not fit, the minimap works as a scroll bar."""
        camera = self._camera(bounds)
        point = list(camera.to_scene(at))
        for axis, (place, size) in enumerate(((at.x(), self.width()), (at.y(), self.height()))):
            span, size = bounds[axis + 2] - bounds[axis], size - 2 * _INSET
            if span * camera.zoom > size:
                point[axis] = bounds[axis] + span * min(max((place - _INSET) / size, 0), 1)
        return point[0], point[1]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        view, scene = self._view, self._view.scene
        if scene is not None:
            seen = self._camera(scene.bounds).rect_in_view(view.camera.area)
            on_view = seen.contains(event.position())
            self._grip = seen.center() - event.position() if on_view else QPointF()
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        view, scene = self._view, self._view.scene
        if scene is not None and event.buttons() & Qt.MouseButton.LeftButton:
            point = self._point_at(event.position() + self._grip, scene.bounds)
            view.look(view.camera.holding(point, view.camera.middle))
