version: 1
name: coreml
title: onnxruntime Core ML
release: "1.32"
source: >
  The ML Program operator list in the onnxruntime wheel (tools/mobile_helpers). The limits on all inputs are from the
  provider's source code in an earlier release.
runtime: coreml
device: device
fallback: onnxruntime-cpu
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear com.microsoft.DequantizeLinear
  remove: Identity Dropout
  inline_functions: true
dtype_sets:
  floats: float16 float32
  data: floats int32 int64 bool
operators:
- ops: >
    Add ArgMax Ceil Clip Cos DepthToSpace Div Elu Erf Exp Gelu Gemm GridSample GroupNormalization HardSigmoid
    InstanceNormalization LayerNormalization LeakyRelu MatMul Max Mul PRelu Reciprocal ReduceMax ReduceMean ReduceSum Relu
    Resize Round Sigmoid Sin Softmax Softplus Sqrt Sub Tanh Where com.microsoft.QuickGelu
  dtypes: floats
- {ops: Concat GatherND Identity Reshape Shape Slice Split Squeeze Tile Transpose Unsqueeze, dtypes: {input0: data}}
- {ops: Cast, dtypes: {input0 output0: data}}
- {ops: And}
- {ops: Pow, dtypes: {inputs: float32}}
- {ops: AveragePool GlobalAveragePool GlobalMaxPool MaxPool, dtypes: floats, ranks: 4}
- {ops: Conv com.microsoft.FusedConv, dtypes: floats, ranks: 3..4, constant: B}
- ops: ConvTranspose
  dtypes: floats
  constant: W B
  attributes: {auto_pad: [NOTSET, VALID], output_padding: 0, output_shape: []}
# It has no kernel for these, so onnxruntime expands them before it assigns the nodes.
- {ops: HardSwish, expands_to: HardSigmoid Mul}
- {ops: Mish, expands_to: Softplus Tanh Mul}
- {ops: Swish, expands_to: Sigmoid Mul}
- {ops: CastLike, expands_to: Cast}
limits:
- {ranks: {inputs: ..5}}
- {dims: {inputs: {all: ..16384}}}
- {ops: DepthToSpace, when: {attributes: {mode: CRD}}, static_shapes: input}
- {ops: GatherND, attributes: {batch_dims: 0}}
- {ops: Gemm, constant: B}
- {ops: GridSample, ranks: 4, attributes: {mode: [linear, bilinear]}}
- ops: GridSample
  when: {attributes: {padding_mode: reflection}}
  attributes: {align_corners: 1}
- {ops: Slice, constant: starts ends axes steps}
- {ops: Split, constant: split}
- {ops: com.microsoft.FusedConv, attributes: {activation: [Relu, Sigmoid, Tanh, LeakyRelu, Clip, HardSigmoid]}}
