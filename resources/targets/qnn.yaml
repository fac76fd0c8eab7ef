version: 1
name: qnn
title: Qualcomm QNN
release: "2.7"
source: The operator list of onnxruntime-qnn 2.3.0, corrected by what release 2.7 compiles for the HTP backend
checked_against: onnxruntime-qnn 2.7.0, compiling for the Snapdragon 8 Gen 3 without the device
runtime: qnn
device: NPU
fallback: onnxruntime-cpu
on_load:
  fold: [constants, shapes]
  never_fold: CastLike DequantizeLinear com.microsoft.DequantizeLinear Size
  remove: Dropout
  inline_functions: true
quantization:
  form: qdq
  activations: [uint8, uint16]
  weights: [int8, uint8]
  operators: Conv ConvTranspose Gemm MatMul
  float_outputs: false
  reduce_range: true  # the NPU does not need it, but tuning and Verify run on the CPU, which may saturate
dtype_sets:
  floats: float16 float32
  numbers: floats int32 int64  # int64 is cast to int32
  data: numbers bool
  quantized: int8 uint8 int16 uint16
operators:
- ops: >
    ArgMin Atan Attention AveragePool BatchNormalization Ceil Conv ConvTranspose Cos Einsum Elu Exp Floor GatherND Gelu Gemm
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish InstanceNormalization IsNaN LRN LayerNormalization LeakyRelu Log
    LogSoftmax LpNormalization LpPool MatMul MaxRoiPool Neg NonMaxSuppression Pad RMSNormalization RandomNormalLike
    RandomUniformLike ReduceL2 ReduceLogSumExp ReduceMean Relu RoiAlign RotaryEmbedding Round STFT Selu Sigmoid Sign Sin
    Softmax Softplus Sqrt Sum Tan Tanh ThresholdedRelu Upsample
    ai.onnx.SimplifiedLayerNormalization com.microsoft.FusedMatMul com.microsoft.Gelu com.microsoft.MatMulNBits
    com.microsoft.QuickGelu com.microsoft.RotaryEmbedding
  dtypes: {input0: floats}
- {ops: Pow, dtypes: {inputs: floats}}
- {ops: Bernoulli, dtypes: {all: float32}}
- ops: >
    Abs Add Clip CumSum Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min PRelu ReduceMax ReduceMin ReduceSum
    ScatterElements ScatterND Sub TopK
  dtypes: {input0: numbers}
- {ops: ArgMax Mul, dtypes: {input0: numbers uint32}}
- {ops: Where, dtypes: numbers}
- {ops: GatherElements NonZero Split Tile, dtypes: {input0: data}}
- {ops: Concat Expand Gather Identity, dtypes: {input0: data uint32}}
- {ops: Slice, dtypes: {input0: data uint8}}
- {ops: Flatten Reshape Squeeze Unsqueeze, dtypes: {input0: data uint8 uint32}}
- {ops: Transpose, dtypes: {input0: floats int32 uint32 bool}}
- {ops: Cast, dtypes: {input0 output0: data uint8}}
- {ops: OneHot, dtypes: {indices: int32 int64 uint32, values: float32 int32}}
- {ops: If, dtypes: {outputs: data}}
- And Not Or Shape Xor
# It takes these whatever their dtype, and fails later. The limits have their dtypes.
- DepthToSpace GRU GridSample GroupNormalization LSTM MaxPool Mean Mod Reciprocal Resize SpaceToDepth
- {ops: QuantizeLinear, opsets: ..25, dtypes: {y: quantized}}
- {ops: DequantizeLinear, opsets: ..25, dtypes: {x: quantized int32 int4 uint4}}
- {ops: com.microsoft.QuantizeLinear, dtypes: {output0: quantized}}
- {ops: com.microsoft.DequantizeLinear, dtypes: {input0: quantized int32 int4 uint4}}
- {ops: QLinearConv, constant: x_scale x_zero_point w_scale w_zero_point y_scale y_zero_point}
- {ops: QLinearMatMul, constant: a_scale a_zero_point b_scale b_zero_point y_scale y_zero_point}
# These run only as part of a pattern.
- ops: Erf
  dtypes: floats
  connected_to: {input: {ops: Div Mul DequantizeLinear}, output: {ops: Add Mul QuantizeLinear}}
  advice: It runs Erf only as part of a Gelu.
- {ops: DynamicQuantizeLinear, connected_to: {y: {ops: ConvInteger MatMulInteger}}}
- ops: ConvInteger MatMulInteger
  constant: input1
  connected_to: {input0: {ops: DynamicQuantizeLinear}, output0: {ops: Cast}}
