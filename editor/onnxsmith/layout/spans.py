"""Where modules begin and end along the flow, for a graph that is too far away to read."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from onnxsmith.layout.diagram import Diagram, Options
from onnxsmith.layout.items import Item, Module
from onnxsmith.layout.module_text import title
from onnxsmith.layout.scene import Scene

_LEVELS = 3
Extent = tuple[float, float]


class Span(NamedTuple):
    title: str
    level: int
    start: float
    end: float


class Spans:
    """Make a new one when the scene changes. A flat scene gets the modules of the outline."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._title = cache(lambda module: title(self._diagram, module))
        self._children: dict[Module, list[tuple[Module, Extent]]] = {}

    @cached_property
    def _diagram(self) -> Diagram:
        drawn = self._scene.diagram
        options = Options(True, only=drawn.options.only, fold_qdq=drawn.options.fold_qdq)
        return drawn if drawn.grouped else Diagram(drawn.scope, options)

    def between(self, low: float, high: float, shortest: float) -> Iterator[Span]:
        """Those in a stretch of the flow, by level, less any that hold the whole stretch."""
        pending = [(self._diagram.root, 0)]
        for module, level in pending:
            for child, (start, end) in self._children_of(module):
                if end - start < shortest or end < low or start > high:
                    continue
                holds_all = start < low and high < end
                if not holds_all:
                    yield Span(self._title(child), level, start, end)
                if holds_all or level + 1 < _LEVELS:
                    pending.append((child, level + (not holds_all)))

    def _children_of(self, module: Module) -> list[tuple[Module, Extent]]:
        """Of modules that lie side by side, the longest."""
        if module not in self._children:
            inside = module.children if module.expanded or not self._scene.diagram.grouped else ()
            extents = {c: e for c in inside if isinstance(c, Module) and (e := self._extent(c))}
            kept: list[tuple[Module, Extent]] = []
            for child, (start, end) in sorted(extents.items(), key=lambda each: sum(each[1])):
                if kept and start < kept[-1][1][1]:
                    before, (first, last) = kept.pop()
                    if last - start > min(end - start, last - first) / 2:
                        if last - first > end - start:
                            child, start, end = before, first, last
                    else:
                        kept.append((before, (first, last)))
                        start = last
                kept.append((child, (start, end)))
            self._children[module] = kept
        return self._children[module]

    def _extent(self, module: Module) -> Extent | None:
        scene = self._scene
        if scene.diagram.grouped:
            rect = scene.rect_of(module)
        else:
            drawn: list[Item | None] = [scene.diagram.items.get(i.key) for i in module.items()]
            rect = scene.rect_around(item for item in drawn if item and item.node)
        along = 0 if scene.options.horizontal else 1
        return (rect[along], rect[along + 2]) if rect else None
