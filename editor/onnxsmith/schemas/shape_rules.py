"""The formulas with which a schema file describes an output's shape. They are data, never run.

A formula is one dimension (`X[1] * 2`, `heads`) or several (`X[:-1]`, `sizes[:]`). The name of an
input stands for its shape, and that of an attribute for its value.
"""

import ast
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model import Size, Sizes

# Gives the result of "Add", "Sub", "Mul" or "Div" where a dimension is symbolic, if it can.
Arithmetic = Callable[[str, int | str, int | str], Size]
Operands = Mapping[str, Size | Sizes]

_LONGEST = 200
_OPERATORS: dict[type[ast.operator], tuple[str, Callable[[int, int], int]]] = {
    ast.Add: ("Add", operator.add),
    ast.Sub: ("Sub", operator.sub),
    ast.Mult: ("Mul", operator.mul),
    ast.FloorDiv: ("Div", operator.floordiv),
}


@lru_cache(1024)
def _parsed(formula: str) -> ast.expr:
    if len(formula) > _LONGEST:
        raise Error(f"a formula may have at most {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Error(f"“{formula}” is not a formula such as X[0] * 2") from error


def check_formula(formula: str, lists: Iterable[str], numbers: Iterable[str]) -> None:
    """`lists` names the inputs and the ints attributes, `numbers` the int attributes."""
    lists, numbers = set(lists), set(numbers)

    def check(part: ast.expr, *, is_whole: bool = False) -> None:
        match part:
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                check(left)
                check(right)
            case ast.Name(name) if name in numbers:
                pass
            case ast.Name(name) if name in lists:
                raise Error(
                    f"“{name}” has several dimensions: write {name}[0] for one, or {name}[:]"
                )
            case ast.Subscript(ast.Name(name), index) if name in lists:
                bounds = [index]
                if is_whole and isinstance(index, ast.Slice) and index.step is None:
                    bounds = [bound for bound in (index.lower, index.upper) if bound]
                if any(_literal(b) is None and getattr(b, "id", "") not in numbers for b in bounds):
                    raise Error(f"in “{formula}”, an index must be a number or an int attribute")
            case ast.Name(name) | ast.Subscript(ast.Name(name)):
                raise Error(f"“{formula}” names “{name}”, which is no input or integer attribute")
            case _ if _literal(part) is None:
                raise Error(f"“{formula}” may use only dimensions, integers and + - * //")

    check(_parsed(formula), is_whole=True)


def _literal(part: ast.expr) -> int | None:
    match part:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
    return None


def evaluate(
    shape: Iterable[Size], operands: Operands, arithmetic: Arithmetic | None
) -> Sizes | None:
    """The dimensions that checked formulas give. None if the rank is unknown."""

    def value(part: ast.expr) -> Any:
        match part:
            case ast.BinOp(left, op, right):
                a, b = value(left), value(right)
                name, function = _OPERATORS[type(op)]
                if a is None or b is None or (name == "Div" and b == 0):
                    return None
                if isinstance(a, int) and isinstance(b, int):
                    return function(a, b)
                return arithmetic(name, a, b) if arithmetic else None
            case ast.Name(name):
                return operands.get(name)
            case ast.Subscript(sizes, index):
                run, at = value(sizes), value(index)
                return (
                    None if run is None or at is None or not -len(run) <= at < len(run) else run[at]
                )
        return _literal(part)

    result: list[Size] = []
    for formula in shape:
        part = _parsed(formula) if isinstance(formula, str) else None
        if isinstance(part, ast.Subscript) and isinstance(part.slice, ast.Slice):
            given = (part.slice.lower, part.slice.upper)
            run, bounds = value(part.value), [each and value(each) for each in given]
            if run is None or bounds.count(None) != given.count(None):
                return None
            result += run[bounds[0] : bounds[1]]
        else:
            result.append(value(part) if part else formula)
    return tuple([None if isinstance(s, int) and not 0 <= s < 2**63 else s for s in result])


def broadcast(shapes: list[Sizes | None]) -> Sizes | None:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    rank = max(map(len, known), default=0)
    result: list[Size] = []
    for sizes in zip(*[(1,) * (rank - len(shape)) + shape for shape in known], strict=True):
        others = set(sizes) - {1}
        others = {size for size in others if isinstance(size, int)} or others
        result.append(1 if not others else others.pop() if len(others) == 1 else None)
    return tuple(result)
