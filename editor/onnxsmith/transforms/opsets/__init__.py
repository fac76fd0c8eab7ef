"""Converting a model between opsets and IR versions.

onnx's own converter is not used: it drops functions and metadata, stops at the first obstacle
without naming the node, and has few adapters to older versions.
"""
