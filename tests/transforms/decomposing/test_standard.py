import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support.decomposing import Case, integers, normal, operators_of

X = normal(2, 4, 6) * 3


def standard(op_type, *inputs, opset=23, **settings):
    return Case(op_type, *inputs, domain="", opset=opset, **settings)


def reference(case):
    return ReferenceEvaluator(case.proto).run(None, case.feeds)


@pytest.mark.parametrize(
    ("op_type", "opset", "attributes", "written"),
    [
        ("Gelu", 20, {}, {"Add", "Div", "Erf", "Mul"}),
        ("Gelu", 23, {"approximate": "tanh"}, {"Add", "Mul", "Pow", "Tanh"}),
        ("HardSwish", 14, {}, {"HardSigmoid", "Mul"}),
        ("Mish", 22, {}, {"Mul", "Softplus", "Tanh"}),
        ("Swish", 24, {}, {"Mul", "Sigmoid"}),
        ("Swish", 24, {"alpha": 0.5}, {"Mul", "Sigmoid"}),
    ],
)
def test_activations(op_type, opset, attributes, written):
    assert operators_of(standard(op_type, X, opset=opset, **attributes).check()) == written


@pytest.mark.parametrize("opset", [11, 17, 23])  # before 17, it is onnxruntime's own
def test_layer_normalization(opset):
    standard("LayerNormalization", X, normal(6), opset=opset).check()
    inputs = X, normal(4, 6), normal(4, 6)
    standard("LayerNormalization", *inputs, opset=opset, axis=1, epsilon=0.3, outputs="ymi").check()


def test_group_normalization_with_a_scale_per_group():
    standard("GroupNormalization", X, normal(2), normal(2), num_groups=2, opset=18).check()


def test_normalizations_keep_their_precision_beside_a_large_mean():
    x, ones = X + 3000, np.ones(6, np.float32)
    wide = x.astype(np.float64)
    truth = ((wide - wide.mean(2, keepdims=True)) / wide.std(2, keepdims=True)).astype(np.float32)
    standard("LayerNormalization", x, ones).check([truth], 1e-3)
    standard("GroupNormalization", x, ones[:4], ones[:4] * 0, num_groups=4).check([truth], 1e-3)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 3e-3)])
@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes"),
    [
        ("LayerNormalization", [(6,), (6,)], {}),
        ("RMSNormalization", [(6,)], {}),
        ("RMSNormalization", [(4, 6)], {"axis": 1, "epsilon": 0.5}),
        ("GroupNormalization", [(4,), (4,)], {"num_groups": 2, "epsilon": 0.5}),
    ],
)
def test_normalizations(op_type, shapes, attributes, dtype, tolerance):
    inputs = (X * 100).astype(dtype), *(normal(*shape, dtype=dtype) for shape in shapes)
    standard(op_type, *inputs, **attributes).check(tolerance=tolerance)


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("width", [0, 4])
def test_rotary_embedding(static, interleaved, width):
    settings = {"static": static, "interleaved": interleaved, "rotary_embedding_dim": width}
    half, positions = width // 2 or 4, integers(9, 2, 3, dtype=np.int64)
    inputs = normal(2, 2, 3, 8), *normal(2, 9, half), positions
    standard("RotaryEmbedding", *inputs, num_heads=2 * static, **settings).check()
    inputs = normal(2, 3, 16), *normal(2, 2, 3, half)
    standard("RotaryEmbedding", *inputs, num_heads=2, **settings).check()


HIDES_A_ROW = np.array([[0] * 5, [1, 0, 1, 0, 1], [1] * 5], bool)


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("mask", [None, HIDES_A_ROW, normal(2, 1, 3, 5)])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_attention(opset, mask, is_causal):
    settings = {"opset": opset, "is_causal": is_causal, "static": opset == 23}
    standard("Attention", normal(2, 4, 3, 8), *normal(2, 2, 4, 5, 8), mask, **settings).check()
    inputs = normal(2, 3, 32), *normal(2, 2, 3, 16), mask, *normal(2, 2, 2, 2, 8)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    standard("Attention", *inputs, outputs="ykv", scale=0.2, **heads, **settings).check()


@pytest.mark.parametrize("mode", range(4))
def test_attention_scores(mode):
    settings = {"outputs": "y--s", "softcap": 2.0, "qk_matmul_output_mode": mode}
    standard("Attention", *normal(3, 2, 2, 3, 8), normal(3, 3), **settings).check()


def test_a_mask_of_the_lowest_float_weights_all_keys_equally():
    query, key, value = normal(3, 1, 1, 3, 8)
    case = standard("Attention", query, key, value, np.full((3, 3), np.finfo(np.float32).min))
    case.check([value.mean(2, keepdims=True).repeat(3, 2)])


def test_attention_of_later_opsets():
    inputs = normal(2, 2, 3, 8), *normal(2, 2, 2, 5, 8)
    standard("Attention", *inputs, None, None, None, np.array([4, 3]), opset=24).check()
    windowed = standard("Attention", *inputs, opset=25, left_window_size=1, right_window_size=1)
    windowed.check(reference(windowed))


def test_attention_with_head_counts_on_4d_inputs():
    standard("Attention", *normal(3, 2, 2, 3, 8), q_num_heads=2, kv_num_heads=2).check()


def test_plain_attention_leaves_no_mask_or_shape_arithmetic():
    result = standard("Attention", *normal(3, 2, 2, 3, 8), static=True).check()
    assert operators_of(result) == {"MatMul", "Mul", "Softmax", "Transpose"}


@pytest.mark.parametrize(
    ("op_type", "opset", "attributes"),
    [
        ("Softmax", 13, {"axis": 1}),
        ("LogSoftmax", 18, {}),
        ("Elu", 13, {"alpha": 0.3}),
        ("Selu", 18, {}),
        ("Celu", 12, {"alpha": 2.0}),
        ("HardSigmoid", 13, {}),
        ("Softsign", 13, {}),
        ("ReduceL2", 18, {"keepdims": 0}),
        ("MeanVarianceNormalization", 13, {"axes": [0, 2]}),
    ],
)
def test_any_operator_with_a_function_body_can_be_chosen(op_type, opset, attributes):
    result = standard(op_type, X, opset=opset, **attributes).check(operators=[op_type])
    assert op_type not in operators_of(result)
