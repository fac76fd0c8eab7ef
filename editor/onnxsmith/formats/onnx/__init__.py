"""ONNX files: binary, with or without external data, and the three text forms."""
