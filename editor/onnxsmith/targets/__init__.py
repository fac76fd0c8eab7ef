"""Deployment targets: what a runtime supports, read from a data file and tested on one node."""

from onnxsmith.targets.files import TargetLike, builtin_names, load_target
from onnxsmith.targets.nodes import Cause, NodeView
from onnxsmith.targets.target import Quantization, Target

__all__ = [
    "Cause",
    "NodeView",
    "Quantization",
    "Target",
    "TargetLike",
    "builtin_names",
    "load_target",
]
