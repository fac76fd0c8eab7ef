"""Type and shape inference, node by node. All of it runs in the worker process.

Each node is put to onnx's inference and to onnx-shape-inference, and the answers are merged. So
each engine builds on what the other found, and a node that defeats both costs only its own outputs.
"""