# It has no kernel for these, so onnxruntime expands them before it assigns the nodes.
- {ops: CastLike, dtypes: {inputs: data uint8}}
- {ops: Swish SwiGLU, expands_to: Sigmoid Mul}
- {ops: Mish, expands_to: Softplus Tanh Mul}
- {ops: NegativeLogLikelihoodLoss, dtypes: floats, ranks: ..4}
- {ops: ReduceLogSum, opsets: 28.., expands_to: ReduceSum Log}
limits:
- {except: GRU Reciprocal Tan, static_shapes: true}
- {ops: GRU Reciprocal Tan, static_shapes: true, refuses: true}
- {except: Shape, ranks: {all: ..5}}
- {except: Shape, dims: {input0 outputs: {all: 1..}}}
- {ops: DepthToSpace GRU GridSample GroupNormalization LSTM MaxPool Reciprocal Resize SpaceToDepth, dtypes: {input0: floats}, refuses: true}
- {ops: Mean, dtypes: float32, refuses: true}
- {ops: Mod, dtypes: numbers quantized uint32, refuses: true}
- {ops: ArgMax ArgMin, attributes: {select_last_index: 0}}
- {ops: Attention, absent: nonpad_kv_seqlen, dtypes: {attn_mask: floats}}
- {ops: AveragePool ConvTranspose LpPool MaxPool, attributes: {dilations: 1}}
- {ops: BatchNormalization, constant: scale B input_mean input_var, absent: output1 output2}
- {ops: Clip, constant: min max}
- ops: Conv
  when: {connected_to: {Y: {ops: QuantizeLinear}}}
  quantized: {W: {any_of: [{dtypes: {x: int8 int4}}, {granularity: tensor}]}}
  refuses: true
  advice: Quantize per-channel weights to symmetric int8.
- {ops: CumSum, constant: axis, attributes: {exclusive: 0, reverse: 0}}
- ops: DequantizeLinear
  when: {granularity: axis block}
  connected_to:
    y:
      ops: BatchNormalization Conv ConvTranspose Gemm MatMul
      connected_to: {input0: {ops: DequantizeLinear}, output0: {ops: QuantizeLinear Relu Clip}}
  advice: Per-channel weights need a layer whose input and output are quantized too.
- {ops: QuantizeLinear, granularity: tensor}
- {ops: QuantizeLinear DequantizeLinear, constant: input1 input2}
- {ops: Einsum, present: input1, absent: input2}
- {ops: Max Min Sum, present: input1}
- {ops: Expand OneHot Split Tile TopK, constant: input1}
- {ops: Gemm, attributes: {alpha: 1, beta: [0, 1]}}
- {ops: GridSample, attributes: {mode: [linear, bilinear, nearest]}}
- {ops: GridSample, ranks: 4, refuses: true}
- {ops: GRU LSTM, constant: sequence_lens}
- {ops: GRU LSTM, attributes: {layout: 0}}
- {ops: LayerNormalization, absent: Mean InvStdDev}
- ops: LayerNormalization RMSNormalization
  any_of:
  - {attributes: {axis: -1}}
  - {attributes: {axis: 1}, ranks: 2}
  - {attributes: {axis: 2}, ranks: 3}
  - {attributes: {axis: 3}, ranks: 4}
  advice: It normalizes over the last axis only.
- {ops: LpNormalization, attributes: {p: 2}}
- {ops: LpPool, attributes: {p: [1, 2]}}
- {ops: MaxPool, absent: Indices, ranks: 3..4}
- {ops: Mod, attributes: {fmod: 0}}
- {ops: NonMaxSuppression, constant: max_output_boxes_per_class iou_threshold score_threshold}
- {ops: Pad, constant: pads constant_value, absent: axes, attributes: {mode: {not: wrap}}}
- {ops: Pad, when: {attributes: {mode: reflect}}, values: {pads: 0..}}
- ops: ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum
  any_of: [{constant: axes}, {dims: {axes: {0: 0}}}]
- ops: Resize
  attributes: {antialias: 0, coordinate_transformation_mode: [half_pixel, pytorch_half_pixel, asymmetric, align_corners]}
- {ops: Resize, when: {attributes: {mode: cubic}}, constant: scales}
- {ops: RoiAlign, attributes: {mode: avg}}
- {ops: ScatterElements, attributes: {reduction: none}}
- {ops: ScatterND, attributes: {reduction: [none, add, mul]}}
- {ops: Slice, constant: starts ends axes steps}
- {ops: STFT, constant: frame_step frame_length, refuses: true}
- {ops: Tile, ranks: ..4, refuses: true}
- {ops: Upsample, constant: scales, refuses: true}
