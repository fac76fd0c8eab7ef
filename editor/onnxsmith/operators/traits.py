"""Named sets of standard operators. Ask with `node.is_op(*traits.RANDOM)` or `op_type in ...`."""


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


COMPARISONS = _ops("Equal Greater GreaterOrEqual Less LessOrEqual")
LOGICAL = _ops("And Or Xor")
BITWISE = _ops("BitShift BitwiseAnd BitwiseOr BitwiseXor")
ARITHMETIC = _ops("Add Sub Mul Div Mod Pow")
VARIADIC_ELEMENTWISE = _ops("Max Mean Min Sum")
# All inputs broadcast against each other. PRelu's slope broadcasts one way only.
BROADCASTING = (
    COMPARISONS | LOGICAL | BITWISE | ARITHMETIC | VARIADIC_ELEMENTWISE | _ops("StringConcat Where")
)
# Two inputs may be swapped.
COMMUTATIVE = LOGICAL | VARIADIC_ELEMENTWISE | (BITWISE - {"BitShift"}) | _ops("Add Equal Mul")

# Each element of the result follows from the same element of the first input.
UNARY_ELEMENTWISE = _ops(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh Elu Erf "
    "Exp Expm1 Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Log1p Mish Neg "
    "Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan "
    "Tanh ThresholdedRelu"
)
# Before opset 13 these flatten their input from `axis` on.
SOFTMAXES = _ops("Hardmax LogSoftmax Softmax")
NORMALIZATIONS = _ops(
    "BatchNormalization GroupNormalization InstanceNormalization LRN LayerNormalization "
    "LpNormalization MeanVarianceNormalization RMSNormalization"
)
SCATTERS = _ops("Scatter ScatterElements ScatterND")
# The first output has the shape of the first input.
SHAPE_PRESERVING = (
    UNARY_ELEMENTWISE
    | SOFTMAXES
    | NORMALIZATIONS
    | SCATTERS
    | _ops(
        "Bernoulli CumProd CumSum DequantizeLinear Dropout EyeLike PRelu QuantizeLinear "
        "RandomNormalLike RandomUniformLike ReverseSequence RotaryEmbedding Trilu"
    )
)

# The elements and their order stay.
RESHAPING = _ops("Flatten Reshape Squeeze Unsqueeze")
GATHERS = _ops("Gather GatherElements GatherND")
# Each element of the results is an element of the first input.
DATA_MOVEMENT = RESHAPING | GATHERS | _ops("Expand Identity Slice Split Tile Transpose")
# These read the shape of their input, and not its elements.
SHAPE_READING = _ops("Shape Size")

REDUCTIONS = _ops(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
POOLS = _ops("AveragePool LpPool MaxPool")
GLOBAL_POOLS = _ops("GlobalAveragePool GlobalLpPool GlobalMaxPool")
CONVOLUTIONS = _ops("Conv ConvInteger ConvTranspose QLinearConv")
MATRIX_PRODUCTS = _ops("Einsum Gemm MatMul MatMulInteger QLinearMatMul")
RECURRENT = _ops("GRU LSTM RNN")
WINDOWS = _ops("BlackmanWindow HammingWindow HannWindow")
CONTROL_FLOW = _ops("If Loop Scan SequenceMap")
SEQUENCE_MAKING = _ops(
    "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SplitToSequence"
)
QUANTIZATION = _ops("DequantizeLinear DequantizePacked DynamicQuantizeLinear QuantizeLinear")

RANDOM_DISTRIBUTIONS = _ops("RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
# Dropout is random too, but only in training mode.
RANDOM = RANDOM_DISTRIBUTIONS | _ops("Bernoulli Multinomial")

# The attribute that gives the dtype of the first output.
DTYPE_ATTRIBUTE = {
    **dict.fromkeys(("BitCast", "Cast"), "to"),
    **dict.fromkeys(("EyeLike", "SequenceEmpty", *sorted(RANDOM)), "dtype"),
    **dict.fromkeys(("MelWeightMatrix", *sorted(WINDOWS)), "output_datatype"),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), "output_dtype"),
    "ConstantOfShape": "value",
}
