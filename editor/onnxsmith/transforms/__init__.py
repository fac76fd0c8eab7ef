"""Every change to a model, each declared once with `@transform`."""

from onnxsmith.transforms.options import Choice, NodeRef, Option, Role, ScopeRef, Selection, When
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
    "Choice",
    "NodeRef",
    "Option",
    "Outcome",
    "Report",
    "Role",
    "ScopeRef",
    "Selection",
    "Step",
    "Transform",
    "When",
    "all_transforms",
    "find_transform",
    "transform",
]
