"""Reductions, running sums and sorting."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import positive_axis, select, to_rank
from onnxsmith.formats.paddle.call import Call, Results, converts
from onnxsmith.model import DType

_REDUCTIONS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "max": "ReduceMax",
    "amax": "ReduceMax",
    "min": "ReduceMin",
    "amin": "ReduceMin",
    "prod": "ReduceProd",
}


def _reduced(b: Builder, op_type: str, x: Value, axes: Value | list[int], keep: bool) -> Value:
    """No axes means all of them."""
    if not x.rank:
        return b.op("Abs", x) if op_type in ("ReduceL1", "ReduceL2") else x
    known = axes.ints if isinstance(axes, Value) else axes
    if known is None:
        return b.op(op_type, x, axes, keepdims=int(keep))
    return b.op(
        op_type,
        x,
        sorted({positive_axis(each, x.rank) for each in known}) or None,
        keepdims=int(keep),
    )


def _axes(op: Call) -> Value | list[int]:
    axes: Value | list[int] = op.get("axis", []) if op.item(1) is None else op.sizes(1)
    return [] if op.get("reduce_all", False) else axes


@converts(*_REDUCTIONS)
def reduction(b: Builder, op: Call) -> Value:
    return _reduced(
        b, _REDUCTIONS[op.kind], b.cast(op[0], op.dtype), _axes(op), op.get("keepdim", False)
    )


@converts("logsumexp")
def logsumexp(b: Builder, op: Call) -> Value:
    y = _reduced(b, "ReduceLogSumExp", b.cast(op[0], op.dtype), _axes(op), op.get("keepdim", False))
    return y + (y - y)  # Paddle takes off the largest element first, so an infinity becomes NaN


@converts("mean_all")
def mean_all(b: Builder, op: Call) -> Value:
    return _reduced(b, "ReduceMean", op[0], [], False)


@converts("any", "all")
def quantifier(b: Builder, op: Call) -> Value:
    # Counting, unlike ReduceMax, is right for an empty tensor too.
    truths = b.cast(op[0], DType.BOOL)
    counted = b.cast(truths if op.kind == "any" else ~truths, DType.INT32)
    count = _reduced(b, "ReduceSum", counted, _axes(op), op.get("keepdim", False))
    return count > 0 if op.kind == "any" else count < 1


def _norm(b: Builder, x: Value, order: float, axes: Value | list[int], keep: bool) -> Value:
    if order in (1, 2):
        return _reduced(b, f"ReduceL{int(order)}", x, axes, keep)
    if order == 0:
        return _reduced(b, "ReduceSum", b.cast(b.cast(x, DType.BOOL), x.dtype), axes, keep)
    if math.isinf(order):
        return _reduced(b, "ReduceMax" if order > 0 else "ReduceMin", b.op("Abs", x), axes, keep)
    return b.op(
        "Pow", _reduced(b, "ReduceSum", b.op("Pow", b.op("Abs", x), order), axes, keep), 1 / order
    )


@converts("p_norm")
def p_norm(b: Builder, op: Call) -> Value:
    op.unread.discard("epsilon")  # only the gradient uses it
    axes = [op.get("axis")]
    return _norm(
        b, op[0], op.get("porder"), [] if op.get("asvector", False) else axes, op.get("keepdim")
    )


@converts("frobenius_norm")
def frobenius_norm(b: Builder, op: Call) -> Value:
    return _norm(b, op[0], 2, _axes(op), op.get("keep_dim"))


@converts("dist")
def dist(b: Builder, op: Call) -> Value:
    return _norm(b, op[0] - op[1], op.get("p"), [], False)


@converts("argmax", "argmin")
def position(b: Builder, op: Call) -> Value:
    x, keep = op[0], op.get("keepdims")
    op_type = "ArgMax" if op.kind == "argmax" else "ArgMin"
    if op.get("flatten") or not x.rank:
        found = to_rank(
            b, b.op(op_type, b.reshape(x, -1), keepdims=0), len(op.operation.results[0].shape)
        )
    else:
        found = b.op(op_type, x, axis=op.axis(1, x.rank), keepdims=int(keep))
    return b.cast(found, op.dtype)


@converts("cumsum")
def cumsum(b: Builder, op: Call) -> Value:
    x, axis = b.cast(op[0], op.dtype), op.scalar(1, DType.INT64)
    flags = {name: int(op.get(name, False)) or None for name in ("exclusive", "reverse")}
    if op.get("flatten"):
        x, axis = b.reshape(x, -1), b.constant(0)
    if not x.rank:
        return x
    y = b.op("CumSum", x, axis, **flags)
    if flags["exclusive"] and not any(isinstance(size, int) and size > 1 for size in x.dims):
        return select(b, b.op("Equal", b.op("Size", x), 1), x, y)  # Paddle copies a lone element
    return y


def _top(
    b: Builder, x: Value, count: Value | None, axis: int, largest: bool
) -> tuple[Value, Value]:
    """With no count, all. Equal elements keep their order."""
    if not x.rank:
        return x, b.constant(0)
    axis = positive_axis(axis, x.rank)
    values, indices = b.ops(
        "TopK", 2, x, count or b.sizes(b.size(x, axis)), axis=axis, largest=int(largest)
    )
    return values, indices


@converts("topk")
def topk(b: Builder, op: Call) -> Results:
    op.unread.discard("sorted")  # sorted results serve in both cases
    return _top(b, op[0], op.sizes(1), op.get("axis"), op.get("largest"))


@converts("argsort")
def argsort(b: Builder, op: Call) -> Results:
    op.unread.discard("stable")
    return _top(b, op[0], None, op.get("axis"), op.get("descending"))


@converts("kthvalue")
def kthvalue(b: Builder, op: Call) -> Results:
    x, k, axis, keep = op[0], op.get("k"), op.get("axis"), op.get("keepdim")
    found = _top(b, x, b.sizes(k), axis, False)
    return tuple(
        b.op("Gather", each, [k - 1] if keep else k - 1, axis=axis) if x.rank else each
        for each in found
    )


@converts("unique")
def unique(b: Builder, op: Call) -> Results:
    op.unread -= {"return_index", "return_inverse", "return_counts", "is_sorted"}
    x, axes = op[0], op.get("axis")
    x, axis = (x, positive_axis(axes[0], x.rank)) if axes else (b.reshape(x, -1), 0)
    # Paddle swaps the axis with the first, which decides the order in which slices are compared.
    order = [axis if at == 0 else 0 if at == axis else at for at in range(x.rank)]
    x = b.transpose(x, order)
    values, *rest = b.ops("Unique", 4, x, axis=0 if axes else None)
    values = b.transpose(values.refine([None, *x.dims[1:]]), order)
    dtype = op.choice("dtype", {"int32": DType.INT32, "int64": DType.INT64})
    return values, *(b.cast(each.refine([None]), dtype) for each in rest)
