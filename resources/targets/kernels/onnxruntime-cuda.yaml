# Written by packaging/make_kernels.py. Expanded operators have no dtypes.
version: 1
name: onnxruntime-cuda-kernels
release: "1.32.0"
source: The kernel registry of onnxruntime
dtype_sets:
  float8: float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz
  integers: int8 int16 int32 int64 uint8 uint16 uint32 uint64
  floats: float16 float32 float64
operators:
- {ops: Abs Sign, opsets: 13.., dtypes: {T: bfloat16 floats integers}}
- {ops: Abs, opsets: 6..12, dtypes: {T: floats integers}}
- {ops: Add Div Mul Sub, opsets: 13..13, dtypes: {T: bfloat16 floats int32 int64 uint32 uint64}}
- {ops: Add Div Mul Sub, opsets: 14.., dtypes: {T: bfloat16 floats integers}}
- {ops: Add Div Mul Sub, opsets: 7..12, dtypes: {T: floats int32 int64 uint32 uint64}}
- {ops: And Or Xor, opsets: 7.., dtypes: {T: bool, T1: bool}}
- {ops: ArgMax ArgMin Erf Exp MatMul Relu Sigmoid Softmax Sqrt Tanh, opsets: 13.., dtypes: {T: bfloat16 floats}}
- {ops: ArgMax ArgMin MatMul Softmax, opsets: 1..12, dtypes: {T: floats}}
- {ops: Attention, opsets: 25..}
- {ops: Attention, opsets: 23..24, dtypes: {T1: bfloat16, T2: bfloat16, U: bfloat16 bool}}
- {ops: Attention, opsets: 23..24, dtypes: {T1: float16, T2: float16, U: bool float16}}
- {ops: Attention, opsets: 23..24, dtypes: {T1: float32, T2: float32, U: bool float32}}
- {ops: AveragePool Conv Cos DeformConv HardSigmoid HardSwish RandomNormal RandomUniform Sin Softplus Softsign, opsets:
   22.., dtypes: {T: bfloat16 floats}}
- {ops: AveragePool Cos Sin, opsets: 7..21, dtypes: {T: floats}}
- {ops: BatchNormalization, opsets: 15.., dtypes: {T: float16, T1: float16, T2: float16}}
- {ops: BatchNormalization, opsets: 14..14, dtypes: {T: float16, U: float16}}
- {ops: BatchNormalization, opsets: 15.., dtypes: {T: float32, T1: float32, T2: float32}}
- {ops: BatchNormalization, opsets: 14..14, dtypes: {T: float32, U: float32}}
- {ops: BatchNormalization, opsets: 15.., dtypes: {T: float64, T1: float64, T2: float64}}
- {ops: BatchNormalization, opsets: 14..14, dtypes: {T: float64, U: float64}}
- {ops: BatchNormalization, opsets: 7..13, dtypes: {T: floats}}
- {ops: Bernoulli CastLike CausalConvWithState CenterCropPad GeGLU GroupNormalization GroupedMatMul LinearAttention
   LogCumSumExp Mish NegativeLogLikelihoodLoss NonMaxSuppression Pack SequenceMap SoftmaxCrossEntropyLoss SwiGLU Swish
   Unpack ai.onnx.Affine ai.onnx.Crop ai.onnx.DynamicSlice ai.onnx.ImageScaler ai.onnx.MemcpyFromHost
   ai.onnx.MemcpyToHost ai.onnx.ParametricSoftplus ai.onnx.ScaledTanh ai.onnx.SimplifiedLayerNormalization}
- {ops: BitShift, opsets: 28.., dtypes: {T: integers}}
- {ops: BitShift, opsets: 11..27, dtypes: {T: uint16 uint32 uint64 uint8}}
- {ops: BitwiseAnd BitwiseNot BitwiseOr BitwiseXor, dtypes: {T: integers}}
- {ops: Cast, opsets: 19.., dtypes: {T1: bfloat16 bool float8e4m3fn float8e5m2 floats integers, T2: bfloat16 bool
   float4e2m1 float8e4m3fn float8e5m2 floats integers}}
- {ops: Cast, opsets: 13..18, dtypes: {T1: bfloat16 bool floats integers, T2: bfloat16 bool float4e2m1 float8e4m3fn
   float8e5m2 floats integers}}
