# Written by packaging/make_kernels.py. Expanded operators have no dtypes.
version: 1
name: onnxruntime-cpu-kernels
release: "1.32.0"
source: The kernel registry of onnxruntime
dtype_sets:
  float8: float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz
  integers: int8 int16 int32 int64 uint8 uint16 uint32 uint64
  floats: float16 float32 float64
operators:
- {ops: Abs, opsets: 6.., dtypes: {T: floats integers}}
- {ops: Acos Acosh Asin Asinh Atan Atanh Col2Im Conv ConvTranspose Cosh Det Erf Gelu GlobalAveragePool GlobalMaxPool
   Hardmax LRN Sinh Softplus Softsign Tan ThresholdedRelu ai.onnx.ml.Binarizer ai.onnx.ml.LinearRegressor
   ai.onnx.ml.SVMRegressor com.microsoft.Attention com.microsoft.BeamSearch com.microsoft.BiasGelu
   com.microsoft.CausalConvWithState com.microsoft.ConvTransposeWithDynamicPads
   com.microsoft.DecoderMaskedMultiHeadAttention com.microsoft.EmbedLayerNormalization com.microsoft.EngramGate
   com.microsoft.FastGelu com.microsoft.FusedConv com.microsoft.FusedGemm com.microsoft.GatedAdd com.microsoft.Gelu
   com.microsoft.GreedySearch com.microsoft.LinearAttention com.microsoft.MaxpoolWithMask com.microsoft.MoE
   com.microsoft.MultiHeadAttention com.microsoft.Pad com.microsoft.QEmbedLayerNormalization com.microsoft.QuickGelu
   com.microsoft.SampleOp com.microsoft.Sampling com.microsoft.TransposeMatMul com.microsoft.Unique
   com.microsoft.WhisperBeamSearch, dtypes: {T: float16 float32}}
- {ops: Add Div Mul Sub, opsets: 7..13, dtypes: {T: floats int32 int64 uint32 uint64}}
- {ops: Add Div Mul Sub, opsets: 14.., dtypes: {T: floats integers}}
- {ops: AffineGrid, dtypes: {T1: floats, T2: int64}}
- {ops: And Or Xor, opsets: 7.., dtypes: {T: bool, T1: bool}}
- {ops: ArgMax ArgMin, dtypes: {T: floats int32 int64 int8 uint8}}
- {ops: Attention, opsets: 25..}
- {ops: Attention, opsets: 23..24, dtypes: {T1: float16 float32, T2: float16 float32, U: bool float16 float32}}
- {ops: AveragePool PRelu, opsets: 7.., dtypes: {T: float16 float32}}
- {ops: BatchNormalization, opsets: 15.., dtypes: {T: float16 float32, T1: float16 float32, T2: float16 float32}}
- {ops: BatchNormalization, opsets: 14..14, dtypes: {T: float16 float32, U: float16 float32}}
- {ops: BatchNormalization, opsets: 15.., dtypes: {T: float64, T1: float64, T2: float64}}
- {ops: BatchNormalization, opsets: 14..14, dtypes: {T: float64, U: float64}}
- {ops: BatchNormalization, opsets: 7..13, dtypes: {T: floats}}
- {ops: Bernoulli CastLike CausalConvWithState CenterCropPad GeGLU GroupNormalization GroupedMatMul HardSwish
   LinearAttention LogCumSumExp Mish NegativeLogLikelihoodLoss NonMaxSuppression Pack SequenceMap
   SoftmaxCrossEntropyLoss SwiGLU Swish Unpack ai.onnx.Affine ai.onnx.Crop ai.onnx.DynamicSlice ai.onnx.ImageScaler
   ai.onnx.MemcpyFromHost ai.onnx.MemcpyToHost ai.onnx.ParametricSoftplus ai.onnx.Scale ai.onnx.ScaledTanh
   ai.onnx.SimplifiedLayerNormalization com.microsoft.QLinearAveragePool com.microsoft.QLinearConcat
   com.microsoft.QLinearGlobalAveragePool com.microsoft.nchwc.AveragePool com.microsoft.nchwc.Conv
   com.microsoft.nchwc.GlobalAveragePool com.microsoft.nchwc.GlobalMaxPool com.microsoft.nchwc.MaxPool
   com.microsoft.nchwc.ReorderInput com.microsoft.nchwc.ReorderOutput com.microsoft.nchwc.Upsample}
