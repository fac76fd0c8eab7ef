"""Adapters to the version before. New attributes at their defaults need none."""

from dataclasses import replace

import numpy as np

from onnxsmith.builder.opsets import REDUCTIONS
from onnxsmith.model import Attribute, DType, Kind, Node, Type
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.scope import constant_tensor
from onnxsmith.transforms.opsets import raising
from onnxsmith.transforms.opsets.site import Adapters, Blocked, Site, adapts, having, reading
from onnxsmith.transforms.rewriting.batch import stem

DOWN: Adapters = {
    ("Dropout", 10): raising.dropout_mask,
    ("BatchNormalization", 14): raising.training_outputs,
    ("Scan", 9): raising.scan_batch_axis,
}


def _as_attributes(site: Site, node: Node, *names: str, scalars: bool = False) -> Node:
    """The inputs after the first become attributes."""
    for name, value in zip(names, node.inputs[1:], strict=False):
        if value and (items := site.array(value, name).reshape(-1).tolist()):
            node = having(node, **{name: float(items[0]) if scalars else items})
    return reading(node, node.input(0))


@adapts(DOWN, 13, "Squeeze", "Unsqueeze")
def _axes(site: Site, node: Node) -> list[Node]:
    return [_as_attributes(site, node, "axes")]


@adapts(DOWN, 13, "ReduceSum")
@adapts(DOWN, 18, *(name for name in REDUCTIONS if name != "ReduceSum"))
def _reduction(site: Site, node: Node) -> list[Node]:
    node = _as_attributes(site, node, "axes")
    return [having(node, noop_with_empty_axes=None) if node.attribute("axes") else node]


@adapts(DOWN, 11, *REDUCTIONS, "Squeeze", "Unsqueeze")
def _positive_axes(site: Site, node: Node) -> list[Node]:
    axes = site.get(node, "axes", ())
    if min(axes, default=0) >= 0:
        return [node]
    rank = site.rank(node.input(0)) + (len(axes) if node.op_type == "Unsqueeze" else 0)
    return [having(node, axes=[axis % rank for axis in axes])]


@adapts(DOWN, 11, "ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Split")
@adapts(DOWN, 11, "Softmax", "LogSoftmax", "Hardmax")
def _positive_axis(site: Site, node: Node) -> list[Node]:
    axis = site.get(node, "axis", 0)
    return [having(node, axis=axis + site.rank(node.input(0))) if axis < 0 else node]


@adapts(DOWN, 13, "Split")
def _split(site: Site, node: Node) -> list[Node]:
    return [_as_attributes(site, node, "split")]


