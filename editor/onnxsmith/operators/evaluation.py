"""Computing an operator on small tensors with NumPy. Real weights go to onnxruntime instead.

An integer tensor may hold symbols, such as dimensions that are known only at run time. Operators
that move data carry them along, and the caller says what arithmetic makes of them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from onnxsmith.model import Array, Tensor, numpy_dtype
from onnxsmith.operators import traits

# Gives one element of the result, from an operator and elements of which some are symbols.
Combine = Callable[[str, Sequence[Any]], Any]


def _nonzero(divisor: Array) -> Array:
    if divisor.dtype.kind in "iu" and not divisor.all():
        raise ZeroDivisionError
    return divisor


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, _nonzero(b))) // b if a.dtype.kind in "iu" else a / b


def _shift(a: Array, b: Array, direction: str) -> Any:
    if (b < 0).any() or (b >= 8 * a.itemsize).any():
        raise ValueError("runtimes differ")
    return a << b if direction == "LEFT" else a >> b


def _cast(x: Array, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    target = numpy_dtype(to)
    if x.dtype.kind == "f" and target.kind in "iu":
        whole = np.trunc(x.astype(np.float64))
        if not ((whole >= np.iinfo(target).min) & (whole < np.iinfo(target).max + 1)).all():
            raise ValueError("the standard leaves it undefined")
    return x.astype(target)


def python_slice(start: int, end: int, step: int, size: int) -> slice:
    """ONNX differs from Python in one place: going backwards, it starts no lower than 0."""
    return slice(max(start, -size), end, step)


def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    index = [slice(None)] * x.ndim
    for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis = at if axes is None else axes[at]
        step = 1 if steps is None else int(steps[at])
        index[axis] = python_slice(int(start), int(end), step, x.shape[axis])
    return x[tuple(index)]


def _reduce(
    function: Any, x: Array, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Any:
    listed = () if axes is None else tuple(map(int, axes))
    axis = listed if listed or noop_with_empty_axes else None
    return function(x, axis=axis, keepdims=bool(keepdims))


def _pad(x: Array, pads: Any, value: Any = None, *, mode: str = "constant") -> Any:
    if mode != "constant":
        raise ValueError(mode)
    return np.pad(x, np.reshape(pads, (2, -1)).T, constant_values=0 if value is None else value)


def _full(shape: Array, value: Tensor | Array | None = None) -> Array:
    if isinstance(value, Tensor) and (value.fault() or not isinstance(value.data, bytes)):
        raise ValueError("a worker may not have the file")
    fill = value.array() if isinstance(value, Tensor) else value
    return np.full(shape, 0 if fill is None else np.ravel(fill)[0])


# Parameters have the names of the attributes, so that these serve old opsets too.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "BitShift": _shift,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Cast": _cast,
    "Ceil": np.ceil,
    "Clip": lambda x, min=None, max=None: np.clip(x, min, max),
    "Cos": np.cos,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mod": lambda a, b, fmod=0: (np.fmod if fmod else np.mod)(a, _nonzero(b)),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Where": np.where,
    "Xor": np.logical_xor,
}
_MOVING: dict[str, Callable[..., Any]] = {
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Identity": lambda x: x,
    "Pad": _pad,
    "Slice": _slice,
    "Split": lambda x, split, axis=0: np.split(x, np.cumsum(split)[:-1], axis),
    "Tile": np.tile,
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_ELEMENTWISE,
    **_MOVING,
    "ConstantOfShape": _full,
    "MatMul": np.matmul,
    "Range": lambda start, limit, delta: np.arange(
        start.item(), limit.item(), _nonzero(delta).item()
    ),
    "ReduceMax": partial(_reduce, np.max),
    "ReduceMin": partial(_reduce, np.min),
    "ReduceProd": partial(_reduce, np.prod),
    "ReduceSum": partial(_reduce, np.sum),
    "Trilu": lambda x, k=0, upper=1: (np.triu if upper else np.tril)(x, int(k)),
}
EVALUATED = frozenset(_FUNCTIONS) | traits.RESHAPING


def evaluate(
    op_type: str,
    inputs: Sequence[Array | None],
    attributes: Mapping[str, Any],
    shapes: Sequence[tuple[int, ...]],
    dtype: int,
    combine: Combine | None = None,
) -> list[Array] | None:
    """The results, whose shapes and dtype the caller knows. None if they cannot be worked out.

    With `combine`, an input of dtype `object` holds symbols, and a result may too.
    """
    if op_type not in EVALUATED:
        return None
    has_symbols = any(each is not None and each.dtype == object for each in inputs)
    try:
        with np.errstate(all="ignore"):
            if op_type in traits.RESHAPING:
                result: Any = np.asarray(inputs[0]).reshape(shapes[0])
            elif has_symbols and combine and op_type not in _MOVING:
                result = _with_symbols(op_type, inputs, attributes, shapes[0], combine)
            else:
                result = _FUNCTIONS[op_type](*inputs, **attributes)
            target = object if has_symbols and combine else numpy_dtype(dtype)
            listed = result if isinstance(result, list) else [result]
            arrays = [np.asarray(each, target) for each in listed]
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None  # left for the runtime, which may never reach it
    return arrays if [each.shape for each in arrays] == list(shapes) else None


def _with_symbols(
    op_type: str,
    inputs: Sequence[Any],
    attributes: Mapping[str, Any],
    shape: tuple[int, ...],
    combine: Combine,
) -> Any:
    def element(op_type: str, *row: Any) -> Any:
        if op_type == "Where" and _is_number(row[0]):
            return row[1] if row[0] else row[2]
        if not all(map(_is_number, row)):
            return combine(op_type, row)
        own = attributes if op_type in ("BitShift", "Cast", "Clip", "Mod") else {}
        return _ELEMENTWISE[op_type](*map(np.asarray, row), **own).item()

    if op_type == "ReduceProd" and math.prod(shape) == 1:
        return np.full(shape, reduce(partial(element, "Mul"), inputs[0].flat, 1), object)
    if op_type not in _ELEMENTWISE or attributes.get("broadcast"):
        raise ValueError(op_type)
    return np.frompyfunc(partial(element, op_type), len(inputs), 1)(*inputs)


def _is_number(element: Any) -> bool:
    return isinstance(element, int | float | np.number | np.bool_)


def symbolic_array(elements: Sequence[Any], shape: Sequence[int], dtype: int) -> Array:
    """An input for `evaluate`, of dtype `object` only if it holds a symbol."""
    is_plain = all(map(_is_number, elements))
    return np.array(elements, numpy_dtype(dtype) if is_plain else object).reshape(shape)
