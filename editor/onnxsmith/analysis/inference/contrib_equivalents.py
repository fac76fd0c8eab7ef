"""onnxruntime's contrib operators whose output shape is that of a standard operator."""

from dataclasses import replace

from onnxsmith.analysis.inference.corrections import Dims
from onnxsmith.model import Node
from onnxsmith.schemas.standard import standard_schemas

EQUIVALENT_OPSET = 21

_SHAPE_KEEPING = (
    {"LayerNormalization", "MeanVarianceNormalization", "QuantizeLinear", "DequantizeLinear"}
    | {"Affine", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh", "ThresholdedRelu"}
    | {"MemcpyFromHost", "MemcpyToHost", "BiasDropout", "BiasSoftmax", "Inverse", "Trilu"}
)
# The standard operator, and how many of the inputs it takes.
_EQUIVALENTS = {
    "FusedConv": ("Conv", 2),
    "FusedGemm": ("Gemm", 2),
    "GemmFloat8": ("Gemm", 2),
    "FusedMatMul": ("MatMul", 2),
    "TransposeMatMul": ("MatMul", 2),
    "QLinearAveragePool": ("AveragePool", 1),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", 1),
    "DynamicQuantizeMatMul": ("MatMul", 2),
    "MatMulInteger16": ("MatMul", 2),
    "MatMulIntegerToFloat": ("MatMul", 2),
    **dict.fromkeys(_SHAPE_KEEPING, ("Identity", 1)),
}


def standard_equivalent(node: Node) -> Node | None:
    """A standard node whose output has the shape of this node's first."""
    if node.op_type not in _EQUIVALENTS or node.domain not in ("", "ai.onnx", "com.microsoft"):
        return None
    op_type, count = _EQUIVALENTS[node.op_type]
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


def equivalent_input(node: Node, index: int, dims: Dims | None) -> Dims | None:
    """An input's axes in the order that the equivalent takes."""
    if dims is None or len(dims) < 2:
        return dims
    if node.get("channels_last"):
        return (dims[0], dims[-1], *dims[1:-1])
    if node.op_type in ("FusedMatMul", "TransposeMatMul"):
        if node.get(f"transBatch{'AB'[index]}"):
            dims = (*dims[1:-1], dims[0], dims[-1])
        if node.get(f"trans{'AB'[index]}"):
            dims = (*dims[:-2], dims[-1], dims[-2])
    return dims


def equivalent_output(node: Node, dims: Dims | None) -> Dims | None:
    """The equivalent's result in the order that the node gives."""
    return (dims[0], *dims[2:], *dims[1:2]) if dims and node.get("channels_last") else dims
