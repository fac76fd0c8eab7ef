"""Moving a model between opsets and IR versions.

onnx's own converter drops functions and metadata, stops at the first obstacle without naming its
node, and has few ways down. So it is used only for the step from the oldest opsets to 7.
"""
