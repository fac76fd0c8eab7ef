"""Cases for the layers of networks."""

from typing import Any

import numpy as np
import paddle
from drawing import INDICES, WIDE, Draw, call, case
from paddle.nn import functional


def picture(
    r: Draw, count: int, channels: int, low: int = 4, high: int = 9, dtype: str = "float32"
) -> tuple[Any, str, list[int]]:
    """An input with `count` spatial axes, its layout and its spatial sizes."""
    sizes, letters = r.ints(count, low, high), ["L", "HW", "DHW"][count - 1]
    if r.int(0, 2):
        return r.tensor([r.int(1, 2), channels, *sizes], dtype, fixed=[1]), f"NC{letters}", sizes
    return (
        r.tensor([r.int(1, 2), *sizes, channels], dtype, fixed=[count + 1]),
        f"N{letters}C",
        sizes,
    )


def padding(r: Draw, count: int, most: int = 2) -> Any:
    return r.pick(
        "SAME", "VALID", r.ints(count, 0, most), r.ints(count, 0, most), r.ints(2 * count, 0, most)
    )


@case("conv2d conv3d depthwise_conv2d conv2d_transpose conv3d_transpose depthwise_conv2d_transpose")
def conv(r: Draw, name: str) -> Any:
    count, groups, dtype = 3 if "3d" in name else r.pick(1, 2, 2), r.int(1, 3), r.pick(*WIDE)
    each_in, each_out = (1, 1) if "depthwise" in name else r.ints(2, 1, 3)
    x, layout, sizes = picture(r, count, groups * each_in, 5, 9, dtype)
    kernel, strides, dilations = r.ints(count, 1, 3), r.ints(count, 1, 3), r.ints(count, 1, 2)
    options = {
        "stride": strides,
        "padding": padding(r, count),
        "dilation": dilations,
        "groups": groups,
        "data_format": layout,
    }
    bias = r.weight([groups * each_out], dtype) if r.flag() else None
    if "transpose" not in name:
        return getattr(functional, f"conv{count}d")(
            x, r.weight([groups * each_out, each_in, *kernel], dtype), bias, **options
        )
    extra = [r.int(0, stride - 1) for stride in strides]
    if r.flag():
        options["output_padding"] = extra
    elif r.flag():
        options["padding"] = 0
        options["output_size"] = (
            (np.array(sizes) - 1) * strides + (np.array(kernel) - 1) * dilations + 1 + extra
        ).tolist()
    return getattr(functional, f"conv{count}d_transpose")(
        x, r.weight([groups * each_in, each_out, *kernel], dtype), bias, **options
    )


