"""Noise as a request, before it is decided where the numbers come from."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from onnxsmith.builder import Builder, Value
from onnxsmith.model import DType

Seeds = tuple[int, int]  # OpenVINO's `global_seed` and `op_seed`, as signed 64-bit patterns


@dataclass(frozen=True)
class Noise:
    dtype: int
    shape: Value
    # Scalars: the bounds, in `dtype`. For normal noise, the mean and the deviation.
    parameters: tuple[Value, Value]
    is_normal: bool = False


def working_dtype(dtype: int) -> int:
    return DType.DOUBLE if dtype == DType.DOUBLE else DType.FLOAT


def unit_noise(b: Builder, shape: Value, like: int = DType.FLOAT) -> Noise:
    """Uniform on [0, 1), precise enough to be compared with numbers of the dtype `like`."""
    dtype = working_dtype(like)
    return Noise(dtype, shape, (b.constant(0, dtype), b.constant(1, dtype)))


def half_step(like: int) -> float:
    """Added to unit noise, it keeps it off 0, even in a model that is converted to float16."""
    return 2.0**-53 if like == DType.DOUBLE else 2.0**-24


def from_uniform(b: Builder, noise: Noise, uniform: Callable[[Noise], Value]) -> Value:
    """Any noise, given a source of uniform noise. A normal value takes two numbers (Box–Muller)."""
    if not noise.is_normal:
        return uniform(noise)
    pairs = uniform(unit_noise(b, b.sizes(noise.shape, 2), noise.dtype))
    first, second = (b.op("Gather", pairs, at, axis=-1) for at in (0, 1))
    radius = b.op("Sqrt", b.op("Log", first + half_step(noise.dtype)) * -2)
    mean, deviation = noise.parameters
    return b.cast(radius * b.op("Cos", second * math.tau) * deviation + mean, noise.dtype)


def element_count(b: Builder, shape: Value) -> Value:
    # The 1 spares runtimes the product of an empty list, on which they disagree.
    return b.op("ReduceProd", b.sizes(shape, 1), keepdims=0).refine(())


def counted_at_run_time(b: Builder, end: Value) -> Value:
    """0, 1, ... up to `end`. It is never folded, or all that follows would become a constant."""
    b.require(11, "Range")
    numbers = b.raw("Range", 1, 0, end, 1).outputs[0]
    numbers.dtype = DType.INT64
    return numbers.refine([None])


def shaped(b: Builder, flat: Value, shape: Value) -> Value:
    may_be_empty = shape.ints is None or 0 in shape.ints
    return b.op("Reshape", flat, shape, allowzero=1 if may_be_empty and b.opset >= 14 else None)
