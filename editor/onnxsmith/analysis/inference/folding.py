"""The values of small tensors, with symbols among them, as shape arithmetic moves them about."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.values import (
    ANY,
    FOLLOWED_DTYPES,
    MOST_ELEMENTS,
    SIZE_DTYPES,
    Element,
    InferredValue,
)
from onnxsmith.model import Array, DType, Node

Inputs = Sequence[InferredValue | None]
_KEEP_ELEMENTS = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten")


class _UnknownError(Exception):
    """Something that the result depends on is not known."""


def folded(node: Node, inputs: Inputs, output: InferredValue) -> InferredValue:
    """`output`, the first of a standard node, with its elements if they can be worked out."""
    dims = output.static_dims
    if dims is None or output.dtype not in FOLLOWED_DTYPES or math.prod(dims) > MOST_ELEMENTS:
        return output
    try:
        result = _Folder(node, inputs, output.dtype, dims).result()
    except (_UnknownError, ArithmeticError, LookupError, TypeError, ValueError):
        return output  # the node's faults are reported by others
    flat = np.asarray(result, object).reshape(-1).tolist()
    if len(flat) != math.prod(dims):
        return output
    if output.dtype == DType.FLOAT:
        with np.errstate(over="ignore"):
            flat = np.array(flat, np.float32).tolist()
    elif output.dtype in SIZE_DTYPES:
        limit = 2**63 if output.dtype == DType.INT64 else 2**31
        flat = [_bounded(element, limit) for element in flat]
    return output._replace(elements=tuple(flat))


def _bounded(element: Element, limit: int) -> Element:
    if isinstance(element, str):
        return element if len(element) <= symbols.LONGEST_KEPT else ANY
    return int(element) if -limit <= element < limit else ANY


class _Folder:
    def __init__(self, node: Node, inputs: Inputs, dtype: int, dims: tuple[int, ...]) -> None:
        self.node, self.inputs, self.dtype, self.dims = node, inputs, dtype, dims

    def result(self) -> Any:
        op_type = self.node.op_type
        if op_type in _KEEP_ELEMENTS:
            return self.array(0)
        if op_type in _BINARY:
            return self.each(lambda a, b: self.binary(op_type, a, b), 2)
        method = getattr(self, "fold_" + op_type.lower(), None)
        if method is None:
            raise _UnknownError
        return method()

    def fact(self, slot: int) -> InferredValue:
        fact = self.inputs[slot]
        if fact is None:
            raise _UnknownError
        return fact

    def array(self, slot: int, *, partial: bool = False) -> Array:
        """With `partial`, `ANY` stands in for unknown elements."""
        fact = self.fact(slot)
        dims, elements = fact.static_dims, fact.elements
        if dims is None:
            raise _UnknownError
        if elements is None:
            if not partial or fact.dtype not in SIZE_DTYPES:
                raise _UnknownError
            elements = (ANY,) * math.prod(dims)
        return np.array(elements, object).reshape(dims)

    def integers(self, slot: int, attribute: str) -> list[int] | None:
        """An input that older opsets have as an attribute. None if it is left out."""
        if slot >= len(self.inputs) or self.inputs[slot] is None:
            given = self.node.get(attribute)
            return None if given is None else list(given)
        numbers = self.fact(slot).numbers
        if numbers is None:
            raise _UnknownError
        return [int(number) for number in numbers]

    def each(self, function: Callable[..., Element], count: int) -> Any:
        if len(self.inputs) != count:
            raise _UnknownError
        return np.frompyfunc(function, count, 1)(*map(self.array, range(count)))

    def binary(self, op_type: str, a: Element, b: Element) -> Element:
        if isinstance(a, str) or isinstance(b, str):
            if ANY in (a, b):
                return ANY
            found = _equal(a, b) if op_type == "Equal" else _symbolic(op_type, a, b)
            return ANY if found is None else found
        if op_type == "Div" and self.dtype in SIZE_DTYPES:
            return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        result: Element = _BINARY[op_type](a, b)
        return result

    def fold_shape(self) -> Any:
        dims = self.fact(0).dims
        if dims is None:
            raise _UnknownError
        return np.array(dims[self.node.get("start", 0) : self.node.get("end")], object)

    def fold_size(self) -> Any:
        dims = self.fact(0).dims
        if dims is None:
            raise _UnknownError
        return self.product(dims)

    def fold_reduceprod(self) -> Any:
        if math.prod(self.dims) != 1:
            raise _UnknownError
        return self.product(self.array(0).reshape(-1).tolist())

    def product(self, elements: Sequence[Element]) -> Element:
        result: Element = 1
        for element in elements:
            result = self.binary("Mul", result, element)
        return result

    def fold_cast(self) -> Any:
        def cast(element: Element) -> Element:
            if isinstance(element, str):
                if self.dtype not in (DType.INT64, DType.INT32):
                    raise _UnknownError
                return element
            if self.dtype == DType.BOOL:
                return int(element != 0)
            return int(element) if self.dtype in SIZE_DTYPES else float(element)

        return self.each(cast, 1)

    def fold_mod(self) -> Any:
        def remainder(a: Element, b: Element) -> Element:
            if isinstance(a, str) or isinstance(b, str):
                return ANY
            return math.fmod(a, b) if self.node.get("fmod") else a % b

        return self.each(remainder, 2)

    def fold_neg(self) -> Any:
        return self.each(lambda element: self.binary("Sub", 0, element), 1)

    def fold_not(self) -> Any:
        return self.each(lambda e: ANY if isinstance(e, str) else int(not e), 1)

    def fold_floor(self) -> Any:
        return self.each(math.floor, 1)

    def fold_ceil(self) -> Any:
        return self.each(math.ceil, 1)

    def fold_where(self) -> Any:
        def choose(condition: Element, a: Element, b: Element) -> Element:
            if not isinstance(condition, str) or a == b:
                return a if condition else b
            if self.dtype not in SIZE_DTYPES:
                raise _UnknownError
            return ANY

        return self.each(choose, 3)

    def fold_concat(self) -> Any:
        if all(fact is None or fact.elements is None for fact in self.inputs):
            raise _UnknownError
        parts = [self.array(slot, partial=True) for slot in range(len(self.inputs))]
        return np.concatenate(parts, self.node.get("axis", 0))

    def fold_gather(self) -> Any:
        return np.take(self.array(0), self.integers(1, "") or [], self.node.get("axis", 0))

    def fold_transpose(self) -> Any:
        return self.array(0).transpose(self.node.get("perm"))

    def fold_expand(self) -> Any:
        return np.broadcast_to(self.array(0), self.dims)

    def fold_constantofshape(self) -> Any:
        value = self.node.get("value")
        if value is not None and (value.fault() or not isinstance(value.data, bytes)):
            raise _UnknownError
        return np.full(self.dims, 0 if value is None else value.flat().item(), object)

    def fold_range(self) -> Any:
        (start,), (delta,) = self.integers(0, "") or [], self.integers(2, "") or []
        if self.dtype not in SIZE_DTYPES:
            raise _UnknownError
        return [start + delta * index for index in range(self.dims[0])]

    def fold_slice(self) -> Any:
        array = self.array(0)
        starts, ends = self.integers(1, "starts") or [], self.integers(2, "ends") or []
        axes = self.integers(3, "axes") or range(len(starts))
        steps = self.integers(4, "") or [1] * len(starts)
        index = [slice(None)] * array.ndim
        for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
            index[axis] = slice(start, end, step)
        return array[tuple(index)]


def _equal(a: Element, b: Element) -> int | None:
    if a == b:
        return 1
    # Exporters test sizes against -1, which no size is.
    number, size = (a, b) if isinstance(b, str) else (b, a)
    is_size = isinstance(size, str) and not size.startswith("-")
    return 0 if isinstance(number, int) and number < 0 and is_size else None


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: a / b,
    "Min": min,
    "Max": max,
    "Equal": lambda a, b: int(a == b),
    "Less": lambda a, b: int(a < b),
    "Greater": lambda a, b: int(a > b),
    "And": lambda a, b: int(bool(a and b)),
    "Or": lambda a, b: int(bool(a or b)),
}


def _symbolic(op_type: str, a: Element, b: Element) -> Element | None:
    from onnxsmith.analysis.inference.symbolic_engine import arithmetic

    if isinstance(a, float) or isinstance(b, float):
        raise _UnknownError
    return arithmetic(op_type, a, b)
