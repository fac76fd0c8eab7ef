"""Operators that read or change a shape, or that join and split tensors."""

import math
from functools import reduce

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.folding import items_of
from onnxsmith.builder.idioms import filled, positive_axis, select, to_rank, zero
from onnxsmith.builder.inference import product
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import Call, Item, converts

EMPTY_RESHAPE_NOTE = "On an empty tensor, as in a batch of 0, a Reshape may differ from Paddle’s."


@converts("shape", "shape64")
def shape(b: Builder, op: Call) -> Value:
    return b.cast(b.shape(op[0]), op.dtype)


@converts("numel")
def numel(b: Builder, op: Call) -> Value:
    sizes = op[0].static_shape
    return b.op("Size", op[0]) if sizes is None else b.constant(math.prod(sizes))


@converts("reshape")
def reshape(b: Builder, op: Call) -> Value:
    x, wanted = op[0], op.sizes(1)
    # For an empty tensor 0 is a size, not a copy.
    if 0 in x.dims and wanted.ints is None:
        b.require(14, "Reshaping an empty tensor to sizes that are computed")
        return b.op("Reshape", x, wanted, allowzero=1)
    if 0 in x.dims and wanted.ints and 0 in wanted.ints and -1 not in wanted.ints:
        return filled(b, wanted, zero(b, x))
    if _may_differ_unnoticed(x, wanted):
        op.translation.note(EMPTY_RESHAPE_NOTE)
    return b.op("Reshape", x, wanted)


def _may_differ_unnoticed(x: Value, wanted: Value) -> bool:
    """Should `x` turn out empty, ONNX still copies a size for a 0. That fails as the model runs,
    unless another size keeps the result empty."""
    items = items_of(wanted)
    if items is None or x.shape is None:
        return True
    unknown = {size for size in x.shape if not isinstance(size, int) or not size}
    open_items = {at: n for at, n in enumerate(items) if not isinstance(n, int) or n < 1}
    # A copy does no harm if that size is the one asked for, or the only one that can be 0.
    return len(open_items) > 1 and any(
        open_items.get(at, -1) not in (-1, size) and not unknown <= {size}
        for at, size in enumerate(x.shape)
    )


@converts("flatten")
def flatten(b: Builder, op: Call) -> Value:
    x = op[0]
    start, stop = (positive_axis(op.get(name), x.rank) for name in ("start_axis", "stop_axis"))
    if start == stop and x.rank:
        return x
    if (start, stop) == (1, x.rank - 1):
        return b.op("Flatten", x, axis=1)
    if 0 in x.dims:  # where Reshape can neither take a 0 nor work out a -1
        count = b.op("ReduceProd", b.shape(x, start, stop + 1))
        return filled(b, b.sizes(b.shape(x, 0, start), count, b.shape(x, stop + 1)), zero(b, x))
    if not all(isinstance(size, int) for size in x.dims[stop + 1 :]):
        op.translation.note(EMPTY_RESHAPE_NOTE)  # a 0 there would copy the size of another axis
    merged = product(x.dims[start : stop + 1])
    return b.reshape(
        x, [0] * start, merged if isinstance(merged, int) else -1, b.shape(x, stop + 1)
    )


@converts("squeeze")
def squeeze(b: Builder, op: Call) -> Value:
    x, rank = op[0], op[0].rank
    named = sorted({positive_axis(axis, rank) for axis in op.ints(1, "axes")} if rank else ())
    axes = [axis for axis in named or range(rank) if x.dims[axis] == 1]
    unsure = [axis for axis in named or range(rank) if not isinstance(x.dims[axis], int)]
    if unsure and not named:
        raise Error("Without axes, the rank of its result would depend on the input's sizes.")
    # An axis of unknown size goes if the rest of the program counts on that.
    gone = rank - len(op.operation.results[0].shape)
    return b.squeeze(x, sorted(axes + unsure) if gone > len(axes) else axes)


@converts("unsqueeze")
def unsqueeze(b: Builder, op: Call) -> Value:
    is_new = [False] * op[0].rank
    for axis in op.ints(1, "axes"):
        is_new.insert(positive_axis(axis, len(is_new) + 1), True)
    return b.unsqueeze(op[0], [axis for axis, new in enumerate(is_new) if new])


