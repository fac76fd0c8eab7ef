"""LayerNormalization, RMSNormalization and GroupNormalization.

The statistics are fused first, with the scale if it is a factor of the same product, else with
ones. `AFFINE` then takes in the casts, the scale and the bias that follow, whichever there are.
"""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from onnxsmith.matching import Rules
from onnxsmith.model import DType, Node, Sizes, Tensor
from onnxsmith.model.record import replace
from onnxsmith.operators import traits
from onnxsmith.transforms.fusing.algebra import is_close, product, products_of
from onnxsmith.transforms.fusing.fuser import NO_MATCH, Fuser
from onnxsmith.transforms.rewriting import NotApplicable
from onnxsmith.transforms.rewriting.rules import NodeMatch, apply_rules

LAYER_NORM, RMS_NORM, GROUP_NORM, AFFINE = Rules(), Rules(), Rules(), Rules()
_NORM = "LayerNormalization|RMSNormalization|GroupNormalization <...>"
_RESHAPING = f"y = {'|'.join(sorted(traits.RESHAPING))} <...> (x, ...)"

Axes = tuple[int, ...]  # negative and sorted


@dataclass
class _Norm:
    x: str
    axes: Axes
    epsilon: float
    dtype: int
    core: Node
    is_centered: bool = False
    scale: str = ""  # a weight that is multiplied in before the input is


def _unreshaped(rw: Fuser, value: str) -> str:
    """A statistic before its axes are restored. `_is_aligned` checks the outcome."""
    while (match := rw.match(_RESHAPING, value)) and rw.shape_of(value) is not None:
        value = match["x"]
    return value


def _mean(rw: Fuser, value: str) -> tuple[str, Axes] | None:
    """The operand and the axes."""
    scaled = product(rw, _unreshaped(rw, value))
    if len(scaled.factors) != 1 or not scaled.raised_to(1):
        return None
    total = _unreshaped(rw, scaled.factors[0][0])
    match = rw.match("y = ReduceMean|ReduceSum <keepdims = @keep, ...> (x, $axes)", total)
    if not (match := match or rw.match("y = GlobalAveragePool (x)", total)):
        return None
    shape = rw.shape_of(match["x"])
    if match.root.is_op("GlobalAveragePool"):
        axes = list(range(2, len(shape or ())))
    else:
        axes = rw.integers(match["axes"])
    if not axes or (shape is None and (max(axes) >= 0 or not match["keep"])):
        return None
    axes = sorted(axis - len(shape or ()) * (axis >= 0) for axis in axes)
    count = 1
    if match.root.is_op("ReduceSum"):
        if shape is None or not -len(shape) <= axes[0] <= axes[-1] < 0:
            return None
        count = math.prod(size if isinstance(size := shape[axis], int) else 0 for axis in axes)
    is_mean = is_close([scaled.coefficient * count], [1], rw.dtype_of(value))
    return (match["x"], tuple(axes)) if is_mean else None


def _squared(rw: Fuser, value: str) -> str:
    match = rw.match("y = Mul (x, x)", value) or rw.match("y = Pow (x, 2)", value)
    return str(match["x"]) if match else ""


def _centered(rw: Fuser, value: str) -> tuple[str, Axes] | None:
    """The x and the axes of x - mean(x)."""
    match = rw.match("y = Sub (x, mean)", value)
    mean = _mean(rw, match["mean"]) if match else None
    is_own = match and mean and mean[0] == match["x"] and _is_aligned(rw, match["mean"], *mean)
    return mean if is_own else None


def _variance(rw: Fuser, value: str) -> tuple[str, Axes] | None:
    value = _unreshaped(rw, value)
    if mean := _mean(rw, value):
        centered = _centered(rw, _squared(rw, mean[0]))
        return centered if centered and centered[1] == mean[1] else None
    if clamped := rw.match("y = Max (x, 0)", value) or rw.match("y = Relu (x)", value):
        value = clamped["x"]
    if match := rw.match("y = Sub (a, b)", value):  # the mean of squares less the squared mean
        squares, mean = _mean(rw, match["a"]), _mean(rw, _squared(rw, match["b"]))
        is_alike = rw.rank_of(match["a"]) == rw.rank_of(match["b"])
        if squares and is_alike and mean == (_squared(rw, squares[0]), squares[1]):
            return mean
    return None


def _is_aligned(rw: Fuser, statistic: str, x: str, axes: Axes) -> bool:
    """Whether a statistic broadcasts against the very elements that it was taken over."""
    found, shape = rw.shape_of(statistic), rw.shape_of(x)
    if found is None or shape is None:
        return found is None and shape is None
    if len(found) != len(shape):
        return False
    wanted = [1 if axis in axes else shape[axis] for axis in range(-len(shape), 0)]
    others = [pair for pair in zip(found, wanted, strict=True) if pair[0] != pair[1]]
    # Reshaping keeps the number of elements, which settles one unknown dimension.
    return not others or (len(others) == 1 and all(isinstance(size, str) for size in others[0]))


