"""Quantization to integers."""
