version: 1
name: onnxruntime-cpu
title: onnxruntime CPU
release: "1.32"
source: The kernel registry of onnxruntime
checked_against: onnxruntime 1.32.0
runtime: onnxruntime-cpu
device: CPU
extends: kernels/onnxruntime-cpu.yaml
without: SwiGLU  # it expands to Swish, which is then not expanded
opsets: {ai.onnx: ..28}
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear com.microsoft.DequantizeLinear
  remove: Identity Dropout
  inline_functions: true
quantization: {form: qdq, activations: [uint8, int8], weights: [int8, uint8], reduce_range: true}
operators:
- {ops: Bernoulli, opsets: ..21}  # it expands to RandomUniformLike
- {ops: CastLike, dtypes: {inputs: bfloat16 bool float8 float8e8m0 floats int2 int4 integers string uint2 uint4}}
- {ops: Range, dtypes: floats bfloat16 int16 int32 int64}
limits:
- {ops: GRU LSTM RNN, attributes: {layout: 0}}
