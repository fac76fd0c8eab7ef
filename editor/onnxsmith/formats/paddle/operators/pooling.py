"""Pooling: by fixed windows, and by adaptive bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.formats.paddle.call import Call, Results, converts, saturated
from onnxsmith.formats.paddle.operators.common import along, count_up, select, spatial_pads
from onnxsmith.model import DType


@dataclass
class _Windows:
    kernel: list[int]
    strides: list[int]
    before: Value
    after: Value  # with the extra that ceil_mode calls for
    attributes: dict[str, Any] | None  # for ONNX's own pools, if they place the same windows


def _windows(b: Builder, op: Call, x: Value, kernel: list[int]) -> _Windows:
    strides, count = op.get("strides"), len(kernel)
    pads = spatial_pads(b, op, x, kernel, strides)
    before, after = b.slice(pads, 0, 0, count), b.slice(pads, 0, count)
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": strides}
    if op.get("ceil_mode", False):
        # Paddle keeps a last window that starts in the padding. ONNX drops it.
        short = b.op("Mod", kernel - before - after - b.shape(x, 2), strides)
        after = after + (short if short.ints is not None else [stride - 1 for stride in strides])
    sizes = b.sizes(before, after).ints
    if sizes is None:
        fits = not op.get("ceil_mode", False) and all(
            k >= s for k, s in zip(kernel, strides, strict=True)
        )
        attributes["auto_pad"] = "SAME_UPPER"
    else:
        fits = all(size < reach for size, reach in zip(sizes, kernel * 2, strict=True))
        attributes["pads"] = pads.ints if any(pads.ints or ()) else None
        attributes["ceil_mode"] = 1 if sizes != pads.ints else None
    return _Windows(kernel, strides, before, after, attributes if fits else None)


def _padded(b: Builder, x: Value, before: Value, after: Value, fill: float) -> Value:
    return b.op("Pad", x, b.sizes(0, 0, before, 0, 0, after), b.constant(saturated(fill, x.dtype)))


def _max_pool(b: Builder, x: Value, windows: _Windows) -> Value:
    if windows.attributes:
        return b.op("MaxPool", x, **windows.attributes)
    lowest = float(np.finfo(np.float16 if x.dtype == DType.FLOAT16 else np.float32).min)
    padded = _padded(b, x, windows.before, windows.after, lowest)
    return b.op("MaxPool", padded, kernel_shape=windows.kernel, strides=windows.strides)


def _average_pool(b: Builder, x: Value, windows: _Windows, exclusive: bool) -> Value:
    before, after, attributes = windows.before, windows.after, windows.attributes
    # Where padding counts, Paddle counts no more of it after an axis than before.
    counted = b.op("Min", after, before)
    if attributes and (exclusive or not any(before.ints or [1])):
        return b.op("AveragePool", x, **attributes)
    if attributes and after.ints and counted.ints == after.ints and not attributes["ceil_mode"]:
        return b.op("AveragePool", x, count_include_pad=1, **attributes)
    kernel, strides = windows.kernel, windows.strides
    y = b.op("AveragePool", _padded(b, x, before, after, 0), kernel_shape=kernel, strides=strides)
    shares = b.constant(1, x.dtype)
    for at, (reach, stride) in enumerate(zip(kernel, strides, strict=True)):
        size, pad = b.size(x, 2 + at), b.op("Gather", before, at)
        starts = count_up(b, b.size(y, 2 + at)) * stride - pad
        if exclusive:
            lengths = b.op("Min", starts + reach, size) - b.op("Max", starts, 0)
        else:
            lengths = b.op("Min", starts + reach, size + pad) - starts
        shares = shares * along(b, b.cast(lengths, x.dtype) / reach, 2 + at, x.rank)
    return y / shares


def _bins(b: Builder, size: Value, count: int) -> tuple[Value, Value]:
    """The positions in each adaptive bin, with the last repeated to fill up, and which are real."""
    numbers = np.arange(count).reshape(-1, 1)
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
        _max_pool(b, x, windows) if is_max else _average_pool(b, x, windows, exclusive)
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
        return _max_pool(b, x, windows)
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
