"""One graph as it is drawn: constants are rows; nodes, inputs and outputs are boxes."""

from array import array
from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import NamedTuple

from onnxsmith.analysis.parameters import attribute_parameters, constant_weight, input_parameters
from onnxsmith.layout.grouping import group_items
from onnxsmith.layout.items import Box, Item, Key, Module, Origin, Role, Summary, ancestors
from onnxsmith.layout.layered.graph import MUCH_USED
from onnxsmith.layout.qdq import Folds
from onnxsmith.model import GraphChange, Node, Scope, SparseTensor, Tensor
from onnxsmith.operators import traits

LARGE = 32
"""A graph with more nodes, inputs and outputs than this opens as modules."""
LARGEST_FLAT = 12_000

Stored = Tensor | SparseTensor | Node
"""What a row shows: an initializer, or a Constant node."""


@dataclass(frozen=True)
class Options:
    modules: bool | None = None
    """With None, only large graphs are grouped."""
    fold_shapes: bool = False
    horizontal: bool = False
    only: frozenset[Key] | None = None
    """Draw just these."""
    fold_qdq: bool = True


class _Drawn(NamedTuple):
    node: Node
    inputs: tuple[str, ...]
    is_folded: bool


def is_constant(node: Node) -> bool:
    return node.op_type == "Constant" and len(node.outputs) == 1 and node.is_op("Constant")


