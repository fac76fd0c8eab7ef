version: 1
name: sample-npu
title: Sample NPU
release: "2.1"
source: The data sheet
checked_against: SDK 2.1.0
device: NPU
fallback: onnxruntime-cpu
opsets: {ai.onnx: 11..21}
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear
  remove: Identity
  remove_unused: true
  inline_functions: true
quantization:
  form: qdq
  activations: [int8]
  weights: [int8]
  symmetric: true
  per_channel: false
  bias: float32
  operators: Conv MatMul
dtype_sets:
  floats: float16 float32
operators:
- Reshape Transpose com.example.Scale
- {ops: Add Mul Relu Sigmoid, dtypes: floats}
- {ops: Add, dtypes: int32, ranks: 1}
- ops: Conv
  dtypes: {T: floats}
  ranks: {X: 4}
  dims: {X: {0: 1}}
  attributes: {auto_pad: [NOTSET, VALID], strides: 1..2, group: {not: 3}}
  advice: See section 4 of the data sheet.
- {ops: MatMul, any_of: [{constant: A}, {constant: B}]}
- {ops: TopK, initializer: K, values: {K: ..100}}
- {ops: MaxPool, opsets: 12.., absent: Indices}
- {ops: Swish, expands_to: Sigmoid Mul}
- {ops: QuantizeLinear DequantizeLinear, granularity: tensor, values: {x_zero_point y_zero_point: 0}}
limits:
- {static_shapes: true, except: Sigmoid, advice: Fix the batch size.}
- {ops: MatMul, quantized: {B: {dtypes: {x: int8}}}}
- {ops: Transpose, when: {ranks: 3}, attributes: {perm: [[0, 2, 1]]}}
