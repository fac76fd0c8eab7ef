"""onnxruntime's convolutions and matrix products."""

from dataclasses import replace

from onnxsmith.builder import Builder, Value
from onnxsmith.model import Array, DType, Tensor
from onnxsmith.model.text import quoted
from onnxsmith.operators import NotApplicable
from onnxsmith.transforms.decomposing.expansion import (
    CONTRIB,
    Expansion,
    biased,
    decomposes,
    uncovered,
)
from onnxsmith.transforms.decomposing.function_bodies import standard
from onnxsmith.transforms.quantizing.matmul_nbits import BlockedWeight, unpack_matmul_nbits
from onnxsmith.transforms.rewriting.derived import stored_like

_CONV_ATTRIBUTES = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
# Each activation, with its parameters in the order that FusedConv lists them.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh", "HardSwish"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "Clip": ("min", "max"),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def _activated(e: Expansion, x: Value) -> Value:
    if not (name := e.attribute("activation")):
        return x
    if name not in _ACTIVATIONS:
        raise uncovered(f"has the activation {quoted(name)}")
    if name == "HardSwish":
        e.ignore("activation_params")  # they are fixed
        return standard(e, name, x)
    keys = _ACTIVATIONS[name]
    if e.node.op_type == "FusedConv":
        values = e.attribute("activation_params", ())[: None if keys else 0]
    else:
        values = [v for key in keys if (v := e.attribute(f"activation_{key}")) is not None]
    if len(values) != len(keys):
        raise NotApplicable(f"needs {' and '.join(keys)} for its {name}")
    if name == "Clip":
        return e.b.op(name, x, *values)
    return e.b.op(name, x, **dict(zip(keys, values, strict=True)))


def _given(e: Expansion, *names: str) -> dict[str, object]:
    return {name: e.attribute(name) for name in names if e.node.attribute(name)}


@decomposes(CONTRIB, "FusedConv")
def _fused_conv(e: Expansion) -> list[Value]:
    y = e.b.op("Conv", e.input(0), e.input(1), e.optional(2), **_given(e, *_CONV_ATTRIBUTES))
    return [_activated(e, biased(y, e.optional(3)))]


@decomposes(CONTRIB, "FusedGemm")
def _fused_gemm(e: Expansion) -> list[Value]:
    x, attributes = e.input(0, 2), _given(e, "alpha", "beta", "transA", "transB")
    bias = e.optional(2) or (e.b.constant([0], x.dtype) if e.b.opset < 11 else None)
    return [_activated(e, e.b.op("Gemm", x, e.input(1, 2), bias, **attributes))]


@decomposes(CONTRIB, "FusedMatMul", "TransposeMatMul")
def _fused_matmul(e: Expansion) -> list[Value]:
    def operand(slot: int, letter: str) -> Value:
        x = e.input(slot)
        batch, last = e.attribute(f"transBatch{letter}"), e.attribute(f"trans{letter}")
        if not (batch or last) or e.b.require_rank(x) < 2:
            return x
        order = [*range(1, x.rank - 1), 0, x.rank - 1] if batch else list(range(x.rank))
        return e.b.transpose(x, [*order[:-2], order[-1], order[-2]] if last else order)

    return [e.b.op("MatMul", operand(0, "A"), operand(1, "B")) * e.attribute("alpha", 1.0)]


@decomposes(CONTRIB, "MatMulNBits")
def _matmul_nbits(e: Expansion) -> list[Value]:
    b, x, packed = e.b, e.input(0), e.input(1)
    weight = unpack_matmul_nbits(e.rw, e.node)
    e.ignore(2, 3, 4, "K", "N", "bits", "block_size", "weight_prepacked")
    if e.attribute("accuracy_level", 0) > 1:
        e.rw.notes.append(
            "MatMulNBits let onnxruntime round its input (accuracy_level). MatMul does not, so "
            "the outputs differ by that rounding."
        )

    def stored(values: Array, suffix: str, dtype: int | None = None) -> Value:
        assert packed.tensor is not None
        tensor = replace(Tensor.of(values, dtype=dtype), name=f"{packed.name}_{suffix}")
        return b.constant(stored_like(packed.tensor, tensor))

    if e.keep_quantized:
        dtype = _integer_dtype(b, weight, e.rw.scope.model.ir_version)
        matrix = b.op(
            "DequantizeLinear",
            stored(weight.values, "quantized", dtype),
            stored(weight.scales, "scales"),
            stored(weight.zero_points, "zero_points", dtype),
            axis=0,
            block_size=weight.block_size,
        )
    else:
        matrix = stored(weight.dequantized(), "dequantized")
        e.rw.notes.append("The weights of MatMulNBits are now floats, so the model is larger.")
    return [biased(b.op("MatMul", x, matrix), e.optional(5))]


def _integer_dtype(b: Builder, weight: BlockedWeight, ir_version: int) -> int:
    """The dtype in which DequantizeLinear takes the weight."""
    b.require(21, "DequantizeLinear in blocks")
    if weight.zero_points.dtype.kind != "u" or weight.groups is not None:
        raise NotApplicable("has float zero points or g_idx, which DequantizeLinear does not take")
    return DType.UINT4 if weight.bits <= 4 and ir_version >= 10 else DType.UINT8