- {ops: Cast, opsets: 6..12, dtypes: {T1: bool floats integers, T2: bfloat16 bool float4e2m1 float8e4m3fn float8e5m2
   floats integers}}
- {ops: Cast, opsets: 23.., dtypes: {T1: float4e2m1, T2: float32}}
- {ops: Ceil Floor LeakyRelu Log Reciprocal, opsets: 6.., dtypes: {T: floats}}
- {ops: Clip, opsets: 6..11, dtypes: {T: float32}}
- {ops: Clip, opsets: 12.., dtypes: {T: floats int64 int8 uint64 uint8}}
- {ops: Compress, dtypes: {T: bfloat16 bool floats integers, T1: bool}}
- {ops: Concat, opsets: 4.., dtypes: {T: bfloat16 bool floats integers}}
- {ops: ConcatFromSequence SequenceEmpty, dtypes: {S: sequence}}
- {ops: ConstantOfShape, dtypes: {T1: int64, T2: bfloat16 bool floats integers}}
- {ops: Conv RandomNormal RandomUniform Softplus Softsign, opsets: 1..21, dtypes: {T: floats}}
- {ops: ConvTranspose DepthToSpace Einsum GlobalAveragePool GlobalMaxPool LRN LogSoftmax ReduceSumSquare Round
   SpaceToDepth com.microsoft.BiasSoftmax com.microsoft.Inverse com.microsoft.Irfft com.microsoft.Rfft, dtypes: {T:
   floats}}
- {ops: CumSum, opsets: 11..13, dtypes: {T: float32 float64 int32 int64 uint32 uint64, T2: int32 int64}}
- {ops: CumSum, opsets: 14.., dtypes: {T: floats int32 int64 uint32 uint64, T2: int32 int64}}
- {ops: DeformConv, opsets: 19..21, dtypes: {T: floats}}
- {ops: DequantizeLinear, opsets: 21..22, dtypes: {T1: float8e4m3fn float8e5m2 int4 int8 uint4 uint8, T2: float16
   float32}}
- {ops: DequantizeLinear, opsets: 23..27, dtypes: {T1: float8e4m3fn float8e5m2 int4 int8 uint4 uint8, T2: float16, T3:
   float16}}
- {ops: DequantizeLinear, opsets: 23..27, dtypes: {T1: float8e4m3fn float8e5m2 int4 int8 uint4 uint8, T2: float32, T3:
   float32}}
- {ops: DequantizeLinear, opsets: 19..20, dtypes: {T1: float8e4m3fn float8e5m2 int8 uint8, T2: float16 float32}}
- {ops: DequantizeLinear, opsets: 10..18, dtypes: {T: int8 uint8}}
- {ops: Dropout, opsets: 13..21, dtypes: {T: bfloat16 floats, T1: bfloat16 floats, T2: bool}}
- {ops: Dropout, opsets: 7..9, dtypes: {T: floats}}
- {ops: Dropout, opsets: 10..11, dtypes: {T: floats, T1: bool}}
- {ops: Dropout, opsets: 12..12, dtypes: {T: floats, T1: floats, T2: bool}}
- {ops: Elu HardSigmoid InstanceNormalization Selu, opsets: 6..21, dtypes: {T: floats}}
- {ops: Equal, opsets: 11..12, dtypes: {T: bool floats int32 int64 uint32 uint64}}
- {ops: Equal, opsets: 13.., dtypes: {T: bool floats int32 int64 uint32 uint64, T1: bool}}
- {ops: Equal, opsets: 7..10, dtypes: {T: bool int32 int64}}
- {ops: Erf, opsets: 9..12, dtypes: {T: floats}}
- {ops: Exp Relu Sigmoid Sqrt Tanh, opsets: 6..12, dtypes: {T: floats}}
- {ops: Expand Flatten ReverseSequence Squeeze TensorScatter Transpose Trilu Unsqueeze com.microsoft.Trilu, dtypes: {T:
   bfloat16 bool floats integers}}
- {ops: EyeLike, opsets: 9..21, dtypes: {T1: float32 float64 int32 int64 uint64, T2: float32 float64 int32 int64
   uint64}}
