"""One graph as a runtime sees it after loading: its constants, and the arguments of its call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from onnxsmith.model import Attribute, Node, Scope, Tensor, Type
from onnxsmith.model.dtypes import bit_width
from onnxsmith.model.scope import constant_tensor
from onnxsmith.model.types import is_fixed
from onnxsmith.operators import traits
from onnxsmith.operators.evaluation import evaluate
from onnxsmith.targets import NodeView

_MOST_FOLDED = 1 << 16  # elements of a value that is computed to test it
_DEEPEST_FOLD = 50


@dataclass(eq=False, slots=True)
class Computed:
    """A constant that a node gives. It is evaluated only if a condition asks for its value."""

    frame: Frame
    node: Node
    name: str
    is_evaluated: bool = False
    tensor: Tensor | None = None

    def value(self, depth: int = 0) -> Tensor | None:
        if not self.is_evaluated and depth < _DEEPEST_FOLD:
            self.is_evaluated = True
            self.tensor = self._evaluate(depth + 1)
        return self.tensor

    def _evaluate(self, depth: int) -> Tensor | None:
        frame, node = self.frame, self.node
        if node.is_op("Constant"):
            return constant_tensor(node)
        if node.op_type in traits.SHAPE_READING:
            dims = static_shape(frame.types.get(node.input(0)))
            if dims is None or max(dims, default=0) > _MOST_FOLDED**2:
                return None
            start, end = node.get("start", 0), node.get("end", len(dims))
            sizes = np.array(dims[start:end] if type(start) is type(end) is int else dims, np.int64)
            return Tensor.of(sizes if node.op_type == "Shape" else sizes.prod())
        result = frame.types.get(self.name)
        shape = static_shape(result) if node.in_default_domain and len(node.outputs) == 1 else None
        if (
            result is None
            or not bit_width(result.dtype)
            or shape is None
            or np.prod(shape, dtype=float) > _MOST_FOLDED
        ):
            return None
        inputs = [frame.constant(name, depth) if name else None for name in node.inputs]
        for name, each in zip(node.inputs, inputs, strict=True):
            if name and (each is None or each.size > _MOST_FOLDED or each.fault()):
                return None
        arrays = [each.array() if each else None for each in inputs]
        attributes = {each.name: each.value for each in node.attributes}
        results = evaluate(node.op_type, arrays, attributes, [shape], result.dtype)
        return Tensor.of(results[0]) if results else None


def static_shape(found: Type | None) -> tuple[int, ...] | None:
    shape = found.shape if found else None
    sizes = tuple([size for size in shape or () if is_fixed(size)])
    return sizes if shape is not None and len(sizes) == len(shape) else None


@dataclass
class Frame:
    scope: Scope
    types: Mapping[str, Type]
    constants: dict[str, Tensor | Computed] = field(default_factory=dict)
    folded: set[str] = field(default_factory=set)  # the constants that are not stored
    attributes: Mapping[str, Attribute] | None = None  # those of the call, in a function
    absent: frozenset[str] = frozenset()  # the function's inputs that the call leaves out
    trusts_dims: bool = True
    calling: tuple[int, ...] = ()  # the ids of the functions that it is in

    def constant(self, name: str, depth: int = 0) -> Tensor | None:
        found = self.constants.get(name)
        return found.value(depth) if isinstance(found, Computed) else found

    def resolved(self, node: Node) -> Node:
        """The node as it is after inlining."""
        if self.attributes is None:
            return node
        if any(each.ref_attr_name for each in node.attributes):
            given = (
                (each.name, self.attributes.get(each.ref_attr_name) if each.ref_attr_name else each)
                for each in node.attributes
            )
            node = replace(node, attributes=tuple(replace(a, name=name) for name, a in given if a))
        if self.absent.intersection(node.inputs):
            node = replace(node, inputs=tuple("" if n in self.absent else n for n in node.inputs))
        return node


class FrameView(NodeView):
    def __init__(self, frame: Frame, node: Node) -> None:
        opset = frame.scope.opset(node.domain)
        super().__init__(node, opset, type_of=frame.types.get, constant_of=frame.constant)
        self.frame = frame
        self.trusts_dims = frame.trusts_dims

    def is_constant(self, name: str) -> bool:
        return name in self.frame.constants

    def is_stored(self, name: str) -> bool:
        return name in self.frame.constants and name not in self.frame.folded

    def producer(self, name: str) -> NodeView | None:
        node = self.frame.scope.producer(name)
        return FrameView(self.frame, self.frame.resolved(node)) if node else None

    def consumers(self, name: str) -> list[NodeView]:
        frame = self.frame
        return [FrameView(frame, frame.resolved(node)) for node in frame.scope.consumers(name)]