- {ops: BitCast, dtypes: {T1: bfloat16 floats integers, T2: bfloat16 floats integers}}
- {ops: BitShift, opsets: 28.., dtypes: {T: integers}}
- {ops: BitShift, opsets: 11..27, dtypes: {T: uint16 uint32 uint64 uint8}}
- {ops: BitwiseAnd BitwiseNot BitwiseOr BitwiseXor, dtypes: {T: integers}}
- {ops: BlackmanWindow HannWindow, dtypes: {T1: int32 int64, T2: floats integers}}
- {ops: Cast, opsets: 24.., dtypes: {T1: bfloat16 bool float8 float8e8m0 floats int2 int4 integers string uint2 uint4,
   T2: bfloat16 bool float8 float8e8m0 floats int2 int4 integers string uint2 uint4}}
- {ops: Cast, opsets: 6..23, dtypes: {T1: bfloat16 bool float8 floats int2 int4 integers string uint2 uint4, T2:
   bfloat16 bool float8 floats int2 int4 integers string uint2 uint4}}
- {ops: Ceil Exp Floor Log Reciprocal Sigmoid Sqrt Sum Tanh, opsets: 6.., dtypes: {T: floats}}
- {ops: Celu, opsets: 28.., dtypes: {T: bfloat16 floats}}
- {ops: Celu, opsets: 12..27, dtypes: {T: float16 float32}}
- {ops: Clip, opsets: 6..11, dtypes: {T: float16 float32}}
- {ops: Clip Max Min, opsets: 12.., dtypes: {T: floats int32 int64 int8 uint32 uint64 uint8}}
- {ops: Compress, dtypes: {T: bfloat16 bool floats integers string, T1: bool}}
- {ops: Concat, opsets: 4.., dtypes: {T: bfloat16 bool floats integers string}}
- {ops: ConcatFromSequence SequenceEmpty, dtypes: {S: sequence}}
- {ops: ConstantOfShape, opsets: 20.., dtypes: {T1: int64, T2: bfloat16 bool float8 floats integers}}
- {ops: ConstantOfShape, opsets: 9..19, dtypes: {T1: int64, T2: bfloat16 bool floats integers}}
- {ops: ConvInteger MatMulInteger, dtypes: {T1: int8 uint8, T2: int8 uint8, T3: int32}}
- {ops: Cos DeformConv LogSoftmax LpNormalization Round Sin Softmax ai.onnx.ml.TreeEnsemble com.microsoft.CDist
   com.microsoft.FusedMatMul com.microsoft.Inverse, dtypes: {T: floats}}
- {ops: CumProd, dtypes: {T: floats int32 int64 uint32 uint64, T2: int32 int64}}
- {ops: CumSum, dtypes: {T: floats int32 int64, T2: int32 int64}}
- {ops: DFT STFT, dtypes: {T1: floats, T2: int32 int64}}
- {ops: DepthToSpace, opsets: 1..10, dtypes: {T: floats}}
- {ops: DepthToSpace, opsets: 11.., dtypes: {T: floats int8 uint8}}
- {ops: DequantizeLinear, opsets: 25..27, dtypes: {T1: float8 int16 int2 int32 int4 int8 uint16 uint2 uint4 uint8, T2:
   float16 float32, T3: float16 float32}}
- {ops: DequantizeLinear, opsets: 21..22, dtypes: {T1: float8 int16 int32 int4 int8 uint16 uint4 uint8, T2: float16
   float32}}
- {ops: DequantizeLinear, opsets: 23..24, dtypes: {T1: float8 int16 int32 int4 int8 uint16 uint4 uint8, T2: float16
   float32, T3: float16 float32}}
