"""Build the tree of modules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import count, groupby

from onnxsmith.analysis.modules import ModulePath, is_mostly_named, module_paths, split_number
from onnxsmith.analysis.numbered import numbered_groups
from onnxsmith.layout.grouping.schedule import components, schedule
from onnxsmith.layout.grouping.shape_math import shape_arithmetic
from onnxsmith.layout.grouping.stacks import MOST_MODULES, in_ranges, in_stacks
from onnxsmith.layout.grouping.structure import CLUTTER, by_structure, stretch
from onnxsmith.layout.items import Box, Item, Module, Origin, Role
from onnxsmith.model import Node
from onnxsmith.progress import checkpoint

_MOST_LOOSE = 600
"""More operators than this in one module are searched for structure."""
_FEWEST_UNNAMED = 40
"""In a larger graph with hardly any module paths, structure is the better guide."""
_MOST_REORDERED = 10_000
_SMALLEST_MODULE = 3
_WRAPPER_SHARE = 0.85
"""A module with this share of all nodes and several kinds of part only wraps the model."""


def group_items(
    items: list[Item],
    sources: Mapping[str, Item],
    nodes: Iterable[Node],
    modules: bool,
    fold_shapes: bool,
) -> Module:
    """`nodes` are those that the module paths come from."""
    root = Module("")
    root.expanded = True
    root.hold(_Grouper(items, sources, nodes).top() if modules else list(items))
    if fold_shapes:
        arithmetic = shape_arithmetic(items, sources)
        for module in list(root.modules()):
            _fold(module, arithmetic, sources)
    return root


class _Grouper:
    def __init__(
        self, items: list[Item], sources: Mapping[str, Item], nodes: Iterable[Node]
    ) -> None:
        self.items, self.sources = items, sources
        by_id = module_paths(nodes)
        if len(items) > _FEWEST_UNNAMED and not is_mostly_named(nodes, by_id):
            by_id = {}
        paths = [by_id.get(item.node.id, ()) for item in items if item.node]
        self.paths = dict(zip([i for i in items if i.node], _unwrapped(paths), strict=True))
        self.block_numbers = count()

    def top(self) -> list[Box]:
        ends = [item for item in self.items if item.node is None]
        inputs, outputs = _numbered(ends, Role.INPUT), _numbered(ends, Role.OUTPUT)
        outside = {item for group in (*inputs, *outputs) for item in group.items()}
        free = [item for item in ends if item not in outside]
        # A few inputs and outputs frame the picture. Many are put with the nodes that use them.
        free = free if len(free) <= MOST_MODULES else _first_of_each(free)
        outside.update(free)
        inside = self._beside_their_nodes([item for item in self.items if item not in outside])
        heads = [item for item in free if item.role is not Role.OUTPUT]
        tails = [item for item in free if item.role is Role.OUTPUT]
        return [*heads, *inputs, *self._children(inside, 0), *tails, *outputs]

    def _beside_their_nodes(self, items: list[Item]) -> list[Item]:
        ends = [item for item in items if item.node is None]
        heads = {item.name: item for item in ends if item.outputs}
        tails = {item.name: item for item in ends if item.role is Role.OUTPUT}
        if not heads and not tails:
            return items
        ordered = []
        for item in items:
            if item.node is not None:
                for name in item.inputs:
                    if name in heads:
                        ordered.append(heads.pop(name))
                ordered.append(item)
                for name in item.outputs:
                    if name in tails:
                        ordered.append(tails.pop(name))
        return [*ordered, *heads.values(), *tails.values()]

    def _children(self, items: list[Item], depth: int) -> list[Box]:
        """The depth of this recursion is that of a module path, which is bounded."""
        checkpoint()
        children = self._by_path(items, depth)
        if len(children) < _SMALLEST_MODULE:
            return children
        loose = list(map(type, children)).count(Item)
        if loose > _MOST_LOOSE or (CLUTTER < loose == len(children) and not depth):
            children = self._each_loose_run(children, find_structure=True)
            loose = list(map(type, children)).count(Item)
        if loose < len(children):
            children = in_stacks(children)
            if loose > CLUTTER or not depth:
                children = self._each_loose_run(children, find_structure=False)
        return in_ranges(children)

    def _by_path(self, items: list[Item], depth: int) -> list[Box]:
        paths = list(map(self.paths.get, items))
        label_of = {p: p[depth] if p and len(p) > depth else None for p in set(paths)}
        if not any(label_of.values()):
            return list(items)
        labels = list(map(label_of.__getitem__, paths))
        gather = not depth and len(items) <= _MOST_REORDERED and labels.count(None) <= CLUTTER
        runs = schedule(items, labels, self.sources, gather)
        parts = Counter(label for label, run in runs if len(run) >= _SMALLEST_MODULE)
        seen: Counter[str] = Counter()
        children: list[Box] = []
        for label, run in runs:
            if label is None or len(run) < _SMALLEST_MODULE:
                children += run
                for item in run if label and not parts[label] else ():
                    item.module_name = label or ""
                continue
            seen[label] += 1
            inner = self._children(run, depth + 1)
            name = f"{label} (part {seen[label]})" if parts[label] > 1 else label
            if len(inner) == 1 and isinstance(only := inner[0], Module):
                if only.origin is Origin.NAMES:
                    only.name = f"{name}/{only.name}"
                    children.append(only)
                    continue
                if only.origin is Origin.STACK and split_number(label)[1] is None:
                    only.name = f"{name}: {only.name}"
                    children.append(only)
                    continue
            children.append(Module(name).hold(inner))
        return children

    def _each_loose_run(self, children: list[Box], find_structure: bool) -> list[Box]:
        result: list[Box] = []
        for _, group in groupby(children, type):
            run = list(group)
            items = [box for box in run if isinstance(box, Item)]
            if len(items) < _SMALLEST_MODULE:
                result += run
            elif find_structure:
                result += by_structure(items, self.block_numbers)
            else:
                result += self._gathered(items)
        return result

    def _gathered(self, items: list[Item]) -> list[Box]:
        leaders = components(items, self.sources)
        groups: dict[Item, list[Box]] = defaultdict(list)
        for item in items:
            groups[leaders[item]].append(item)
        result: list[Box] = []
        for group in groups.values():
            result += [stretch(group)] if len(group) >= _SMALLEST_MODULE else group
        return result


def _unwrapped(paths: list[ModulePath]) -> list[ModulePath]:
    """Without the outer modules, such as `model`, that would only put a frame around it all."""
    sizes = Counter(paths)
    wrappers: tuple[str, ...] = ()
    while True:
        depth = len(wrappers)
        inner: Counter[str] = Counter()
        for path, size in sizes.items():
            if len(path) > depth and path[:depth] == wrappers:
                inner[path[depth]] += size
        if not inner:
            break
        ((name, size),) = inner.most_common(1)
        outer = (*wrappers, name)
        below = {p[depth + 1] for p in sizes if len(p) > depth + 1 and p[: depth + 1] == outer}
        kinds = {split_number(each)[0] for each in below}
        if size < _WRAPPER_SHARE * len(paths) or (len(kinds) < 2 and len(inner) > 1):
            break
        wrappers = outer
    if not wrappers:
        return paths
    shortened = {}
    for path in sizes:
        pairs = zip(path, wrappers, strict=False)
        shared = next((at for at, (a, b) in enumerate(pairs) if a != b), len(wrappers))
        shortened[path] = path[shared:]
    return list(map(shortened.__getitem__, paths))


def _numbered(ends: list[Item], role: Role) -> list[Module]:
    items = {item.name: item for item in ends if item.role is role}
    return [
        Module(wildcard, Origin.NUMBERED).hold([items[name] for name in names])
        for wildcard, names in numbered_groups(items).items()
    ]


def _first_of_each(ends: list[Item]) -> list[Item]:
    inputs = [item for item in ends if item.role is Role.INPUT]
    return inputs[:2] + [item for item in ends if item.role is Role.OUTPUT][:1]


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
