"""Gather long rows of modules: equal layers into a stack, and any others into ranges."""

from itertools import pairwise

from onnxsmith.analysis.modules import split_number
from onnxsmith.layout.families import Family, family_of
from onnxsmith.layout.items import Box, Item, Module, Origin

MOST_MODULES = 32
_SMALLEST_STACK = 3


def in_stacks(children: list[Box]) -> list[Box]:
    """Layers that are numbered in sequence and built alike become one box, `12 × layers`."""
    runs: list[list[int]] = []
    expected: tuple[str, int, object] | None = None
    build: object = None
    last_outline: list[str] = []
    for index, child in enumerate(children):
        if not isinstance(child, Module):
            continue
        stem, number = split_number(child.name.partition("/")[0])
        if number is None or child.origin not in (Origin.NAMES, Origin.REPEAT):
            expected = None
            continue
        outline = [_part_name(box) for box in child.children]
        if outline != last_outline or not any(outline):
            build, last_outline = _build_of(child), outline
        if expected != (stem, number, build):
            runs.append([])
        runs[-1].append(index)
        expected = stem, number + 1, build
    result = list(children)
    for run in reversed(runs):
        if len(run) >= _SMALLEST_STACK:
            layers = children[run[0] : run[-1] + 1]
            stem = split_number(layers[0].name.partition("/")[0])[0] or "layer"
            stack = Module(f"{len(run):,} × {stem}", Origin.STACK)
            result[run[0] : run[-1] + 1] = [stack.hold(in_ranges(layers))]
    return result


def _build_of(layer: Module) -> object:
    """What equal layers share. The first often has more nodes, whose results the others reuse."""
    parts = {
        name.partition("/")[0].partition(" (part ")[0]
        for child in layer.children
        if (name := _part_name(child)) and _has_layer_operator(child)
    }
    return parts or [item.node.op_type for item in layer.items() if item.node]


def _part_name(box: Box) -> str:
    if isinstance(box, Item):
        return box.module_name
    return "" if box.origin is Origin.STRETCH else box.name


def _has_layer_operator(box: Box) -> bool:
    items = box.items() if isinstance(box, Module) else [box]
    return any(item.node and family_of(item.node.op_type) is Family.LAYER for item in items)


def in_ranges(children: list[Box]) -> list[Box]:
    """Of a long row of modules, the first stays in view as a sample and the rest become one."""
    if len(children) <= MOST_MODULES:
        return children
    places = [index for index, child in enumerate(children) if isinstance(child, Module)]
    if len(places) <= MOST_MODULES:
        return children
    start, stop = places[1], places[-1] + 1
    return [*children[:start], _range(children[start:stop], 1), *children[stop:]]


def _range(boxes: list[Box], skipped: int) -> Module:
    modules = {index: box for index, box in enumerate(boxes) if isinstance(box, Module)}
    places = list(modules)
    first, last = modules[places[0]], modules[places[-1]]
    if len(boxes) == 1:
        return first
    name = f"{first.name} – {last.name}"
    if first.origin is Origin.STRETCH:
        name = f"{first.name.partition(' … ')[0]} … {last.name.rpartition(' … ')[2]}"
    if len(places) > MOST_MODULES:
        step = 10
        while len(places) > step * MOST_MODULES:
            step *= 10
        cuts = [0, *places[step - skipped :: step], len(boxes)]
        boxes = [_range(boxes[a:b], 0 if a else skipped) for a, b in pairwise(cuts)]
    return Module(name, Origin.RANGE).hold(boxes)
