"""Runs onnx-shape-inference, which computes with symbolic dimensions, on one node."""

import logging
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import onnx
import onnx_ir as ir
import onnx_shape_inference as library

from onnxsmith.analysis.inference.symbols import Dim, nameless_in, renamed
from onnxsmith.analysis.inference.values import ANY, UNKNOWN, Element, InferredValue
from onnxsmith.model import numpy_dtype

logging.getLogger(library.__name__).setLevel(logging.ERROR)
library.registry.collect()


def infer(
    proto: onnx.NodeProto, version: int, inputs: Sequence[InferredValue | None]
) -> tuple[list[InferredValue], bool]:
    """The outputs, none if the library cannot infer them, and whether it rejects the node."""
    # Layers repeat with unnamed dimensions of their own. The order is kept, as sympy sorts by name.
    names = sorted(nameless_in(size for value in inputs if value for size in value.sizes()))
    plain = {name: f"_u0_{number:06}" for number, name in enumerate(names)}
    restored = {number: name for name, number in plain.items()}
    given = tuple([value and value.respelled(partial(renamed, plain)) for value in inputs])
    outputs, is_rejected = _infer(proto.SerializeToString(), version, given)
    return [value.respelled(partial(renamed, restored)) for value in outputs], is_rejected


@lru_cache(4096)
def _infer(
    serialized: bytes, version: int, inputs: Sequence[InferredValue | None]
) -> tuple[list[InferredValue], bool]:
    proto = onnx.NodeProto.FromString(serialized)
    function = library.registry.get(proto.domain, proto.op_type, version)
    if function is None:
        return [], False
    context = library.ShapeInferenceContext({proto.domain: version}, policy="override")
    try:
        node = ir.Node(
            proto.domain,
            proto.op_type,
            [None if value is None else _value(context, value) for value in inputs],
            [ir.serde.deserialize_attribute(attribute) for attribute in proto.attribute],
            outputs=[ir.Value(name=name) for name in proto.output],
        )
        function(context, node)
        return [_inferred(ir_value) for ir_value in node.outputs], False
    except library.ShapeInferenceError:
        return [], True
    except Exception:  # it raises many kinds on nodes that it was not written for
        return [], False


def _value(context: library.ShapeInferenceContext, value: InferredValue) -> ir.Value:
    ir_value = ir.Value(name="input")
    if value.dtype:
        ir_value.dtype = ir.DataType(value.dtype)
    if value.dims is not None:
        ir_value.shape = ir.Shape([_dim(dim) for dim in value.dims])
    if value.numbers is not None:
        array = np.array(value.numbers, numpy_dtype(value.dtype)).reshape(value.static_dims or ())
        ir_value.const_value = ir.tensor(array)
    elif value.elements is not None:
        sizes = [context.new_symbolic_dim() if e == ANY else _dim(e) for e in value.elements]
        context.set_symbolic_value(ir_value, sizes)
    return ir_value


@lru_cache(4096)
def _dim(dim: Element) -> int | ir.SymbolicDim:
    """Cached, because a `SymbolicDim` keeps the expression that it has parsed."""
    return ir.SymbolicDim(dim) if isinstance(dim, str) else int(dim)


def _spelled(dim: int | ir.SymbolicDim) -> Dim:
    text = str(dim.value) if isinstance(dim, ir.SymbolicDim) else str(int(dim))
    return int(text) if text.removeprefix("-").isdecimal() else text


def _inferred(ir_value: ir.Value) -> InferredValue:
    if ir_value.type is not None and not isinstance(ir_value.type, ir.TensorType):
        return UNKNOWN
    dims = None if ir_value.shape is None else tuple(map(_spelled, ir_value.shape.dims))
    return InferredValue(int(ir_value.dtype or 0), dims)


@lru_cache(4096)
def arithmetic(op_type: str, a: Element, b: Element) -> Dim | None:
    """Of two integers, at least one of them symbolic."""
    x, y = _dim(a), _dim(b)
    if op_type == "Add":
        return _spelled(x + y)
    if op_type == "Sub":
        return _spelled(x - y)
    if op_type == "Mul":
        return _spelled(x * y)
    # Div rounds towards zero, which is the floor unless something is negative.
    if op_type == "Div" and not isinstance(x, int) and b != 0 and "-" not in f"{str(a)[0]}{b}":
        return _spelled(x // y)
    return a if op_type in ("Min", "Max") and a == b and isinstance(a, str) else None