- {ops: GRU LSTM RNN, opsets: 7.., dtypes: {T: floats, T1: int32}}
- {ops: Gather GatherElements, dtypes: {T: bfloat16 bool floats integers, Tind: int32 int64}}
- {ops: GatherND, opsets: 13..28, dtypes: {T: bfloat16 bool floats int64, indices: int64}}
- {ops: GatherND, opsets: 11..12, dtypes: {T: bool floats int64, indices: int64}}
- {ops: Gelu com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.FusedMatMul com.microsoft.Gelu
   com.microsoft.QuickGelu com.microsoft.TransposeMatMul, dtypes: {T: bfloat16 floats}}
- {ops: Gemm HammingWindow MeanVarianceNormalization, opsets: 29..}
- {ops: Gemm, opsets: 13..28, dtypes: {T: bfloat16 floats}}
- {ops: Gemm, opsets: 7..12, dtypes: {T: floats}}
- {ops: Greater Less, opsets: 7..8, dtypes: {T: floats}}
- {ops: Greater Less, opsets: 9..12, dtypes: {T: floats int32 int64 uint32 uint64}}
- {ops: Greater Less, opsets: 13.., dtypes: {T: floats int32 int64 uint32 uint64, T1: bool}}
- {ops: GreaterOrEqual LessOrEqual, dtypes: {T: floats int32 int64 uint32 uint64, T1: bool}}
- {ops: GridSample com.microsoft.GridSample, dtypes: {T1: float32, T2: float32}}
- {ops: HardSwish, opsets: 14..21, dtypes: {T: floats}}
- {ops: Identity, opsets: 1..13, dtypes: {T: bfloat16 bool floats integers}}
- {ops: Identity, opsets: 19.., dtypes: {V: bfloat16 bool float8 floats integers sequence}}
- {ops: Identity, opsets: 14..18, dtypes: {V: bfloat16 bool floats integers sequence}}
- {ops: If, opsets: 19.., dtypes: {B: bool, V: bfloat16 bool float8 floats integers sequence string}}
- {ops: If, opsets: 1..12, dtypes: {B: bool, V: bfloat16 bool floats integers}}
- {ops: If, opsets: 13..18, dtypes: {B: bool, V: bfloat16 bool floats integers sequence string}}
- {ops: IsInf IsNaN, opsets: 20.., dtypes: {T1: bfloat16 float8 floats, T2: bool}}
- {ops: IsInf, opsets: 10..19, dtypes: {T1: float32 float64, T2: bool}}
- {ops: IsNaN, opsets: 13..19, dtypes: {T1: bfloat16 floats, T2: bool}}
- {ops: IsNaN, opsets: 9..12, dtypes: {T1: floats, T2: bool}}
- {ops: LayerNormalization, dtypes: {T: bfloat16 floats, U: float32}}
- {ops: Loop, opsets: 19.., dtypes: {B: bool, I: int64, V: bfloat16 bool float8 floats integers sequence string}}
- {ops: Loop, opsets: 1..12, dtypes: {B: bool, I: int64, V: bfloat16 bool floats integers}}
- {ops: Loop, opsets: 13..18, dtypes: {B: bool, I: int64, V: bfloat16 bool floats integers sequence string}}
- {ops: LpNormalization, opsets: 22.., dtypes: {T: bfloat16 float16 float32}}
- {ops: LpNormalization, opsets: 1..21, dtypes: {T: float16 float32}}
- {ops: MatMulInteger, dtypes: {T1: int8, T2: int8, T3: int32}}
- {ops: Max Min, opsets: 6..11, dtypes: {T: bfloat16 floats}}
- {ops: Max Min, opsets: 12.., dtypes: {T: bfloat16 floats int32 int64 uint32 uint64}}
- {ops: MaxPool, opsets: 8..11, dtypes: {I: int64, T: floats}}
- {ops: MaxPool, opsets: 12..21, dtypes: {I: int64, T: floats int8 uint8}}
- {ops: MaxPool, opsets: 1..7, dtypes: {T: floats}}
- {ops: Mod, opsets: 13.., dtypes: {T: bfloat16 floats int32 int64 uint32 uint64}}
- {ops: Mod, opsets: 10..12, dtypes: {T: floats int32 int64 uint32 uint64}}
- {ops: Neg, opsets: 13.., dtypes: {T: bfloat16 floats int16 int32 int64 int8}}
- {ops: Neg, opsets: 6..12, dtypes: {T: floats int16 int32 int64 int8}}
- {ops: NonZero, dtypes: {T: bool float16 float32 int32 int64 uint8}}
- {ops: Not, dtypes: {T: bool}}
- {ops: OneHot, opsets: 28.., dtypes: {T1: int32, T2: int32, T3: bfloat16 float16 float32}}
- {ops: OneHot, opsets: 11..27, dtypes: {T1: int32, T2: int32, T3: float16 float32}}
- {ops: OneHot, opsets: 28.., dtypes: {T1: int64, T2: int64, T3: bfloat16 float16 float32 int64}}
- {ops: OneHot, opsets: 11..27, dtypes: {T1: int64, T2: int64, T3: float16 float32 int64}}
- {ops: PRelu, opsets: 7.., dtypes: {T: floats}}
- {ops: Pad, opsets: 13.., dtypes: {T: bfloat16 bool floats}}
- {ops: Pad, opsets: 2..12, dtypes: {T: bfloat16 floats}}
- {ops: Pow, opsets: 15.., dtypes: {T: bfloat16 floats int32 int64, T1: bfloat16 floats int32 int64}}
- {ops: Pow, opsets: 13..14, dtypes: {T: bfloat16 floats int32 int64, T1: floats int32 int64}}
- {ops: Pow, opsets: 7..11, dtypes: {T: floats}}
- {ops: Pow, opsets: 12..12, dtypes: {T: floats int32 int64, T1: floats int32 int64}}
- {ops: QuantizeLinear, opsets: 21..22, dtypes: {T1: float16 float32, T2: float8e4m3fn float8e5m2 int4 int8 uint4
   uint8}}
