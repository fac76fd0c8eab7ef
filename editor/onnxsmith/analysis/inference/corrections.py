"""Corrections for operators whose shapes an inference library gets wrong or leaves out."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from onnxsmith.analysis.conformance import dilated_same_axes
from onnxsmith.analysis.inference import symbols
from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.analysis.inference.values import ANY, InferredValue, Placeholders
from onnxsmith.model import Node
from onnxsmith.operators import traits

Dims = tuple[Dim, ...]
Inputs = Sequence[InferredValue | None]

_ATTENTION_PAST, _ATTENTION_SCORES = 4, 3  # an input and an output
_CAPPED = re.compile(r"Min\((\d+), (\w+)\)")


def broadcast_dims(node: Node, inputs: Inputs, new: Placeholders, *, exact: bool) -> Dims | None:
    """The result of broadcasting, Expand or ConstantOfShape. None if its rank is not known."""
    shapes = [value.dims if value else None for value in inputs]
    if node.op_type in ("ConstantOfShape", "Expand"):
        shapes[-1] = _requested(inputs[-1], new)
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    rank = max(map(len, known), default=0)
    padded = [(1,) * (rank - len(shape)) + shape for shape in known]
    return tuple([_broadcast(set(sizes) - {1}, new, exact) for sizes in zip(*padded, strict=True)])


def _requested(shape: InferredValue | None, new: Placeholders) -> Dims | None:
    length = shape and shape.static_dims
    if shape is None or not length or len(length) != 1 or length[0] > 64:
        return None
    elements = shape.elements or (ANY,) * length[0]
    return tuple([new() if e == ANY else e if isinstance(e, str) else int(e) for e in elements])


def _broadcast(sizes: set[Dim], new: Placeholders, exact: bool) -> Dim:
    """Two symbols that meet are nearly always equal, but one of them may be 1."""
    for size in list(sizes):
        capped = _CAPPED.fullmatch(str(size))
        if capped and capped[2] in sizes and int(capped[1]) > 1:
            sizes.remove(size)
    best = min(sorted(sizes, key=str), key=symbols.preference, default=1)
    if isinstance(best, int):
        return best if sum(isinstance(size, int) for size in sizes) <= 1 else new()
    return new() if exact and len(sizes) > 1 else best


def sliced_dims(node: Node, inputs: Inputs, found: Dims | None, new: Placeholders) -> Dims | None:
    """Axes that are not sliced keep their size. A slice of a symbolic one may be clamped."""
    dims = inputs[0].dims if inputs[0] else None
    if dims is None or len(inputs) < 3 or inputs[1] is None:
        return found
    given = [*inputs, None, None]
    count = inputs[1].static_dims
    axes = given[3].numbers if given[3] else range(count[0]) if count else None
    if axes is None:
        return tuple([new() for _ in dims])
    if found is None or len(found) != len(dims) or (given[4] and given[4].numbers is None):
        found = tuple([new() for _ in dims])
    cut = {int(axis) % len(dims) for axis in axes} if dims else set()
    result = list(dims)
    for axis in cut:
        size = found[axis]
        assumed = isinstance(dims[axis], str) and isinstance(size, int) and size > 1
        result[axis] = new() if assumed else size
    return tuple(result)


def misleads_symbolic_engine(node: Node, inputs: Inputs) -> bool:
    """Whether onnx-shape-inference would answer for another node than this one."""
    if node.op_type == "Squeeze" and not node.input(1) and not node.attributes:
        return True  # it takes it that no symbolic size is 1
    if node.op_type in ("Split", "Squeeze", *traits.REDUCTIONS):
        # It takes an input whose values it does not know for one that is left out.
        return any(value is not None and value.numbers is None for value in inputs[1:2])
    if node.op_type == "Resize":
        return node.get("keep_aspect_ratio_policy") in ("not_larger", "not_smaller")
    if node.op_type in traits.POOLS and node.get("ceil_mode"):
        # It keeps a last window that starts beyond the input.
        kernel = node.get("kernel_shape")
        ends = node.get("pads", ())[len(kernel) :] or (0,) * len(kernel)
        steps = zip(kernel, node.get("strides", (1,) * len(kernel)), ends, strict=False)
        return any(stride + end > size for size, stride, end in steps)
    return node.op_type == "MelWeightMatrix"


def without_guesses(
    node: Node, inputs: Inputs, outputs: list[InferredValue], new: Placeholders
) -> list[InferredValue]:
    """onnx's rule for Attention counts a symbolic size as zero."""
    if not node.is_op("Attention") or all(
        value.static_dims is not None for value in inputs if value
    ):
        return outputs
    corrected = []
    for index, value in enumerate(outputs):
        dims = [new() if dim == 0 else dim for dim in value.dims or ()]
        if dims and index == _ATTENTION_SCORES and node.input(_ATTENTION_PAST):
            dims[-1] = new()
        corrected.append(InferredValue(value.dtype, tuple(dims)) if dims else value)
    return corrected


