"""Keyboard navigation: the box that an arrow key selects."""

from math import dist

from onnxsmith.layout.focus import after, before
from onnxsmith.layout.geometry import Point, Rect, centre, grown
from onnxsmith.layout.items import Box, Item
from onnxsmith.layout.scene import Scene

_MOST_TRIED = 200


def along_edge(scene: Scene, box: Box, forward: bool) -> Box | None:
    """The nearest of the boxes that read it, or that it reads."""
    diagram, rect = scene.diagram, scene.rect_of(box)
    if isinstance(box, Item):
        items = (after if forward else before)(diagram, box)
    elif forward:
        items = diagram.consumers_of(diagram.summary(box).outputs)
        inside = set(box.items())
        items = [item for item in items if item not in inside]
    else:
        items = [diagram.sources[name] for name in diagram.summary(box).inputs]
    boxes = [each for each in dict.fromkeys(map(scene.shown, items[:_MOST_TRIED])) if each != box]
    return None if rect is None else _nearest(scene, boxes, centre(rect))


def beside(scene: Scene, box: Box, onward: bool) -> Box | None:
    """The next box across the flow: to the right (or below) if `onward`."""
    rect = scene.rect_of(box)
    if rect is None:
        return None
    across = 1 if scene.options.horizontal else 0
    middle, sign = centre(rect), 1 if onward else -1
    for slack in 0, 150:
        reach = (slack, 3000) if across else (3000, slack)
        boxes = [
            other
            for other in scene.items_in(grown(rect, *reach))
            if (seen := scene.rect_of(other)) and sign * (centre(seen)[across] - middle[across]) > 8
        ]
        if boxes:
            return _nearest(scene, boxes, middle)
    return None


def nearest_to(scene: Scene, point: Point, area: Rect) -> Box | None:
    reach = min(area[2] - area[0], 3000), min(area[3] - area[1], 3000)
    return _nearest(scene, list(scene.items_in(grown((*point, *point), *reach))), point)


def _nearest(scene: Scene, boxes: list[Box], point: Point) -> Box | None:
    distances = {box: dist(centre(rect), point) for box in boxes if (rect := scene.rect_of(box))}
    return min(distances, key=distances.__getitem__, default=None)
