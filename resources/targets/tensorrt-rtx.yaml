version: 1
name: tensorrt-rtx
title: TensorRT for RTX
release: "1.7"
source: docs/operators.md of onnx/onnx-tensorrt 10.15, corrected by what the ONNX parser of TensorRT for RTX accepts
checked_against: the ONNX parser of TensorRT for RTX 1.7.1, without a GPU
runtime: tensorrt-rtx
device: GPU
on_load: {fold: [constants], never_fold: DequantizeLinear QuantizeLinear, inline_functions: true}
quantization: {form: qdq, activations: [int8], weights: [int8], symmetric: true, bias: float32, quantize_outputs: false}
dtype_sets:
  floats: float16 bfloat16 float32 float64  # float64 is cast to float32
  numbers: floats int8 int32 int64
  data: numbers bool
  quantized: int8 int4 float8e4m3fn float4e2m1
  known: data quantized uint8
operators:
- ops: >
    Acos Acosh Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Ceil Conv ConvTranspose Cos Cosh Dropout Elu
    Erf Exp Floor Gelu Gemm GlobalAveragePool GlobalMaxPool GridSample GroupNormalization HardSigmoid HardSwish Hardmax
    InstanceNormalization IsInf LRN LSTM LayerNormalization LeakyRelu Log LogSoftmax LpPool MatMul Mish NonMaxSuppression
    PRelu QuantizeLinear RMSNormalization RNN Reciprocal ReduceL2 RotaryEmbedding Round STFT Selu Sigmoid Sin Sinh
    Softmax Softplus Softsign Sqrt Swish Tan Tanh TensorScatter ThresholdedRelu
    ai.onnx.ImageScaler ai.onnx.ParametricSoftplus ai.onnx.ScaledTanh
  dtypes: {input0: floats}
- {ops: GRU GlobalLpPool LpNormalization, dtypes: {input0: float16 float32 float64}}
- {ops: Celu MeanVarianceNormalization, dtypes: {input0: float32 float64}}
- {ops: MaxPool Resize Upsample, dtypes: {input0: floats int8}}
- {ops: Range, dtypes: float32 float64 int32 int64}
- ops: >
    Abs Add ArgMax ArgMin Clip CumSum DepthToSpace Div Einsum Greater GreaterOrEqual IsNaN Less LessOrEqual Max Mean Min Mod Mul
    Neg Pow ReduceL1 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
    Shrink Sign SpaceToDepth Sub Sum TopK
  dtypes: {input0: numbers}
- ops: >
    Concat Equal Expand EyeLike Flatten Gather GatherElements GatherND Pad Reshape ReverseSequence Scatter ScatterElements
    ScatterND Slice Split Squeeze Tile Transpose Trilu Unsqueeze
  dtypes: {input0: data}
- {ops: Where, dtypes: data}
- {ops: OneHot, dtypes: {values: floats int32 int64 bool}}
- ops: >
    And BlackmanWindow Cast CastLike ConstantOfShape HammingWindow HannWindow Identity If Loop Not Or RandomNormal
    RandomNormalLike RandomUniform RandomUniformLike Scan Shape Size Xor
- {ops: DequantizeLinear, dtypes: {x: quantized}, advice: "Quantize to symmetric int8, and keep biases in float."}
# The parser goes by an operator's name, whatever its domain.
- ops: >
    ai.onnx.SimplifiedLayerNormalization com.microsoft.Gelu com.microsoft.GroupQueryAttention com.microsoft.MatMulNBits
    com.microsoft.MultiHeadAttention com.microsoft.QMoE com.microsoft.RotaryEmbedding
    com.microsoft.SkipSimplifiedLayerNormalization
- {ops: com.microsoft.DequantizeLinear, dtypes: {input0: quantized}, values: {input2: 0}}
- {ops: com.microsoft.QuantizeLinear, dtypes: {output0: quantized}, values: {input2: 0}}
limits:
- {dtypes: {all: known}}
- {ranks: {all: ..8}}
- {ops: QuantizeLinear DequantizeLinear, values: {x_zero_point y_zero_point: 0}, advice: Quantize symmetrically.}
- {ops: QuantizeLinear, dtypes: {y: quantized}, advice: Quantize to symmetric int8.}
- {ops: Attention, absent: present_key present_value qk_matmul_output, attributes: {softcap: 0}, same_shapes: K V}
- {ops: Attention, when: {attributes: {is_causal: 1}}, absent: attn_mask}
- {ops: AveragePool LpPool MaxPool, attributes: {dilations: 1}}
- {ops: BatchNormalization, attributes: {training_mode: 0}}
- {ops: CumSum OneHot Squeeze Unsqueeze, from_shapes: input1}
- {ops: Dropout, initializer: training_mode, values: {training_mode: 0}}
- {ops: EyeLike, static_shapes: input}
- {ops: Gemm, ranks: {A B: 2}}
- {ops: LayerNormalization, absent: Mean InvStdDev}
- {ops: LpPool, attributes: {p: [1, 2]}}
- {ops: LSTM, attributes: {input_forget: 0}}
- {ops: MaxPool, absent: Indices}
- {ops: Mod, when: {dtypes: floats int8}, attributes: {fmod: 1}}
- ops: >
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
  constant: axes
- ops: Resize
  attributes:
    coordinate_transformation_mode: [half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric, align_corners]
    keep_aspect_ratio_policy: stretch
    antialias: 0
- {ops: Resize Upsample, from_shapes: scales}
- {ops: ScatterElements ScatterND, attributes: {reduction: none}}
- {ops: STFT, initializer: frame_step window, dims: {signal: {2: 1}}}
- {ops: TensorScatter, ranks: {past_cache: 4}, attributes: {mode: linear}}
- {ops: TopK, values: {K: ..3840}}
