"""The guided Quantize dialog."""
