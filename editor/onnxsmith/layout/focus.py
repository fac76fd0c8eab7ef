"""Choose the part of a diagram that matters around a selection."""

from collections.abc import Callable, Collection, Iterable
from enum import Enum

from onnxsmith.layout.diagram import Diagram
from onnxsmith.layout.items import Item, Key


class Focus(Enum):
    NEIGHBOURS = "Neighbours"
    ANCESTORS = "Ancestors"
    DESCENDANTS = "Descendants"
    PATHS = "Paths Between"


def before(diagram: Diagram, item: Item) -> list[Item]:
    return [diagram.sources[name] for name in item.inputs if name in diagram.sources]


def after(diagram: Diagram, item: Item) -> list[Item]:
    return diagram.consumers_of([name for name in item.outputs if name])


def focused(diagram: Diagram, items: Collection[Item], focus: Focus) -> frozenset[Key]:
    found = set(items)
    if focus is Focus.NEIGHBOURS:
        found.update(
            near for item in items for near in before(diagram, item) + after(diagram, item)
        )
    elif focus is Focus.PATHS:
        found = _reach(diagram, items, before) & _reach(diagram, items, after)
    else:
        found = _reach(diagram, items, before if focus is Focus.ANCESTORS else after)
    return frozenset(item.key for item in found)


def _reach(
    diagram: Diagram, items: Iterable[Item], step: Callable[[Diagram, Item], list[Item]]
) -> set[Item]:
    found = set(items)
    pending = list(found)
    while pending:
        fresh = set(step(diagram, pending.pop())) - found
        found |= fresh
        pending += fresh
    return found
