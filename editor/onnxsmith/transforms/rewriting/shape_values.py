"""What the small integer tensors that compute a shape hold, element by element."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from onnxsmith.model import DType, Node, Scope, Tensor
from onnxsmith.transforms.rewriting.facts import Facts

Axis = tuple[str, int]  # a value's name, and one of its axes
_LONGEST = 64
_SIZE_DTYPES = (DType.INT64, DType.INT32)
_RESHAPING = ("Identity", "Unsqueeze", "Squeeze", "Reshape")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Where", "Floor", "Ceil")
_FOLLOWED = (*_RESHAPING, *_ARITHMETIC, "Cast", "Concat", "Gather", "Slice", "ReduceProd")
# Exact for the positive numbers that sizes and axes are.
_EXACT: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.floordiv,
    "Mod": operator.mod,
}


@dataclass(frozen=True)
class Measured:
    """A number that is known only at run time."""

    axes: frozenset[Axis]  # whose sizes it is computed from
    exact: bool = False  # it is the size of that one axis


Element = int | Measured
_OPAQUE = Measured(frozenset())


class ShapeValues:
    """Follows scalars and vectors. Give it the nodes in order, with `visit`."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._known: dict[str, list[Element]] = {}

    def of(self, scope: Scope, name: str) -> list[Element] | None:
        if name in self._known:
            return self._known[name]
        return _stored(scope.constant(name)) if name else None

    def learn(self, name: str, tensor: Tensor) -> None:
        if (elements := _stored(tensor)) is not None:
            self._known[name] = elements

    def visit(self, scope: Scope, node: Node) -> None:
        if not node.outputs or not node.inputs:
            return
        self._known.pop(node.outputs[0], None)  # another scope may have used the name
        if node.in_default_domain and not any(a.ref_attr_name for a in node.attributes):
            elements = self._result(scope, node)
            if elements is not None:
                self._known[node.outputs[0]] = elements

    def _result(self, scope: Scope, node: Node) -> list[Element] | None:
        first = node.inputs[0]
        if node.op_type == "Shape":
            rank = self._facts.rank(scope, first)
            sizes: list[Element] = [
                Measured(frozenset({(first, a)}), True) for a in range(rank or 0)
            ]
            return None if rank is None else sizes[node.get("start", 0) : node.get("end")]
        if node.op_type not in _FOLLOWED or (
            node.op_type != "Concat" and all(self.of(scope, name) is None for name in node.inputs)
        ):
            return None
        if not self._is_flat(scope, node):
            return None
        data = self.of(scope, first)
        if node.op_type in _RESHAPING or (
            node.op_type == "Cast" and node.get("to") in _SIZE_DTYPES
        ):
            return data
        if node.op_type == "Concat":
            parts = [self._or_opaque(scope, name) for name in node.inputs]
            known = [part for part in parts if part is not None]
            return [item for part in known for item in part] if len(known) == len(parts) else None
        if node.op_type == "Gather" and data is not None:
            indices = self._numbers(scope, node.input(1))
            if indices is None or not all(-len(data) <= index < len(data) for index in indices):
                return None
            return [data[index] for index in indices]
        if node.op_type == "Slice" and data is not None:
            return self._slice(scope, node, data)
        if node.op_type in (*_ARITHMETIC, "Cast"):
            return self._combined(scope, node)
        if (
            node.op_type == "ReduceProd"
            and data is not None
            and not node.get("noop_with_empty_axes")
        ):
            return [_derived(data)]
        return None

    def _is_flat(self, scope: Scope, node: Node) -> bool:
        return self._facts.rank(scope, node.outputs[0]) in (0, 1)

    def _numbers(self, scope: Scope, name: str) -> list[int] | None:
        elements = self.of(scope, name)
        numbers = [each for each in elements or () if isinstance(each, int)]
        return numbers if elements is not None and len(numbers) == len(elements) else None

    def _or_opaque(self, scope: Scope, name: str) -> list[Element] | None:
        if (elements := self.of(scope, name)) is not None:
            return elements
        shape = self._facts.shape(scope, name)
        length = None if shape is None or len(shape) > 1 else (*shape, 1)[0]
        return [_OPAQUE] * length if isinstance(length, int) and length <= _LONGEST else None

    def _slice(self, scope: Scope, node: Node, data: list[Element]) -> list[Element] | None:
        starts = node.get("starts") or self._numbers(scope, node.input(1))
        ends = node.get("ends") or self._numbers(scope, node.input(2))
        steps = self._numbers(scope, node.input(4)) if node.input(4) else [1]
        return data[starts[0] : ends[0]] if starts and ends and steps == [1] else None

    def _combined(self, scope: Scope, node: Node) -> list[Element] | None:
        operands = [self._or_opaque(scope, name) or [] for name in node.inputs]
        length = max(map(len, operands))
        if not length or any(len(each) not in (1, length) for each in operands):
            return None
        rows = ([each[i % len(each)] for each in operands] for i in range(length))
        return [_computed(node.op_type, row) for row in rows]


def _computed(op_type: str, operands: list[Element]) -> Element:
    numbers = [each for each in operands if isinstance(each, int) and 0 < each < 2**31]
    if op_type in _EXACT and len(numbers) == len(operands) == 2:
        return _EXACT[op_type](*numbers)
    return _derived(operands)


def _derived(elements: list[Element]) -> Measured:
    return Measured(frozenset(a for e in elements if isinstance(e, Measured) for a in e.axes))


def _stored(tensor: Tensor | None) -> list[Element] | None:
    if tensor is None or tensor.dtype not in _SIZE_DTYPES or len(tensor.dims) > 1:
        return None
    return None if tensor.size > _LONGEST or tensor.fault() else list(tensor.flat().tolist())
