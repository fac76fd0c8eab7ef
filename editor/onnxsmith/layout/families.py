"""Kinds of operator, which give the nodes their colours."""

from enum import Enum
from functools import lru_cache

from onnxsmith.model import Node


class Family(Enum):
    LAYER = "layer"
    ACTIVATION = "activation"
    NORM = "norm"
    POOL = "pool"
    SHAPE = "shape"
    DATA = "data"
    MATH = "math"
    LOGIC = "logic"
    CONTROL = "control"
    QUANTIZE = "quantize"
    CUSTOM = "custom"
    # Boxes that are not nodes.
    INPUT = "input"
    OUTPUT = "output"
    VALUE = "value"
    MISSING = "missing"
    MODULE = "module"


_OPERATORS = {
    Family.LAYER: """Attention Conv ConvInteger ConvTranspose DeformConv Einsum FusedConv FusedGemm
        FusedMatMul GRU Gemm GroupQueryAttention LSTM MatMul MatMulInteger MatMulNBits
        MultiHeadAttention QLinearConv QLinearMatMul RNN RotaryEmbedding""",
    Family.ACTIVATION: """BiasGelu Celu Clip Elu Erf FastGelu Gelu HardSigmoid HardSwish Hardmax
        LeakyRelu LogSoftmax Mish PRelu QuickGelu Relu Selu Shrink Sigmoid Softmax Softplus Softsign
        Swish Tanh ThresholdedRelu""",
    Family.NORM: "Dropout LRN",
    Family.POOL: "ArgMax ArgMin CumSum GridSample MaxUnpool Resize RoiAlign TopK Upsample",
    Family.SHAPE: """Constant ConstantOfShape DepthToSpace Expand Flatten Identity Range Reshape
        Shape Size SpaceToDepth Squeeze Transpose Unsqueeze""",
    Family.DATA: "Compress Concat NonZero OneHot Pad Slice Split Tile Trilu Unique",
    Family.LOGIC: """And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Where
        Xor""",
    Family.CONTROL: "If Loop Scan SequenceMap",
    Family.QUANTIZE: "BitCast Cast CastLike",
}
_BY_NAME = {name: family for family, names in _OPERATORS.items() for name in names.split()}
_BY_WORD = (
    ("Normalization", Family.NORM),
    ("Pool", Family.POOL),
    ("Reduce", Family.POOL),
    ("LSTM", Family.LAYER),
    ("uantize", Family.QUANTIZE),
    ("Gather", Family.DATA),
    ("Scatter", Family.DATA),
    ("Sequence", Family.DATA),
)


@lru_cache(maxsize=1024)
def family_of(op_type: str, domain: str = "") -> Family:
    family = _BY_NAME.get(op_type) or next((f for word, f in _BY_WORD if word in op_type), None)
    return family or (Family.MATH if domain in ("", "ai.onnx") else Family.CUSTOM)


def resampling(node: Node) -> str:
    """How a node changes the resolution, as "stride 2" or "resize". Empty if it does not."""
    if node.op_type in ("Resize", "Upsample"):
        return "resize"
    attribute = node.attribute("strides") if node.attributes else None
    strides = attribute.value if attribute else None
    if not isinstance(strides, tuple) or set(strides) <= {1}:
        return ""
    text = "×".join(map(str, strides[:1] if len(set(strides)) == 1 else strides[:3]))
    return f"upsample {text}" if node.op_type == "ConvTranspose" else f"stride {text}"
