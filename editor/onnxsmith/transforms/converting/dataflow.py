"""Follows values through a model: into and out of subgraphs and functions, and around loops."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from onnxsmith.model import Node, Scope, Scopes
from onnxsmith.model.places import owners
from onnxsmith.operators import traits
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.calls import bodies_of

Key = tuple[int, str]  # the id of the graph that defines a value, and its name
Keys = tuple[Key, ...]


def value_key(scope: Scope, name: str) -> Key:
    return (scope if scope.is_main else scope.definer(name) or scope).id, name


class Step:
    """A node, with the keys of its operands. Those that are left out have an empty name."""

    __slots__ = ("inputs", "node", "op", "outputs", "scope")

    def __init__(self, scope: Scope, node: Node, inputs: Keys, outputs: Keys) -> None:
        self.scope, self.node = scope, node
        self.op = node.op_type if node.in_default_domain else ""  # the standard operator
        self.inputs, self.outputs = inputs, outputs


Visitor = Callable[[Step, set[Key]], Iterable[Key]]


class _Keys(dict[str, Key]):
    """One object for all uses of a value."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._is_main = scope, scope.is_main

    def __missing__(self, name: str) -> Key:
        scope = self._scope
        key = self[name] = (scope.id, name) if self._is_main else value_key(scope, name)
        return key


class Dataflow:
    """A node with a body is no step: its operands are linked to those of the body instead."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.steps: list[Step] = []
        self.keys: dict[int, dict[str, Key]] = {}  # of all that each graph defines or reads
        self.producers: dict[Key, Sequence[Step]] = {}
        self.consumers: dict[Key, list[Step]] = defaultdict(list)
        self._successors: dict[Key, list[Key]] = defaultdict(list)
        self._predecessors: dict[Key, list[Key]] = defaultdict(list)
        for scope in scopes:
            self._add_graph(scope)

    def _add_graph(self, scope: Scope) -> None:
        keys = self.keys[scope.id] = _Keys(scope)
        model, key, producers, consumers = (
            scope.model,
            keys.__getitem__,
            self.producers,
            self.consumers,
        )
        for info in (*scope.graph.inputs, *scope.graph.outputs):
            key(info.name)
        with_bodies = {node.id for node in owners(scope.graph)}
        for node in scope.graph.nodes:
            step = Step(scope, node, tuple(map(key, node.inputs)), tuple(map(key, node.outputs)))
            if (node.id in with_bodies or model.functions) and (bodies := bodies_of(model, node)):
                for body in bodies:
                    for source, target in _links(step, scope.scopes[body.id]):
                        self._successors[source].append(target)
                        self._predecessors[target].append(source)
                continue
            self.steps.append(step)
            for each in step.outputs:
                producers[each] = (*producers.get(each, ()), step) if each[1] else ()
            for each in () if step.op in traits.SHAPE_READING else dict.fromkeys(step.inputs):
                consumers[each].append(step)

    def forward(self, seeds: Iterable[Key], visit: Visitor) -> set[Key]:
        """`visit` gets each consumer and the values reached so far, and returns further ones."""
        return _closure(seeds, visit, self.consumers, self._successors)

    def backward(self, seeds: Iterable[Key], visit: Visitor) -> set[Key]:
        """The same as `forward`, with each producer."""
        return _closure(seeds, visit, self.producers, self._predecessors)


def _closure(
    seeds: Iterable[Key],
    visit: Visitor,
    steps: Mapping[Key, Sequence[Step]],
    links: dict[Key, list[Key]],
) -> set[Key]:
    checkpoint()
    pending = [key for key in dict.fromkeys(seeds) if key[1]]
    reached = set(pending)
    while pending:
        key = pending.pop()
        found: list[Key] = []
        for step in steps.get(key, ()):
            found += visit(step, reached)
        if links:
            found += links.get(key, ())
        for each in found:
            if each[1] and each not in reached:
                reached.add(each)
                pending.append(each)
    return reached


def _links(step: Step, body: Scope) -> Iterator[tuple[Key, Key]]:
    node = step.node
    inputs = [(body.id, info.name) for info in body.graph.inputs]
    outputs = [value_key(body, info.name) for info in body.graph.outputs]
    yield from zip(step.inputs, inputs, strict=False)
    if node.is_op("Loop"):  # the body takes the iteration number too, and returns the condition
        yield from zip(outputs, inputs[1:], strict=False)
        outputs = outputs[1:]
    elif node.is_op("Scan"):
        states = len(inputs) - (node.get("num_scan_inputs") or 0)
        yield from zip(outputs[:states], inputs, strict=False)
    yield from zip(outputs, step.outputs, strict=False)