@converts("transpose")
def transpose(b: Builder, op: Call) -> Value:
    return b.transpose(op[0], [positive_axis(axis, op[0].rank) for axis in op.get("perm")])


@converts("expand")
def expand(b: Builder, op: Call) -> Value:
    wanted = op.sizes(1)
    items = items_of(wanted)
    # Paddle keeps a size with -1, and ONNX with 1.
    plain = items is not None and None not in items and -1 not in items
    return b.op("Expand", op[0], wanted if plain else b.op("Abs", wanted))


@converts("expand_as")
def expand_as(b: Builder, op: Call) -> Value:
    target = op.get("target_shape", [])
    return b.op(
        "Expand", op[0], b.shape(op[1]) if op.optional(1) else [abs(size) for size in target]
    )


@converts("broadcast_tensors")
def broadcast_tensors(b: Builder, op: Call) -> Item:
    whole = reduce(lambda x, y: b.op("Expand", x, b.shape(y)), op.tensors(0))
    return [b.op("Expand", each, b.shape(whole)) for each in op.tensors(0)]


@converts("tile")
def tile(b: Builder, op: Call) -> Value:
    repeats = op.sizes(1)
    if not isinstance(count := repeats.dims[0], int):
        raise Error("The number of its repeats would be known only at run time.")
    x = to_rank(b, op[0], max(op[0].rank, count))
    return b.op("Tile", x, b.sizes([1] * (x.rank - count), repeats)) if x.rank else x


@converts("concat")
def concat(b: Builder, op: Call) -> Value:
    item = op.item(0)
    if isinstance(item, Value) and item.is_sequence:
        return b.op("ConcatFromSequence", item, axis=op.ints(1, "axis")[0])
    parts = op.tensors(0)
    parts = [part for part in parts if part.shape != (0,)] or parts
    return b.op(
        "Concat", *(b.cast(part, op.dtype) for part in parts), axis=op.axis(1, parts[0].rank)
    )


@converts("stack")
def stack(b: Builder, op: Call) -> Value:
    parts = op.tensors(0)
    axis = positive_axis(op.get("axis"), parts[0].rank + 1)
    return b.op(
        "Concat", *(b.unsqueeze(b.cast(part, op.dtype), [axis]) for part in parts), axis=axis
    )


@converts("split")
def split(b: Builder, op: Call) -> Item:
    x, sections = op[0], op.sizes(1)
    axis = op.axis(2, x.rank)
    if sections.ints is None or -1 in sections.ints:
        rest = b.size(x, axis) - (b.op("ReduceSum", sections, keepdims=0) + 1)
        sections = select(b, sections < 0, rest, sections)
    if sections.ints is None and b.opset < 13:
        ends = b.op("CumSum", sections, 0)
        bounds = [b.constant(0), *(b.op("Gather", ends, at) for at in range(op.tuple_length))]
        return [b.slice(x, axis, bounds[at], bounds[at + 1]) for at in range(op.tuple_length)]
    return b.ops("Split", op.tuple_length, x, sections, axis=axis)


@converts("split_with_num")
def split_with_num(b: Builder, op: Call) -> Item:
    x, count = op[0], op.count("num")
    axis = op.axis(1, x.rank)
    size = x.dims[axis]
    return b.ops(
        "Split", count, x, [size // count] * count if isinstance(size, int) else None, axis=axis
    )


@converts("unbind", "unstack")
def unbind(b: Builder, op: Call) -> Item:
    op.unread.discard("num")
    axis = positive_axis(op.get("axis"), op[0].rank)
    return [b.op("Gather", op[0], at, axis=axis) for at in range(op.tuple_length)]


@converts("partial_concat", "partial_sum")
def partial(b: Builder, op: Call) -> Value:
    start, length = op.get("start_index"), op.get("length")
    to_end = length < 0 or start < 0 <= start + length
    parts = [
        b.slice(each, 1, start, 2**63 - 1 if to_end else start + length) for each in op.tensors(0)
    ]
    return (
        b.op("Concat", *parts, axis=1)
        if op.kind == "partial_concat"
        else reduce(Value.__add__, parts)
    )
