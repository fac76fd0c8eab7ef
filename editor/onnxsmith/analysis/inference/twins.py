"""Operators of onnxruntime that neither engine knows, but whose shape a standard one gives."""

from dataclasses import replace

from onnxsmith.model import Node
from onnxsmith.schemas.standard import standard_schemas

TWIN_OPSET = 21

_SHAPE_KEEPING = (
    {"LayerNormalization", "MeanVarianceNormalization", "QuantizeLinear", "DequantizeLinear"}
    | {"Affine", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh", "ThresholdedRelu"}
    | {"MemcpyFromHost", "MemcpyToHost", "BiasDropout", "BiasSoftmax", "Inverse", "Trilu"}
)
# The standard operator, and how many of the inputs it takes.
_TWINS = {
    "FusedConv": ("Conv", 2),
    "FusedGemm": ("Gemm", 2),
    "DynamicQuantizeMatMul": ("MatMul", 2),
    "MatMulInteger16": ("MatMul", 2),
    "MatMulIntegerToFloat": ("MatMul", 2),
    **dict.fromkeys(_SHAPE_KEEPING, ("Identity", 1)),
}


def twin_of(node: Node) -> Node | None:
    """A standard node whose output has the shape of this node's first."""
    if node.op_type not in _TWINS or node.domain not in ("", "ai.onnx", "com.microsoft"):
        return None
    op_type, count = _TWINS[node.op_type]
    schema = standard_schemas()["", op_type][-1]
    attributes = tuple(each for each in node.attributes if schema.attribute(each.name))
    return replace(
        node,
        op_type=op_type,
        domain="",
        inputs=node.inputs[:count],
        outputs=node.outputs[:1],
        attributes=attributes,
    )
