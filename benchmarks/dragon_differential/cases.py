"""Random calls of Dragon's operators. Each case gives its input arrays and a function of them."""

import random

import dragon
import numpy as np
from dragon.vm import torch

nn, math = dragon.nn, dragon.math
CASES = []


def case(function):
    CASES.append(function)
    return function


class Dice(random.Random):
    def pick(self, *choices):
        return self.choice(choices)

    def flag(self):
        return self.pick(False, True)

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def array(self, shape, dtype="float32"):
        values = np.random.default_rng(self.getrandbits(32)).standard_normal(shape)
        if "float" not in dtype:
            values = np.abs(values) * 9 if dtype == "uint8" else values * 9
        return np.asarray(values).astype(dtype)

    def tensor(self, *dtypes, rank=1):
        return self.array(self.ints(self.randint(rank, 4), 1, 4), self.pick(*dtypes or ALL))

    def axis(self, x):
        return self.randrange(-x.ndim, x.ndim)

    def axis_range(self, x):
        start, end = sorted(self.ints(2, 0, x.ndim - 1))
        return {"axis": start, "end_axis": end - self.pick(0, x.ndim)}

    def image(self, channels, count, layout, dtype="float32", sizes=(4, 9)):
        plane = self.ints(count, *sizes)
        return self.array(
            [2, channels, *plane] if layout == "NCHW" else [2, *plane, channels], dtype
        )

    def windows(self, count):
        return {
            "kernel_shape": self.ints(count, 1, 3),
            "strides": self.ints(count, 1, 3),
            "pads": [self.ints(2, 0, 1) for _ in range(count)],
            "padding": self.pick("VALID", "VALID", "SAME", "SAME_UPPER", "SAME_LOWER"),
            "data_format": self.pick("NCHW", "NHWC"),
        }


FLOATS = ("float32", "float64")
ALL = (*FLOATS, "float16", "int32", "int64", "uint8", "int8")


