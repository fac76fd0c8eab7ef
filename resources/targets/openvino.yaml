version: 1
name: openvino
title: OpenVINO
release: "2026.5"
source: supported_ops.md of OpenVINO's ONNX front end, corrected by what it reads and compiles for the CPU
checked_against: OpenVINO 2026.5.1, on the CPU
runtime: openvino
device: CPU
on_load: {fold: [constants, shapes], never_fold: DequantizeLinear, remove_unused: true}
quantization: {form: qdq, activations: [uint8, int8], weights: [int8], reduce_range: true}
dtype_sets:
  floats: float16 bfloat16 float32 float64
  integers: int8 int16 int32 int64 uint8 uint16 uint32 uint64
  known: floats integers bool string int4 uint4 float8e4m3fn float8e5m2 float8e8m0 float4e2m1 sequence
operators:
- ops: >
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization BitShift BitwiseAnd
    BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast CastLike Ceil CenterCropPad Clip Col2Im Compress Concat
    ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh CumSum DeformConv DepthToSpace DequantizeLinear Div Dropout
    DynamicQuantizeLinear Einsum Elu Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm
    GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample GroupNormalization HammingWindow
    HannWindow HardSigmoid HardSwish Hardmax Identity If InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization
    LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul MatMulInteger Max MaxPool MaxRoiPool
    MaxUnpool Mean MeanVarianceNormalization Min Mish Mod Mul Multinomial Neg NegativeLogLikelihoodLoss NonMaxSuppression
    NonZero Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN RandomNormal
    RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize ReverseSequence RoiAlign
    RotaryEmbedding Round STFT Scan Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice
    Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh TensorScatter
    ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor
- {ops: AffineGrid Celu, dtypes: {input0: float32}}
- {ops: DFT, dtypes: {input0: float16 bfloat16 float32}}
- {ops: Equal, dtypes: floats integers bool}
# Sequences are resolved while the model is read.
- ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SplitToSequence
- ops: >
    ai.onnx.ATen ai.onnx.Affine ai.onnx.ConstantFill ai.onnx.Crop ai.onnx.ImageScaler ai.onnx.IsFinite
    ai.onnx.SimplifiedLayerNormalization ai.onnx.ml.Normalizer
    com.microsoft.Attention com.microsoft.BiasAdd com.microsoft.BiasGelu com.microsoft.BifurcationDetector
    com.microsoft.DequantizeLinear com.microsoft.DynamicQuantizeLSTM com.microsoft.DynamicQuantizeMatMul
    com.microsoft.EmbedLayerNormalization com.microsoft.FastGelu com.microsoft.FusedConv com.microsoft.FusedGemm
    com.microsoft.FusedMatMul com.microsoft.GatherBlockQuantized com.microsoft.GatherND com.microsoft.Gelu
    com.microsoft.GroupNorm com.microsoft.GroupQueryAttention com.microsoft.MatMulIntegerToFloat com.microsoft.MatMulNBits
    com.microsoft.MultiHeadAttention com.microsoft.Pad com.microsoft.QLinearAdd com.microsoft.QLinearAveragePool
    com.microsoft.QLinearConcat com.microsoft.QLinearLeakyRelu com.microsoft.QLinearMul com.microsoft.QLinearReduceMean
    com.microsoft.QLinearSigmoid com.microsoft.QLinearSoftmax com.microsoft.QLinearWhere com.microsoft.QuantizeLinear
    com.microsoft.QuickGelu com.microsoft.Range com.microsoft.RotaryEmbedding com.microsoft.SkipLayerNormalization
    com.microsoft.SkipSimplifiedLayerNormalization com.microsoft.Trilu
limits:
- {dtypes: {all: known}}
- {ops: Dropout, constant: training_mode, values: {training_mode: 0}}
- {ops: GridSample, ranks: 4}
- ops: If
  any_of: [{known_ranks: outputs}, {constant: cond}]
  advice: Give the outputs of both branches the same rank, or remove the If by fixing the shapes and simplifying.
- {ops: Mod, when: {dtypes: floats}, attributes: {fmod: 1}}
- {ops: Pad, attributes: {mode: {not: wrap}}}
- {ops: QuantizeLinear, dtypes: {y: integers int4 uint4 float8e4m3fn float8e5m2}, granularity: tensor axis}
- ops: Resize
  dtypes: {X: floats int8 uint8 int32 int64}
  attributes: {coordinate_transformation_mode: {not: [half_pixel_symmetric, tf_crop_and_resize]}}
- {ops: Scan, captures: 0}
- {ops: ScatterElements ScatterND, attributes: {reduction: {not: mean}}}
- {ops: SplitToSequence, constant: split}
