"""The quantize-dynamic transform.

It writes the patterns that onnxruntime's own quantizer writes, which runtimes fuse. That tool
leaves functions alone, holds all weights in memory several times, and drops metadata.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from onnxsmith.analysis.deviation import INT8
from onnxsmith.analysis.running.probes import Point
from onnxsmith.model import Array, DType, Edit, Tensor
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.opsets.convert_opset import require_opset
from onnxsmith.transforms.quantizing.layers import Layer, Weight, find_weight, refuse_mask
from onnxsmith.transforms.quantizing.static_weights import channel_peaks
from onnxsmith.transforms.quantizing.streaming import row_chunks, transposed_matrix
from onnxsmith.transforms.quantizing.weight_layers import (
    emit,
    emit_in_place,
    find_weight_layers,
    gathers_rows,
    nothing_quantized,
    rewrite_layers,
    size_notes,
    store_parts,
)
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.refusal import named

Operator = Literal["MatMul", "Gemm", "Conv", "Gather", "LSTM"]
_STANDARD: tuple[Operator, ...] = ("MatMul", "Gemm", "Conv", "Gather")
_FIRST_OPSET = 11  # with DynamicQuantizeLinear
_TOP = 127


@transform("Quantize to Int8…", menu="Transform/Precision", preserves_outputs=INT8)
def quantize_dynamic(
    edit: Edit,
    *,
    operators: Annotated[
        Sequence[Operator],
        Option("Operators", "Those to quantize. An int8 LSTM runs only in onnxruntime."),
    ] = _STANDARD,
    per_channel: Annotated[
        bool,
        Option("Per-channel scales", "More accurate than one scale per tensor.", advanced=True),
    ] = True,
    reduce_range: Annotated[
        bool,
        Option(
            "Avoid saturation",
            "Limit the weights for x86 processors without VNNI. It costs less than half a bit.",
            advanced=True,
        ),
    ] = True,
    keep_nodes: Annotated[
        Sequence[str], Option("Keep in float32", "Nodes that are not quantized.", Role.NODES)
    ] = (),
) -> Report:
    """Store weights in 8 bits, and quantize activations at run time.

    No calibration data is needed. Inputs and outputs stay float32.
    """
    keep_ids = {edit.find_node(ref)[1].id for ref in keep_nodes}

    def find(report: Report) -> list[Layer]:
        return find_weight_layers(edit, keep_ids, lambda layer: _check(layer, operators), report)

    if not (layers := find(report := Report(""))):
        return nothing_quantized(edit, report, operators)
    if notes := require_opset(edit, _FIRST_OPSET, "Quantization"):
        layers = find(report := Report("", notes=notes))
    report.changed = [named(layer.scope, layer.node) for layer in layers]
    writer = _Writer(edit, layers, per_channel, reduce_range)
    for rw, layer in rewrite_layers(edit, layers):
        writer.write(rw, layer)
    report.summary = f"Quantized {counted(len(layers), 'node')} to int8"
    report.notes += size_notes(edit, layers)
    return report


def _check(layer: Layer, operators: Sequence[str]) -> None:
    node = layer.node
    if node.op_type == "LSTM":
        if "LSTM" not in operators:
            raise NotApplicable(
                "only onnxruntime has an int8 LSTM; add LSTM to the operators to use it"
            )
        weights = _weights(layer)
        if node.get("layout") or [len(weight.dims) for weight in weights] != [3, 3]:
            raise NotApplicable("it has the batch first, or a weight that is not a constant")
        refuse_mask(weights[1], is_table=False)
    elif node.op_type not in _STANDARD:
        raise NotApplicable(f"there is no integer form of {node.op_type}")
    elif node.op_type not in operators:
        raise NotApplicable("its operator was not chosen")


def _weights(layer: Layer) -> list[Weight]:
    recurrence = layer.node.op_type == "LSTM" and find_weight(layer.scope, layer.node.input(2))
    return [layer.weight, recurrence] if recurrence else [layer.weight]


class _Stored(NamedTuple):
    values: str
    scale: str
    zero_point: str
    axis: int | None  # of the channels in a matrix


class _Writer:
    """Layers that share a weight and its channel axis, as a tied embedding does, share one copy."""

    def __init__(
        self, edit: Edit, layers: Sequence[Layer], per_channel: bool, reduce_range: bool
    ) -> None:
        self._edit, self._per_channel, self._reduce_range = edit, per_channel, reduce_range
        self._activations: dict[tuple[int, str], tuple[str, ...]] = {}
        readers: dict[tuple[Point, object], tuple[Weight, list[Layer]]] = {}
        for layer in layers:
            for weight in _weights(layer):
                readers.setdefault((weight.point, _kind(layer)), (weight, []))[1].append(layer)
        self._stored: dict[tuple[Point, object], _Stored] = {}
        for index, (key, (weight, own)) in enumerate(readers.items()):
            advance("Quantizing the weights", index, len(readers))
            self._stored[key] = self._store(weight, own)

    def _store(self, weight: Weight, layers: list[Layer]) -> _Stored:
        tensor, kind = weight.tensor, layers[0].node.op_type
        axis: int | None = None
        if kind == "Conv":  # runtimes have ConvInteger for unsigned weights, with one zero point
            values, scale = _quantized(tensor, 0, self._per_channel, zero_point=128)
            shape = (-1,) + (1,) * (len(tensor.dims) - 2) if self._per_channel else ()
            scale, zero_point = scale.reshape(shape), np.array(128, np.uint8)
        elif kind == "LSTM":
            rows = replace(tensor, dims=(tensor.dims[0] * tensor.dims[1], tensor.dims[2]))
            values, scale = _quantized(rows, 0, self._per_channel, self._reduce_range)
            values = values.with_array(values.array().reshape(tensor.dims).swapaxes(1, 2))
            scale = scale.reshape(tensor.dims[:2]) if scale.ndim else np.full(tensor.dims[0], scale)
            zero_point = np.zeros(scale.shape, np.int8)
        else:
            tables = [layer for layer in layers if layer.input is None]
            in_pairs = self._reduce_range and len(tables) < len(layers)
            per_channel = self._per_channel and all(map(gathers_rows, tables))
            axis = layers[0].stored_axis
            values, scale = _quantized(tensor, axis, per_channel, in_pairs)
            zero_point = np.zeros(() if tables else scale.shape, np.int8)
            if axis != (wanted := 0 if tables else 1):
                values, axis = transposed_matrix(values), wanted
        parts = {"scale": Tensor.of(scale), "zero_point": Tensor.of(zero_point)}
        name, scale_name, zero_name = store_parts(self._edit, weight, quantized=values, **parts)
        return _Stored(name, scale_name, zero_name, axis)

    def write(self, rw: Rewriter, layer: Layer) -> None:
        node = layer.node
        weight, *others = (self._stored[each.point, _kind(layer)] for each in _weights(layer))
        if node.op_type == "Gather":
            self._gather(rw, layer, weight)
        elif node.op_type == "LSTM":
            inputs = [node.input(0), weight.values, others[0].values, *map(node.input, range(3, 8))]
            inputs += [name for each in (weight, *others) for name in (each.scale, each.zero_point)]
            node = replace(node, attributes=tuple(a for a in node.attributes if a.name != "layout"))
            emit_in_place(rw, node, "DynamicQuantizeLSTM", *inputs, domain="com.microsoft")
        elif node.op_type == "Conv":
            result = self._product(rw, layer, "ConvInteger", weight)
            if node.input(2):
                sizes = rw.constant([-1] + [1] * (len(layer.weight.dims) - 2), name="channels")
                emit(rw, "Add", result, emit(rw, "Reshape", node.input(2), sizes))
        else:
            if weight.axis == 0:  # runtimes fold this when they load the model
                weight = weight._replace(values=emit(rw, "Transpose", weight.values, perm=[1, 0]))
            result = self._product(rw, layer, "MatMulInteger", weight)
            if node.input(2):
                emit(rw, "Add", result, node.input(2))

    def _gather(self, rw: Rewriter, layer: Layer, weight: _Stored) -> None:
        indices = layer.node.input(1)
        rows = emit_in_place(rw, layer.node, "Gather", weight.values, indices)
        if not (self._per_channel and gathers_rows(layer)):
            emit(rw, "DequantizeLinear", rows, weight.scale, weight.zero_point)
            return
        column = emit(rw, "Reshape", weight.scale, rw.constant([-1, 1], name="column"))
        floats = emit(rw, "DequantizeLinear", rows, rw.constant(1.0, name="one"), weight.zero_point)
        emit(rw, "Mul", floats, emit(rw, "Gather", column, indices))

    def _product(self, rw: Rewriter, layer: Layer, op_type: str, weight: _Stored) -> str:
        data = layer.node.input(0)
        if (key := (layer.scope.id, data)) not in self._activations:
            parts = ("quantized", "scale", "zero_point")
            names = [self._edit.unique_name(f"{data}_{part}") for part in parts]
            self._activations[key] = rw.emit("DynamicQuantizeLinear", [data], names).outputs
        values, scale, zero_point = self._activations[key]
        sums = emit_in_place(
            rw, layer.node, op_type, values, weight.values, zero_point, weight.zero_point
        )
        floats = emit(rw, "Cast", sums, to=DType.FLOAT)
        return emit(rw, "Mul", floats, emit(rw, "Mul", scale, weight.scale))


def _kind(layer: Layer) -> object:
    """For a matrix with channels, their axis. Else the operator, which has a form of its own."""
    op_type = layer.node.op_type
    is_matrix = op_type in ("MatMul", "Gemm") or (op_type == "Gather" and gathers_rows(layer))
    return layer.stored_axis if is_matrix else (op_type, layer.weight.transposed)


def _quantized(
    tensor: Tensor, axis: int, per_channel: bool, in_pairs: bool = False, zero_point: int = 0
) -> tuple[Tensor, Array]:
    """The values and their scales. Channels lie on the first axis, or on a matrix's second."""
    chunks = (rows.astype("f4", copy=False) for _, rows in row_chunks(tensor))
    peaks = [channel_peaks((rows.T if axis else rows)[..., None], in_pairs) for rows in chunks]
    scale = (np.max(peaks, 0) if axis else np.concatenate(peaks)) / np.float32(_TOP)
    scale = np.array(scale if per_channel else scale.max())
    scale[scale == 0] = 1

    def pieces() -> Iterator[Array]:
        for start, rows in row_chunks(tensor):
            step = scale[start : start + len(rows), None] if per_channel and not axis else scale
            yield np.rint(rows.astype("f4", copy=False) / step).clip(-_TOP, _TOP) + zero_point

    return tensor.with_blocks(pieces(), DType.UINT8 if zero_point else DType.INT8), scale
