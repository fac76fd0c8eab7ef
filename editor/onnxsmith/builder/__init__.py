"""Writing new ONNX graphs, for importers and for transforms that expand a node into many.

    b = Builder(opset=13)
    x = b.input("x", DType.FLOAT, ["batch", 4])
    b.output(b.op("ReduceMax", x * 2, [1], keepdims=0), "y")
    model = build_model(b, "example")

Operators are written as in the newest opset, and come out valid at the chosen one.
"""

from onnxsmith.builder.builder import Builder
from onnxsmith.builder.finish import build_function, build_model, build_nodes
from onnxsmith.builder.opsets import NEWEST_OPSET, lowest_ir_version
from onnxsmith.builder.values import Block, Operand, Step, Value
from onnxsmith.operators import OpsetTooLow

__all__ = [
    "NEWEST_OPSET",
    "Block",
    "Builder",
    "Operand",
    "OpsetTooLow",
    "Step",
    "Value",
    "build_function",
    "build_model",
    "build_nodes",
    "lowest_ir_version",
]
