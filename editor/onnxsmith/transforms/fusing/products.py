"""The two matrix products of attention, whether they are written as MatMul or as Einsum."""

from collections.abc import Iterator
from typing import NamedTuple

from onnxsmith.model import Node, Sizes
from onnxsmith.transforms.fusing.fuser import Fuser

Order = tuple[int, ...]  # as the perm of a Transpose; empty if no axis moves


class Operand(NamedTuple):
    """A value, and how to transpose it into a batch of matrices."""

    value: str
    order: Order = ()

    def shape(self, rw: Fuser) -> Sizes:
        """Empty if the rank is not known."""
        shape = rw.shape_of(self.value) or ()
        if not self.order:
            return shape
        return tuple(shape[axis] for axis in self.order) if len(shape) == len(self.order) else ()

    def emit(self, rw: Fuser) -> str:
        if not self.order:
            return self.value
        moved, shape = rw.op("Transpose", self.value, perm=self.order), self.shape(rw)
        return rw.with_shape(moved, shape) if shape else moved


def _order(have: str, wanted: str) -> Order:
    return () if have == wanted else tuple(map(have.index, wanted))


def _terms(rw: Fuser, node: Node) -> Iterator[tuple[str, str, str, str, str]]:
    """An Einsum's two inputs and their letters, in both orders, and the letters of its result."""
    equation, inputs = node.get("equation"), rw.inputs_of(node)
    if not node.is_op("Einsum") or not isinstance(equation, str) or len(inputs) != 2:
        return
    # The names of the axes that an ellipsis stands for must not be letters.
    unnamed = "01234567"[: (rw.rank_of(node.outputs[0]) or 0)]
    operands, _, result = equation.replace(" ", "").partition("->")
    unnamed = unnamed[len(result.replace("...", "")) :]
    terms = [each.replace("...", unnamed) for each in (*operands.split(","), result)]
    if len(terms) == 3 and all(len(set(each)) == len(each) > 1 for each in terms):
        yield inputs[0], terms[0], inputs[1], terms[1], terms[2]
        yield inputs[1], terms[1], inputs[0], terms[0], terms[2]


def queries_and_keys(rw: Fuser, node: Node) -> tuple[Operand, Operand] | None:
    """The operands of a product that gives scores. A MatMul has its keys transposed."""
    if node.is_op("MatMul") and len(inputs := rw.inputs_of(node)) == 2:
        return Operand(inputs[0]), Operand(inputs[1])
    for q, q_axes, k, k_axes, result in _terms(rw, node):
        inner = "".join(set(q_axes) - set(result))
        queries, keys = result[:-1] + inner, result[:-2] + result[-1] + inner
        if len(inner) == 1 and (set(q_axes), set(k_axes)) == (set(queries), set(keys)):
            return Operand(q, _order(q_axes, queries)), Operand(k, _order(k_axes, keys))
    return None


def weights_and_values(rw: Fuser, node: Node) -> Iterator[tuple[str, Operand, Order]]:
    """Each way to read a node as weights times values, with the order of its result."""
    if node.is_op("MatMul") and len(inputs := rw.inputs_of(node)) == 2:
        yield inputs[0], Operand(inputs[1]), ()
    for weights, axes, v, v_axes, result in _terms(rw, node):
        features = "".join(set(v_axes) - set(axes))
        values, mixed = axes[:-2] + axes[-1] + features, axes[:-1] + features
        if len(features) == 1 and (set(v_axes), set(result)) == (set(values), set(mixed)):
            yield weights, Operand(v, _order(v_axes, values)), _order(mixed, result)
