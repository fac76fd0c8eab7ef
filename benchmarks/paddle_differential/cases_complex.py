"""Cases for complex numbers and Fourier transforms."""

from typing import Any

import paddle
from drawing import WIDE, Draw, call, case


def complex_input(r: Draw, shape: list[int], dtype: str) -> Any:
    return r.feed(r.values(shape, dtype) + 1j * r.values(shape, dtype))


@case("real imag conj as_real as_complex complex")
def parts(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1, 3), r.pick(*WIDE)
    if name == "complex":
        z = paddle.complex(r.tensor(shape, dtype), r.tensor(r.broadcastable(shape), dtype))
    elif name == "as_complex":
        z = paddle.as_complex(r.tensor([*shape, 2], dtype, fixed=[len(shape)]))
    else:
        return call(name, complex_input(r, shape, dtype))
    return z, paddle.angle(z), z.transpose(list(range(len(shape)))[::-1]).unsqueeze(-1)


@case("complex_arithmetic")
def arithmetic(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(2, 3), r.pick(*WIDE)
    z, w, x = complex_input(r, shape, dtype), complex_input(r, shape, dtype), r.tensor(shape, dtype)
    return r.pick(
        lambda: (z + w, z - x, x + w),
        lambda: (z * w, x * z, z / w, x / w),
        lambda: paddle.matmul(z, w, transpose_y=True),
        lambda: paddle.scale(z, 2, 1, r.flag()),
        lambda: (z.cast("complex128"), z.cast("float32"), x.cast("complex64"), z.cast("bool")),
    )()


@case("complex_moving")
def moving(r: Draw, name: str) -> Any:
    shape, dtype = [2, *r.shape(1, 2)], r.pick(*WIDE)
    z, w, index = (
        complex_input(r, shape, dtype),
        complex_input(r, shape, dtype),
        r.tensor([3], "int64", 0, 1),
    )
    return r.pick(
        lambda: (paddle.concat([z, w], -1), paddle.stack([z, w]), *paddle.split(z, 2)),
        lambda: (z.sum(0), z.mean(-1), z.cumsum(0), paddle.shape(z), paddle.numel(z)),
        lambda: (z.flatten(), z.reshape([-1, 2]), z.unsqueeze(0).squeeze(0), z[1:], z[::-1], z[0]),
        lambda: (z.flip(0), z.roll(1, 0), z.tile([2]), z.expand([2, *shape])),
        lambda: (z.gather(index), z.index_select(index), paddle.where(z.real() > 0, z, w)),
        lambda: (*z.reshape(shape).unbind(), *z.reshape(shape).unstack(), *z.split([1, 1])),
    )()


@case("fft_r2c fft_c2c fft_c2r")
def fft(r: Draw, name: str) -> Any:
    shape, dtype = [size + r.pick(1, 3) for size in r.shape(1, 3)], r.pick(*WIDE)
    axes = [axis % len(shape) for axis in r.axes(shape, 1)]
    settings = axes, r.pick("backward", "ortho", "forward"), r.flag()
    if name == "fft_r2c":
        z = call(name, r.tensor(shape, dtype), *settings, r.flag())
        return z, paddle.abs(z)
    length = [r.pick(0, 2 * shape[axes[-1]] - r.int(1, 2))] * (name == "fft_c2r")
    return call(name, complex_input(r, shape, dtype), *settings, *length)


@case("frame")
def frame(r: Draw, name: str) -> Any:
    if r.int(0, 3) == 0:
        x = r.tensor([2, 64], fixed=[1])
        return paddle.signal.stft(x, 16, r.int(2, 8), center=r.flag(), normalized=r.flag())
    return call(
        name,
        r.tensor(r.ints(r.int(1, 3), 4, 9), r.pick(*WIDE)),
        r.int(1, 4),
        r.int(1, 3),
        r.pick(0, -1),
    )
