"""Reading the weight of onnxruntime's MatMulNBits."""

from dataclasses import dataclass

import numpy as np

from onnxsmith.model import Array, Node
from onnxsmith.model.text import quoted
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.rewriting import Rewriter


@dataclass(frozen=True)
class BlockedWeight:
    """A K × N matrix that is quantized in blocks of rows, laid out as DequantizeLinear takes it."""

    values: Array  # uint8, K × N
    scales: Array  # blocks × N
    zero_points: Array  # blocks × N: uint8, or floats
    bits: int
    block_size: int
    groups: Array | None = None  # the block of each row, if they are not consecutive

    def dequantized(self) -> Array:
        """In the dtype of the scales."""
        rows = np.arange(len(self.values))
        blocks = rows // self.block_size if self.groups is None else self.groups
        result = self.values.astype(np.float32)
        result -= self.zero_points[blocks]
        result *= self.scales[blocks]
        return result.astype(self.scales.dtype, copy=False)


def unpack_matmul_nbits(rw: Rewriter, node: Node) -> BlockedWeight:
    """Raises `NotApplicable` unless the weight is constant and well formed. The bias is left."""
    rows, columns, size = (rw.attribute(node, name, 0) for name in ("K", "N", "block_size"))
    bits = rw.attribute(node, "bits", 4)
    if rw.attribute(node, "weight_prepacked"):
        raise NotApplicable("has a weight that is prepacked for one execution provider")
    if bits not in (2, 4, 8):
        raise NotApplicable(f"has {bits} bits, and only 2, 4 and 8 have a defined layout")
    if min(rows, columns, size) < 1 or size % 8:
        raise NotApplicable("has an invalid K, N or block_size")
    blocks = -(-rows // size)

    def constant(slot: int) -> Array:
        if (array := rw.array_of(node.input(slot))) is None:
            raise NotApplicable(f"needs {quoted(node.input(slot))} to be a readable constant")
        return array

    def by_column(slot: int, array: Array, count: int) -> Array:
        if array.size != columns * count:
            name, needed = quoted(node.input(slot)), columns * count
            raise NotApplicable(f"has {array.size:,} elements in {name}, but needs {needed:,}")
        return array.reshape(columns, count)

    packed, scales = constant(1), by_column(2, constant(2), blocks).T
    if packed.dtype != np.uint8:
        raise NotApplicable("has a weight that is not packed in uint8")
    values = unpacked_rows(by_column(1, packed, blocks * size * bits // 8), bits)[:, :rows].T
    if not node.input(3):
        zero_points = np.full(scales.shape, 1 << (bits - 1), np.uint8)
    elif (given := constant(3)).dtype == np.uint8:
        zero_points = unpacked_rows(by_column(3, given, -(-blocks * bits // 8)), bits)[:, :blocks].T
    else:
        zero_points = by_column(3, given, blocks).T
    groups = constant(4).reshape(-1)[:rows] if node.input(4) else None
    if groups is not None:
        if len(groups) < rows or groups.min() < 0 or groups.max() >= blocks:
            raise NotApplicable("has a g_idx that does not give each row a block")
        if bits != 4 or (zero_points.dtype == np.uint8 and (zero_points != 8).any()):
            raise NotApplicable("has g_idx in a form that onnxruntime does not run as documented")
        if np.array_equal(groups, np.arange(rows) // size):
            groups = None
    return BlockedWeight(np.ascontiguousarray(values), scales, zero_points, bits, size, groups)


def unpacked_rows(packed: Array, bits: int) -> Array:
    """The numbers in each row of bytes. The first is in the lowest bits."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    numbers: Array = (packed[..., None] >> shifts) & np.uint8((1 << bits) - 1)
    return numbers.reshape(len(packed), -1)
