"""Sample sets: the inputs that a model is run, compared and calibrated on."""

from onnxsmith.analysis.running.samples.opening import open_samples
from onnxsmith.analysis.running.samples.sample_set import SampleSet

__all__ = ["SampleSet", "open_samples"]