- {ops: DequantizeLinear, opsets: 19..20, dtypes: {T1: float8 int32 int8 uint8, T2: float16 float32}}
- {ops: DequantizeLinear, opsets: 10..18, dtypes: {T: int32 int8 uint8}}
- {ops: Dropout, opsets: 7..9, dtypes: {T: floats}}
- {ops: Dropout, opsets: 10..11, dtypes: {T: floats, T1: bool}}
- {ops: Dropout, opsets: 12.., dtypes: {T: floats, T1: floats, T2: bool}}
- {ops: DynamicQuantizeLinear, dtypes: {T2: uint8}}
- {ops: Einsum, opsets: 28.., dtypes: {T: bfloat16 floats int32 int64}}
- {ops: Einsum, opsets: 12..27, dtypes: {T: floats int32 int64}}
- {ops: Elu HardSigmoid InstanceNormalization LeakyRelu Mean Selu, opsets: 6.., dtypes: {T: float16 float32}}
- {ops: Equal, opsets: 7..10, dtypes: {T: bool floats int32 int64, T1: bool}}
- {ops: Equal, opsets: 19.., dtypes: {T: bool floats integers string, T1: bool}}
- {ops: Equal, opsets: 11..18, dtypes: {T: bool floats integers, T1: bool}}
- {ops: Expand, dtypes: {T: bool floats integers string}}
- {ops: EyeLike, dtypes: {T1: floats int32 int64 uint64, T2: floats int32 int64 uint64}}
- {ops: Flatten ReverseSequence Squeeze Unsqueeze com.microsoft.UnfoldTensor, dtypes: {T: bfloat16 bool floats integers
   string}}
- {ops: GRU LSTM, opsets: 7.., dtypes: {T: floats, T1: int32}}
- {ops: Gather GatherElements com.microsoft.GatherND, dtypes: {T: bfloat16 bool floats integers string, Tind: int32
   int64}}
- {ops: GatherND, opsets: 11..28, dtypes: {T: bfloat16 bool floats integers string, indices: int64}}
- {ops: Gemm HammingWindow MeanVarianceNormalization, opsets: 29..}
- {ops: Gemm, opsets: 7..28, dtypes: {T: floats}}
- {ops: GlobalLpPool, opsets: 2..21, dtypes: {T: float16 float32}}
- {ops: Greater Less, opsets: 9.., dtypes: {T: floats integers, T1: bool}}
- {ops: Greater Less, opsets: 7..8, dtypes: {T: floats, T1: bool}}
- {ops: GreaterOrEqual LessOrEqual, dtypes: {T: floats integers, T1: bool}}
- {ops: GridSample com.microsoft.GridSample, dtypes: {T1: float16 float32, T2: float16 float32}}
- {ops: GridSample, opsets: 20.., dtypes: {T1: float64, T2: float64}}
- {ops: HammingWindow, opsets: 17..28, dtypes: {T1: int32 int64, T2: floats integers}}
- {ops: Identity, opsets: 1..13, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: Identity, opsets: 19.., dtypes: {V: bfloat16 bool float8 floats integers optional sequence string}}
- {ops: Identity, opsets: 16..18, dtypes: {V: bfloat16 bool floats integers optional sequence string}}
- {ops: Identity, opsets: 14..15, dtypes: {V: bfloat16 bool floats integers sequence string}}
- {ops: If, opsets: 19.., dtypes: {B: bool, V: bfloat16 bool float8 floats integers optional sequence string}}
- {ops: If, opsets: 16..18, dtypes: {B: bool, V: bfloat16 bool floats integers optional sequence string}}
- {ops: If, opsets: 13..15, dtypes: {B: bool, V: bfloat16 bool floats integers sequence string}}
- {ops: If, opsets: 1..12, dtypes: {B: bool, V: bfloat16 bool floats integers string}}
- {ops: IsInf IsNaN, opsets: 20.., dtypes: {T1: bfloat16 float8 floats, T2: bool}}
- {ops: IsInf, opsets: 10..19, dtypes: {T1: floats, T2: bool}}
- {ops: IsNaN, opsets: 9..19, dtypes: {T1: floats, T2: bool}}
- {ops: LayerNormalization, dtypes: {T: bfloat16 floats, U: float16 float32}}
- {ops: Loop, opsets: 19.., dtypes: {B: bool, I: int64, V: bfloat16 bool float8 floats integers optional sequence
   string}}