def disputed_axes(node: Node, inputs: Inputs, found: Dims, *, exact: bool) -> Iterator[int]:
    """The output axes on whose size onnxruntime and onnx disagree."""
    dims = inputs[0].dims if inputs and inputs[0] else None
    if dims is None or len(dims) != len(found):
        return
    if node.op_type in traits.POOLS:
        # Problems warns of the dilated ones, so the standard's size can be shown.
        yield from dilated_same_axes(node) if exact else ()
        yield from _overhanging_axes(node, dims, found) if node.get("ceil_mode") else ()
    elif node.op_type in ("Resize", "Upsample"):
        given = inputs[min(len(inputs), 3) - 1] if len(inputs) > 1 else None
        scales = given.numbers if given else node.get("scales")
        for axis, scale in zip(node.get("axes", range(len(dims))), scales or (), strict=False):
            size = dims[axis] if -len(dims) <= axis < len(dims) else None
            # onnxruntime multiplies in float32, where 10 times 0.7 is 7 and not just below it.
            if isinstance(size, int) and np.floor(np.float32(size) * scale) != found[axis]:
                yield axis % len(dims)


def _overhanging_axes(node: Node, dims: Dims, found: Dims) -> Iterator[int]:
    """Before opset 22, onnx counts a last window that starts beyond the input."""
    strides, pads = (node.get(name) or () for name in ("strides", "pads"))
    for at, (size, windows) in enumerate(zip(dims[2:], found[2:], strict=True)):
        stride, start = strides[at] if at < len(strides) else 1, pads[at] if at < len(pads) else 0
        last_start = (windows - 1) * stride - start if isinstance(windows, int) else -1
        if isinstance(size, int) and last_start >= size:
            yield at + 2


def ml_dims(node: Node, first: Dims, output: int, new: Placeholders) -> Dims | None:
    """For the classical models of ai.onnx.ml, of which onnx often gives only the dtype."""
    if node.op_type in ("Binarizer", "Imputer", "Normalizer", "Scaler"):
        return first
    if len(first) != 2 or not node.op_type.endswith(("Classifier", "Regressor")):
        return None
    is_label = node.op_type.endswith("Classifier") and output == 0
    return first[:1] if is_label else (first[0], new())


def extracted_dims(inputs: Inputs, new: Placeholders) -> Dims | None:
    """ArrayFeatureExtractor makes a row of a vector, where both engines keep the rank."""
    data, indices = (value.dims if value else None for value in inputs)
    if not data:
        return None
    sizes = [new()] if indices is None else [size for size in indices if size != 1]
    numbers = [size for size in sizes if isinstance(size, int)]
    count = math.prod(numbers) if numbers == sizes else sizes[0] if len(sizes) == 1 else new()
    return (*(data[:-1] or (1,)), count)
