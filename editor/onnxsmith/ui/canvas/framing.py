"""Camera placement: the first view, and keeping the view still through edits."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import QPointF

from onnxsmith.layout.geometry import Point, Rect, around, centre, grown
from onnxsmith.layout.items import Box, Item, Key, Module, Role
from onnxsmith.layout.scene import Scene
from onnxsmith.ui.canvas.camera import MARGIN, Camera

_LEGIBLE = 0.7
_LEGIBLE_MODULES = 0.6
"""An overview is worth seeing whole as long as its titles can be read."""
_OVERVIEW_ZOOM = 1.25
_CLEAR_OF_MINIMAP = 60
_BESIDE_FRAME = 8
_MOST_ANCHORS = 24


class Anchor(NamedTuple):
    """An item, and where in the view its box, or that of its collapsed module, began."""

    key: Key
    at: QPointF


def first_view(scene: Scene, camera: Camera) -> Camera:
    """The whole graph if that can be read, else its inputs at reading zoom."""
    bounds, horizontal = scene.bounds, scene.options.horizontal
    if camera.zoom_to_fit(bounds) >= (_LEGIBLE_MODULES if scene.diagram.grouped else _LEGIBLE):
        return camera.fitted(bounds, _OVERVIEW_ZOOM if scene.diagram.grouped else 1)
    camera = replace(camera, zoom=1)
    top = scene.top
    along, across = (0, 1) if horizontal else (1, 0)
    length, breadth = (camera.width, camera.height)[along], (camera.width, camera.height)[across]
    first = min(_rects_of(scene, Role.INPUT) or top.layout.rects, key=lambda rect: rect[along])
    start = bounds[along] if first[along] - bounds[along] < length / 2 else first[along]
    band = (start, -1e9, start + length, 1e9) if horizontal else (-1e9, start, 1e9, start + length)
    opening = around([top.layout.rects[box] for box in top.layout.boxes_in(band)])
    wide = opening[across + 2] - opening[across]
    if breadth - 2 * MARGIN >= wide * _LEGIBLE:
        camera = replace(camera, zoom=min(1, (breadth - 2 * MARGIN) / wide))
    else:
        opening = first
    middle = centre(opening)[across]
    if horizontal:
        return camera.holding((start, middle), QPointF(MARGIN, breadth / 2))
    spare = breadth - 2 * MARGIN - (opening[2] - opening[0]) * camera.zoom
    aside = min(max(spare / 2, 0), _CLEAR_OF_MINIMAP)
    return camera.holding((middle, start), QPointF(round(breadth / 2 - aside), MARGIN))


def only_shortened(scene: Scene, before: Camera, after: Camera) -> bool:
    """Whether a view of a graph's start has only lost some of its far end, as to a new panel."""
    same_breadth = (
        after.height == before.height if scene.options.horizontal else after.width == before.width
    )
    shorter = after.width < before.width or after.height < before.height
    return same_breadth and shorter and not before.sees(scene.bounds)


def last_box(scene: Scene) -> Rect:
    """The output that lies farthest along the flow or, without outputs, any box that does."""
    rects = scene.top.layout.rects[: len(scene.top.boxes)]
    end = 2 if scene.options.horizontal else 3
    return max(_rects_of(scene, Role.OUTPUT) or rects, key=lambda rect: rect[end])


def _rects_of(scene: Scene, role: Role) -> list[Rect]:
    boxes = zip(scene.top.boxes, scene.top.layout.rects, strict=False)
    return [rect for box, rect in boxes if isinstance(box, Item) and box.role is role]


def making_room(scene: Scene, camera: Camera, module: Module) -> Camera:
    """Moved across the flow, if a module's frame sticks out on one side with room on the other."""
    rect = scene.rect_of(module)
    if rect is None or not module.expanded:
        return camera
    seen, horizontal = camera.rect_in_view(rect), scene.options.horizontal
    start, end = (seen.top(), seen.bottom()) if horizontal else (seen.left(), seen.right())
    breadth = camera.height if horizontal else camera.width
    least, most = sorted((_BESIDE_FRAME - start, breadth - _BESIDE_FRAME - end))
    shift = round(min(max(0, least), most))
    return camera.panned(0, shift) if horizontal else camera.panned(shift, 0)


def revealing(camera: Camera, rect: Rect) -> Camera:
    """It stays as it is if the rectangle can be read already."""
    if camera.zoom >= _LEGIBLE - 0.1 and camera.sees(rect):
        return camera
    zoom = camera.zoom if camera.zoom >= _LEGIBLE else 1
    return camera.fitted(rect, zoom)


def beginning(camera: Camera, rect: Rect) -> Camera:
    """All of a rectangle if it can be read so, else its beginning."""
    if camera.zoom_to_fit(rect) >= _LEGIBLE:
        return revealing(camera, rect)
    zoom = camera.zoom if camera.zoom >= _LEGIBLE else 1
    return replace(camera, zoom=zoom).centred(rect).showing(rect, MARGIN)


def head_of(scene: Scene, box: Box) -> Point | None:
    """Where the flow enters a box. That of a frame lies where its collapsed card would."""
    place = scene.locate(box)
    if place is None:
        return None
    cluster, index, (x, y) = place
    rect, axis = cluster.layout.rects[index], cluster.layout.layered.axes[index]
    dx, dy = cluster.layout.moves.get(index, (0, 0))
    return (x + rect[0], y + axis + dy) if cluster.horizontal else (x + axis + dx, y + rect[1])


def anchors_in(scene: Scene, camera: Camera) -> list[Anchor]:
    middle = camera.to_scene(camera.middle)
    reach = min(camera.width / camera.zoom, 2400) / 2, min(camera.height / camera.zoom, 1600) / 2
    anchors = []
    for box in islice(scene.items_in(grown((*middle, *middle), *reach)), _MOST_ANCHORS):
        item = box if isinstance(box, Item) else next(box.items(), None)
        if item is not None and (head := head_of(scene, box)):
            anchors.append(Anchor(item.key, camera.to_view(head)))
    return anchors


def steadied(scene: Scene, camera: Camera, anchors: list[Anchor]) -> Camera | None:
    """Moved along with what was in view. None if nothing of that is left."""
    shifts: Counter[tuple[float, float]] = Counter()
    for key, at in anchors:
        item = scene.diagram.items.get(key)
        if item is not None and (head := head_of(scene, item)):
            shift = at - camera.to_view(head)
            shifts[round(shift.x(), 2), round(shift.y(), 2)] += 1
    if not shifts:
        return None
    return camera if (0, 0) in shifts else camera.panned(*shifts.most_common(1)[0][0])
