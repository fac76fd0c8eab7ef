"""Products of matrices and vectors."""

from onnxsmith.builder import Builder, Value, layers
from onnxsmith.builder.idioms import move_axis
from onnxsmith.formats.paddle.call import Call, converts


def _transposed(b: Builder, x: Value, wanted: bool) -> Value:
    return move_axis(b, x, -1, -2) if wanted and x.rank > 1 else x


@converts("matmul", "matmul_v2", "bmm", "mv")
def matmul(b: Builder, op: Call) -> Value:
    x, y = (
        _transposed(
            b,
            b.cast(op[slot], op.dtype),
            op.get(f"transpose_{name}", op.get(f"trans_{name}", False)),
        )
        for slot, name in enumerate("xy")
    )
    return b.op("MatMul", x, y)


@converts("linear_v2")
def linear(b: Builder, op: Call) -> Value:
    product = b.op("MatMul", op[0], _transposed(b, op[1], op.get("transpose_weight", False)))
    return product + op[2] if op.optional(2) else product


@converts("addmm")
def addmm(b: Builder, op: Call) -> Value:
    product, beta = b.op("MatMul", op[1], op[2]) * op.get("alpha"), op.get("beta")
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