- {ops: QuantizeLinear, opsets: 19..20, dtypes: {T1: float16 float32, T2: float8e4m3fn float8e5m2 int8 uint8}}
- {ops: QuantizeLinear, opsets: 23..27, dtypes: {T1: float16, T2: float16, T3: float8e4m3fn float8e5m2 int4 int8 uint4
   uint8}}
- {ops: QuantizeLinear, opsets: 23..27, dtypes: {T1: float32, T2: float32, T3: float8e4m3fn float8e5m2 int4 int8 uint4
   uint8}}
- {ops: QuantizeLinear, opsets: 10..18, dtypes: {T1: float32, T2: int8 uint8}}
- {ops: RMSNormalization, dtypes: {T: bfloat16, V: bfloat16}}
- {ops: RMSNormalization, dtypes: {T: float16 float32, V: float16 float32}}
- {ops: RMSNormalization, dtypes: {T: float64, V: float64}}
- {ops: RandomNormalLike RandomUniformLike, opsets: 22.., dtypes: {T1: bfloat16 bool floats integers string, T2:
   bfloat16 floats}}
- {ops: RandomNormalLike RandomUniformLike, opsets: 1..21, dtypes: {T1: bfloat16 bool floats integers string, T2:
   floats}}
- {ops: Range, dtypes: {T: float32 float64 int16 int32 int64}}
- {ops: ReduceL1 ReduceL2 ReduceProd, dtypes: {T: floats int32}}
- {ops: ReduceLogSum ReduceLogSumExp, opsets: 28..}
- {ops: ReduceLogSum ReduceLogSumExp, opsets: 1..27, dtypes: {T: floats}}
- {ops: ReduceMax ReduceMin, dtypes: {T: floats int32 int64 int8 uint8}}
- {ops: ReduceMean, dtypes: {T: bfloat16 floats int32}}
- {ops: ReduceSum, opsets: 13.., dtypes: {T: bfloat16 floats int32 int64}}
- {ops: ReduceSum, opsets: 1..12, dtypes: {T: floats int32 int64}}
- {ops: Reshape, opsets: 19.., dtypes: {T: bfloat16 bool float8 floats integers, shape: int64}}
- {ops: Reshape, opsets: 1..4, dtypes: {T: bfloat16 bool floats integers}}
- {ops: Reshape, opsets: 5..18, dtypes: {T: bfloat16 bool floats integers, shape: int64}}
- {ops: Resize, opsets: 11.., dtypes: {T1: floats int32 uint8}}
- {ops: Resize, opsets: 10..10, dtypes: {T: floats int32 uint8}}
- {ops: RoiAlign, opsets: 22.., dtypes: {T1: bfloat16 floats, T2: int64}}
- {ops: RoiAlign, opsets: 10..15, dtypes: {T1: float32 float64, T2: int64}}
- {ops: RoiAlign, opsets: 16..21, dtypes: {T1: floats, T2: int64}}
- {ops: RotaryEmbedding com.microsoft.MRotaryEmbedding com.microsoft.RotaryEmbedding, dtypes: {M: int64, T: bfloat16
   float16 float32}}
