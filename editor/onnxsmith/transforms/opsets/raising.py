"""Adapters to the next version of an operator, from opset 7 on."""

from dataclasses import replace

import numpy as np

from onnxsmith.model import Attribute, DType, Kind, Node
from onnxsmith.operators import traits
from onnxsmith.transforms.opsets.adapters import (
    DOWN,
    UP,
    Converter,
    adapts,
    given,
    with_attributes,
    with_inputs,
)
from onnxsmith.transforms.rewriting import NotApplicable
from onnxsmith.transforms.rewriting.derived import stem

HAMMING_BEFORE_29 = {"alpha": 25 / 46, "beta": 21 / 46}


def _as_inputs(rw: Converter, node: Node, dtype: int, *names: str) -> Node:
    """Attributes become further inputs."""
    inputs = [*with_inputs(node, *node.inputs).inputs]
    for name in names:
        attribute = node.attribute(name)
        if attribute is None:
            inputs.append("")
        elif _can_stay_a_reference(rw, attribute):
            inputs += rw.emit("Constant", (), value_ints=attribute).outputs
        else:
            with np.errstate(over="ignore"):
                inputs.append(rw.constant(given(node, name), dtype, f"{stem(node)}/{name}"))
    return with_attributes(with_inputs(node, *inputs), **dict.fromkeys(names))


def _can_stay_a_reference(rw: Converter, attribute: Attribute) -> bool:
    """A Constant node can pass on a function's attribute, provided that it always has a value."""
    function, name = rw.scope.function, attribute.ref_attr_name
    if not (function and name and attribute.kind == Kind.INTS and rw.target >= 12):
        return False
    model = rw.scope.model
    calls = (node for _, node in rw.scope.edit.walk() if model.function_for(node) is function)
    return any(each.name == name for each in function.attribute_defaults) or all(
        call.get(name) is not None for call in calls
    )


@adapts(UP, 13, "ReduceSum", "Squeeze", "Unsqueeze")
@adapts(UP, 18, *traits.REDUCTIONS - {"ReduceSum"})
def _axes(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, node, DType.INT64, "axes")


@adapts(UP, 13, "Split")
def _split(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, node, DType.INT64, "split")


@adapts(UP, 18, "Split")
def _split_evenly(rw: Converter, node: Node) -> Node:
    if node.input(1):
        return node
    return with_attributes(with_inputs(node, node.input(0)), num_outputs=len(node.outputs))


@adapts(UP, 10, "Slice")
def _slice(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, node, DType.INT64, "starts", "ends", "axes")


@adapts(UP, 10, "TopK")
def _top_k(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, with_attributes(node, k=[given(node, "k", 1)]), DType.INT64, "k")


@adapts(UP, 11, "Clip")
def _clip(rw: Converter, node: Node) -> Node:
    dtype = rw.require_dtype(node.input(0)) if node.attributes else DType.FLOAT
    return _as_inputs(rw, node, dtype, "min", "max")


@adapts(UP, 11, "Pad")
def _pad(rw: Converter, node: Node) -> Node:
    node = _as_inputs(rw, node, DType.INT64, "pads")
    if not given(node, "value"):
        return with_attributes(node, value=None)
    return _as_inputs(rw, node, rw.require_dtype(node.input(0)), "value")


@adapts(UP, 12, "Dropout")
def _dropout(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, node, DType.FLOAT, "ratio")


@adapts(UP, 9, "Upsample")
def _upsample(rw: Converter, node: Node) -> Node:
    return _as_inputs(rw, node, DType.FLOAT, "scales")


@adapts(UP, 10, "Upsample")
def _upsample_to_resize(rw: Converter, node: Node) -> Node:
    return replace(node, op_type="Resize")


@adapts(UP, 11, "Resize")
def _resize(rw: Converter, node: Node) -> Node:
    node = with_attributes(node, coordinate_transformation_mode="asymmetric")
    if given(node, "mode", "nearest") == "nearest":
        # Opset 10 rounds down along an axis that grows, and up along one that shrinks.
        scales = rw.array_of(node.input(1))
        shrinks = scales is not None and bool((scales < 1).any())
        if scales is None:
            rw.notes.append(f"“{node.label}” has computed scales; they are taken to be 1 or more.")
        elif shrinks and (scales > 1).any():
            raise NotApplicable("both shrinks and grows, which later opsets round in one way")
        node = with_attributes(node, nearest_mode="ceil" if shrinks else "floor")
    return with_inputs(node, node.input(0), rw.constant([], DType.FLOAT, "empty"), node.input(1))


@adapts(UP, 13, "Resize")
def _resize_optional_inputs(rw: Converter, node: Node) -> Node:
    optional = ("" if rw.shape_of(name) == (0,) else name for name in node.inputs[1:])
    return with_inputs(node, node.input(0), *optional)


@adapts(UP, 11, "Scatter")
def _scatter(rw: Converter, node: Node) -> Node:
    return replace(node, op_type="ScatterElements")


