"""The drawn graph, and the gestures on it."""

from onnxsmith.ui.canvas.page import CanvasPage

__all__ = ["CanvasPage"]
