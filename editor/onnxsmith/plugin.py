"""What a plug-in imports. These names are public; see docs/plug-ins.md."""

from onnxsmith.analysis.checks.registry import CheckContext
from onnxsmith.analysis.checks.registry import plugin_check as check
from onnxsmith.analysis.problems import Problem
from onnxsmith.errors import Error
from onnxsmith.formats import Importer, Opened, OpenOptions
from onnxsmith.model import Edit, Model, Node, Tensor, Type
from onnxsmith.progress import advance
from onnxsmith.transforms import Choice, NodeRef, Option, Report, Selection, When
from onnxsmith.transforms.fixes.registry import register_safe_fix
from onnxsmith.transforms.plugins import transform

__all__ = [
    "CheckContext",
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
    "Problem",
    "Report",
    "Selection",
    "Tensor",
    "Type",
    "When",
    "advance",
    "check",
    "register_safe_fix",
    "transform",
]
