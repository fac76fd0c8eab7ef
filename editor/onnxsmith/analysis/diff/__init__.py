"""What differs in the structure of two models."""

from onnxsmith.analysis.diff.differences import Difference
from onnxsmith.analysis.diff.matching import Matching, match_graphs
from onnxsmith.analysis.diff.models import ModelDiff, diff_models
from onnxsmith.analysis.diff.overview import Overview

__all__ = ["Difference", "Matching", "ModelDiff", "Overview", "diff_models", "match_graphs"]
