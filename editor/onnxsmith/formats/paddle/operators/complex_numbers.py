"""Complex numbers and the Fourier transform."""

import math

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import filled, join_last, positive_axis, select, zero
from onnxsmith.errors import Error
from onnxsmith.formats.paddle.call import Call, Complex, Item, converts
from onnxsmith.formats.paddle.operators.arithmetic import angle_of


def _parts(b: Builder, op: Call) -> tuple[Value, Value]:
    item = op.item(0)
    if not isinstance(item, Complex):
        return op[0], filled(b, b.shape(op[0]), zero(b, op[0]))
    return b.op("Gather", item.parts, 0, axis=-1), b.op("Gather", item.parts, 1, axis=-1)


@converts("real", "imag")
def part(b: Builder, op: Call) -> Value:
    return _parts(b, op)[op.kind == "imag"]


@converts("abs")
def magnitude(b: Builder, op: Call) -> Value:
    item = op.item(0)
    return (
        b.op("ReduceL2", item.parts, [-1], keepdims=0)
        if isinstance(item, Complex)
        else b.op("Abs", op[0])
    )


@converts("angle")
def angle(b: Builder, op: Call) -> Value:
    if not isinstance(op.item(0), Complex):
        x = b.cast(op[0], op.dtype)
        return select(b, b.op("IsNaN", x), x, b.cast(x < 0, x.dtype) * math.pi)
    real, imaginary = _parts(b, op)
    return angle_of(b, imaginary, real)


@converts("conj")
def conjugate(b: Builder, op: Call) -> Item:
    item = op.item(0)
    return Complex(item.parts * [1, -1]) if isinstance(item, Complex) else item


@converts("as_real")
def as_real(b: Builder, op: Call) -> Value:
    item = op.item(0)
    if not isinstance(item, Complex):
        raise Error("Operand 0 should be complex.")
    return item.parts


@converts("as_complex")
def as_complex(b: Builder, op: Call) -> Item:
    return Complex(op[0])


@converts("complex")
def from_parts(b: Builder, op: Call) -> Item:
    return Complex(join_last(b, [op[0], op[1]]))


@converts("fft_r2c")
def fft_of_real(b: Builder, op: Call) -> Item:
    x, onesided = op[0], op.get("onesided")
    axes = [positive_axis(axis, x.rank) for axis in op.get("axes")]
    power = op.choice("normalization", {"backward": 0, "ortho": 0.5, "forward": 1})
    # ONNX transforms no axis before a batch axis.
    y = b.unsqueeze(x, [0, x.rank + 1])
    for axis in reversed(axes):
        halved = int(onesided and axis == axes[-1])
        shape = [None if halved and at == axis + 1 else size for at, size in enumerate(y.dims[:-1])]
        where = ((None, axis + 1), {}) if b.opset >= 20 else ((), {"axis": axis + 1})
        y = b.op("DFT", y, *where[0], onesided=halved, **where[1]).refine([*shape, 2])
    y = b.squeeze(y, [0])
    if not op.get("forward"):
        y, power = y * [1, -1], 1 - power
    count = b.cast(b.op("ReduceProd", b.op("Gather", b.shape(x), axes), keepdims=0), x.dtype)
    return Complex(y / b.op("Pow", count, power) if power else y)
