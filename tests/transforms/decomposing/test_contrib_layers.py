import numpy as np
import pytest

from onnxsmith.model import DType
from tests.support.decomposing import Case, int32, integers, normal, operators_of

X = normal(2, 3, 8) * 2


@pytest.mark.parametrize("opset", [11, 24])
@pytest.mark.parametrize(
    ("op_type", "bias", "attributes"),
    [
        ("Gelu", None, {}),
        ("BiasGelu", normal(8), {}),
        ("FastGelu", None, {}),
        ("FastGelu", normal(8), {}),
        ("QuickGelu", None, {}),
        ("QuickGelu", None, {"alpha": 1.0}),
    ],
)
def test_gelu_family(op_type, bias, attributes, opset):
    Case(op_type, X, *([] if bias is None else [bias]), opset=opset, **attributes).check()


def test_gelu_operators_that_only_gpus_run():
    weight, bias = normal(8, 6), normal(6)
    Case("GemmFastGelu", X, weight, bias).check(Case("FastGelu", X @ weight, bias).run())
    bias = normal(8)
    left, right = np.split(X + bias, 2, -1)
    Case("BiasSplitGelu", X, bias).check([left * Case("Gelu", right).run()[0]])


@pytest.mark.parametrize("skip", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize("extras", [(), (normal(8),), (None, normal(8)), (normal(8), normal(8))])
def test_skip_layer_normalization(skip, extras):
    inputs = X, normal(*skip), normal(8), *extras
    Case("SkipLayerNormalization", *inputs, outputs="y--s", epsilon=0.1, opset=11).check()


@pytest.mark.parametrize("op_type", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_skip_normalizations(op_type):
    Case(op_type, X[0] * 1e-4, X[1] * 1e-4, normal(8)).check()  # where the default epsilon shows
    Case(op_type, X, normal(2, 3, 8), normal(8), normal(8), outputs="y--s").check()
    halves = (each.astype(np.float16) for each in (X * 300, X, normal(8)))  # squares overflow
    Case(op_type, *halves).check(tolerance=3e-3)
    assert "“mean”" in Case(op_type, X, X, normal(8), outputs="ym").reason()


def test_simplified_layer_normalization():
    Case("SimplifiedLayerNormalization", X, normal(8), domain="", outputs="yi").check()
    Case("SimplifiedLayerNormalization", X, normal(3, 8), domain="", axis=1, epsilon=0.5).check()


@pytest.mark.parametrize(
    ("op_type", "inputs", "domain", "written"),
    [
        ("SkipLayerNormalization", (X, X, X[0, 0]), "com.microsoft", "LayerNormalization"),
        ("SkipSimplifiedLayerNormalization", (X, X, X[0, 0]), "com.microsoft", "RMSNormalization"),
        ("SimplifiedLayerNormalization", (X, X[0, 0]), "", "RMSNormalization"),
        ("FastGelu", (X,), "com.microsoft", "Gelu"),
    ],
)
def test_standard_fused_operators_are_written_if_they_may_stay(op_type, inputs, domain, written):
    result = Case(op_type, *inputs, domain=domain, opset=23).check(group="onnxruntime")
    assert operators_of(result) - {"Add"} == {written}


@pytest.mark.parametrize("segments", [False, True])
@pytest.mark.parametrize("mask", [None, int32([[1, 1, 0], [1, 1, 1]]), int32([[0, 1, 0]] * 2)])
@pytest.mark.parametrize("positions", [None, int32([[4, 2, 0]]), integers(5, 2, 3)])
def test_embed_layer_normalization(segments, mask, positions):
    ids, table = (integers(2, 2, 3), normal(2, 8)) if segments else (None, None)
    inputs = integers(9, 2, 3), ids, normal(9, 8), normal(5, 8), table, normal(8), normal(8)
    settings = {"outputs": "yms", "opset": 11, "constants": range(2, 7)}
    Case("EmbedLayerNormalization", *inputs, mask, positions, **settings).check()


@pytest.mark.parametrize(
    "activation",
    [
        {},
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "HardSwish"},
        {"activation": "Sigmoid"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "Clip", "activation_params": [-0.5, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
)
def test_fused_conv(activation):
    x, weight = normal(1, 4, 6, 6), normal(2, 2, 3, 3)
    Case("FusedConv", x, weight, group=2, strides=[2, 1], opset=9, **activation).check()
    inputs = x, weight, normal(2), normal(1, 2, 6, 6)
    Case("FusedConv", *inputs, group=2, pads=[2] * 4, dilations=[2, 2], **activation).check()


def test_unknown_activations_are_kept():
    inputs = normal(1, 1, 3, 3), normal(1, 1, 1, 1)
    assert "“Cube”" in Case("FusedConv", *inputs, activation="Cube").reason()
    assert "min and max" in Case("FusedConv", *inputs, activation="Clip").reason()


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "Softplus"},
        {"activation": "Softsign"},
        {"activation": "ThresholdedRelu", "activation_alpha": 0.3},
        {"activation": "Elu", "activation_alpha": 0.3},
        {"activation": "Selu", "activation_alpha": 0.3, "activation_gamma": 2.0},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.2},
    ],
)
def test_fused_gemm(activation):
    inputs = normal(3, 4), normal(5, 4), normal(5)
    Case("FusedGemm", *inputs, transB=1, alpha=0.5, beta=2.0, **activation).check()


