"""Attention, from the product of queries and keys to that of weights and values."""

import math
from collections.abc import Container
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from onnxsmith.matching import Rules
from onnxsmith.model import Node, Sizes
from onnxsmith.transforms.fusing import masks
from onnxsmith.transforms.fusing.fuser import NO_MATCH, Fuser
from onnxsmith.transforms.fusing.heads import has_evident_width, unrepeated
from onnxsmith.transforms.fusing.products import Operand, weights_and_values
from onnxsmith.transforms.fusing.scores import Masking, Scores, read_scores
from onnxsmith.transforms.fusing.sizes import (
    fits,
    fixed,
    is_same_shape,
    padded,
    shape_value,
)
from onnxsmith.transforms.rewriting import NotApplicable

ATTENTION = Rules()
_PRODUCTS = {"MatMul", "Einsum"}
_AFTER_SOFTMAX = {*_PRODUCTS, "Div", "Where", "Reshape", "Cast"}  # as in `_softmax`
_FOLDED_TRANSPOSE = "y = Reshape <...> (Transpose <perm = [0, 2, 1]> (flat), shape)"
_SOFTMAX = "[first] y = Softmax <axis = -1> (x)"
_DECOMPOSED_SOFTMAX = "[first] powers = Exp (x)  y = Div (powers, ReduceSum (powers, [-1]))"


class _Weights(NamedTuple):
    """What happens between the Softmax and the product with the values."""

    value: str
    softmax: Node  # the first node, if it is decomposed
    layouts: list[Sizes]  # to which they are reshaped
    is_guarded: bool  # against NaN
    zeroed: str  # the condition under which they are set to zero


@ATTENTION.add("y = MatMul|Einsum <...> (a, b)", shared=True)
def attention(rw: Fuser) -> str:
    for weights, values, order in weights_and_values(rw, rw.root):
        if found := _softmax(rw, weights):
            return Operand(_fuse(rw, found, values), order).emit(rw)
    raise NotApplicable(NO_MATCH)


def products_after(rw: Fuser, op_types: Container[str]) -> list[Node]:
    """In order, the matrix products whose weights may come from such an operator."""
    nodes = rw.scope.graph.nodes
    reached = [node for node in nodes if node.op_type in op_types]
    seen = set()
    for node in reached:  # which grows
        for name in node.outputs[:1] if node.op_type not in _PRODUCTS else ():
            for each in rw.consumers_of(name):
                if each.op_type in _AFTER_SOFTMAX and each.id not in seen:
                    seen.add(each.id)
                    reached.append(each)
    return [node for node in nodes if node.op_type in _PRODUCTS and node.id in seen]


def _fuse(rw: Fuser, weights: _Weights, values: Operand) -> str:
    scores = read_scores(rw, softmax := weights.softmax)
    heads, dtype = _heads(rw, weights, scores, values), rw.dtype_of(scores.queries.value)
    maskings = _maskings(rw, weights, scores, dtype)
    inputs = [each.value for each in (scores.queries, scores.keys, values)]
    inputs += [each.value for each in scores.maskings]
    rw.claim("Attention", softmax, dtype, *inputs, *(name for _, name in scores.factors))

    q, q_scale = _unscaled(rw, scores.queries.value)
    if scores.product.is_op("MatMul"):
        k, k_scale = _keys(rw, scores.keys.value)
    else:
        k, k_scale = _unscaled(rw, scores.keys.value)
    q, k = scores.queries._replace(value=q).emit(rw), scores.keys._replace(value=k).emit(rw)
    v, scale, shape = values.emit(rw), scores.scale * q_scale * k_scale, scores.queries.shape(rw)
    is_default = isinstance(size := shape[-1], int) and abs(scale**2 * size - 1) < 1e-6
    precision, is_causal = rw.dtype_of(softmax.outputs[0]), masks.is_causal(rw, maskings)
    attributes = {
        "is_causal": 1 if is_causal else None,
        "scale": None if is_default else scale,
        "softcap": scores.softcap or None,
        "softmax_precision": None if precision == dtype else precision,
    }
    mask = []
    if maskings and not is_causal:
        in_4d = partial(_mask_in_4d, rw, q, heads)
        made = masks.additive_mask(rw, maskings, dtype, in_4d, is_guarded=weights.is_guarded)
        mask = [_expanded(rw, made, maskings, q, v)]
    for op_type, factor in scores.factors:
        q = rw.with_shape(rw.op(op_type, q, factor), shape)
    if (wanted := rw.dtype_of(weights.value)) == dtype:
        return _attend(rw, (q, k, v), heads, mask, attributes)
    # onnxruntime wants the values in the dtype of the queries.
    v = rw.with_shape(rw.op("Cast", v, to=dtype), values.shape(rw))
    return rw.op("Cast", _attend(rw, (q, k, v), heads, mask, attributes), to=wanted)