def _is_same(rw: Fuser, a: str, b: str) -> bool:
    """Exporters cast a value anew for each of its uses."""
    if a == b:
        return True
    first, second = (rw.match("y = Cast <to = @to> (x)", each) for each in (a, b))
    return bool(first and second and all(first[n] == second[n] for n in ("x", "to")))


def _norm(rw: Fuser, value: str, centered: tuple[str, Axes] | None = None) -> _Norm:
    """Reads data / sqrt(statistic + epsilon). `centered` is the data, if that is no factor."""
    whole = product(rw, value)
    roots, factors = whole.raised_to(-0.5), whole.raised_to(1)
    scales = [name for name in factors if rw.is_weight(name)]
    data = [name for name in factors if name not in scales]
    counts = (whole.coefficient, len(roots), len(whole.factors) - len(factors), len(data))
    if counts != (1, 1, 1, 0 if centered else 1) or len(scales) > 1:
        raise NotApplicable(NO_MATCH)
    for match in rw.matches("y = Add (statistic, $epsilon)", roots[0]):
        statistic, tensor = match["statistic"], rw.tensor_of(match["epsilon"])
        epsilon = rw.scalar(match["epsilon"], statistic)
        if epsilon is None or epsilon < 0 or tensor is None:
            continue
        found = centered or _centered(rw, data[0])
        if found and found != _variance(rw, statistic):
            continue
        is_centered = found is not None
        if not found and (mean := _mean(rw, statistic)):
            found = (data[0], mean[1]) if _is_same(rw, _squared(rw, mean[0]), data[0]) else None
        if found and _is_aligned(rw, statistic, *found):
            if found[1] != tuple(range(-len(found[1]), 0)):
                raise rw.refusal(match.root, "it normalizes over other axes than the last")
            return _Norm(*found, epsilon, tensor.dtype, match.root, is_centered, *scales)
    raise NotApplicable(NO_MATCH)


def _fuse(rw: Fuser, op_type: str, norm: _Norm, *inputs: str) -> str:
    cast = rw.match("y = Cast <...> (x)", norm.x)
    rw.claim(op_type, norm.core, norm.dtype, norm.x, *inputs, *([cast["x"]] if cast else []))
    sizes = (rw.shape_of(norm.x) or ())[norm.axes[0] :]
    if norm.scale and sizes and rw.shape_of(norm.scale) == sizes and rw.tensor_of(norm.scale):
        return rw.fused(op_type, norm.x, norm.scale, axis=norm.axes[0], epsilon=norm.epsilon)
    ones = _filled(rw, [size if isinstance(size, int) else 1 for size in sizes], 1, norm.dtype)
    y = rw.fused(op_type, norm.x, ones, axis=norm.axes[0], epsilon=norm.epsilon)
    if norm.scale and (shape := rw.shape_of(norm.x)):
        rw.with_shape(y, shape)
    return rw.op("Mul", y, norm.scale) if norm.scale else y


def _filled(rw: Fuser, dims: list[int], number: int, dtype: int) -> str:
    return rw.constant(_filled_tensor(tuple(dims or [1]), number, dtype))


@lru_cache(8)
def _filled_tensor(dims: tuple[int, ...], number: int, dtype: int) -> Tensor:
    return Tensor.of(np.full(dims, number), dtype=dtype)


def _is_filled(rw: Fuser, value: str, number: int) -> bool:
    array = rw.array_of(value)
    return array is not None and bool((array == number).all())


@LAYER_NORM.add("y = Mul|Div (a, b)", shared=True)
def layer_norm(rw: Fuser, y: str) -> str:
    if not (norm := _norm(rw, y)).is_centered:
        raise NotApplicable(NO_MATCH)
    return _fuse(rw, "LayerNormalization", norm)


@LAYER_NORM.add(
    "y = Add (Mul (x, factor), Sub ($bias, Mul (mean, factor)))",
    "y = Add (Mul (x, factor), Mul (Neg (mean), factor))",
    "y = Sub (Mul (x, factor), Mul (mean, factor))",
    shared=True,
)
def distributed_layer_norm(rw: Fuser, match: NodeMatch, x: str, mean: str, factor: str) -> str:
    """As TensorFlow's batch_normalization computes it."""
    found = _mean(rw, mean)
    if not (found and found[0] == x and _is_aligned(rw, mean, *found)):
        raise NotApplicable(NO_MATCH)
    y = _fuse(rw, "LayerNormalization", _norm(rw, factor, found))
    if shape := rw.shape_of(x):
        rw.with_shape(y, shape)
    return rw.op("Add", y, match["bias"]) if "bias" in match.bound else y


def scaled_first(rw: Fuser, op_types: Container[str]) -> Iterator[Node]:
    """`products_of`, with a scaling ahead of the product before it. That spares `AFFINE` a step."""
    ordered: list[Node] = []
    for node in products_of(rw, op_types):
        is_scaling = node.op_type == "Mul" and any(map(rw.tensor_of, inputs := rw.inputs_of(node)))
        follows = is_scaling and ordered and ordered[-1].outputs[0] in inputs
        ordered.insert(len(ordered) - bool(follows), node)
    return (node for node in ordered if not rw.is_fused_away(node))


