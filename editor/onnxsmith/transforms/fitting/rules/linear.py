"""Matrix products."""

import math
import re

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.transforms.fitting.rules.table import (
    DynamicShape,
    fixed,
    floats,
    require,
    rewrites,
    setting,
)


def _operands(b: Builder, s: Step) -> tuple[Value, Value, Value | None]:
    """Those of a Gemm, with its attributes applied."""
    x, w, bias = floats(s[0]), s[1], s.input(2)
    x = b.transpose(x, (1, 0)) if setting(s, "transA") else x
    w = b.transpose(w, (1, 0)) if setting(s, "transB") else w
    beta = setting(s, "beta")
    return x, w * setting(s, "alpha"), bias * beta if bias and beta else None


@rewrites("Gemm", mends="alpha beta transA transB")
def _plain_gemm(b: Builder, s: Step) -> Value:
    return b.op("Gemm", *_operands(b, s))


@rewrites("Gemm", mends="alpha beta transA transB")
def _gemm_of_transposed_weight(b: Builder, s: Step) -> Value:
    x, w, bias = _operands(b, s)
    return b.op("Gemm", x, b.transpose(w, (1, 0)), bias, transB=1)


@rewrites("Gemm")
def _gemm_by_matmul(b: Builder, s: Step) -> Value:
    x, w, bias = _operands(b, s)
    x.refine([None, None])
    product = b.op("MatMul", x, w)
    return product + bias if bias else product


@rewrites("MatMul", mends="rank")
def _vectors_as_matrices(b: Builder, s: Step) -> Value:
    x, w = s[0], s[1]
    require(1 in (x.rank, w.rank))
    y = b.op("MatMul", b.unsqueeze(x, [0] * (x.rank == 1)), b.unsqueeze(w, [1] * (w.rank == 1)))
    return b.squeeze(y, [y.rank - 2] * (x.rank == 1) + [y.rank - 1] * (w.rank == 1))


@rewrites("MatMul", mends="rank")
def _one_batch_axis(b: Builder, s: Step) -> Value:
    require(s[0].rank > 3 and s[0].dims[:-2] == s[1].dims[:-2])
    x, w = (b.reshape(each, -1, fixed(each.dims[-2:])) for each in (s[0], s[1]))
    return _shaped(b, b.op("MatMul", x, w), s.outputs[0])


@rewrites("MatMul", mends="rank")
def _matmul_of_rows(b: Builder, s: Step) -> Value:
    require(s[0].rank > 2)
    return _shaped(b, b.op("MatMul", _rows(b, s), s[1]), s.outputs[0])


@rewrites("MatMul")
def _matmul_by_gemm(b: Builder, s: Step) -> Value:
    return _shaped(b, b.op("Gemm", _rows(b, s), floats(s[1])), s.outputs[0])


@rewrites("MatMul")
def _matmul_by_convolution(b: Builder, s: Step) -> Value:
    require(floats(s[1]).tensor and s[1].rank == 2)
    weight = b.unsqueeze(b.transpose(s[1], (1, 0)), [2, 3])
    x = b.reshape(s[0], -1, fixed(s[1].dims[:1]), 1, 1)
    return _shaped(b, b.op("Conv", x, weight, kernel_shape=[1, 1]), s.outputs[0])


def _rows(b: Builder, s: Step) -> Value:
    require(s[1].rank == 2)
    return s[0] if s[0].rank == 2 else b.reshape(s[0], -1, fixed(s[1].dims[:1]))


def _shaped(b: Builder, y: Value, like: Value) -> Value:
    """At most one dimension may be dynamic."""
    sizes = [size if isinstance(size, int) else -1 for size in like.dims]
    if sizes.count(-1) > 1 or 0 in sizes:
        raise DynamicShape
    return y if y.rank == like.rank == 2 else b.op("Reshape", y, sizes)


@rewrites("Einsum")
def _einsum(b: Builder, s: Step) -> Value:
    """Two operands at a time. An operand may not repeat a letter."""
    operands = [x for x in s.inputs if x]
    terms, result = _subscripts(setting(s, "equation"), operands)
    x, letters = operands[0], terms[0]
    for at in range(1, len(operands)):
        needed = result + "".join(terms[at + 1 :])
        x, letters = _summed(b, x, letters, needed + terms[at])
        y, others = _summed(b, operands[at], terms[at], needed + letters)
        x, letters = _product(b, x, letters, y, others, needed)
    x, letters = _summed(b, x, letters, result)
    return _ordered(b, x, letters, result)


def _subscripts(equation: str, operands: list[Value]) -> tuple[list[str], str]:
    """Digits stand for the axes of an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms, spare = [], ""
    for term, x in zip(left.split(","), operands, strict=True):
        digits = "9876543210"[10 - (x.rank - len(term) + 3) :] if "..." in term else ""
        terms.append(term.replace("...", digits))
        require(len(set(terms[-1])) == len(terms[-1]) == x.rank)
        spare = max(spare, digits, key=len)
    if not arrow:
        result = "..." + "".join(sorted(c for c in re.sub("[.,]", "", left) if left.count(c) == 1))
    return terms, result.replace("...", spare)


def _summed(b: Builder, x: Value, letters: str, needed: str) -> tuple[Value, str]:
    axes = [at for at, letter in enumerate(letters) if letter not in needed]
    kept = "".join(letter for letter in letters if letter in needed)
    return b.op("ReduceSum", x, axes, keepdims=0) if axes else x, kept


def _ordered(b: Builder, x: Value, letters: str, order: str) -> Value:
    return b.transpose(x, map(letters.index, order))


def _product(
    b: Builder, x: Value, left: str, y: Value, right: str, needed: str
) -> tuple[Value, str]:
    batch = "".join(c for c in left if c in right and c in needed)
    inner = "".join(c for c in left if c in right and c not in needed)
    rows = "".join(c for c in left if c not in right)
    columns = "".join(c for c in right if c not in left)
    # Einsum broadcasts a size of 1 even along an axis that it sums, and MatMul does not.
    require(all((x.dims[left.index(c)] == 1) == (y.dims[right.index(c)] == 1) for c in inner))
    x = _ordered(b, x, left, batch + rows + inner)
    y = _ordered(b, y, right, batch + inner + columns)
    start = len(batch)
    if not inner:
        x = b.unsqueeze(x, range(x.rank, x.rank + len(columns)))
        return x * b.unsqueeze(y, range(start, start + len(rows))), batch + rows + columns
    if len(rows) == len(inner) == len(columns) == 1:
        return b.op("MatMul", x, y), batch + rows + columns
    # The rows stay axes of their own, which MatMul broadcasts, so they may be dynamic.
    depth, widths = (
        math.prod(fixed(y.dims[start:][: len(inner)])),
        fixed(y.dims[start + len(inner) :]),
    )
    x = b.reshape(x, [0] * (start + len(rows)), [1] * (not rows), depth)
    y = b.reshape(y, [0] * start, [1] * (len(rows) - 1), depth, math.prod(widths))
    return b.reshape(
        b.op("MatMul", x, y), [0] * (start + len(rows)), widths
    ), batch + rows + columns
