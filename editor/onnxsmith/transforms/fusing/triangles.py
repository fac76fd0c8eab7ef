"""Proves that a mask is uniform or causal, whatever the length of the sequence."""

import re
from typing import NamedTuple

import numpy as np

from onnxsmith.model import Array, DType, Node, Size
from onnxsmith.operators import traits
from onnxsmith.operators.evaluation import evaluate
from onnxsmith.transforms.fusing.fuser import Fuser
from onnxsmith.transforms.fusing.sizes import padded

_DEEPEST = 40
_ELEMENTWISE = traits.BROADCASTING | {"Cast", "Neg", "Not"}
_CLAMPED = re.compile(r"Min\((\d+), (.+)\)")


class Triangle(NamedTuple):
    """The elements of a tensor whose last two axes are rows and columns."""

    lower: float  # where column <= row
    upper: float

    @property
    def is_uniform(self) -> bool:
        return self.lower == self.upper


def triangle(rw: Fuser, value: str, depth: int = 0) -> Triangle | None:
    if (key := ("triangle", value)) not in rw.memo:
        is_open = depth < _DEEPEST and rw.shape_of(value) is not None
        rw.memo[key] = _triangle(rw, value, depth + 1) if is_open else None
    found: Triangle | None = rw.memo[key]
    return found


def spans(rw: Fuser, value: str, shape: tuple[Size, ...]) -> bool:
    """Whether the value has the rows and columns of this shape, without broadcasting."""
    own = padded(rw.shape_of(value) or (), 2)[-2:]
    return list(map(_unclamped, own)) == list(map(_unclamped, padded(shape, 2)[-2:]))


def _unclamped(size: Size) -> Size:
    """A slice of a stored triangle is as long as the sequence, or else the model cannot run."""
    match = _CLAMPED.fullmatch(str(size))
    return match[2] if match and int(match[1]) > 1 else size


def _triangle(rw: Fuser, value: str, depth: int) -> Triangle | None:
    if (array := rw.array_of(value)) is not None:
        return _stored(array)
    node, shape = rw.producer_of(value), rw.shape_of(value) or ()
    if node is None or any(each.ref_attr_name for each in node.attributes):
        return None
    if node.is_op("ConstantOfShape"):
        fill = node.get("value")
        return _stored(fill.array()) if fill else Triangle(0, 0)
    inputs = rw.inputs_of(node)
    if node.op_type in _ELEMENTWISE:
        return _compared(rw, node) or _elementwise(rw, node, depth)
    if not node.is_op("Trilu", *traits.DATA_MOVEMENT) or not inputs:
        return None
    if (source := triangle(rw, inputs[0], depth)) is None:
        return None
    if node.is_op("Trilu"):
        diagonal = rw.scalar(inputs[1]) if inputs[1:] else 0
        if node.get("upper", 1):
            return Triangle(0, source.upper) if diagonal == 1 else None
        return Triangle(source.lower, 0) if diagonal == 0 else None
    if source.is_uniform:
        return source
    if match := rw.match("y = Slice (x, $starts, ends, axes?, $steps?)", value):
        is_corner = not any(rw.integers(match["starts"])) and {*rw.integers(match["steps"])} <= {1}
        return source if is_corner else None
    is_kept = node.is_op("Expand", *traits.RESHAPING) and spans(rw, inputs[0], shape)
    return source if is_kept else None


def _stored(array: Array) -> Triangle | None:
    if not array.size or array.dtype.kind in "OUS":
        return None
    array = np.atleast_2d(array)
    first = array.reshape(-1, *array.shape[-2:])[0]
    lower, upper = first[0, 0], first[0, -1]
    is_triangle = (array == np.where(np.tri(*first.shape, dtype=np.bool_), lower, upper)).all()
    return Triangle(float(lower), float(upper)) if is_triangle else None


def _elementwise(rw: Fuser, node: Node, depth: int) -> Triangle | None:
    shape, pairs = rw.shape_of(node.outputs[0]) or (), []
    for name in rw.inputs_of(node):
        found = triangle(rw, name, depth)
        if found is None or not (found.is_uniform or spans(rw, name, shape)):
            return None
        pairs.append(rw.array_of(rw.constant(np.array(found), rw.dtype_of(name))))
    dtype = rw.dtype_of(node.outputs[0])
    results = evaluate(node.op_type, pairs, rw.attributes_of(node), [(2,)], dtype)
    return Triangle(*map(float, results[0])) if results else None


def _compared(rw: Fuser, node: Node) -> Triangle | None:
    """A comparison of row numbers with column numbers, or of either with zero."""
    if node.op_type not in traits.COMPARISONS - {"Equal"} or len(node.inputs) != 2:
        return None
    small, large = rw.inputs_of(node)[:: 1 if node.op_type.startswith("Less") else -1]
    a, b, is_strict = _index(rw, small), _index(rw, large), not node.op_type.endswith("OrEqual")
    if b and (least := rw.scalar(small)) is not None:
        return Triangle(1, 1) if least + is_strict <= b[1] else None
    if a and b:  # the comparison is a - b <= limit, without the offsets
        limit = int(b[1] - a[1]) - is_strict
        return {(-1, -2, 0): Triangle(1, 0), (-2, -1, -1): Triangle(0, 1)}.get((a[0], b[0], limit))
    return None


def _index(rw: Fuser, value: str) -> tuple[int, float] | None:
    """The axis, from the end, along which a value counts up in steps of one, and its start."""
    shape, offset = rw.shape_of(value) or (), 0.0
    axes = [axis for axis in range(-len(shape), 0) if shape[axis] != 1]
    if len(axes) != 1 or rw.dtype_of(value) not in (DType.INT32, DType.INT64):
        return None
    while (array := rw.array_of(value)) is None:
        if match := rw.match("y = Range ($start, limit, 1)", value):
            return axes[0], offset + (rw.scalar(match["start"]) or 0)
        if match := rw.match("y = Add (x, $shift)", value):
            if (shift := rw.scalar(match["shift"])) is None:
                return None
            offset += shift
        elif not (match := rw.match("y = Reshape|Squeeze|Unsqueeze <...> (x, ...)", value)):
            return None
        value = match["x"]
    counts = array.size and (np.diff(array.ravel()) == 1).all()
    return (axes[0], offset + float(array.flat[0])) if counts else None
