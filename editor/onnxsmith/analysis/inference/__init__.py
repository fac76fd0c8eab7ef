"""Type and shape inference, node by node. All of it runs in the worker process.

Each node goes through onnx's inference and onnx-shape-inference, and the results are merged. So
each library builds on what the other found, and a node that fails affects only its own outputs.
"""
