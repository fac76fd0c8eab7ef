"""The consumers of an input, which tell what values suit it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from onnxsmith.model import Node, Scope, Type
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.operators import traits

# Their results hold the elements of their first input.
_MOVERS = traits.DATA_MOVEMENT | {"Pad", "ArrayFeatureExtractor"}
_KEEP_SHAPE = frozenset({"Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear"})
_MOST_STEPS = 400


@dataclass(frozen=True)
class Use:
    scope: Scope
    node: Node
    slot: int
    same_shape: bool  # whether the value arrives with the shape of the input
    columns: tuple[int, ...] | None = None  # of the input's last axis, if only some arrive

    def is_at(self, slot: int, *op_types: str) -> bool:
        return self.slot == slot and self.node.op_type in op_types

    def stored_dims(self, slot: int) -> tuple[int, ...] | None:
        """The dimensions of the weight at another slot, seen through casts and dequantization."""
        name = self.node.input(slot)
        for _ in range(4):
            if tensor := self.scope.tensor(name):
                return tensor.dims
            definer = self.scope.definer(name)
            producer = definer.producer(name) if definer else None
            if producer is None or producer.op_type not in _KEEP_SHAPE:
                break
            name = producer.input(0)
        return None


def tensor_type(value_type: Type | None) -> Type | None:
    """The tensor type itself, or the one inside a sequence or an optional."""
    while value_type is not None and (value_type.sequence or value_type.optional):
        value_type = value_type.element
    return value_type if value_type is not None and value_type.tensor else None


def uses_of(main: Scope, name: str) -> list[Use]:
    """The nodes that the input's elements reach unchanged, in subgraphs and functions too."""
    found: list[Use] = []
    pending, seen = [(main, name, True, cast("tuple[int, ...] | None", None))], {(main.id, name)}
    while pending and len(seen) < _MOST_STEPS:
        scope, value, same_shape, columns = pending.pop()
        for node in scope.consumers(value):
            slots = [slot for slot, each in enumerate(node.inputs) if each == value]
            found += [Use(scope, node, slot, same_shape, columns) for slot in slots]
            for inner, onward, kept in _onward(scope, node, value, slots):
                if (inner.id, onward) not in seen:
                    seen.add((inner.id, onward))
                    picked = columns or _columns(scope, node)
                    pending.append((inner, onward, same_shape and kept, picked))
    return found


def _columns(scope: Scope, node: Node) -> tuple[int, ...] | None:
    """Those that a node picks from a table, as scikit-learn's converter does for each encoder."""
    gathers = node.is_op("Gather") and node.get("axis") in (1, -1)
    indices = scope.tensor(node.input(1))
    if not (gathers or node.op_type == "ArrayFeatureExtractor") or not indices or indices.fault():
        return None
    return tuple(map(int, indices.flat())) if indices.dtype in INTEGERS else None


def _onward(
    scope: Scope, node: Node, value: str, slots: list[int]
) -> Iterator[tuple[Scope, str, bool]]:
    for _, graph in node.subgraphs():
        if value in graph.captures:
            yield scope.scopes[graph.id], value, True
    if function := scope.model.function_for(node):
        names = (function.inputs[slot] for slot in slots if slot < len(function.inputs))
        yield from ((scope.scopes[function.id], name, True) for name in names)
    elif (
        (0 in slots and node.op_type in _MOVERS | _KEEP_SHAPE)
        or (slots and node.op_type == "Concat")
        or (any(slots) and node.op_type == "Where")
    ):
        yield from ((scope, name, node.op_type in _KEEP_SHAPE) for name in node.outputs)
