"""The role of each input of an operator: a weight, a quantization parameter or a setting."""

from onnxsmith.model import Node
from onnxsmith.model.graph import plain_domain
from onnxsmith.operators import traits

MICROSOFT = "com.microsoft"
QUANTIZATION = "quantization scale or zero point"
_ALL = range(8)

# Inputs that control the computation, by operator. They are never trained.
_CONTROLS: dict[str, tuple[range | tuple[int, ...], str]] = {
    "Attention": ((3,), "attention mask"),
    "Clip": ((1, 2), "Clip bound"),
    "Dropout": ((1,), "Dropout ratio"),
    "MaxRoiPool": ((1,), "region of interest"),
    "MelWeightMatrix": (_ALL, "MelWeightMatrix setting"),
    "NonMaxSuppression": ((3, 4), "NonMaxSuppression threshold"),
    "NonZero": ((0,), "decides an output’s shape"),
    "OneHot": (_ALL, "OneHot setting"),
    "Pad": ((2,), "Pad value"),
    "Pow": ((1,), "Pow exponent"),
    "Range": (_ALL, "Range bound or step"),
    "Resize": ((1, 2), "Resize scales or region"),
    "RoiAlign": ((1,), "region of interest"),
    "RotaryEmbedding": ((1, 2), "rotary table"),
    "STFT": ((2,), "STFT window"),
    "Upsample": ((1,), "Resize scales or region"),
    **dict.fromkeys(traits.COMPARISONS, (_ALL, "used in a comparison")),
}
_MICROSOFT_CONTROLS: dict[str, tuple[range | tuple[int, ...], str]] = {
    "GroupQueryAttention": ((7, 8), "rotary table"),
    "Range": (_ALL, "Range bound or step"),
    "RotaryEmbedding": ((2, 3), "rotary table"),
}

# The inputs that hold quantized weights, and those that hold their scales and zero points.
# The operators of com.microsoft that share a standard one's name share these inputs too.
_BINARY = ((0, 3), (1, 2, 4, 5, 6, 7))
_QUANTIZED: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "ConvInteger": ((0, 1), (2, 3)),
    "DequantizeLinear": ((0,), (1, 2)),
    "MatMulInteger": ((0, 1), (2, 3)),
    "QLinearConv": ((0, 3, 8), (1, 2, 4, 5, 6, 7)),
    "QLinearMatMul": _BINARY,
    "QuantizeLinear": ((), (1, 2)),
    "DynamicQuantizeLSTM": ((1, 2), (8, 9, 10, 11)),
    "DynamicQuantizeMatMul": ((1,), (2, 3)),
    "GatherBlockQuantized": ((0,), (2, 3)),
    "MatMulBnb4": ((1,), (2,)),
    "MatMulInteger16": ((0, 1), ()),
    "MatMulIntegerToFloat": ((0, 1), (2, 3, 4, 5)),
    "MatMulNBits": ((1,), (2, 3)),
    "QAttention": ((1,), (3, 4, 6, 7)),
    "QEmbedLayerNormalization": ((2, 3, 4, 5, 6), tuple(range(8, 18))),
    "QGemm": ((0, 3, 6), (1, 2, 4, 5, 7, 8)),
    "QLinearAdd": _BINARY,
    "QLinearMul": _BINARY,
    "QMoE": ((2, 5, 8), (3, 6, 9, 11, 12, 13)),
}

# The inputs at which a layer takes its trained parameters.
_PARAMETERS: dict[str, range | tuple[int, ...]] = {
    **dict.fromkeys(
        ("Conv", "ConvTranspose", "Gemm", "PRelu", *traits.NORMALIZATIONS), range(1, 5)
    ),
    **dict.fromkeys(traits.RECURRENT, (1, 2, 3)),
    "Gather": (0,),
    "MatMul": (0, 1),
}

_POSITIVE = {
    "BatchNormalization": 4,
    "Div": 1,
    "Log": 0,
    "Pow": 0,
    "Reciprocal": 0,
    "Sqrt": 0,
}

# Trained values that classical models keep in lists of floats, not in tensors.
_TREES = ("base_values", "class_weights", "nodes_hitrates", "nodes_values", "target_weights")
_SVM = ("coefficients", "prob_a", "prob_b", "rho", "support_vectors")
_TRAINED_LISTS = {
    "Imputer": ("imputed_value_floats",),
    "LinearClassifier": ("coefficients", "intercepts"),
    "LinearRegressor": ("coefficients", "intercepts"),
    "SVMClassifier": _SVM,
    "SVMRegressor": _SVM,
    "Scaler": ("offset", "scale"),
    "TfIdfVectorizer": ("weights",),
    "TreeEnsemble": ("leaf_weights", "nodes_hitrates", "nodes_splits"),
    "TreeEnsembleClassifier": _TREES,
    "TreeEnsembleRegressor": _TREES,
}


def is_known(node: Node) -> bool:
    return plain_domain(node.domain) in ("", MICROSOFT)


def control(node: Node, slot: int) -> str:
    """What this input controls, or "" if it takes data or weights."""
    if not is_known(node):
        return ""
    if slot in _QUANTIZED.get(node.op_type, ((), ()))[1]:
        return QUANTIZATION
    table = _MICROSOFT_CONTROLS if node.domain == MICROSOFT else _CONTROLS
    slots, reason = table.get(node.op_type, ((), ""))
    return reason if slot in slots else ""


def takes_parameter(node: Node, slot: int) -> bool:
    return node.in_default_domain and slot in _PARAMETERS.get(node.op_type, ())


def takes_quantized(node: Node, slot: int) -> bool:
    return is_known(node) and slot in _QUANTIZED.get(node.op_type, ((), ()))[0]


def packed_bits(node: Node) -> int:
    """The width of the weights that this operator packs into bytes, or 0."""
    if node.op_type in ("MatMulNBits", "GatherBlockQuantized", "MatMulBnb4", "QMoE"):
        return int(node.get("bits", node.get("expert_weight_bits", 4)) or 0)
    return 0


def needs_positive(node: Node, slot: int) -> bool:
    return node.in_default_domain and _POSITIVE.get(node.op_type) == slot


def holds_trained_values(node: Node, attribute: str) -> bool:
    standard = plain_domain(node.domain) in ("", "ai.onnx.ml")
    return standard and attribute.removesuffix("_as_tensor") in _TRAINED_LISTS.get(node.op_type, ())