def _maskings(rw: Fuser, weights: _Weights, scores: Scores, dtype: int) -> list[Masking]:
    maskings = masks.effective(rw, scores.maskings)
    if not masks.is_causal(rw, maskings):
        masks.require_additive(rw, weights.softmax, maskings, dtype)
    if not weights.zeroed:
        return maskings
    # Zeroing the weights of the masked keys is what Attention does for a mask of -inf.
    own = [(each.op_type, each.value, each.fills_where) for each in scores.maskings]
    if own != [("Where", weights.zeroed, True)]:
        raise rw.refusal(weights.softmax, "its weights are masked again after the Softmax")
    return [replace(each, number=-math.inf) for each in maskings]


def _attend(
    rw: Fuser, qkv: tuple[str, str, str], heads: int, mask: list[str], attributes: dict[str, Any]
) -> str:
    q, k, v = qkv
    if rw.rank_of(q) == 4:
        return rw.fused("Attention", q, *_grouped(rw, k, v), *mask, **attributes)
    if heads == 1 and has_evident_width(rw, v):
        return rw.fused("Attention", *qkv, *mask, q_num_heads=1, kv_num_heads=1, **attributes)
    y = rw.fused("Attention", *(_unfolded(rw, name, heads) for name in qkv), *mask, **attributes)
    if heads == 1:
        return rw.op("Squeeze", y, [1])
    return rw.op("Reshape", y, shape_value(rw, (q, 0), (q, 1), (v, 2)))


def _softmax(rw: Fuser, weights: str) -> _Weights | None:
    value, layouts, is_guarded, zeroed = weights, [], False, ""
    while not (found := rw.match(_SOFTMAX, value) or rw.match(_DECOMPOSED_SOFTMAX, value)):
        if step := rw.match("y = Where (IsNaN (x), 0, x)", value):
            is_guarded = True
        elif not zeroed and (step := rw.match("y = Where (condition, 0, x)", value)):
            is_guarded, zeroed = True, step["condition"]
        elif step := rw.match("y = Reshape <...> (x, shape)", value):
            layouts.append(rw.shape_of(value) or ())
        elif not (step := rw.match("y = Cast <...> (x)", value)) or not rw.is_float(value):
            return None
        value = step["x"]
    return _Weights(weights, found["first"], layouts, is_guarded, zeroed)


def _heads(rw: Fuser, weights: _Weights, scores: Scores, v: Operand) -> int:
    """Checks the shapes. Returns the number of heads that 3-D operands hold in their first axis."""
    softmax, layouts = weights.softmax, [*scores.layouts, *weights.layouts]
    queries, keys, values = (each.shape(rw) for each in (scores.queries, scores.keys, v))
    shape = rw.shape_of(scores.product.outputs[0]) or ()
    if not (queries and keys and values and shape):
        advice = "; inline the function first" * bool(rw.scope.function)
        raise rw.refusal(softmax, f"the ranks of its queries, keys and values are unknown{advice}")
    if not len(queries) == len(keys) == len(values) in (3, 4):
        raise rw.refusal(softmax, "its queries, keys and values are not all 3-D or all 4-D")
    is_broadcast = not all(map(fits, keys[:-2] + values[:-2], values[:-2] + keys[:-2]))
    is_broadcast |= not (fits(queries[0], keys[0]) and all(map(fits, keys[:-2], queries)))
    factors = [padded(rw.shape_of(name) or (), len(shape)) for _, name in scores.factors]
    if is_broadcast or not all(all(map(fits, factor, queries)) for factor in factors):
        raise rw.refusal(softmax, "it broadcasts its queries, keys or values")
    views = {each[:-2] for each in layouts if not is_same_shape(each, shape)}
    sizes = [size for view in views for size in view[1:]]
    is_kept = all(each[-2:] == shape[-2:] or is_same_shape(each, shape) for each in layouts)
    # A view splits the first axis: into batch and heads if 3-D, or batch and windows if 4-D.
    is_split = all(len(view) == len(shape) - 1 and view[2:] == shape[1:-2] for view in views)
    is_restored = not layouts or is_same_shape(rw.shape_of(weights.value), shape)
    is_fixed = len({view[1:] for view in views}) <= 1 and all(isinstance(s, int) for s in sizes)
    if not (is_kept and is_split and is_fixed and (is_restored or not views)):
        raise rw.refusal(softmax, "its scores are reshaped in a way that Attention cannot express")
    for step in (each for each in scores.maskings if each.value):
        own = rw.shape_of(step.value)
        if own is None or len(own) > len(step.layout):
            raise rw.refusal(softmax, "its mask has an unknown rank, or more axes than its scores")
        own = padded(own, len(step.layout))
        if not all(map(fits, own, step.layout)) or (len(own) == 5 and own[0] != 1):
            raise rw.refusal(softmax, "its mask does not broadcast to the shape of its scores")
    return fixed(sizes[0]) if views and len(shape) == 3 else 1


