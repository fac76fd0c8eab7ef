"""Cases for control flow, tensor arrays and writing in place."""

from typing import Any

import numpy as np
import paddle
from drawing import INDICES, WIDE, Draw, call, case
from paddle.nn import functional


@case("if")
def branch(r: Draw, name: str) -> Any:
    shape, dtype = r.shape(1), r.pick(*WIDE, *INDICES)
    x = r.tensor(shape, dtype)
    tests = [r.tensor(r.pick([], [1]), "bool", fixed=[0]) for _ in range(2)]
    other = r.pick(
        lambda: x, lambda: paddle.concat([x, x]), lambda: paddle.full([2] * len(shape), 3, dtype)
    )
    return paddle.static.nn.cond(
        tests[0], lambda: paddle.static.nn.cond(tests[1], lambda: x * 2, other), other
    )


@case("while")
def loop(r: Draw, name: str) -> Any:
    x, counter_shape = r.tensor(r.shape(1, 3)), r.pick([], [1])
    trips, grows, nested = r.tensor(counter_shape, "int64", 0, 4, [0]), r.flag(), r.flag()

    def body(count: Any, total: Any) -> list[Any]:
        total = paddle.concat([total, x]) if grows else total + x
        if nested:
            start = [paddle.zeros(counter_shape, "int64"), total]
            total = paddle.static.nn.while_loop(
                lambda j, _: j < count, lambda j, y: [j + 1, y * 0.5], start
            )[1]
        return [count + 1, total]

    count, total = paddle.static.nn.while_loop(
        lambda count, _: count < trips, body, [paddle.zeros(counter_shape, "int64"), x + 0.5]
    )
    return count, total, paddle.shape(total)


@case("array_write array_read array_length array_to_tensor slice_array_dense")
def arrays(r: Draw, name: str) -> Any:
    shape, dtype, count = r.shape(1, 3), r.pick("float32", *INDICES), r.int(1, 3)
    array = paddle.tensor.create_array(dtype)
    for at in [*range(count), r.int(0, count)]:
        paddle.tensor.array_write(r.tensor(shape, dtype), r.feed(np.int64([at]), [0]), array)
    if name == "array_read":
        return paddle.tensor.array_read(array, r.tensor([1], "int64", 0, count - 1, [0]))
    if name == "slice_array_dense":
        return array[r.int(-count, count - 1)]
    if name == "array_length":
        return paddle.tensor.array_length(array)
    return paddle.tensor.manipulation.tensor_array_to_tensor(
        array, r.int(0, len(shape) - 1), r.flag()
    )[0]


@case("in_place assign_out print memcpy memcpy_d2h memcpy_h2d")
def in_place(r: Draw, name: str) -> Any:
    shape = r.shape(1)
    x = r.tensor(shape) * 2
    if name == "print":
        return paddle.static.Print(x) + 1
    if name.startswith("memcpy"):
        r.renamed = "memcpy", name  # the other two need a GPU
        return call("memcpy", x, 0)
    before = x + 1
    after = (
        call("assign_out_", r.tensor(shape), x)
        if name == "assign_out"
        else call(r.pick("relu_", "exp_", "tanh_"), x)
    )
    return before, after + x


@case("select_input")
def select_input(r: Draw, name: str) -> Any:
    r.replaced = "clip", name, {}
    choices = (r.tensor([1], "int32", fixed=[0]) for _ in range(2))
    return call("clip", r.tensor([1], "int32", 0, 1, [0]), *choices)


