"""Cases for operators that make, reshape, index and rearrange tensors."""

from typing import Any

import numpy as np
import paddle
from drawing import ANY, INDICES, WIDE, Draw, call, case
from paddle.nn import functional


@case("full full_like full_with_tensor empty empty_like assign_value fill full_batch_size_like")
def filling(r: Draw, name: str) -> Any:
    shape, dtype, value = r.shape(empty=True), r.pick(*ANY), r.pick(0, 1, 2.5, 100)
    x = r.tensor(shape, r.pick(*ANY))
    if name.startswith("empty"):  # the values are not defined
        return paddle.shape(
            paddle.empty(r.listed(shape), dtype)
            if name == "empty"
            else call(name, x, getattr(paddle, dtype), paddle.CPUPlace())
        ), x
    if name == "assign_value":
        return paddle.assign(r.values(shape, dtype)), x
    if name == "fill":
        return call(name, x, value)
    if name == "full_batch_size_like":
        return call(
            name,
            r.tensor([3, 2]),
            [4, 5],
            paddle.float32,
            value,
            r.int(0, 1),
            r.int(0, 1),
            paddle.CPUPlace(),
        )
    if name == "full_like":
        return paddle.full_like(x, value, r.pick(None, dtype))
    return paddle.full(
        r.listed(shape), value if name == "full" else r.tensor([1], dtype, fixed=[0]), dtype
    ), x


@case("arange range linspace eye one_hot")
def counting(r: Draw, name: str) -> Any:
    dtype, anchor = r.pick(*WIDE, *INDICES), r.tensor([1])
    if name == "one_hot":
        return functional.one_hot(
            r.tensor(r.shape(), r.pick(*INDICES), 0, 3), r.number(r.int(4, 6), "int32")
        )
    if name == "eye":
        return paddle.eye(
            r.number(r.int(1, 4), "int64"), r.pick(None, r.number(r.int(1, 4), "int64")), dtype
        ), anchor
    start, end = r.int(-5, 5), r.int(-9, 9)
    if name == "linspace":
        return paddle.linspace(
            r.number(start, dtype), r.number(end, dtype), r.number(r.int(1, 8), "int32"), dtype
        ), anchor
    step = (r.int(1, 3) if dtype in INDICES else r.pick(0.25, 0.3, 1.5)) * (
        1 if end >= start else -1
    )
    if dtype not in INDICES and r.flag():  # a whole number of steps, so that rounding decides
        step = r.real(0.01, 1) * r.pick(1, -1)
        end = round(start + step * r.int(1, 30), 2)
    r.renamed = "arange", name
    return paddle.arange(
        r.number(start, dtype), r.number(end, dtype), r.number(step, dtype), dtype
    ), anchor


@case("shape shape64 numel nonzero")
def questions(r: Draw, name: str) -> Any:
    return call(name, r.tensor(r.shape(name == "nonzero", empty=True), r.pick(*ANY), -1, 1))


@case("reshape flatten squeeze unsqueeze transpose")
def reshaping(r: Draw, name: str) -> Any:
    shape = r.shape(empty=True)
    if name == "squeeze":
        shape = [r.pick(1, size) for size in shape]
        return paddle.squeeze(r.tensor(shape, r.pick(*ANY), fixed=range(4)), r.axes(shape) or None)
    x = r.tensor(shape, r.pick(*ANY))
    if name == "unsqueeze":
        return paddle.unsqueeze(
            x, [r.int(-len(shape) - 1 - at, len(shape) + at) for at in range(r.int(1, 2))]
        )
    if name == "transpose":
        return paddle.transpose(x, r.axes(shape, len(shape)))
    if name == "flatten":
        start = r.int(0, max(len(shape) - 1, 0))
        return paddle.flatten(x, start, r.pick(-1, r.int(start, max(len(shape) - 1, 0))))
    target = [*r.rng.permutation(shape).astype(int).tolist(), *[1] * r.int(0, 1)]
    target = [
        r.pick(0, paddle.shape(x)[at]) if shape[at : at + 1] == [size] else size
        for at, size in enumerate(target)
    ]
    if target and r.flag() and 0 not in shape:
        target[r.axis(target)] = -1
    return paddle.reshape(
        x, r.listed(target) if all(isinstance(each, int) for each in target) else target
    )


@case("expand expand_as broadcast_tensors tile meshgrid")
def growing(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1), r.pick(*ANY)
    small = r.broadcastable(shape)
    x = r.tensor(small, dtype)
    if name == "expand":
        kept = [
            r.pick(size, -1) if at >= len(shape) - len(small) else size
            for at, size in enumerate(shape)
        ]
        return paddle.expand(x, r.listed(kept))
    if name == "tile":
        return paddle.tile(x, r.listed(r.ints(r.int(1, 4), 1, 3)))
    if name == "meshgrid":
        return paddle.meshgrid([r.tensor(r.shape(0, 1), dtype) for _ in range(r.int(2, 3))])
    return (
        paddle.expand_as(x, r.tensor(shape, dtype))
        if name == "expand_as"
        else paddle.broadcast_tensors([x, r.tensor(shape, dtype)])
    )


