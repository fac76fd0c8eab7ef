"""Computing steps whose inputs are constants, and shapes that are known in part."""

import math
from typing import Any

from onnxsmith.builder.values import Step, Value
from onnxsmith.model import Array, DType, Sizes
from onnxsmith.operators import traits
from onnxsmith.operators.evaluation import EVALUATED, evaluate, symbolic_array

_MOST_NEW_ELEMENTS = 1 << 16  # a result may be larger only if its inputs together are
_MOST_ITEMS = 16
_SIZE_DTYPES = (DType.INT64, DType.INT32)
_CARRYING_ITEMS = traits.RESHAPING | {"Cast", "Concat", "Gather", "Slice"}


def folded(step: Step) -> list[Array] | None:
    """The results, if they can be computed now and will not swell the file."""
    tensors = [value.tensor for value in step.inputs if value is not None]
    if step.op_type not in EVALUATED or any(each is None or each.fault() for each in tensors):
        return None
    limit = max(_MOST_NEW_ELEMENTS, sum(tensor.size for tensor in tensors if tensor))
    shapes = [shape for value in step.outputs if (shape := value.static_shape) is not None]
    if len(shapes) < len(step.outputs) or any(math.prod(shape) > limit for shape in shapes):
        return None
    arrays = [value.array if value else None for value in step.inputs]
    return evaluate(step.op_type, arrays, step.attributes, shapes, step.outputs[0].dtype)


def items_of(value: Value | None) -> Sizes | None:
    """The elements of a short list of integers, as numbers or symbols."""
    if value is None or value.dtype not in _SIZE_DTYPES:
        return None
    shape = value.static_shape
    if value.items is None and shape is not None and len(shape) < 2:
        if math.prod(shape) > _MOST_ITEMS:
            return None
        ints = value.ints
        return (None,) * math.prod(shape) if ints is None else tuple(ints)
    return value.items


def followed_items(step: Step) -> Sizes | None:
    """What is known of the elements that a step takes from a shape."""
    op_type, first, result = step.op_type, step.input(0), step.outputs[0]
    if first is None or result.dtype not in _SIZE_DTYPES:
        return None
    if op_type == "Shape":
        part = slice(step.attributes.get("start"), step.attributes.get("end"))
        return None if first.shape is None else first.shape[part]
    shape = result.static_shape
    if op_type not in _CARRYING_ITEMS or shape is None or len(shape) > 1:
        return None
    if first.items is None and op_type != "Concat":
        return None
    arrays = [_items_array(value) if value else None for value in step.inputs]
    if any(value and array is None for value, array in zip(step.inputs, arrays, strict=True)):
        return None
    found = evaluate(op_type, arrays, step.attributes, [shape], result.dtype, _cast_item)
    return tuple(found[0].reshape(-1).tolist()) if found else None


def _items_array(value: Value) -> Array | None:
    items, shape = items_of(value), value.static_shape
    return None if items is None or shape is None else symbolic_array(items, shape, value.dtype)


def _cast_item(op_type: str, items: Any) -> Any:
    return items[0]
