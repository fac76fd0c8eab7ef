"""Pools and convolutions whose windows lie where ONNX's attributes cannot always put them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, count_up, saturated
from onnxsmith.model import DType


def same_pads(b: Builder, x: Value, kernel: Sequence[int], strides: Sequence[int]) -> Value:
    """The padding of SAME_UPPER: that before each spatial axis, then that after."""
    totals = []
    for axis, (reach, stride) in enumerate(zip(kernel, strides, strict=True), 2):
        if stride == 1 or reach == 1:
            totals.append(b.constant(reach - 1))
        else:
            totals.append(b.op("Max", reach - 1 - b.op("Mod", b.size(x, axis) - 1, stride), 0))
    total = b.sizes(*totals)
    return b.sizes(total / 2, total - total / 2)


def padded(b: Builder, x: Value, pads: Value) -> Value:
    """`x` with the zeros that a convolution's `pads` would add."""
    count = x.rank - 2
    return b.op("Pad", x, b.sizes(0, 0, b.slice(pads, 0, 0, count), 0, 0, b.slice(pads, 0, count)))


def conv_attributes(
    kernel: list[int], strides: list[int], dilations: list[int], group: int
) -> dict[str, Any]:
    """Defaults are left out, so that a node shows what is special about it."""
    return {
        "kernel_shape": kernel or None,
        "strides": strides if max(strides) > 1 else None,
        "dilations": dilations if max(dilations) > 1 else None,
        "group": group if group > 1 else None,
    }


@dataclass
class Windows:
    kernel: list[int]
    strides: list[int]
    before: Value
    after: Value  # with the extra that ceil_mode calls for
    attributes: dict[str, Any] | None  # for ONNX's own pools, if they place the same windows


def place_windows(
    b: Builder, x: Value, kernel: list[int], strides: list[int], pads: Value, ceil_mode: bool
) -> Windows:
    """Pads that are not constant must be those of `same_pads`."""
    count = len(kernel)
    before, after = b.slice(pads, 0, 0, count), b.slice(pads, 0, count)
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": strides}
    if ceil_mode:
        # A last window that starts in the padding is kept. ONNX would drop it.
        short = b.op("Mod", kernel - before - after - b.shape(x, 2), strides)
        after = after + (short if short.ints is not None else [stride - 1 for stride in strides])
    sizes = b.sizes(before, after).ints
    if sizes is None:
        fits = not ceil_mode and all(k >= s for k, s in zip(kernel, strides, strict=True))
        attributes["auto_pad"] = "SAME_UPPER"
    else:
        fits = all(size < reach for size, reach in zip(sizes, kernel * 2, strict=True))
        attributes["pads"] = pads.ints if any(pads.ints or ()) else None
        attributes["ceil_mode"] = 1 if sizes != pads.ints else None
    return Windows(kernel, strides, before, after, attributes if fits else None)


def _bordered(b: Builder, x: Value, before: Value, after: Value, fill: float) -> Value:
    return b.op("Pad", x, b.sizes(0, 0, before, 0, 0, after), b.constant(saturated(fill, x.dtype)))


def max_pool(b: Builder, x: Value, windows: Windows) -> Value:
    if windows.attributes:
        return b.op("MaxPool", x, **windows.attributes)
    lowest = float(np.finfo(np.float16 if x.dtype == DType.FLOAT16 else np.float32).min)
    bordered = _bordered(b, x, windows.before, windows.after, lowest)
    return b.op("MaxPool", bordered, kernel_shape=windows.kernel, strides=windows.strides)


def average_pool(b: Builder, x: Value, windows: Windows, exclusive: bool) -> Value:
    before, after, attributes = windows.before, windows.after, windows.attributes
    # Where padding counts, no more of it counts after an axis than before.
    counted = b.op("Min", after, before)
    if attributes and (exclusive or not any(before.ints or [1])):
        return b.op("AveragePool", x, **attributes)
    if attributes and after.ints and counted.ints == after.ints and not attributes["ceil_mode"]:
        return b.op("AveragePool", x, count_include_pad=1, **attributes)
    kernel, strides = windows.kernel, windows.strides
    y = b.op("AveragePool", _bordered(b, x, before, after, 0), kernel_shape=kernel, strides=strides)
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


def transposed_conv(
    b: Builder,
    x: Value,
    weights: Value,
    pads: Value,
    extra: Value,
    attributes: dict[str, Any],
    bias: Value | None = None,
) -> Value:
    """`pads` are cropped from the result and `extra` is added at its ends, by any amounts."""
    count = x.rank - 2
    strides = attributes.get("strides") or [1] * count
    before, after = b.slice(pads, 0, 0, count), b.slice(pads, 0, count)
    if (
        pads.ints is not None
        and extra.ints is not None
        and all(0 <= e < s for e, s in zip(extra.ints, strides, strict=True))
    ):
        attributes["pads"] = pads.ints if any(pads.ints) else None
        attributes["output_padding"] = extra.ints if any(extra.ints) else None
        return b.op("ConvTranspose", x, weights, bias, **attributes)
    # Negative padding crops.
    whole = b.op("ConvTranspose", x, weights, **attributes)
    grown = b.op("Pad", whole, b.sizes([0] * (count + 4), b.op("Max", extra, 0)))
    ends = b.shape(whole, 2) - after + extra
    y = b.op("Slice", grown, before, ends, list(range(2, 2 + count)))
    return y + along(b, bias, 1, x.rank) if bias else y