@case("concat stack split split_with_num unbind unstack")
def joining(r: Draw, name: str) -> Any:
    shape, dtype, count = r.shape(1, empty=True), r.pick(*ANY), r.int(1, 3)
    axis, sizes = r.axis(shape), r.ints(count, name != "concat", 3)

    def part(size: int, *, fixed: bool = False) -> Any:
        sized = shape.copy()
        sized[axis] = size
        return r.tensor(sized, dtype, fixed=[axis % len(shape)] * fixed)

    if name == "concat":
        return paddle.concat([part(size) for size in sizes], axis)
    if name == "stack":
        return paddle.stack([part(2) for _ in sizes], r.axis([*shape, 1]))
    if name == "split":
        sections = [r.number(size, "int64") for size in sizes]
        sections[r.axis(sizes)] = -1
        return paddle.split(part(sum(sizes)), r.pick(sizes, sections), axis)
    if name == "split_with_num":
        return paddle.split(part(count * 2), count, axis)
    return getattr(paddle, name)(part(count, fixed=True), axis)


@case("flip roll tril triu repeat_interleave repeat_interleave_with_tensor_index pad")
def moving(r: Draw, name: str) -> Any:
    shape = r.shape(2 if name.startswith("tri") else 1, empty=True)
    x, axes, axis = r.tensor(shape, r.pick(*ANY)), r.axes(shape), r.axis(shape)
    if name == "flip":
        return paddle.flip(x, axes)
    if name == "roll":
        return paddle.roll(x, r.listed(r.ints(max(len(axes), 1), -7, 7)), axes or None)
    if name == "pad":
        return call(name, x, r.ints(2 * len(shape), 0, 2), r.pick(0.0, 2.5))
    if name.startswith("tri"):
        return call(name, x, r.int(-4, 4))
    return paddle.repeat_interleave(
        x,
        r.int(1, 3)
        if name == "repeat_interleave"
        else r.tensor([shape[axis]], r.pick(*INDICES), 0, 3),
        axis,
    )


@case("pad3d")
def pad3d(r: Draw, name: str) -> Any:
    count = r.int(1, 3)
    layout = r.pick(*[("NCL", "NLC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")][count - 1])
    x, mode = (
        r.tensor(r.ints(count + 2, 3, 4), r.pick(*WIDE, *INDICES)),
        r.pick("constant", "reflect", "replicate", "circular"),
    )
    pads = r.ints(2 * count, 0, 2)
    return functional.pad(
        x, r.pick(pads, r.feed(np.int32(pads), [0])), mode, r.pick(0.0, 1.5), layout
    )


def bounds(r: Draw, count: int) -> list[int]:
    return [r.pick(r.int(-7, 7), r.int(-3, 3), 2**31 - 1, -(2**31)) for _ in range(count)]


@case("slice strided_slice")
def slicing(r: Draw, name: str) -> Any:
    shape = r.shape(1)
    x, axes = r.tensor(shape, r.pick(*ANY)), [axis % len(shape) for axis in r.axes(shape, 1)]
    if r.flag():
        return x[subscript(r, shape)]
    lists = [bounds(r, len(axes)), bounds(r, len(axes))]
    lists += [[r.pick(1, 2, -1, -2) for _ in axes]] * (name == "strided_slice")
    return getattr(paddle, name)(x, axes, *map(r.listed, lists))


def subscript(r: Draw, shape: list[int]) -> tuple[Any, ...]:
    items: list[Any] = []
    for size in shape[: r.int(1, len(shape))]:
        index = r.int(-size, size - 1)
        ends = [r.pick(None, r.int(-size, size)) for _ in range(2)]
        items += [None] * (r.int(0, 5) == 0)
        items.append(r.pick(index, slice(None), slice(*ends), slice(*ends, r.pick(2, -1, -2))))
        if r.int(0, 7) == 0:
            index = size - 1 if index == -1 else index  # beside a step, Paddle finds nothing at -1
            items[-1] = (
                slice(r.feed(np.int64(index)), None) if r.flag() else r.feed(np.int64(index))
            )
    return tuple(items)


@case("set_value set_value_with_tensor")
def set_value(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1), r.pick(*WIDE, *INDICES, "bool")
    x, where = r.tensor(shape, dtype), subscript(r, shape)
    if name == "set_value":
        return paddle.static.setitem(x, where, 7)
    plain = [
        0
        if isinstance(each, paddle.pir.Value)
        else slice(0, 1)
        if isinstance(each, slice) and isinstance(each.start, paddle.pir.Value)
        else each
        for each in where
    ]
    return paddle.static.setitem(
        x, where, r.tensor(r.broadcastable(list(np.empty(shape)[tuple(plain)].shape)), dtype)
    )


