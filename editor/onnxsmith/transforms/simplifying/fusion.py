"""Rules that fuse a node with the one before it."""

from dataclasses import replace

import numpy as np

from onnxsmith.matching import Rules
from onnxsmith.matching.identities import PAIRS
from onnxsmith.model import Array, Attribute, DType, Node, Tensor, dtype_name
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.derived import stem
from onnxsmith.transforms.rewriting.rules import NearMiss, apply_rules

FUSIONS = Rules(PAIRS)
_LAYER = "[layer] Conv|ConvTranspose|Gemm <...> (x, $weight, $bias?)"
# Of a channel's largest weight. Rounding into a float16's subnormal range can lose far more.
_MOST_UNDERFLOW = 1e-3


def fuse_pairs(rw: Rewriter, misses: list[NearMiss]) -> int:
    # Before opset 7, broadcasting had other rules.
    return len(apply_rules(rw, FUSIONS, misses, only_refused=True)) if rw.opset >= 7 else 0


def is_refusal(miss: NearMiss) -> bool:
    """Whether the nodes could be fused but for the harm that it “would” do, which is reported."""
    return miss.reason.startswith("would ")


def _floats(tensor: Tensor) -> str | None:
    is_float = tensor.dtype in (DType.FLOAT, DType.DOUBLE, DType.FLOAT16)
    return None if is_float else f"is {dtype_name(tensor.dtype)}"


def _tensor(rw: Rewriter, name: str) -> Tensor:
    """A value that the pattern requires to be a constant."""
    tensor = rw.tensor_of(name)
    assert tensor is not None
    return tensor


@FUSIONS.add(f"[second] y = Mul|Add ({_LAYER}, $operand)", weight=_floats, operand=_floats)
def scale_or_shift(rw: Rewriter, layer: Node, second: Node, operand: str) -> Node:
    tensor, rank = _tensor(rw, operand), len(_tensor(rw, layer.input(1)).dims)
    dims = (1,) * (rank - len(tensor.dims)) + tensor.dims
    if len(dims) != rank or rank < 2 or tensor.size != dims[1]:
        raise NotApplicable("does not have one value for each channel")
    values = tensor.flat().astype(np.float64)
    if second.op_type == "Add":
        return _into_weights(rw, layer, None, values)
    return _into_weights(rw, layer, values, np.zeros(1))


@FUSIONS.add(
    f"y = BatchNormalization <epsilon = @epsilon, momentum = @_> ({_LAYER}, $g, $b, $m, $v)",
    weight=_floats,
)
def normalization(
    rw: Rewriter, layer: Node, g: str, b: str, m: str, v: str, epsilon: float
) -> Node:
    parts = [_tensor(rw, name).array().astype(np.float64) for name in (g, b, m, v)]
    if any(part.shape != (parts[0].size,) for part in parts):
        raise NotApplicable("does not have one value for each channel")
    gain, shift, mean, variance = parts
    with np.errstate(all="ignore"):
        scale = gain / np.sqrt(variance + epsilon)
        return _into_weights(rw, layer, scale, shift - mean * scale)


def _into_weights(rw: Rewriter, layer: Node, scale: Array | None, shift: Array) -> Node:
    """A scale and a shift for each channel go into the weight and the bias."""
    weight, bias = _tensor(rw, layer.input(1)), rw.tensor_of(layer.input(2))
    if layer.op_type == "Gemm":
        axis = 0 if layer.get("transB") else 1
    else:
        axis = int(layer.op_type == "ConvTranspose")
    if len(weight.dims) < 2 or (axis and layer.get("group", 1) != 1):
        raise NotApplicable("follows a layer whose output channels are not one axis of its weight")
    channels = weight.dims[axis]
    sizes = {shift.size, 1 if scale is None else scale.size}
    if sizes - {1, channels} or (bias and bias.dims not in ((), (1,), (channels,), (1, channels))):
        raise NotApplicable("does not have one value for each channel")
    offset = bias.flat().astype(np.float64) * layer.get("beta", 1.0) if bias else 0.0
    new_bias = (offset * (1 if scale is None else scale) + shift) * np.ones(channels)
    _require_representable(new_bias, weight)
    weight_name = layer.input(1)
    if scale is not None:
        if len(rw.consumers_of(weight_name)) > 1:
            raise NotApplicable("would take a second copy of a shared weight")
        others = tuple(each for each in range(len(weight.dims)) if each != axis)
        scaled = weight.array() * np.expand_dims(scale, others)
        _require_representable(np.abs(scaled).max(others, initial=0), weight, each=True)
        weight_name = rw.weight(scaled, weight, f"{weight_name}_fused")
    bias_name = rw.weight(new_bias, bias or weight, f"{stem(layer)}/bias")
    fused = replace(layer, inputs=(layer.input(0), weight_name, bias_name))
    return fused.without_attribute("beta")


