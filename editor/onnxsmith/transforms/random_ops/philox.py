"""Philox4x32-10 in standard operators, with the very numbers of OpenVINO's RandomUniform-8."""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.model import DType
from onnxsmith.transforms.random_ops.noise import Noise, counted_at_run_time, element_count, shaped

OPSET = 18  # for the bitwise operators
ROUNDS = 10
MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
KEY_STEPS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)
LOW_HALF = 0xFFFF_FFFF
FRACTION_BITS: dict[int, int] = {
    DType.FLOAT: 23,
    DType.FLOAT16: 10,
    DType.BFLOAT16: 7,
    DType.DOUBLE: 52,
}
TWO_WORDS = (DType.DOUBLE, DType.INT64, DType.UINT64)
_TRIP_STEP = 0x9E3779B97F4A7C15  # odd, so that no two trips get one seed


def uniform(
    b: Builder, noise: Noise, global_seed: Value, op_seed: Value, trip: Value | None
) -> Value:
    count = element_count(b, noise.shape)
    stream = words(b, count * (1 + (noise.dtype in TWO_WORDS)), global_seed, op_seed, trip)
    values = b.cast(scaled(b, stream, noise.dtype, *noise.parameters), noise.dtype)
    return shaped(b, b.slice(values, 0, 0, count), noise.shape)


def words(
    b: Builder, count: Value, global_seed: Value, op_seed: Value, trip: Value | None
) -> Value:
    """At least `count` 32-bit words, a multiple of four, each in a uint64."""
    b.require(OPSET, "Philox")
    op_seed = b.cast(op_seed, DType.UINT64)
    if trip is not None:
        op_seed = op_seed + b.cast(trip, DType.UINT64) * _TRIP_STEP
    blocks = counted_at_run_time(b, (count + 3) / 4)
    numbers = b.unsqueeze(b.cast(blocks, DType.UINT64), [0])
    # Words 0 and 2 of each counter are the rows of `even`, words 1 and 3 those of `odd`.
    counters = b.op("Concat", numbers, b.op("Expand", op_seed, b.shape(numbers)), axis=0)
    even, odd = _low(b, counters), _high(b, counters)
    seed = b.reshape(b.cast(global_seed, DType.UINT64), 1, 1)
    key = b.op("Concat", _low(b, seed), _high(b, seed), axis=0)
    keys = _low(b, key + np.arange(ROUNDS, dtype=np.uint64).reshape(-1, 1, 1) * KEY_STEPS)
    for number in range(ROUNDS):
        products = b.op("Gather", even * MULTIPLIERS, [1, 0])
        mixed = b.op("BitwiseXor", _high(b, products), odd)
        even, odd = b.op("BitwiseXor", mixed, b.op("Gather", keys, number)), _low(b, products)
    rows = b.op("Gather", b.op("Concat", even, odd, axis=0), [0, 2, 1, 3])
    return b.reshape(b.transpose(rows, [1, 0]), -1)


def scaled(b: Builder, stream: Value, dtype: int, low: Value, high: Value) -> Value:
    """Values from `low` up to `high`. They are yet to be cast to `dtype`."""
    if dtype in TWO_WORDS:
        first, second = (b.slice(stream, 0, start, step=2) for start in (0, 1))
        upper, lower = (first, second) if dtype == DType.DOUBLE else (second, first)
        stream = b.op("BitShift", upper, 32, direction="LEFT") + lower
    if dtype not in FRACTION_BITS:
        # Unsigned arithmetic wraps around, so a range may be as wide as its type.
        low, high = (b.cast(bound, DType.UINT64) for bound in (low, high))
        return b.cast(b.op("Mod", stream, high - low) + low, DType.INT64)
    bits, work = FRACTION_BITS[dtype], DType.DOUBLE if dtype == DType.DOUBLE else DType.FLOAT
    # By way of float64, so that nothing overflows if the model is later converted to float16.
    fraction = b.cast(b.op("BitwiseAnd", stream, (1 << bits) - 1), DType.DOUBLE)
    unit = b.cast(fraction * 2.0**-bits, work)
    low, high = b.cast(low, work), b.cast(high, work)
    if dtype == work:
        return unit * (high - low) + low
    return _rounded(b, unit * _rounded(b, high - low, dtype), dtype) + low


def _rounded(b: Builder, x: Value, dtype: int) -> Value:
    """A float32, rounded as `dtype` would hold it. onnxruntime would drop a pair of casts."""
    split = x * ((1 << 23 - FRACTION_BITS[dtype]) + 1)
    rounded = split - (split - x)
    if dtype != DType.FLOAT16:
        return rounded
    # Near 0.75, float32 has the spacing of float16's subnormal numbers.
    return b.op("Where", b.op("Abs", x) < 2.0**-14, x + 0.75 - 0.75, rounded)


def _low(b: Builder, x: Value) -> Value:
    return b.op("BitwiseAnd", x, LOW_HALF)


def _high(b: Builder, x: Value) -> Value:
    return b.op("BitShift", x, 32, direction="RIGHT")