- {ops: Loop, opsets: 16..18, dtypes: {B: bool, I: int64, V: bfloat16 bool floats integers optional sequence string}}
- {ops: Loop, opsets: 13..15, dtypes: {B: bool, I: int64, V: bfloat16 bool floats integers sequence string}}
- {ops: Loop, opsets: 1..12, dtypes: {B: bool, I: int64, V: bfloat16 bool floats integers string}}
- {ops: LpPool, opsets: 2.., dtypes: {T: float16 float32}}
- {ops: MatMul, opsets: 1..8, dtypes: {T: floats}}
- {ops: MatMul, opsets: 9.., dtypes: {T: floats int32 int64 uint32 uint64}}
- {ops: Max Min, opsets: 6..7, dtypes: {T: float16 float32}}
- {ops: Max Min, opsets: 8..11, dtypes: {T: floats}}
- {ops: MaxPool, opsets: 8..11, dtypes: {I: int64, T: floats}}
- {ops: MaxPool, opsets: 12.., dtypes: {I: int64, T: floats int8 uint8}}
- {ops: MaxPool, opsets: 1..7, dtypes: {T: float16 float32}}
- {ops: MaxRoiPool, opsets: 1..21, dtypes: {T: float16 float32}}
- {ops: MaxUnpool, dtypes: {T1: float16 float32, T2: int64}}
- {ops: MeanVarianceNormalization, opsets: 9..28, dtypes: {T: float16 float32}}
- {ops: MelWeightMatrix, dtypes: {T1: int32 int64, T2: float16 float32, T3: floats integers}}
- {ops: Mod, dtypes: {T: floats integers}}
- {ops: Multinomial, opsets: 7..21, dtypes: {T1: float16 float32, T2: int32 int64}}
- {ops: Neg, opsets: 6.., dtypes: {T: floats int16 int32 int64 int8}}
- {ops: NonZero, dtypes: {T: bool float16 float32 int32 int64 uint8}}
- {ops: Not, dtypes: {T: bool}}
- {ops: OneHot, dtypes: {T1: float16 float32 int32, T2: float16 float32, T3: float16 float32}}
- {ops: OneHot, dtypes: {T1: float16 float32 int64, T2: int64, T3: int64 string}}
- {ops: OneHot, opsets: 28.., dtypes: {T1: int32, T2: int32, T3: bfloat16 float16 float32}}
- {ops: OneHot, opsets: 9..27, dtypes: {T1: int32, T2: int32, T3: float16 float32}}
- {ops: OneHot, dtypes: {T1: int64, T2: float16 float32, T3: float16 float32 int32}}
- {ops: OneHot, dtypes: {T1: int64, T2: int32 int64, T3: float16 float32}}
- {ops: OneHot, opsets: 28.., dtypes: {T1: int64, T2: int64, T3: bfloat16}}
- {ops: Optional, opsets: 15..27, dtypes: {O: optional, V: bfloat16 bool floats integers sequence string}}
- {ops: OptionalGetElement, opsets: 18..27, dtypes: {O: bfloat16 bool floats integers optional sequence string, V:
   bfloat16 bool floats integers sequence string}}
- {ops: OptionalGetElement, opsets: 15..17, dtypes: {O: optional, V: bfloat16 bool floats integers sequence string}}
- {ops: OptionalHasElement, opsets: 18..27, dtypes: {B: bool, O: bfloat16 bool floats integers optional sequence
   string}}
