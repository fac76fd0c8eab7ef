"""onnxruntime's Gelu family."""

from onnxsmith.builder import Value
from onnxsmith.transforms.decomposing.expansion import CONTRIB, Expansion, biased, decomposes
from onnxsmith.transforms.decomposing.function_bodies import standard


@decomposes(CONTRIB, "Gelu", "BiasGelu")
def _gelu(e: Expansion) -> list[Value]:
    return [standard(e, "Gelu", biased(e.input(0), e.optional(1)))]


@decomposes(CONTRIB, "FastGelu")
def _fast_gelu(e: Expansion) -> list[Value]:
    return [standard(e, "Gelu", biased(e.input(0), e.optional(1)), approximate="tanh")]


@decomposes(CONTRIB, "GemmFastGelu")
def _gemm_fast_gelu(e: Expansion) -> list[Value]:
    product = e.b.op("MatMul", e.input(0), e.input(1))
    return [standard(e, "Gelu", biased(product, e.optional(2)), approximate="tanh")]


@decomposes(CONTRIB, "QuickGelu")
def _quick_gelu(e: Expansion) -> list[Value]:
    return [standard(e, "Swish", e.input(0), alpha=e.attribute("alpha", 1.702))]


@decomposes(CONTRIB, "BiasSplitGelu")
def _bias_split_gelu(e: Expansion) -> list[Value]:
    left, right = e.b.ops("Split", 2, e.input(0, 3) + e.input(1, 1), axis=2)
    return [left * standard(e, "Gelu", right)]