def _require_representable(values: Array, like: Tensor, *, each: bool = False) -> None:
    """`each`: every value must keep its precision, as a channel's largest weight must."""
    limits, sizes = np.finfo(like.flat(0, 1).dtype), np.abs(values)
    if not (sizes <= limits.max).all():
        raise NotApplicable(f"would give weights that overflow {dtype_name(like.dtype)}")
    lowest = float(limits.smallest_subnormal) / 2 / _MOST_UNDERFLOW
    if each and ((sizes > 0) & (sizes < lowest)).any():
        raise NotApplicable(f"would give weights that underflow {dtype_name(like.dtype)}")


@FUSIONS.add("y = Add ([product] MatMul (x, $weight), $bias)", weight=_floats)
def gemm(rw: Rewriter, product: Node, x: str, weight: str, bias: str) -> Node:
    dims = _tensor(rw, weight).dims
    if len(dims) != 2 or _tensor(rw, bias).dims not in (dims[1:], (1, dims[1])):
        raise NotApplicable("does not add a bias to a product of matrices")
    if rw.rank_of(x) != 2:
        raise NotApplicable("does not follow a product of matrices")
    return replace(product, op_type="Gemm", inputs=(x, weight, bias))


@FUSIONS.add(
    "t = Transpose <perm = @order> (x)  [layer] y = Gemm <...> (t, b, ...)",
    "t = Transpose <perm = @order> (x)  [layer] y = Gemm <...> (a, t, ...)",
)
def transposed_operand(
    rw: Rewriter, layer: Node, t: str, x: str, order: tuple[int, ...] | None
) -> Node:
    if order not in (None, (1, 0)) or layer.inputs.count(t) > 1:
        raise NotApplicable("does not transpose one operand")
    flag = "transA" if layer.input(0) == t else "transB"
    inputs = tuple(x if name == t else name for name in layer.inputs)
    return replace(layer, inputs=inputs).with_attribute(Attribute.of(flag, not layer.get(flag)))


@FUSIONS.add(
    "[second] y = Reshape <...> (Reshape|Flatten|Squeeze|Unsqueeze <...> (x, ...), $shape)"
)
def reshapes(rw: Rewriter, second: Node, x: str, shape: str) -> Node:
    if not _tensor(rw, shape).array().all():
        raise NotApplicable("copies a dimension of the shape in between")
    return replace(second, inputs=(x, shape))


@FUSIONS.add('[layer] y = Conv <auto_pad = "NOTSET", ...> (Pad (x, $pads, $fill?), ...)')
def padding(rw: Rewriter, layer: Node, x: str, pads: str, fill: str | None) -> Node:
    amounts = _tensor(rw, pads).flat()
    own = layer.get("pads", [0] * (len(amounts) - 4))
    if (fill and _tensor(rw, fill).flat().any()) or len(own) + 4 != len(amounts) or len(own) % 2:
        raise NotApplicable("does not follow padding with zeros")
    sides = amounts.reshape(2, -1)
    if sides[:, :2].any() or (sides < 0).any():
        raise NotApplicable("follows a Pad that crops, or pads the batch or the channels")
    total = Attribute.of("pads", (sides[:, 2:].reshape(-1) + own).tolist())
    return replace(layer, inputs=(x, *layer.inputs[1:])).with_attribute(total)


@FUSIONS.add("y = Relu ([first] Relu (x))")
def repeated_relu(rw: Rewriter, first: Node) -> Node:
    return first
