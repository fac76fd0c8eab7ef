"""What a plug-in imports. These names are public; see docs/plug-ins.md."""

from onnxsmith.errors import Error
from onnxsmith.formats import Importer, Opened, OpenOptions
from onnxsmith.model import Edit, Model, Node, Tensor, Type
from onnxsmith.progress import advance
from onnxsmith.transforms import Choice, NodeRef, Option, Report, Selection, When
from onnxsmith.transforms.plugins import transform

__all__ = [
    "Choice",
    "Edit",
    "Error",
    "Importer",
    "Model",
    "Node",
    "NodeRef",
    "OpenOptions",
    "Opened",
    "Option",
    "Report",
    "Selection",
    "Tensor",
    "Type",
    "When",
    "advance",
    "transform",
]
