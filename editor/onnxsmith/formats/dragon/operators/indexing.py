"""Operators that pick or place elements."""

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import count_up, select
from onnxsmith.formats.dragon.call import Call, converts
from onnxsmith.formats.dragon.operators.shapes import merged_axes
from onnxsmith.model import DType


@converts("Gather")
def gather(b: Builder, op: Call) -> Value:
    start, end = op.axis_range(0)
    return b.op("Gather", merged_axes(b, op[0], start, end), b.cast(op[1], DType.INT64), axis=start)


@converts("GatherElements")
def gather_elements(b: Builder, op: Call) -> Value:
    return b.op("GatherElements", op[0], b.cast(op[1], DType.INT64), axis=op.axis(0))


@converts("ScatterElements")
def scatter_elements(b: Builder, op: Call) -> Value:
    indices, updates = b.cast(op[1], DType.INT64), op[2]
    if not updates.rank:
        updates = b.op("Expand", updates, b.shape(indices))
    elif updates.shape != indices.shape:  # as in PyTorch, there may be more updates than indices
        updates = b.op("Slice", updates, [0] * indices.rank, b.shape(indices))
    return b.op("ScatterElements", op[0], indices, updates, axis=op.axis(0))


@converts("OneHot")
def one_hot(b: Builder, op: Call) -> Value:
    x = op[0]
    is_on = b.op(
        "Equal", b.unsqueeze(b.cast(x, DType.INT64), [x.rank]), count_up(b, op.get("depth"))
    )
    return select(b, is_on, op.number("on_value", 1, x.dtype), op.number("off_value", 0, x.dtype))


@converts("TopK")
def top_k(b: Builder, op: Call) -> list[Value]:
    op.ignore("sorted")  # sorted results serve in either case
    largest = None if op.get("largest", 1) else 0
    return b.ops("TopK", 2, op[0], [op.get("k", 1)], axis=op.axis(-1), largest=largest)


@converts("Trilu")
def trilu(b: Builder, op: Call) -> Value:
    return layers.triangle(b, op[0], op.get("k", 0), bool(op.get("upper", 0)))


@converts("Unique")
def unique(b: Builder, op: Call) -> list[Value]:
    x = op[0]
    values, _, inverse, counts = (y.refine([None]) for y in b.ops("Unique", 4, b.reshape(x, -1)))
    extras = {"return_inverse": b.op("Reshape", inverse, b.shape(x)), "return_counts": counts}
    return [values, *(value for name, value in extras.items() if op.get(name, 0))]
