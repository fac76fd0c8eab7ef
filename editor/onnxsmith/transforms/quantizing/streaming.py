"""Reads a tensor as rows, a bounded number of elements at a time."""

from collections.abc import Iterator

import numpy as np

from onnxsmith.model import Array, Tensor
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.progress import checkpoint

_SLAB_ELEMENTS = 1 << 23


def row_chunks(tensor: Tensor, *, transposed: bool = False) -> Iterator[tuple[int, Array]]:
    """Flattened slices of the first axis, and the index of each chunk's first one.

    All chunks but the last have a multiple of 4 rows, so that packed types fill whole bytes.
    """
    height = tensor.dims[0]
    width = tensor.size // height
    if not transposed:
        step = _rows_within(BLOCK_ELEMENTS, width)
        for start in range(0, height, step):
            checkpoint()
            yield start, tensor.flat(start * width, (start + step) * width).reshape(-1, width)
        return
    step = _rows_within(_SLAB_ELEMENTS, height)
    for start in range(0, width, step):  # each slab of columns takes a pass over the tensor
        columns = [rows[:, start : start + step].T.copy() for _, rows in row_chunks(tensor)]
        yield start, np.concatenate(columns, axis=1)


def transposed_matrix(tensor: Tensor) -> Tensor:
    chunks = (rows for _, rows in row_chunks(tensor, transposed=True))
    return tensor.with_blocks(chunks, dims=tensor.dims[::-1])


def _rows_within(elements: int, width: int) -> int:
    return max(elements // width // 4, 1) * 4
