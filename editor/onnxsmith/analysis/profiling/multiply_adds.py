"""The multiply-adds of the operators that are made of dot products. Biases are not counted."""

from collections.abc import Callable, Sequence
from math import prod

from onnxsmith.model import Node
from onnxsmith.model.graph import plain_domain

Shape = tuple[int, ...]
Shapes = Sequence[Shape | None]  # by slot


class _Call:
    def __init__(self, node: Node, inputs: Shapes, outputs: Shapes) -> None:
        self.node, self.inputs, self.outputs = node, inputs, outputs

    def __getitem__(self, slot: int) -> Shape:
        return _known(self.inputs[slot])

    @property
    def output(self) -> Shape:
        return _known(self.outputs[0])


def _known(shape: Shape | None) -> Shape:
    if shape is None:
        raise LookupError
    return shape


def _convolution(weight: int) -> Callable[[_Call], int]:
    return lambda call: prod(call.output) * prod(call[weight][1:])


def _transposed_convolution(call: _Call) -> int:
    return prod(call[0]) * prod(call[1][1:])


def _matrix_product(call: _Call) -> int:
    shared = -2 if call.node.get("transA") and len(call[0]) > 1 else -1
    return prod(call.output) * call[0][shared]


def _recurrence(call: _Call) -> int:
    steps = prod(call[0][:2])
    return steps * (prod(call[1]) + prod(call[2]))


def _einsum(call: _Call) -> int:
    """One for each combination of the indices, and each operand after the first."""
    terms = call.node.get("equation").replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str | int, int] = {}
    for slot, term in enumerate(terms):
        before, _, after = term.partition("...")
        unnamed = range(len(before) + len(after) - len(call[slot]), 0)  # aligned at their end
        labels: list[str | int] = [*before, *unnamed, *after]
        for label, size in zip(labels, call[slot], strict=True):
            sizes[label] = size if sizes.get(label, 1) == 1 else sizes[label]
    return prod(sizes.values()) * (len(terms) - 1)


def _attention(past: int) -> Callable[[_Call], int]:
    """Queries by keys, and the scores by the values."""

    def count(call: _Call) -> int:
        keys = call[1][-2] + (call[past][-2] if call.node.input(past) else 0)
        return (prod(call[0]) + prod(call.output)) * keys

    return count


def _self_attention(call: _Call) -> int:
    """onnxruntime's own, which also projects its input to queries, keys and values."""
    (batch, length, _), projected = call[0], call[1][1]
    query_width = (projected - call.output[-1]) // 2
    keys = length + (call[4][-2] if call.node.input(4) else 0)
    return prod(call[0]) * projected + batch * length * keys * (query_width + call.output[-1])


def _grouped_attention(call: _Call) -> int:
    return 2 * prod(call.output) * _known(call.outputs[1])[-2]


_STANDARD: dict[str, Callable[[_Call], int]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _convolution(1)),
    "QLinearConv": _convolution(3),
    "ConvTranspose": _transposed_convolution,
    **dict.fromkeys(("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul"), _matrix_product),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrence),
    "Einsum": _einsum,
    "Attention": _attention(past=4),
}
_MICROSOFT: dict[str, Callable[[_Call], int]] = {
    **dict.fromkeys(("FusedConv", "NhwcConv"), _convolution(1)),
    "QLinearConv": _convolution(3),
    **dict.fromkeys(("FusedGemm", "QGemm", "FusedMatMul", "MatMulNBits"), _matrix_product),
    **dict.fromkeys(
        ("MatMulBnb4", "DynamicQuantizeMatMul", "MatMulIntegerToFloat"), _matrix_product
    ),
    "DynamicQuantizeLSTM": _recurrence,
    "Attention": _self_attention,
    "MultiHeadAttention": _attention(past=6),
    "GroupQueryAttention": _grouped_attention,
}
_RULES = {"": _STANDARD, "com.microsoft": _MICROSOFT}
COUNTED = frozenset({*_STANDARD, *_MICROSOFT})  # in either domain


def multiply_adds(node: Node, inputs: Shapes, outputs: Shapes) -> int | None:
    """0 for an operator without dot products, and None if a shape that it takes is unknown."""
    rule = _RULES.get(plain_domain(node.domain), {}).get(node.op_type)
    try:
        return rule(_Call(node, inputs, outputs)) if rule else 0
    except (LookupError, ValueError, AttributeError):
        return None
