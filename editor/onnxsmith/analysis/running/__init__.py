"""Running a model in onnxruntime, and looking at what it computed."""

from onnxsmith.analysis.running.failures import RunFailed
from onnxsmith.analysis.running.inputs import complete_inputs
from onnxsmith.analysis.running.run import Run, run_model
from onnxsmith.workers.runtime import Settings

__all__ = ["Run", "RunFailed", "Settings", "complete_inputs", "run_model"]
