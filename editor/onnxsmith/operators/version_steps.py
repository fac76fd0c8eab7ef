"""What each new version of an operator means for the nodes of the version before it.

A step is named by its operator and the newer version. These tables come from reading the schemas of
onnx 1.24, version by version. They cover the default domain and ai.onnx.ml, whose operator names do
not overlap; no operator of another domain has a second version. A step that is in no table, such
as one from a newer onnx, is never converted.
"""

from collections.abc import Mapping

Step = tuple[str, int]


def _steps(by_version: Mapping[int, str]) -> frozenset[Step]:
    return frozenset((op, version) for version, ops in by_version.items() for op in ops.split())


# A node that is valid in both versions computes the same in both. The step changes the types, or
# adds attributes, attribute values, inputs or outputs that have no effect unless they are used.
#
# Some of these also corrected their documentation, which runtimes apply to both versions: the SAME
# padding of AveragePool-11 and ConvTranspose-11, the clamping of Slice-13, Clip-13 with min > max,
# and the 1e-9 of MeanVarianceNormalization-13.
COMPATIBLE = _steps(
    {
        3: "GRU TreeEnsembleClassifier TreeEnsembleRegressor",
        6: "Gemm",
        7: "AveragePool",
        8: "MaxPool",
        9: "Cast Constant Flatten Gemm Greater Less MatMul PRelu",
        10: "AveragePool MaxPool",
        11: "AveragePool Constant Conv ConvTranspose DepthToSpace Equal Loop LpPool MaxPool "
        "MaxUnpool NonMaxSuppression",
        12: "ArgMax ArgMin Clip GatherND Max MaxPool Min Pow ReduceMax ReduceMin",
        13: "Abs Add ArgMax ArgMin Cast Ceil Clip Concat Constant DepthToSpace Div Dropout Equal "
        "Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm Greater Identity If "
        "IsNaN LRN Less Log Loop MatMul Max Mean MeanVarianceNormalization Min Mod Mul Neg "
        "NegativeLogLikelihoodLoss NonZero Pad Pow Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
        "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare Relu "
        "Reshape ScatterElements ScatterND Shape Sigmoid Sign Size Slice "
        "SoftmaxCrossEntropyLoss SpaceToDepth Sqrt Sub Sum Tanh Tile Transpose",
        14: "Add CumSum Div GRU Identity LSTM Mul RNN Relu Sub",
        15: "BatchNormalization Pow",
        16: "GreaterOrEqual Identity If LeakyRelu LessOrEqual Loop PRelu Scan ScatterElements "
        "ScatterND Where",
        18: "LpPool OptionalGetElement OptionalHasElement ScatterElements ScatterND",
        19: "AveragePool Cast CastLike Constant DequantizeLinear Equal Identity If Loop Pad "
        "QuantizeLinear Reshape Resize Scan Shape Size",
        20: "ConstantOfShape IsInf IsNaN ReduceMax ReduceMin",
        21: "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
        "QLinearMatMul QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze",
        22: "Acos Acosh Asin Asinh Atan Atanh Bernoulli Conv ConvTranspose Cos Cosh DeformConv "
        "Det Dropout Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample "
        "HardSigmoid HardSwish InstanceNormalization LSTM LpNormalization LpPool MaxRoiPool "
        "MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN RandomNormal "
        "RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu Sin Sinh "
        "Softplus Softsign Tan ThresholdedRelu",
        23: "Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
        "QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze",
        24: "Constant ConstantOfShape DequantizeLinear Flatten Identity If Loop Pad "
        "QuantizeLinear Reshape Scan Shape Size SplitToSequence Squeeze TopK Transpose "
        "Unsqueeze",
        25: "Attention Cast CastLike Constant ConstantOfShape DequantizeLinear Flatten Identity "
        "If Loop Pad QuantizeLinear Reshape Scan Shape Size Squeeze Transpose Unsqueeze",
        27: "Range",
        28: "Cast Celu Compress DepthToSpace DequantizeLinear Einsum OneHot Optional "
        "OptionalGetElement OptionalHasElement QuantizeLinear ReduceLogSum ReduceLogSumExp "
        "ReverseSequence SpaceToDepth Unique",
        29: "CausalConvWithState LinearAttention ScatterElements",
    }
)

# transforms/opsets has an adapter for one direction or both. It may refuse some nodes. A direction
# without an adapter is compatible.
ADAPTED = _steps(
    {
        2: "GlobalLpPool LabelEncoder LpPool Pad Split",
        4: "Concat LabelEncoder",
        5: "Reshape",
        6: "Abs Add BatchNormalization Cast Ceil Clip Div Dropout Elu Exp Floor HardSigmoid "
        "InstanceNormalization LeakyRelu Log Max Mean Min Mul Neg PRelu Reciprocal Relu Selu "
        "Sigmoid Sqrt Sub Sum Tanh Tile",
        7: "Add And BatchNormalization Div Dropout Equal GRU Gemm Greater LSTM Less Mul Or PRelu "
        "Pow RNN Sub Upsample Xor",
        8: "Max Mean Min Sum",
        9: "BatchNormalization Upsample",
        10: "Dropout Slice TopK Upsample",
        11: "ArgMax ArgMin Clip Compress Concat Flatten Gather Gemm Hardmax If LogSoftmax OneHot "
        "Pad ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
        "ReduceProd ReduceSum ReduceSumSquare Resize Scan Scatter Slice Softmax Split Squeeze "
        "TopK Unsqueeze",
        12: "Constant Dropout",
        13: "DequantizeLinear Hardmax LogSoftmax QuantizeLinear ReduceSum Resize Softmax Split "
        "Squeeze Unsqueeze",
        14: "BatchNormalization Reshape",
        15: "Shape",
        16: "RoiAlign",
        18: "Pad ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
        "ReduceProd ReduceSumSquare Resize Split",
        20: "DFT GridSample",
        21: "GroupNormalization",
        22: "AveragePool MaxPool",
        24: "Attention Cast CastLike",
        28: "BitShift Mod",
        29: "GatherND Gemm HammingWindow MeanVarianceNormalization ScatterND",
    }
)

# No node is converted across these. The reason follows the node's name.
REFUSED: Mapping[Step, str] = {
    ("Scan", 9): "has a batch axis in opset 8 and none from opset 9 on",
    **dict.fromkeys(
        _steps({5: "TreeEnsembleClassifier TreeEnsembleRegressor"}),
        "uses an operator that opset 5 of ai.onnx.ml replaced by TreeEnsemble",
    ),
}

# onnxruntime had these in the default domain before the standard did, with the same meaning.
ADOPTED_FROM_RUNTIME = frozenset({"LayerNormalization", "ThresholdedRelu"})
