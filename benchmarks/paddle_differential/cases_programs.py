"""Cases for control flow, tensor arrays and writing in place."""

from typing import Any

import numpy as np
import paddle
from drawing import INDICES, WIDE, Draw, call, case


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


@case("in_place assign_out print memcpy")
def in_place(r: Draw, name: str) -> Any:
    shape = r.shape(1)
    x = r.tensor(shape) * 2
    if name == "print":
        return paddle.static.Print(x) + 1
    if name == "memcpy":
        return call(name, x, 0)
    before = x + 1
    after = (
        call("assign_out_", r.tensor(shape), x)
        if name == "assign_out"
        else call(r.pick("relu_", "exp_", "tanh_"), x)
    )
    return before, after + x


@case("select_input")
def select_input(r: Draw, name: str) -> Any:
    r.replaced = "where", name, {}
    return call(
        "where", r.tensor([1], "bool", fixed=[0]), *(r.tensor([1], fixed=[0]) for _ in range(2))
    )