- {ops: Scan, opsets: 8..8, dtypes: {I: int64, V: bfloat16 bool floats integers string}}
- {ops: Scan, opsets: 19.., dtypes: {V: bfloat16 bool float8 floats integers}}
- {ops: Scan, opsets: 9..18, dtypes: {V: bfloat16 bool floats integers}}
- {ops: Scatter, opsets: 9..10, dtypes: {T: bfloat16 bool floats integers, Tind: int32 int64}}
- {ops: ScatterElements, opsets: 11..28, dtypes: {T: bfloat16 bool floats integers, Tind: int32 int64}}
- {ops: ScatterND, opsets: 11..28, dtypes: {T: bfloat16 bool floats integers}}
- {ops: SequenceAt, dtypes: {I: int32 int64, S: sequence, T: bfloat16 bool floats integers}}
- {ops: SequenceConstruct, dtypes: {S: sequence, T: bfloat16 bool floats integers}}
- {ops: SequenceErase SequenceInsert, dtypes: {I: int32 int64, S: sequence}}
- {ops: SequenceLength, dtypes: {I: int64, S: sequence}}
- {ops: Shape, opsets: 19.., dtypes: {T: bfloat16 bool float8 floats integers, T1: int64}}
- {ops: Shape, opsets: 1..18, dtypes: {T: bfloat16 bool floats integers, T1: int64}}
- {ops: Shrink, dtypes: {T: floats integers}}
- {ops: Size, dtypes: {T: bfloat16 bool floats integers string, T1: int64}}
- {ops: Slice, opsets: 1..9, dtypes: {T: bfloat16 bool floats integers}}
- {ops: Slice, opsets: 10.., dtypes: {T: bfloat16 bool floats integers, Tind: int32 int64}}
- {ops: Split, opsets: 2.., dtypes: {T: bfloat16 bool floats integers}}
- {ops: Sum, opsets: 6.., dtypes: {T: bfloat16 floats}}
- {ops: ThresholdedRelu, opsets: 10..21, dtypes: {T: floats}}
- {ops: Tile, opsets: 13.., dtypes: {T: bfloat16 floats int32 int64, T1: int64}}
- {ops: Tile, opsets: 6..12, dtypes: {T: floats int32 int64, T1: int64}}
- {ops: TopK, opsets: 24.., dtypes: {I: int64, T: bfloat16 floats int16 int32 int64 int8 uint8}}
- {ops: TopK, opsets: 11..23, dtypes: {I: int64, T: floats int16 int32 int64 int8 uint8}}
- {ops: TopK, opsets: 10..10, dtypes: {I: int64, T: floats int32 int64}}
- {ops: TopK, opsets: 1..9, dtypes: {T: floats int32 int64}}
- {ops: Upsample, opsets: 7..9, dtypes: {T: floats int32 uint8}}
- {ops: Where, opsets: 16.., dtypes: {B: bool, T: bfloat16 floats int32 int64 uint8}}
- {ops: Where, opsets: 9..15, dtypes: {B: bool, T: floats int32 int64 uint8}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 2.., dtypes: {T1: float32 int64, T2: float32 int64}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 4.., dtypes: {T1: float64, T2: float64 int64}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 4.., dtypes: {T1: int64, T2: float64}}
- {ops: com.microsoft.Attention com.microsoft.CausalConvWithState com.microsoft.EngramGate com.microsoft.GatedAdd
   com.microsoft.GatedRMSNorm com.microsoft.HyperConnectionLowRankMix com.microsoft.LinearAttention com.microsoft.MoE
   com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization com.microsoft.SwiGLU, dtypes: {T:
   bfloat16 float16 float32}}
- {ops: com.microsoft.BeamSearch com.microsoft.BiasAdd com.microsoft.BiasSplitGelu com.microsoft.ComplexMul
   com.microsoft.ComplexMulConj com.microsoft.DecoderAttention com.microsoft.DecoderMaskedSelfAttention
   com.microsoft.EmbedLayerNormalization com.microsoft.GatedRelativePositionBias com.microsoft.GreedySearch
   com.microsoft.GroupNorm com.microsoft.LongformerAttention com.microsoft.NhwcConv com.microsoft.PackedAttention
   com.microsoft.PackedMultiHeadAttention com.microsoft.RelativePositionBias com.microsoft.RemovePadding
   com.microsoft.RestorePadding com.microsoft.Sampling com.microsoft.SkipGroupNorm com.microsoft.WhisperBeamSearch,
   dtypes: {T: float16 float32}}
