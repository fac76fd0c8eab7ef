"""What is known of operators: their versions, traits and operands. It never imports onnx."""

from onnxsmith.operators import traits
from onnxsmith.operators.catalogue import Slot, Version, version_at, versions_of
from onnxsmith.operators.errors import NotApplicable, OpsetTooLow
from onnxsmith.operators.operands import attribute, input_slot, operand

__all__ = [
    "NotApplicable",
    "OpsetTooLow",
    "Slot",
    "Version",
    "attribute",
    "input_slot",
    "operand",
    "traits",
    "version_at",
    "versions_of",
]
