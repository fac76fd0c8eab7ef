version: 1
name: tensorrt
title: TensorRT
release: "10.15"
source: docs/operators.md of onnx/onnx-tensorrt
runtime: tensorrt
device: GPU
opsets: {ai.onnx: 9..24}
on_load: {fold: [constants, shapes], never_fold: DequantizeLinear QuantizeLinear, inline_functions: true}
quantization: {form: qdq, activations: [int8], weights: [int8], symmetric: true, bias: float32, quantize_outputs: false}
dtype_sets:
  half_or_single: float16 float32 float64  # float64 is cast to float32
  floats: half_or_single bfloat16
  numbers: floats int32 int64
  data: numbers bool
  quantized: int8 int4 float8e4m3fn float4e2m1
operators:
- ops: >
    Acos Acosh Asin Asinh Atan Atanh Attention AveragePool BatchNormalization Ceil Celu Clip Conv ConvTranspose Cos Cosh
    CumSum Dropout Einsum Elu Erf Exp Floor GRU Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization
    HardSigmoid HardSwish Hardmax ai.onnx.ImageScaler InstanceNormalization IsInf LRN LSTM LayerNormalization LeakyRelu Log
    LogSoftmax LpNormalization LpPool MatMul MaxPool MeanVarianceNormalization PRelu ai.onnx.ParametricSoftplus QuantizeLinear
    RMSNormalization RNN Reciprocal Resize RotaryEmbedding Round ai.onnx.ScaledTanh Selu Sigmoid Sin Sinh Softmax Softplus
    Softsign Sqrt Tan Tanh ThresholdedRelu Upsample
  dtypes: {input0: floats}
- {ops: RandomNormal RandomNormalLike RandomUniform RandomUniformLike, dtypes: {output0: floats}}
- {ops: DeformConv GridSample Mish NonMaxSuppression NonZero RoiAlign, dtypes: {input0: half_or_single}}
- {ops: BlackmanWindow HammingWindow HannWindow, dtypes: {output0: half_or_single}}
- {ops: STFT, dtypes: {input0: float32}}
- ops: >
    Abs Add ArgMax ArgMin Div Equal Gelu Greater GreaterOrEqual IsNaN Less LessOrEqual Max Mean Min Mod Mul Neg Pow Range
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
    Relu Scatter ScatterElements ScatterND Shrink Sign Sub Sum TopK DepthToSpace SpaceToDepth Pad
  dtypes: {input0: numbers}
- {ops: TensorScatter, dtypes: {input0: floats int32}}
- ops: >
    Concat Expand EyeLike Flatten Gather GatherElements GatherND Identity Reshape ReverseSequence Shape Size Slice Split
    Squeeze Tile Transpose Trilu Unsqueeze
  dtypes: {input0: data}
- {ops: If Loop OneHot Where, dtypes: {outputs: data}}
- {ops: Scan, dtypes: {outputs: floats}}
- {ops: Cast CastLike, dtypes: {input0 output0: data uint8}}
- {ops: ConstantOfShape, dtypes: {output0: data quantized}}
- {ops: And Not Or Xor}
- {ops: DequantizeLinear, dtypes: {x: quantized}, advice: "Quantize to symmetric int8, and keep biases in float."}
limits:
- ops: QuantizeLinear DequantizeLinear
  values: {x_zero_point y_zero_point: 0}
  advice: Quantize symmetrically.
- {ops: QuantizeLinear, dtypes: {y: quantized}, advice: Quantize to symmetric int8.}
- ops: Attention
  ranks: {Q K V attn_mask: 4}
  absent: past_key past_value nonpad_kv_seqlen present_key present_value qk_matmul_output
  attributes: {qk_matmul_output_mode: 0, softcap: 0}
- {ops: AveragePool MaxPool, ranks: 4..5}
- {ops: AveragePool LpPool MaxPool, attributes: {dilations: 1}}
- {ops: MaxPool, absent: Indices}
- {ops: LayerNormalization, absent: Mean InvStdDev}
- {ops: CumSum OneHot Squeeze Unsqueeze, constant: input1}
- {ops: DeformConv, ranks: 3..4}
- {ops: Dropout, initializer: training_mode, values: {training_mode: 0}}
- {ops: EyeLike, static_shapes: input}
- {ops: GridSample, ranks: 4}
- {ops: LSTM, attributes: {input_forget: 0, layout: 0}}
- ops: >
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
  initializer: axes
- ops: Resize
  attributes:
    mode: [nearest, linear]
    coordinate_transformation_mode: [half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric, align_corners]
    keep_aspect_ratio_policy: stretch
    antialias: 0
- {ops: STFT, initializer: frame_step window, dims: {signal: {2: 1}}}
- {ops: ScatterND, attributes: {reduction: none}}
- {ops: TensorScatter, ranks: {past_cache update: 4}, attributes: {axis: [-2, 2]}}
- {ops: TopK, attributes: {sorted: 1}, values: {K: ..3839}}