- {ops: com.microsoft.BiasDropout, dtypes: {T: bfloat16 floats, T1: bfloat16 floats, T2: bool}}
- {ops: com.microsoft.BitmaskBiasDropout com.microsoft.BitmaskDropout, dtypes: {T: bfloat16 floats, T1: bfloat16 floats,
   T2: bool, T3: uint32}}
- {ops: com.microsoft.BranchwiseRMSNorm com.microsoft.HyperConnectionPostMix com.microsoft.HyperConnectionPreMix
   com.microsoft.ScaledSiLU, dtypes: {M: bfloat16 float16 float32, T: bfloat16 float16 float32}}
- {ops: com.microsoft.ConvTransposeWithDynamicPads com.microsoft.FusedConv, dtypes: {T: float32}}
- {ops: com.microsoft.DecoderMaskedMultiHeadAttention com.microsoft.MultiHeadAttention, dtypes: {QK: float16 float32, T:
   float16 float32}}
- {ops: com.microsoft.DequantizeLinear, dtypes: {T1: int8 uint8, T2: float16}}
- {ops: com.microsoft.DequantizeWithOrder com.microsoft.QOrderedLayerNormalization com.microsoft.QuantizeWithOrder,
   dtypes: {F: float16 float32, Q: int8, S: float32}}
- {ops: com.microsoft.DynamicSparseAttention, dtypes: {M: int32, S: float32, T: bfloat16, TCache: bfloat16 float16 int8,
   TQuery: bfloat16 float16, TValue: bfloat16 float16}}
- {ops: com.microsoft.DynamicSparseAttention, dtypes: {M: int32, S: float32, T: float16, TCache: float16 int8, TQuery:
   float16, TValue: float16}}
- {ops: com.microsoft.DynamicSparseAttention, dtypes: {M: int32, S: float32, T: float32, TCache: float16 float32 int8,
   TQuery: float16 float32, TValue: float16 float32}}
- {ops: com.microsoft.DynamicTimeWarping, dtypes: {F: float32, I: int32}}
- {ops: com.microsoft.GatedDeltaNet, dtypes: {T: bfloat16 float16 float32, TG: bfloat16 float16 float32, TI: int32, TS:
   float32}}
- {ops: com.microsoft.GatherBlockQuantized, dtypes: {T1: float4e2m1 float8 int4 uint4 uint8, T2: bfloat16 float16
   float32, Tind: int32 int64}}
- {ops: com.microsoft.GatherPacked, dtypes: {T1: uint8, T2: bfloat16 float16 float32, Tind: int32 int64}}
- {ops: com.microsoft.GemmFloat8, dtypes: {TA: bfloat16 float16 float32 float8e4m3fn float8e5m2, TB: bfloat16 float16
   float32 float8e4m3fn float8e5m2, TC: bfloat16 float16 float32, TR: bfloat16 float16 float32 float8e4m3fn float8e5m2,
   TS: float32}}
- {ops: com.microsoft.GemmaRotaryEmbedding, dtypes: {T: float16, U: float32}}
- {ops: com.microsoft.GroupQueryAttention, dtypes: {M: int32, T: bfloat16, T_CACHE: bfloat16 float8e4m3fn int8 uint8,
   T_KV_SCALE: float32}}
- {ops: com.microsoft.GroupQueryAttention, dtypes: {M: int32, T: float16, T_CACHE: float16 float8e4m3fn int8 uint8,
   T_KV_SCALE: float32}}
- {ops: com.microsoft.LinearAttentionGate com.microsoft.MoEGroupRouter, dtypes: {T: bfloat16 float16 float32, TF:
   float32}}
