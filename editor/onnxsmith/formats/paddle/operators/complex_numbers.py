"""Complex numbers, as pairs of real tensors."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import filled, select, zero
from onnxsmith.formats.paddle.call import (
    COMPLEX_CONVERTERS,
    CONVERTERS,
    Call,
    Complex,
    Item,
    Results,
    as_tensor,
    converts,
)
from onnxsmith.formats.paddle.operators.arithmetic import angle_of
from onnxsmith.formats.paddle.operators.linear_algebra import matrix_product
from onnxsmith.model import DType
from onnxsmith.model.dtypes import COMPLEX_PARTS

# These treat the two parts alike, and neither part bears on the other.
_PART_BY_PART = (
    "builtin.combine builtin.slice builtin.split concat cumsum expand flatten flip frame gather "
    "index_select mean reshape roll slice split split_with_num squeeze stack strided_slice sum "
    "tile transpose unbind unsqueeze unstack where"
)


def operand(b: Builder, op: Call, slot: int = 0) -> Complex:
    """A real operand has an imaginary part of 0."""
    item = op.item(slot)
    return item if isinstance(item, Complex) else _complex(b, op[slot])


def _complex(b: Builder, x: Value) -> Complex:
    return Complex(x, filled(b, b.shape(x), zero(b, x)))


class _Part(Call):
    """The call as the real or the imaginary parts see it."""

    def __init__(self, whole: Call, imaginary: bool = False) -> None:
        super().__init__(whole.translation, whole.operation)
        self.unread, self._imaginary = whole.unread, imaginary

    def item(self, slot: int) -> Item:
        item = super().item(slot)
        if isinstance(item, list):
            return [self._of(each) for each in item]
        return item and self._of(item)

    def _of(self, item: Value | Complex) -> Value:
        return item if isinstance(item, Value) else item.imaginary if self._imaginary else item.real

    @property
    def dtype(self) -> int:
        declared = self.operation.results[0].dtype
        return COMPLEX_PARTS.get(declared, declared)


@converts(*_PART_BY_PART.split(), into=COMPLEX_CONVERTERS)
def part_by_part(b: Builder, op: Call) -> Results:
    real, imaginary = (CONVERTERS[op.kind](b, _Part(op, part)) for part in (False, True))
    if isinstance(real, Value) and isinstance(imaginary, Value):
        return Complex(real, imaginary)
    pairs = [Complex(*pair) for pair in zip(real, imaginary, strict=True)]  # type: ignore[arg-type]
    return pairs if isinstance(real, list) else tuple(pairs)


@converts("numel", "shape", "shape64", into=COMPLEX_CONVERTERS)
def size(b: Builder, op: Call) -> Results:
    return CONVERTERS[op.kind](b, _Part(op))


@converts("full", "full_like", into=COMPLEX_CONVERTERS)
def full(b: Builder, op: Call) -> Results:
    if isinstance(op.item(1), Complex):
        return part_by_part(b, op)
    return _complex(b, as_tensor(CONVERTERS[op.kind](b, _Part(op)), 0))


def _as(b: Builder, z: Complex, op: Call) -> Complex:
    """In the precision of the result."""
    dtype = COMPLEX_PARTS[op.operation.results[0].dtype]
    return Complex(b.cast(z.real, dtype), b.cast(z.imaginary, dtype))


@converts("add", "subtract", "multiply", "divide", "matmul", into=COMPLEX_CONVERTERS)
def arithmetic(b: Builder, op: Call) -> Item:
    x, y = (_as(b, operand(b, op, slot), op) for slot in (0, 1))
    if op.kind in ("add", "subtract"):
        op_type = op.kind[:3].title()
        return Complex(b.op(op_type, x.real, y.real), b.op(op_type, x.imaginary, y.imaginary))
    if op.kind == "divide":
        square = y.real * y.real + y.imaginary * y.imaginary
        y = Complex(y.real / square, -y.imaginary / square)

    def times(first: Value, second: Value) -> Value:
        return matrix_product(b, op, first, second) if op.kind == "matmul" else first * second

    return Complex(
        times(x.real, y.real) - times(x.imaginary, y.imaginary),
        times(x.real, y.imaginary) + times(x.imaginary, y.real),
    )


@converts("scale", into=COMPLEX_CONVERTERS)
def scale(b: Builder, op: Call) -> Item:
    z, bias = operand(b, op), op.get("bias", 0)
    factor = op.scalar(1, z.real.dtype)
    real = z.real * factor + bias if op.get("bias_after_scale", True) else (z.real + bias) * factor
    return Complex(real, z.imaginary * factor)


@converts("cast", into=COMPLEX_CONVERTERS)
def cast(b: Builder, op: Call) -> Item:
    z, dtype = operand(b, op), op.operation.results[0].dtype
    if dtype in COMPLEX_PARTS:
        return _as(b, z, op)
    if dtype == DType.BOOL:
        return b.cast(z.real, dtype) | b.cast(z.imaginary, dtype)
    return b.cast(z.real, dtype)


@converts("real", "imag")
def part(b: Builder, op: Call) -> Value:
    z = operand(b, op)
    return z.real if op.kind == "real" else z.imaginary


@converts("abs", into=COMPLEX_CONVERTERS)
def magnitude(b: Builder, op: Call) -> Value:
    z = operand(b, op)
    return b.op("Sqrt", z.real * z.real + z.imaginary * z.imaginary)


@converts("angle")
def angle(b: Builder, op: Call) -> Value:
    if isinstance(z := op.item(0), Complex):
        return angle_of(b, z.imaginary, z.real)
    x = b.cast(op[0], op.dtype)
    return select(b, b.op("IsNaN", x), x, b.cast(x < 0, x.dtype) * math.pi)


@converts("conj")
def conjugate(b: Builder, op: Call) -> Item:
    z = op.item(0)
    return Complex(z.real, -z.imaginary) if isinstance(z, Complex) else z


@converts("as_real")
def as_real(b: Builder, op: Call) -> Value:
    return operand(b, op).packed()


@converts("as_complex")
def as_complex(b: Builder, op: Call) -> Item:
    return Complex.unpacked(op[0])


@converts("complex")
def from_parts(b: Builder, op: Call) -> Item:
    real = b.op("Expand", op[0], b.shape(op[1]))
    return Complex(real, b.op("Expand", op[1], b.shape(real)))
