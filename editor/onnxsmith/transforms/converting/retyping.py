"""Converts part of a model to another dtype, with a Cast wherever the two parts meet.

A subclass says which nodes are converted. Values keep their names, and a constant is converted in
place if all its consumers are.
"""

import math
from collections import defaultdict
from functools import cache
from itertools import compress, count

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
from onnxsmith.model.record import replace
from onnxsmith.progress import advance
from onnxsmith.transforms.converting.dataflow import Key, value_key
from onnxsmith.transforms.converting.interface import cast_outputs
from onnxsmith.transforms.converting.type_groups import (
    TypeGroup,
    TypeGroups,
    dtype_attribute,
    takes_any_dtype,
)
from onnxsmith.transforms.rewriting import Rewriter, TypeLookup
from onnxsmith.transforms.rewriting.calls import OmittedInputs, called_functions
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.values import bound_names

_UNCHANGED = TypeGroup((), ())
_MOST_COPIED = 1024  # elements; a larger weight that is read in both dtypes gets a Cast


class Retyping:
    def __init__(
        self, edit: Edit, source: int, target: int, types: TypeLookup | None = None
    ) -> None:
        self.edit, self.source, self.target = edit, source, target
        self.types = types or TypeLookup(edit.model)
        self.interface: set[str] = set()  # the model's inputs and outputs that take the new dtype
        self.converted: set[Key] = set()  # the values that are made in the new dtype
        self.plans: dict[int, TypeGroup] = {}  # by node id: the slots that take the new dtype
        self.kept: list[tuple[str, str]] = []
        self.clamped: dict[str, None] = {}  # the names of weights, in order
        self.weights = self.casts = 0
        self.cache: dict[int, tuple[Tensor, Tensor]] = {}  # by id: a constant and its conversion
        self._bound = {name for scope in edit for name in bound_names(scope)}
        self._groups = TypeGroups(self.types, source, target)
        self._generic: set[int] = set()  # functions whose calls differ in what they are given
        self._converted_bodies: set[int] = set()  # those whose inputs and outputs are converted

    def converts(self, scope: Scope, node: Node, group: TypeGroup) -> bool:
        """Asked in order of execution, so `converted` already tells of the node's inputs."""
        raise NotImplementedError

    def converts_body(self, scope: Scope, node: Node) -> bool:
        """Whether the new dtype passes through the interface of this If, Loop, Scan or call."""
        return False

    def is_source(self, scope: Scope, name: str) -> bool:
        return bool(name) and self.types.dtype(scope, name) == self.source

    @property
    def has_source(self) -> bool:
        return any(self.is_source(s, name) for s in self.edit for name in s.graph.defined_names())

    def groups(self, scope: Scope, node: Node) -> list[TypeGroup]:
        return self._groups.of(scope, node)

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
        self.converted |= {(main.id, name) for name in self.interface if main.input(name)}
        self._choose_functions()
        for scope in self.edit:
            if scope.id in self._converted_bodies:
                names = (info.name for info in scope.graph.inputs)
                self.converted |= {
                    (scope.id, name) for name in names if self.is_source(scope, name)
                }
            nodes = sorted_nodes(scope.graph.nodes)
            for index, node in enumerate(nodes):
                if not index % 64:
                    advance("Choosing dtypes", index, len(nodes))
                plan = self._plan(scope, node)
                if plan.inputs or plan.outputs:
                    self.plans[node.id] = plan
                    self.converted |= {(scope.id, node.outputs[slot]) for slot in plan.outputs}

    def _choose_functions(self) -> None:
        """Not a generic one: a Cast in its body would be wrong for some calls."""
        model = self.edit.model
        signatures: dict[int, set[object]] = defaultdict(set)
        closed: set[int] = set()
        for scope, node in self.edit.walk() if model.functions else ():
            if function := model.function_for(node):
                names = (*node.inputs, *node.outputs)
                signatures[function.id].add(tuple(self.types.dtype(scope, n) for n in names))
                if not self.converts_body(scope, node):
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
        self._converted_bodies = signatures.keys() - closed - self._generic
        self.kept += [
            (f"function {f.name}", reasons[f.id]) for f in model.functions if f.id in reasons
        ]

    def _plan(self, scope: Scope, node: Node) -> TypeGroup:
        if scope.function and scope.function.id in self._generic:
            return _UNCHANGED
        function = scope.model.function_for(node)
        if node.is_op("If", "Loop", "Scan") and self.converts_body(scope, node):
            self._converted_bodies |= {graph.id for _, graph in node.subgraphs()}
        elif function is None or function.id not in self._converted_bodies:
            chosen = [
                group for group in self.groups(scope, node) if self.converts(scope, node, group)
            ]
            if len(chosen) < 2:
                return chosen[0] if chosen else _UNCHANGED
            return TypeGroup(
                sum((g.inputs for g in chosen), ()), sum((g.outputs for g in chosen), ())
            )
        inputs, outputs = (
            tuple(slot for slot, name in enumerate(names) if self.is_source(scope, name))
            for names in (node.inputs, node.outputs)
        )
        return TypeGroup(inputs, outputs)

    def _converts_output(self, scope: Scope, name: str) -> bool:
        if scope.is_main:
            return name in self.interface
        return scope.id in self._converted_bodies and self.is_source(scope, name)

    def _wanted_converted(self) -> set[Key]:
        """The values that are still of the old dtype, though all their uses need the new one."""
        uses: tuple[set[Key], set[Key]] = set(), set()  # of the old dtype, and of the new one
        widens = _widens(self.source, self.target)
        for scope in self.edit:
            names: tuple[set[str], set[str]] = set(), set()
            for node in scope.graph.nodes:
                slots = self.plans.get(node.id, _UNCHANGED).inputs
                for slot, name in enumerate(node.inputs):
                    if slot or not takes_any_dtype(node, slot):
                        names[slot in slots].add(name)
                    elif node.is_op("Cast", "CastLike"):  # it needs the exact numbers
                        names[widens].add(name)
            for info in scope.graph.outputs:
                names[self._converts_output(scope, info.name)].add(info.name)
            for keys, own in zip(uses, names, strict=True):
                keys.update(value_key(scope, name) for name in own if name)
        return uses[1] - uses[0] - self.converted

    def apply(self) -> None:
        wanted = self._wanted_converted()
        self.converted |= {key for key in wanted if self.stored(self.edit[key[0]], key[1])}
        no_ops: dict[int, list[int]] = {}
        for scope in self.edit:
            self._convert_weights(scope)
            no_ops[scope.id] = self._rewire(scope)
        main = self.edit.main
        outputs = [info.name for info in main.graph.outputs]
        computed = {name for name in outputs if (main.id, name) in self.converted}
        for wrong, dtypes in (
            (computed - self.interface, (self.target, self.source)),
            (self.interface - computed, (self.source, self.target)),
        ):
            if names := [name for name in outputs if name in wrong]:
                self.casts += len(cast_outputs(main, names, *dtypes))
        for scope in reversed(list(self.edit)):
            rw = Rewriter(scope)
            for node in filter(None, map(scope.node, no_ops[scope.id])):
                rw.bypass(node, node.inputs[0])
            rw.commit(constants_only=True)

    def _dtype(self, converted: bool) -> int:
        return self.target if converted else self.source

    def _convert_weights(self, scope: GraphEdit) -> None:
        def initializer(tensor: Tensor) -> Tensor:
            is_converted = (scope.id, tensor.name) in self.converted
            return self._convert_tensor(tensor, tensor.name) if is_converted else tensor

        def constant(node: Node) -> Node:
            name = node.outputs[0] if node.is_op("Constant") and node.outputs else ""
            tensor = scope.tensor(name) if (scope.id, name) in self.converted else None
            if tensor is None:
                return node
            value = Attribute.of("value", self._convert_tensor(tensor, name))
            old = node.attribute("value")
            return replace(node, attributes=(replace(old, t=value.t) if old else value,))

        graph = scope.graph
        scope.update(
            initializers=graph.initializers.mapped(initializer), nodes=graph.nodes.mapped(constant)
        )

    def _convert_tensor(self, tensor: Tensor, name: str) -> Tensor:
        advance("Converting weights")
        (low, high), dtype = _common_range(self.source, self.target), numpy_dtype(self.target)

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
        if id(tensor) in self.cache:
            return self.cache[id(tensor)][1]
        result = tensor.with_blocks(map(piece, tensor.blocks()), self.target)
        if name not in self.clamped:  # a later report must hear of it again
            self.cache[id(tensor)] = tensor, result
        return result

    def _rewire(self, scope: GraphEdit) -> list[int]:
        """Returns the ids of the Cast nodes that now have nothing to do."""
        rewriter, no_ops = Rewriter(scope, self.types), []
        copies: dict[str, str] = {}
        read = {name for node in scope.graph.nodes for name in node.inputs}
        converted_names = {name for name in read if value_key(scope, name) in self.converted}

        def in_dtype(name: str, converted: bool, *, is_output: bool = False) -> str:
            if not name or (value_key(scope, name) in self.converted) == converted:
                return name
            if name not in copies or is_output:
                dtype, tensor = self._dtype(converted), self.stored(scope, name)
                copies[name] = copy = self.edit.unique_name(f"{name}_{dtype_name(dtype)}")
                if converted and tensor and tensor.size <= _MOST_COPIED and not is_output:
                    rewriter.store(copy, self._convert_tensor(tensor, name).inlined())
                else:
                    rewriter.emit("Cast", [name], [copy], to=dtype)
                    self.casts += 1
            return copies[name]

        for node in scope.graph.nodes:
            plan, inputs = self.plans.get(node.id, _UNCHANGED), node.inputs
            if tuple(compress(count(), map(converted_names.__contains__, inputs))) != plan.inputs:
                with rewriter.at(node):
                    inputs = tuple(
                        name if takes_any_dtype(node, slot) else in_dtype(name, slot in plan.inputs)
                        for slot, name in enumerate(inputs)
                    )
            new = self._with_new_dtype(node) if plan.outputs else node
            if new is not node or inputs != node.inputs:
                rewriter.replace(node, replace(new, inputs=inputs))
            if node.is_op("Cast") and self._became_no_op(scope, node, new):
                no_ops.append(node.id)

        def record(info: ValueInfo) -> ValueInfo:
            is_converted = value_key(scope, info.name) in self.converted
            if not (is_converted and info.type and info.type.tensor):
                return info
            return replace(info, type=info.type.with_dtype(self.target))

        def output(info: ValueInfo) -> ValueInfo:
            converted = self._converts_output(scope, info.name)
            with rewriter.at(info.name):
                name = (
                    info.name if scope.is_main else in_dtype(info.name, converted, is_output=True)
                )
            new = info.type and info.type.with_dtype(self.target) if converted else info.type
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
        )
        rewriter.commit(constants_only=True)
        return no_ops

    def _became_no_op(self, scope: Scope, old: Node, new: Node) -> bool:
        was = self.types.dtype(scope, old.input(0))
        if value_key(scope, old.input(0)) in self.converted:
            return bool(new.get("to") == self.target and old.get("to") != self.source)
        return bool(new is not old and was == self.target)

    def _with_new_dtype(self, node: Node) -> Node:
        name = dtype_attribute(node)
        if name == "value":
            fill = node.get("value") or Tensor.of([0], dtype=self.source)
            return node.with_attribute(Attribute.of(name, self._convert_tensor(fill, node.label)))
        return node.with_attribute(Attribute.of(name, self.target)) if name else node


@cache
def _common_range(source: int, target: int) -> tuple[float, float]:
    lows, highs = zip(value_range(source), value_range(target), strict=True)
    return max(lows), min(highs)


def _widens(source: int, target: int) -> bool:
    return _common_range(source, target) == value_range(source)


def extremes(tensor: Tensor) -> tuple[float, float]:
    """The least and the greatest finite element. Zeros if there is none."""
    low = high = 0
    for block in tensor.blocks():
        ends = [block.min().item(), block.max().item()] if block.size else []
        if not all(map(math.isfinite, ends)):
            finite = block[np.isfinite(block)]
            ends = [finite.min().item(), finite.max().item()] if finite.size else []
        low, high = min([low, *ends]), max([high, *ends])
    return low, high


def fits(tensor: Tensor, dtype: int) -> bool:
    (low, high), (least, greatest) = value_range(dtype), extremes(tensor)
    return low <= least and greatest <= high
