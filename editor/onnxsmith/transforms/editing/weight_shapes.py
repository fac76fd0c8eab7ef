"""The shape and the initial values that suit a new weight, from its node and that node's input."""

import math
from dataclasses import dataclass
from typing import Literal

from onnxsmith.analysis.input_types import TypeOf, wanted_dtype
from onnxsmith.model import DType, Node, Scope, Sizes
from onnxsmith.model.dtypes import FLOATS
from onnxsmith.operators import traits
from onnxsmith.schemas.catalogue import input_names, schema_for

Fill = Literal["random", "zeros", "ones"]

# Sizes that nothing in the graph decides.
_FEWEST_CHANNELS = 8
_KERNEL = 3
_CLASSES = 10
_EMBEDDING = (1000, 64)

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_BIASES = frozenset({"B", "C", "bias", "input_mean", "mean"})


@dataclass(frozen=True)
class Suggestion:
    dtype: int
    dims: tuple[int, ...] | None  # None if they depend on a dimension that is not known
    fill: Fill


def input_label(scope: Scope, node: Node, slot: int) -> str:
    names = input_names(scope, node)
    return names[min(slot, len(names) - 1)].rstrip("…") if names else f"input_{slot}"


def constant_name(scope: Scope, node: Node, slot: int) -> str:
    """Such as `Conv_1_W`. It may be taken."""
    return f"{node.name or node.op_type}_{input_label(scope, node, slot)}"


def suggest_weight(scope: Scope, node: Node, slot: int, type_of: TypeOf) -> Suggestion:
    dtype = wanted_dtype(schema_for(scope, node), node, slot, type_of) or DType.FLOAT
    types = [type_of(name) if name else None for name in node.inputs]
    shapes = {
        index: found.shape for index, found in enumerate(types) if found and found.shape is not None
    }
    try:
        sizes = _shape(node, slot, shapes) if node.in_default_domain else None
    except (LookupError, TypeError, ZeroDivisionError):  # an unknown shape, or a malformed node
        sizes = None
    dims = tuple(size for size in sizes or () if isinstance(size, int) and size > 0)
    fill = _fill(node, input_label(scope, node, slot)) if dtype in FLOATS else "zeros"
    return Suggestion(dtype, dims if dims == sizes else None, fill)


def _fill(node: Node, label: str) -> Fill:
    if node.is_op(*traits.NORMALIZATIONS):
        return "zeros" if label in _BIASES else "ones"
    if node.is_op("Mul", "Div", "Pow"):
        return "ones"
    is_matrix = node.is_op("MatMul", "Gemm") and label == "B"
    return "zeros" if label in _BIASES and not is_matrix else "random"


def _shape(node: Node, slot: int, shapes: dict[int, Sizes]) -> Sizes | None:
    op_type = node.op_type
    if op_type in ("Conv", "ConvTranspose"):
        return _convolution(node, slot, shapes)
    if op_type == "Gemm":
        return _gemm(node, slot, shapes)
    if op_type == "MatMul" and slot == 1:
        return shapes[0][-1], shapes[0][-1]
    if op_type in ("LayerNormalization", "RMSNormalization") and slot:
        return shapes[0][node.get("axis", -1) :]
    if op_type in traits.NORMALIZATIONS and slot:
        return (shapes[0][1],)
    if op_type == "PRelu" and slot:
        return shapes[0][1], *[1] * len(shapes[0][2:])
    if op_type == "Gather" and not slot:
        return _EMBEDDING
    if op_type in _GATES:
        hidden, directions = node.get("hidden_size"), 1 + (node.get("direction") == "bidirectional")
        rows = _GATES[op_type] * hidden
        return directions, *{1: (rows, shapes[0][2]), 2: (rows, hidden), 3: (2 * rows,)}[slot]
    if op_type in traits.BROADCASTING:
        other = next((shape for index, shape in shapes.items() if index != slot), ())
        return other[-1:] if other and isinstance(other[-1], int) else ()
    return None


def _convolution(node: Node, slot: int, shapes: dict[int, Sizes]) -> Sizes | None:
    group, transposed = node.get("group", 1), node.op_type == "ConvTranspose"
    if slot == 2:
        return (shapes[1][1] * group if transposed else shapes[1][0],)
    channels, spatial = shapes[0][1], shapes[0][2:]
    if slot != 1 or not isinstance(channels, int):
        return None
    fitting = (min(size, _KERNEL) if isinstance(size, int) else _KERNEL for size in spatial)
    kernel = node.get("kernel_shape") or fitting
    bias = shapes.get(2, (None,))[0]
    filters = bias if isinstance(bias, int) else max(channels, _FEWEST_CHANNELS // group * group)
    if transposed:
        return channels, filters // group, *kernel
    return filters, channels // group, *kernel


def _gemm(node: Node, slot: int, shapes: dict[int, Sizes]) -> Sizes | None:
    transposed = node.get("transB", 0)
    if slot == 2:
        return (shapes[1][0 if transposed else 1],)
    bias = (shapes.get(2) or (1,))[-1]
    sizes = shapes[0][0 if node.get("transA", 0) else 1], _CLASSES if bias == 1 else bias
    return None if slot != 1 else sizes[::-1] if transposed else sizes


def fan_in(node: Node, dims: tuple[int, ...]) -> int:
    """How many of a weight's values are summed for one element of the node's output."""
    if len(dims) < 2:
        return 1
    if node.is_op("Conv"):
        return math.prod(dims[1:])
    if node.is_op("ConvTranspose"):
        return dims[0] * math.prod(dims[2:])
    by_rows = node.is_op("MatMul") or (node.is_op("Gemm") and not node.get("transB", 0))
    return dims[-2] if by_rows else dims[-1]