def _unscaled(rw: Fuser, value: str) -> tuple[str, float]:
    """The value before it was multiplied by positive constants, and their product."""
    scale = 1.0
    while match := rw.match("y = Mul|Div (x, $factor)", value):
        factor = rw.scalar(match["factor"], match["x"])
        if factor is None or not 0 < factor < math.inf or not rw.is_private(value):
            break
        value, scale = match["x"], scale * (factor if match.root.is_op("Mul") else 1 / factor)
    return value, scale


def _keys(rw: Fuser, transposed: str) -> tuple[str, float]:
    """The keys with their features last, and the factor that was taken out of them."""
    transposed, scale = _unscaled(rw, transposed)
    found = rw.shape_of(transposed) or ()
    axes, shape = list(range(len(found))), (*found[:-2], found[-1], found[-2])
    source, order = transposed, axes
    if match := rw.match("y = Transpose <perm = @order> (x)", transposed):
        source, order = match["x"], match["order"] or axes[::-1]
    elif (match := rw.match(_FOLDED_TRANSPOSE, transposed)) and (
        folding := rw.match("y = Reshape <...> (x, shape)", match["flat"])
    ):
        is_kept = (rw.shape_of(match["flat"]) or ())[1:] == shape[-2:]
        if is_kept and is_same_shape(rw.shape_of(folding["x"]), shape):
            source, order = folding["x"], [*axes[:-2], axes[-1], axes[-2]]
    order = [*order[:-2], order[-1], order[-2]]
    source, inner = _unscaled(rw, source)
    keys = source if order == axes else rw.with_shape(rw.op("Transpose", source, perm=order), shape)
    return keys, scale * inner


def _grouped(rw: Fuser, k: str, v: str) -> tuple[str, str]:
    keys, values = unrepeated(rw, k), unrepeated(rw, v)
    counts = {(rw.shape_of(name) or ())[1] for name in (keys, values)}
    return (keys, values) if len(counts) == 1 else (k, v)


def _unfolded(rw: Fuser, value: str, heads: int) -> str:
    """From [batch * heads, rows, columns] to [batch, heads, rows, columns]."""
    if heads == 1:
        return rw.shared("Unsqueeze", value, [1])
    _, rows, columns = rw.shape_of(value) or ()
    match = rw.match("y = Reshape <...> (x, shape)", value)
    if match and (rw.shape_of(match["x"]) or ())[1:] == (heads, rows, columns):
        return str(match["x"])
    return rw.shared("Reshape", value, shape_value(rw, -1, heads, (value, 1), (value, 2)))


def _mask_in_4d(rw: Fuser, q: str, heads: int, value: str, layout: Sizes) -> str:
    shape = padded(rw.shape_of(value) or (), len(layout))
    if len(layout) == 3 and shape[0] != 1:
        return _unfolded(rw, value, heads)
    if len(layout) == 5 and rw.rank_of(value) == 5:
        value = rw.shared("Squeeze", value, [0])
    if len(layout) == 5 and shape[1] != 1:  # one mask for each window, the same in each image
        sizes = shape_value(rw, (q, 0), 1, 1, 1), shape_value(rw, fixed(layout[1]), 1, 1, 1)
        return rw.shared("Tile", value, rw.shared("Div", *sizes))
    return value


def _expanded(rw: Fuser, mask: str, maskings: list[Masking], q: str, v: str) -> str:
    """The operator does not broadcast a mask along the keys, nor onnxruntime along the queries."""
    shapes = [shape for each in maskings if (shape := rw.shape_of(each.value))]
    sizes: list[int | tuple[str, int]] = []
    for axis, value in ((-2, q), (-1, v)):
        shape = rw.shape_of(value) or ()
        is_full = any(len(own) >= -axis and own[axis] == shape[-2] for own in shapes)
        sizes.append(1 if is_full else (value, len(shape) - 2))
    return mask if sizes == [1, 1] else rw.shared("Expand", mask, shape_value(rw, *sizes))
