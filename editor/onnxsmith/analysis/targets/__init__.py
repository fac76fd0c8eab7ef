"""Where each node of a model runs on a deployment target, and why."""

from onnxsmith.analysis.targets.assessment import Assessment, Finding, Placement, Verdict
from onnxsmith.analysis.targets.placing import assess

__all__ = ["Assessment", "Finding", "Placement", "Verdict", "assess"]
