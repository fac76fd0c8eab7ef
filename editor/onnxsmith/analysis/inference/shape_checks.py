"""Inputs whose sizes do not fit their node, where onnx leaves that for the runtime to find."""

import math
from collections.abc import Callable, Iterator

from onnxsmith.analysis.inference.corrections import Dims, Inputs
from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.analysis.inference.values import InferredValue
from onnxsmith.model import Node

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def shape_error(node: Node, since_version: int, inputs: Inputs, output: InferredValue) -> str:
    """The first fault of a standard node that keeps to its schema, or nothing."""
    rule = _RULES.get(node.op_type)
    return next(rule(_Given(node, since_version, inputs, output)), "") if rule else ""


class _Given:
    def __init__(
        self, node: Node, since_version: int, inputs: Inputs, output: InferredValue
    ) -> None:
        self.node, self.since_version, self.inputs = node, since_version, inputs
        self.output = output

    def fact(self, slot: int) -> InferredValue:
        return (self.inputs[slot] if slot < len(self.inputs) else None) or InferredValue()

    def dims(self, slot: int) -> Dims | None:
        return self.fact(slot).dims

    def size(self, slot: int, axis: int) -> int | None:
        dims = self.dims(slot) or ()
        size = dims[axis] if -len(dims) <= axis < len(dims) else None
        return size if isinstance(size, int) else None

    def shaped(self, slot: int, what: str, *wanted: int | None) -> Iterator[str]:
        """None stands for any size."""
        dims = self.dims(slot)
        if dims is not None and (len(dims) != len(wanted) or any(map(_differ, dims, wanted))):
            sizes = ", ".join("?" if size is None else str(size) for size in wanted)
            yield f"the {what} must have the shape [{sizes}]"

    def broadcast(self, slot: int, what: str, target: Dims | None, name: str) -> Iterator[str]:
        dims = self.dims(slot)
        if dims is not None and target is not None:
            pairs = zip(reversed(dims), reversed(target), strict=False)
            if len(dims) > len(target) or any(a != 1 and _differ(a, b) for a, b in pairs):
                yield f"the {what} cannot be broadcast to the {name}"


def _differ(a: Dim | None, b: Dim | None) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def _times(size: int | None, factor: int) -> int | None:
    return None if size is None else size * factor


def _reshape(given: _Given) -> Iterator[str]:
    before, after = given.fact(0).static_dims, given.output.static_dims
    if before is not None and after is not None and math.prod(before) != math.prod(after):
        yield f"{math.prod(before):,} elements cannot take the shape {list(after)}"


def _convolution(given: _Given) -> Iterator[str]:
    groups, kernel = given.node.get("group", 1), given.node.get("kernel_shape")
    taken, made = _times(given.size(1, 1), groups), given.size(1, 0)
    if given.node.op_type == "ConvTranspose":
        taken, made = made, taken
    if _differ(channels := given.size(0, 1), taken):
        yield f"the input has {channels} channels, but the weight takes {taken}"
    if kernel and any(map(_differ, kernel, (given.dims(1) or ())[2:])):
        yield f"the weight does not have the kernel_shape {list(kernel)}"
    if given.node.op_type != "ConvInteger":
        yield from given.shaped(2, "bias", made)


def _gemm(given: _Given) -> Iterator[str]:
    left = given.size(0, 0 if given.node.get("transA") else 1)
    right = given.size(1, 1 if given.node.get("transB") else 0)
    if _differ(left, right) and len(given.dims(0) or ()) == len(given.dims(1) or ()) == 2:
        yield f"the inner dimensions differ, {left} and {right}"
    if given.since_version >= 7:
        yield from given.broadcast(2, "bias", given.output.dims, "product")


def _channel_normalization(given: _Given) -> Iterator[str]:
    if given.node.get("spatial", 1) and len(given.dims(0) or ()) > 1:
        for slot, what in enumerate(("scale", "bias", "mean", "variance"), 1):
            yield from given.shaped(slot, what, given.size(0, 1))


def _layer_normalization(given: _Given) -> Iterator[str]:
    for slot, what in enumerate(("scale", "bias"), 1):
        yield from given.broadcast(slot, what, given.dims(0), "input")


def _prelu(given: _Given) -> Iterator[str]:
    if given.since_version >= 7:
        yield from given.broadcast(1, "slope", given.dims(0), "input")


def _recurrence(given: _Given) -> Iterator[str]:
    hidden = given.node.get("hidden_size")
    directions = 2 if given.node.get("direction") == "bidirectional" else 1
    rows = _times(hidden, _GATES[given.node.op_type])
    yield from given.shaped(1, "weight", directions, rows, given.size(0, 2))
    yield from given.shaped(2, "recurrence weight", directions, rows, hidden)
    yield from given.shaped(3, "bias", directions, _times(rows, 2))


def _gather(given: _Given) -> Iterator[str]:
    size = given.size(0, given.node.get("axis", 0))
    for index in given.fact(1).numbers or ():
        if size is not None and not -size <= index < size:
            yield f"the index {index} is outside an axis of size {size}"


def _transpose(given: _Given) -> Iterator[str]:
    order, dims = given.node.get("perm"), given.dims(0)
    if order and dims is not None and len(order) != len(dims):
        yield f"perm has {len(order)} axes, but the input has {len(dims)}"


_RULES: dict[str, Callable[[_Given], Iterator[str]]] = {
    "Reshape": _reshape,
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose"), _convolution),
    "Gemm": _gemm,
    **dict.fromkeys(("BatchNormalization", "InstanceNormalization"), _channel_normalization),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _layer_normalization),
    "PRelu": _prelu,
    **dict.fromkeys(_GATES, _recurrence),
    **dict.fromkeys(("Gather", "GatherElements"), _gather),
    "Transpose": _transpose,
}
