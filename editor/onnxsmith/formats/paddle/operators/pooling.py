"""Pooling: by fixed windows, and by adaptive bins."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up, select
from onnxsmith.builder.windows import Windows, average_pool, max_pool, place_windows
from onnxsmith.formats.paddle.call import Call, Results, converts
from onnxsmith.formats.paddle.operators.padding import spatial_pads
from onnxsmith.model import DType


def _windows(b: Builder, op: Call, x: Value, kernel: list[int]) -> Windows:
    strides = op.get("strides")
    pads = spatial_pads(b, op, x, kernel, strides)
    return place_windows(b, x, kernel, strides, pads, op.get("ceil_mode", False))


def _bins(b: Builder, size: Value, count: int) -> tuple[Value, Value]:
    """The positions in each adaptive bin, with the last repeated to fill up, and which are real."""
    numbers = b.unsqueeze(count_up(b, count), [1])
    starts, ends = size * numbers / count, (size * (numbers + 1) + (count - 1)) / count
    places = starts + count_up(b, b.op("ReduceMax", ends - starts, keepdims=0))
    return b.op("Min", places, ends - 1), places < ends


def _adaptive(b: Builder, x: Value, counts: list[int], is_max: bool) -> Value:
    if set(counts) == {1}:
        return b.op("GlobalMaxPool" if is_max else "GlobalAveragePool", x)
    kernel = [
        size // count if isinstance(size, int) and count and not size % count else 0
        for size, count in zip(x.dims[2:], counts, strict=True)
    ]
    if max(kernel) > 1:
        even = [size or 1 for size in kernel]
        x = b.op("MaxPool" if is_max else "AveragePool", x, kernel_shape=even, strides=even)
    for axis, (size, count) in enumerate(zip(kernel, counts, strict=True), 2):
        if size:
            continue
        if count == 1:
            x = b.op("ReduceMax" if is_max else "ReduceMean", x, [axis])
            continue
        places, real = _bins(b, b.size(x, axis), count)
        bins = b.op("Gather", x, places, axis=axis)
        if is_max:
            x = b.op("ReduceMax", bins, [axis + 1], keepdims=0)
        else:
            real = b.unsqueeze(real, range(2, x.rank - axis + 1))
            lengths = b.op("ReduceSum", b.cast(real, x.dtype), [1], keepdims=0)
            x = b.op("ReduceSum", select(b, real, bins, 0), [axis + 1], keepdims=0) / lengths
    return x


def _kernel(op: Call, x: Value) -> tuple[list[int], bool]:
    """The kernel, or with True the number of bins."""
    kernel = op.get("kernel_size") if op.item(1) is None else op.ints(1, "kernel size")
    if any(gap != 1 for gap in op.get("dilations", ())):
        raise op.refusal("dilations", "dilated pooling is not supported")
    is_global, adaptive = op.get("global_pooling", False), op.get("adaptive", False)
    if is_global and adaptive:
        raise op.refusal("global_pooling", "with adaptive bins, Paddle would not pool at all")
    if is_global or adaptive:
        op.unread -= {"strides", "paddings", "padding_algorithm", "ceil_mode"}
    return [1] * (x.rank - 2) if is_global else kernel, is_global or adaptive


@converts("pool2d", "pool3d")
def pool(b: Builder, op: Call) -> Value:
    x, is_max = op.channels_first(op[0]), op.choice("pooling_type", {"max": True, "avg": False})
    (kernel, adaptive), exclusive = _kernel(op, x), op.get("exclusive", True)
    if adaptive:
        return op.own_layout(_adaptive(b, x, kernel, is_max))
    windows = _windows(b, op, x, kernel)
    return op.own_layout(
        max_pool(b, x, windows) if is_max else average_pool(b, x, windows, exclusive)
    )


@converts("max_pool2d_with_index", "max_pool3d_with_index")
def max_pool_with_index(b: Builder, op: Call) -> Results:
    x = op[0]
    kernel, adaptive = _kernel(op, x)
    if adaptive:
        return (
            _adaptive_with_index(b, x, kernel) if op.is_read(1) else _adaptive(b, x, kernel, True)
        )
    windows = _windows(b, op, x, kernel)
    if not op.is_read(1):
        return max_pool(b, x, windows)
    if windows.attributes is None:
        raise op.refusal(
            "ceil_mode", "a window may lie wholly in the padding, where it has no index"
        )
    y, places = b.ops("MaxPool", 2, x, **windows.attributes)
    # ONNX counts over the whole tensor, Paddle within one plane.
    return y, b.cast(
        b.op("Mod", places, b.op("ReduceProd", b.shape(x, 2), keepdims=0)), DType.INT32
    )


def _adaptive_with_index(b: Builder, x: Value, counts: list[int]) -> Results:
    plane = b.shape(x, 2)
    places = b.op("Reshape", count_up(b, b.op("ReduceProd", plane, keepdims=0)), plane)
    places = b.op("Expand", b.cast(places, DType.INT32), b.shape(x))
    # From the last axis to the first, so that of equal elements the first in memory wins.
    for axis in reversed(range(2, x.rank)):
        bins = _bins(b, b.size(x, axis), counts[axis - 2])[0]
        binned = [b.op("Gather", each, bins, axis=axis) for each in (x, places)]
        best = b.op("ArgMax", binned[0], axis=axis + 1)
        x, places = (
            b.squeeze(b.op("GatherElements", each, best, axis=axis + 1), [axis + 1])
            for each in binned
        )
    return x, places
