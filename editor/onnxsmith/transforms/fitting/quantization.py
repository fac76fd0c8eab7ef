"""Changing the form of a quantized model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from onnxsmith.model import Array, DType, Edit, Node, Scope, Tensor
from onnxsmith.model.text import counted
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms import Report
from onnxsmith.transforms.fitting.goal import Attempt, Goal
from onnxsmith.transforms.opsets.adapters import with_attributes
from onnxsmith.transforms.quantizing.dequantize import dequantize, is_quantized
from onnxsmith.transforms.rewriting import Rewriter, rewriters
from onnxsmith.transforms.rewriting.derived import stem, stored_like
from onnxsmith.transforms.rewriting.refusal import named

_QDQ = ("QuantizeLinear", "DequantizeLinear")
_OTHER_SIGN = {"uint8": "int8", "int8": "uint8", "uint16": "int16", "int16": "uint16"}
_DTYPES: dict[int, str] = {DType[name.upper()]: name for name in _OTHER_SIGN}


def _concerned(goal: Goal) -> Iterator[tuple[Scope, Node]]:
    """The Q and DQ nodes that are unsupported, or that make a neighbour so."""
    for scope, node, causes in goal.nodes():
        others: list[Node | None] = [node]
        if any("." in cause.subject for cause in causes):
            others += map(scope.producer, node.inputs)
            others += (each for name in node.outputs for each in scope.consumers(name))
        yield from ((scope, other) for other in others if other and other.is_op(*_QDQ))


def qdq_attempts(goal: Goal) -> Iterator[Attempt]:
    if not any(_concerned(goal)):
        return
    for source, result in _OTHER_SIGN.items():
        if goal.wants(source, result):
            yield Attempt(partial(_requantize, goal=goal, source=source))
    is_shifted = any("zero_point" in cause.subject for cause in goal.causes("value"))
    if is_shifted or any(goal.wants(source, "int8") for source in _OTHER_SIGN):
        yield Attempt(partial(_requantize, goal=goal, source=None), "approximate")


def _requantize(edit: Edit, goal: Goal, source: str | None) -> Report:
    """Shift the `source` dtype to the other signedness, or without one, make ranges symmetric."""
    changed, concerned = [], {node.id: scope.id for scope, node in _concerned(goal)}
    for rw in rewriters(edit):
        for node in rw.scope.graph.nodes if rw.scope.id in concerned.values() else ():
            if node.id in concerned and not rw.is_replaced(node):
                try:
                    with rw.at(node):
                        group = _group(rw, node)
                        new = _shifted(rw, group, source) if source else _symmetric(rw, group)
                except NotApplicable:
                    continue
                for old, each in zip(group, new, strict=True):
                    is_q = old.is_op("QuantizeLinear")  # its zero point now gives the dtype
                    rw.replace(old, with_attributes(each, output_dtype=None) if is_q else each)
                    changed.append(named(rw.scope, old))
                if group[0].is_op("QuantizeLinear"):
                    rw.scope.forget(group[0].outputs)
    form = _OTHER_SIGN[source] if source else "symmetric int8, which rounds differently"
    return Report(f"Changed {counted(len(changed), 'Q or DQ node')} to {form}", changed)


def _group(rw: Rewriter, node: Node) -> list[Node]:
    """A QuantizeLinear with all that consume its result, or the DequantizeLinear of a constant."""
    first = node if node.is_op("QuantizeLinear") else rw.producer_of(node.input(0))
    if node.is_op("DequantizeLinear") and rw.tensor_of(node.input(0)):
        return [node]
    if first and first.is_op("QuantizeLinear") and not rw.is_exposed(first.outputs[0]):
        readers = rw.consumers_of(first.outputs[0])
        if all(each.is_op("DequantizeLinear") for each in readers):
            return [first, *readers]
    raise NotApplicable("is not part of a pair")


def _parameters(rw: Rewriter, node: Node) -> tuple[Array, Array]:
    scale, zero_point = rw.array_of(node.input(1)), rw.array_of(node.input(2))
    quantized = node.outputs[0] if node.is_op("QuantizeLinear") else node.input(0)
    dtype = rw.dtype_of(quantized)
    if scale is None or (zero_point is None and node.input(2)) or dtype not in _DTYPES:
        raise NotApplicable("has parameters that are not constant integers")
    return scale, np.zeros(scale.shape, _DTYPES[dtype]) if zero_point is None else zero_point


def _shifted(rw: Rewriter, group: list[Node], source: str) -> list[Node]:
    def shift(values: Array) -> Array:
        if values.dtype != source:
            raise NotApplicable("has another dtype")
        offset = np.iinfo(_OTHER_SIGN[source]).min - np.iinfo(source).min
        return np.asarray(values.astype(np.int32) + offset, _OTHER_SIGN[source])

    new = []
    for node in group:
        x, zero_point = node.input(0), rw.constant(shift(_parameters(rw, node)[1]))
        if node.is_op("DequantizeLinear") and (tensor := rw.tensor_of(x)):
            x = rw.constant(stored_like(tensor, Tensor.of(shift(tensor.array()))), name=x)
        new.append(replace(node, inputs=(x, node.input(1), zero_point)))
    return new


def _symmetric(rw: Rewriter, group: list[Node]) -> list[Node]:
    first, (scale, zero_point) = group[0], _parameters(rw, group[0])
    is_same = all(
        np.array_equal(a, b)
        for node in group
        for a, b in zip(_parameters(rw, node), (scale, zero_point), strict=True)
    )
    if not first.is_op("QuantizeLinear") or scale.size != 1 or not is_same:
        raise NotApplicable("is not a pair with one scale")
    limits, zero = np.iinfo(zero_point.dtype), int(zero_point.item())
    low, high = ((end - zero) * float(scale.item()) for end in (limits.min, limits.max))
    x, producer = first.input(0), rw.producer_of(first.input(0))
    if low == 0 and not (producer and producer.is_op("Relu", "Sigmoid", "Softmax")):
        x = rw.op("Relu", x)  # the range stood for one
    new_scale = rw.constant(
        np.array(max(-low, high) / 127, scale.dtype), name=f"{stem(first)}/scale"
    )
    parameters = new_scale, rw.constant(np.int8(0))
    return [replace(n, inputs=(x if n is first else n.input(0), *parameters)) for n in group]


def dequantizing_attempts(goal: Goal) -> Iterator[Attempt]:
    if any(is_quantized(each.node) for each in goal.nodes()):
        yield Attempt(dequantize.function, "dequantize", prepares=True)
