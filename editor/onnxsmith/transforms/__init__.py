"""Every change to a model, each declared once with `@transform`."""

from onnxsmith.transforms.options import NodeRef, Option, Role, ScopeRef, Selection
from onnxsmith.transforms.registry import (
    Outcome,
    Step,
    Transform,
    all_transforms,
    find_transform,
    transform,
)
from onnxsmith.transforms.report import Report

__all__ = [
    "NodeRef",
    "Option",
    "Outcome",
    "Report",
    "Role",
    "ScopeRef",
    "Selection",
    "Step",
    "Transform",
    "all_transforms",
    "find_transform",
    "transform",
]
