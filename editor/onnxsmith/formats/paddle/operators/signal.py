"""Fourier transforms, and cutting a signal into frames."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along, count_up, positive_axis, select
from onnxsmith.formats.paddle.call import Call, Complex, Item, converts
from onnxsmith.formats.paddle.operators.complex_numbers import operand


def _dft(b: Builder, pairs: Value, axis: int, *, halved: bool = False) -> Value:
    """The forward transform. The last axis holds both parts, or the real one alone."""
    y, axis = b.unsqueeze(pairs, [0]), axis + 1  # ONNX transforms no axis before a batch axis
    shape = [None if halved and at == axis else size for at, size in enumerate(y.dims[:-1])]
    if b.opset >= 20:
        y = b.op("DFT", y, None, axis, onesided=int(halved))
    else:
        y = b.op("DFT", y, axis=axis, onesided=int(halved))
    return b.squeeze(y.refine([*shape, 2]), [0])


def _finished(b: Builder, op: Call, pairs: Value, lengths: Value) -> Complex:
    """A backward transform is the conjugate of the forward transform of the conjugate."""
    power = op.choice("normalization", {"backward": 0, "ortho": 0.5, "forward": 1})
    if power := power if op.get("forward") else 1 - power:
        count = b.cast(b.op("ReduceProd", lengths, keepdims=0), pairs.dtype)
        pairs = pairs / b.op("Pow", count, power)
    return _turned(op, Complex.unpacked(pairs))


def _turned(op: Call, z: Complex) -> Complex:
    return z if op.get("forward") else Complex(z.real, -z.imaginary)


def _axes(op: Call, x: Value) -> list[int]:
    return [positive_axis(axis, x.rank) for axis in op.get("axes")]


@converts("fft_r2c", "fft_c2c")
def fft(b: Builder, op: Call) -> Item:
    z, onesided = operand(b, op), op.get("onesided", False)
    axes = _axes(op, z.real)
    pairs = _turned(op, z).packed() if op.kind == "fft_c2c" else b.unsqueeze(z.real, [z.real.rank])
    for axis in reversed(axes):
        pairs = _dft(b, pairs, axis, halved=onesided and axis == axes[-1])
    return _finished(b, op, pairs, b.op("Gather", b.shape(z.real), axes))


@converts("fft_c2r")
def fft_to_real(b: Builder, op: Call) -> Value:
    z = _turned(op, operand(b, op))
    (*others, last), pairs = _axes(op, z.real), z.packed()
    for axis in others:
        pairs = _dft(b, pairs, axis)
    given = op.get("last_dim_size", 0)
    length = b.constant(given) if given else (b.size(z.real, last) - 1) * 2
    # The half that is left out is the conjugate of the mirrored first half.
    places, half = count_up(b, length), Complex.unpacked(pairs)
    sources = b.op("Min", places, length - places)
    real, imaginary = (
        b.op("Gather", each, sources, axis=last) for each in (half.real, half.imaginary)
    )
    imaginary = select(b, along(b, sources < places, last, real.rank), -imaginary, imaginary)
    pairs = _dft(b, Complex(real, imaginary).packed(), last)
    return _finished(b, op, pairs, b.op("Gather", b.shape(real), [*others, last])).real


@converts("frame")
def frame(b: Builder, op: Call) -> Value:
    x, length, at_end = op[0], op.get("frame_length"), op.choice("axis", {0: False, -1: True})
    axis = x.rank - 1 if at_end else 0
    starts = b.op("Range", 0, b.size(x, axis) - (length - 1), op.get("hop_length"))
    rows, columns = (count_up(b, length), starts) if at_end else (starts, count_up(b, length))
    return b.op("Gather", x, b.unsqueeze(rows, [1]) + columns, axis=axis)
