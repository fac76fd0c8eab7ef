"""Computing steps whose inputs are constants, and shapes that are known in part."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from onnxsmith.builder.values import Step, Value
from onnxsmith.model import Array, DType, Sizes, numpy_dtype

_MOST_NEW_ELEMENTS = 1 << 16  # a result may be larger only if its inputs together are


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _slice(x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None) -> Array:
    index = [slice(None)] * x.ndim
    for at, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis = at if axes is None else axes[at]
        step = 1 if steps is None else int(steps[at])
        index[axis] = python_slice(start, end, step, x.shape[axis])
    return x[tuple(index)]


def python_slice(start: int, end: int, step: int, size: int) -> slice:
    """ONNX differs from Python in one place: going backwards, it starts no lower than 0."""
    return slice(max(start, -size), end, step)


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(x: Array, axes: Array | None = None, keepdims: int = 1) -> Any:
        axis = tuple(axes.tolist()) if axes is not None and axes.size else None
        return function(x, axis=axis, keepdims=bool(keepdims))

    return run


def _pad(x: Array, pads: Array, value: Any = None, mode: str = "constant") -> Any:
    if mode != "constant":
        raise ValueError(mode)
    return np.pad(x, pads.reshape(2, -1).T, constant_values=0 if value is None else value)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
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
    "MatMul": np.matmul,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pad": _pad,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Round": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tanh": np.tanh,
    "Tile": np.tile,
    "Where": np.where,
    "Xor": np.logical_xor,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "BitShift": lambda a, b, direction: a << b if direction == "LEFT" else a >> b,
    "Cast": lambda x, to: x.astype(numpy_dtype(to)),
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ConstantOfShape": lambda shape, value=0.0: np.full(shape, np.ravel(value)[0]),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Range": lambda start, limit, delta: np.arange(start, limit, delta),
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Relu": lambda x: np.maximum(x, 0),
    "Split": lambda x, split, axis=0: np.split(x, np.cumsum(split)[:-1], axis),
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Trilu": lambda x, k=0, upper=1: (np.triu if upper else np.tril)(x, int(k)),
}
RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")


def folded(step: Step) -> list[Array] | None:
    """The results, if they can be computed now and will not swell the file."""
    function = _FUNCTIONS.get(step.op_type)
    tensors = [value.tensor for value in step.inputs if value is not None]
    if function is None or any(tensor is None or tensor.fault() for tensor in tensors):
        return None
    limit = max(_MOST_NEW_ELEMENTS, sum(tensor.size for tensor in tensors if tensor))
    shapes = [value.static_shape for value in step.outputs]
    if any(shape is None or math.prod(shape) > limit for shape in shapes):
        return None
    arrays = [value and value.array for value in step.inputs]
    try:
        with np.errstate(all="ignore"):
            result = function(*arrays, **step.attributes)
    except (ValueError, IndexError, TypeError):
        return None  # left for the runtime, which may never reach it
    results = result if isinstance(result, list) else [result]
    return [
        np.asarray(array).astype(numpy_dtype(value.dtype), copy=False)
        for array, value in zip(results, step.outputs, strict=True)
    ]


def items_of(value: Value | None) -> Sizes | None:
    """The elements of a short list of integers, as numbers or symbols."""
    if value is None or value.dtype not in (DType.INT64, DType.INT32):
        return None
    shape = value.static_shape
    if value.items is None and shape is not None and len(shape) < 2 and math.prod(shape) <= 16:
        ints = value.ints
        return (None,) * math.prod(shape) if ints is None else tuple(ints)
    return value.items


def followed_items(step: Step) -> Sizes | None:
    """What is known of the elements that a step takes from a shape."""
    op_type, first = step.op_type, step.input(0)
    if first is None or step.outputs[0].shape is None or step.outputs[0].rank > 1:
        return None
    if op_type == "Shape":
        part = slice(step.attributes.get("start"), step.attributes.get("end"))
        return None if first.shape is None else first.shape[part]
    if op_type == "Concat":
        parts = [items_of(value) for value in step.inputs]
        return None if None in parts else tuple(item for part in parts for item in part or ())
    if first.items is None:
        return None
    if op_type in RESHAPES or (
        op_type == "Cast" and step.attributes["to"] in (DType.INT64, DType.INT32)
    ):
        return first.items
    if op_type in ("Gather", "Slice"):
        rest = [value and value.array for value in step.inputs[1:]]
        if all(array is not None for array in rest):
            picked = _FUNCTIONS[op_type](np.array(first.items, object), *rest)
            return tuple(np.array(picked, object).reshape(-1))
    return None
