"""The registry of converters, and one use of an operator as its converter sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import join_last, positive_axis, saturated
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.program import ABSENT, DTYPES_BY_NAME, Operation
from onnxsmith.model import Type
from onnxsmith.model.dtypes import COMPLEX_PARTS

if TYPE_CHECKING:
    from onnxsmith.formats.paddle.translation import Translation

T = TypeVar("T")


@dataclass(frozen=True)
class Complex:
    """ONNX cannot compute with complex dtypes, so a complex tensor is two real ones."""

    real: Value
    imaginary: Value

    @staticmethod
    def unpacked(pairs: Value) -> Complex:
        """From a tensor that has the two parts along its last axis."""
        return Complex(*(pairs.builder.op("Gather", pairs, at, axis=-1) for at in (0, 1)))

    def packed(self) -> Value:
        return join_last(self.real.builder, [self.real, self.imaginary])


# The ONNX form of a Paddle value. A list is one of Paddle's tuples.
Item: TypeAlias = Value | Complex | list[Value] | list[Complex] | None
# One result, or a Python tuple of the first few.
Results: TypeAlias = Item | tuple[Item, ...]
Converter: TypeAlias = Callable[[Builder, "Call"], Results]
C = TypeVar("C", bound=Converter)

CONVERTERS: dict[str, Converter] = {}
COMPLEX_CONVERTERS: dict[str, Converter] = {}  # for a complex operand or result
LARGEST_COUNT = 1 << 16
_NOT_COMPLEX = "This operator is converted for real numbers only, and these are complex."
_REQUIRED: Any = object()


def converts(*kinds: str, into: dict[str, Converter] = CONVERTERS) -> Callable[[C], C]:
    """Register a converter. It also serves the in-place forms, whose names end in `_`."""

    def register(converter: C) -> C:
        into.update(dict.fromkeys(kinds, converter))
        return converter

    return register


class Call:
    """Operands by position (`op[0]`) and attributes by name (`op.get`)."""

    def __init__(self, translation: Translation, operation: Operation) -> None:
        self.translation = translation
        self.operation = operation
        self.kind = operation.kind.removesuffix("_")
        self.unread = set(operation.attributes)
        self._b = translation.b

    def item(self, slot: int) -> Item:
        operands = self.operation.operands
        return self.translation.read(operands[slot]) if slot < len(operands) else None

    def items(self) -> list[Item]:
        return [self.item(slot) for slot in range(len(self.operation.operands))]

    def optional(self, slot: int) -> Value | None:
        return None if self.item(slot) is None else self[slot]

    def __getitem__(self, slot: int) -> Value:
        return as_tensor(self.item(slot), slot)

    def tensors(self, slot: int) -> list[Value]:
        item = self.item(slot)
        if not isinstance(item, list):
            raise Error(f"Operand {slot} should be a tuple of tensors.")
        return [as_tensor(each, slot) for each in item]

    def sizes(self, slot: int) -> Value:
        """An int64 list, which Paddle gives as one tensor or as a tuple of scalars."""
        is_tuple = isinstance(self.item(slot), list)
        return self._b.sizes(*(self.tensors(slot) if is_tuple else [self[slot]]))

    def ints(self, slot: int, what: str) -> list[int]:
        numbers = self.sizes(slot).ints
        if numbers is None:
            raise Error(f"Its {what} would be known only at run time, and ONNX needs a constant.")
        return numbers

    def axis(self, slot: int, rank: int) -> int:
        return positive_axis(self.ints(slot, "axis")[0], rank)

    def scalar(self, slot: int, dtype: int) -> Value:
        """A one-element operand, at rank 0 and in the dtype that is wanted."""
        value = self[slot]
        if (array := value.array) is not None:
            return self._b.constant(saturated(array.reshape(()), dtype))
        return self._b.cast(self._b.scalar(value), dtype)

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        self.unread.discard(name)
        value = self.operation.attributes.get(name, default)
        if value is _REQUIRED:
            raise Error(f"The attribute “{name}” is missing.")
        return value

    def count(self, name: str) -> int:
        """An attribute that says how many of something to make."""
        number = self.get(name)
        if not isinstance(number, int) or not 0 < number <= LARGEST_COUNT:
            raise self.refusal(name, f"it must be from 1 to {LARGEST_COUNT:,}")
        return number

    def choice(self, name: str, meanings: Mapping[Any, T], default: Any = _REQUIRED) -> T:
        value = self.get(name, default)
        if value not in meanings:
            raise self.refusal(name, f"it must be one of {', '.join(map(str, meanings))}")
        return meanings[value]

    def refusal(self, name: str, reason: str = "ONNX has no equivalent") -> Error:
        return Error(f"Cannot convert {name} = {self.operation.attributes.get(name)!r}: {reason}.")

    def mismatch(self) -> Error:
        """For operands and attributes that no Paddle release would have written together."""
        operands = ", ".join(map(_type_text, self.items())) or "none"
        read = {k: v for k, v in self.operation.attributes.items() if k not in self.unread}
        attributes = ", ".join(f"{name} = {value!r:.40}" for name, value in read.items())
        return Error(
            f"Its operands ({operands}), results and attributes ({attributes or 'none'}) do not "
            "fit together."
        )

    @property
    def dtype(self) -> int:
        """The dtype of the first result."""
        declared = self.operation.results[0].dtype
        dtype = declared or self.choice("dtype", DTYPES_BY_NAME)
        if dtype in COMPLEX_PARTS:
            raise Error(_NOT_COMPLEX)
        return dtype

    @property
    def is_complex(self) -> bool:
        """Whether an operand or the first result is."""
        results = self.operation.results
        return bool(results and results[0].dtype in COMPLEX_PARTS) or any(
            isinstance(item[0] if isinstance(item, list) and item else item, Complex)
            for item in self.items()
        )

    @property
    def tuple_length(self) -> int:
        return len(self.operation.results[0].members)

    def is_read(self, slot: int) -> bool:
        """Whether anything uses this result."""
        results = self.operation.results
        return (
            slot < len(results)
            and results[slot].id != ABSENT
            and self.translation.is_read(results[slot].id)
        )

    @property
    def channels_last(self) -> bool:
        first = dict.fromkeys(("NCHW", "NCDHW", "NCL", "NCW", "NC", "AnyLayout"), False)
        last = dict.fromkeys(("NHWC", "NDHWC", "NLC", "NWC"), True)
        return self.choice("data_format", first | last, "NCHW")

    def channels_first(self, x: Value) -> Value:
        """`x` in ONNX's layout. `own_layout` is the way back."""
        if not self.channels_last or x.rank < 3:
            return x
        return self._b.transpose(x, [0, x.rank - 1, *range(1, x.rank - 1)])

    def own_layout(self, y: Value) -> Value:
        if not self.channels_last or y.rank < 3:
            return y
        return self._b.transpose(y, [0, *range(2, y.rank), 1])


def _type_text(item: Item) -> str:
    if isinstance(item, Value):
        return str(Type.of(item.dtype, item.shape))
    return "absent" if item is None else "tuple" if isinstance(item, list) else "complex"


def as_tensor(item: Results, slot: int) -> Value:
    if isinstance(item, Complex):
        raise Error(_NOT_COMPLEX)
    if not isinstance(item, Value):
        raise Error(f"Operand {slot} should be a tensor.")
    return item
