"""Convolutions and pools."""

import numpy as np

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.idioms import along
from onnxsmith.builder.values import Step
from onnxsmith.model import DType
from onnxsmith.operators import traits
from onnxsmith.transforms.fitting.rules.table import (
    again,
    array,
    fixed,
    require,
    rewrites,
    setting,
)

_CONVOLUTIONS = ("Conv", "ConvTranspose")
_MOST_GROUPS = 16


def _kernel(s: Step) -> list[int]:
    return list(s.attributes.get("kernel_shape") or fixed(s[1].dims[2:]))


@rewrites(
    *_CONVOLUTIONS, *traits.POOLS, *traits.GLOBAL_POOLS, "InstanceNormalization", mends="rank"
)
def _in_two_dimensions(b: Builder, s: Step) -> Value:
    require(s[0].rank == 3)
    lifted = 2 if s.op_type in _CONVOLUTIONS else 1
    inputs = [b.unsqueeze(s[at], [2]) if at < lifted else x for at, x in enumerate(s.inputs)]
    neutral = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_shape": 1}
    neutral |= {"pads": 0, "output_padding": 0}
    attributes = {
        name: [number for own in s.attributes[name] for number in (neutral[name], own)]
        for name in neutral.keys() & s.attributes.keys()
    }
    return b.squeeze(again(b, s, *inputs, **attributes), [2])


@rewrites(*_CONVOLUTIONS, *traits.POOLS, mends="auto_pad")
def _explicit_pads(b: Builder, s: Step) -> Value:
    mode, kernel = setting(s, "auto_pad"), np.array(_kernel(s))
    require(mode != "NOTSET" and not setting(s, "ceil_mode") and not setting(s, "output_shape"))
    strides, dilations = (np.array(setting(s, name, 1)) for name in ("strides", "dilations"))
    total = (kernel - 1) * dilations + 1 - strides
    if mode == "VALID":
        total = 0 * kernel
    elif s.op_type == "ConvTranspose":
        require(not any(setting(s, "output_padding", ())))
    elif (strides > 1).any():
        total = total + -np.array(fixed(s[0].dims[2:])) % strides
    # Runtimes disagree on a dilated pool, and on padding that comes out negative.
    require(mode == "VALID" or s.op_type == "Conv" or ((dilations == 1) & (total >= 0)).all())
    small = np.maximum(total, 0) // 2
    large = np.maximum(total, 0) - small
    pads = np.concatenate([small, large] if mode == "SAME_UPPER" else [large, small])
    return again(b, s, *s.inputs, auto_pad=None, pads=pads.tolist())


@rewrites("Conv", "AveragePool", "MaxPool", mends="pads auto_pad")
def _separate_pad(b: Builder, s: Step) -> Value:
    pads = list(setting(s, "pads", ()))
    require(any(pads) and not setting(s, "ceil_mode"))
    require(s.op_type != "AveragePool" or setting(s, "count_include_pad"))
    require(s.op_type != "MaxPool" or s[0].dtype == DType.FLOAT)
    begins, ends = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    fill = float(np.finfo(np.float32).min) if s.op_type == "MaxPool" else None
    x = b.op("Pad", s[0], [0, 0, *begins, 0, 0, *ends], fill)
    return again(b, s, x, *s.inputs[1:], pads=None)


@rewrites("AveragePool", "MaxPool", mends="ceil_mode")
def _without_ceil_mode(b: Builder, s: Step) -> Value:
    """More padding at the end makes room for the last window."""
    require(setting(s, "ceil_mode") and setting(s, "auto_pad") == "NOTSET")
    kernel, sizes = np.array(_kernel(s)), np.array(fixed(s[0].dims[2:]))
    strides, dilations = (np.array(setting(s, name, 1)) for name in ("strides", "dilations"))
    begins, ends = np.reshape(setting(s, "pads", [0] * 2 * len(kernel)), (2, -1))
    extra = -(sizes + begins + ends - (kernel - 1) * dilations - 1) % strides
    require((ends + extra < kernel).all() and not (extra.any() and setting(s, "count_include_pad")))
    return again(b, s, s[0], ceil_mode=None, pads=[*begins.tolist(), *(ends + extra).tolist()])


@rewrites(*_CONVOLUTIONS, mends="B")
def _separate_bias(b: Builder, s: Step) -> Value:
    return again(b, s, s[0], s[1]) + along(b, s[2], 1, s[1].rank)


@rewrites("Conv", mends="dilations")
def _dilated_weight(b: Builder, s: Step) -> Value:
    weight, dilations = array(s[1]), setting(s, "dilations", ())
    kernel = [(size - 1) * step + 1 for size, step in zip(_kernel(s), dilations, strict=True)]
    require(weight.shape[2:] != tuple(kernel) and np.prod(kernel) <= 16 * np.prod(weight.shape[2:]))
    spread = np.zeros((*weight.shape[:2], *kernel), weight.dtype)
    spread[tuple(slice(None, None, step) for step in (1, 1, *dilations))] = weight
    return again(b, s, s[0], spread, *s.inputs[2:], dilations=None, kernel_shape=kernel)


@rewrites(*_CONVOLUTIONS, mends="group")
def _separate_groups(b: Builder, s: Step) -> Value:
    count = setting(s, "group")
    require(1 < count <= _MOST_GROUPS)
    (channels,) = fixed([s[0].dims[1]])
    parts = [b.ops("Split", count, s[0], [channels // count] * count, axis=1)]
    parts += [[b.constant(each) for each in np.split(array(x), count)] for x in s.inputs[1:]]
    groups = (again(b, s, *inputs, group=None) for inputs in zip(*parts, strict=True))
    return b.op("Concat", *groups, axis=1)