@pytest.mark.parametrize("flags", range(16))
def test_fused_matmul(flags):
    names = ["transA", "transB", "transBatchA", "transBatchB"]
    attributes = {name: flags >> bit & 1 for bit, name in enumerate(names)}
    Case("FusedMatMul", normal(3, 3, 3, 3), normal(3, 3, 3, 3), alpha=0.3, **attributes).check()


def test_fused_matmul_does_not_transpose_vectors():
    Case("FusedMatMul", normal(4), normal(3, 4), transA=1, transB=1, constants=[1]).check()


def test_transpose_matmul():
    Case("TransposeMatMul", normal(4, 2), normal(4, 3), transA=1, alpha=2.0).check()


def nbits(bits=4, rows=40, zero_points=None, groups=None, bias=None, dtype=np.float32, **more):
    blocks = -(-rows // 16)
    points = {
        None: None,
        "packed": integers(256, 6, -(-blocks * bits // 8), dtype=np.uint8),
        "float": normal(6, blocks, dtype=dtype) + 7,
    }[zero_points]
    packed = integers(256, 6, blocks, 2 * bits, dtype=np.uint8)
    inputs = normal(2, 3, rows, dtype=dtype), packed, normal(6, blocks, dtype=dtype), points
    settings = {"constants": range(1, 6), "K": rows, "N": 6, "bits": bits, "block_size": 16} | more
    return Case("MatMulNBits", *inputs, groups, bias, **settings)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("rows", [32, 40])
@pytest.mark.parametrize("zero_points", [None, "packed"])
def test_matmul_nbits(bits, rows, zero_points):
    assert operators_of(nbits(bits, rows, zero_points).check()) == {"MatMul"}


def test_matmul_nbits_with_its_other_inputs():
    nbits(zero_points="float", bias=normal(6)).check()
    nbits(groups=integers(3, 40)).check()
    nbits(zero_points="float", groups=integers(3, 40)).check()
    nbits(dtype=np.float16).check(tolerance=3e-3)


@pytest.mark.parametrize(("bits", "dtype"), [(2, DType.UINT4), (4, DType.UINT4), (8, DType.UINT8)])
def test_matmul_nbits_may_stay_quantized(bits, dtype):
    # onnxruntime fuses the pair again, and then rounds the input to int8.
    result = nbits(bits, 40, "packed", opset=21).check(keep_quantized=True, tolerance=2e-2)
    assert operators_of(result) == {"DequantizeLinear", "MatMul"}
    assert {tensor.dtype for tensor in result.graph.initializers} == {dtype, DType.FLOAT}


def test_matmul_nbits_that_is_kept():
    assert "opset 21" in nbits().reason(keep_quantized=True)
    assert "float zero points" in nbits(zero_points="float", opset=21).reason(keep_quantized=True)
    assert "constant" in nbits(constants=[2]).reason()
    assert "prepacked" in nbits(weight_prepacked=1).reason()
    assert "elements" in nbits(N=7).reason()
    assert "g_idx" in nbits(groups=int32([9] * 40)).reason()
    assert "as documented" in nbits(zero_points="packed", groups=integers(3, 40)).reason()
    assert "as documented" in nbits(bits=2, groups=integers(3, 40)).reason()
