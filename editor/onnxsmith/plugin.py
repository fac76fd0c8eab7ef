"""What a plug-in imports. These names are public; see docs/plug-ins.md."""

from onnxsmith.analysis.checks.registry import CheckContext
from onnxsmith.analysis.checks.registry import plugin_check as check
from onnxsmith.analysis.problems import Problem
from onnxsmith.errors import Error
from onnxsmith.formats import Importer, Opened, OpenOptions
from onnxsmith.matching import Rules
from onnxsmith.model import (
    Attribute,
    DType,
    Edit,
    Graph,
    GraphEdit,
    Model,
    Node,
    Tensor,
    Type,
    ValueInfo,
)
from onnxsmith.progress import advance
from onnxsmith.transforms import Choice, NodeRef, Option, Report, Selection, When
from onnxsmith.transforms.fixes.registry import register_safe_fix
from onnxsmith.transforms.plugins import transform
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter, rewrite, rewriters
from onnxsmith.transforms.rewriting.rules import apply_rules

__all__ = [
    "Attribute",
    "CheckContext",
    "Choice",
    "DType",
    "Edit",
    "Error",
    "Graph",
    "GraphEdit",
    "Importer",
    "Model",
    "Node",
    "NodeRef",
    "NotApplicable",
    "OpenOptions",
    "Opened",
    "Option",
    "Problem",
    "Report",
    "Rewriter",
    "Rules",
    "Selection",
    "Tensor",
    "Type",
    "ValueInfo",
    "When",
    "advance",
    "apply_rules",
    "check",
    "register_safe_fix",
    "rewrite",
    "rewriters",
    "transform",
]
