"""Reading and writing model files."""

from onnxsmith.formats.importer import Importer, Opened, OpenOptions
from onnxsmith.formats.onnx.data_plan import Weights
from onnxsmith.formats.onnx.encode import serialize
from onnxsmith.formats.onnx.save import Saved
from onnxsmith.formats.onnx.text import Form
from onnxsmith.formats.opening import open_model
from onnxsmith.formats.saving import save_model

__all__ = [
    "Form",
    "Importer",
    "OpenOptions",
    "Opened",
    "Saved",
    "Weights",
    "open_model",
    "save_model",
    "serialize",
]
