"""Products of matrices and vectors."""

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import count_up, move_axis, positive_axis, saturated, select, to_rank
from onnxsmith.formats.paddle.call import Call, converts


def _transposed(b: Builder, x: Value, wanted: bool) -> Value:
    return move_axis(b, x, -1, -2) if wanted and x.rank > 1 else x


def matrix_product(b: Builder, op: Call, x: Value, y: Value) -> Value:
    turn_x, turn_y = (op.get(f"transpose_{name}", op.get(f"trans_{name}", False)) for name in "xy")
    return b.op("MatMul", _transposed(b, x, turn_x), _transposed(b, y, turn_y))


@converts("matmul", "matmul_v2", "bmm", "mv")
def matmul(b: Builder, op: Call) -> Value:
    return matrix_product(b, op, b.cast(op[0], op.dtype), b.cast(op[1], op.dtype))


@converts("linear_v2")
def linear(b: Builder, op: Call) -> Value:
    product = b.op("MatMul", op[0], _transposed(b, op[1], op.get("transpose_weight", False)))
    return product + op[2] if op.optional(2) else product


@converts("addmm")
def addmm(b: Builder, op: Call) -> Value:
    product, beta = b.op("MatMul", op[1], op[2]) * float(op.get("alpha")), float(op.get("beta"))
    return product + op[0] * beta if beta else product


@converts("dot")
def dot(b: Builder, op: Call) -> Value:
    return b.op("ReduceSum", op[0] * op[1], [-1], keepdims=0)


@converts("einsum")
def einsum(b: Builder, op: Call) -> Value:
    equation = op.get("equation").replace(" ", "")
    # ONNX's grammar has small letters only.
    spare = (letter for letter in "abcdefghijklmnopqrstuvwxyz" if letter not in equation)
    if "->" not in equation:
        once = sorted(
            letter for letter in equation if letter.isalpha() and equation.count(letter) == 1
        )
        equation += "->" + "..." * ("..." in equation) + "".join(once)
    capitals = sorted(set(filter(str.isupper, equation)))
    table = str.maketrans(dict(zip(capitals, spare, strict=False)))
    return b.op("Einsum", *op.tensors(0), equation=equation.translate(table))


@converts("tril", "triu")
def triangle(b: Builder, op: Call) -> Value:
    return layers.triangle(b, op[0], op.get("diagonal"), op.kind == "triu")


def _diagonal(b: Builder, x: Value, offset: int, first: int = 0, second: int = 1) -> Value:
    """It runs along the last axis of the result."""
    pair = [positive_axis(first, x.rank), positive_axis(second, x.rank)]
    x = b.transpose(x, [axis for axis in range(x.rank) if axis not in pair] + pair)
    rows, columns, top, left = b.size(x, -2), b.size(x, -1), max(-offset, 0), max(offset, 0)
    steps = count_up(b, b.op("Min", rows - top, columns - left))
    flat = b.reshape(x, [0] * (x.rank - 2), rows * columns)
    return b.op("Gather", flat, (steps + top) * columns + (steps + left), axis=-1)


@converts("diagonal", "trace")
def diagonal(b: Builder, op: Call) -> Value:
    y = _diagonal(b, op[0], op.get("offset"), op.get("axis1"), op.get("axis2"))
    return y if op.kind == "diagonal" else b.op("ReduceSum", y, [y.rank - 1], keepdims=0)


@converts("diag")
def diag(b: Builder, op: Call) -> Value:
    x, offset, fill = op[0], op.get("offset"), op.get("padding_value")
    if x.rank == 2:
        return _diagonal(b, x, offset)
    row = b.op("Pad", to_rank(b, x, 1), [max(offset, 0), max(-offset, 0)])
    places = count_up(b, b.size(row, 0))
    on_it = b.op("Equal", b.unsqueeze(places + offset, [1]), places)
    return select(b, on_it, row, b.constant(saturated(fill, x.dtype)))
