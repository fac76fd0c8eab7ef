"""The values of small tensors, with symbols among them, as shape arithmetic moves them about."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.common_shapes import product_of, sum_of
from onnxsmith.analysis.inference.values import (
    ANY,
    FOLLOWED_DTYPES,
    MOST_ELEMENTS,
    SIZE_DTYPES,
    Element,
    InferredValue,
)
from onnxsmith.model import Array, DType, Node
from onnxsmith.operators import traits
from onnxsmith.operators.evaluation import EVALUATED, evaluate, symbolic_array

Inputs = Sequence[InferredValue | None]
_SCALAR = {"keepdims": 0}


def folded(node: Node, inputs: Inputs, output: InferredValue, exact: bool = False) -> InferredValue:
    """`output`, the first of a standard node, with its elements if they can be worked out."""
    dims, dtype = output.static_dims, output.dtype
    if dims is None or dtype not in FOLLOWED_DTYPES or math.prod(dims) > MOST_ELEMENTS:
        return output
    op_type, attributes = node.op_type, {each.name: each.value for each in node.attributes}
    if op_type in traits.SHAPE_READING:
        if not inputs or inputs[0] is None or (shape := inputs[0].dims) is None:
            return output
        shape = shape[attributes.get("start") : attributes.get("end")]
        op_type, attributes = ("Identity", {}) if op_type == "Shape" else ("ReduceProd", _SCALAR)
        inputs = [InferredValue(dtype, (len(shape),), shape)]
    elif op_type in traits.RESHAPING or op_type == "Expand":
        # The result's shape is known, though the operand that gives it may not be.
        inputs = [inputs[0], InferredValue(DType.INT64, (len(dims),), dims)]
    if op_type not in EVALUATED or not any(each and each.elements is not None for each in inputs):
        return output
    arrays = [_array(each, partly=op_type == "Concat") if each else None for each in inputs]
    if any(each and array is None for each, array in zip(inputs, arrays, strict=True)):
        return output
    results = evaluate(op_type, arrays, attributes, [dims], dtype, partial(_combined, dtype, exact))
    if results is None:
        return output  # the node's faults are reported by others
    return output._replace(elements=tuple(_stored(each, dtype) for each in results[0].flat))


def _array(value: InferredValue, *, partly: bool) -> Array | None:
    """With `partly`, `ANY` stands in for unknown elements."""
    dims, elements = value.static_dims, value.elements
    if dims is not None and elements is None and partly and value.dtype in SIZE_DTYPES:
        elements = (ANY,) * math.prod(dims)
    if dims is None or elements is None or len(elements) != math.prod(dims):
        return None
    return symbolic_array(elements, dims, value.dtype)


def _stored(element: Any, dtype: int) -> Element:
    if isinstance(element, str):
        return element if len(element) <= symbols.LONGEST_KEPT else ANY
    if dtype not in SIZE_DTYPES:
        return float(element)
    limit = np.iinfo(np.int64 if dtype == DType.INT64 else np.int32)
    return int(element) if limit.min <= element <= limit.max else ANY


def _combined(dtype: int, exact: bool, op_type: str, row: Sequence[Any]) -> Element:
    """Of elements that are not all numbers. Only integer tensors can hold the result."""
    if op_type == "Where" and row[1] == row[2]:
        return _stored(row[1], dtype)
    if dtype not in SIZE_DTYPES or any(isinstance(each, float) for each in row):
        raise ValueError(op_type)
    if op_type == "Cast" and dtype != DType.BOOL:
        return _stored(row[0], dtype)
    op_type, row = ("Sub", (0, *row)) if op_type == "Neg" else (op_type, row)
    if len(row) != 2 or ANY in row:
        return ANY
    found = _equal(row[0], row[1], exact) if op_type == "Equal" else _arithmetic(op_type, *row)
    return ANY if found is None else found


def _arithmetic(op_type: str, a: int | str, b: int | str) -> symbols.Dim | None:
    short_cut = {"Add": sum_of, "Mul": product_of}.get(op_type)
    if short_cut and (found := short_cut((a, b))) is not None:
        return found
    from onnxsmith.analysis.inference.symbolic_engine import arithmetic

    return arithmetic(op_type, a, b)


def _equal(a: Element, b: Element, exact: bool) -> int | None:
    if a == b:
        return 1
    # Exporters test dimensions against -1, which none is. A difference of dimensions may be.
    number, size = (a, b) if isinstance(b, str) else (b, a)
    is_size = isinstance(size, str) and "-" not in (size if exact else size[0])
    return 0 if isinstance(number, int) and number < 0 and is_size else None
