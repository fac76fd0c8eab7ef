"""Fuses a node with the one before it, where nothing else reads the value between them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from onnxsmith.model import Array, Attribute, DType, GraphEdit, Node, Tensor
from onnxsmith.progress import checkpoint
from onnxsmith.transforms.rewriting.batch import Batch, stem, stored_like
from onnxsmith.transforms.simplifying.context import Context

_FLOATS = (DType.FLOAT, DType.DOUBLE, DType.FLOAT16)
_RESHAPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


class _Site(Batch):
    def __init__(self, context: Context, scope: GraphEdit) -> None:
        super().__init__(scope)
        self.context = context

    def weight(self, name: str) -> Tensor | None:
        tensor = self.context.constant(self.scope, name)
        return tensor if tensor and tensor.dtype in _FLOATS else None

    def rank(self, name: str) -> int | None:
        return self.context.facts.rank(self.scope, name)

    def derived(self, like: Tensor, values: Array, hint: str) -> str:
        name = self.scope.edit.unique_name(hint)
        tensor = Tensor.of(values, dtype=like.dtype)
        self.store(
            name,
            stored_like(like, replace(tensor, doc_string=like.doc_string, metadata=like.metadata)),
        )
        return name


# Takes the first node, the second, and the second's slot that joins them. Gives the fused node.
Rule = Callable[[_Site, Node, Node, int], Node | None]


def fuse_pairs(context: Context, scope: GraphEdit) -> int:
    site, between = _Site(context, scope), []
    for second in scope.graph.nodes:
        for slot, name in enumerate(second.inputs[:2] if second.op_type in _SECONDS else ()):
            first = scope.producer(name)
            rule = first and _RULES.get((first.op_type, second.op_type))
            if not (first and rule and _may_fuse(site, first, second, name)):
                continue
            checkpoint()
            if fused := rule(site, first, second, slot):
                other = second if fused.id == first.id else first
                keys = {entry.key for entry in fused.metadata}
                fused = replace(
                    fused,
                    outputs=second.outputs[:1],
                    doc_string=fused.doc_string or other.doc_string,
                    metadata=fused.metadata + tuple(e for e in other.metadata if e.key not in keys),
                )
                site.put(first)
                site.put(second, fused)
                between.append(name)
    site.commit()
    scope.forget(between)
    return len(between)


def _may_fuse(site: _Site, first: Node, second: Node, name: str) -> bool:
    scope, context = site.scope, site.context
    return (
        first.id != second.id
        and not {first.id, second.id} & site.replacements.keys()
        and context.is_plain(scope, first)
        and context.is_plain(scope, second)
        and not any(first.outputs[1:] + second.outputs[1:])
        and all(reader.id == second.id for reader in scope.consumers(name))
        and second.inputs.count(name) == 1
        and not (scope.output(name) or name in context.bound)
        and (scope.opset() or 0) >= 7
    )


def _into_weights(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    """A scale and a shift per channel go into the weights and the bias."""
    weight, bias = site.weight(first.input(1)), site.weight(first.input(2))
    if weight is None or len(weight.dims) < 2 or (first.input(2) and bias is None):
        return None
    if first.op_type == "Gemm":
        axis = 0 if first.get("transB") else 1
    else:
        axis = int(first.op_type == "ConvTranspose")
    if axis and first.get("group", 1) != 1:
        return None
    channels, rank = weight.dims[axis], len(weight.dims)
    affine = _affine(site, second, slot, channels, rank)
    if affine is None or (bias and bias.dims not in ((), (1,), (channels,), (1, channels))):
        return None
    scale, shift = affine
    scales = second.op_type != "Add"
    if scales and len(site.scope.consumers(first.input(1))) > 1:
        return None  # it would take a second copy of the weight
    offset = bias.flat().astype(np.float64) * first.get("beta", 1.0) if bias else 0.0
    results = [(offset * scale + shift) * np.ones(channels)]
    if scales:
        results.append(
            weight.array() * scale.reshape([-1 if a == axis else 1 for a in range(rank)])
        )
    limit = np.finfo(weight.flat(0, 1).dtype).max
    if not all((np.abs(each) <= limit).all() for each in results):
        return None
    inputs = (
        first.input(0),
        site.derived(weight, results[1], f"{first.input(1)}_fused") if scales else first.input(1),
        site.derived(bias or weight, results[0], f"{stem(first)}/bias"),
    )
    return replace(first, inputs=inputs).without_attribute("beta")


def _affine(
    site: _Site, node: Node, slot: int, channels: int, rank: int
) -> tuple[Array, Array] | None:
    if node.op_type == "BatchNormalization":
        parts = [site.weight(name) for name in node.inputs[1:]]
        arrays = [t.array().astype(np.float64) for t in parts if t and t.dims == (channels,)]
        if slot or len(arrays) != 4 or node.get("training_mode"):
            return None
        gain, shift, mean, variance = arrays
        with np.errstate(all="ignore"):
            scale = gain / np.sqrt(variance + node.get("epsilon", 1e-5))
            return scale, shift - mean * scale
    operand = site.weight(node.input(1 - slot))
    if operand is None or len(operand.dims) > rank:
        return None
    dims = (1,) * (rank - len(operand.dims)) + operand.dims
    if operand.size != dims[1] or dims[1] not in (1, channels):
        return None
    values = operand.flat().astype(np.float64)
    return (np.ones(1), values) if node.op_type == "Add" else (values, np.zeros(1))


def _gemm(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    weight, bias = site.weight(first.input(1)), site.weight(second.input(1 - slot))
    if not (weight and bias and len(weight.dims) == 2 == site.rank(first.input(0))):
        return None
    if bias.dims not in (weight.dims[1:], (1, weight.dims[1])):
        return None
    return replace(first, op_type="Gemm", inputs=(*first.inputs, second.input(1 - slot)))


def _transposes(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    inner, outer = first.get("perm"), second.get("perm")
    if not (inner and outer and sorted(inner) == sorted(outer) == list(range(len(inner)))):
        return None
    order = Attribute.of("perm", [inner[axis] for axis in outer])
    return replace(second, inputs=first.inputs).with_attribute(order)


def _transposed_operand(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    if first.get("perm", (1, 0)) != (1, 0):
        return None
    flag, inputs = ("transA", "transB")[slot], list(second.inputs)
    inputs[slot] = first.input(0)
    flipped = Attribute.of(flag, int(not second.get(flag)))
    return replace(second, inputs=tuple(inputs)).with_attribute(flipped)


def _reshapes(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    """A target with a 0 refers to the shape in between, so it needs both nodes."""
    target = site.context.small(site.scope, second.input(1))
    if slot or target is None or not target.all():
        return None
    return replace(second, inputs=(first.input(0), second.input(1)))


def _padding(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    small = site.context.small
    pads = small(site.scope, first.input(1)) if first.input(1) else first.get("pads")
    value = small(site.scope, first.input(2)) if first.input(2) else first.get("value", 0)
    if slot or pads is None or value is None or np.any(value) or first.input(3):
        return None
    if first.get("mode", "constant") != "constant" or second.get("auto_pad", "NOTSET") != "NOTSET":
        return None
    sides = np.reshape(pads, (2, -1)) if len(pads) % 2 == 0 else None
    if sides is None or sides[:, :2].any() or (sides < 0).any():
        return None
    extra = sides[:, 2:].reshape(-1)
    own = second.get("pads", [0] * len(extra))
    if len(own) != len(extra):
        return None
    total = Attribute.of("pads", (extra + own).tolist())
    return replace(second, inputs=(first.input(0), *second.inputs[1:])).with_attribute(total)


def _repeated(site: _Site, first: Node, second: Node, slot: int) -> Node | None:
    return first


_RULES: dict[tuple[str, str], Rule] = {
    **{
        (first, second): _into_weights
        for first in ("Conv", "ConvTranspose", "Gemm")
        for second in ("BatchNormalization", "Mul", "Add")
    },
    **{(first, "Reshape"): _reshapes for first in _RESHAPING},
    ("MatMul", "Add"): _gemm,
    ("Transpose", "Transpose"): _transposes,
    ("Transpose", "Gemm"): _transposed_operand,
    ("Pad", "Conv"): _padding,
    ("Relu", "Relu"): _repeated,
}
_SECONDS = {second for _, second in _RULES}
