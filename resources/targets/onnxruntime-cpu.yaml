version: 1
name: onnxruntime-cpu
title: onnxruntime CPU
release: "1.32"
source: The kernel registry of onnxruntime
runtime: onnxruntime-cpu
device: CPU
extends: kernels/onnxruntime-cpu.yaml
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear com.microsoft.DequantizeLinear
  remove: Identity Dropout
  inline_functions: true
quantization: {form: qdq, activations: [uint8, int8], weights: [int8, uint8]}
