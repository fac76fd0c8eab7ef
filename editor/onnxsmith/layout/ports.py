"""The places on a box where wires are picked up and put down."""

from collections.abc import Iterator
from itertools import chain, count, islice, repeat
from typing import NamedTuple

from onnxsmith.layout.cards import HEADER, ROW, ROW_MARGIN
from onnxsmith.layout.geometry import Point, Rect
from onnxsmith.layout.items import Item, Role
from onnxsmith.layout.picking import slot_links
from onnxsmith.layout.scene import Scene
from onnxsmith.layout.slots import slot_names

_STEP = 14.0
_MOST_PORTS = 64
_MOST_FREE_PORTS = 32
_CORNER = 11.0
"""No port comes nearer than this to the top right corner, which is for badges."""


class Port(NamedTuple):
    item: Item
    is_input: bool
    slot: int
    label: str
    value: str
    """Empty for a slot that is not connected."""
    point: Point


def ports_of(scene: Scene, item: Item) -> list[Port]:
    place = scene.locate(item)
    if place is None or place[0].boxes[place[1]] is not item:
        return []
    cluster, index, (dx, dy) = place
    layout, rect = cluster.layout, cluster.layout.rects[index]

    inputs = {slot: layout.ends[link] for slot, link in slot_links(cluster, index).items()}
    for number, row in enumerate(cluster.cards[index].rows):
        if (at := row.empty_slot if row.slot is None else row.slot) is not None:
            inputs[at] = rect[0], rect[1] + HEADER + ROW_MARGIN + (number + 0.5) * ROW
    labels = slot_names(scene.diagram.scope, item.node) if item.node else []
    values = item.node.inputs if item.node else ()
    if item.role is Role.OUTPUT:
        labels, values = ["output"], item.inputs
    labels = labels[:_MOST_PORTS]
    loose = [slot for slot in range(len(labels)) if not inputs.get(slot)][:_MOST_FREE_PORTS]
    free = _free_places(rect, list(inputs.values()), True, layout.horizontal, len(loose))
    inputs.update(zip(loose, free, strict=False))
    ports = []
    for slot, label in enumerate(labels):
        if point := inputs.get(slot):
            value = values[slot] if slot < len(values) else ""
            ports.append(Port(item, True, slot, label, value, (point[0] + dx, point[1] + dy)))

    starts = {cluster.nets[net][0]: point for net, point in layout.starts.get(index, {}).items()}
    spare = len(item.outputs) - len(starts)
    free = _free_places(rect, list(starts.values()), False, layout.horizontal, spare)
    for slot, value in enumerate(item.outputs[:_MOST_PORTS]):
        if value:
            x, y = starts.get(value) or next(free)
            ports.append(Port(item, False, slot, value, value, (x + dx, y + dy)))
    return ports


def _free_places(
    rect: Rect, taken: list[Point | None], incoming: bool, horizontal: bool, wanted: int
) -> Iterator[Point]:
    """Places along the side where edges arrive or leave, in order and clear of those in use."""
    across, along = (1, 0) if horizontal else (0, 1)
    side = rect[along if incoming else along + 2]
    used = [point[across] for point in taken if point is not None and point[along] == side]
    start = (rect[across] + rect[across + 2] - _STEP * (wanted - 1)) / 2

    def free(first: float, step: float) -> list[float]:
        places = (first + number * step for number in count())
        clear = (at for at in places if all(abs(at - other) >= _STEP - 2 for other in used))
        return list(islice(clear, max(wanted, 1)))

    chosen, last = free(start, _STEP), rect[across + 2] - _CORNER
    if incoming and not horizontal and chosen[-1] > last:
        chosen = free(last, -_STEP)[::-1]
    return ((side, at) if horizontal else (at, side) for at in chain(chosen, repeat(chosen[-1])))
