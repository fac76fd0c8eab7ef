"""Normal forms of arithmetic, in which the order and grouping of operations no longer show."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import polynomial as poly

from onnxsmith.model import Array, DType, Node
from onnxsmith.transforms.fusing.fuser import TOLERANCES, Fuser
from onnxsmith.transforms.rewriting import NotApplicable

_DEEPEST = 7  # nodes on one path; a bound keeps long chains of arithmetic linear
_HIGHEST_DEGREE = 3
_POWERS = {"Reciprocal": -1.0, "Sqrt": 0.5}
_POLYNOMIAL = {"Add", "Sub", "Mul", "Div", "Pow", "Neg"}
_FACTORED = {"Mul", "Div", "Pow", "Neg", *_POWERS}


@dataclass
class Product:
    """A coefficient times values, each raised to a power."""

    coefficient: float = 1.0
    factors: list[tuple[str, float]] = field(default_factory=list)

    def raised_to(self, power: float) -> list[str]:
        return [value for value, own in self.factors if own == power]


def product(rw: Fuser, value: str) -> Product:
    """Looks into Mul, Div, Pow, Sqrt, Reciprocal and Neg, but not into values that are shared."""
    found, pending = Product(), [(value, 1.0, 0)]
    while pending:
        name, power, depth = pending.pop()
        # A root does not distribute over factors, which may be negative.
        node = rw.producer_of(name) if depth < _DEEPEST and power.is_integer() else None
        is_open = node and node.op_type in _FACTORED and (not depth or rw.is_private(name))
        if not (node and is_open and (parts := _factors(rw, node))):
            found.factors.append((name, power))
            continue
        if rw.is_replaced(node):
            raise NotApplicable("is part of another match")
        if parts.coefficient != 1:
            with np.errstate(all="ignore"):
                found.coefficient *= float(np.float64(parts.coefficient) ** power)
        pending += [(part, own * power, depth + 1) for part, own in reversed(parts.factors)]
    return found


def products_of(rw: Fuser, op_types: Container[str]) -> list[Node]:
    """In order, the nodes whose product may have a polynomial in such an operator as a factor."""
    nodes = rw.scope.graph.nodes
    names = [name for node in nodes if node.op_type in op_types for name in node.outputs[:1]]
    terms, products = set(names), set()
    for name in names:  # which grows
        for node in rw.consumers_of(name):
            is_term = node.op_type in _POLYNOMIAL and all(
                each in terms or rw.tensor_of(each) for each in rw.inputs_of(node)
            )
            if is_term and not terms.issuperset(node.outputs):
                terms.update(node.outputs)
            elif node.op_type not in _FACTORED or node.id in products:
                continue
            products.add(node.id)
            names += node.outputs
    return [node for node in nodes if node.id in products]


def _factors(rw: Fuser, node: Node) -> Product | None:
    inputs = rw.inputs_of(node)
    if node.op_type in _POWERS and len(inputs) == 1:
        return Product(1.0, [(inputs[0], _POWERS[node.op_type])])
    if node.op_type == "Neg" and len(inputs) == 1:
        return Product(-1.0, [(inputs[0], 1.0)])
    if node.op_type not in ("Mul", "Div", "Pow") or len(inputs) != 2:
        return None
    a, b = inputs
    left, right = rw.scalar(a, b), rw.scalar(b, a)
    if node.op_type == "Pow":
        return None if right is None else Product(1.0, [(a, right)])
    power = 1.0 if node.op_type == "Mul" else -1.0
    if right:
        return Product(right**power, [(a, 1.0)])
    if left is not None:
        return Product(left, [(b, power)])
    return Product(1.0, [(a, 2.0)] if a == b and power > 0 else [(a, 1.0), (b, power)])


def polynomial(rw: Fuser, value: str, variable: str = "") -> tuple[str, Array] | None:
    """A variable and its coefficients, the constant one first.

    Without `variable`, it is the one value that is not itself a sum or a product.
    """
    variables = {variable} if variable else set()

    def expand(name: str, beside: str, depth: int) -> Array | None:
        if (number := rw.scalar(name, beside)) is not None:
            return np.array([number])
        node = None if name == variable else rw.producer_of(name)
        if node is None or node.op_type not in _POLYNOMIAL:
            variables.add(name)
            return np.array([0.0, 1.0]) if len(variables) == 1 else None
        inputs, parts = rw.inputs_of(node), []
        for operand, other in zip(inputs, inputs[::-1], strict=True):
            if depth == _DEEPEST or (part := expand(operand, other, depth + 1)) is None:
                return None
            parts.append(part)
        with np.errstate(all="ignore"):
            result = _combined(node.op_type, parts)
        return None if result is None or len(result) > _HIGHEST_DEGREE + 1 else result

    coefficients = expand(value, "", 0)
    return (variables.pop(), coefficients) if coefficients is not None and variables else None


def _combined(op_type: str, parts: Sequence[Array]) -> Array | None:
    match op_type, parts:
        case "Neg", [a]:
            return -a
        case "Add", [a, b]:
            return poly.polyadd(a, b)
        case "Sub", [a, b]:
            return poly.polysub(a, b)
        case "Mul", [a, b]:
            return poly.polymul(a, b)
        case "Div", [a, b] if len(b) == 1:
            return np.asarray(a / b)
        case "Pow", [a, b] if len(b) == 1 and b[0] in range(_HIGHEST_DEGREE + 1):
            return poly.polypow(a, int(b[0]))
    return None


def is_close(found: Array | Sequence[float], wanted: Sequence[float], dtype: int) -> bool:
    """Whether constants are these, but for their rounding to the dtype or to five digits."""
    tolerance = TOLERANCES.get(dtype, TOLERANCES[DType.FLOAT])
    return len(found) == len(wanted) and all(
        abs(a - b) <= tolerance * abs(b) for a, b in zip(found, wanted, strict=True)
    )
