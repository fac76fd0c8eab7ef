"""Quantized biases. Making weights float is dequantizing, which the user has to allow."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.model import DType
from onnxsmith.transforms.fitting.rules.table import array, require, rewrites


@rewrites("DequantizeLinear", mends="dtype granularity")
def _float_bias(b: Builder, s: Step) -> Value:
    require(s[0].dtype == DType.INT32 and s[0].rank < 2 and s.outputs[0].dtype == s[1].dtype)
    require(not s.attributes.get("block_size") and not (s.input(2) and array(s[2]).any()))
    bias = array(s[0]) * array(s[1]).astype(float)
    return b.constant(bias.reshape(array(s[0]).shape), s[1].dtype, f"{s[0].name}_float")
