"""Rounds a matrix in blocks, each with the scale and zero point that give the least error."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onnxsmith.model import Array, DType, Tensor
from onnxsmith.model.dtypes import numpy_dtype
from onnxsmith.transforms.quantizing.streaming import row_chunks

_CACHED_ELEMENTS = 1 << 16
# How many steps a block's range may span, beyond the 2^bits - 1 that cover it exactly.
_EXTRA_STEPS = {4: (-0.6, 0.0, 0.5, 1.0, 1.6, 2.4), 8: (0.0,)}
_DAMPING = 0.02  # of the mean importance, so that a channel that the samples left idle still counts


@dataclass(frozen=True)
class BlockForm:
    bits: int
    block_size: int
    symmetric: bool

    def blocks(self, columns: int) -> int:
        return -(-columns // self.block_size)


@dataclass(frozen=True)
class BlockWeight:
    """A matrix of N rows and K columns, as `(codes - zero_points) * scales`."""

    form: BlockForm
    columns: int
    codes: Tensor  # uint4 or uint8 [N, K rounded up to whole blocks]
    scales: Tensor  # [N, blocks]
    zero_points: Tensor  # uint8 [N, blocks]; 2^(bits - 1) throughout if symmetric


def quantize_blocks(
    tensor: Tensor, axis: int, form: BlockForm, dtype: int, importance: Array | None = None
) -> BlockWeight:
    """The rows lie along `axis`. `importance` weighs each column's squared error."""
    rows, columns = tensor.dims[axis], tensor.dims[1 - axis]
    blocks, size = form.blocks(columns), form.block_size
    padding = blocks * size - columns
    weights = np.ones(columns, "f4")
    if importance is not None and 0 < importance.mean() < np.inf:
        weights = (importance / importance.mean() + _DAMPING).astype("f4")
    step = max(_CACHED_ELEMENTS // (blocks * size) // 4, 1) * 4
    tiled = np.tile(np.pad(weights, (0, padding)).reshape(blocks, size).T, step)
    scales = np.empty((rows, blocks), numpy_dtype(dtype))
    zero_points = np.empty((rows, blocks), np.uint8)

    def codes() -> Iterator[Array]:
        for first, chunk in row_chunks(tensor, transposed=bool(axis)):
            for start in range(0, len(chunk), step):
                part = np.pad(chunk[start : start + step].astype("f4"), ((0, 0), (0, padding)))
                # One block to a column, which makes every reduction a sum of long vectors.
                values = np.ascontiguousarray(part.reshape(-1, size).T)
                scale, zero = _search(values, tiled[:, : values.shape[1]], form)
                scale = np.maximum(scale, np.finfo(scales.dtype).smallest_subnormal)
                scale = scale.astype(scales.dtype)
                at = slice(first + start, first + start + len(part))
                scales[at], zero_points[at] = scale.reshape(-1, blocks), zero.reshape(-1, blocks)
                yield (np.rint(values / scale) + zero).clip(0, 2**form.bits - 1).T.astype(np.uint8)

    code_type = DType.UINT4 if form.bits == 4 else DType.UINT8
    stored = Tensor().with_blocks(codes(), code_type, (rows, blocks * size))
    return BlockWeight(form, columns, stored, Tensor.of(scales), Tensor.of(zero_points))


def _search(values: Array, weights: Array, form: BlockForm) -> tuple[Array, Array]:
    """Rounds to each candidate grid, refits its scale by least squares, and keeps the best."""
    top = 2**form.bits - 1
    peak = np.maximum(np.abs(values).max(0), np.float32(1e-30))
    values = values / peak
    weighted, steps = values * weights, np.empty_like(values)
    best_fit = np.full(len(peak), -1, "f4")
    best_scale, best_zero = np.ones_like(peak), np.zeros_like(peak)
    for scale, zero in _grids(values, form):
        np.rint(np.multiply(values, 1 / scale, out=steps), out=steps)
        np.minimum(np.maximum(steps, -zero, out=steps), top - zero, out=steps)
        product = np.einsum("ij,ij->j", weighted, steps)
        steps *= steps
        refitted = product / np.maximum(np.einsum("ij,ij->j", weights, steps), 1e-20)
        fit = refitted * product  # the weighted energy that it explains
        better = fit > best_fit
        best_fit = np.where(better, fit, best_fit)
        best_scale = np.where(better, np.where(refitted > 0, refitted, scale), best_scale)
        best_zero = np.where(better, zero, best_zero)
    return best_scale * peak, best_zero


def _grids(values: Array, form: BlockForm) -> Iterator[tuple[Array, Array]]:
    top, middle = 2**form.bits - 1, 2 ** (form.bits - 1)
    low, high = np.minimum(values.min(0), 0), np.maximum(values.max(0), 0)
    span = np.maximum(-low / middle, high / (middle - 1)) * top if form.symmetric else high - low
    span = np.maximum(span, np.float32(1e-6))
    for extra in _EXTRA_STEPS[form.bits]:
        scale = span / np.float32(top + extra)
        if form.symmetric:
            yield scale, np.full_like(scale, middle)
        else:  # the zero point is an integer, so the grid cannot be centred exactly
            below = np.floor((top - (low + high) / scale) / 2)
            yield scale, below.clip(0, top)
            yield scale, (below + 1).clip(0, top)
