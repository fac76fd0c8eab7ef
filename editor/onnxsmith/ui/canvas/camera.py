"""Which part of a scene is in view."""

from __future__ import annotations

from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF, QRectF

from onnxsmith.layout.geometry import Point, Rect, centre

MARGIN = 28.0
LARGEST_ZOOM = 4.0


@dataclass(frozen=True)
class Camera:
    left: float = 0
    top: float = 0
    """The point of the scene at the view's top left corner."""
    zoom: float = 1
    width: float = 1
    height: float = 1
    """The size of the view, in its own pixels."""

    @property
    def area(self) -> Rect:
        right, bottom = self.left + self.width / self.zoom, self.top + self.height / self.zoom
        return self.left, self.top, right, bottom

    @property
    def middle(self) -> QPointF:
        return QPointF(self.width / 2, self.height / 2)

    def to_scene(self, at: QPointF) -> Point:
        return self.left + at.x() / self.zoom, self.top + at.y() / self.zoom

    def to_view(self, point: Point) -> QPointF:
        return QPointF((point[0] - self.left) * self.zoom, (point[1] - self.top) * self.zoom)

    def rect_in_view(self, rect: Rect) -> QRectF:
        return QRectF(self.to_view(rect[:2]), self.to_view(rect[2:]))

    def holding(self, point: Point, at: QPointF) -> Camera:
        """With a point of the scene at a place in the view."""
        return replace(self, left=point[0] - at.x() / self.zoom, top=point[1] - at.y() / self.zoom)

    def panned(self, dx: float, dy: float) -> Camera:
        """With the picture moved by so many pixels."""
        return replace(self, left=self.left - dx / self.zoom, top=self.top - dy / self.zoom)

    def zoomed(self, zoom: float, at: QPointF) -> Camera:
        return replace(self, zoom=zoom).holding(self.to_scene(at), at)

    def centred(self, rect: Rect) -> Camera:
        return self.holding(centre(rect), self.middle)

    def zoom_to_fit(self, rect: Rect) -> float:
        across = max(self.width - 2 * MARGIN, 1) / max(rect[2] - rect[0], 1)
        return min(across, max(self.height - 2 * MARGIN, 1) / max(rect[3] - rect[1], 1))

    def fitted(self, rect: Rect, largest: float = 1) -> Camera:
        return replace(self, zoom=min(self.zoom_to_fit(rect), largest)).centred(rect)

    def showing(self, rect: Rect, margin: float = 2 * MARGIN) -> Camera:
        """Moved as little as brings a rectangle into view: its start, if it is too large."""
        seen = self.rect_in_view(rect)
        dx = max(min(self.width - margin - seen.right(), 0), margin - seen.left())
        dy = max(min(self.height - margin - seen.bottom(), 0), margin - seen.top())
        return self.panned(dx, dy)

    def sees(self, rect: Rect) -> bool:
        left, top, right, bottom = self.area
        return left <= rect[0] and top <= rect[1] and rect[2] <= right and rect[3] <= bottom

    def near(self, bounds: Rect) -> Camera:
        """Moved so that the graph is not wholly out of view."""
        width, height = self.width / self.zoom, self.height / self.zoom
        left = min(max(self.left, bounds[0] - 0.9 * width), bounds[2] - 0.1 * width)
        top = min(max(self.top, bounds[1] - 0.9 * height), bounds[3] - 0.1 * height)
        return replace(self, left=left, top=top)
