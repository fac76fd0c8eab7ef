"""The registry of converters, and one operator as its converter sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import move_axis, positive_axis, saturated
from onnxsmith.errors import Error
from onnxsmith.formats.dragon.graph import Descriptor, Operator
from onnxsmith.model import DType, dtype_name

Converter: TypeAlias = Callable[[Builder, "Call"], Value | Sequence[Value]]
T = TypeVar("T")
C = TypeVar("C", bound=Converter)

CONVERTERS: dict[str, Converter] = {}
_REQUIRED: Any = object()
DTYPES = {dtype_name(code): code for code in range(DType.FLOAT, DType.UINT64 + 1)}
del DTYPES["string"]


def converts(*types: str) -> Callable[[C], C]:
    def register(converter: C) -> C:
        CONVERTERS.update(dict.fromkeys(types, converter))
        return converter

    return register


@dataclass
class Call:
    """Inputs by position (`op[0]`) and arguments by name (`op.get`, `op.vector`)."""

    b: Builder
    operator: Operator
    values: Mapping[str, Value]  # each tensor that it reads, as last written
    is_old: bool
    # The same call in a rehearsal, where every size was taken for a constant.
    rehearsed: "Call | None" = None
    read: set[str] = field(default_factory=set)  # the arguments that the converter has seen
    notes: list[str] = field(default_factory=list)
    results: Sequence[Value] = ()

    @property
    def type(self) -> str:
        return self.operator.type

    def inputs(self) -> list[Value]:
        return [self[slot] for slot in range(len(self.operator.inputs))]

    def optional(self, slot: int) -> Value | None:
        names = self.operator.inputs
        return self.values[names[slot]] if slot < len(names) and names[slot] else None

    def __getitem__(self, slot: int) -> Value:
        value = self.optional(slot)
        if value is None:
            raise Error(f"It lacks its input {slot}.")
        return value

    def ignore(self, *names: str) -> None:
        self.read.update(names)

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        """A single number or string."""
        self.read.add(name)
        value = self.operator.arguments.get(name, default)
        if value is _REQUIRED:
            raise Error(f"The argument “{name}” is missing.")
        if isinstance(value, Descriptor | list):
            raise self.refusal(name, "it must be a single value")
        return value

    def choice(self, name: str, meanings: Mapping[Any, T], default: Any = _REQUIRED) -> T:
        value = self.get(name, default)
        if value not in meanings:
            raise self.refusal(name, f"it must be one of {', '.join(map(str, meanings))}")
        return meanings[value]

    def refusal(self, name: str, reason: str) -> Error:
        given = self.operator.arguments.get(name)
        if isinstance(given, Descriptor):
            return Error(f"Cannot honour {name}, from “{', '.join(given.tensors)}”: {reason}.")
        return Error(f"Cannot honour {name} = {given!r}: {reason}.")

    def vector(self, name: str, dtype: int = DType.INT64) -> Value:
        """A list, in any of its spellings. It may be computed at run time. Empty if absent."""
        self.read.add(name)
        b, given = self.b, self.operator.arguments.get(name, [])
        if not isinstance(given, Descriptor):
            return b.constant(np.ravel(given), dtype)
        parts = [b.cast(b.reshape(self.values[each], -1), dtype) for each in given.tensors]
        if given.per_element:
            parts = [b.slice(part, 0, 0, 1) for part in parts]
        whole = b.op("Concat", *parts, axis=0)
        if whole.static_shape is None:
            raise self.refusal(name, "its length would be known only at run time")
        # As a nameless constant it is stored once, however many operators repeat it.
        return whole if whole.array is None else b.constant(whole.array)

    def known(self, name: str) -> list[int] | None:
        """A list of integers, if it follows from constants and the shapes of the inputs."""
        self.read.add(name)
        return (self.rehearsed or self).vector(name).ints

    def ints(self, name: str, why: str = "ONNX needs a constant") -> list[int]:
        numbers = self.known(name)
        if numbers is None:
            raise self.refusal(name, f"it would be known only at run time, and {why}")
        return numbers

    def number(self, name: str, default: float, dtype: int) -> Value:
        """A scalar that Dragon stores as a float, in the dtype of the data."""
        return self.b.constant(saturated(self.get(name, default), dtype))

    def axis(self, default: int, name: str = "axis") -> int:
        """An axis of the first input, counted from the front."""
        return positive_axis(self.get(name, default), self[0].rank)

    def axes(self, rank: int) -> list[int]:
        return [positive_axis(axis, rank) for axis in self.ints("axes")]

    def axis_range(self, default: int, last: int | None = None) -> tuple[int, int]:
        """From `axis` to just beyond `end_axis`, which by default is the same axis."""
        start = self.axis(default)
        end = self.axis(start if last is None else last, "end_axis")
        if end < start:
            raise self.refusal("end_axis", f"it comes before axis {start}")
        return start, end + 1

    @property
    def dtype(self) -> int:
        return self.choice("dtype", DTYPES, "float32")

    @property
    def channels_last(self) -> bool:
        return self.choice("data_format", {"NCHW": False, "NHWC": True}, "NCHW")

    def channels_first(self, x: Value) -> Value:
        """`x` in ONNX's layout. `own_layout` is the way back."""
        return move_axis(self.b, x, -1, 1) if self.channels_last else x

    def own_layout(self, y: Value) -> Value:
        return move_axis(self.b, y, 1, -1) if self.channels_last else y
