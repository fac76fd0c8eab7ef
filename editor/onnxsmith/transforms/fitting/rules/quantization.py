"""Quantized constants."""

from onnxsmith.builder import Builder, Value
from onnxsmith.builder.values import Step
from onnxsmith.transforms.fitting.rules.table import array, require, rewrites, setting
from onnxsmith.transforms.quantizing.float_weights import Parameters, dequantized


@rewrites("DequantizeLinear", mends="operator dtype value granularity rank")
def _float_constant(b: Builder, s: Step) -> Value:
    tensor, zero_point = s[0].tensor, array(s[2]) if s.input(2) else None
    require(tensor and s.outputs[0].dtype == s[1].dtype)
    assert tensor is not None
    given = Parameters.of(array(s[1]), zero_point, setting(s, "axis"), setting(s, "block_size"))
    return b.constant(dequantized(tensor, given).inlined(), name=f"{s[0].name}_float")
