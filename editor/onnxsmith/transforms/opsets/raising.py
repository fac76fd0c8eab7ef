"""Adapters to the next version of each operator whose old nodes would not keep their meaning."""

from dataclasses import replace

import numpy as np

from onnxsmith.builder.opsets import REDUCTIONS
from onnxsmith.model import Attribute, DType, Kind, Node
from onnxsmith.transforms.opsets.site import Adapters, Blocked, Site, adapts, having, reading
from onnxsmith.transforms.rewriting.batch import stem

UP: Adapters = {}


def _as_inputs(site: Site, node: Node, dtype: int, *names: str) -> list[Node]:
    """Attributes become the inputs after the first."""
    before, inputs = [], [node.input(0)]
    for name in names:
        attribute = node.attribute(name)
        if attribute is None:
            inputs.append("")
        elif _can_stay_a_reference(site, attribute):
            constant = site.node("Constant", (), stem(node))
            before.append(constant.with_attribute(replace(attribute, name="value_ints")))
            inputs.append(constant.outputs[0])
        else:
            inputs.append(site.constant(site.get(node, name), f"{stem(node)}/{name}", dtype))
    return [*before, having(reading(node, *inputs), **dict.fromkeys(names))]


def _can_stay_a_reference(site: Site, attribute: Attribute) -> bool:
    """A Constant node can pass on a function's attribute, provided that it always has a value."""
    function, name = site.scope.function, attribute.ref_attr_name
    if not (function and name and attribute.kind == Kind.INTS and site.target >= 12):
        return False
    model = site.scope.model
    calls = (node for _, node in site.scope.edit.walk() if model.function_for(node) is function)
    return any(each.name == name for each in function.attribute_defaults) or all(
        call.get(name) is not None for call in calls
    )


@adapts(UP, 13, "ReduceSum", "Squeeze", "Unsqueeze")
@adapts(UP, 18, *(name for name in REDUCTIONS if name != "ReduceSum"))
def _axes(site: Site, node: Node) -> list[Node]:
    return _as_inputs(site, node, DType.INT64, "axes")


@adapts(UP, 13, "Split")
def _split(site: Site, node: Node) -> list[Node]:
    return _as_inputs(site, node, DType.INT64, "split")


@adapts(UP, 18, "Split")
def _split_evenly(site: Site, node: Node) -> list[Node]:
    return [
        node
        if node.input(1)
        else having(reading(node, node.input(0)), num_outputs=len(node.outputs))
    ]


@adapts(UP, 10, "Slice")
def _slice(site: Site, node: Node) -> list[Node]:
    return _as_inputs(site, node, DType.INT64, "starts", "ends", "axes")


@adapts(UP, 10, "TopK")
def _top_k(site: Site, node: Node) -> list[Node]:
    k = site.constant([site.get(node, "k", 1)], f"{stem(node)}/k", DType.INT64)
    return [having(reading(node, node.input(0), k), k=None)]


def _like_input(site: Site, node: Node, name: str) -> str:
    """A float attribute as a scalar of the first input's type."""
    value = site.get(node, name)
    if value is None:
        return ""
    with np.errstate(over="ignore"):
        return site.constant(value, f"{stem(node)}/{name}", site.dtype(node.input(0)))


@adapts(UP, 11, "Clip")
def _clip(site: Site, node: Node) -> list[Node]:
    bounds = [_like_input(site, node, name) for name in ("min", "max")]
    return [having(reading(node, node.input(0), *bounds), min=None, max=None)]


@adapts(UP, 11, "Pad")
def _pad(site: Site, node: Node) -> list[Node]:
    value = _like_input(site, node, "value") if site.get(node, "value") else ""
    *before, node = _as_inputs(site, node, DType.INT64, "pads")
    return [*before, having(reading(node, *node.inputs, value), value=None)]


@adapts(UP, 12, "Dropout")
def _dropout(site: Site, node: Node) -> list[Node]:
    return _as_inputs(site, node, DType.FLOAT, "ratio")


@adapts(UP, 10, "Dropout")
def dropout_mask(site: Site, node: Node) -> list[Node]:
    if any(site.scope.is_used(name) for name in node.outputs[1:] if name):
        raise Blocked("has a mask in use, whose type changed in opset 10")
    return [replace(node, outputs=node.outputs[:1]) if len(node.outputs) > 1 else node]


@adapts(UP, 9, "Upsample")
def _upsample(site: Site, node: Node) -> list[Node]:
    return _as_inputs(site, node, DType.FLOAT, "scales")


