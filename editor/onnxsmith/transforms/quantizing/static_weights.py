"""Rounds a layer's weight to int8, and works out the bias that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onnxsmith.model import Array, Node, Tensor
from onnxsmith.model.tensor import BLOCK_ELEMENTS
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.quantizing.form import QdqForm
from onnxsmith.transforms.quantizing.layers import Layer, Weight, find_weight
from onnxsmith.transforms.quantizing.rounding import InputMoments, round_with_feedback
from onnxsmith.transforms.rewriting.derived import stored_like

_TOP = 127
_TOP_BIAS = 2**30  # leaves half of the int32 accumulator to the products


@dataclass(frozen=True, eq=False)
class QuantizedWeight:
    values: Tensor  # laid out like the stored weight
    scales: Array  # one for each output channel, or a scalar
    bias: Array | None  # in place of the layer's own


def kernel(layer: Layer) -> Array:
    """The weight as [output channels, input channels of a group, positions]."""
    array = np.moveaxis(layer.weight.array(), layer.axis, 0)
    return array.reshape(*array.shape[:2], -1)


def by_input_channel(layer: Layer) -> tuple[int, int]:
    """The number of groups, and that of input channels in all."""
    groups = layer.node.get("group", 1)
    return groups, groups * layer.weight.dims[1 - layer.axis]


def has_own_weight(layer: Layer, layers: Sequence[Layer]) -> bool:
    """Whether its weight and bias may be rescaled."""
    is_shared = any(
        each is not layer and each.weight.point == layer.weight.point for each in layers
    )
    return not is_shared and (not layer.node.input(2) or bias_of(layer) is not None)


def bias_of(layer: Layer) -> tuple[Node, Weight] | None:
    """A constant with one element for each channel, and its reader: the layer, or an Add."""
    scope, node, name = layer.scope, layer.node, layer.node.input(2)
    if node.op_type == "MatMul":
        product = node.outputs[0]
        consumers = scope.consumers(product)
        if len(consumers) != 1 or not consumers[0].is_op("Add") or scope.is_exposed(product):
            return None
        node = consumers[0]
        name = node.input(int(node.input(0) == product))
    bias = find_weight(scope, name)
    return (node, bias) if bias and bias.dims == (layer.weight.dims[layer.axis],) else None


def quantize_weight(
    layer: Layer,
    form: QdqForm,
    *,
    in_products: bool,
    input_scale: float | None = None,
    input_factors: Array | None = None,
    output_factors: Array | None = None,
    input_mean: Array | None = None,
    input_moments: InputMoments | None = None,
) -> QuantizedWeight:
    """With `input_mean`, the bias makes up for the mean error of the rounded weight.

    `input_scale` is given if the bias will be int32, and must therefore fit.
    """
    weight, found = kernel(layer), bias_of(layer)
    channels, inputs, _ = weight.shape
    bias = found[1].array().astype("f8") if found else np.zeros(channels)
    gains = np.ones(channels, "f4") if output_factors is None else 1 / output_factors.reshape(-1)
    factors = None if input_factors is None else input_factors.reshape(-1, inputs, 1)
    groups, _ = by_input_channel(layer)
    group_of = np.arange(channels) * groups // channels
    step = max(BLOCK_ELEMENTS // weight[0].size, 1) if groups == 1 else channels
    blocks = [slice(start, start + step) for start in range(0, channels, step)]

    def scaled(rows: slice) -> Array:
        checkpoint()
        block: Array = weight[rows] * gains[rows, None, None]
        return block if factors is None else block * factors[group_of[rows]]

    in_pairs = form.reduce_range and form.bits == 8 and in_products
    scales = np.concatenate([channel_peaks(scaled(rows), in_pairs) for rows in blocks]) / _TOP
    bias *= gains
    if input_scale:
        scales = np.maximum(scales, np.abs(bias) / (input_scale * _TOP_BIAS))
    largest = scales.max() if scales.max() > 1e-20 else 1.0
    # A channel of zeros takes any scale, but a tiny one would underflow in the bias's.
    scales = np.maximum(scales, largest * (1e-9 if form.per_channel else 1)).astype("f4")
    values = np.empty(weight.shape, np.int8)
    feedback = input_moments.feedback(factors) if input_moments else None
    for rows in blocks:
        exact = scaled(rows) / scales[rows, None, None]
        rounded = np.rint(exact)
        if feedback is not None:
            rounded = round_with_feedback(exact, feedback, *_bounds(rounded, in_pairs))
        values[rows] = rounded
        if input_mean is not None:
            means = input_mean.reshape(-1, inputs) / (1 if factors is None else factors[..., 0])
            bias[rows] += ((exact - rounded).sum(2) * means[group_of[rows]]).sum(1) * scales[rows]
    stored = layer.weight.tensor
    shape = (channels, *np.delete(stored.dims, layer.stored_axis))
    tensor = Tensor.of(np.moveaxis(values.reshape(shape), 0, layer.stored_axis))
    takes_bias = layer.node.is_op("Conv", "Gemm") and not layer.node.input(2)
    has_bias = found or (takes_bias and input_mean is not None)
    return QuantizedWeight(
        stored_like(stored, tensor),
        scales if form.per_channel else np.array(scales[0]),
        bias if has_bias else None,
    )


def _bounds(nearest: Array, in_pairs: bool) -> tuple[Array, Array]:
    """How low and how high each weight may be rounded. A pair shares the room that its sum has."""
    row = nearest.transpose(0, 2, 1).reshape(len(nearest), -1).astype(np.int16)
    bounds = []
    for sign in (-1, 1):
        bound = np.full_like(row, _TOP)
        if in_pairs:
            first, second = sign * row[:, :-1:2], sign * row[:, 1::2]
            room = (_TOP + 1 - first - second) // 2
            bound[:, :-1:2], bound[:, 1::2] = first + room, second + room
        shaped = np.minimum(bound, _TOP).reshape(len(row), -1, nearest.shape[1])
        bounds.append(sign * shaped.transpose(0, 2, 1))
    return bounds[0], bounds[1]


def channel_peaks(block: Array, in_pairs: bool) -> Array:
    """For each output channel, the magnitude that becomes 127.

    x86 processors without VNNI add the products of two neighbouring weights in 16 bits, which
    saturate. Bounding each pair's sum prevents that, and costs far less than a bit of every weight.
    """
    row = block.transpose(0, 2, 1).reshape(len(block), -1)  # the order of channels-last kernels
    peaks: Array = np.abs(row).max(1)
    if in_pairs and row.shape[1] > 1:
        peaks = np.maximum(peaks, np.abs(row[:, :-1:2] + row[:, 1::2]).max(1))
    return peaks
