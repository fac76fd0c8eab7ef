"""Writes the nodes that read weights which are quantized in blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from onnxsmith.model import DType, Edit, Tensor
from onnxsmith.transforms.quantizing.blocks import BlockWeight
from onnxsmith.transforms.quantizing.layers import Layer, Weight
from onnxsmith.transforms.quantizing.streaming import row_chunks, transposed_matrix
from onnxsmith.transforms.quantizing.weight_layers import (
    emit,
    emit_in_place,
    rewrite_layers,
    store_parts,
)
from onnxsmith.transforms.rewriting import Rewriter

_DOMAIN = "com.microsoft"
_INT8_ACCURACY_LEVEL = 4


@dataclass(frozen=True, eq=False)
class Matrix:
    """A stored weight, and the layers that read it with their channels on one axis."""

    layers: tuple[Layer, ...]
    dtype: int  # that they read it as

    @property
    def weight(self) -> Weight:
        return self.layers[0].weight

    @property
    def axis(self) -> int:
        return self.layers[0].stored_axis

    @property
    def size(self) -> int:
        return self.weight.tensor.size

    @property
    def columns(self) -> int:
        return self.weight.tensor.dims[1 - self.axis]


def write_matmulnbits(
    edit: Edit, weights: Mapping[Matrix, BlockWeight], *, int8_compute: bool
) -> None:
    """With GatherBlockQuantized for embeddings, which reads the same bytes."""
    stored: dict[Layer, tuple[BlockWeight, list[str]]] = {}
    for matrix, weight in weights.items():
        form, (rows, blocks) = weight.form, weight.scales.dims
        dims = (rows, blocks, form.block_size * form.bits // 8)
        parts = {"quantized": replace(weight.codes, dtype=DType.UINT8, dims=dims)}
        parts["scales"] = weight.scales
        if not form.symmetric:
            parts["zero_points"] = _packed_rows(weight.zero_points, form.bits)
        names = store_parts(edit, matrix.weight, **parts)
        stored |= dict.fromkeys(matrix.layers, (weight, names))
    for rw, layer in rewrite_layers(edit, stored):
        node, (weight, (codes, *parameters)) = layer.node, stored[layer]
        rows, columns = weight.codes.dims[0], weight.columns
        sizes = {"bits": weight.form.bits, "block_size": weight.form.block_size}
        if layer.input is None:
            table = rw.op("Reshape", codes, [rows, -1])
            inputs = (table, node.input(1), *parameters)
            sizes |= {"gather_axis": 0, "quantize_axis": 1}
            found = emit_in_place(
                rw, node, "GatherBlockQuantized", *inputs, domain=_DOMAIN, **sizes
            )
            if columns != weight.codes.dims[1]:
                rw.op("Slice", found, [0], [columns], [-1])
            continue
        sizes |= {"K": columns, "N": rows}
        if int8_compute:
            sizes["accuracy_level"] = _INT8_ACCURACY_LEVEL
        inputs = (node.input(0), codes, *parameters)
        product = emit_in_place(rw, node, "MatMulNBits", *inputs, domain=_DOMAIN, **sizes)
        if node.input(2):
            emit(rw, "Add", product, node.input(2))


def _packed_rows(zero_points: Tensor, bits: int) -> Tensor:
    """Each row starts on a byte."""
    if bits == 8:
        return zero_points
    even = np.pad(zero_points.array(), ((0, 0), (0, zero_points.dims[1] % 2)))
    return Tensor.of(even[:, ::2] | even[:, 1::2] << 4)


def write_dequantize_linear(edit: Edit, weights: Mapping[Matrix, BlockWeight]) -> None:
    """Weights are signed, and laid out as their layers read them, so that runtimes fuse them."""
    stored: dict[Layer, tuple[BlockWeight, int, list[str]]] = {}
    for matrix, weight in weights.items():
        bits, blocks = weight.form.bits, weight.scales.dims[1]
        parts = {"quantized": _signed(weight.codes, bits, weight.columns), "scales": weight.scales}
        if not weight.form.symmetric:
            parts["zero_points"] = _signed(weight.zero_points, bits, blocks)
        # onnxruntime fails to load a model if it fuses a pair whose weight is in an outer graph.
        home = matrix.weight.point[0]
        if axis := min(x.axis if x.scope.id == home else 0 for x in matrix.layers):
            parts = {name: transposed_matrix(part) for name, part in parts.items()}
        names = store_parts(edit, matrix.weight, **parts)
        stored |= dict.fromkeys(matrix.layers, (weight, axis, names))
    for rw, layer in rewrite_layers(edit, stored):
        node, (weight, axis, names) = layer.node, stored[layer]
        if layer.input is None:
            _gather_first(rw, layer, weight, names)
            continue
        floats = emit(
            rw, "DequantizeLinear", *names, axis=1 - axis, block_size=weight.form.block_size
        )
        if axis != layer.axis:
            floats = emit(rw, "Transpose", floats, perm=[1, 0])
        rw.add(replace(node, inputs=(node.inputs[0], floats, *node.inputs[2:])))


def _gather_first(rw: Rewriter, layer: Layer, weight: BlockWeight, names: Sequence[str]) -> None:
    """So that a run never dequantizes the whole table. Gather takes no int4, hence the Cast."""
    codes, scales, *zero_points = names
    if weight.form.bits == 4:
        codes, *zero_points = (emit(rw, "Cast", n, to=DType.INT8) for n in (codes, *zero_points))
    indices = layer.node.input(1)
    rows = emit_in_place(rw, layer.node, "Gather", codes, indices)
    parameters = [emit(rw, "Gather", name, indices) for name in (scales, *zero_points)]
    emit(rw, "DequantizeLinear", rows, *parameters, axis=-1, block_size=weight.form.block_size)


def _signed(codes: Tensor, bits: int, columns: int) -> Tensor:
    chunks = (rows[:, :columns].astype(np.int16) - 2 ** (bits - 1) for _, rows in row_chunks(codes))
    dtype = DType.INT4 if bits == 4 else DType.INT8
    return codes.with_blocks(chunks, dtype, (codes.dims[0], columns))