- {ops: OptionalHasElement, opsets: 15..17, dtypes: {B: bool, O: optional}}
- {ops: Pad, opsets: 21.., dtypes: {T: bfloat16 bool floats int32 int64 int8 uint32 uint64 uint8}}
- {ops: Pad, opsets: 13..20, dtypes: {T: bool floats int32 int64 int8 uint32 uint64 uint8}}
- {ops: Pad, opsets: 2..10, dtypes: {T: floats}}
- {ops: Pad, opsets: 11..12, dtypes: {T: floats int32 int64 int8 uint32 uint64 uint8}}
- {ops: Pow, opsets: 7..11, dtypes: {T: floats}}
- {ops: Pow, opsets: 12.., dtypes: {T: floats int32 int64, T1: floats int32 int64}}
- {ops: QLinearConv com.microsoft.QLinearConv, dtypes: {T1: int8, T2: int8, T3: int8, T4: int32}}
- {ops: QLinearConv com.microsoft.QLinearConv, dtypes: {T1: uint8, T2: int8 uint8, T3: uint8, T4: int32}}
- {ops: QLinearMatMul, opsets: 10..20, dtypes: {T1: int8, T2: int8, T3: int8}}
- {ops: QLinearMatMul, opsets: 21.., dtypes: {T1: int8, T2: int8, T3: int8, TS: float16 float32}}
- {ops: QLinearMatMul, opsets: 10..20, dtypes: {T1: uint8, T2: int8 uint8, T3: uint8}}
- {ops: QLinearMatMul, opsets: 21.., dtypes: {T1: uint8, T2: int8 uint8, T3: uint8, TS: float16 float32}}
- {ops: QuantizeLinear, opsets: 25..27, dtypes: {T1: float16 float32, T2: float16 float32, T3: float8 int16 int2 int4
   int8 uint16 uint2 uint4 uint8}}
- {ops: QuantizeLinear, opsets: 23..24, dtypes: {T1: float16 float32, T2: float16 float32, T3: float8 int16 int4 int8
   uint16 uint4 uint8}}
- {ops: QuantizeLinear, opsets: 21..22, dtypes: {T1: float16 float32, T2: float8 int16 int4 int8 uint16 uint4 uint8}}
- {ops: QuantizeLinear, opsets: 19..20, dtypes: {T1: float16 float32, T2: float8 int8 uint8}}
- {ops: QuantizeLinear, opsets: 10..18, dtypes: {T1: float16 float32, T2: int8 uint8}}
- {ops: RMSNormalization, dtypes: {T: float16 float32, V: float16 float32}}
- {ops: RMSNormalization, dtypes: {T: float64, V: float64}}
- {ops: RNN, opsets: 7.., dtypes: {T: float16 float32, T1: int32}}
- {ops: RandomNormal RandomUniform, opsets: 1..21, dtypes: {T: floats}}
- {ops: RandomNormalLike RandomUniformLike, opsets: 1..21, dtypes: {T1: bfloat16 bool floats integers string, T2:
   floats}}
- {ops: Range com.microsoft.Range, dtypes: {T: floats int16 int32 int64}}
- {ops: ReduceL1 ReduceL2 ReduceMean ReduceProd ReduceSum ReduceSumSquare ai.onnx.ml.Normalizer ai.onnx.ml.Scaler,
   dtypes: {T: floats int32 int64}}
