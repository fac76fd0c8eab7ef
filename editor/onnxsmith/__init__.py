"""A desktop editor for ONNX models, and the library behind it."""
