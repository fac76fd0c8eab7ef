"""What noise each random operator needs, and what it makes of it."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import filled
from onnxsmith.errors import Error
from onnxsmith.formats.onnx.wire import signed
from onnxsmith.model import DType, GraphEdit, Node, Tensor, Type, dtype_name, numpy_dtype
from onnxsmith.model.dtypes import INTEGERS, bit_width
from onnxsmith.operators import traits
from onnxsmith.transforms.random_ops.call_tree import ATTRIBUTED, is_backed
from onnxsmith.transforms.random_ops.noise import Noise, Seeds, unit_noise, working_dtype
from onnxsmith.transforms.random_ops.philox import FRACTION_BITS

_DRAWABLE = {*FRACTION_BITS, *(each for each in INTEGERS if bit_width(each) >= 8)}


@dataclass(frozen=True)
class Draw:
    noise: Noise
    results: Callable[[Value], list[Value]]  # the node's outputs, given the noise
    means: Callable[[], list[Value]]  # the node's outputs without any noise


@dataclass(frozen=True)
class RandomNode:
    """The node that is being replaced. A faulty input or attribute is an `Error`."""

    b: Builder
    scope: GraphEdit
    node: Node
    type_of: Callable[[str], Type | None]
    fixes_shapes: bool  # whether a size that is known now may be relied on

    def input(self, slot: int, *, needs_dtype: bool = True) -> Value:
        name = self.node.input(slot)
        if not name:
            raise Error(f"It lacks its input {slot}.")
        if (tensor := self.scope.constant(name)) and not tensor.fault():
            return self.b.outer(name, tensor=tensor)
        found = self.type_of(name) if needs_dtype or self.fixes_shapes else None
        if needs_dtype and not (found and found.dtype):
            raise Error(f"The element type of its input “{name}” is not known. Declare it.")
        shape = found.shape if found and self.fixes_shapes else None
        shape = shape and tuple(None if isinstance(n, int) and n < 0 else n for n in shape)
        return self.b.outer(name, found.dtype if found else DType.UNDEFINED, shape)

    def number(self, name: str, default: float | None) -> Any:
        """From an int, a float or a tensor with one element."""
        value = self.node.get(name, default)
        if isinstance(value, Tensor) and value.size == 1:
            value = value.flat()[0]
            value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, int | float):
            fault = "must be a single number" if self.node.attribute(name) else "is missing"
            raise Error(f"The attribute “{name}” {fault}.")
        return value

    def whole(self, name: str, default: int | None) -> int:
        value = self.number(name, default)
        if not isinstance(value, int):
            raise Error(f"The attribute “{name}” must be a whole number, not {value}.")
        return value

    def dtype(self, name: str, default: int | None) -> int:
        code = self.whole(name, default)
        if code not in _DRAWABLE:
            raise Error(f"Its {name} is {dtype_name(code)}, in which no numbers can be drawn.")
        return code

    def scalar(self, name: str, default: float, dtype: int) -> Value:
        value = self.number(name, default)
        try:
            with np.errstate(over="ignore"):
                array = np.array(int(value) if dtype in INTEGERS else value, numpy_dtype(dtype))
        except (OverflowError, ValueError):
            array = np.array(math.nan)
        if not np.isfinite(array):
            raise Error(f"Its {name}, {value}, does not fit in {dtype_name(dtype)}.")
        return self.b.constant(array)

    def listed_shape(self, advice: str = "") -> Value:
        sizes = self.node.get("shape")
        if sizes is None:
            raise Error(f"It has no shape: the attribute “shape” is missing{advice}.")
        if isinstance(sizes, Tensor):
            sizes = sizes.flat().tolist()
        if not isinstance(sizes, tuple | list) or not all(isinstance(n, int) for n in sizes):
            raise Error("The attribute “shape” must be a list of whole numbers.")
        return self.b.constant(sizes, DType.INT64)

    def shape_input(self) -> Value:
        given = self.input(0, needs_dtype=False)
        if given.ints is not None:
            return self.b.constant(given.ints, DType.INT64)
        return self.b.cast(self.b.reshape(given, -1), DType.INT64)

    @cached_property
    def seeds(self) -> Seeds | None:
        """Its own. A float becomes its bit pattern, as in OpenVINO, where two zeros mean none."""
        if self.node.op_type == ATTRIBUTED or is_backed(self.node):
            first, second = (signed(self.whole(n, 0) % 2**64) for n in ("global_seed", "op_seed"))
            return (first, second) if first or second else None
        seed = self.number("seed", 0)
        bits = seed if isinstance(seed, int) else struct.unpack("<I", struct.pack("<f", seed))[0]
        return (0, bits) if bits else None


def describe(op: RandomNode) -> Draw:
    kind = "backed" if is_backed(op.node) else op.node.op_type
    draw = _DESCRIBERS[kind](op.b, op)
    sizes, (low, high) = (
        draw.noise.shape.ints,
        (each.ints if draw.noise.dtype in INTEGERS else None for each in draw.noise.parameters),
    )
    if sizes and min(sizes) < 0:
        raise Error(f"Its shape {sizes} has a negative size.")
    if low and high and low >= high:
        raise Error(f"There is no whole number from {low[0]} up to but not including {high[0]}.")
    return draw


def _plain(b: Builder, noise: Noise) -> Draw:
    """The noise is itself the result."""

    def means() -> list[Value]:
        first, second = noise.parameters
        if noise.dtype in INTEGERS and first.ints and second.ints:
            mean = b.constant((first.ints[0] + second.ints[0] - 1) // 2, noise.dtype)
        elif noise.is_normal:
            mean = b.cast(first, noise.dtype)
        else:
            mean = b.cast(
                (b.cast(first, DType.DOUBLE) + b.cast(second, DType.DOUBLE)) / 2, noise.dtype
            )
        return [filled(b, noise.shape, mean)]

    return Draw(noise, lambda values: [values], means)


def _standard(b: Builder, op: RandomNode) -> Draw:
    node, usual = op.node, int(DType.FLOAT)
    if node.op_type.endswith("Like"):
        like = op.input(0, needs_dtype=node.attribute("dtype") is None)
        shape, usual = b.shape(like), like.dtype
    else:
        shape = op.listed_shape()
    dtype = op.dtype("dtype", usual)
    if "Normal" in node.op_type:
        work = working_dtype(dtype)
        parameters = op.scalar("mean", 0, work), op.scalar("scale", 1, work)
        return _plain(b, Noise(dtype, shape, parameters, is_normal=True))
    return _plain(b, Noise(dtype, shape, (op.scalar("low", 0, dtype), op.scalar("high", 1, dtype))))


def _attributed(b: Builder, op: RandomNode) -> Draw:
    dtype = op.dtype("output_type", None)
    shape = (
        op.shape_input() if op.node.input(0) else op.listed_shape(", and input 0 is not connected")
    )
    bounds = op.scalar("min_val", 0, dtype), op.scalar("max_val", 1, dtype)
    return _plain(b, Noise(dtype, shape, bounds))


def _backed(b: Builder, op: RandomNode) -> Draw:
    dtype = op.dtype("output_type", None)
    low, high = (b.cast(b.scalar(op.input(slot, needs_dtype=False)), dtype) for slot in (1, 2))
    return _plain(b, Noise(dtype, op.shape_input(), (low, high)))


def _bernoulli(b: Builder, op: RandomNode) -> Draw:
    given = op.input(0)
    noise, dtype = unit_noise(b, b.shape(given), given.dtype), op.whole("dtype", given.dtype)
    chance = b.cast(given, noise.dtype)
    # onnxruntime, like onnx's function body, compares the other way round, and so draws 1 − p.
    return Draw(
        noise,
        lambda unit: [b.cast(unit < chance, dtype)],
        lambda: [b.cast(given if dtype in FRACTION_BITS else chance > 0.5, dtype)],
    )


def _multinomial(b: Builder, op: RandomNode) -> Draw:
    logits, dtype = op.input(0, needs_dtype=False), op.dtype("dtype", DType.INT32)
    if logits.shape is not None and logits.rank != 2:
        raise Error(f"Its input has rank {logits.rank}, and must be [batch, classes].")
    logits.refine([None, None])
    if (samples := op.whole("sample_size", 1)) < 1:
        raise Error(f"Its sample_size is {samples}, and must be at least 1.")
    shape = b.sizes(b.shape(logits, 0, 1), samples)

    def results(unit: Value) -> list[Value]:
        """The class is the number of running totals that a draw has reached."""
        totals = b.op("CumSum", b.op("Softmax", b.cast(logits, DType.DOUBLE), axis=1), 1)
        points = b.cast(unit, DType.DOUBLE) * b.slice(totals, 1, -1)
        reached = ~(b.unsqueeze(points, [2]) < b.unsqueeze(b.slice(totals, 1, 0, -1), [1]))
        return [b.cast(b.op("ReduceSum", b.cast(reached, DType.INT32), [2], keepdims=0), dtype)]

    def likeliest() -> list[Value]:
        best = b.op("ArgMax", b.cast(logits, DType.FLOAT), axis=1)
        return [b.op("Expand", b.cast(best, dtype), shape)]

    return Draw(unit_noise(b, shape), results, likeliest)


def _dropout(b: Builder, op: RandomNode) -> Draw:
    x = op.input(0)
    work = working_dtype(x.dtype)
    ratio = (
        b.cast(b.scalar(op.input(1, needs_dtype=False)), work)
        if op.node.input(1)
        else b.constant(0.5, work)
    )
    # Training may be switched off at run time, and then nothing is dropped.
    ratio = ratio * b.cast(b.scalar(op.input(2, needs_dtype=False)), work)

    def results(unit: Value) -> list[Value]:
        kept = unit >= ratio
        return [b.cast(b.op("Where", kept, b.cast(x, work) * (1 / (1 - ratio)), 0), x.dtype), kept]

    noise = unit_noise(b, b.shape(x), work)
    return Draw(noise, results, lambda: [x, filled(b, noise.shape, b.constant(True))])


_DESCRIBERS: dict[str, Callable[[Builder, RandomNode], Draw]] = {
    **dict.fromkeys(traits.RANDOM_DISTRIBUTIONS, _standard),
    ATTRIBUTED: _attributed,
    "backed": _backed,
    "Bernoulli": _bernoulli,
    "Multinomial": _multinomial,
    "Dropout": _dropout,
}
