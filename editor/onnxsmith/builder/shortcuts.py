"""Steps that need no node, or that can read from further upstream."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from onnxsmith.builder.folding import RESHAPES, items_of
from onnxsmith.builder.values import Step, Value
from onnxsmith.model import DType
from onnxsmith.model.dtypes import INTEGERS

if TYPE_CHECKING:
    from onnxsmith.builder.builder import Builder

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "And": 1, "Or": 0}
_WIDER: dict[int, tuple[int, ...]] = {
    DType.BOOL: (DType.UINT8, DType.INT32, DType.INT64, DType.FLOAT, DType.DOUBLE),
    DType.INT32: (DType.INT64, DType.DOUBLE),
    DType.FLOAT16: (DType.FLOAT, DType.DOUBLE),
    DType.BFLOAT16: (DType.FLOAT, DType.DOUBLE),
    DType.FLOAT: (DType.DOUBLE,),
}


def shortcut(b: Builder, step: Step) -> Value | None:
    """A value that equals the step's only result and is simpler to come by."""
    op_type, x, result = step.op_type, step.input(0), step.outputs[0]
    if x is None or len(step.outputs) > 1:
        return None
    unchanged = x.shape is not None and x.shape == result.shape
    if op_type == "Identity" or (op_type in ("Concat", "Sum") and len(step.inputs) == 1):
        return x
    if result.static_shape is not None and 0 in result.static_shape and op_type == "Expand":
        return b.constant(np.empty(result.static_shape), result.dtype)  # onnxruntime drops this one
    if op_type == "Cast":
        return _cast(b, x, result.dtype)
    if op_type in RESHAPES:
        return x if unchanged else _reshape(b, step)
    if op_type in ("Expand", "Tile", "Split") or (op_type == "Slice" and not step.input(4)):
        return x if unchanged else None
    if op_type == "Pad":
        return x if step[1].ints is not None and not any(step[1].ints) else None
    if op_type == "Transpose" and (order := step.attributes.get("perm")):
        if list(order) == sorted(order):
            return x
        if (inner := x.made_by("Transpose")) and (first := inner.attributes.get("perm")):
            return b.transpose(inner[0], [first[axis] for axis in order])
    if op_type == "Not" and (inner := x.made_by("Not")):
        return inner[0]
    if op_type in _NEUTRAL:
        for kept, other in [(x, step[1]), (step[1], x)][: 1 if op_type in ("Sub", "Div") else 2]:
            single = other.tensor is not None and other.tensor.size == 1
            fits = other.shape == () or (kept.shape is not None and kept.shape == result.shape)
            if single and fits and other.array == _NEUTRAL[op_type]:
                return kept
    return None


def _cast(b: Builder, x: Value, dtype: int) -> Value | None:
    if x.dtype == dtype:
        return x
    if inner := x.made_by("Cast"):
        is_size = inner[0].items is not None and None not in inner[0].items and x.dtype in INTEGERS
        if x.dtype in _WIDER.get(inner[0].dtype, ()) or (is_size and x.dtype == DType.INT32):
            return b.cast(inner[0], dtype)
    return None


def _reshape(b: Builder, step: Step) -> Value | None:
    x, result = step[0], step.outputs[0]
    sizes = result.static_shape
    if x.tensor is not None and sizes is not None:
        return b.constant(replace(x.tensor, dims=sizes))  # the data stays where it is
    if inner := x.made_by(*RESHAPES):
        if inner[0].shape is not None and inner[0].shape == result.shape:
            return inner[0]
        if sizes is not None and 0 not in sizes:
            return b.op("Reshape", inner[0], sizes)
    if step.op_type == "Reshape" and step[1].tensor is None and not step.attributes:
        # A size that is read from the same axis of the input can be written as 0.
        old, wanted = x.shape or (), items_of(step[1]) or (None,)
        copied = [
            0 if isinstance(size, str) and old[at : at + 1] == (size,) else size
            for at, size in enumerate(wanted)
        ]
        numbers = [size for size in copied if isinstance(size, int)]
        if len(numbers) == len(copied):
            return b.op("Reshape", x, numbers)
    return None
