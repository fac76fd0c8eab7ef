"""Running two models on the same inputs, and finding where they part."""

from onnxsmith.analysis.comparison.divergence import Divergence
from onnxsmith.analysis.comparison.outputs import Comparison, OutputPair, compare_models
from onnxsmith.analysis.deviation import Deviation, Tolerance

__all__ = [
    "Comparison",
    "Deviation",
    "Divergence",
    "OutputPair",
    "Tolerance",
    "compare_models",
]
