"""The stacks of repeated layers in a graph, from module paths or else from repeated operators."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from statistics import median

from onnxsmith.analysis.modules import ModulePath, module_paths, own_path, split_number
from onnxsmith.analysis.repeats import cut_widths, find_repeats
from onnxsmith.model import Node, Scope
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import traits

_UNNAMED_SHARE = 0.1
_SMALLEST_SHARE = 0.25
"""A last member with less than this share of the usual size is no layer, but a final norm."""


@dataclass(frozen=True)
class Stack:
    path: ModulePath
    """Of its layers, without their number: ("encoder", "layer")."""
    layers: dict[int, list[Node]]
    """By number, in order. Each has its nodes in topological order."""
    roles: dict[int, Hashable]
    """By node id. Nodes that do the same job in different layers have the same role."""
    trailing: dict[int, list[Node]]
    """Nodes that are numbered like a further layer."""
    is_named: bool

    @property
    def name(self) -> str:
        return ".".join(filter(None, self.path))

    @property
    def size(self) -> int:
        return sum(map(len, self.layers.values()))


def find_stacks(scope: Scope) -> list[Stack]:
    """The largest first. A stack may lie inside a layer of another."""
    nodes = sorted_nodes(scope.graph.nodes)
    stacks = _named(nodes)
    taken = {node_id for stack in stacks for node_id in stack.roles}
    computing = [node for node in nodes if not node.is_op("Constant")]
    unnamed = sum(own_path(node) is None for node in computing)
    if unnamed > _UNNAMED_SHARE * len(computing) or not stacks:
        repeats = _unnamed(scope, nodes)
        stacks = [_completed(stack, repeats) for stack in stacks]
        stacks += [each for each in repeats if taken.isdisjoint(each.roles)]
    return sorted(stacks, key=lambda stack: -stack.size)


def data_dependents(nodes: Iterable[Node], names: Iterable[str]) -> set[str]:
    """These values, and those computed from their elements rather than only from their shapes."""
    found = set(names)
    for node in nodes:
        if not node.is_op(*traits.SHAPE_READING) and not found.isdisjoint(node.reads()):
            found.update(filter(None, node.outputs))
    return found


def runtime_values(scope: Scope, nodes: Iterable[Node]) -> set[str]:
    """The values that depend on the elements of the graph's inputs."""
    fed = (info.name for info in scope.graph.inputs if not scope.initializer(info.name))
    return data_dependents(nodes, [*fed, *scope.graph.captures])


def _named(nodes: list[Node]) -> list[Stack]:
    paths = module_paths(nodes)
    members: dict[ModulePath, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        path = paths.get(node.id, ())
        for depth, part in enumerate(path):
            stem, number = split_number(part)
            if number is not None:
                members[*path[:depth], stem][number].append(node)
    stacks = []
    for path, numbered in members.items():
        layers = {number: _certain(numbered[number]) for number in sorted(numbered)}
        layers, trailing = {number: each for number, each in layers.items() if each}, {}
        if len(layers) < 2:
            continue
        last = max(layers)
        if len(layers[last]) < _SMALLEST_SHARE * median(map(len, layers.values())):
            trailing[last] = layers.pop(last)
        if len(layers) >= 2:
            inside = (node for layer in layers.values() for node in layer)
            roles: dict[int, Hashable] = {
                n.id: (paths[n.id][len(path) :], n.op_type) for n in inside
            }
            stacks.append(Stack(path, layers, roles, trailing, is_named=True))
    return stacks


def _completed(stack: Stack, repeats: list[Stack]) -> Stack:
    """With the fused nodes that an optimizer left unnamed, if repeated operators place them."""
    for repeat in repeats:
        if len(repeat.layers) != len(stack.layers) or not repeat.roles.keys() - stack.roles:
            continue
        block_of = {node.id: at for at, block in repeat.layers.items() for node in block}
        blocks = [
            {block_of[n.id] for n in layer if n.id in block_of and own_path(n) is not None}
            for layer in stack.layers.values()
        ]
        if blocks == [{at} for at in repeat.layers]:
            layers = dict(zip(stack.layers, repeat.layers.values(), strict=True))
            return replace(stack, layers=layers, roles=repeat.roles)
    return stack


def _certain(layer: list[Node]) -> list[Node]:
    """Its named nodes and those between them, but no pre- or postprocessing that it adopted."""
    named = {node.id for node in layer if own_path(node) is not None}
    after, made = set(), set[str]()
    for node in layer:
        if not node.is_op("Constant") and (node.id in named or not made.isdisjoint(node.reads())):
            after.add(node.id)
            made.update(filter(None, node.outputs))
    certain, needed = [], set[str]()
    for node in reversed(layer):
        between = node.id in after and not needed.isdisjoint(node.outputs)
        if node.id in named or between or node.is_op("Cast", "Constant", *traits.QUANTIZATION):
            certain.append(node)
            needed.update(filter(None, node.reads()))
    return certain[::-1]


def _unnamed(scope: Scope, nodes: list[Node]) -> list[Stack]:
    """Shape arithmetic and masks are left out: exporters compute them in the first layer only."""
    runtime = runtime_values(scope, nodes)
    nodes = [node for node in nodes if not runtime.isdisjoint(node.outputs)]
    weighted = (n for n in nodes if any(_is_matrix(scope, name) for name in n.inputs))
    if main := data_dependents(nodes, (name for node in weighted for name in node.outputs)):
        nodes = [node for node in nodes if not main.isdisjoint(node.outputs)]
    widths = cut_widths([node.reads() for node in nodes], [node.outputs for node in nodes])
    stacks: list[Stack] = []
    for start, period, times in find_repeats([node.op_type for node in nodes], widths):
        layers = {n: nodes[start + n * period : start + (n + 1) * period] for n in range(times)}
        roles: dict[int, Hashable] = {
            node.id: place for layer in layers.values() for place, node in enumerate(layer)
        }
        name = f"blocks{len(stacks) + 1}" if stacks else "blocks"
        stacks.append(Stack((name,), layers, roles, {}, is_named=False))
    return stacks


def _is_matrix(scope: Scope, name: str) -> bool:
    tensor = scope.tensor(name)
    return tensor is not None and sum(size > 1 for size in tensor.dims) >= 2