- {ops: ReduceLogSum ReduceLogSumExp, opsets: 28..}
- {ops: ReduceLogSum ReduceLogSumExp, opsets: 1..27, dtypes: {T: floats int32 int64}}
- {ops: ReduceMax ReduceMin, opsets: 20.., dtypes: {T: bool floats int32 int64 int8 uint8}}
- {ops: ReduceMax ReduceMin, opsets: 1..11, dtypes: {T: floats int32 int64}}
- {ops: ReduceMax ReduceMin, opsets: 12..19, dtypes: {T: floats int32 int64 int8 uint8}}
- {ops: RegexFullMatch, dtypes: {T1: string, T2: bool}}
- {ops: Relu, opsets: 6..13, dtypes: {T: floats}}
- {ops: Relu, opsets: 14.., dtypes: {T: floats int32 int8}}
- {ops: Reshape, opsets: 21.., dtypes: {T: bfloat16 bool float8 floats integers string, shape: int64}}
- {ops: Reshape, opsets: 1..4, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: Reshape, opsets: 5..20, dtypes: {T: bfloat16 bool floats integers string, shape: int64}}
- {ops: Resize, opsets: 11.., dtypes: {T1: float16 float32 int32 int8 uint8}}
- {ops: Resize, opsets: 10..10, dtypes: {T: float16 float32 int32 int8 uint8}}
- {ops: RoiAlign, opsets: 10..21, dtypes: {T1: floats, T2: int64}}
- {ops: RotaryEmbedding com.microsoft.MRotaryEmbedding com.microsoft.RotaryEmbedding, dtypes: {M: int64, T: float16
   float32}}
- {ops: Scan, opsets: 8..8, dtypes: {I: int64, V: bfloat16 bool floats integers string}}
- {ops: Scan, opsets: 19.., dtypes: {V: bfloat16 bool float8 floats integers string}}
- {ops: Scan, opsets: 9..18, dtypes: {V: bfloat16 bool floats integers string}}
- {ops: Scatter, opsets: 9..10, dtypes: {T: bfloat16 bool floats integers string, Tind: int32 int64}}
- {ops: ScatterElements, opsets: 11..28, dtypes: {T: bfloat16 bool floats integers string, Tind: int32 int64}}
- {ops: ScatterND, opsets: 11..28, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: SequenceAt, dtypes: {I: int32 int64, S: sequence, T: bfloat16 bool floats integers string}}
- {ops: SequenceConstruct, dtypes: {S: sequence, T: bfloat16 bool floats integers string}}
- {ops: SequenceErase SequenceInsert, dtypes: {I: int32 int64, S: sequence}}
- {ops: SequenceLength, dtypes: {I: int64, S: sequence}}
- {ops: Shape, opsets: 21.., dtypes: {T: bfloat16 bool float8 floats integers string, T1: int64}}
- {ops: Shape, opsets: 1..20, dtypes: {T: bfloat16 bool floats integers string, T1: int64}}
- {ops: Shrink Sign, dtypes: {T: bfloat16 floats integers}}
- {ops: Size, dtypes: {T: bool floats integers string, T1: int64}}
- {ops: Slice, opsets: 1..9, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: Slice, opsets: 10.., dtypes: {T: bfloat16 bool floats integers string, Tind: int32 int64}}
- {ops: SpaceToDepth, dtypes: {T: floats int8 uint8}}
- {ops: Split, opsets: 2.., dtypes: {T: bfloat16 bool floats integers string}}
- {ops: SplitToSequence, dtypes: {I: int32 int64, S: sequence, T: bool floats int32 int64 string}}
- {ops: StringConcat com.microsoft.Tokenizer, dtypes: {T: string}}
- {ops: StringNormalizer, dtypes: {X: string}}
- {ops: StringSplit, dtypes: {T1: string, T2: string, T3: int64}}
- {ops: TensorScatter, dtypes: {T: bfloat16 bool floats integers}}
- {ops: TfIdfVectorizer, dtypes: {T: int32 int64 string, T1: float16 float32}}
- {ops: Tile, opsets: 6.., dtypes: {T: bool floats integers string, T1: int64}}
- {ops: TopK, opsets: 1..10, dtypes: {I: int64, T: floats}}
- {ops: TopK, opsets: 11.., dtypes: {I: int64, T: floats int16 int32 int64 int8 uint8}}
- {ops: Transpose, opsets: 25.., dtypes: {T: bfloat16 bool float8 floats int2 int4 integers string uint2 uint4}}
- {ops: Transpose, opsets: 21..24, dtypes: {T: bfloat16 bool float8 floats int4 integers string uint4}}
- {ops: Transpose, opsets: 1..20, dtypes: {T: bfloat16 bool floats integers string}}
- {ops: Trilu, dtypes: {T: bool floats int32 int64}}
- {ops: Unique, opsets: 28.., dtypes: {T: bfloat16 floats int64 int8 string}}
- {ops: Unique, opsets: 11..27, dtypes: {T: floats int64 int8 string}}
- {ops: Upsample, opsets: 7..9, dtypes: {T: float16 float32 int32 int8 uint8}}
- {ops: Where, dtypes: {T: floats int32 int64 int8 string uint32 uint8}}
- {ops: ai.onnx.ml.ArrayFeatureExtractor, dtypes: {T: floats int32 int64 string}}
- {ops: ai.onnx.ml.CastMap, dtypes: {T1: map, T2: float16 float32 int64 string}}
- {ops: ai.onnx.ml.CategoryMapper, dtypes: {T1: int64 string, T2: int64 string}}
- {ops: ai.onnx.ml.DictVectorizer, dtypes: {T1: map, T2: floats int64 string}}
- {ops: ai.onnx.ml.FeatureVectorizer, dtypes: {T1: floats int32 int64}}
- {ops: ai.onnx.ml.Imputer, dtypes: {T: float16 float32 int64}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 2.., dtypes: {T1: float16 float32 int64 string, T2: float16 float32 int64
   string}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 4.., dtypes: {T1: float64 int64, T2: float64}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 4.., dtypes: {T1: float64, T2: int64 string}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 1..1, dtypes: {T1: int64 string, T2: int64 string}}