def _convolution(d, transposed):
    count = d.randint(1, 3)
    options = d.windows(count)
    layout, kernel = options["data_format"], options["kernel_shape"]
    group = d.pick(1, 2) if layout == "NCHW" else 1
    options.update(group=group, dilations=d.ints(count, 1, 2))
    x = d.image(4, count, layout, sizes=(5, 8))
    first, second = (4, 6 // group) if transposed else (6, 4 // group)
    w = d.array(
        [first, *kernel, second] if layout == "NHWC" and d.flag() else [first, second, *kernel]
    )
    return x, [dragon.constant(each) for each in (w, d.array([6]))[: d.pick(1, 2)]], options


@case
def conv(d):
    x, weights, options = _convolution(d, False)
    return [x], lambda x: nn.conv([x, *weights], **options)


@case
def conv_transpose(d):
    x, weights, options = _convolution(d, True)
    strides = options["strides"]
    if d.flag():
        options["output_padding"] = [d.randrange(stride) for stride in strides]
    if options["padding"] != "VALID":
        plane = x.shape[2:] if options["data_format"] == "NCHW" else x.shape[1:-1]
        options["output_shape"] = [plane[at] * s - d.randrange(s) for at, s in enumerate(strides)]
    return [x], lambda x: nn.conv_transpose([x, *weights], **options)


@case
def depthwise(d):
    options = d.windows(2)
    x, w = d.image(3, 2, options["data_format"]), d.array([3, 1, *options["kernel_shape"]])
    return [x, w], lambda x, w: nn.depthwise_conv2d([x, w], **options)


@case
def pool(d):
    count = d.randint(1, 3)
    options = d.windows(count)
    # Every window holds some of the image: otherwise Dragon divides by zero or less.
    options["kernel_shape"] = [stride + d.pick(1, 2) for stride in options["strides"]]
    options.update(
        mode=d.pick("max", "avg"),
        ceil_mode=d.flag(),
        global_pool=d.random() < 0.3 and options["padding"] == "VALID",
    )
    return [d.image(2, count, options["data_format"], sizes=(5, 9))], lambda x: nn.pool(
        x, **options
    )


@case
def resize(d):
    count, layout = d.randint(1, 2), d.pick("NCHW", "NHWC")
    length = d.pick(1, count)
    target = d.pick(
        {"sizes": d.ints(length, 2, 47)},
        {"scales": [d.pick(0.7, 1.0, 1.5, 2.0, 3.0, 3.3) for _ in range(length)]},
    )
    mode = d.pick("nearest", "linear")
    x = d.image(
        2, count, layout, d.pick("float32", "uint8" if mode == "nearest" else "float32"), (3, 30)
    )
    # With one spatial axis, Dragon gives NaN for aligned corners.
    options = {
        "mode": mode,
        "align_corners": d.flag() and count > 1,
        "data_format": layout,
        **target,
    }
    return [x], lambda x: dragon.vision.resize(x, **options)


@case
def blocks(d):
    count, layout, mode = d.randint(1, 3), d.pick("NCHW", "NHWC"), d.pick("DCR", "CRD")
    x, move = (
        d.image(8, count, layout, d.pick(*ALL), (4, 4)),
        d.pick(nn.depth_to_space, nn.space_to_depth),
    )
    return [x], lambda x: move(x, 2, mode=mode, data_format=layout)


@case
def regions(d):
    boxes = [
        [d.pick(-1, 0, 1), *(d.uniform(low, low + 7) for low in (0, 0, 7, 7))] for _ in range(4)
    ]
    options = {
        "pooled_h": d.randint(1, 3),
        "pooled_w": d.randint(1, 3),
        "spatial_scale": d.pick(0.5, 1.0),
    }
    pooling = d.pick(dragon.vision.roi_align, dragon.vision.roi_pool)
    if pooling is dragon.vision.roi_align:
        options.update(aligned=d.flag(), sampling_ratio=d.pick(-1, 0, 2))
    return [d.image(2, 2, "NCHW", sizes=(9, 14)), np.float32(boxes)], lambda *x: pooling(
        x, **options
    )


@case
def normalization(d):
    count, layout = d.randint(0, 2), d.pick("NCHW", "NHWC")
    x, axis = d.image(6, count, layout), 1 if layout == "NCHW" else -1
    parameters = [dragon.constant(np.abs(d.array([6])) + 0.5) for _ in range(4)]
    # Statistics of two or three values would mostly compare rounding errors.
    group, use_stats = (d.pick(0, 1, 2), d.pick(0, 1)) if count else (1, 1)
    return [x], d.pick(
        lambda x: nn.batch_norm([x, *parameters], axis=axis, use_stats=use_stats),
        lambda x: nn.group_norm([x, *parameters[:2]], axis=axis, group=group),
    )


@case
def layer_norm(d):
    x = d.array(d.ints(3, 3, 5))
    axis = d.axis(x)
    return [x, d.array(x.shape[axis:]), d.array(x.shape[axis:])], lambda *x: nn.layer_norm(x, axis)


@case
def lp_norm(d):
    x = d.tensor(*FLOATS)
    options = {"p": d.pick(1, 2), "reduction": d.pick("sum", "mean"), "epsilon": d.pick(1e-12, 1.5)}
    axes = d.axis_range(x)
    return [x], lambda x: nn.lp_norm(x, **options, **axes)


@case
def channel_norm(d):
    x, mean, std = d.tensor(), d.array([5]).tolist(), (np.abs(d.array([5])) + 1).tolist()
    options = {"axis": d.axis(x), "perm": d.pick(None, d.sample(range(x.ndim), x.ndim))}
    dtype = d.pick("float16", *FLOATS)
    return [x], lambda x: nn.channel_norm(x, mean, std, dtype=dtype, **options)


@case
def layout(d):
    x = d.tensor(*ALL, "bool")
    starts = [d.randrange(size) for size in x.shape[: d.randint(1, x.ndim)]]
    sizes = [d.randint(-1, x.shape[at] - start) for at, start in enumerate(starts)]
    pads, mode = (
        [d.ints(2, 0, min(size - 1, 2)) for size in x.shape],
        d.pick("constant", "reflect", "edge"),
    )
    repeats, axes, axis = d.ints(d.randint(1, 5), 1, 2), d.axis_range(x), d.axis(x)
    return [x], lambda x: [
        dragon.slice(x, starts, sizes),
        dragon.pad(x, pads, mode, 1),
        dragon.tile(x, repeats),
        dragon.flatten(x, **axes),
        dragon.transpose(x),
        dragon.squeeze(x),
        dragon.squeeze(x, axis),
        dragon.expand_dims(x, [axis]),
        dragon.expand_dims(x, [0, -1]),
        dragon.broadcast_to(x, [2, *[-1] * x.ndim]),
        dragon.concat([x, x], axis),
        *dragon.unstack(x, axis),
    ]


@case
def split(d):
    parts = d.pick(1, 2, 3, 4, [2, 5], [1, 5, 1])
    return [d.array([2, 7], d.pick(*ALL))], lambda x: dragon.split(x, parts, -1)


@case
def indexing(d):
    x = d.tensor(rank=2)
    axes, axis, k = d.axis_range(x), d.axis(x), d.randint(-2, 2)
    count = np.prod(x.shape[axes["axis"] : axes["end_axis"] % x.ndim + 1])
    picks = np.array([d.ints(3, -count, count - 1)])
    places = np.take(np.argsort(d.array(x.shape), axis), [0], axis)
    return [x, picks, places, d.array(x.shape, x.dtype.name)], lambda x, picks, places, updates: [
        dragon.gather([x, picks], **axes),
        dragon.gather_elements([x, places], axis),
        dragon.scatter_elements([x, places, updates], axis),
        dragon.one_hot(math.abs(picks), 70, 2.5, -1),
        dragon.tril(x, k),
        dragon.triu(x, k),
    ]


@case
def unique(d):
    inverse, counts = d.flag(), d.flag()
    return [d.tensor(*FLOATS, "int32", "int64", "uint8")], lambda x: dragon.unique(
        x, inverse, counts
    )


@case
def reductions(d):
    x = d.tensor(*FLOATS, "int32", "int64")
    x = (np.random.default_rng(0).permutation(x.size).reshape(x.shape) - 3).astype(x.dtype)
    axis, keep, flags = d.axis(x), d.flag(), (d.flag(), d.flag())
    axes = d.pick(None, d.sample(range(x.ndim), d.randint(1, x.ndim)))
    return [x], lambda x: [
        *(reduce(x, axes, keep) for reduce in (math.sum, math.max, math.min)),
        math.mean(dragon.cast(x, "float32"), axes, keep),
        math.argmax(x, axis, keep),
        math.argmin(x, axis, keep),
        math.cumsum(x, axis, *flags),
        *math.top_k(x, x.shape[axis], axis, flags[0]),
    ]


@case
def ties(d):
    x = np.sign(d.array([4, 5]))
    axis = d.axis(x)
    return [x], lambda x: [math.argmax(x, axis), math.argmin(x, axis), *math.top_k(x, 3, axis)]


@case
def elementwise(d):
    x = d.tensor()
    y = d.array(x.shape[-1:], x.dtype.name)
    binary = (math.add, math.sub, math.mul, math.maximum, math.minimum, math.equal, math.not_equal)
    logical = (math.less, math.greater_equal, math.logical_and, math.logical_or, math.logical_xor)
    return [x, y], lambda x, y: [
        *(function([x, y]) for function in binary + logical),
        *(function(x) for function in (math.abs, math.sign, math.square, math.logical_not)),
        math.clip(x, 1, 5),
        dragon.where([x > y, x, y]),
        dragon.bitwise.invert(x > y if "float" in x.dtype else x),
        dragon.ones_like(x),
    ]


@case
def activations(d):
    plain = (nn.relu, nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.gelu, nn.silu, nn.hardswish)
    x = d.tensor(*FLOATS) * 4
    axis = d.axis(x)
    return [x], lambda x: [*(each(x) for each in plain), nn.hardsigmoid(x), nn.log_softmax(x, axis)]


@case
def gemm(d):
    first, second = d.flag(), d.flag()
    rows = d.ints(d.randint(1, 2), 2, 3)
    a = d.array([*rows, 4])
    depth = int(np.prod(rows)) if first else 4
    arrays = [a, d.array([5, depth] if second else [depth, 5]), d.array([5])][: d.pick(2, 3)]
    alpha, beta = d.pick(1.0, 0.5), d.pick(1.0, 2.0)
    return arrays, lambda *x: math.gemm(x, alpha, beta, first, second)


@case
def affine(d):
    x = d.tensor(*FLOATS)
    axes = sorted(d.sample(range(x.ndim), d.randint(1, x.ndim)))
    parameters = [d.array([x.shape[at] for at in axes], x.dtype.name) for _ in range(d.pick(1, 2))]
    return [x, *parameters], lambda *x: math.affine(x, axes)


@case
def eye(d):
    k, dtype = d.randint(-2, 2), d.pick(*ALL)
    return [d.tensor(rank=2)], lambda x: [
        dragon.eye(3, 4, k, dtype),
        torch.eye(2, 3),
        dragon.eye_like(x, k, dtype),
    ]


@case
def network(d):
    layers, width = torch.nn, d.pick(4, 8)
    model = layers.Sequential(
        layers.Conv2d(3, width, 3, d.pick(1, 2), 1),
        d.pick(layers.BatchNorm2d(width), layers.GroupNorm(2, width)),
        d.pick(layers.ReLU(True), layers.ReLU6(), layers.SiLU(), layers.Hardswish()),
        d.pick(layers.MaxPool2d(3, 2, 1), layers.AvgPool2d(2, 2), layers.PixelUnshuffle(2)),
        d.pick(layers.Upsample(scale_factor=2.0), layers.ReflectionPad2d(1), layers.Dropout()),
        layers.AdaptiveAvgPool2d(1),
        layers.Flatten(),
    ).eval()
    return [d.array([2, 3, 16, 16])], lambda x: model(
        torch.Tensor(impl=x._impl, device=torch.device("cpu"))
    )