@adapts(UP, 13, *traits.SOFTMAXES)
def _softmax(rw: Converter, node: Node) -> Node | str:
    """These worked on everything from the axis on, flattened."""
    axis, data = given(node, "axis", 1), node.input(0)
    shape = None if axis == -1 else rw.shape_of(data)
    if axis == -1 or (shape and all(size == 1 for size in shape[axis % len(shape) + 1 :])):
        return with_attributes(node, axis=axis)
    sizes, flat = rw.op("Shape", data), rw.op("Flatten", data, axis=axis)
    return rw.op("Reshape", rw.op(node.op_type, flat, axis=-1), sizes)


@adapts(UP, 9, "BatchNormalization")
def _spatial(rw: Converter, node: Node) -> Node:
    if not given(node, "spatial", 1):
        raise NotApplicable("has spatial=0, which was removed in opset 9")
    return with_attributes(node, spatial=None)


@adapts(UP, 16, "RoiAlign")
def _roi_align(rw: Converter, node: Node) -> Node:
    return with_attributes(node, coordinate_transformation_mode="output_half_pixel")


@adapts(UP, 20, "GridSample")
def _grid_sample(rw: Converter, node: Node) -> Node:
    mode = given(node, "mode")
    return with_attributes(node, mode=mode and mode.removeprefix("bi"))


@adapts(UP, 20, "DFT")
def _dft(rw: Converter, node: Node) -> Node:
    axis = rw.constant(given(node, "axis", 1), DType.INT64, f"{stem(node)}/axis")
    return with_attributes(with_inputs(node, node.input(0), node.input(1), axis), axis=None)


@adapts(UP, 21, "GroupNormalization")
def _group_normalization(rw: Converter, node: Node) -> Node:
    """Scale and bias were per group, and are now per channel."""
    if (channels := rw.size_of(node.input(0), 1)) is None:
        raise NotApplicable("needs its number of channels, which cannot be inferred")
    repeats = channels // given(node, "num_groups", 1)
    widened = [
        rw.constant(np.repeat(rw.require_array(name, what), repeats), name=name)
        for name, what in zip(node.inputs[1:], ("scale", "bias"), strict=False)
    ]
    if rw.dtype_of(node.input(0)) == DType.DOUBLE:  # the new default would compute in float32
        node = with_attributes(node, stash_type=int(DType.DOUBLE))
    return with_inputs(node, node.input(0), *widened)


@adapts(UP, 29, "HammingWindow")
def _hamming_window(rw: Converter, node: Node) -> Node:
    return with_attributes(node, **HAMMING_BEFORE_29)


# These serve both directions.


@adapts(UP, 10, "Dropout")
@adapts(DOWN, 10, "Dropout")
def _dropout_mask(rw: Converter, node: Node) -> Node:
    if any(rw.scope.is_used(name) for name in node.outputs[1:] if name):
        raise NotApplicable("has a mask in use, whose type changed in opset 10")
    return replace(node, outputs=node.outputs[:1]) if len(node.outputs) > 1 else node


@adapts(UP, 14, "BatchNormalization")
@adapts(DOWN, 14, "BatchNormalization")
def _training_outputs(rw: Converter, node: Node) -> Node:
    if any(node.outputs[1:]):
        raise NotApplicable("has training outputs, which changed in opset 14")
    return replace(node, outputs=node.outputs[:1]) if len(node.outputs) > 1 else node


@adapts(UP, 11, "OneHot")
@adapts(DOWN, 11, "OneHot")
def _one_hot(rw: Converter, node: Node) -> Node:
    """A negative index selected nothing, and now counts from the back."""
    indices = rw.array_of(node.input(0))
    if indices is None:
        rw.notes.append("The indices of OneHot nodes are taken to be 0 or more.")
    elif (indices < 0).any():
        raise NotApplicable("has negative indices, whose meaning changed in opset 11")
    if rw.opset < 11 and (axis := given(node, "axis", -1)) < -1:
        return with_attributes(node, axis=axis + rw.require_rank(node.input(0)) + 1)
    return node


@adapts(UP, 24, "Attention")
@adapts(DOWN, 24, "Attention")
def _attention_mask(rw: Converter, node: Node) -> Node:
    """A mask that is shorter than the keys was broadcast, and is now padded."""
    if (length := rw.size_of(node.input(3), -1)) is not None:
        new, past = rw.size_of(node.input(1), -2), node.input(4) and rw.size_of(node.input(4), -2)
        keys = None if new is None or past is None else new + (past or 0)
        if length != keys and (keys is not None or length == 1):
            raise NotApplicable(
                "has a mask shorter than its keys, which opset 24 reads differently"
            )
    return node


@adapts(UP, 24, "Cast", "CastLike")
@adapts(DOWN, 24, "Cast", "CastLike")
def _saturating_cast(rw: Converter, node: Node) -> Node:
    dtype = node.get("to") if node.op_type == "Cast" else rw.dtype_of(node.input(1))
    if dtype in (DType.FLOAT8E4M3FNUZ, DType.FLOAT8E5M2FNUZ) and node.get("saturate", 1):
        rw.notes.append(
            "By the standard, a cast of infinity to a float8 FNUZ type gives NaN before opset 24, "
            "and saturates from then on. onnxruntime saturates in both."
        )
    return node
