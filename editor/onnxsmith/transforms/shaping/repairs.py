"""Rewrites the operands that fix the batch size. A constant is copied, since others may use it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

from onnxsmith.model import Attribute, DType, Edit, Model, Node
from onnxsmith.operators import NotApplicable, input_slot
from onnxsmith.transforms.rewriting.refusal import named
from onnxsmith.transforms.rewriting.rewriter import Rewriter, rewrite, rewriters
from onnxsmith.transforms.shaping.propagation import BatchFlow
from onnxsmith.transforms.shaping.tracker import Repeat, SetElement

Batch = Callable[[], str]  # emits the batch size as a vector of one element


def with_operand(rw: Rewriter, node: Node, name: str, value: str | list[int]) -> Node:
    """The node with another operand, as an input or, in older opsets, an attribute."""
    slot = input_slot(node, name, rw.opset)
    if slot is None:
        return node.with_attribute(Attribute.of(name, value))
    inputs = [*node.inputs, *[""] * (slot + 1 - len(node.inputs))]
    if not isinstance(value, str):
        value = rw.constant(value, rw.dtype_of(inputs[slot]) or DType.INT64)
    inputs[slot] = value
    return replace(node, inputs=tuple(inputs))


def vector(rw: Rewriter, items: list[int | str]) -> str | list[int]:
    """From numbers and the names of vectors. Numbers alone stay a list."""
    parts: list[str | list[int]] = []
    for item in items:
        if isinstance(item, int) and parts and isinstance(parts[-1], list):
            parts[-1].append(item)
        else:
            parts.append(item if isinstance(item, str) else [item])
    return parts[0] if len(parts) == 1 else rw.op("Concat", *parts, axis=0)


def with_squeeze_axes(model: Model, axes: Mapping[int, list[int]]) -> Model:
    edit = Edit(model)
    for rw, node in rewrite(edit, "Squeeze"):
        if axes.get(node.id):
            rw.replace(node, with_operand(rw, node, "axes", axes[node.id]))
        elif node.id in axes:
            rw.replace(
                node, replace(node, op_type="Identity", inputs=node.inputs[:1], attributes=())
            )
    return edit.finish()


def repair(edit: Edit, flow: BatchFlow, size: int | str) -> list[tuple[str, str]]:
    """Returns the nodes that could not be repaired, each with the reason."""
    blocked = list(flow.blocked.values())
    for rw in rewriters(edit, flow.types):
        batch = cache(lambda rw=rw: _batch_size(rw, flow))
        for old in [node for node in rw.scope.graph.nodes if node.id in flow.repairs]:
            try:
                with rw.at(old):
                    node = old
                    for each in flow.repairs[old.id]:
                        if isinstance(each, Repeat):
                            node = _repeated(rw, node, each, flow.old, size, batch)
                        else:
                            node = _with_element(rw, node, each, size, batch)
                    rw.replace(old, node)
            except NotApplicable as error:
                batch.cache_clear()
                blocked.append((named(rw.scope, old), error.reason))
    return blocked


def _batch_size(rw: Rewriter, flow: BatchFlow) -> str:
    top = list(rw.scope.outward())[-1]
    if top.id not in flow.sources:
        raise NotApplicable("needs the batch size, which its function is not given")
    name, axis = flow.sources[top.id]
    return rw.op("Gather", rw.op("Shape", name), [axis])


def _with_element(
    rw: Rewriter, node: Node, change: SetElement, size: int | str, batch: Batch
) -> Node:
    element: int | str
    if change.factor and isinstance(size, int):
        element = change.factor * size
    elif change.value is not None:
        element = change.value
    else:
        element = batch() if change.factor == 1 else rw.op("Mul", batch(), [change.factor])
    slot = input_slot(node, change.operand, rw.opset)
    if slot is None or rw.tensor_of(node.input(slot)) is not None:
        stored = rw.operand(node, change.operand)
        items = [] if stored is None else stored.reshape(-1).tolist()
        items[change.index] = element
        return with_operand(rw, node, change.operand, vector(rw, items))
    order = [change.length if each == change.index else each for each in range(change.length)]
    joined = rw.op("Concat", node.input(slot), vector(rw, [element]), axis=0)
    return with_operand(rw, node, change.operand, rw.op("Gather", joined, order))


def _repeated(
    rw: Rewriter, node: Node, repeat: Repeat, old: int, size: int | str, batch: Batch
) -> Node:
    inputs = list(node.inputs)
    value = inputs[repeat.slot]
    if old > 1:
        value = rw.op("Gather", value, list(range(repeat.rows)), axis=repeat.axis)
    if size != 1 and not (repeat.broadcasts and repeat.rows == 1):
        times: list[int | str] = [1] * repeat.rank
        times[repeat.axis] = size if isinstance(size, int) else batch()
        operator = "Expand" if repeat.rows == 1 and rw.opset >= 8 else "Tile"
        value = rw.op(operator, value, vector(rw, times))
    inputs[repeat.slot] = value
    return replace(node, inputs=tuple(inputs))
