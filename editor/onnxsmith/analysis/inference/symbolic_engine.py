"""Puts one node to onnx-shape-inference, which computes with symbolic sizes."""

import logging
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import onnx
import onnx_ir as ir
import onnx_shape_inference as library

from onnxsmith.analysis.inference.symbols import Dim
from onnxsmith.analysis.inference.values import ANY, UNKNOWN, Element, InferredValue
from onnxsmith.model import numpy_dtype

logging.getLogger(library.__name__).setLevel(logging.ERROR)
library.registry.collect()


def infer(
    proto: onnx.NodeProto, version: int, inputs: Sequence[InferredValue | None]
) -> tuple[list[InferredValue], bool]:
    """The outputs, none if the library cannot say, and whether it finds the node at fault."""
    function = library.registry.get(proto.domain, proto.op_type, version)
    if function is None:
        return [], False
    context = library.ShapeInferenceContext({proto.domain: version}, policy="override")
    try:
        node = ir.Node(
            proto.domain,
            proto.op_type,
            [None if fact is None else _value(context, fact) for fact in inputs],
            [ir.serde.deserialize_attribute(attribute) for attribute in proto.attribute],
            outputs=[ir.Value(name=name) for name in proto.output],
        )
        function(context, node)
        return [_fact(value) for value in node.outputs], False
    except library.ShapeInferenceError:
        return [], True
    except Exception:  # it raises many kinds on nodes that it was not written for
        return [], False


def _value(context: library.ShapeInferenceContext, fact: InferredValue) -> ir.Value:
    value = ir.Value(name="input")
    if fact.dtype:
        value.dtype = ir.DataType(fact.dtype)
    if fact.dims is not None:
        value.shape = ir.Shape([_dim(dim) for dim in fact.dims])
    if fact.numbers is not None:
        array = np.array(fact.numbers, numpy_dtype(fact.dtype)).reshape(fact.static_dims or ())
        value.const_value = ir.tensor(array)
    elif fact.elements is not None:
        sizes = [context.new_symbolic_dim() if e == ANY else _dim(e) for e in fact.elements]
        context.set_symbolic_value(value, sizes)
    return value


@lru_cache(4096)
def _dim(dim: Element) -> int | ir.SymbolicDim:
    """Cached, because a `SymbolicDim` keeps the expression that it has parsed."""
    return ir.SymbolicDim(dim) if isinstance(dim, str) else int(dim)


def _spelled(dim: int | ir.SymbolicDim) -> Dim:
    text = str(dim.value) if isinstance(dim, ir.SymbolicDim) else str(int(dim))
    return int(text) if text.removeprefix("-").isdecimal() else text


def _fact(value: ir.Value) -> InferredValue:
    if value.type is not None and not isinstance(value.type, ir.TensorType):
        return UNKNOWN
    dims = None if value.shape is None else tuple(map(_spelled, value.shape.dims))
    return InferredValue(int(value.dtype or 0), dims)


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
