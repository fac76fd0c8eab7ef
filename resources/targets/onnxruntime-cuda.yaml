version: 1
name: onnxruntime-cuda
title: onnxruntime CUDA
release: "1.32"
source: The kernel registry of onnxruntime-gpu
runtime: onnxruntime-cuda
device: GPU
extends: kernels/onnxruntime-cuda.yaml
without: SwiGLU
fallback: onnxruntime-cpu
on_load:
  fold: [constants, shapes]
  never_fold: DequantizeLinear com.microsoft.DequantizeLinear
  remove: Identity Dropout
  inline_functions: true
