"""Puts onnx's node tests through the transforms, and broken copies of them through `check`."""