def _link(r: Draw, x: Any, shape: list[int]) -> tuple[Any, list[int]]:
    """One more operator on `x`, whose true shape is `shape`. Returns both for its result."""
    rank, like = len(shape), np.empty(shape, bool)
    axis, order = r.int(0, rank - 1), r.rng.permutation(rank).tolist()
    size, sizes = paddle.shape(x)[axis], [paddle.shape(x)[at] for at in range(rank)]
    before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
    cut = (*[slice(None)] * axis, slice(r.int(-length, length - 1), None, r.pick(1, 2, -1)))
    pads = r.ints(2 * rank, 0, 1)
    padded = np.add(shape, pads[::2]) + pads[1::2]
    links = [
        (lambda: x.transpose(order), like.transpose(order).shape),
        (lambda: x.reshape([sizes[at] for at in order]), like.transpose(order).shape),
        (lambda: x.reshape([-1, size]), [like.size // length, length]),
        (lambda: x.reshape([*[0] * axis, -1]), [*before, int(np.prod(shape[axis:]))]),
        (lambda: x.flatten(0, axis), [int(np.prod(shape[: axis + 1])), *after]),
        (lambda: x[cut], like[cut].shape),
        (lambda: paddle.slice(x, [axis], [size // 2], [size]), [*before, -(-length // 2), *after]),
        (lambda: paddle.concat([x, x * 2], axis), [*before, 2 * length, *after]),
        (lambda: x.sum(axis, keepdim=True), [*before, 1, *after]),
        (lambda: x - x.mean(axis, keepdim=True).expand(sizes) / 2, shape),
        (lambda: x + (size * 2 - 1).cast("float32"), shape),
        (lambda: x * paddle.ones(sizes) + paddle.zeros([1] * rank), shape),
        (lambda: x + paddle.arange(sizes[-1]).cast("float32"), shape),
        (lambda: paddle.roll(x, 1, axis).flip(axis), shape),
        (lambda: call("pad", x, pads, 1.0), padded),
        (lambda: x.cast("float64").cast("float32"), shape),
        (lambda: x @ r.weight([shape[-1], 3]) + r.weight([3]), [*shape[:-1], 3]),
    ]
    if rank < 5:
        links += [
            (lambda: x.unsqueeze(axis), [*before, 1, length, *after]),
            (lambda: paddle.stack([x, -x], axis), [*before, 2, length, *after]),
            (lambda: x.expand([2, *sizes]), [2, *shape]),
        ]
    if rank > 1:
        links += [
            (lambda: x[(*[slice(None)] * axis, -1)], [*before, *after]),
            (lambda: x.max(axis), [*before, *after]),
        ]
    if rank == 4:
        halved = [shape[0], shape[1], *(-(-each // 2) for each in shape[2:])]
        doubled = [shape[0], shape[1], *(each * 2 for each in shape[2:])]
        links += [
            (lambda: functional.max_pool2d(x, 3, 2, 1), halved),
            (lambda: functional.interpolate(x, scale_factor=2), doubled),
            (lambda: functional.interpolate(x, [sizes[2] * 2, sizes[3] * 2]), doubled),
            (
                lambda: (
                    call(
                        "conv2d",
                        x,
                        r.weight([shape[1], shape[1], 3, 3]),
                        *([2, 2], [1, 1], "EXPLICIT", [1, 1], 1, "NCHW"),
                    )
                    + r.weight(r.pick([1, shape[1], 1, 1], [shape[1], 1, 1], [1]))
                ),
                halved,
            ),
        ] * 2
    build, result = r.pick(*links)
    return build(), [int(each) for each in result]


@case("chain chain_short chain_long chain_picture")
def chain(r: Draw, name: str) -> Any:
    """Operators in a row, with sizes read on the way: this tries what the importer simplifies."""
    shape = r.shape(4 if name == "chain_picture" else 1)
    values = [r.tensor(shape)]
    for _ in range({"chain_short": 3, "chain_long": 10}.get(name, 6)):
        x, shape = _link(r, values[-1], shape)
        values.append(x)
    return values[-1], paddle.shape(values[-1]), r.pick(*values[1:-1]) * 3


@case("bfloat16")
def in_bfloat16(r: Draw, name: str) -> Any:
    """On small whole numbers, which neither Paddle's truncation nor ONNX's rounding changes."""
    shape = r.shape(2, 3)
    x, y = (r.tensor(shape, "int32").cast("float32").cast(name) for _ in range(2))
    build = r.pick(
        lambda: x + y,
        lambda: x * y - x,
        lambda: x * 2 + 1,
        lambda: x > y,
        lambda: x == y,
        lambda: paddle.where(x < y, x, y),
        lambda: paddle.concat([x, y]),
        lambda: paddle.stack([x, y], -1),
        lambda: x.transpose([*range(len(shape))][::-1]).flatten(),
        lambda: x[::-1],
        lambda: x[0],
        lambda: x.expand([2, *shape]),
        lambda: x.sum(0),
        lambda: paddle.full_like(x, 3),
        lambda: paddle.maximum(x, y),
        lambda: paddle.static.setitem(x, 0, y[0]),
        lambda: paddle.gather(x, r.feed(np.int64([0, 0]))),
    )
    return build().cast("float32")
