"""Rules for steps that need no node, or that can read from further upstream."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from onnxsmith.builder.folding import items_of
from onnxsmith.builder.values import Step, Value
from onnxsmith.matching import Rules, matches_at
from onnxsmith.matching.identities import NO_OPS, PAIRS
from onnxsmith.model import DType
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.operators import NotApplicable

if TYPE_CHECKING:
    from onnxsmith.builder.builder import Builder

_RULES = Rules(NO_OPS, PAIRS)
_RESHAPING = "Reshape|Squeeze|Unsqueeze|Flatten <...>"
_WIDER: dict[int, tuple[int, ...]] = {
    DType.BOOL: (DType.UINT8, DType.INT32, DType.INT64, DType.FLOAT, DType.DOUBLE),
    DType.INT32: (DType.INT64, DType.DOUBLE),
    DType.FLOAT16: (DType.FLOAT, DType.DOUBLE),
    DType.BFLOAT16: (DType.FLOAT, DType.DOUBLE),
    DType.FLOAT: (DType.DOUBLE,),
}


def shortcut(b: Builder, step: Step) -> Value | None:
    """A value that equals the step's only result and is simpler to come by."""
    for rule in _RULES.rooted_at(step.op_type) if len(step.outputs) == 1 else ():
        for match in matches_at(b, rule.pattern, step):
            try:
                result: Value = rule.run_replacement(b, match)
            except NotApplicable:
                continue
            return result
    return None


@_RULES.add("y = Expand (x, shape)")
def _empty(b: Builder, y: Value) -> Value:
    """onnxruntime drops an Expand to an empty tensor."""
    if y.static_shape is None or 0 not in y.static_shape:
        raise NotApplicable("is not empty")
    return b.constant(np.empty(y.static_shape), y.dtype)


@_RULES.add("between = Cast <...> (x)  y = Cast <...> (between)")
def _lossless_cast(b: Builder, x: Value, between: Value, y: Value) -> Value:
    is_size = x.items is not None and None not in x.items and between.dtype in INTEGERS
    if between.dtype in _WIDER.get(x.dtype, ()) or (is_size and between.dtype == DType.INT32):
        return b.cast(x, y.dtype)
    raise NotApplicable("may lose information")


@_RULES.add(f"y = {_RESHAPING} ($x, ...)")
def _reshaped_constant(b: Builder, x: Value, y: Value) -> Value:
    if x.tensor is None or y.static_shape is None:
        raise NotApplicable("has a shape that is not known")
    return b.constant(replace(x.tensor, dims=y.static_shape))  # the data stays where it is


@_RULES.add(f"y = {_RESHAPING} ({_RESHAPING} (x, ...), ...)")
def _reshaped_twice(b: Builder, x: Value, y: Value) -> Value:
    if x.shape is not None and x.shape == y.shape:
        return x
    if y.static_shape is None or 0 in y.static_shape:
        raise NotApplicable("has a shape that is not known")
    return b.op("Reshape", x, y.static_shape)


@_RULES.add("y = Reshape (x, shape)")
def _copied_dimensions(b: Builder, x: Value, shape: Value) -> Value:
    """A dimension that is read from the same axis of the input can be written as 0."""
    old, wanted = x.shape or (), (shape.tensor is None and items_of(shape)) or (None,)
    copied = [
        0 if isinstance(size, str) and old[at : at + 1] == (size,) else size
        for at, size in enumerate(wanted)
    ]
    numbers = [size for size in copied if isinstance(size, int)]
    if len(numbers) < len(copied):
        raise NotApplicable("has a shape that is constant already, or not known")
    return b.op("Reshape", x, numbers)