@adapts(UP, 10, "Upsample")
def _upsample_to_resize(site: Site, node: Node) -> list[Node]:
    return [replace(node, op_type="Resize")]


@adapts(UP, 11, "Resize")
def _resize(site: Site, node: Node) -> list[Node]:
    node = having(node, coordinate_transformation_mode="asymmetric")
    if site.get(node, "mode", "nearest") == "nearest":
        # Opset 10 rounds down along an axis that grows, and up along one that shrinks.
        scales = site.known(node.input(1))
        shrinks = scales is not None and bool((scales < 1).any())
        if scales is None:
            site.notes.append(
                f"“{node.label}” has computed scales; they are taken to be 1 or more."
            )
        elif shrinks and (scales > 1).any():
            raise Blocked("both shrinks and grows, which later opsets round in one way")
        node = having(node, nearest_mode="ceil" if shrinks else "floor")
    roi = site.constant([], "empty", DType.FLOAT)
    return [reading(node, node.input(0), roi, node.input(1))]


@adapts(UP, 13, "Resize")
def _resize_optional_inputs(site: Site, node: Node) -> list[Node]:
    if site.get(node, "coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        raise Blocked("uses tf_half_pixel_for_nn, which opset 13 dropped")
    empty = [(array := site.known(name)) is not None and not array.size for name in node.inputs]
    inputs = ("" if empty[slot] and slot else name for slot, name in enumerate(node.inputs))
    return [reading(node, *inputs)]


@adapts(UP, 11, "Scatter")
def _scatter(site: Site, node: Node) -> list[Node]:
    return [replace(node, op_type="ScatterElements")]


@adapts(UP, 13, "Softmax", "LogSoftmax", "Hardmax")
def _softmax(site: Site, node: Node) -> list[Node]:
    """These once worked on everything from the axis on, flattened."""
    axis, data = site.get(node, "axis", 1), node.input(0)
    shape = None if axis == -1 else site.shape(data)
    if axis == -1 or (shape and all(size == 1 for size in shape[axis % len(shape) + 1 :])):
        return [having(node, axis=axis)]
    size = site.node("Shape", [data], stem(node))
    flat = site.node("Flatten", [data], stem(node), axis=axis)
    result = site.scope.edit.unique_name(f"{node.outputs[0]}_flat")
    inner = having(replace(node, inputs=flat.outputs, outputs=(result,)), axis=-1)
    back = site.node("Reshape", [result, *size.outputs], stem(node), out=node.outputs[0])
    return [size, flat, inner, back]


@adapts(UP, 9, "BatchNormalization")
def _spatial(site: Site, node: Node) -> list[Node]:
    if not site.get(node, "spatial", 1):
        raise Blocked("has spatial=0, which opset 9 dropped")
    return [having(node, spatial=None)]


@adapts(UP, 14, "BatchNormalization")
def training_outputs(site: Site, node: Node) -> list[Node]:
    if any(node.outputs[1:]):
        raise Blocked("has training outputs, which changed in opset 14")
    return [replace(node, outputs=node.outputs[:1]) if len(node.outputs) > 1 else node]


@adapts(UP, 9, "Scan")
def scan_batch_axis(site: Site, node: Node) -> list[Node]:
    raise Blocked("has a batch axis in opset 8 and none from opset 9 on")


@adapts(UP, 16, "RoiAlign")
def _roi_align(site: Site, node: Node) -> list[Node]:
    return [having(node, coordinate_transformation_mode="output_half_pixel")]


@adapts(UP, 20, "GridSample")
def _grid_sample(site: Site, node: Node) -> list[Node]:
    mode = site.get(node, "mode")
    return [having(node, mode=mode and mode.removeprefix("bi"))]


@adapts(UP, 20, "DFT")
def _dft(site: Site, node: Node) -> list[Node]:
    axis = site.constant(site.get(node, "axis", 1), f"{stem(node)}/axis", DType.INT64)
    return [having(reading(node, node.input(0), node.input(1), axis), axis=None)]


@adapts(UP, 21, "GroupNormalization")
def _group_normalization(site: Site, node: Node) -> list[Node]:
    """Scale and bias were per group, and are now per channel."""
    channels = (site.shape(node.input(0)) or (None, None))[1]
    if not isinstance(channels, int):
        raise Blocked("needs its number of channels, which cannot be inferred")
    repeats = channels // site.get(node, "num_groups", 1)
    widened = [
        site.constant(np.repeat(site.array(name, what), repeats), name)
        for name, what in zip(node.inputs[1:], ("scale", "bias"), strict=False)
    ]
    return [reading(node, node.input(0), *widened)]
