"""Running a model in onnxruntime, and looking at what it computed."""

from onnxsmith.analysis.running.failures import RunFailed
from onnxsmith.analysis.running.inputs import complete_inputs
from onnxsmith.analysis.running.reducers import ChannelRanges, Histogram, Range
from onnxsmith.analysis.running.run import Run, run_model
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.analysis.running.session import Probe, ProbeSession
from onnxsmith.workers.runtime import Settings

__all__ = [
    "ChannelRanges",
    "Histogram",
    "Probe",
    "ProbeSession",
    "Range",
    "Run",
    "RunFailed",
    "SampleSet",
    "Settings",
    "complete_inputs",
    "run_model",
]
