"""Operators that make a tensor from sizes and numbers."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, count_up, filled, saturated, select, to_rank
from onnxsmith.formats.paddle.call import Call, Item, converts
from onnxsmith.model import DType


@converts("full")
def full(b: Builder, op: Call) -> Value:
    fill, shape = saturated(op.get("value"), op.dtype), op.get("shape")
    if set(shape) <= {1}:
        return b.constant(fill.reshape(shape))
    return filled(b, b.sizes(shape), b.constant(fill))


@converts("full_int_array")
def full_int_array(b: Builder, op: Call) -> Value:
    return b.constant(op.get("value"), op.dtype)


@converts("assign_value")
def assign_value(b: Builder, op: Call) -> Value:
    return b.constant(saturated(op.get("values"), op.dtype).reshape(op.get("shape")))


@converts("full_like", "fill")
def full_like(b: Builder, op: Call) -> Value:
    return filled(b, b.shape(op[0]), op.scalar(1, op.dtype))


@converts("full_with_tensor")
def full_with_tensor(b: Builder, op: Call) -> Value:
    return filled(b, op.sizes(1), op.scalar(0, op.dtype))


@converts("full_batch_size_like")
def full_batch_size_like(b: Builder, op: Call) -> Value:
    shape = list(op.get("shape"))
    shape[op.get("output_dim_idx")] = b.size(op[0], op.get("input_dim_idx"))
    return filled(b, b.sizes(*shape), b.constant(saturated(op.get("value"), op.dtype)))


@converts("empty", "empty_like")
def empty(b: Builder, op: Call) -> Value:
    return filled(b, op.sizes(0) if op.kind == "empty" else b.shape(op[0]), b.constant(0, op.dtype))


@converts("arange", "range")
def arange(b: Builder, op: Call) -> Value:
    start, end, step = (op.scalar(slot, op.dtype) for slot in range(3))
    divides_exactly = step.array is not None and abs(math.frexp(step.array.item())[0]) == 0.5
    if op.dtype == DType.FLOAT and not divides_exactly:
        # Paddle counts in float32 and Range in float64, which can give one element more.
        end = start + (b.op("Ceil", (end - start) / step) - 0.5) * step
    return b.op("Range", start, end, step)


@converts("linspace")
def linspace(b: Builder, op: Call) -> Value:
    start, stop = (b.cast(op.scalar(slot, op.dtype), DType.DOUBLE) for slot in (0, 1))
    count = op.scalar(2, DType.INT64)
    gaps = b.op("Max", count - 1, 1)
    step, places = (stop - start) / b.cast(gaps, DType.DOUBLE), count_up(b, count)
    # Each half counts from its own end, so that both ends are exact.
    rising = start + step * b.cast(places, DType.DOUBLE)
    falling = stop - step * b.cast(gaps - places, DType.DOUBLE)
    return b.cast(select(b, places < (gaps + 1) / 2, rising, falling), op.dtype)


@converts("eye")
def eye(b: Builder, op: Call) -> Value:
    rows, columns = op.scalar(0, DType.INT64), op.scalar(1, DType.INT64)
    columns = select(b, columns < 0, rows, columns)
    return b.cast(
        b.op("Equal", b.unsqueeze(count_up(b, rows), [1]), count_up(b, columns)), op.dtype
    )


@converts("one_hot")
def one_hot(b: Builder, op: Call) -> Value:
    labels = b.unsqueeze(b.cast(op[0], DType.INT64), [op[0].rank])
    return b.cast(b.op("Equal", labels, count_up(b, op.scalar(1, DType.INT64))), op.dtype)


@converts("meshgrid")
def meshgrid(b: Builder, op: Call) -> Item:
    vectors = [to_rank(b, each, 1) for each in op.tensors(0)]
    shape = b.sizes(*map(b.shape, vectors))
    return [
        b.op("Expand", along(b, each, axis, len(vectors)), shape)
        for axis, each in enumerate(vectors)
    ]


@converts("sequence_mask")
def sequence_mask(b: Builder, op: Call) -> Value:
    op.unread.discard("out_dtype")
    lengths, given = op[0], op.scalar(1, DType.INT64)
    longest = b.cast(b.op("ReduceMax", b.reshape(lengths, -1), keepdims=0), DType.INT64)
    width = given if given.ints and given.ints[0] >= 0 else select(b, given < 0, longest, given)
    places = b.cast(count_up(b, width), lengths.dtype)
    return b.cast(places < b.unsqueeze(lengths, [lengths.rank]), op.dtype)