- {ops: com.microsoft.MatMulBlockQuantizedFp4Weight, dtypes: {T: bfloat16 float16, T1: uint8, T2: uint8, T3: float32}}
- {ops: com.microsoft.MatMulBlockQuantizedFp8Weight, dtypes: {T: bfloat16 float16, T1: float8e4m3fn, T2: float32}}
- {ops: com.microsoft.MatMulBnb4, dtypes: {T1: bfloat16 float16 float32, T2: uint8}}
- {ops: com.microsoft.MatMulNBits, dtypes: {T1: bfloat16, T2: uint8, T3: bfloat16 uint8}}
- {ops: com.microsoft.MatMulNBits, dtypes: {T1: float16, T2: uint8, T3: float16 uint8}}
- {ops: com.microsoft.MatMulNBits, dtypes: {T1: float32, T2: uint8, T3: float32 uint8}}
- {ops: com.microsoft.MatMulPacked, dtypes: {T1: bfloat16 float16, T2: uint8, Tscale: float32}}
- {ops: com.microsoft.MoEPacked, dtypes: {T: bfloat16 float16, T2: uint8}}
- {ops: com.microsoft.MultiHeadAttention, dtypes: {QK: bfloat16, T: bfloat16 float32}}
- {ops: com.microsoft.MultiHeadAttention, dtypes: {QK: float32, T: bfloat16}}
- {ops: com.microsoft.NGramHashMapping, dtypes: {M: int32 int64}}
- {ops: com.microsoft.NGramRepeatBlock, dtypes: {T: float32, Tid: int64}}
- {ops: com.microsoft.PackedSparseAttentionIndexer, dtypes: {I: int64, M: int32, T: bfloat16 float32, T_KEY: float32}}
- {ops: com.microsoft.PackedSparseAttentionIndexer, dtypes: {I: int64, M: int32, T: bfloat16, T_KEY: bfloat16}}
- {ops: com.microsoft.PackedSparseAttentionIndexer, dtypes: {I: int64, M: int32, T: float16, T_KEY: float16}}
- {ops: com.microsoft.PackedSparseAttentionIndexerMerge, dtypes: {T: int32}}
- {ops: com.microsoft.PagedAttention, dtypes: {S: int32, T: bfloat16, T_CACHE: bfloat16 float8e4m3fn int8 uint8,
   T_KV_SCALE: float32}}
- {ops: com.microsoft.PagedAttention, dtypes: {S: int32, T: float16, T_CACHE: float16 float8e4m3fn int8 uint8,
   T_KV_SCALE: float32}}
- {ops: com.microsoft.QAttention, dtypes: {T1: int8, T2: int8, T3: float16 float32, T4: int32}}
- {ops: com.microsoft.QMoE, dtypes: {T: bfloat16 float16, T1: float8e4m3fn uint8, T2: bfloat16 float16 float32
   float8e4m3fn float8e8m0, T4: float32}}
- {ops: com.microsoft.QOrderedAttention, dtypes: {G: int32, Q: int8, S: float32}}
- {ops: com.microsoft.QOrderedGelu com.microsoft.QOrderedMatMul, dtypes: {Q: int8, S: float32}}
- {ops: com.microsoft.QOrderedLongformerAttention, dtypes: {F: float16, G: int32, Q: int8, S: float32}}
- {ops: com.microsoft.QuantizeLinear, dtypes: {T1: float16, T2: int8 uint8}}
- {ops: com.microsoft.RMSNormRotary, dtypes: {F: float32, I: int64, T: bfloat16 float16, TCos: bfloat16 float32, TI:
   int32, TOut: bfloat16 float16}}
- {ops: com.microsoft.RouterGateUpProj, dtypes: {T: bfloat16 float16}}
- {ops: com.microsoft.SparseAttention, dtypes: {M: int32, T: bfloat16 float16}}
- {ops: com.microsoft.SparseAttentionIndexer, dtypes: {I: int64, M: int32, T: bfloat16 float16 float32, TB: int64}}
- {ops: com.microsoft.SparsePagedAttention, dtypes: {S: int32, T: bfloat16, T_CACHE: bfloat16 int8, T_KV_SCALE:
   float32}}
- {ops: com.microsoft.SparsePagedAttention, dtypes: {S: int32, T: float16, T_CACHE: float16 int8, T_KV_SCALE: float32}}
- {ops: com.microsoft.SpeculativePrefixCommit, dtypes: {I32: int32, I64: int64}}
- {ops: com.microsoft.UnfoldTensor, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: com.microsoft.VarlenCausalConvWithState, dtypes: {M: int32, T: bfloat16 float16 float32}}
- {ops: com.microsoft.VarlenNGramHashMapping, dtypes: {M: int32 int64, S: int32}}
