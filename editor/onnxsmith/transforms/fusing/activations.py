"""Gelu, HardSwish, Swish and Mish. Each is its input times a gate, which is a function of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from onnxsmith.matching import Rules
from onnxsmith.model import Array, DType, Node
from onnxsmith.transforms.fusing.algebra import is_close, polynomial, product
from onnxsmith.transforms.fusing.fuser import NO_MATCH, Fuser
from onnxsmith.transforms.rewriting import NotApplicable

GELU, HARD_SWISH, SWISH, MISH = Rules(), Rules(), Rules(), Rules()
_PRODUCT = "y = Mul|Div (a, b)"
_TANH_SLOPE = math.sqrt(2 / math.pi)
_GELU_FORMS = {
    "Erf": ({}, (0, math.sqrt(0.5))),
    "Tanh": ({"approximate": "tanh"}, (0, _TANH_SLOPE, 0, 0.044715 * _TANH_SLOPE)),
}


@dataclass
class _Gate:
    """The product is x * (outer[0] + outer[1] * node(...))."""

    x: str
    node: Node
    outer: Array
    dtype: int

    def argument(self, rw: Fuser) -> Array | None:
        """The node's first input, as a polynomial in x."""
        found = polynomial(rw, rw.source(self.node.input(0)), self.x)
        return None if found is None else found[1]


def _gates(rw: Fuser, y: str, *op_types: str) -> Iterator[_Gate]:
    if (key := ("product", y)) not in rw.memo:
        rw.memo[key] = product(rw, y)
    whole = rw.memo[key]
    if not len(factors := whole.raised_to(1)) == len(whole.factors) == 2:
        return
    for x, gate in (factors, factors[::-1]):
        found = polynomial(rw, gate)
        node = rw.producer_of(found[0]) if found else None
        if found and node and node.is_op(*op_types) and len(found[1]) == 2:
            yield _Gate(x, node, found[1] * whole.coefficient, rw.dtype_of(x) or DType.FLOAT)


def _fuse(rw: Fuser, op_type: str, gate: _Gate, **attributes: object) -> str:
    rw.claim(op_type, gate.node, gate.dtype, gate.x)
    return rw.fused(op_type, gate.x, **attributes)


@GELU.add(_PRODUCT, shared=True)
def gelu(rw: Fuser, y: str) -> str:
    for gate in _gates(rw, y, *_GELU_FORMS):
        attributes, wanted = _GELU_FORMS[gate.node.op_type]
        argument = gate.argument(rw)
        for sign in () if argument is None else (1, -1):  # both functions are odd
            is_half = is_close(gate.outer, (0.5, sign * 0.5), gate.dtype)
            if argument is not None and is_half and is_close(sign * argument, wanted, gate.dtype):
                return _fuse(rw, "Gelu", gate, **attributes)
    raise NotApplicable(NO_MATCH)


@HARD_SWISH.add(_PRODUCT, shared=True)
def hard_swish(rw: Fuser, y: str) -> str:
    for gate in _gates(rw, y, "Clip", "HardSigmoid"):
        line = gate.argument(rw)
        if line is None or len(line) != 2:
            continue
        if gate.node.is_op("Clip"):
            bounds = [rw.scalar(name) for name in rw.inputs_of(gate.node)[1:]]
        elif match := rw.match("y = HardSigmoid <alpha = @a, beta = @b> (x)", gate.node.outputs[0]):
            line, bounds = line * match["a"] + (match["b"], 0), [0, 1]
        else:
            continue
        offset, slope = gate.outer
        found = [offset, *(slope * line), *(slope * each for each in bounds if each is not None)]
        if is_close(found, (0, 1 / 2, 1 / 6, 0, 1), gate.dtype):
            return _fuse(rw, "HardSwish", gate)
    raise NotApplicable(NO_MATCH)


@SWISH.add(_PRODUCT, shared=True)
def swish(rw: Fuser, y: str) -> str:
    for gate in _gates(rw, y, "Sigmoid"):
        line = gate.argument(rw)
        if line is not None and is_close([*gate.outer, *line[:-1]], (0, 1, 0), gate.dtype):
            return _fuse(rw, "Swish", gate, alpha=None if line[1] == 1 else float(line[1]))
    raise NotApplicable(NO_MATCH)


@MISH.add(_PRODUCT, shared=True)
def mish(rw: Fuser, y: str) -> str:
    for gate in _gates(rw, y, "Tanh"):
        for pattern in ("y = Tanh (Softplus (x))", "y = Tanh (Log (Add (Exp (x), 1)))"):
            match = rw.match(pattern, gate.node.outputs[0])
            if match and match["x"] == gate.x and is_close(gate.outer, (0, 1), gate.dtype):
                return _fuse(rw, "Mish", gate)
    raise NotApplicable(NO_MATCH)