@case("deformable_conv")
def deformable_conv(r: Draw, name: str) -> Any:
    groups, offset_groups, kernel = r.int(1, 2), r.int(1, 2), r.ints(2, 1, 3)
    sizes, strides, pads, gaps = r.ints(2, 5, 7), r.ints(2, 1, 2), r.ints(2, 0, 1), r.ints(2, 1, 2)
    out = (np.array(sizes) + 2 * np.array(pads) - (np.array(kernel) - 1) * gaps - 1) // strides + 1
    taps = offset_groups * kernel[0] * kernel[1]
    x, offsets = r.tensor([2, 4, *sizes], fixed=[1]), r.tensor([2, 2 * taps, *out], fixed=[1])
    mask = r.tensor([2, taps, *out], "float32", 0, 1, fixed=[1]) if r.flag() else None
    return call(
        name,
        x,
        offsets,
        r.weight([6, 4 // groups, *kernel]),
        mask,
        strides,
        pads,
        gaps,
        offset_groups,
        groups,
        1,
    )


@case("pool2d pool3d")
def pool(r: Draw, name: str) -> Any:
    count = int(name[4])
    x, layout, _ = picture(r, count, 2, dtype=r.pick(*WIDE))
    kernel, kind, pads = r.ints(count, 1, 4), r.pick("max", "avg", "avg"), padding(r, count, 1)
    algorithm, pads = (pads, [0] * count) if isinstance(pads, str) else ("EXPLICIT", pads)
    adaptive = kind == "avg" and r.int(0, 2) == 0
    return call(
        name,
        x,
        kernel,
        r.ints(count, 1, 3),
        pads,
        r.flag(),
        r.flag(),
        layout,
        kind,
        not adaptive and r.int(0, 9) == 0,
        adaptive,
        algorithm,
    )


@case("max_pool2d_with_index max_pool3d_with_index")
def pool_with_index(r: Draw, name: str) -> Any:
    count, form = int(name[8]), r.pick("global", *["adaptive", "windows"] * 4)
    x = r.tensor([2, 2, *r.ints(count, 4, 8)], "int32").cast("float32")
    results = call(
        name,
        x,
        r.ints(count, 2, 4),
        r.ints(count, 1, 3),
        r.ints(count, 0, 1),
        form == "global",
        form == "adaptive",
        r.flag(),
    )
    return results[: r.int(1, 2)]


@case("batch_norm layer_norm group_norm instance_norm affine_channel prelu")
def normalization(r: Draw, name: str) -> Any:
    dtype, count, epsilon = (
        r.pick(*WIDE),
        2 if name == "affine_channel" else r.int(1, 3),
        r.pick(1e-5, 1e-3),
    )
    x, layout, _ = picture(r, count, 6, 2, 4, dtype)
    layout = "NCHW" if layout[1] == "C" else "NHWC"
    scale, bias = (r.weight([6], dtype) if r.int(0, 3) else None for _ in range(2))
    if name == "batch_norm":
        x = r.tensor([4, 6], dtype, fixed=[1]) if r.int(0, 4) == 0 else x
        r.renamed = "batch_norm", r.pick("batch_norm", "sync_batch_norm")
        statistics = r.weight([6], dtype), r.weight([6], dtype, 0.5, 2)
        return call(
            name, x, *statistics, scale, bias, r.flag(), 0.9, epsilon, layout, r.flag(), r.flag()
        )[0]
    if name == "group_norm":
        return functional.group_norm(x, r.pick(1, 2, 3, 6), epsilon, scale, bias, layout)
    if name == "instance_norm":
        return call(
            name, r.tensor([2, 6, *r.ints(count, 2, 4)], dtype, fixed=[1]), scale, bias, epsilon
        )
    if name == "affine_channel":
        return call(name, x, r.weight([6], dtype), r.weight([6], dtype), layout)
    shape = r.ints(r.int(2, 4), 2, 4)
    if name == "prelu":
        if r.flag():
            return call(
                name, r.tensor(shape, dtype), r.weight([1, *shape[1:]], dtype), "NCHW", "element"
            )
        return functional.prelu(x, r.weight([r.pick(1, 6)], dtype), layout)
    axis = r.int(1, len(shape) - 1)
    scale, bias = (
        r.weight([int(np.prod(shape[axis:]))], dtype) if r.int(0, 3) else None for _ in range(2)
    )
    return call(
        name,
        r.tensor(
            shape, dtype, fixed=range(axis, 4) if scale is not None or bias is not None else ()
        ),
        scale,
        bias,
        epsilon,
        axis,
    )


@case("dropout")
def dropout(r: Draw, name: str) -> Any:
    r.is_random = r.int(0, 3) == 0
    x = r.tensor([50, 200] if r.is_random else r.shape(), r.pick(*WIDE))
    return functional.dropout(
        x,
        r.real(0.1, 0.6),
        training=r.is_random,
        mode=r.pick("upscale_in_train", "downscale_in_infer"),
    )


@case("nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp")
def interpolation(r: Draw, name: str) -> Any:
    mode = name.removesuffix("_interp")
    count = {"linear": 1, "trilinear": 3, "nearest": r.pick(2, 2, 3)}.get(mode, 2)
    sides = 1 + r.flag(), r.pick(6, 30) if count < 3 else 6
    if r.flag():  # scaled, these often give a whole number, so that rounding decides the size
        sides = (r.pick(10, 20, 25, 50) if count < 3 else 10,) * 2
    x, layout, _ = picture(r, count, 2, *sides, r.pick(*WIDE))
    layout, corners = layout.replace("L", "W"), r.flag()
    if r.flag():
        size, scale = r.listed(r.ints(count, 1, r.pick(2, 5, 50 if count < 3 else 9))), None
    else:
        size, scale = (
            None,
            [
                r.pick(0.5, 1.0, 2.0, 3.0, r.real(0.5, 3), *[r.int(5, 30) / 10] * 3)
                for _ in range(count)
            ],
        )
        scale = r.feed(np.float32(scale), [0]) if r.int(0, 3) == 0 else scale
    if mode == "nearest" and corners and count == 2:  # only the kernel takes this
        return call(name, x, None, None, None, layout, -1, *r.ints(2, 1, 20), [], mode, True, 1)
    return functional.interpolate(
        x, size, scale, mode, corners and mode != "nearest", r.int(0, 1), layout
    )


@case("grid_sample")
def grid_sample(r: Draw, name: str) -> Any:
    count, dtype = r.pick(2, 2, 3), r.pick(*WIDE)
    x, grid = (
        r.tensor([2, 2, *r.ints(count, 1, 5)], dtype),
        r.tensor([2, *r.ints(count, 1, 4), count], dtype, -2, 2, [count + 1]),
    )
    return call(
        name,
        x,
        grid,
        r.pick("bilinear", "nearest"),
        r.pick("zeros", "border", "reflection"),
        r.flag(),
    )


@case("affine_grid")
def affine_grid(r: Draw, name: str) -> Any:
    count = r.int(2, 3)
    theta = r.tensor([2, count, count + 1], r.pick(*WIDE), fixed=[1, 2])
    return call(name, theta, r.listed([2, 3, *r.ints(count, 1, 5)]), r.flag())


@case("fold")
def fold(r: Draw, name: str) -> Any:
    sizes, kernel, strides, gaps = (
        r.ints(2, 5, 8),
        r.ints(2, 1, 3),
        r.ints(2, 1, 3),
        r.ints(2, 1, 2),
    )
    pads = r.ints(2, 0, 2)
    out = (np.array(sizes) + 2 * np.array(pads) - (np.array(kernel) - 1) * gaps - 1) // strides + 1
    x = r.tensor([2, 3 * kernel[0] * kernel[1], out.prod()], r.pick(*WIDE), fixed=[0, 1, 2])
    return call(name, x, sizes, kernel, strides, pads * 2, gaps)


@case("pixel_shuffle pixel_unshuffle channel_shuffle shuffle_channel temporal_shift unfold maxout")
def shuffling(r: Draw, name: str) -> Any:
    factor, layout, dtype = r.int(1, 3), r.pick("NCHW", "NHWC"), r.pick(*WIDE)
    dtype = "float32" if name == "shuffle_channel" else dtype  # it copies half of each float64
    channels, plane = factor**2 * (factor + 1), [factor, 2 * factor]
    shape = [factor, channels, *plane] if layout == "NCHW" else [factor, *plane, channels]
    x = r.tensor([shape[0] * r.int(1, 2), *shape[1:]], dtype, fixed=[1, 3] * r.flag())
    if name == "unfold":
        return call(
            name,
            r.tensor([2, 2, 7, 6], dtype),
            r.ints(2, 1, 3),
            r.ints(2, 1, 3),
            r.ints(4, 0, 2),
            r.ints(2, 1, 2),
        )
    if name == "temporal_shift":
        return call(name, x, factor, r.real(0.05, 0.45), layout)
    if name == "maxout":
        return call(name, x, factor + 1, 1 if layout == "NCHW" else r.pick(3, -1))
    return call(name, x, factor, *[layout] * (name != "shuffle_channel"))


@case("matmul matmul_v2 bmm mv dot addmm linear_v2 einsum")
def products(r: Draw, name: str) -> Any:
    (m, k, n), dtype, batch = r.ints(3, 1, 4), r.pick(*WIDE, *INDICES), r.shape(0, 2)
    if name == "einsum":
        equation = r.pick(
            "ij,jk->ik",
            "...ij,...jk",
            "iJ,Jk",
            "ii->i",
            "ij->",
            "bij,bjk->kb",
            "i,j->ij",
            "ij,jk,kl->il",
        )
        sizes = dict(zip("bijJkl", r.ints(6, 1, 4), strict=True))
        terms = equation.split("->")[0].replace("...", "b").split(",")
        return paddle.einsum(
            equation, *(r.tensor([sizes[each] for each in term], dtype) for term in terms)
        )
    if name == "linear_v2":
        turned = r.flag()
        return call(
            name,
            r.tensor([*batch, k], dtype),
            r.weight([k, n][:: -1 if turned else 1], dtype),
            r.weight([n], dtype),
            turned,
        )
    if name == "addmm":
        return call(
            name,
            r.tensor(r.pick([m, n], [n], [m, 1]), dtype),
            r.tensor([m, k], dtype),
            r.weight([k, n], dtype),
            r.real(-2, 2),
            r.real(-2, 2),
        )
    if not name.startswith("matmul"):
        shapes = {"bmm": ([2, m, k], [2, k, n]), "mv": ([m, k], [k]), "dot": [[*batch[:1], k]] * 2}[
            name
        ]
        return call(name, *(r.tensor(shape, dtype) for shape in shapes))
    r.renamed, turns = ("matmul", name), (r.flag(), r.flag())
    first = r.pick([k], [*batch, *[m, k][:: -1 if turns[0] else 1]])
    second = r.pick([k], [*r.broadcastable(batch), *[k, n][:: -1 if turns[1] else 1]])
    return call("matmul", r.tensor(first, dtype), r.weight(second, dtype, -3, 3), *turns)


@case("rnn")
def rnn(r: Draw, name: str) -> Any:
    cell, layers, ways = r.pick("LSTM", "GRU", "SimpleRNN"), r.int(1, 3), r.int(1, 2)
    extra = {"activation": r.pick("tanh", "relu")} if cell == "SimpleRNN" else {}
    paddle.seed(r.int(0, 99))
    layer = getattr(paddle.nn, cell)(
        3,
        4,
        layers,
        ["forward", "bidirect"][ways - 1],
        time_major=True,
        dropout=r.pick(0.0, 0.5),
        **extra,
    )
    layer.eval()
    states = [r.tensor([layers * ways, 2, 4], fixed=[0, 2]) for _ in range(1 + (cell == "LSTM"))]
    lengths = r.feed(np.int32([5, r.int(1, 5)])) if r.flag() else None
    y, finals = layer(
        r.tensor([5, 2, 3], fixed=[2]),
        r.pick(None, states if cell == "LSTM" else states[0]),
        lengths,
    )
    return y, *(finals if cell == "LSTM" else [finals])


@case("cross_entropy_with_softmax")
def cross_entropy(r: Draw, name: str) -> Any:
    shape, soft, logits = r.ints(r.int(2, 4), 2, 4), r.flag(), r.flag()
    axis = r.axis(shape)
    sizes = [1 if at == axis % len(shape) else size for at, size in enumerate(shape)]
    label = (
        r.tensor(shape, "float32", 0, 1)
        if soft
        else r.tensor(sizes, r.pick(*INDICES), 0, shape[axis] - 1, range(4))
    )
    return call(
        name,
        r.tensor(shape, "float32", 0.1, 1, range(4)),
        label,
        soft,
        logits,
        True,
        r.pick(-100, 1),
        axis,
    )


@case("quantize_linear dequantize_linear")
def quantization(r: Draw, name: str) -> Any:
    shape, bits = r.ints(r.int(2, 4), 2, 4), r.pick(8, 8, 4, 16)
    axis, largest, observes = r.int(-1, 1), 2 ** (bits - 1) - 1, r.int(0, 5) == 0
    spans = r.values([shape[axis] if axis >= 0 else 1], "float32", 1, 5)
    span, state, values = r.stored(spans), paddle.zeros([1]), r.values(shape, "float32")
    settings = {"quant_axis": axis, "bit_length": bits, "qmin": -largest - 1, "qmax": largest}
    settings |= {"round_type": r.int(0, 1), "is_test": True, "only_observer": observes}
    result, steps = r.feed(values, [0, 1]), list(dict.fromkeys(["quantize_linear", name]))
    if name == "dequantize_linear" and r.flag():
        values = r.values(shape, "int32", -largest, largest).astype("float32")
        result, steps = r.stored(values), [name]
    for step in steps:
        result = call(step, result, span, paddle.zeros_like(span), state, state, *settings.values())
        result = result[0]
    if name == "dequantize_linear":
        # In a saved program Paddle 3.3.1 runs the quantize kernel for it. Eager mode does not.
        with paddle.base.dygraph.guard():
            eager, scale = paddle.to_tensor(values), paddle.to_tensor(spans)
            flat = [each for pair in settings.items() for each in pair]
            for step in steps:
                eager = getattr(paddle._legacy_C_ops, step)(eager, scale, scale * 0, *flat)
            r.expected = [eager.numpy()]
    return result
