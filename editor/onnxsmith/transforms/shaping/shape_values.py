"""The elements of the small tensors that compute a shape, and the axes that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxsmith.model import Array, DType, Node, Scope, Tensor
from onnxsmith.model.types import is_fixed
from onnxsmith.operators.evaluation import EVALUATED, evaluate
from onnxsmith.transforms.rewriting.type_lookup import TypeLookup

_LONGEST = 64


@dataclass(frozen=True)
class Measured:
    """A number that is known only at run time."""

    axes: frozenset[tuple[str, int]]  # the values and axes whose dimensions it is computed from


Element = int | Measured


class ShapeValues:
    """Follows scalars and vectors. Give it the nodes in order, with `visit`."""

    def __init__(self, types: TypeLookup) -> None:
        self._types = types
        self._known: dict[str, Array] = {}

    def of(self, scope: Scope, name: str) -> list[Element] | None:
        array = self._array(scope, name)
        return None if array is None else list(array.reshape(-1).tolist())

    def learn(self, name: str, tensor: Tensor | None) -> None:
        is_small = tensor and len(tensor.dims) <= 1 and tensor.size <= _LONGEST
        if tensor and is_small and tensor.dtype != DType.STRING and not tensor.fault():
            self._known[name] = tensor.array()

    def _array(self, scope: Scope, name: str) -> Array | None:
        if name and name not in self._known:
            self.learn(name, scope.constant(name))
        return self._known.get(name)

    def visit(self, scope: Scope, node: Node) -> None:
        for name in node.outputs:
            self._known.pop(name, None)  # another scope may have used the name
        is_followed = node.op_type in EVALUATED or node.op_type == "Shape"
        if (
            is_followed
            and node.in_default_domain
            and not any(a.ref_attr_name for a in node.attributes)
        ):
            self._known.update(zip(node.outputs, self._results(scope, node) or (), strict=False))

    def _results(self, scope: Scope, node: Node) -> list[Array] | None:
        if node.op_type == "Shape" and (rank := self._types.rank(scope, node.input(0))) is not None:
            axes = range(rank)[node.get("start", 0) : node.get("end")]
            return [np.array([Measured(frozenset({(node.input(0), a)})) for a in axes], object)]
        if node.op_type not in EVALUATED or not node.outputs:
            return None
        shapes = [self._small_shape(scope, name) for name in node.outputs]
        if None in shapes or all(self._array(scope, name) is None for name in node.inputs):
            return None
        inputs = [self._or_unknown(scope, name) for name in node.inputs]
        attributes = {each.name: each.value for each in node.attributes}
        dtype = self._types.dtype(scope, node.outputs[0])
        known = [shape for shape in shapes if shape is not None]
        return evaluate(node.op_type, inputs, attributes, known, dtype or DType.INT64, _combined)

    def _small_shape(self, scope: Scope, name: str) -> tuple[int, ...] | None:
        shape = self._types.shape(scope, name)
        if shape is None or len(shape) > 1:
            return None
        fixed = tuple(size for size in shape if is_fixed(size) and size <= _LONGEST)
        return fixed if fixed == shape else None

    def _or_unknown(self, scope: Scope, name: str) -> Array | None:
        array, shape = self._array(scope, name), self._small_shape(scope, name)
        if array is not None or shape is None:
            return array
        return np.full(shape, Measured(frozenset()), object)


def _combined(op_type: str, operands: Sequence[object]) -> Measured:
    measured = (each for each in operands if isinstance(each, Measured))
    return Measured(frozenset(axis for each in measured for axis in each.axes))
