"""What a rewrite can ask about one graph: constants, types, operands and edges."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from onnxsmith import operators
from onnxsmith.builder import NEWEST_OPSET
from onnxsmith.matching import Matchable
from onnxsmith.model import (
    Array,
    DType,
    GraphEdit,
    Node,
    Sizes,
    Tensor,
    Type,
)
from onnxsmith.model.chunked import Table
from onnxsmith.model.scope import constant_tensor, producers_by_name
from onnxsmith.operators import Version
from onnxsmith.operators.emitting import same_type_slots
from onnxsmith.operators.operands import newest_attributes, places, rearranged_version
from onnxsmith.transforms.rewriting.derived import stem
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup
from onnxsmith.transforms.rewriting.values import bound_names

_SMALL_BYTES = 64


class GraphQueries(Matchable[str, Node]):
    """Methods that end in `_of` give None, or UNDEFINED, for what is not known.

    `opset` is the one to write nodes for, if that is not the scope's own.
    """

    def __init__(
        self, scope: GraphEdit, types: TypeLookup | None = None, opset: int | None = None
    ) -> None:
        self.scope = scope
        self.types = types or TypeLookup(scope.model)
        self.opset = opset or scope.opset() or scope.model.opset() or NEWEST_OPSET
        self._reset()

    def _reset(self) -> None:
        self._stored: dict[str, Tensor | None] = {}
        self._rearranged: dict[int, tuple[Node, tuple[str, ...]]] = {}  # by node id
        for stale in ("_bound", "_exposed", "_producers", "_consumers"):
            vars(self).pop(stale, None)

    def tensor_of(self, value: str) -> Tensor | None:
        """A constant: not one that a caller or training may change, nor one that is unreadable."""
        if value not in self._stored:
            self._stored[value] = self._find_tensor(value)
        return self._stored[value]

    def _find_tensor(self, value: str) -> Tensor | None:
        if producer := self._producers.get(value):
            if producer.op_type != "Constant":
                return None
            tensor = constant_tensor(producer)
        else:
            tensor = self.scope.constant(value) if value else None
        return None if tensor is None or value in self._bound or tensor.fault() else tensor

    def array_of(self, value: str) -> Array | None:
        tensor = self.tensor_of(value)
        if tensor is None:
            return None
        if type(data := tensor.data) is bytes and len(data) <= _SMALL_BYTES:
            return _small_array(tensor.dtype, tensor.dims, data)
        return tensor.array()

    def type_of(self, value: str) -> Type | None:
        return self.types.type(self.scope, value)

    def dtype_of(self, value: str) -> int:
        found = self.tensor_of(value) or self.type_of(value)
        return found.dtype if found else DType.UNDEFINED

    def shape_of(self, value: str) -> Sizes | None:
        found = self.type_of(value)
        return found.shape if found else None

    def attribute(self, node: Node, name: str, default: Any = None) -> Any:
        """An attribute's value, else its default in the standard, else `default`."""
        return operators.attribute(node, name, self._opset_of(node), default)

    def operand(self, node: Node, name: str) -> Array | None:
        """The value of "axes", say, be it an input or an attribute. None if it is left out."""
        return operators.operand(node, name, self._opset_of(node), self.array_of)

    def inputs_of(self, node: Node) -> tuple[str, ...]:
        """The node's inputs in the newest opset, where some attributes have become constants."""
        version = rearranged_version(node.op_type, self.opset)
        if version is None or not node.in_default_domain:
            return node.inputs
        known = self._rearranged.get(node.id)
        if known is None or known[0] is not node:
            known = self._rearranged[node.id] = node, self._newest_inputs(node, version)
        return known[1]

    def _newest_inputs(self, node: Node, version: Version) -> tuple[str, ...]:
        layout = places(version)
        inputs = [""] * len(layout)
        for slot, place in enumerate(layout):
            if isinstance(place, int):
                inputs[slot] = node.input(place)
            elif place and (node.attribute(place) or node.op_type == "DFT"):  # a default changed
                array = [self.attribute(node, place)] if place == "k" else self.operand(node, place)
                is_data = slot and 0 in same_type_slots(node.op_type, len(layout))[slot]
                dtype = self.dtype_of(node.input(0)) if is_data else None
                inputs[slot] = self.constant(array, dtype or None, f"{stem(node)}/{place}")
        while inputs and not inputs[-1]:
            inputs.pop()
        return tuple(inputs)

    def attributes_of(self, node: Node) -> dict[str, Any]:
        """The node's attributes in the newest opset. Defaults may be left out."""
        return newest_attributes(node, self.opset, self.rank_of)

    def producer_of(self, value: str) -> Node | None:
        """In this graph, as it was."""
        return self._producers.get(value)

    def consumers_of(self, value: str) -> Sequence[Node]:
        return self._consumers[value]

    def is_exposed(self, value: str) -> bool:
        """Whether it is a graph output, or an annotation or training refers to it."""
        return value in self._exposed

    @cached_property
    def _bound(self) -> set[str]:
        return {name for scope in self.scope.outward() for name in bound_names(scope)}

    @cached_property
    def _exposed(self) -> set[str]:
        return self._bound | {info.name for info in self.scope.graph.outputs}

    @cached_property
    def _producers(self) -> dict[str, Node]:
        return self.scope.graph.nodes.derived(producers_by_name)

    @cached_property
    def _consumers(self) -> Table[str, Node]:
        return self.scope.graph.nodes.table(Node.reads)

    def _opset_of(self, node: Node) -> int | None:
        return self.opset if node.in_default_domain else self.scope.opset(node.domain)


@lru_cache(4096)
def _small_array(dtype: int, dims: tuple[int, ...], data: bytes) -> Array:
    """Each layer of a model repeats the same few."""
    array = Tensor("", dtype, dims, data).array()
    array.flags.writeable = False
    return array
