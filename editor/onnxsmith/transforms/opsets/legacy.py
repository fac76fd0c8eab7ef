"""Adapters from the opsets before 7, which onnxruntime does not promise to run."""

import numpy as np

from onnxsmith.model import DType, Node
from onnxsmith.operators import traits
from onnxsmith.transforms.opsets.adapters import (
    UP,
    Converter,
    adapts,
    given,
    with_attributes,
    with_inputs,
)
from onnxsmith.transforms.rewriting import NotApplicable
from onnxsmith.transforms.rewriting.derived import stem


@adapts(UP, 6, "Abs", "Add", "BatchNormalization", "Ceil", "Clip", "Div", "Dropout", "Elu", "Exp")
@adapts(UP, 6, "Floor", "HardSigmoid", "InstanceNormalization", "LeakyRelu", "Log", "Mul", "Neg")
@adapts(UP, 6, "PRelu", "Reciprocal", "Relu", "Sigmoid", "Sqrt", "Sub", "Tanh")
@adapts(UP, 6, *traits.VARIADIC_ELEMENTWISE)
@adapts(UP, 7, *traits.RECURRENT)
def _without_hints(rw: Converter, node: Node) -> Node:
    """These attributes never changed a result."""
    return with_attributes(node, consumed_inputs=None, output_sequence=None)


@adapts(UP, 6, "Selu")
def _selu(rw: Converter, node: Node) -> Node:
    """The defaults gained digits."""
    old = {
        name: v for name, v in (("alpha", 1.6732), ("gamma", 1.0507)) if not node.attribute(name)
    }
    return with_attributes(node, consumed_inputs=None, **old)


@adapts(UP, 6, "Cast")
def _cast(rw: Converter, node: Node) -> Node:
    name = given(node, "to")
    if not isinstance(name, str):  # some exporters wrote the number early
        return node
    if name.upper() not in DType.__members__:
        raise NotApplicable(f"casts to “{name}”, which is not a dtype")
    return with_attributes(node, to=int(DType[name.upper()]))


@adapts(UP, 4, "Concat")
def _concat(rw: Converter, node: Node) -> Node:
    return node if node.attribute("axis") else with_attributes(node, axis=1)


@adapts(UP, 2, "GlobalLpPool", "LpPool")
def _lp_pool(rw: Converter, node: Node) -> Node:
    power = given(node, "p", 2)
    if power != int(power):
        raise NotApplicable(f"has p={power}, which must be an integer from opset 2 on")
    return with_attributes(node.without_attribute("p"), p=int(power))


@adapts(UP, 2, "Pad")
def _pad(rw: Converter, node: Node) -> Node:
    return with_attributes(node, pads=given(node, "paddings", given(node, "pads")), paddings=None)


@adapts(UP, 2, "Split")
def _split(rw: Converter, node: Node) -> Node:
    if not node.input(1):
        return node
    sizes = rw.require_array(node.input(1), "split").astype(int).tolist()
    return with_attributes(with_inputs(node, node.input(0)), split=sizes)


@adapts(UP, 5, "Reshape")
def _reshape(rw: Converter, node: Node) -> Node:
    shape = rw.constant(given(node, "shape", ()), DType.INT64, f"{stem(node)}/shape")
    return with_attributes(
        with_inputs(node, node.input(0), shape), shape=None, consumed_inputs=None
    )


@adapts(UP, 6, "Tile")
def _tile(rw: Converter, node: Node) -> Node:
    """It repeated one axis."""
    repeats = np.ones(rw.require_rank(node.input(0)), np.int64)
    axis = int(rw.require_scalar(node.input(2), "axis"))
    repeats[axis] = rw.require_scalar(node.input(1), "tiles")
    return with_inputs(node, node.input(0), rw.constant(repeats, name=f"{stem(node)}/repeats"))


def _aligned(rw: Converter, node: Node, axis: int) -> Node:
    """The second input's first axis lines up with this axis of the first input."""
    rank, own = rw.require_rank(node.input(0)), rw.require_rank(node.input(1))
    if axes := list(range(own, rank - axis % max(rank, 1))):
        return with_inputs(node, node.input(0), rw.op("Unsqueeze", node.input(1), axes))
    return node


@adapts(UP, 7, "Add", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Pow", "Sub")
@adapts(UP, 7, *traits.LOGICAL)
def _broadcast(rw: Converter, node: Node) -> Node:
    if given(node, "broadcast") and node.attribute("axis"):
        node = _aligned(rw, node, given(node, "axis"))
    return with_attributes(node, broadcast=None, axis=None)


@adapts(UP, 7, "PRelu")
def _prelu(rw: Converter, node: Node) -> Node:
    """A vector of slopes was per channel, and is now broadcast from the last axis."""
    slopes, channels = rw.size_of(node.input(1), 0), rw.size_of(node.input(0), 1)
    is_per_channel = slopes != 1 and (None in (slopes, channels) or slopes == channels)
    return _aligned(rw, node, 1) if rw.require_rank(node.input(1)) == 1 and is_per_channel else node


@adapts(UP, 7, "BatchNormalization")
def _batch_normalization(rw: Converter, node: Node) -> Node:
    """The number of outputs now gives the mode. `spatial` mattered only in training."""
    if any(node.outputs[1:]) and not given(node, "spatial", 1):
        raise NotApplicable("trains with spatial=0, whose statistics changed shape in opset 7")
    return with_attributes(node, is_test=None, spatial=None)


@adapts(UP, 7, "Dropout")
def _dropout(rw: Converter, node: Node) -> Node:
    if not given(node, "is_test"):
        rw.notes.append("Dropout nodes without is_test now drop nothing, as in inference.")
    return with_attributes(node, is_test=None)


@adapts(UP, 7, "Upsample")
def _upsample(rw: Converter, node: Node) -> Node:
    scales = [1.0, 1.0, given(node, "height_scale"), given(node, "width_scale")]
    node = with_attributes(node, mode="linear") if given(node, "mode") == "bilinear" else node
    return with_attributes(node, scales=scales, height_scale=None, width_scale=None)
