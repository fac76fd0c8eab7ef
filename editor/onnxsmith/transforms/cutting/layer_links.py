"""How the layers of a stack are joined to each other, and to the graph's inputs and outputs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from onnxsmith.analysis.layers import Stack, runtime_values
from onnxsmith.analysis.numbered import series_of
from onnxsmith.model import Node, Scope
from onnxsmith.model.order import sorted_nodes
from onnxsmith.operators import traits

_ADAPTERS = ("Cast", "Identity")

Series = dict[str, int | None]
"""Graph inputs or outputs that differ only by a number, in order, each with its layer."""


class LayerLinks:
    def __init__(self, scope: Scope, stack: Stack) -> None:
        self.scope, self.stack = scope, stack
        self._numbers = list(stack.layers)
        self._layer_of = {node.id: n for n, layer in stack.layers.items() for node in layer}
        self._runtime = runtime_values(scope, sorted_nodes(scope.graph.nodes))
        graph = scope.graph
        fed = [info.name for info in graph.inputs if not scope.initializer(info.name)]
        self.inputs = self._per_layer(fed, is_input=True)
        self.outputs = self._per_layer([info.name for info in graph.outputs], is_input=False)
        self._per_layer_inputs = {name for series in self.inputs for name in series}

    def bypass(self, number: int) -> dict[str, str]:
        """For each result that a layer passes on, the value that it takes in that position."""
        at = self._numbers.index(number)
        if number == self._numbers[-1]:
            return self._bypass_last(self._numbers[at - 1], number)
        following = self._numbers[at + 1]
        passed, later = self._passed(number, following), self._reads(following)
        taken = {
            name: roles
            for name, roles in self._reads(number).items()
            if name not in later and not self._is_made_in(name, number)
        }
        if len(passed) == len(taken) == 1:
            return {passed[0]: next(iter(taken))}
        found = {}
        for result in passed:
            overlaps = {name: len(roles & later[result]) for name, roles in taken.items()}
            best = [name for name, size in overlaps.items() if size == max(overlaps.values()) > 0]
            if len(best) == 1:
                found[result] = best[0]
        return found if len(set(found.values())) == len(found) else {}

    def _bypass_last(self, previous: int, last: int) -> dict[str, str]:
        """Its results are matched with those that the layer before it makes in the same way."""
        taken: dict[Hashable, list[str]] = defaultdict(list)
        for name in self._passed(previous, last):
            taken[self._made_by(name)].append(name)
        per_layer = {name for series in self.outputs for name in series}
        results = [
            name
            for node in self.stack.layers[last]
            for name in node.outputs
            if name in self._runtime and self._leaves(name, last, per_layer)
        ]
        if len(results) == 1 and [len(names) for names in taken.values()] == [1]:
            return {results[0]: next(iter(taken.values()))[0]}
        matches = {name: taken[self._made_by(name)] for name in results}
        found = {name: names[0] for name, names in matches.items() if len(names) == 1}
        return found if len(set(found.values())) == len(found) else {}

    def _leaves(self, name: str, number: int, per_layer: set[str]) -> bool:
        outside = any(self._layer_of.get(n.id) != number for n in self._data_consumers(name))
        return outside or bool(self.scope.output(name) and name not in per_layer)

    def _passed(self, number: int, following: int) -> list[str]:
        """What only the next layer takes from a layer. A mask that all layers use is not."""
        own = self._reads(number)
        return [
            name
            for name, roles in self._reads(following).items()
            if self._is_made_in(name, number)
            and roles.isdisjoint(own.get(name, ()))
            and all(
                self._layer_of.get(n.id, number) <= following for n in self._data_consumers(name)
            )
        ]

    def _reads(self, number: int) -> dict[str, set[Hashable]]:
        """The runtime values that a layer reads, less its cache, each with where it is read."""
        found: dict[str, set[Hashable]] = defaultdict(set)
        for node in self.stack.layers[number]:
            for slot, name in enumerate(() if node.is_op(*traits.SHAPE_READING) else node.reads()):
                if name in self._runtime and name not in self._per_layer_inputs:
                    found[name].add((self.stack.roles[node.id], slot))
        return dict(found)

    def _is_made_in(self, name: str, number: int) -> bool:
        producer = self.scope.producer(name)
        return producer is not None and self._layer_of.get(producer.id) == number

    def _made_by(self, name: str) -> Hashable:
        producer = self.scope.producers(name)[0]
        return self.stack.roles[producer.id], producer.outputs.index(name)

    def _data_consumers(self, name: str) -> list[Node]:
        return [n for n in self.scope.consumers(name) if not n.is_op(*traits.SHAPE_READING)]

    def _per_layer(self, names: Iterable[str], is_input: bool) -> list[Series]:
        found = []
        for wildcard, members in series_of(names).items():
            series = {name: self._owner(name, is_input) for name in members}
            owners = [number for number in series.values() if number is not None]
            if wildcard != "*" and 2 <= len(owners) == len(set(owners)):
                found.append(series)
        return found

    def _owner(self, name: str, is_input: bool) -> int | None:
        """The one layer that reads an input or makes an output, perhaps through a Cast."""
        nodes = self._data_consumers(name) if is_input else self.scope.producers(name)
        if len(nodes) == 1 and nodes[0].id not in self._layer_of and nodes[0].is_op(*_ADAPTERS):
            node = nodes[0]
            beyond = node.outputs[:1] if is_input else node.inputs[:1]
            find = self._data_consumers if is_input else self.scope.producers
            nodes = [each for value in beyond for each in find(value)]
        owners = {self._layer_of.get(node.id) for node in nodes}
        return owners.pop() if len(owners) == 1 else None
