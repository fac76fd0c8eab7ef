version: 1
name: webgpu
title: onnxruntime-web WebGPU
release: "1.31.1"
source: >
  docs/webgpu-operators.md of the onnxruntime-web package, which describes the JavaScript provider. It lists no dtypes;
  those are the provider's general ones, from its source code in an earlier release.
runtime: webgpu
device: GPU
fallback: onnxruntime-cpu
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear com.microsoft.DequantizeLinear
  remove: Identity Dropout
  inline_functions: true
dtype_sets:
  floats: float16 float32
  numbers: floats int32 uint32
  data: numbers bool
operators:
- ops: >
    Acos Acosh ArgMax ArgMin Asin Asinh Atan Atanh Conv ConvTranspose Cos Cosh DFT Einsum Erf Gelu GlobalAveragePool
    GlobalMaxPool HardSwish LayerNormalization MatMul MaxPool ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Resize Sin Sinh Softmax Tan ThresholdedRelu
    ai.onnx.SimplifiedLayerNormalization com.microsoft.Attention com.microsoft.BiasAdd com.microsoft.BiasSplitGelu
    com.microsoft.FastGelu com.microsoft.FusedConv com.microsoft.Gelu com.microsoft.GroupQueryAttention
    com.microsoft.MatMulNBits com.microsoft.MultiHeadAttention com.microsoft.QuickGelu com.microsoft.RotaryEmbedding
    com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization
  dtypes: {input0: floats}
- ops: Ceil Clip Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log Reciprocal Relu Sigmoid Sqrt Tanh
  opsets: 6..
  dtypes: floats
- {ops: AveragePool BatchNormalization Gemm, opsets: 7.., dtypes: {input0: floats}}
- {ops: GridSample, opsets: 16..19, dtypes: {input0: floats}}
- {ops: Abs Neg, opsets: 6.., dtypes: numbers}
- {ops: Add Div Equal Greater Less Mul Pow Sub, opsets: 7.., dtypes: numbers}
- {ops: CumSum GreaterOrEqual LessOrEqual Range, dtypes: numbers}
- ops: >
    Concat Expand Flatten Gather GatherElements GatherND ScatterND Shape Slice Split Squeeze Transpose Unsqueeze Where
  dtypes: data
- {ops: Pad, opsets: 2.., dtypes: data}
- {ops: Reshape, opsets: 5.., dtypes: data}
- {ops: Tile, opsets: 6.., dtypes: data}
- {ops: DepthToSpace, opsets: 11.., dtypes: data}
- {ops: Cast, opsets: 6.., dtypes: {input0 output0: data}}
- {ops: DequantizeLinear If Not com.microsoft.GatherBlockQuantized}
# It has no kernel for these, so onnxruntime expands them before it assigns the nodes.
- {ops: Swish, expands_to: Sigmoid Mul}
- {ops: CastLike, expands_to: Cast}
limits:
# The table writes “7+”, but onnxruntime uses such a kernel only until the operator’s next version.
- {opsets: ..21, except: Swish, advice: Convert the model to opset 21.}
- {ops: Conv, ranks: 3..4}
- {ops: com.microsoft.Attention, absent: mask_index past present}
- {ops: com.microsoft.MultiHeadAttention, absent: key_padding_mask past_key past_value present_key present_value}
