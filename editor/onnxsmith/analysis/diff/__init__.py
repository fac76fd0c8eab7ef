"""What differs in the structure of two models."""

from onnxsmith.analysis.diff.differences import Difference, Site
from onnxsmith.analysis.diff.matching import Matching, match_graphs
from onnxsmith.analysis.diff.models import diff_models, summary_of

__all__ = ["Difference", "Matching", "Site", "diff_models", "match_graphs", "summary_of"]
