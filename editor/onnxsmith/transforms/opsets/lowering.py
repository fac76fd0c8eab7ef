"""Adapters to the version before. New attributes and inputs that are not used need none."""

from dataclasses import replace

import numpy as np

from onnxsmith.model import Attribute, DType, Kind, Node
from onnxsmith.model.dtypes import INTEGERS
from onnxsmith.model.scope import constant_tensor
from onnxsmith.operators import traits
from onnxsmith.transforms.opsets.adapters import (
    DOWN,
    Converter,
    adapts,
    given,
    with_attributes,
    with_inputs,
)
from onnxsmith.transforms.opsets.raising import HAMMING_BEFORE_29
from onnxsmith.transforms.rewriting import NotApplicable
from onnxsmith.transforms.rewriting.derived import stem


def _as_attributes(rw: Converter, node: Node, *names: str) -> Node:
    """The inputs after the first become lists of ints."""
    for name, value in zip(names, node.inputs[1:], strict=False):
        if value and (items := rw.require_array(value, name).reshape(-1).tolist()):
            node = with_attributes(node, **{name: items})
    return with_inputs(node, node.input(0))


def _float_attribute(rw: Converter, value: str, what: str) -> float:
    number = float(rw.require_scalar(value, what))
    with np.errstate(over="ignore"):
        if not np.isnan(number) and float(np.float32(number)) != number:
            raise NotApplicable(f"has a “{what}” that a float32 attribute cannot hold")
    return number


@adapts(DOWN, 13, "Squeeze", "Unsqueeze")
def _axes(rw: Converter, node: Node) -> Node:
    return _as_attributes(rw, node, "axes")


@adapts(DOWN, 13, "ReduceSum")
@adapts(DOWN, 18, *traits.REDUCTIONS - {"ReduceSum"})
def _reduction(rw: Converter, node: Node) -> Node | str:
    node = _as_attributes(rw, node, "axes")
    if node.attribute("axes"):
        return with_attributes(node, noop_with_empty_axes=None)
    keeps_elements = node.is_op("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum")
    return node.input(0) if keeps_elements and given(node, "noop_with_empty_axes") else node


@adapts(DOWN, 11, *traits.REDUCTIONS, "Squeeze", "Unsqueeze")
def _positive_axes(rw: Converter, node: Node) -> Node:
    axes = given(node, "axes", ())
    if min(axes, default=0) >= 0:
        return node
    rank = rw.require_rank(node.input(0)) + (len(axes) if node.op_type == "Unsqueeze" else 0)
    return with_attributes(node, axes=[axis % rank for axis in axes])


@adapts(DOWN, 11, "ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Split", *traits.SOFTMAXES)
def _positive_axis(rw: Converter, node: Node) -> Node:
    axis = given(node, "axis", 0)
    return with_attributes(node, axis=axis + rw.require_rank(node.input(0))) if axis < 0 else node


@adapts(DOWN, 11, "TopK")
def _top_k_axis(rw: Converter, node: Node) -> Node | str:
    return _positive_axis(rw, node) if given(node, "axis", -1) < -1 else node


@adapts(DOWN, 11, "Scan")
def _scan_axes(rw: Converter, node: Node) -> Node:
    for name, values in (("scan_input_axes", node.inputs), ("scan_output_axes", node.outputs)):
        if min(axes := given(node, name, ()), default=0) < 0:
            pairs = zip(axes, values[-len(axes) :], strict=True)
            positive = [axis + rw.require_rank(v) if axis < 0 else axis for axis, v in pairs]
            node = with_attributes(node, **{name: positive})
    return node


@adapts(DOWN, 11, "Gather", "ScatterElements")
def _positive_indices(rw: Converter, node: Node) -> Node:
    indices = rw.array_of(node.input(1))
    if indices is not None and (indices < 0).any():
        if size := rw.size_of(node.input(0), given(node, "axis", 0)):
            positive = rw.constant(indices % size, name=f"{stem(node)}/indices")
            node = with_inputs(node, node.input(0), positive, *node.inputs[2:])
        else:
            rw.notes.append(
                "Negative indices stay where the size is unknown. onnxruntime takes them, but the "
                "standard allows them only from opset 11 on."
            )
    return replace(node, op_type="Scatter") if node.op_type == "ScatterElements" else node


