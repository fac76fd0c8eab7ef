"""Layers that several frameworks have, at any opset."""

import math
from typing import Any

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import count_up, select
from onnxsmith.model import DType


def hard_swish(b: Builder, x: Value) -> Value:
    if b.opset >= 14:
        return b.op("HardSwish", x)
    return x * b.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)


def gelu(b: Builder, x: Value, approximate: bool) -> Value:
    if b.opset >= 20:
        return b.op("Gelu", x, approximate="tanh" if approximate else None)
    # These are the very patterns that runtimes fuse.
    if approximate:
        return (
            x
            * (b.op("Tanh", (x + b.op("Pow", x, 3) * 0.044715) * math.sqrt(2 / math.pi)) + 1)
            * 0.5
        )
    return x * (b.op("Erf", x / math.sqrt(2)) + 1) * 0.5


def triangle(b: Builder, x: Value, diagonal: int, upper: bool) -> Value:
    if b.opset >= 14:
        return b.op("Trilu", x, diagonal or None, upper=int(upper))
    offsets = count_up(b, b.size(x, -1)) - b.unsqueeze(count_up(b, b.size(x, -2)), [1])
    return select(b, offsets >= diagonal if upper else offsets <= diagonal, x, 0)


def roi_align(
    b: Builder,
    x: Value,
    boxes: Value,
    images: Value,
    size: tuple[int, int],
    scale: float,
    samples: int,
    aligned: bool,
) -> Value:
    if aligned:
        b.require(16, "Aligned regions")
    mode = "half_pixel" if aligned else "output_half_pixel"
    y = b.op(
        "RoiAlign",
        x,
        boxes,
        images,
        output_height=size[0],
        output_width=size[1],
        sampling_ratio=max(samples, 0),
        spatial_scale=scale,
        coordinate_transformation_mode=mode,
    )
    return y.refine([boxes.dims[0], x.dims[1], *size])


def draw(b: Builder, kind: str, shape: Value, dtype: int, **attributes: Any) -> Value:
    drawn = int(DType.DOUBLE if dtype == DType.DOUBLE else DType.FLOAT)
    if shape.ints:
        return b.cast(b.op(kind, shape=shape.ints, dtype=drawn, **attributes), dtype)
    return b.cast(b.op(f"{kind}Like", b.full(shape, 0, drawn), dtype=drawn, **attributes), dtype)
