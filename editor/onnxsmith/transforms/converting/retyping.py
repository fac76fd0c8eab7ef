"""Moves part of a model from one dtype to another, with a Cast wherever the two parts meet.

A subclass says which nodes move. Values keep their names, and a weight is converted where it is
stored if all its readers move.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnxsmith.model import (
    Array,
    Attribute,
    Edit,
    GraphEdit,
    Node,
    Scope,
    Tensor,
    ValueInfo,
    dtype_name,
    numpy_dtype,
)
from onnxsmith.model.literals import value_range
from onnxsmith.model.order import sorted_nodes
from onnxsmith.progress import advance
from onnxsmith.transforms.converting.groups import (
    DTYPE_ATTRIBUTES,
    Group,
    convertible_groups,
    takes_any_dtype,
)
from onnxsmith.transforms.converting.interface import cast_outputs
from onnxsmith.transforms.rewriting.batch import Batch
from onnxsmith.transforms.rewriting.calls import OmittedInputs, called_functions
from onnxsmith.transforms.rewriting.facts import Facts
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.values import bound_names, bypass

Key = tuple[int, str]  # the id of the graph that defines a value, and its name
_MOST_COPIED = 1024  # elements; a larger weight that is read in both dtypes gets a Cast


class Retyping:
    def __init__(self, edit: Edit, source: int, target: int) -> None:
        self.edit, self.source, self.target = edit, source, target
        self.facts = Facts(edit.model)
        self.interface: set[str] = set()  # the model's inputs and outputs that take the new dtype
        self.moved: set[Key] = set()  # the values that are made in the new dtype
        self.plans: dict[int, Group] = {}  # by node id: the slots that take the new dtype
        self.kept: list[tuple[str, str]] = []
        self.clamped: dict[str, None] = {}  # the names of weights, in order
        self.weights = self.casts = 0
        self._bound = {name for scope in edit for name in bound_names(scope)}
        self._generic: set[int] = set()  # functions whose calls differ in what they are given
        self._opened: set[int] = set()  # subgraphs and functions whose inputs and outputs move

    def wants(self, scope: Scope, node: Node, group: Group) -> bool:
        """Asked in order of execution, so `moved` already tells of the node's inputs."""
        raise NotImplementedError

    def opens(self, scope: Scope, node: Node) -> bool:
        """Whether the new dtype passes through the interface of this If, Loop, Scan or call."""
        return False

    def key(self, scope: Scope, name: str) -> Key:
        return (scope if scope.is_main else scope.definer(name) or scope).id, name

    def is_source(self, scope: Scope, name: str) -> bool:
        return bool(name) and self.facts.dtype(scope, name) == self.source

    def groups(self, scope: Scope, node: Node) -> list[Group]:
        return convertible_groups(scope, node, self.facts, self.source, self.target)

    def stored(self, scope: Scope, name: str) -> Tensor | None:
        """A weight of the old dtype that may be converted."""
        tensor = scope.constant(name) if name not in self._bound else None
        return tensor if tensor and tensor.dtype == self.source else None

    def keep(self, scope: Scope, node: Node, reason: str) -> bool:
        if (entry := (named(scope, node), reason)) not in self.kept[-1:]:
            self.kept.append(entry)
        return False

    def plan(self) -> None:
        main = self.edit.main
        self.moved |= {(main.id, name) for name in self.interface if main.input(name)}
        self._open_functions()
        for scope in self.edit:
            if scope.id in self._opened:
                names = (info.name for info in scope.graph.inputs)
                self.moved |= {(scope.id, name) for name in names if self.is_source(scope, name)}
            nodes = sorted_nodes(scope.graph.nodes)
            for index, node in enumerate(nodes):
                advance("Choosing dtypes", index, len(nodes))
                plan = self._plan(scope, node)
                if plan.inputs or plan.outputs:
                    self.plans[node.id] = plan
                    self.moved |= {(scope.id, node.outputs[slot]) for slot in plan.outputs}

    def _open_functions(self) -> None:
        """Not a generic one: a Cast in its body would be wrong for some calls."""
        model = self.edit.model
        signatures: dict[int, set[object]] = defaultdict(set)
        closed: set[int] = set()
        for scope, node in self.edit.walk() if model.functions else ():
            if function := model.function_for(node):
                names = (*node.inputs, *node.outputs)
                signatures[function.id].add(tuple(self.facts.dtype(scope, n) for n in names))
                if not self.opens(scope, node):
                    closed.add(function.id)
        reasons = dict.fromkeys(
            OmittedInputs(model).by_function, "a call leaves out one of its inputs"
        )
        for key, found in signatures.items():
            if len(found) > 1:
                reasons.setdefault(key, "it is called with several dtypes")
        for function in [each for each in model.functions if each.id in reasons]:
            for called in called_functions(model, function.nodes):
                reasons.setdefault(called.id, "a function that stays calls it")
        self._generic = set(reasons)
        self._opened = signatures.keys() - closed - self._generic
        self.kept += [
            (f"function {f.name}", reasons[f.id]) for f in model.functions if f.id in reasons
        ]

    def _plan(self, scope: Scope, node: Node) -> Group:
        if scope.function and scope.function.id in self._generic:
            return Group((), ())
        function = scope.model.function_for(node)
        if node.is_op("If", "Loop", "Scan") and self.opens(scope, node):
            self._opened |= {graph.id for _, graph in node.subgraphs()}
        elif function is None or function.id not in self._opened:
            chosen = [group for group in self.groups(scope, node) if self.wants(scope, node, group)]
            return Group(sum((g.inputs for g in chosen), ()), sum((g.outputs for g in chosen), ()))
        inputs, outputs = (
            tuple(slot for slot, name in enumerate(names) if self.is_source(scope, name))
            for names in (node.inputs, node.outputs)
        )
        return Group(inputs, outputs)

    def _output_moves(self, scope: Scope, name: str) -> bool:
        if scope.is_main:
            return name in self.interface
        return scope.id in self._opened and self.is_source(scope, name)

    def _demands(self) -> Iterator[tuple[Key, bool]]:
        """Each read of a value, and whether it wants the new dtype."""
        for scope in self.edit:
            for node in scope.graph.nodes:
                moving = self.plans.get(node.id, Group((), ())).inputs
                for slot, name in enumerate(node.inputs):
                    if name and not takes_any_dtype(node, slot):
                        yield self.key(scope, name), slot in moving
                    elif name and node.is_op("Cast", "CastLike"):  # it needs the exact numbers
                        yield self.key(scope, name), _widens(self.source, self.target)
            for info in scope.graph.outputs:
                yield self.key(scope, info.name), self._output_moves(scope, info.name)

    def apply(self) -> None:
        demands: dict[Key, set[bool]] = defaultdict(set)
        for key, moves in self._demands():
            demands[key].add(moves)
        for (graph_id, name), wanted in demands.items():
            if wanted == {True} and self.stored(self.edit[graph_id], name):
                self.moved.add((graph_id, name))
        idle: dict[int, list[int]] = {}
        for scope in self.edit:
            self._convert_weights(scope)
            idle[scope.id] = self._rewire(scope)
        main = self.edit.main
        for moves in (False, True):
            names = [
                info.name
                for info in main.graph.outputs
                if (info.name in self.interface) == moves != ((main.id, info.name) in self.moved)
            ]
            if names:
                self.casts += len(
                    cast_outputs(main, names, self._dtype(not moves), self._dtype(moves))
                )
        for scope in reversed(list(self.edit)):
            bypass(scope, [node for each in idle[scope.id] if (node := scope.node(each))])

    def _dtype(self, moves: bool) -> int:
        return self.target if moves else self.source

    def _convert_weights(self, scope: GraphEdit) -> None:
        def initializer(tensor: Tensor) -> Tensor:
            is_moved = (scope.id, tensor.name) in self.moved
            return self._converted(tensor, tensor.name) if is_moved else tensor

        def constant(node: Node) -> Node:
            name = node.outputs[0] if node.is_op("Constant") and node.outputs else ""
            tensor = scope.tensor(name) if (scope.id, name) in self.moved else None
            if tensor is None:
                return node
            value = Attribute.of("value", self._converted(tensor, name))
            old = node.attribute("value")
            return replace(node, attributes=(replace(old, t=value.t) if old else value,))

        graph = scope.graph
        scope.update(
            initializers=graph.initializers.mapped(initializer), nodes=graph.nodes.mapped(constant)
        )

    def _converted(self, tensor: Tensor, name: str) -> Tensor:
        advance("Converting weights")
        lows, highs = zip(value_range(self.source), value_range(self.target), strict=True)
        low, high, dtype = max(lows), min(highs), numpy_dtype(self.target)

        def piece(block: Array) -> Array:
            beyond = np.isfinite(block) & ((block < low) | (block > high))
            if beyond.any():
                self.clamped[name] = None
                block = np.where(beyond, np.clip(block, low, high), block)
            result = block.astype(dtype)
            if tensor.size == 1 and block[0] and not result[0]:
                # An epsilon that rounds to 0 would no longer guard its division.
                result = np.nextafter(result, np.sign(block).astype(dtype))
            return result

        self.weights += 1
        return tensor.with_blocks(map(piece, tensor.blocks()), self.target)

    def _rewire(self, scope: GraphEdit) -> list[int]:
        """Returns the ids of the Cast nodes that now have nothing to do."""
        batch, idle = Batch(scope), []
        copies: dict[str, str] = {}
        added: list[Node] = []

        def as_wanted(name: str, moves: bool, *, is_output: bool = False) -> str:
            if not name or (self.key(scope, name) in self.moved) == moves:
                return name
            if name not in copies or is_output:
                dtype, tensor = self._dtype(moves), self.stored(scope, name)
                copies[name] = copy = self.edit.unique_name(f"{name}_{dtype_name(dtype)}")
                if moves and tensor and tensor.size <= _MOST_COPIED and not is_output:
                    batch.store(copy, self._converted(tensor, name).inlined())
                else:
                    added.append(batch.node("Cast", [name], name, out=copy, to=dtype))
                    self.casts += 1
            return copies[name]

        for node in scope.graph.nodes:
            plan = self.plans.get(node.id, Group((), ()))
            inputs = tuple(
                name if takes_any_dtype(node, slot) else as_wanted(name, slot in plan.inputs)
                for slot, name in enumerate(node.inputs)
            )
            new = self._with_new_dtype(node) if plan.outputs else node
            if new is not node or inputs != node.inputs:
                batch.put(node, *added, replace(new, inputs=inputs))
                added.clear()
            if node.is_op("Cast") and self._became_idle(scope, node, new):
                idle.append(node.id)

        def record(info: ValueInfo) -> ValueInfo:
            is_moved = self.key(scope, info.name) in self.moved
            if not (is_moved and info.type and info.type.tensor):
                return info
            return replace(info, type=info.type.with_dtype(self.target))

        def output(info: ValueInfo) -> ValueInfo:
            moves = self._output_moves(scope, info.name)
            name = info.name if scope.is_main else as_wanted(info.name, moves, is_output=True)
            new = info.type and info.type.with_dtype(self.target) if moves else info.type
            return (
                info
                if (name, new) == (info.name, info.type)
                else replace(info, name=name, type=new)
            )

        graph = scope.graph
        scope.update(
            inputs=graph.inputs.mapped(record),
            value_info=graph.value_info.mapped(record),
            outputs=graph.outputs.mapped(output),
            nodes=graph.nodes.appended(*added),
        )
        batch.commit()
        return idle

    def _became_idle(self, scope: Scope, old: Node, new: Node) -> bool:
        was = self.facts.dtype(scope, old.input(0))
        if self.key(scope, old.input(0)) in self.moved:
            return bool(new.get("to") == self.target and old.get("to") != self.source)
        return bool(new is not old and was == self.target)

    def _with_new_dtype(self, node: Node) -> Node:
        name = DTYPE_ATTRIBUTES.get(node.op_type) if node.in_default_domain else None
        if name == "value":
            fill = node.get("value") or Tensor.of([0], dtype=self.source)
            return node.with_attribute(Attribute.of(name, self._converted(fill, node.label)))
        return node.with_attribute(Attribute.of(name, self.target)) if name else node


def _widens(source: int, target: int) -> bool:
    (low, high), (new_low, new_high) = value_range(source), value_range(target)
    return new_low <= low and high <= new_high


def extremes(tensor: Tensor) -> tuple[float, float]:
    """The least and the greatest finite element. Zeros if there is none."""
    low = high = 0
    for block in tensor.blocks():
        finite = block[np.isfinite(block)]
        if finite.size:
            low, high = min(low, finite.min().item()), max(high, finite.max().item())
    return low, high


def fits(tensor: Tensor, dtype: int) -> bool:
    (low, high), (least, greatest) = value_range(dtype), extremes(tensor)
    return low <= least and greatest <= high
