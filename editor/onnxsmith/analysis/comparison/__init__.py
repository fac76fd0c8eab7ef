"""Running two models on the same samples, and finding where they diverge."""

from onnxsmith.analysis.comparison.divergence import Divergence, NodeError
from onnxsmith.analysis.comparison.outputs import Comparison, OutputPair, compare_models
from onnxsmith.analysis.comparison.verification import Verification, verify
from onnxsmith.analysis.deviation import Deviation, Tolerance

__all__ = [
    "Comparison",
    "Deviation",
    "Divergence",
    "NodeError",
    "OutputPair",
    "Tolerance",
    "Verification",
    "compare_models",
    "verify",
]