@case("gather index_select gather_nd take_along_axis index_sample masked_select embedding")
def picking(r: Draw, name: str) -> Any:
    shape, kind = (
        r.shape(2, 2) if name in ("index_sample", "embedding") else r.shape(1),
        r.pick(*INDICES),
    )
    x, axis = r.tensor(shape, r.pick(*ANY)), r.axis(shape)
    low = -shape[axis] * r.flag()
    if name == "masked_select":
        return paddle.masked_select(x, r.tensor(r.broadcastable(shape), "bool"))
    if name == "embedding":
        return functional.embedding(
            r.tensor(r.shape(), kind, 0, shape[0] - 1), r.weight(shape), r.pick(None, 0, -1)
        )
    if name == "index_sample":
        return paddle.index_sample(x, r.tensor([shape[0], 3], kind, 0, shape[1] - 1))
    if name == "gather_nd":
        depth, outer = r.int(1, len(shape)), r.shape(0, 2)
        index = np.stack([r.values(outer, kind, -size, size - 1) for size in shape[:depth]], -1)
        return paddle.gather_nd(x, r.feed(index, [len(outer)]))
    if name == "take_along_axis":
        sizes = [r.int(1, size) for size in shape]
        return call(name, x, r.tensor(sizes, kind, low, shape[axis] - 1), axis % len(shape))
    # Along any axis but the first, Paddle gives an empty gather the wrong shape.
    sizes = r.pick([3], [0 if axis == 0 else 1], [], [3, 1]) if name == "gather" else [r.int(1, 6)]
    return call(name, x, r.tensor(sizes, kind, low, shape[axis] - 1, fixed=[1]), axis)


@case("index_put scatter scatter_nd_add index_add put_along_axis")
def scattering(r: Draw, name: str) -> Any:
    shape, dtype, kind = r.shape(1), r.pick(*WIDE, *INDICES), r.pick(*INDICES)
    x, axis, depth, adding = r.tensor(shape, dtype), r.axis(shape), r.int(1, len(shape)), r.flag()
    if name == "index_put" and r.flag():
        value = r.tensor(r.broadcastable(shape[depth:]), dtype)
        return call(name, x, [r.tensor(shape[:depth], "bool")], value, adding)
    if name == "index_put":
        outer = r.shape(1, 2)
        indices = [
            r.tensor(r.pick(outer, outer[-1:]) if at else outer, kind, -size, size - 1)
            for at, size in enumerate(shape[:depth])
        ]
        return call(
            name,
            x,
            indices,
            r.tensor(r.broadcastable([*outer, *shape[depth:]] if adding else shape[depth:]), dtype),
            adding,
        )
    if name == "scatter":
        count = r.int(1, 4)
        index = r.tensor(
            r.pick([count], [count, 1]), kind, -shape[0] * r.flag(), shape[0] - 1, fixed=[1]
        )
        return call(name, x, index, r.tensor([count + r.flag(), *shape[1:]], dtype), not adding)
    if name == "scatter_nd_add":
        outer = r.pick(r.shape(0, 2), [2000])
        index = np.stack([r.values(outer, kind, 0, size - 1) for size in shape[:depth]], -1)
        return call(name, x, r.feed(index, [len(outer)]), r.tensor([*outer, *shape[depth:]], dtype))
    sizes = shape.copy() if name == "index_add" else [r.int(1, size) for size in shape]
    index = r.tensor([sizes[axis]] if name == "index_add" else sizes, kind, 0, shape[axis] - 1)
    if name == "index_add":
        return call(name, x, index, r.tensor(sizes, dtype), axis)
    how = r.pick("assign", "add", "mul", "multiply", "mean", "amax", "amin")
    return call(name, x, index, r.tensor(sizes, dtype), axis % len(shape), how, r.flag())


@case("partial_concat partial_sum")
def partial(r: Draw, name: str) -> Any:
    start = r.int(-5 * (name == "partial_concat"), 4)
    r.replaced = (
        "add_n",
        name,
        {"start_index": start, "length": r.pick(-1, r.int(1, 6 - start % 6))},
    )
    return call("add_n", [r.tensor([3, 6]) for _ in range(2)])


@case("diagonal trace diag crop sequence_mask")
def cutting(r: Draw, name: str) -> Any:
    shape, dtype, offset = r.shape(2), r.pick(*WIDE, *INDICES), r.int(-2, 2)
    if name == "sequence_mask":
        lengths = r.tensor(r.shape(1, 2), r.pick(*INDICES), 1, 6)
        return functional.sequence_mask(lengths, r.pick(None, r.number(4, "int32")), dtype)
    if name == "diag":
        return call(name, r.tensor(r.ints(r.int(1, 2), 3, 5), dtype), offset, r.pick(0.0, 2.5))
    x = r.tensor(shape, dtype)
    if name == "crop":
        starts = [r.int(0, size - 1) for size in shape]
        sizes = [r.pick(-1, r.int(1, size - at)) for size, at in zip(shape, starts, strict=True)]
        return call(name, x, r.listed(sizes), r.listed(starts))
    return call(name, x, offset, *r.axes(shape, 2)[:2])
