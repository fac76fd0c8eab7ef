"""Emitting operators. What can be worked out now is worked out, and nothing is emitted twice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from onnxsmith.builder import folding, inference
from onnxsmith.builder.shortcuts import shortcut
from onnxsmith.builder.values import Block, Operand, Step, Value, literal
from onnxsmith.matching import Matchable
from onnxsmith.model import Array, DType, Size, Sizes, Tensor, dtype_of, numpy_dtype
from onnxsmith.operators import traits
from onnxsmith.operators.emitting import at_opset, decomposed, literal_dtypes

_SHARED_ELEMENTS = 64  # equal constants up to this size are stored once


class Builder(Matchable[Value, Step]):
    """Collects steps. The functions in `finish` turn those that matter into records."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.label = ""  # the names of new nodes begin with this
        self.main = Block()
        self.outer_values: dict[str, Value] = {}
        self._open = [self.main]
        self._constants: dict[object, Value] = {}

    def tensor_of(self, value: Value) -> Tensor | None:
        return value.tensor

    def array_of(self, value: Value) -> Array | None:
        return value.array

    def dtype_of(self, value: Value) -> int:
        return value.dtype

    def shape_of(self, value: Value) -> Sizes | None:
        return value.shape

    def producer_of(self, value: Value) -> Step | None:
        return value.step

    def consumers_of(self, value: Value) -> Sequence[Step]:
        return [step for block in self._open for step in block.steps if value in step.inputs]

    def inputs_of(self, node: Step) -> Sequence[Value | None]:
        return node.inputs

    def attributes_of(self, node: Step) -> Mapping[str, Any]:
        return node.attributes

    def input(self, name: str, dtype: int, shape: Iterable[Size] | None = None) -> Value:
        """Add an input to the open block. In the main one it keeps its name exactly."""
        value = Value(self, dtype, shape, name)
        self._open[-1].inputs.append(value)
        return value

    def outer(
        self,
        name: str,
        dtype: int = DType.UNDEFINED,
        shape: Iterable[Size] | None = None,
        tensor: Tensor | None = None,
    ) -> Value:
        """A value that the graph we add to has already. Give `tensor` if it is a constant."""
        if name not in self.outer_values:
            if tensor is not None:
                dtype, shape = tensor.dtype, tensor.dims
            self.outer_values[name] = Value(self, dtype, shape, name)
            self.outer_values[name].tensor = tensor
        return self.outer_values[name]

    def output(self, value: Value, name: str = "") -> None:
        """Add an output to the open block."""
        self._open[-1].outputs.append((value, name))

    @contextmanager
    def subgraph(self, name: str) -> Iterator[Block]:
        """Steps, inputs and outputs go to a new block, which can then be passed as an attribute."""
        self._open.append(Block(name))
        try:
            yield self._open[-1]
        finally:
            self._open.pop()

    def constant(self, data: Any, dtype: int | None = None, name: str = "") -> Value:
        """From a `Tensor`, which is not read, an array, or Python numbers (int64 or float32)."""
        if isinstance(data, Tensor):
            value = Value(self, data.dtype, data.dims, name or data.name)
            value.tensor = data
            return value
        array = literal(data, dtype)
        if name or array.size > _SHARED_ELEMENTS:
            return self.constant(Tensor.of(array, name))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = self.constant(
                Tensor("", dtype_of(array.dtype), array.shape, key[2])
            )
        return self._constants[key]

    def op(self, op_type: str, /, *inputs: Operand, **attributes: Any) -> Value:
        """Emit a standard operator and return its first result.

        Python numbers take the dtype of the inputs that they must match, and are int64 or
        float32 elsewhere. None leaves an input or an attribute out. The result may be a value that
        was there before.
        """
        return self.ops(op_type, 1, *inputs, **attributes)[0]

    def ops(self, op_type: str, count: int, /, *inputs: Operand, **attributes: Any) -> list[Value]:
        """The same as `op`, with `count` results."""
        step = self._step(op_type, count, inputs, attributes)
        key = None
        if op_type not in traits.RANDOM and op_type != "Dropout":
            settings = tuple((name, _hashable(each)) for name, each in step.attributes.items())
            key = op_type, count, tuple(step.inputs), settings
            for block in self._open:
                if known := block.known.get(key):
                    return list(known.outputs)
        inference.infer(step)
        if simpler := self._simplified(step):
            return simpler
        step.lowered = at_opset(self, op_type, step.inputs, step.attributes, count)
        self._open[-1].steps.append(step)
        if key:
            self._open[-1].known[key] = step
        return list(step.outputs)

    def raw(
        self, op_type: str, count: int, /, *inputs: Operand, domain: str = "", **attributes: Any
    ) -> Step:
        """Emit a node of any domain just as given. The caller describes its outputs."""
        step = self._step(op_type, count, inputs, attributes)
        step.domain = domain
        self._open[-1].steps.append(step)
        return step

    def _step(
        self, op_type: str, count: int, inputs: Sequence[Operand], attributes: dict[str, Any]
    ) -> Step:
        dtypes = literal_dtypes(self, op_type, inputs, Value)
        values = [
            x if x is None or isinstance(x, Value) else self.constant(x, dtype)
            for x, dtype in zip(inputs, dtypes, strict=True)
        ]
        while values and values[-1] is None:
            values.pop()
        given = {name: value for name, value in attributes.items() if value is not None}
        step = Step(op_type, values, given, label=self.label)
        for _ in range(count):
            step.outputs.append(Value(self, DType.UNDEFINED))
            step.outputs[-1].step = step
        return step

    def _simplified(self, step: Step) -> list[Value] | None:
        if simpler := shortcut(self, step):
            return [simpler]
        if arrays := folding.folded(step):
            name = next((value.name for value in step.inputs if value and value.name), "")
            return [self.constant(array, name=name) for array in arrays]
        result = step.outputs[0]
        result.items = items = folding.followed_items(step)
        if items is not None and all(isinstance(item, int) for item in items):
            return [self.constant(np.reshape(np.array(items), (-1,) * result.rank), result.dtype)]
        older = decomposed(self, step.op_type, step.inputs, step.attributes)
        return [older] if older else None

    # Short forms of what most graphs need.

    def cast(self, x: Value, dtype: int) -> Value:
        return x if x.dtype == dtype else self.op("Cast", x, to=int(dtype))

    def shape(self, x: Value, start: int = 0, end: int | None = None) -> Value:
        """The sizes of a range of axes, as a list."""
        if (known := x.static_shape) is not None and not x.is_sequence:
            return self.constant(known[start:end], DType.INT64)
        return self.op("Shape", x, start=start or None, end=end)

    def size(self, x: Value, axis: int) -> Value:
        """The size of one axis, as a scalar."""
        return self.op("Gather", self.shape(x), axis)

    def sizes(self, *parts: Value | int | Sequence[int]) -> Value:
        """An int64 list, joined from numbers, scalars and lists."""
        pieces: list[Value | list[int]] = []
        for part in parts:
            if isinstance(part, Value) and part.ints is None:
                whole = self.cast(part, DType.INT64)
                pieces.append(self.unsqueeze(whole, [0]) if part.shape == () else whole)
                continue
            numbers = (part.ints or []) if isinstance(part, Value) else np.ravel(part).tolist()
            if pieces and isinstance(pieces[-1], list):
                pieces[-1] += numbers
            elif numbers:
                pieces.append(numbers)
        if len(pieces) > 1:
            return self.op("Concat", *pieces, axis=0)
        only = pieces[0] if pieces else []
        return only if isinstance(only, Value) else self.constant(only)

    def reshape(self, x: Value, *parts: Value | int | Sequence[int]) -> Value:
        """The parts are those of `sizes`. As in ONNX, 0 copies a size."""
        return self.op("Reshape", x, self.sizes(*parts))

    def scalar(self, x: Value) -> Value:
        """The only element, at rank 0."""
        return self.op("Reshape", x, [])

    def squeeze(self, x: Value, axes: Iterable[int]) -> Value:
        return self.op("Squeeze", x, listed) if (listed := list(axes)) else x

    def unsqueeze(self, x: Value, axes: Iterable[int]) -> Value:
        return self.op("Unsqueeze", x, listed) if (listed := list(axes)) else x

    def transpose(self, x: Value, order: Iterable[int]) -> Value:
        return self.op("Transpose", x, perm=listed) if (listed := list(order)) else x

    def slice(
        self, x: Value, axis: int, start: Value | int, end: Value | int = 2**63 - 1, step: int = 1
    ) -> Value:
        steps = None if step == 1 else [step]
        return self.op("Slice", x, self.sizes(start), self.sizes(end), [axis], steps)

    def full(self, shape: Operand, fill: float, dtype: int) -> Value:
        return self.op("ConstantOfShape", shape, value=np.array([fill]).astype(numpy_dtype(dtype)))

    def branch(self, condition: Value, then: Block, otherwise: Block) -> list[Value]:
        """Emit If. A result is known as far as both branches agree."""
        step = self.raw("If", len(then.outputs), condition, then_branch=then, else_branch=otherwise)
        for result, (a, _), (b, _) in zip(
            step.outputs, then.outputs, otherwise.outputs, strict=True
        ):
            result.dtype, result.is_sequence = a.dtype, a.is_sequence
            if a.shape is not None and b.shape is not None and a.rank == b.rank:
                result.refine(p if p == q else None for p, q in zip(a.shape, b.shape, strict=True))
        return step.outputs

    def loop(
        self, trips: Operand, condition: Operand, start: Sequence[Value], body: Block
    ) -> list[Value]:
        """Emit Loop. The body's inputs are the trip number, the condition and the variables."""
        step = self.raw("Loop", len(body.outputs) - 1, trips, condition, *start, body=body)
        for at, (result, (last, _)) in enumerate(zip(step.outputs, body.outputs[1:], strict=True)):
            result.dtype, result.is_sequence = last.dtype, last.is_sequence
            is_variable = at < len(start)  # the others are stacked, one row for each trip
            stacked = None if last.shape is None else (None, *last.shape)
            shape = body.inputs[at + 2].shape if is_variable else stacked
            if shape is not None:
                result.refine(size if isinstance(size, int) else None for size in shape)
        return step.outputs


def _hashable(attribute: object) -> object:
    if isinstance(attribute, np.ndarray):
        return attribute.dtype, attribute.shape, attribute.tobytes()
    return id(attribute) if isinstance(attribute, Block | Tensor) else repr(attribute)