@adapts(DOWN, 29, "GatherND", "ScatterND")
def _int64_indices(rw: Converter, node: Node) -> Node:
    if node.op_type == "ScatterND" and rw.size_of(node.input(1), -1) == 0:
        raise NotApplicable("has empty index tuples, which came in opset 29")
    if rw.dtype_of(node.input(1)) == DType.INT64:
        return node
    indices = rw.op("Cast", node.input(1), to=DType.INT64)
    return with_inputs(node, node.input(0), indices, *node.inputs[2:])


@adapts(DOWN, 11, "If")
def _branch_shapes(rw: Converter, node: Node) -> Node:
    shapes = [
        [rw.types.shape(rw.scope.edit[graph.id], info.name) for info in graph.outputs]
        for _, graph in node.subgraphs()
    ]
    for a, b in zip(*shapes, strict=False):
        if a is not None and b is not None:
            sizes = [(x, y) for x, y in zip(a, b, strict=False) if type(x) is type(y) is int]
            if len(a) != len(b) or any(x != y for x, y in sizes):
                raise NotApplicable("has branches of different shapes, which came in opset 11")
    return node


@adapts(DOWN, 13, "Split")
def _split(rw: Converter, node: Node) -> Node:
    return _as_attributes(rw, node, "split")


@adapts(DOWN, 18, "Split")
def _split_evenly(rw: Converter, node: Node) -> Node:
    """Opset 18 lets the last part be smaller."""
    count = given(node, "num_outputs")
    if count is None:
        return node
    if (size := rw.size_of(node.input(0), given(node, "axis", 0))) is None:
        rw.notes.append(f"“{node.label}” now needs a size that is a multiple of {count}.")
    elif size % count:
        part = -(-size // count)
        parts = [min(part, max(size - part * index, 0)) for index in range(count)]
        node = with_inputs(node, node.input(0), rw.constant(parts, name=f"{stem(node)}/split"))
    return with_attributes(node, num_outputs=None)


@adapts(DOWN, 11, "Slice")
def _slice_axes(rw: Converter, node: Node) -> Node:
    axes = rw.array_of(node.input(3))
    if axes is None or (axes >= 0).all():
        return node
    positive = rw.constant(axes % rw.require_rank(node.input(0)), name=f"{stem(node)}/axes")
    return with_inputs(node, *node.inputs[:3], positive, node.input(4))


@adapts(DOWN, 10, "Slice")
def _slice(rw: Converter, node: Node) -> Node:
    if node.input(4) and (rw.require_array(node.input(4), "steps") != 1).any():
        raise NotApplicable("has steps, which came in opset 10")
    return _as_attributes(rw, node, "starts", "ends", "axes")


@adapts(DOWN, 10, "TopK")
def _top_k(rw: Converter, node: Node) -> Node:
    k = rw.require_scalar(node.input(1), "K")
    return with_attributes(with_inputs(node, node.input(0)), k=k)


@adapts(DOWN, 11, "Clip")
def _clip(rw: Converter, node: Node) -> Node | str:
    data, inputs = node.input(0), {"min": node.input(1), "max": node.input(2)}
    try:
        bounds = {what: _float_attribute(rw, name, what) for what, name in inputs.items() if name}
    except NotApplicable:
        data = rw.op("Max", data, inputs["min"]) if inputs["min"] else data
        return rw.op("Min", data, inputs["max"]) if inputs["max"] else data
    if len(bounds) == 2:
        bounds["min"] = min(bounds.values())  # where min exceeds max, all becomes max
    return with_attributes(with_inputs(node, data), **bounds)


@adapts(DOWN, 18, "Pad")
def _pad_axes(rw: Converter, node: Node) -> Node:
    if not node.input(3):
        return node
    pads = np.zeros((2, rw.require_rank(node.input(0))), np.int64)
    axes = rw.require_array(node.input(3), "axes")
    pads[:, axes] = rw.require_array(node.input(1), "pads").reshape(2, -1)
    full = rw.constant(pads.reshape(-1), name=f"{stem(node)}/pads")
    return with_inputs(node, node.input(0), full, node.input(2))


@adapts(DOWN, 11, "Pad")
def _pad(rw: Converter, node: Node) -> Node:
    if node.input(2):
        node = with_attributes(node, value=_float_attribute(rw, node.input(2), "constant_value"))
    return _as_attributes(rw, node, "pads")


@adapts(DOWN, 12, "Dropout")
def _dropout(rw: Converter, node: Node) -> Node:
    if node.input(2) and rw.require_scalar(node.input(2), "training_mode"):
        raise NotApplicable("is in training mode, which came in opset 12")
    if any(rw.scope.is_used(name) for name in node.outputs[1:] if name):
        raise NotApplicable("has a mask in use, which runtimes fill in only from opset 12 on")
    if rw.tensor_of(node.input(1)):  # it has no effect in inference
        node = with_attributes(node, ratio=float(rw.require_scalar(node.input(1), "ratio")))
    return with_attributes(with_inputs(node, node.input(0)), seed=None)


@adapts(DOWN, 12, "Constant")
def _constant(rw: Converter, node: Node) -> Node:
    tensor = constant_tensor(node)
    if tensor is None or node.attribute("value"):
        return node
    return replace(node, attributes=(Attribute.of("value", tensor),))


@adapts(DOWN, 29, "Gemm")
def _gemm_of_matrices(rw: Converter, node: Node) -> Node:
    if rw.require_rank(node.input(0)) != 2:
        raise NotApplicable("has a first input that is not a matrix, which came in opset 29")
    return with_inputs(node, *node.inputs[:2]) if node.get("beta") == 0 else node


@adapts(DOWN, 11, "Gemm")
def _gemm_bias(rw: Converter, node: Node) -> Node:
    bias = node.input(2) or rw.constant([0], rw.require_dtype(node.input(0)), "zero")
    return with_inputs(node, *node.inputs[:2], bias)


@adapts(DOWN, 14, "Reshape")
def _reshape(rw: Converter, node: Node) -> Node:
    if given(node, "allowzero"):
        shape = rw.array_of(node.input(1))
        if shape is None:
            rw.notes.append("Reshape nodes lost allowzero, which matters only for empty tensors.")
        elif not shape.all():
            raise NotApplicable("reshapes to a size of 0 with allowzero, which came in opset 14")
    return with_attributes(node, allowzero=None)


@adapts(DOWN, 15, "Shape")
def _shape(rw: Converter, node: Node) -> Node | str:
    start, end = given(node, "start", 0), given(node, "end")
    if not start and end is None:
        return with_attributes(node, start=None)
    return rw.op("Shape", node.input(0), start=start, end=end)


@adapts(DOWN, 13, *traits.SOFTMAXES)
def _softmax(rw: Converter, node: Node) -> Node | str:
    """The older ones flatten everything from the axis on, which is the same only for the last."""
    axis = given(node, "axis", -1)
    if axis == -1 or axis == rw.require_rank(node.input(0)) - 1:
        return with_attributes(node, axis=axis)
    return rw.op(node.op_type, node.input(0), axis=axis)


@adapts(DOWN, 22, "AveragePool", "MaxPool")
def _last_window(rw: Converter, node: Node) -> Node:
    """Before opset 22, ceil_mode also counted a window that starts beyond the input."""
    if not given(node, "ceil_mode") or given(node, "auto_pad", "NOTSET") != "NOTSET":
        return node
    kernel = np.array(given(node, "kernel_shape"))
    strides, dilations = (np.array(given(node, name, 1)) for name in ("strides", "dilations"))
    begins, ends = np.reshape(given(node, "pads", [0] * 2 * len(kernel)), (2, -1))
    spans = (kernel - 1) * dilations + 1
    if (strides + ends <= spans).all():
        return node
    known = [rw.size_of(node.input(0), axis + 2) for axis in range(len(kernel))]
    if None in known:
        rw.notes.append(f"“{node.label}” may now have one more window, except in onnxruntime.")
        return node
    sizes = np.array(known) + begins
    last_starts = -((spans - sizes - ends) // strides) * strides
    if (last_starts < sizes).all():
        return node
    needed = np.maximum(last_starts - strides * (last_starts >= sizes) + spans - sizes, 0)
    if (needed >= kernel).any() or (given(node, "count_include_pad") and (needed > ends).any()):
        raise NotApplicable("leaves out a window in a way that came in opset 22")
    return with_attributes(node, ceil_mode=None, pads=[*begins.tolist(), *needed.tolist()])


@adapts(DOWN, 18, "Resize")
def _resize_all_axes(rw: Converter, node: Node) -> Node:
    data, roi, scales, sizes = (
        "" if slot and rw.shape_of(node.input(slot)) == (0,) else node.input(slot)
        for slot in range(4)
    )
    if not sizes:  # it applies only to those
        node = with_attributes(node, keep_aspect_ratio_policy=None)
    if not (axes := given(node, "axes")):
        return with_attributes(node, axes=None)
    rank = rw.require_rank(data)
    axes = [axis % rank for axis in axes]
    if roi and given(node, "coordinate_transformation_mode") == "tf_crop_and_resize":
        whole = rw.constant([0] * rank + [1] * rank, rw.require_dtype(roi))
        roi = _placed(rw, roi, [*axes, *(axis + rank for axis in axes)], whole, 2 * rank)
    else:
        roi = ""
    if scales:
        scales = _placed(rw, scales, axes, rw.constant([1.0] * rank), rank)
    if sizes:
        kept = [0 if axis in axes else rw.size_of(data, axis) for axis in range(rank)]
        shape = rw.op("Shape", data) if None in kept else rw.constant(kept)
        sizes = _placed(rw, sizes, axes, shape, rank)
    return with_attributes(with_inputs(node, data, roi, scales, sizes), axes=None)


def _placed(rw: Converter, values: str, positions: list[int], others: str, length: int) -> str:
    """The vector `others`, with `values` at these positions."""
    order = [length + positions.index(i) if i in positions else i for i in range(length)]
    first, second = rw.array_of(others), rw.array_of(values)
    if first is None or second is None:
        return rw.op("Gather", rw.op("Concat", others, values, axis=0), order)
    return rw.constant(np.concatenate([first, second])[order], name=values)


@adapts(DOWN, 13, "Resize")
def _resize_required_inputs(rw: Converter, node: Node) -> Node:
    roi, scales = (node.input(slot) or rw.constant([], DType.FLOAT, "empty") for slot in (1, 2))
    return with_inputs(node, node.input(0), roi, scales, node.input(3))


@adapts(DOWN, 11, "Resize")
def _resize(rw: Converter, node: Node) -> Node:
    if node.input(3):
        raise NotApplicable("has sizes, which came in opset 11")
    scales = rw.array_of(node.input(2))
    # Opset 10 rounds down along an axis that grows, and up along one that shrinks.
    roundings = (
        set() if scales is None else {"ceil" if s < 1 else "floor" for s in scales if s != 1}
    )
    rounds_alike = scales is not None and roundings <= {given(node, "nearest_mode")}
    if given(node, "coordinate_transformation_mode") != "asymmetric" or (
        given(node, "mode", "nearest") == "nearest" and not rounds_alike
    ):
        raise NotApplicable("places its samples in a way that came in opset 11")
    plain = replace(node, attributes=tuple(a for a in node.attributes if a.name == "mode"))
    return with_inputs(plain, node.input(0), node.input(2))


@adapts(DOWN, 10, "Resize")
def _resize_to_upsample(rw: Converter, node: Node) -> Node:
    if (rw.require_array(node.input(1), "scales") < 1).any():
        raise NotApplicable("shrinks, which Upsample cannot")
    return replace(node, op_type="Upsample")


@adapts(DOWN, 9, "Upsample")
def _upsample(rw: Converter, node: Node) -> Node:
    scales = Attribute.of("scales", rw.require_array(node.input(1), "scales"), Kind.FLOATS)
    return with_inputs(node, node.input(0)).with_attribute(scales)


@adapts(DOWN, 13, "QuantizeLinear", "DequantizeLinear")
def _per_axis(rw: Converter, node: Node) -> Node:
    if rw.shape_of(node.input(1)) not in ((), (1,)):
        raise NotApplicable("has a scale per axis, which came in opset 13")
    return with_attributes(node, axis=None)


@adapts(DOWN, 16, "RoiAlign")
def _roi_align(rw: Converter, node: Node) -> Node:
    if given(node, "coordinate_transformation_mode") != "output_half_pixel":
        raise NotApplicable("uses half_pixel, which came in opset 16")
    return with_attributes(node, coordinate_transformation_mode=None)


@adapts(DOWN, 20, "GridSample")
def _grid_sample(rw: Converter, node: Node) -> Node:
    if rw.require_rank(node.input(0)) != 4:
        raise NotApplicable("samples other than two axes, which came in opset 20")
    mode = given(node, "mode")
    return with_attributes(node, mode=f"bi{mode}" if mode in ("linear", "cubic") else mode)


@adapts(DOWN, 20, "DFT")
def _dft(rw: Converter, node: Node) -> Node:
    axis = rw.require_scalar(node.input(2), "axis") if node.input(2) else -2
    return with_attributes(with_inputs(node, *node.inputs[:2]), axis=axis)


@adapts(DOWN, 28, "Mod")
def _mod(rw: Converter, node: Node) -> Node:
    if not given(node, "fmod") and rw.require_dtype(node.input(0)) not in INTEGERS:
        raise NotApplicable("has fmod=0 for floats, which came in opset 28")
    return node


@adapts(DOWN, 28, "BitShift")
def _bit_shift(rw: Converter, node: Node) -> Node:
    """A shift by all the bits or more was undefined."""
    if (shifts := rw.array_of(node.input(1))) is None:
        rw.notes.append("The shifts of BitShift nodes are taken to be less than their bit width.")
    elif (shifts >= 8 * shifts.itemsize).any():
        raise NotApplicable("shifts by its bit width or more, which is defined from opset 28 on")
    return node


@adapts(DOWN, 29, "HammingWindow")
def _hamming_window(rw: Converter, node: Node) -> Node:
    if any(
        np.float32(given(node, name, 0)) != np.float32(v) for name, v in HAMMING_BEFORE_29.items()
    ):
        raise NotApplicable("has coefficients that came in opset 29")
    return with_attributes(node, alpha=None, beta=None)


@adapts(DOWN, 29, "MeanVarianceNormalization")
def _mean_variance_normalization(rw: Converter, node: Node) -> Node | str:
    if rw.require_dtype(node.input(0)) != DType.FLOAT or given(node, "axes") == ():
        raise NotApplicable("normalizes in a way that came in opset 29")
    return _positive_axes(rw, node)


@adapts(DOWN, 8, *traits.VARIADIC_ELEMENTWISE)
def _broadcasting(rw: Converter, node: Node) -> Node:
    shapes = {rw.shape_of(name) for name in node.inputs}
    if len(node.inputs) > 1 and (len(shapes) > 1 or any(s is None or None in s for s in shapes)):
        raise NotApplicable("may broadcast its inputs, which came in opset 8")
    return node


@adapts(DOWN, 15, "CastLike")
def _cast_like(rw: Converter, node: Node) -> Node:
    cast = replace(node, op_type="Cast", inputs=node.inputs[:1])
    return with_attributes(cast, to=int(rw.require_dtype(node.input(1))))


@adapts(DOWN, 17, "LayerNormalization")
def _layer_normalization(rw: Converter, node: Node) -> str:
    """In the form that runtimes recognize and fuse, which the standard's own body is not."""
    data, axis = node.input(0), given(node, "axis", -1)
    axes = list(range(axis if axis < 0 else axis - rw.require_rank(data), 0))
    dtype, stash = rw.require_dtype(data), given(node, "stash_type", DType.FLOAT)
    _, mean_name, inverse_name = (*node.outputs, "", "")[:3]
    wide = data if dtype == stash else rw.op("Cast", data, to=stash)
    (mean,) = rw.emit("ReduceMean", [wide], [mean_name] if mean_name else 1, axes=axes).outputs
    centred = rw.op("Sub", wide, mean)
    variance = rw.op("ReduceMean", rw.op("Pow", centred, rw.constant(2, stash, "two")), axes)
    epsilon = rw.constant(given(node, "epsilon", 1e-5), stash, "epsilon")
    deviation = rw.op("Sqrt", rw.op("Add", variance, epsilon))
    if inverse_name:
        rw.emit("Reciprocal", [deviation], [inverse_name])
    result = rw.op("Div", centred, deviation)
    result = result if dtype == stash else rw.op("Cast", result, to=dtype)
    result = rw.op("Mul", result, node.input(1))
    return rw.op("Add", result, node.input(2)) if node.input(2) else result
