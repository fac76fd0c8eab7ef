"""A small picture of the graph around the view. Dragging in it moves through the whole graph."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from onnxsmith.layout.geometry import Point, Rect
from onnxsmith.ui.canvas.artist import Artist
from onnxsmith.ui.canvas.board import Board
from onnxsmith.ui.canvas.camera import Camera
from onnxsmith.ui.canvas.style import colours_of, faded
from onnxsmith.ui.theme import theme

_SIZE = QSize(112, 260)
_NARROWEST = 560
_FULL_SIZE_FROM = 960
"""Widths of the canvas. On a narrow one, the minimap would hide the graph."""
_INSET = 6
_FROM_CORNER = 12
_SMALLEST_ZOOM = 0.04
"""A graph that would be smaller than this is not shown whole: it slides past."""


class Minimap(QWidget):
    def __init__(self, board: Board) -> None:
        super().__init__(board, accessibleName="Minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self._board = board
        self._grip = QPointF()
        self.wanted = True
        self.hide()
        board.looked.connect(self.follow)

    def set_wanted(self, wanted: bool) -> None:
        self.wanted = wanted
        self.follow()

    def follow(self) -> None:
        board, scene = self._board, self._board.scene
        roomy = board.width() >= _NARROWEST and board.height() >= _SIZE.height()
        useful = scene is not None and (self.underMouse() or not board.camera.sees(scene.bounds))
        if scene is not None:
            size = _SIZE.transposed() if scene.options.horizontal else _SIZE
            size = size * min(board.width() / _FULL_SIZE_FROM, 1)
            left, top = board.width() - size.width(), board.height() - size.height()
            self.setGeometry(left - _FROM_CORNER, top - _FROM_CORNER, size.width(), size.height())
        self.setVisible(self.wanted and roomy and useful)
        self.update()

    def _camera(self, bounds: Rect) -> Camera:
        width, height = self.width() - 2 * _INSET, self.height() - 2 * _INSET
        zooms = width / max(bounds[2] - bounds[0], 1), height / max(bounds[3] - bounds[1], 1)
        board = self._board.camera
        zoom = min(max(min(zooms), min(max(zooms), _SMALLEST_ZOOM, board.zoom / 8)), 0.2)
        middle = board.to_scene(board.middle)
        corner = []
        for axis, size in enumerate((width, height)):
            low, span = bounds[axis], max(bounds[axis + 2] - bounds[axis], 1)
            spare = span - size / zoom
            share = min(max((middle[axis] - low) / span, 0), 1) if spare > 0 else 0.5
            corner.append(low + share * spare - _INSET / zoom)
        return Camera(corner[0], corner[1], zoom, self.width(), self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        subject, colours = self._board.subject, colours_of(theme())
        if subject is None:
            return
        camera = self._camera(subject.scene.bounds)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colours.border, 1))
            painter.setBrush(colours.body)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            inside = self.rect().adjusted(2, 2, -2, -2)
            painter.setClipRect(inside)
            Artist(painter, subject, camera, colours).paint()
            view = camera.rect_in_view(self._board.camera.area) & QRectF(inside)
            painter.setPen(QPen(colours.accent, 1.2))
            painter.setBrush(faded(colours.accent, 0.1))
            painter.drawRoundedRect(view.adjusted(0.6, 0.6, -0.6, -0.6), 2, 2)

    def _point_at(self, at: QPointF, bounds: Rect) -> Point:
        """Along a side where the graph slides past, the minimap works as a scroll bar."""
        camera = self._camera(bounds)
        point = list(camera.to_scene(at))
        for axis, (place, size) in enumerate(((at.x(), self.width()), (at.y(), self.height()))):
            span, size = bounds[axis + 2] - bounds[axis], size - 2 * _INSET
            if span * camera.zoom > size:
                point[axis] = bounds[axis] + span * min(max((place - _INSET) / size, 0), 1)
        return point[0], point[1]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        board, scene = self._board, self._board.scene
        if scene is not None:
            view = self._camera(scene.bounds).rect_in_view(board.camera.area)
            on_view = view.contains(event.position())
            self._grip = view.center() - event.position() if on_view else QPointF()
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        board, scene = self._board, self._board.scene
        if scene is not None and event.buttons() & Qt.MouseButton.LeftButton:
            point = self._point_at(event.position() + self._grip, scene.bounds)
            board.look(board.camera.holding(point, board.camera.middle))