@adapts(DOWN, 18, "Split")
def _split_evenly(site: Site, node: Node) -> list[Node]:
    """Opset 18 lets the last part be smaller."""
    count = site.get(node, "num_outputs")
    if count is None:
        return [node]
    shape = site.shape(node.input(0))
    size = shape[site.get(node, "axis", 0)] if shape else None
    if not isinstance(size, int):
        site.notes.append(f"“{node.label}” now needs a size that is a multiple of {count}.")
    elif size % count:
        part = -(-size // count)
        parts = [part] * (count - 1) + [size - part * (count - 1)]
        node = reading(
            node, node.input(0), site.constant(parts, f"{stem(node)}/split", DType.INT64)
        )
    return [having(node, num_outputs=None)]


@adapts(DOWN, 11, "Slice")
def _slice_axes(site: Site, node: Node) -> list[Node]:
    axes = site.known(node.input(3))
    if axes is None or (axes >= 0).all():
        return [node]
    positive = site.constant(axes % site.rank(node.input(0)), f"{stem(node)}/axes")
    return [reading(node, *node.inputs[:3], positive, node.input(4))]


@adapts(DOWN, 10, "Slice")
def _slice(site: Site, node: Node) -> list[Node]:
    if node.input(4) and (site.array(node.input(4), "steps") != 1).any():
        raise Blocked("has steps, which came in opset 10")
    return [_as_attributes(site, node, "starts", "ends", "axes")]


@adapts(DOWN, 10, "TopK")
def _top_k(site: Site, node: Node) -> list[Node]:
    return [having(reading(node, node.input(0)), k=site.array(node.input(1), "K").item())]


@adapts(DOWN, 11, "Clip")
def _clip(site: Site, node: Node) -> list[Node]:
    node = _as_attributes(site, node, "min", "max", scalars=True)
    is_inverted = node.get("min", -np.inf) > node.get("max", np.inf)  # then all becomes the max
    return [having(node, min=node.get("max")) if is_inverted else node]


@adapts(DOWN, 19, "Pad")
def _pad_wrap(site: Site, node: Node) -> list[Node]:
    if site.get(node, "mode") == "wrap":
        raise Blocked("has the mode wrap, which came in opset 19")
    return [node]


@adapts(DOWN, 18, "Pad")
def _pad_axes(site: Site, node: Node) -> list[Node]:
    if not node.input(3):
        return [node]
    pads = np.zeros((2, site.rank(node.input(0))), np.int64)
    pads[:, site.array(node.input(3), "axes")] = site.array(node.input(1), "pads").reshape(2, -1)
    full = site.constant(pads.reshape(-1), f"{stem(node)}/pads")
    return [reading(node, node.input(0), full, node.input(2))]


@adapts(DOWN, 11, "Pad")
def _pad(site: Site, node: Node) -> list[Node]:
    if node.input(2):
        node = having(node, value=float(site.array(node.input(2), "constant_value").item()))
    return [_as_attributes(site, node, "pads")]


@adapts(DOWN, 12, "Dropout")
def _dropout(site: Site, node: Node) -> list[Node]:
    if node.input(2) and site.array(node.input(2), "training_mode").any():
        raise Blocked("is in training mode, which came in opset 12")
    if any(site.scope.is_used(name) for name in node.outputs[1:] if name):
        raise Blocked("has a mask in use, which runtimes fill in only from opset 12 on")
    return [having(_as_attributes(site, node, "ratio", scalars=True), seed=None)]


@adapts(DOWN, 12, "Constant")
def _constant(site: Site, node: Node) -> list[Node]:
    tensor = constant_tensor(node)
    if tensor is None or node.attribute("value"):
        return [node]
    return [replace(node, attributes=(Attribute.of("value", tensor),))]


@adapts(DOWN, 11, "Gemm")
def _gemm(site: Site, node: Node) -> list[Node]:
    bias = node.input(2) or site.constant([0], "zero", site.dtype(node.input(0)))
    return [reading(node, *node.inputs[:2], bias)]


@adapts(DOWN, 14, "Reshape")
def _reshape(site: Site, node: Node) -> list[Node]:
    if site.get(node, "allowzero"):
        shape = site.known(node.input(1))
        if shape is None:
            site.notes.append("Reshape nodes lost allowzero, which matters only for empty tensors.")
        elif not shape.all():
            raise Blocked("reshapes to a size of 0 with allowzero, which came in opset 14")
    return [having(node, allowzero=None)]


@adapts(DOWN, 15, "Shape")
def _shape(site: Site, node: Node) -> list[Node]:
    start, end = site.get(node, "start", 0), site.get(node, "end")
    node = having(node, start=None, end=None)
    if not start and end is None:
        return [node]
    whole = site.scope.edit.unique_name(f"{node.outputs[0]}_whole")
    bounds = [
        site.constant([bound], f"{stem(node)}/{name}", DType.INT64)
        for name, bound in (("starts", start), ("ends", 2**31 - 1 if end is None else end))
    ]
    part = site.node("Slice", [whole, *bounds], stem(node), out=node.outputs[0])
    return [replace(node, outputs=(whole,)), part]


@adapts(DOWN, 13, "Softmax", "LogSoftmax", "Hardmax")
def _softmax(site: Site, node: Node) -> list[Node]:
    """The older ones flatten everything from the axis on, which is the same only for the last."""
    axis = site.get(node, "axis", -1)
    if axis == -1 or axis == (last := site.rank(node.input(0)) - 1):
        return [having(node, axis=axis)]
    order = list(range(last + 1))
    order[axis], order[last] = last, order[axis]
    there = site.node("Transpose", node.inputs, stem(node), perm=order)
    result = site.scope.edit.unique_name(f"{node.outputs[0]}_transposed")
    inner = having(replace(node, inputs=there.outputs, outputs=(result,)), axis=last)
    return [
        there,
        inner,
        site.node("Transpose", [result], stem(node), out=node.outputs[0], perm=order),
    ]


@adapts(DOWN, 19, "Resize")
def _resize_symmetric(site: Site, node: Node) -> list[Node]:
    if site.get(node, "coordinate_transformation_mode") == "half_pixel_symmetric":
        raise Blocked("uses half_pixel_symmetric, which came in opset 19")
    return [node]


@adapts(DOWN, 13, "Resize")
def _resize_required_inputs(site: Site, node: Node) -> list[Node]:
    roi, scales = (node.input(slot) or site.constant([], "empty", DType.FLOAT) for slot in (1, 2))
    return [reading(node, node.input(0), roi, scales, node.input(3))]


@adapts(DOWN, 11, "Resize")
def _resize(site: Site, node: Node) -> list[Node]:
    mode = site.get(node, "mode", "nearest")
    scales = site.known(node.input(2))
    if node.input(3) or mode == "cubic":
        raise Blocked("has sizes or the cubic mode, which came in opset 11")
    grows = scales is not None and (scales >= 1).all()
    if site.get(node, "coordinate_transformation_mode") != "asymmetric" or (
        mode == "nearest" and not (grows and site.get(node, "nearest_mode") == "floor")
    ):
        raise Blocked("places its samples in a way that came in opset 11")
    plain = replace(node, attributes=tuple(a for a in node.attributes if a.name == "mode"))
    return [reading(plain, node.input(0), node.input(2))]


@adapts(DOWN, 10, "Resize")
def _resize_to_upsample(site: Site, node: Node) -> list[Node]:
    if (site.array(node.input(1), "scales") < 1).any():
        raise Blocked("shrinks, which Upsample cannot")
    return [replace(node, op_type="Upsample")]


@adapts(DOWN, 9, "Upsample")
def _upsample(site: Site, node: Node) -> list[Node]:
    scales = Attribute.of("scales", site.array(node.input(1), "scales"), Kind.FLOATS)
    return [reading(node, node.input(0)).with_attribute(scales)]


@adapts(DOWN, 18, "ScatterElements", "ScatterND")
def _scatter_reduction(site: Site, node: Node) -> list[Node]:
    if (reduction := site.get(node, "reduction")) in ("min", "max"):
        raise Blocked(f"has the reduction {reduction}, which came in opset 18")
    return [node]


@adapts(DOWN, 11, "ScatterElements")
def _scatter(site: Site, node: Node) -> list[Node]:
    return _positive_axis(site, replace(node, op_type="Scatter"))


@adapts(DOWN, 13, "QuantizeLinear", "DequantizeLinear")
def _per_axis(site: Site, node: Node) -> list[Node]:
    if site.shape(node.input(1)) not in ((), (1,)):
        raise Blocked("has a scale per axis, which came in opset 13")
    return [having(node, axis=None)]


@adapts(DOWN, 16, "RoiAlign")
def _roi_align(site: Site, node: Node) -> list[Node]:
    if site.get(node, "coordinate_transformation_mode") != "output_half_pixel":
        raise Blocked("uses half_pixel, which came in opset 16")
    return [having(node, coordinate_transformation_mode=None)]


@adapts(DOWN, 20, "GridSample")
def _grid_sample(site: Site, node: Node) -> list[Node]:
    if site.rank(node.input(0)) != 4:
        raise Blocked("samples other than two axes, which came in opset 20")
    mode = site.get(node, "mode")
    return [having(node, mode=f"bi{mode}" if mode in ("linear", "cubic") else mode)]


@adapts(DOWN, 20, "DFT")
def _dft(site: Site, node: Node) -> list[Node]:
    axis = site.array(node.input(2), "axis").item() if node.input(2) else -2
    return [having(reading(node, *node.inputs[:2]), axis=axis)]


@adapts(DOWN, 28, "Mod")
def _mod(site: Site, node: Node) -> list[Node]:
    if not site.get(node, "fmod") and site.dtype(node.input(0)) not in INTEGERS:
        raise Blocked("has fmod=0 for floats, which came in opset 28")
    return [node]


@adapts(DOWN, 8, "Max", "Min", "Sum", "Mean")
def _broadcasting(site: Site, node: Node) -> list[Node]:
    shapes = {site.shape(name) for name in node.inputs}
    if len(node.inputs) > 1 and (len(shapes) > 1 or None in shapes):
        raise Blocked("may broadcast its inputs, which came in opset 8")
    return [node]


@adapts(DOWN, 15, "CastLike")
def _cast_like(site: Site, node: Node) -> list[Node]:
    cast = replace(node, op_type="Cast", inputs=node.inputs[:1])
    return [having(cast, to=site.dtype(node.input(1)))]


@adapts(DOWN, 17, "LayerNormalization")
def _layer_normalization(site: Site, node: Node) -> list[Node]:
    """In the form that runtimes recognize and fuse, which the standard's own body is not."""
    data, axis = node.input(0), site.get(node, "axis", -1)
    axes = list(range(axis if axis < 0 else axis - site.rank(data), 0))
    dtype, stash = site.dtype(data), site.get(node, "stash_type", DType.FLOAT)
    shape = site.shape(data)
    _, mean_name, inverse_name = (*node.outputs, "", "")[:3]
    nodes: list[Node] = []

    def op(op_type: str, *inputs: str, out: str = "", **attributes: object) -> str:
        nodes.append(site.node(op_type, inputs, stem(node), out=out, **attributes))
        if shape is not None:
            site.types[nodes[-1].outputs[0]] = Type.of(stash, [None] * len(shape))
        return nodes[-1].outputs[0]

    wide = data if dtype == stash else op("Cast", data, to=stash)
    centred = op("Sub", wide, op("ReduceMean", wide, out=mean_name, axes=axes))
    variance = op("ReduceMean", op("Pow", centred, site.constant(2, "two", stash)), axes=axes)
    epsilon = site.constant(site.get(node, "epsilon", 1e-5), "epsilon", stash)
    deviation = op("Sqrt", op("Add", variance, epsilon))
    if inverse_name:
        op("Reciprocal", deviation, out=inverse_name)
    result = op("Div", centred, deviation)
    result = result if dtype == stash else op("Cast", result, to=dtype)
    result = op("Mul", result, node.input(1), out="" if node.input(2) else node.outputs[0])
    if node.input(2):
        op("Add", result, node.input(2), out=node.outputs[0])
    return nodes
