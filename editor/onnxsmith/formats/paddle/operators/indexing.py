"""Reading parts of a tensor."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import positive_axis, select, to_rank
from onnxsmith.formats.paddle.call import Call, converts
from onnxsmith.model import DType
from onnxsmith.model.dtypes import FLOATS


@converts("slice")
def basic_slice(b: Builder, op: Call) -> Value:
    x, starts, ends = op[0], op.sizes(1), op.sizes(2)
    axes = [positive_axis(axis, x.rank) for axis in op.get("axes")]
    dropped = sorted({positive_axis(axis, x.rank) for axis in op.get("decrease_axis", [])})
    if ranges := [at for at, axis in enumerate(axes) if axis not in dropped]:
        bounds = (b.op("Gather", each, ranges) if dropped else each for each in (starts, ends))
        x = b.op("Slice", x, *bounds, [axes[at] for at in ranges])
    # An index is a Gather: as a range, -1 would run from -1 to 0.
    for count, axis in enumerate(dropped):
        index = b.op("Gather", starts, axes.index(axis)) if axis in axes else 0
        x = b.op("Gather", x, index, axis=axis - count)
    return x


def stepped(
    b: Builder, x: Value, starts: Value, ends: Value, axes: list[int], steps: Value
) -> Value:
    """Slice by Python's rules, which Paddle follows."""
    if steps.ints is not None and min(steps.ints) > 0:
        return b.op("Slice", x, starts, ends, axes, steps if max(steps.ints) > 1 else None)
    # Going backwards, runtimes differ on an end past the last element, and a start before the
    # first one selects that element in ONNX but nothing in Python.
    sizes = b.op("Gather", b.shape(x), axes)
    if (
        ends.ints is None
        or starts.ints is None
        or max(ends.ints) >= 2**31 - 1
        or min(starts.ints) < -1
    ):
        ends = select(b, (steps < 0) & ((starts < -sizes) | (ends > sizes)), sizes, ends)
    return b.op("Slice", x, starts, ends, axes, steps)


@converts("strided_slice")
def strided_slice(b: Builder, op: Call) -> Value:
    axes = [positive_axis(axis, op[0].rank) for axis in op.get("axes")]
    return stepped(b, op[0], op.sizes(1), op.sizes(2), axes, op.sizes(3))


@converts("gather")
def gather(b: Builder, op: Call) -> Value:
    x, index = op[0], op[1]
    axis = op.axis(2, x.rank) if op.optional(2) else 0
    return b.op("Gather", x, b.squeeze(index, [1]) if index.rank == 2 else index, axis=axis)


@converts("index_select")
def index_select(b: Builder, op: Call) -> Value:
    return b.op(
        "Gather",
        op[0],
        to_rank(b, op[1], 1) if op[1].rank < 2 else b.reshape(op[1], -1),
        axis=op.get("axis"),
    )


@converts("gather_nd")
def gather_nd(b: Builder, op: Call) -> Value:
    x, index = op[0], op[1]
    if index.dims[-1] == 0:
        return b.op("Expand", x, b.sizes(b.shape(index, 0, -1), b.shape(x)))
    return b.op("GatherND", x, b.cast(index, DType.INT64))


@converts("take_along_axis", "index_sample")
def take_along_axis(b: Builder, op: Call) -> Value:
    return b.op("GatherElements", op[0], op[1], axis=op.get("axis", 1))


@converts("embedding")
def embedding(b: Builder, op: Call) -> Value:
    op.unread.discard("sparse")
    ids, table, padding = op[0], op[1], op.get("padding_idx", -1)
    ids = ids if ids.dtype == DType.INT32 else b.cast(ids, DType.INT64)
    rows, stored = b.op("Gather", table, ids), table.tensor
    if padding == -1:
        return rows
    if (
        stored
        and not stored.fault()
        and not stored.flat(padding * stored.dims[1], (padding + 1) * stored.dims[1]).any()
    ):
        return rows
    return select(b, b.unsqueeze(b.op("Equal", ids, padding), [ids.rank]), 0, rows)


@converts("masked_select")
def masked_select(b: Builder, op: Call) -> Value:
    x = b.op("Expand", op[0], b.shape(op[1]))
    return b.op(
        "Compress", b.reshape(x, -1), b.reshape(b.op("Expand", op[1], b.shape(x)), -1), axis=0
    )


@converts("nonzero")
def nonzero(b: Builder, op: Call) -> Value:
    x = op[0]
    places = b.transpose(b.op("NonZero", to_rank(b, b.cast(x, DType.BOOL), max(x.rank, 1))), [1, 0])
    return places if x.rank else b.slice(places, 1, 0, 0)


@converts("crop")
def crop(b: Builder, op: Call) -> Value:
    x, sizes, starts = op[0], op.sizes(1), op.sizes(2)
    return b.op(
        "Slice", x, starts, select(b, sizes < 0, 2**63 - 1, starts + sizes), [*range(x.rank)]
    )


@converts("searchsorted")
def searchsorted(b: Builder, op: Call) -> Value:
    op.unread.discard("out_int32")
    edges, values = op[0], b.unsqueeze(b.cast(op[1], op[0].dtype), [op[1].rank])
    edges = b.unsqueeze(edges, [edges.rank - 1]) if edges.rank > 1 else edges
    passed = ~(values < edges) if op.get("right") else ~(values <= edges)
    if values.dtype in FLOATS:  # Paddle puts both infinities last
        passed = passed | b.op("IsInf", values)
    return b.op("ReduceSum", b.cast(passed, op.dtype), [passed.rank - 1], keepdims=0)