class Diagram:
    def __init__(self, scope: Scope, options: Options) -> None:
        self.scope, self.options = scope, options
        self.items: dict[Key, Item] = {}
        self.sources: dict[str, Item] = {}
        """The item where the edges of each value start."""
        self.stored: dict[str, Stored] = {}
        """The values that are drawn as rows."""
        self.use_counts: Counter[str] = Counter()
        """How many node inputs and graph outputs use each value."""
        self.folds = Folds(scope, options.fold_qdq)
        self._gone: dict[Key, Item] = {}

        items = self._collect()
        if options.only is not None:
            items = [item for item in items if item.key in options.only]
        size = len(items) + (len(self.folds.source_of_node) if options.only is None else 0)
        wanted = size > LARGE if options.modules is None else options.modules
        self.grouped = wanted or len(items) > LARGEST_FLAT
        # Folded nodes pass a module's path on to unnamed nodes before them.
        nodes = scope.graph.nodes if self.folds.by_source else [i.node for i in items if i.node]
        self.root = group_items(items, self.sources, nodes, self.grouped, options.fold_shapes)
        groups = [box for box in self.root.children if isinstance(box, Module)]
        numbered = [i for each in groups if each.origin is Origin.NUMBERED for i in each.items()]
        self.numbered_inputs = {item.name for item in numbered if item.role is Role.INPUT}
        self.numbered_outputs = {item.name for item in numbered if item.role is Role.OUTPUT}
        """The graph inputs and outputs that are drawn in groups."""

    def _collect(self) -> list[Item]:
        """All items, in the order of the graph. `_settle` makes the same choices for one value."""
        graph, sources, stored = self.scope.graph, self.sources, self.stored
        outputs = dict.fromkeys(info.name for info in graph.outputs)
        nodes = [(node, node.reads() if node.attributes else node.inputs) for node in graph.nodes]
        if folded := self.folds.source_of_node:
            nodes = [(node, self.folds.drawn_inputs(node)) for node in graph.nodes]
        use_counts = self.use_counts
        use_counts.update(chain.from_iterable([reads for _, reads in nodes]))
        use_counts.update(iter(outputs))
        use_counts.pop("", None)

        if folded:
            nodes = [each for each in nodes if each[0].id not in folded]

        body, role = [], Role.NODE
        for node, reads in nodes:
            made = node.outputs
            if node.op_type == "Constant" and is_constant(node) and (name := made[0]) in use_counts:  # noqa: SIM102
                if name not in outputs and name not in stored and name not in sources:
                    stored[name] = node
                    continue
            body.append(item := Item(node.id, role, reads, made, node))
            for name in made:
                if name not in stored:
                    sources.setdefault(name, item)
        sources.pop("", None)

        roles: dict[str, Role] = {}
        weights: Iterable[Tensor | SparseTensor] = chain(
            graph.sparse_initializers, graph.initializers
        )
        for name, weight in {weight.name: weight for weight in weights}.items():
            if name in sources or name in stored:
                continue
            if name in use_counts and name not in outputs:
                stored[name] = weight
            else:
                roles[name] = Role.WEIGHT
        for info in graph.inputs:
            if info.name not in sources and info.name not in stored:
                roles.setdefault(info.name, Role.INPUT)
        unknown = [name for name in use_counts if name not in sources and name not in stored]
        for name in unknown:
            if name not in roles:
                found = self._from_outside(name, name in outputs)
                if isinstance(found, Role):
                    roles[name] = found
                else:
                    stored[name] = found
        heads = [Item((role, name), role, (), (name,)) for name, role in roles.items()]
        sources.update({item.outputs[0]: item for item in heads})
        tails = [Item((Role.OUTPUT, name), Role.OUTPUT, (name,), ()) for name in outputs]
        items = heads + body + tails
        self.items = {item.key: item for item in items}
        return items

    def _from_outside(self, name: str, is_output: bool) -> Role | Stored:
        outer = None if self.scope.is_main else self.scope.definer(name)
        if outer is None:
            return Role.MISSING
        return Role.OUTER if is_output else _stored_in(outer, name) or Role.OUTER

    def summary(self, module: Module) -> Summary:
        if module.summary is None:
            stale = [module]
            for each in stale:
                stale += [c for c in each.children if isinstance(c, Module) and c.summary is None]
            for each in reversed(stale):
                each.summary = self._summarize(each)
        assert module.summary is not None
        return module.summary

    def _summarize(self, module: Module) -> Summary:
        sources, stored, use_counts = self.sources, self.stored, self.use_counts
        read: dict[str, int] = {}
        made: dict[str, int] = {}
        shared: dict[str, int] = {}
        nodes = array("q")
        items = parameters = layers = 0
        has_folds = bool(self.folds.by_source)
        for child in module.children:
            if isinstance(child, Item):
                items += 1
                node = child.node
                for slot, name in enumerate(child.inputs):
                    if name in sources:
                        read[name] = read.get(name, 0) + 1
                        continue
                    weight = stored.get(name)
                    if isinstance(weight, Node):
                        if use_counts[name] == 1:
                            nodes.append(weight.id)
                        weight = constant_weight(weight)
                    if node and weight and weight.dims:
                        size = input_parameters(node, slot, weight)
                        if use_counts[name] == 1:
                            parameters += size
                        elif size:
                            shared[name] = size
                if node is not None:
                    if has_folds:
                        nodes.extend(each.id for each in self._folded_into(child))
                    nodes.append(node.id)
                    if node.domain or node.op_type in traits.CONTROL_FLOW:
                        parameters += attribute_parameters(node)
                for name in child.outputs:
                    if (uses := use_counts.get(name)) is not None and sources.get(name) is child:
                        made[name] = uses
            elif inner := child.summary:
                again = {
                    name: read[name] + inner.inputs[name]
                    for name in read.keys() & inner.inputs.keys()
                }
                read.update(inner.inputs)
                read.update(again)
                made.update(inner.outputs)
                shared.update(inner.shared_weights)
                items += inner.items
                layers += inner.layers
                nodes += inner.node_ids
                parameters += inner.own_parameters
        for name in made.keys() & read.keys():
            made[name] -= read.pop(name)
            if made[name] <= 0:
                del made[name]
        if module.origin not in (Origin.STACK, Origin.RANGE):
            layers = int(bool(nodes) and not module.is_detail)
        return Summary(read, made, items, nodes, parameters, layers, shared)

    def _folded_into(self, item: Item) -> list[Node]:
        """The folded nodes after an item, and those of weights and inputs that only it reads."""
        folds, sources = self.folds.by_source, self.sources
        names = [name for name in item.outputs if sources.get(name) is item]
        names += [
            name
            for name in item.inputs
            if self.use_counts[name] == 1 and not (name in sources and sources[name].node)
        ]
        return [node for name in names if name in folds for node in folds[name].nodes]

    def update(self, scope: Scope, change: GraphChange, home: Module | None = None) -> list[Item]:
        """Follow an edit, and return the new items. `home` takes the new nodes, if given."""
        pairs, names = self._drawn_pairs(scope, change)
        self.scope = scope
        fresh: list[Item] = []
        read = [name for pair in pairs for side in pair if side for name in side.inputs]
        counts = {name: self.use_counts[name] for name in (*read, *names)}
        for old, new in pairs:
            if old and new and old.node.id in self.items and _same_wiring(old, new):
                self.items[old.node.id].node = new.node
                self.touch(self.items[old.node.id])
                continue
            if old:
                self.use_counts.subtract(old.inputs)
                names.update(old.inputs, old.node.outputs)
                self._remove(old.node.id)
            if new:
                self.use_counts.update(new.inputs)
                names.update(new.inputs, new.node.outputs)
                if not new.is_folded:
                    self._add(self._item_of(new.node), fresh)
        self.use_counts.pop("", None)
        for name in sorted(names - {""}):
            self._settle(name, fresh)
            # How a value is counted and drawn depends on whether one, a few or many read it.
            few, many = sorted((counts.get(name, self.use_counts[name]), self.use_counts[name]))
            if few <= 1 < many or few <= MUCH_USED < many:
                for item in self.consumers_of([name]):
                    self.touch(item)
        fresh = [item for item in fresh if self.items.get(item.key) is item]
        for item in fresh:
            chosen = home if item.node else None
            self._attach(item, chosen or self._home_of(item) or self.root)
        return fresh

    def _drawn_pairs(
        self, scope: Scope, change: GraphChange
    ) -> tuple[list[tuple[_Drawn | None, _Drawn | None]], set[str]]:
        """Renew the folds that an edit touches.

        Returns each node that may be drawn differently, before and after, and the changed values.
        """
        folds, before = self.folds, self.scope

        def drawn(node: Node) -> _Drawn:
            return _Drawn(node, folds.drawn_inputs(node), node.id in folds.source_of_node)

        olds = [*(old for old, _ in change.updated), *change.removed]
        news = [*(new for _, new in change.updated), *change.added]
        wired = (name for node in olds + news for name in (*node.reads(), *node.outputs))
        sources = folds.sources_near(chain(change.values, wired))
        olds += [node for source in sources for node in folds.nodes_around(before, source)]
        old = {node.id: drawn(node) for node in olds}
        folds.renew(scope, sources)
        for source in sources:
            for node in folds.nodes_around(scope, source):
                if node.id not in old and before.node(node.id):  # only a new fold changes it
                    old[node.id] = _Drawn(node, self.items[node.id].inputs, False)
        ids = dict.fromkeys([*old, *(node.id for node in news)])
        pairs = [(old.get(i), drawn(now) if (now := scope.node(i)) else None) for i in ids]
        return pairs, {*change.values, *sources}

    def _settle(self, name: str, fresh: list[Item]) -> None:
        """Decide again how one value is drawn."""
        scope, output = self.scope, (Role.OUTPUT, name)
        is_output = scope.output(name) is not None
        if is_output != (output in self.items):
            self.use_counts[name] += 1 if is_output else -1
            if is_output:
                self._add(Item(output, Role.OUTPUT, (name,), ()), fresh)
            else:
                self._remove(output)
        if self.use_counts[name] <= 0:
            self.use_counts.pop(name, None)
        as_row = name in self.use_counts and not is_output

        producers = () if name in self.folds.source_of_value else scope.producers(name)
        found: Role | Stored | None = None
        if producers:
            found = producers[0] if as_row and is_constant(producers[0]) else Role.NODE
        elif weight := _stored_in(scope, name):
            found = weight if as_row else Role.WEIGHT
        elif scope.input(name):
            found = Role.INPUT
        elif name in self.use_counts:
            found = self._from_outside(name, is_output)

        for node in producers:
            if node is found:
                self._remove(node.id)
            elif node.id not in self.items:
                self._add(self._item_of(node), fresh)
        for role in Role.INPUT, Role.OUTER, Role.MISSING, Role.WEIGHT:
            if role is not found:
                self._remove((role, name))
            elif (role, name) not in self.items:
                self._add(Item((role, name), role, (), (name,)), fresh)

        before = self.sources.pop(name, None), self.stored.pop(name, None)
        if isinstance(found, Role):
            self.sources[name] = self.items[producers[0].id if producers else (found, name)]
        elif found is not None:
            self.stored[name] = found
        source = self.sources.get(name)
        touched = [before[0], source, self.items.get(output)]
        if before[0] is not source or before[1] is not self.stored.get(name):
            touched += self.consumers_of([name])
        for item in filter(None, touched):
            self.touch(item)

    def _item_of(self, node: Node) -> Item:
        return Item(node.id, Role.NODE, self.folds.drawn_inputs(node), node.outputs, node)

    def _add(self, item: Item, fresh: list[Item]) -> None:
        former = self._gone.pop(item.key, None)
        if former is None:
            self.items[item.key] = item
            fresh.append(item)
            return
        # It returns to its old place, as after an undo.
        former.node, former.inputs, former.outputs = item.node, item.inputs, item.outputs
        self.items[item.key] = former
        if former.parent is not None:
            insort(former.parent.children, former, key=lambda box: box.order)
            self.touch(former)

    def _remove(self, key: Key) -> None:
        item = self.items.pop(key, None)
        if item is not None and item.parent is not None:
            self._gone[key] = item
            item.parent.children.remove(item)
            self.touch(item)

    def _attach(self, item: Item, module: Module) -> None:
        """A new input goes before the first box that is not an earlier input, and the rest last."""
        children, place = module.children, len(module.children)
        if item.role is Role.INPUT:
            names = takewhile(item.name.__ne__, (info.name for info in self.scope.graph.inputs))
            earlier = {self.items.get((Role.INPUT, name)) for name in names}
            place = next((n for n, box in enumerate(children) if box not in earlier), place)
        near = [box.order for box in children[max(place - 1, 0) : place + 1]] or [0]
        item.parent = module
        item.order = (
            near[-1] + 1 if place == len(children) else sum(near) / 2 if place else near[0] - 1
        )
        children.insert(place, item)
        self.touch(item)

    def _home_of(self, item: Item) -> Module | None:
        """The innermost module around a new item's neighbours."""
        if item.role in (Role.INPUT, Role.OUTPUT):
            return self.root
        near = [self.sources.get(name) for name in item.inputs[:1]]
        near += [each for each in self.consumers_of(item.outputs) if each.node]
        chains = [list(ancestors(each)) for each in near if each is not None and each.parent]
        for module in chains[0] if chains else ():
            if not module.is_detail and all(module in each for each in chains):
                return module
        return None

    def touch(self, box: Box) -> None:
        for module in ancestors(box):
            module.summary = None
            module.revision += 1

    def items_for(self, key: Key) -> list[Item]:
        """The item with this key or, for a node drawn as a row or an edge, its consumers."""
        if key in self.items:
            return [self.items[key]]
        if isinstance(key, int) and key in self.folds.source_of_node:
            return self.consumers_of([self.folds.source_of_node[key]])
        node = self.scope.node(key) if isinstance(key, int) else None
        return self.consumers_of(node.outputs) if node else []

    def shown_by(self, item: Item) -> list[int]:
        """The ids of an item's node, and of the Constant nodes that are its rows."""
        nodes = (item.node, *map(self.stored.get, item.inputs))
        return [each.id for each in nodes if isinstance(each, Node)]

    def nodes_in(self, boxes: Iterable[Box]) -> list[int]:
        """The ids of these nodes, and of all that these modules count: also Constant rows."""
        found: list[int] = []
        for box in boxes:
            if isinstance(box, Module):
                found += self.summary(box).node_ids
            elif box.node is not None:
                found.append(box.node.id)
        # A row can show a Constant node of an enclosing graph.
        return found if self.scope.is_main else list(filter(self.scope.node, found))

    def consumers_of(self, names: Collection[str]) -> list[Item]:
        folds = self.folds.by_source
        names = [*names, *(each for name in names if name in folds for each in folds[name].results)]
        keys: list[Key] = [node.id for name in names for node in self.scope.consumers(name)]
        keys += [(Role.OUTPUT, name) for name in names]
        return [self.items[key] for key in dict.fromkeys(keys) if key in self.items]


def _stored_in(scope: Scope, name: str) -> Stored | None:
    if producer := scope.producer(name):
        return producer if is_constant(producer) else None
    return scope.initializer(name) or scope.sparse_initializer(name)


def _same_wiring(old: _Drawn, new: _Drawn) -> bool:
    same = old.node.outputs == new.node.outputs and old.inputs == new.inputs
    return same and not new.is_folded and not is_constant(new.node)
