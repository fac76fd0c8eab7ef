"""The numbers that the `philox` mode would give, computed now so that they can be stored."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxsmith.model import Array, DType, Tensor, numpy_dtype
from onnxsmith.progress import advance
from onnxsmith.transforms.random_ops import philox
from onnxsmith.transforms.random_ops.noise import Noise, Seeds, half_step, working_dtype

_PIECE = 1 << 16  # elements at a time; whole blocks of four words


def sampled(
    noise: Noise, parameters: tuple[Array, Array], seeds: Seeds, dims: tuple[int, ...]
) -> Tensor:
    tensor = Tensor("", noise.dtype, dims)

    def pieces() -> Iterator[Array]:
        for start in range(0, tensor.size, _PIECE):
            advance("Drawing noise", start, tensor.size)
            count, draw = min(_PIECE, tensor.size - start), _normal if noise.is_normal else _uniform
            yield draw(noise.dtype, *parameters, seeds, start, count)

    with np.errstate(all="ignore"):
        return tensor.with_blocks(pieces())


def _words(seeds: Seeds, start: int, count: int) -> Array:
    key, stream = (np.uint64(seed % 2**64) for seed in seeds)
    numbers = np.arange(start // 4, (start + count + 3) // 4, dtype=np.uint64)
    counters = np.stack([numbers, np.full_like(numbers, stream)])
    even, odd = counters & philox.LOW_HALF, counters >> 32
    halves = np.array([[key & philox.LOW_HALF], [key >> 32]])
    for number in range(philox.ROUNDS):
        products = (even * philox.MULTIPLIERS)[::-1]
        even = (products >> 32) ^ odd ^ ((halves + number * philox.KEY_STEPS) & philox.LOW_HALF)
        odd = products & philox.LOW_HALF
    return np.stack([even[0], odd[0], even[1], odd[1]], axis=1).reshape(-1)[:count]


def _uniform(dtype: int, low: Any, high: Any, seeds: Seeds, start: int, count: int) -> Array:
    stream: Any
    if dtype in philox.TWO_WORDS:
        pairs = _words(seeds, 2 * start, 2 * count).reshape(-1, 2).T
        upper, lower = pairs if dtype == DType.DOUBLE else pairs[::-1]
        stream = (upper << 32) + lower
    else:
        stream = _words(seeds, start, count)
    if bits := philox.FRACTION_BITS.get(dtype):
        values = ((stream % 2**bits) / 2**bits).astype(numpy_dtype(dtype)) * (high - low) + low
    else:
        values = stream % (int(high) - int(low)) + int(low) % 2**64
    return np.asarray(values).astype(numpy_dtype(dtype))


def _normal(dtype: int, mean: Any, deviation: Any, seeds: Seeds, start: int, count: int) -> Array:
    pairs = _uniform(working_dtype(dtype), 0, 1, seeds, 2 * start, 2 * count).reshape(-1, 2)
    values = np.sqrt(np.log(pairs[:, 0] + half_step(dtype)) * -2) * np.cos(
        pairs[:, 1] * (2 * np.pi)
    )
    return np.asarray(values * deviation + mean).astype(numpy_dtype(dtype))
