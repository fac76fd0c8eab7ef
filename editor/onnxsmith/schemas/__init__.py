"""Operator schemas: the standard's, onnxruntime's and the user's own."""
