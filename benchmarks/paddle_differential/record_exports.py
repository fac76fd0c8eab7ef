"""Export Python control flow with paddle.jit.save, as users do. Run it with Paddle's Python."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional

WIDTH = 6
SHAPES = ([2, 4, WIDTH], [1, 3, WIDTH], [3, 7, WIDTH])
LAYERS: dict[str, Any] = {}


def exported(function: Any) -> Any:
    """Register a layer, or a function of `x`, whose shape is [batch, steps, WIDTH]."""

    class Calling(nn.Layer):
        def forward(self, x: Any) -> Any:
            return function(x)

    LAYERS[function.__name__.lower()] = function if isinstance(function, type) else Calling
    return function


@exported
class TableDecoder(nn.Layer):
    """Attention that writes each step into a buffer, and stops once every row has ended."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.cell = nn.Linear(8, WIDTH), nn.GRUCell(WIDTH + 5, 8)
        self.classify = nn.Linear(8, 5)

    def forward(self, x: Any) -> Any:
        batch = paddle.shape(x)[0]
        hidden, scores = paddle.zeros((batch, 8)), paddle.zeros((batch, 8, 5))
        tokens, last = paddle.zeros((batch, 8), "int64"), paddle.zeros([batch], "int32")
        for step in range(paddle.to_tensor(8)):
            attention = functional.softmax(x @ self.query(hidden).unsqueeze(2), 1)
            seen = paddle.concat([(attention * x).sum(1), functional.one_hot(last, 5)], 1)
            output, hidden = self.cell(seen, hidden)
            score = self.classify(output)
            last = score.argmax(1, dtype="int32")
            scores[:, step, :] = score
            tokens[:, step] = last
            if (tokens == 4).any(-1).all():
                break
        return functional.softmax(scores[:, : step + 1])


@exported
class Cells(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.both_ways = nn.BiRNN(nn.LSTMCell(WIDTH, 3), nn.LSTMCell(WIDTH, 3))

    def forward(self, x: Any) -> Any:
        return self.both_ways(x)[0]


@exported
class GrowingDecoder(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(WIDTH, 2, 8)

    def forward(self, x: Any) -> Any:
        y = x[:, :1]
        while paddle.shape(y)[1] < paddle.shape(x)[1]:
            length = paddle.shape(y)[1]
            mask = paddle.triu(paddle.full([length, length], -1e9), 1)
            y = paddle.concat([y, self.layer(y, x, mask)[:, -1:]], 1)
        return y


@exported
def early_return(x: Any) -> Any:
    assert paddle.shape(x)[0] > 0
    if x.mean() > 0:
        return x * 2
    if paddle.shape(x)[0] > 2:
        return x[:1]
    return -x


@exported
def skipping(x: Any) -> Any:
    total, rows = paddle.zeros([WIDTH]), [x[:, 0]]
    for step in range(paddle.shape(x)[1]):
        if x[0, step, 0] > 0:
            continue
        total = total + x[0, step]
        rows.append(x[:, step])
    return total, paddle.concat(rows)


def _rows(x: Any) -> Any:
    rows = []
    for step in range(paddle.shape(x)[1]):
        rows.append(x[:, step] * 2)
    return rows


@exported
def array_pop(x: Any) -> Any:
    rows = _rows(x)
    last = rows.pop()
    return last + rows.pop(0), paddle.stack(rows)


@exported
def slice_array(x: Any) -> Any:
    rows = _rows(x)
    return paddle.concat(rows[1:3]), paddle.stack(rows[-2:], 1), rows[-1]


@exported
def nested_writes(x: Any) -> Any:
    y = paddle.zeros_like(x)
    for row in range(paddle.shape(x)[0]):
        for step in range(paddle.shape(x)[1]):
            y[row, step] = x[row, : step + 1].sum(0)
    return y


@exported
def few_or_no_rows(x: Any) -> Any:
    rows = x.reshape([-1, WIDTH])
    rows = rows[rows[:, 0] > 1.8]
    count = paddle.shape(rows)[0]
    return (
        rows.reshape([-1, 2, 3]).flatten(1),
        rows.unsqueeze(0).flatten(0, 1),
        rows.reshape([count, 2, 3, 1]).flatten(1, 2),
        rows.T.reshape([2, 3, count]),
        rows.sum(0),
        functional.softmax(rows),
    )


@exported
def einsum_in_loop(x: Any) -> Any:
    """Paddle unpacks the results that einsum keeps for the backward pass, and never uses them."""
    total = x[:, 0]
    for step in range(paddle.shape(x)[1]):
        total = paddle.einsum("bi,bi->bi", total.tanh(), x[:, step])
        if paddle.equal_all(total > 0, x[:, step] > 0):
            total = paddle.einsum("bi,bj->bj", total, x[:, 0])
    return total


class _Squash(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        return x.tanh()

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


@exported
def pylayer(x: Any) -> Any:
    return _Squash.apply(x) + 1


def record(layer: Any, folder: Path) -> None:
    layer.eval()
    spec, prefix = paddle.static.InputSpec([None, None, WIDTH]), str(folder / "inference")
    paddle.jit.save(paddle.jit.to_static(layer, [spec], full_graph=True), prefix)
    saved = paddle.jit.load(prefix)
    for run, shape in enumerate(SHAPES):
        results = saved(x := paddle.randn(shape))
        results = results if isinstance(results, list | tuple) else [results]
        outputs = {f"out{at}": each.numpy() for at, each in enumerate(results)}
        np.savez(folder / f"io{run + 1 if run else ''}.npz", in0=x.numpy(), **outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name, layer in list(LAYERS.items()):  # exporting a function runs its decorator again
        paddle.seed(args.seed)
        record(layer(), args.folder / f"{name}-{args.seed}-0")


if __name__ == "__main__":
    main()