- {ops: ai.onnx.ml.LabelEncoder, opsets: 4.., dtypes: {T1: string, T2: float64 int16}}
- {ops: ai.onnx.ml.LinearClassifier ai.onnx.ml.SVMClassifier, dtypes: {T1: floats int32 int64, T2: int64 string}}
- {ops: ai.onnx.ml.OneHotEncoder, dtypes: {T: floats int64 string}}
- {ops: ai.onnx.ml.TreeEnsembleClassifier, opsets: 1..4, dtypes: {T1: floats int32 int64, T2: int64 string}}
- {ops: ai.onnx.ml.TreeEnsembleRegressor, opsets: 1..4, dtypes: {T: floats}}
- {ops: ai.onnx.ml.ZipMap, dtypes: {T: sequence}}
- {ops: com.microsoft.AttnLSTM, dtypes: {T: floats, T1: int32}}
- {ops: com.microsoft.BifurcationDetector, dtypes: {T: int64}}
- {ops: com.microsoft.BranchwiseRMSNorm com.microsoft.HyperConnectionPostMix com.microsoft.HyperConnectionPreMix
   com.microsoft.ScaledSiLU, dtypes: {M: bfloat16 float16 float32, T: bfloat16 float16 float32}}
- {ops: com.microsoft.CropAndResize, dtypes: {T1: float16 float32, T2: int32}}
- {ops: com.microsoft.DequantizeLinear, dtypes: {T1: int16 int32 int4 int8 uint16 uint4 uint8, T2: float16 float32}}
- {ops: com.microsoft.DynamicQuantizeLSTM, dtypes: {T: float16 float32, T1: int32, T2: int8 uint8}}
- {ops: com.microsoft.DynamicQuantizeMatMul, dtypes: {T1: float16 float32, T2: int8 uint8}}
- {ops: com.microsoft.DynamicTimeWarping, dtypes: {F: float16 float32, I: int32}}
- {ops: com.microsoft.ExpandDims, dtypes: {T: bfloat16 bool floats integers string, axis: int32}}
- {ops: com.microsoft.GatedDeltaNet, dtypes: {T: bfloat16 float16 float32, TG: bfloat16 float16 float32, TI: int32, TS:
   float16 float32}}
- {ops: com.microsoft.GatedRMSNorm, dtypes: {T: bfloat16 float16 float32}}
- {ops: com.microsoft.GatherBlockQuantized, dtypes: {T1: float4e2m1 float8 int4 uint4 uint8, T2: float16 float32, Tind:
   int32 int64}}
