"""A graph under construction: values, the steps that make them, and blocks of steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Array, Entry, Size, Sizes, Tensor, Type, numpy_dtype
from onnxsmith.model.types import ElementType

if TYPE_CHECKING:
    from onnxsmith.builder.builder import Builder

Operand: TypeAlias = "Value | Array | np.generic | float | Sequence[float] | None"

_numbers = count().__next__
_KEPT_ELEMENTS = 4096  # larger constants are read again when needed, to keep them off the heap


def fresh_size() -> str:
    """A symbol for one unknown size. It tells equal sizes apart and never reaches the model."""
    return f"?{_numbers()}"


def is_anonymous(size: Size) -> bool:
    return size is None or (isinstance(size, str) and size.startswith("?"))


def literal(data: Any, dtype: int | None = None) -> Array:
    """Without a dtype, Python numbers are int64 or float32."""
    array = np.asarray(data, None if dtype is None else numpy_dtype(dtype))
    if dtype is None and array.dtype.kind == "f" and not isinstance(data, np.ndarray | np.generic):
        return array.astype(np.float32 if array.size else np.int64)
    return array


class Value:
    """What is known of a value. `+ - * / < > <= >= & | ~` emit the ONNX operator, so `/` truncates
    integers and `& | ~` are for bool. `==` is identity."""

    __slots__ = (
        "_array",
        "builder",
        "dtype",
        "is_sequence",
        "items",
        "name",
        "shape",
        "step",
        "tensor",
    )
    __array_ufunc__ = None  # so that `array * value` reaches __rmul__

    def __init__(
        self, builder: Builder, dtype: int, shape: Iterable[Size] | None = None, name: str = ""
    ) -> None:
        self.builder = builder
        self.name = name  # a wish, unless this is an input or an outer value
        self.dtype = dtype
        # A size is a number or a symbol. Equal symbols are equal sizes.
        self.shape: Sizes | None = None
        self.refine(shape)
        self.is_sequence = False  # then dtype and shape describe the elements
        self.step: Step | None = None
        self.tensor: Tensor | None = None
        self.items: Sizes | None = None  # the elements of a shape that is known in part
        self._array: Array | None = None

    def refine(self, shape: Iterable[Size] | None) -> Value:
        """Add what the caller knows of the shape. None stands for an unknown size."""
        if shape is not None:
            told = tuple(shape)
            old = self.shape if self.shape is not None and len(self.shape) == len(told) else None
            self.shape = tuple(
                [
                    new if isinstance(new, int) else (new or fresh_size()) if was is None else was
                    for new, was in zip(told, old or (None,) * len(told), strict=True)
                ]
            )
        return self

    @property
    def dims(self) -> Sizes:
        """The shape, for operators that cannot do without the rank."""
        if self.shape is None:
            raise Error(f"The rank of {f'“{self.name}”' if self.name else 'a value'} is not known.")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        """The shape, if every size is a number."""
        if self.shape is None:
            return None
        sizes = tuple(size for size in self.shape if isinstance(size, int))
        return sizes if len(sizes) == len(self.shape) else None

    @property
    def array(self) -> Array | None:
        """The elements of a constant."""
        if self._array is not None or self.tensor is None or self.tensor.fault():
            return self._array
        array = self.tensor.array()
        if array.size <= _KEPT_ELEMENTS:
            self._array = array
        return array

    @property
    def ints(self) -> list[int] | None:
        """The elements of a constant, flat."""
        array = self.array
        return None if array is None else [int(item) for item in array.reshape(-1).tolist()]

    @property
    def type(self) -> Type | None:
        if not self.dtype:
            return None
        shape = self.shape and tuple(None if is_anonymous(size) else size for size in self.shape)
        tensor = Type.of(self.dtype, shape)
        return Type(sequence=ElementType(tensor)) if self.is_sequence else tensor

    def made_by(self, *op_types: str) -> Step | None:
        step = self.step
        return step if step and not step.domain and step.op_type in op_types else None

    def __str__(self) -> str:
        return self.name or (f"the result of {self.step.op_type}" if self.step else "a constant")

    def __repr__(self) -> str:
        return f"<Value {self.name or (self.step.op_type if self.step else '')} {self.type}>"

    def __add__(self, other: Operand) -> Value:
        return self.builder.op("Add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return self.builder.op("Add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return self.builder.op("Sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.builder.op("Sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.builder.op("Mul", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return self.builder.op("Mul", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return self.builder.op("Div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.builder.op("Div", other, self)

    def __lt__(self, other: Operand) -> Value:
        return self.builder.op("Less", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.builder.op("Greater", self, other)

    def __le__(self, other: Operand) -> Value:
        return self.builder.op("LessOrEqual", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.builder.op("GreaterOrEqual", self, other)

    def __and__(self, other: Operand) -> Value:
        return self.builder.op("And", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.builder.op("Or", self, other)

    def __neg__(self) -> Value:
        return self.builder.op("Neg", self)

    def __invert__(self) -> Value:
        return self.builder.op("Not", self)


@dataclass(eq=False, slots=True)
class Step:
    """A node to be. A graph attribute holds a `Block`."""

    op_type: str
    inputs: list[Value | None]
    attributes: dict[str, Any]
    outputs: list[Value] = field(default_factory=list)
    domain: str = ""
    label: str = ""  # its name begins with this
    name: str = ""  # a wish for the whole name
    doc_string: str = ""
    metadata: tuple[Entry, ...] = ()
    # The inputs and attributes as the builder's opset has them. None if they are to stay as given.
    lowered: tuple[list[Value | None], dict[str, Any]] | None = None

    def input(self, slot: int) -> Value | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def __getitem__(self, slot: int) -> Value:
        """An input that the operator cannot do without."""
        value = self.input(slot)
        if value is None:
            raise Error(f"{self.op_type} lacks its input {slot}.")
        return value


@dataclass(eq=False, slots=True)
class Block:
    """The main graph or a subgraph."""

    name: str = ""
    inputs: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    outputs: list[tuple[Value, str]] = field(default_factory=list)  # each with its name, or ""
    # Steps by what they compute, so that nothing is computed twice.
    known: dict[object, Step] = field(default_factory=dict)