@RMS_NORM.add("y = Mul|Div (a, b)", shared=True)
def rms_norm(rw: Fuser, y: str) -> str:
    if (norm := _norm(rw, y)).is_centered:
        raise NotApplicable(NO_MATCH)
    return _fuse(rw, "RMSNormalization", norm)


@GROUP_NORM.add("y = Reshape <...> (normalized, shape)", shared=True)
def group_norm(rw: Fuser, y: str, normalized: str) -> str:
    match = rw.match("y = InstanceNormalization <epsilon = @e> (x, scale, bias)", normalized)
    if match and _is_filled(rw, match["scale"], 1) and _is_filled(rw, match["bias"], 0):
        axes = tuple(range(2 - (rw.rank_of(match["x"]) or 2), 0))
        norm = _Norm(match["x"], axes, match["e"], rw.dtype_of(y), match.root, True)
    else:
        norm = _norm(rw, normalized)
    grouping = rw.match("y = Reshape <...> (x, shape)", norm.x)
    if not grouping or not norm.is_centered or norm.scale:
        raise NotApplicable(NO_MATCH)
    x = grouping["x"]
    match rw.shape_of(x), rw.shape_of(norm.x):
        case (batch, int(channels), *_) as shape, (same, int(groups), *rest) if (
            (same, shape, len(rest)) == (batch, rw.shape_of(y), len(norm.axes))
            and groups
            and channels % groups == 0
        ):
            rw.claim("GroupNormalization", norm.core, norm.dtype, x)
            affine = [_filled(rw, [channels], number, norm.dtype) for number in (1, 0)]
            attributes = {"num_groups": groups, "epsilon": norm.epsilon}
            return rw.fused("GroupNormalization", x, *affine, **attributes)
    raise NotApplicable(NO_MATCH)


@AFFINE.add(
    f"wide = Cast <to = 1> (x)  y = Cast <to = @to> ([norm] {_NORM} (wide, $scale, $bias?))",
    shared=["wide"],
)
def casts(rw: Fuser, norm: Node, x: str, to: int) -> Node:
    """The operators compute their statistics in float32 anyway."""
    if to not in (DType.FLOAT16, DType.BFLOAT16) or rw.dtype_of(x) != to or not _is_bare(rw, norm):
        raise NotApplicable(NO_MATCH)
    return replace(norm, inputs=(x, *(rw.constant(rw.array_of(n), to) for n in norm.inputs[1:])))


@AFFINE.add(f"y = Mul ([norm] {_NORM} (x, ones, ...), weight)")
def scale(rw: Fuser, norm: Node, x: str, weight: str) -> Node:
    if not _is_bare(rw, norm):
        raise NotApplicable(NO_MATCH)
    return replace(norm, inputs=(x, _parameter(rw, norm, weight), *norm.inputs[2:]))


@AFFINE.add("y = Add ([norm] LayerNormalization|GroupNormalization <...> (x, s, zeros?), weight)")
def bias(rw: Fuser, norm: Node, zeros: str | None, weight: str) -> Node:
    if not rw.is_fused(norm) or (zeros and not _is_filled(rw, zeros, 0)):
        raise NotApplicable(NO_MATCH)
    return replace(norm, inputs=(*norm.inputs[:2], _parameter(rw, norm, weight)))


def absorb_affine(rw: Fuser) -> int:
    nodes = rw.scope.graph.nodes
    fused = (node for node in nodes if node.op_type in traits.NORMALIZATIONS and rw.is_fused(node))
    fused = (node for node in fused if not node.is_op("RMSNormalization") or _is_bare(rw, node))
    after = {each.id for node in fused for each in rw.consumers_of(node.outputs[0])}
    return len(apply_rules(rw, AFFINE, roots=[node for node in nodes if node.id in after]))


def _is_bare(rw: Fuser, norm: Node) -> bool:
    affine = zip(norm.inputs[1:], (1, 0), strict=False)
    return rw.is_fused(norm) and all(_is_filled(rw, *pair) for pair in affine)


def _parameter(rw: Fuser, norm: Node, weight: str) -> str:
    """The weight in the shape that the operator takes, if it has one element for each feature."""
    shape, found = rw.shape_of(norm.input(0)), rw.shape_of(weight)
    if found is None or not rw.is_weight(weight):
        raise NotApplicable(NO_MATCH)
    if shape is None or (norm.get("axis") == -1 and not isinstance(shape[-1], int)):
        if len(found) == -norm.get("axis") == 1:
            return weight
        raise NotApplicable(NO_MATCH)
    is_grouped = norm.is_op("GroupNormalization")
    wanted: Sizes = shape[1:2] if is_grouped else shape[norm.get("axis") :]
    aligned = wanted + (1,) * (len(shape) - 2) * is_grouped
    if len(found) > len(shape) or found != (1,) * (len(found) - len(aligned)) + aligned:
        raise NotApplicable(NO_MATCH)
    if rw.shape_of(flat := _unreshaped(rw, weight)) == wanted:
        return flat
    if tensor := rw.tensor_of(flat):
        return rw.weight(tensor.array().reshape(np.array(wanted)), tensor, f"{flat}_fused")
    return rw.op("Reshape", flat, list(wanted))