- {ops: com.microsoft.GatherPacked, dtypes: {T1: uint8, T2: bfloat16 float16 float32, Tind: int32 int64}}
- {ops: com.microsoft.GroupQueryAttention, dtypes: {M: int32, T: float16 float32, T_CACHE: float16 float32 int8 uint8,
   T_KV_SCALE: float16 float32}}
- {ops: com.microsoft.LinearAttentionGate com.microsoft.MoEGroupRouter, dtypes: {T: bfloat16 float16 float32, TF:
   float16 float32}}
- {ops: com.microsoft.MatMulBnb4, dtypes: {T1: float16 float32, T2: uint8}}
- {ops: com.microsoft.MatMulFpQ4, dtypes: {T1: float16 float32, T2: uint8, T3: int64}}
- {ops: com.microsoft.MatMulInteger16, dtypes: {T1: int16, T2: int16, T3: int32}}
- {ops: com.microsoft.MatMulIntegerToFloat, dtypes: {T1: int8, T2: int8, T3: float16 float32}}
- {ops: com.microsoft.MatMulIntegerToFloat, dtypes: {T1: uint8, T2: int8 uint8, T3: float16 float32}}
- {ops: com.microsoft.MatMulNBits, dtypes: {T1: float16 float32, T2: uint8, T3: float16 float32 uint8, T4: int32}}
- {ops: com.microsoft.MurmurHash3, dtypes: {T1: floats int32 int64 string uint32 uint64, T2: int32 uint32}}
- {ops: com.microsoft.NGramHashMapping, dtypes: {M: int32 int64}}
- {ops: com.microsoft.NGramRepeatBlock, dtypes: {T: float16 float32, Tid: int64}}
- {ops: com.microsoft.NhwcMaxPool com.microsoft.QLinearAdd com.microsoft.QLinearLeakyRelu com.microsoft.QLinearMul
   com.microsoft.QLinearSigmoid com.microsoft.QLinearSoftmax com.microsoft.QLinearWhere, dtypes: {T: int8 uint8}}
- {ops: com.microsoft.QAttention, dtypes: {T1: uint8, T2: int8 uint8, T3: float16 float32, T4: int32}}
- {ops: com.microsoft.QGemm, dtypes: {T: float16 float32, TA: int8, TB: int8, TC: int32, TY: float16 float32 int8, TYZ:
   int8}}
- {ops: com.microsoft.QGemm, dtypes: {T: float16 float32, TA: uint8, TB: int8 uint8, TC: int32, TY: float16 float32
   uint8, TYZ: uint8}}
- {ops: com.microsoft.QMoE, dtypes: {T: bfloat16, T1: uint8, T2: bfloat16 float8e4m3fn float8e8m0, T4: float16 float32}}
- {ops: com.microsoft.QMoE, dtypes: {T: float16 float32, T1: uint8, T2: float16 float32 float8e4m3fn float8e8m0, T4:
   float16 float32}}
- {ops: com.microsoft.QMoE, dtypes: {T: float16, T1: uint8, T2: float16 float8e4m3fn float8e8m0, T4: float16 float32}}
- {ops: com.microsoft.QuantizeLinear, dtypes: {T1: float16 float32, T2: int16 int4 int8 uint16 uint4 uint8}}
- {ops: com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization, dtypes: {T: bfloat16
   floats}}
- {ops: com.microsoft.SparseAttention, dtypes: {M: int32, T: float16 float32}}
- {ops: com.microsoft.SparseToDenseMatMul, dtypes: {T1: floats int32 int64 uint32 uint64}}
- {ops: com.microsoft.Trilu, dtypes: {T: floats int64}}
- {ops: com.microsoft.VarlenCausalConvWithState, dtypes: {M: int32, T: bfloat16 float16 float32}}
- {ops: com.microsoft.VarlenNGramHashMapping, dtypes: {M: int32 int64, S: int32}}
- {ops: com.microsoft.WordConvEmbedding, dtypes: {T: int32, T1: float16 float32}}
