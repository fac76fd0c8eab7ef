"""The commonest cases of symbolic inference, so that most models need no sympy.

Importing it takes longer than all the rest of such a model's analysis. Each function gives what
`symbolic_engine` would, in the same spelling, or None where it leaves the answer to that.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from onnxsmith.analysis.inference.corrections import Dims, Inputs
from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.analysis.inference.values import ANY, SIZE_DTYPES, InferredValue
from onnxsmith.model import Node

_NAME = r"[A-Za-z_]\w*"
_PRODUCT = re.compile(rf"(?:([1-9]\d*)\*)?({_NAME}(?:\*{_NAME})*)")
_TERM = re.compile(rf"(?:([1-9]\d*)\*)?({_NAME})|(-?\d+)")


def sum_of(dims: Sequence[Dim]) -> Dim | None:
    """Of numbers, and of sums of positive multiples of names."""
    constant, multiples = 0, Counter[str]()
    for text in (term for dim in dims for term in str(dim).replace(" - ", " + -").split(" + ")):
        if not (term := _TERM.fullmatch(text)):
            return None
        if term[3]:
            constant += int(term[3])
        else:
            multiples[term[2]] += int(term[1] or 1)
    if not multiples:
        return constant
    text = " + ".join(str(_spelled(times, [name])) for name, times in sorted(multiples.items()))
    return f"{text} {'+' if constant > 0 else '-'} {abs(constant)}" if constant else text


def product_of(dims: Sequence[Dim], divisors: Sequence[Dim] = ()) -> Dim | None:
    """Of positive numbers and products of names, if the divisors cancel and no power is left."""
    above, below = _factors(dims), _factors(divisors)
    if above is None or below is None or above[0] % below[0] or below[1] - above[1]:
        return None
    names = above[1] - below[1]
    return _spelled(above[0] // below[0], sorted(names)) if names.total() == len(names) else None


def _factors(dims: Sequence[Dim]) -> tuple[int, Counter[str]] | None:
    numbers = [dim for dim in dims if isinstance(dim, int)]
    names: Counter[str] = Counter()
    for dim in dims:
        if isinstance(dim, str):
            if not (product := _PRODUCT.fullmatch(dim)):
                return None
            numbers.append(int(product[1] or 1))
            names.update(product[2].split("*"))
    return (math.prod(numbers), names) if min(numbers, default=1) > 0 else None


def _spelled(number: int, names: list[str]) -> Dim:
    return "*".join([str(number)] * (number != 1) + names) if names else number


def common_dims(node: Node, inputs: Inputs) -> Dims | None:
    """The output of a well-formed standard node to which onnx has no objection."""
    rule, first = _RULES.get(node.op_type), inputs[0] if inputs else None
    if rule is None or first is None or first.dims is None:
        return None
    dims = rule(node, first.dims, inputs)
    known = tuple([dim for dim in dims or () if dim is not None])
    return known if dims is not None and len(known) == len(dims) else None


_Partial = Sequence[Dim | None] | None


def _sizes(value: InferredValue | None) -> list[Dim] | None:
    if value is None or value.dtype not in SIZE_DTYPES or value.elements is None:
        return None
    sizes = [each if isinstance(each, str) else int(each) for each in value.elements]
    return None if ANY in sizes else sizes


def _reshape(node: Node, dims: Dims, inputs: Inputs) -> _Partial:
    target = _sizes(inputs[-1]) if len(inputs) == 2 else None
    if target is None or target.count(-1) > 1 or 0 in target[len(dims) :]:
        return None
    if not node.get("allowzero"):
        target = [dims[axis] if size == 0 else size for axis, size in enumerate(target)]
    others = [size for size in target if size != -1]
    return [product_of(dims, others) if size == -1 else size for size in target]


def _concat(node: Node, dims: Dims, inputs: Inputs) -> _Partial:
    axis, shapes = node.get("axis"), [(value and value.dims) or () for value in inputs]
    if axis is None or not -len(dims) <= axis < len(dims) or {*map(len, shapes)} != {len(dims)}:
        return None
    joined: list[Dim | None] = list(dims)
    joined[axis] = sum_of([shape[axis] for shape in shapes])
    return joined


def _range(node: Node, dims: Dims, inputs: Inputs) -> _Partial:
    match list(map(_sizes, inputs)):
        case [[0], [str(limit)], [1]]:
            return [sum_of([limit]) if " - " not in limit else None]
    return None


def _slice(node: Node, dims: Dims, inputs: Inputs) -> _Partial:
    """The first rows of a table, as for position embeddings."""
    match [_sizes(value) for value in inputs[1:]]:
        case [[0], [str(end)], [int(axis)], *steps] if steps in ([], [[1]]) and end.isidentifier():
            size = dims[axis] if -len(dims) <= axis < len(dims) else None
            if isinstance(size, int) and size > 1:
                sliced: list[Dim] = list(dims)
                sliced[axis] = f"Min({size}, {end})"
                return sliced
    return None


def _conv(node: Node, dims: Dims, inputs: Inputs) -> _Partial:
    """One that is padded to keep its size."""
    weight, count = inputs[1].dims if inputs[1] else None, len(dims) - 2
    if weight is None or len(weight) != len(dims) or node.get("auto_pad", "NOTSET") != "NOTSET":
        return None
    kernel, pads = node.get("kernel_shape", weight[2:]), node.get("pads", (0, 0) * count)
    dilations, ones = node.get("dilations", (1,) * count), (1,) * count
    if node.get("strides", ones) != ones or not len(kernel) == len(dilations) == len(pads) / 2:
        return None
    keeps_size = len(kernel) == count > 0 and all(
        isinstance(size, int) and step > 0 and step * (size - 1) == pads[axis] + pads[axis + count]
        for axis, (size, step) in enumerate(zip(kernel, dilations, strict=True))
    )
    return (dims[0], weight[0], *dims[2:]) if keeps_size else None


_RULES: dict[str, Callable[[Node, Dims, Inputs], _Partial]] = {
    "Concat": _concat,
    "Conv": _conv,
    "Range": _range,
    "Reshape": _reshape,
    "Slice": _slice,
}
