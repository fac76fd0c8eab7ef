"""Build the tree of modules."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby, pairwise

from onnxsmith.layout.grouping.paths import module_paths
from onnxsmith.layout.grouping.repeats import cut_widths, find_repeats, narrow_cuts
from onnxsmith.layout.grouping.schedule import components, schedule
from onnxsmith.layout.grouping.shape_math import shape_arithmetic
from onnxsmith.layout.items import Box, Item, Module, Origin, Role
from onnxsmith.progress import checkpoint

_MOST_LOOSE = 600
"""More operators than this in one module are searched for repeats, and cut into stretches."""
_STRETCH = 120
_MOST_MODULES = 32
_CLUTTER = 12
"""More loose operators than this hide the modules beside them, and are gathered up."""
_SMALLEST_STRETCH = 4


def group_items(
    items: list[Item], sources: Mapping[str, Item], modules: bool, fold_shapes: bool
) -> Module:
    root = Module("")
    root.expanded = True
    root.hold(_Grouper(items, sources).top() if modules else list(items))
    if fold_shapes:
        arithmetic = shape_arithmetic(items, sources)
        for module in list(root.modules()):
            _fold(module, arithmetic, sources)
    return root


class _Grouper:
    def __init__(self, items: list[Item], sources: Mapping[str, Item]) -> None:
        self.sources = sources
        self.paths = module_paths(items, sources)
        self.items = items
        self.names = 0

    def top(self) -> list[Box]:
        ends = [item for item in self.items if item.node is None]
        free = [item for item in ends if item not in self.paths]
        # A few inputs and outputs frame the picture. Many are put with the nodes that use them.
        outside = set(free if len(free) <= _MOST_MODULES else _first_of_each(free))
        inside = self._beside_their_nodes([item for item in self.items if item not in outside])
        heads = [item for item in free if item in outside and item.role is not Role.OUTPUT]
        tails = [item for item in free if item in outside and item.role is Role.OUTPUT]
        return [*heads, *self._children(inside, 0), *tails]

    def _beside_their_nodes(self, items: list[Item]) -> list[Item]:
        heads = {item.name: item for item in items if item.node is None and item.makes}
        tails = {item.name: item for item in items if item.role is Role.OUTPUT}
        if not heads and not tails:
            return items
        ordered = []
        for item in items:
            if item.node is not None:
                for name in item.reads:
                    if name in heads:
                        ordered.append(heads.pop(name))
                ordered.append(item)
                for name in item.makes:
                    if name in tails:
                        ordered.append(tails.pop(name))
        return [*ordered, *heads.values(), *tails.values()]

    def _children(self, items: list[Item], depth: int) -> list[Box]:
        """The depth of this recursion is that of a name, which is bounded."""
        checkpoint()
        paths = map(self.paths.get, items)
        labels = [path[depth] if path and len(path) > depth else None for path in paths]
        children: list[Box] = []
        if any(labels):
            runs = schedule(items, labels, self.sources)
            if len(runs) == 1 and not depth:
                return self._children(items, 1)
            parts = Counter(label for label, run in runs if len(run) > 2)
            seen: Counter[str] = Counter()
            for label, run in runs:
                if label is None or len(run) <= 2:
                    children += run
                    continue
                seen[label] += 1
                inner = self._children(run, depth + 1)
                name = f"{label} (part {seen[label]})" if parts[label] > 1 else label
                if len(inner) == 1 and isinstance(only := inner[0], Module):
                    only.name = f"{name}/{only.name}"
                    children.append(only)
                else:
                    children.append(Module(name).hold(inner))
        else:
            children += items
        if len(children) <= _CLUTTER:
            return children
        loose = sum(isinstance(child, Item) for child in children)
        if loose > _MOST_LOOSE or (loose == len(children) and not depth):
            children = self._each_loose_run(children, by_structure=True)
        elif _CLUTTER < loose < len(children):
            children = self._each_loose_run(children, by_structure=False)
        return _in_ranges(children)

    def _each_loose_run(self, children: list[Box], by_structure: bool) -> list[Box]:
        result: list[Box] = []
        for _, group in groupby(children, type):
            run = list(group)
            items = [box for box in run if isinstance(box, Item)]
            if len(items) < _SMALLEST_STRETCH:
                result += run
            else:
                result += self._by_structure(items) if by_structure else self._gathered(items)
        return result

    def _gathered(self, items: list[Item]) -> list[Box]:
        leaders = components(items, self.sources)
        groups: dict[Item, list[Box]] = defaultdict(list)
        for item in items:
            groups[leaders[item]].append(item)
        result: list[Box] = []
        for group in groups.values():
            result += [_stretch(group)] if len(group) >= _SMALLEST_STRETCH else group
        return result

    def _by_structure(self, items: list[Item]) -> list[Box]:
        widths = cut_widths(items, self.sources)
        result: list[Box] = []
        at = 0
        for start, period, times in [*find_repeats(items, widths), (len(items), 0, 0)]:
            for first, last in pairwise(narrow_cuts(at, start, widths, _STRETCH)):
                run: list[Box] = list(items[first:last])
                result += [_stretch(run)] if _CLUTTER < len(run) < len(items) else run
            at = start
            for _ in range(times):
                block = Module(f"block.{self.names}", Origin.REPEAT)
                result.append(block.hold(list(items[at : at + period])))
                self.names += 1
                at += period
        return result


def _first_of_each(ends: list[Item]) -> list[Item]:
    inputs = [item for item in ends if item.role is Role.INPUT]
    return inputs[:2] + [item for item in ends if item.role is Role.OUTPUT][:1]


def _stretch(boxes: list[Box]) -> Module:
    """It is named after its first and last operators."""
    names = [box.node.op_type for box in boxes if isinstance(box, Item) and box.node]
    return Module(f"{names[0]} … {names[-1]}" if names else "values", Origin.STRETCH).hold(boxes)


def _in_ranges(children: list[Box]) -> list[Box]:
    """Of a long row of modules, the first stays in view as a sample and the rest become one."""
    places = [index for index, child in enumerate(children) if isinstance(child, Module)]
    if len(places) <= _MOST_MODULES:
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
    if len(places) > _MOST_MODULES:
        step = 10
        while len(places) > step * _MOST_MODULES:
            step *= 10
        cuts = [0, *places[step - skipped :: step], len(boxes)]
        boxes = [_range(boxes[a:b], 0 if a else skipped) for a, b in pairwise(cuts)]
    return Module(name, Origin.RANGE).hold(boxes)


def _fold(module: Module, arithmetic: set[Item], sources: Mapping[str, Item]) -> None:
    own = [child for child in module.children if isinstance(child, Item) and child in arithmetic]
    if len(own) < 2:
        return
    labels: dict[Item, Box] = dict(components(own, sources))
    items: list[Item] = []
    for child in module.children:
        inside = list(child.items()) if isinstance(child, Module) else [child]
        if isinstance(child, Module):
            labels.update(dict.fromkeys(inside, child))
        items += inside
    children: dict[Box, None] = {}
    for label, run in schedule(items, [labels.get(item) for item in items], sources):
        if isinstance(label, Module):
            children[label] = None
        elif label is None or len(run) == 1:
            children.update(dict.fromkeys(run))
        else:
            children[Module("shape", Origin.SHAPES).hold(list(run))] = None
    module.hold(list(children))
