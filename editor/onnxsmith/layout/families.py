"""Kinds of operator, which give the nodes their colours."""

from enum import Enum
from functools import lru_cache

from onnxsmith.model import Node
from onnxsmith.operators import traits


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


_BY_TRAIT = {
    Family.LAYER: traits.CONVOLUTIONS | traits.MATRIX_PRODUCTS | traits.RECURRENT,
    Family.ACTIVATION: traits.SOFTMAXES,
    Family.NORM: traits.NORMALIZATIONS,
    Family.POOL: traits.POOLS | traits.GLOBAL_POOLS | traits.REDUCTIONS,
    Family.SHAPE: traits.RESHAPING | traits.SHAPE_READING,
    Family.DATA: traits.GATHERS | traits.SCATTERS,
    Family.LOGIC: traits.COMPARISONS | traits.LOGICAL,
    Family.CONTROL: traits.CONTROL_FLOW,
    Family.QUANTIZE: traits.QUANTIZATION,
}
# Operators that only look like a family's others.
_BY_LOOK = {
    Family.LAYER: "RotaryEmbedding QGemm FusedGemm",
    Family.ACTIVATION: """Celu Clip Elu Erf HardSigmoid HardSwish LeakyRelu Mish PRelu Relu Selu
        Shrink Sigmoid Softplus Softsign Swish Tanh ThresholdedRelu""",
    Family.NORM: "Dropout",
    Family.POOL: "ArgMax ArgMin CumSum GridSample MaxUnpool Resize RoiAlign TopK Upsample",
    Family.SHAPE: """Constant ConstantOfShape DepthToSpace Expand Identity Range SpaceToDepth
        Transpose""",
    Family.DATA: "Compress Concat NonZero OneHot Pad Slice Split Tile Trilu Unique",
    Family.LOGIC: "IsInf IsNaN Not Where",
    Family.QUANTIZE: "BitCast Cast CastLike",
}
_BY_NAME = {name: family for family, names in _BY_TRAIT.items() for name in names} | {
    name: family for family, names in _BY_LOOK.items() for name in names.split()
}
# For the variants in other domains, such as FusedMatMul.
_BY_WORD = (
    *((word, Family.LAYER) for word in ("Attention", "Conv", "LSTM", "MatMul")),
    ("Gelu", Family.ACTIVATION),
    ("Normalization", Family.NORM),
    ("Pool", Family.POOL),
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
