"""Runs a model on samples: the range of each value, and the error of a converted model."""

import math
from typing import Any

import numpy as np

from onnxsmith.analysis.comparison import Comparison
from onnxsmith.analysis.deviation import ErrorSums
from onnxsmith.analysis.running import Probe, ProbeSession, RunFailed, Settings
from onnxsmith.analysis.running.reducers import Range
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.model import DType, Model
from onnxsmith.model.scope import required_inputs
from onnxsmith.transforms.converting.dataflow import Key
from onnxsmith.transforms.converting.sensitivity import noise_at
from onnxsmith.workers import WorkerCrashed, WorkerStopped

BROKEN = -60.0  # dB; stands for NaN, infinity or an output of another shape
_MANY_BYTES = 256 << 20  # of inner values; one seeded sample of that size is like any other
_BUDGET = 2 << 30  # each pass over a part of the values runs the model up to them again


class ValueStatistics(Range):
    """Adds the smallest magnitude other than 0, and whether all elements are integers."""

    smallest = math.inf
    integral = True

    def add(self, value: Any) -> None:
        super().add(value)
        if isinstance(value, np.ndarray) and value.size:
            # As unsigned integers, float32 magnitudes keep their order, and 0 - 1 comes last.
            bits = (np.abs(value.reshape(-1)).view(np.uint32) - np.uint32(1)).min(keepdims=True)
            least = float((bits + np.uint32(1)).view(np.float32)[0])
            self.smallest = min(self.smallest, least or math.inf)
            self.integral = self.integral and bool((value == np.rint(value)).all())


class Calibration:
    """The original model on its samples. Raises an `Error` if it does not run."""

    def __init__(self, model: Model, samples: SampleSet) -> None:
        self.model = model
        self._session = ProbeSession([model], samples)
        self._session.outputs()
        self.samples = self._session.samples
        if not samples.real and sum(self._session.trace().nbytes.values()) > _MANY_BYTES:
            self.samples = self.samples.spread(1)
            self._session = self._session.on(self.samples)
        self._session.budget = _BUDGET

    def statistics(self) -> dict[Key, ValueStatistics]:
        """Of the float32 inputs and computed values. In a function, only its first call counts."""
        session = self._session
        inputs = [(self.model.graph.id, info.name) for info in required_inputs(self.model)]
        types = session.trace().types
        points = [
            (graph_id, name)
            for graph_id, name in (*inputs, *session.points())
            if (found := types[graph_id].get(name)) and found.dtype == DType.FLOAT
        ]
        probes = {point: Probe(ValueStatistics(), point) for point in points}
        measured = session.reduce(probes, "Calibrating")
        return {point: found for point, found in measured.items() if found.count}

    def noise(self, converted: Model, most_samples: int) -> float:
        """The noise power of the worst output, relative to that of its signal."""
        session = ProbeSession([self.model, converted], self.samples.spread(most_samples))
        return noise_at(max(Comparison(session).sqnr, BROKEN))

    def noise_by_value(self, converted: Model) -> dict[Key, float]:
        """The accumulated noise of each inner value that both models have, on one sample."""
        session = ProbeSession([self.model, converted], self.samples.spread(1))
        session.budget = _BUDGET
        shared = set(session.points(1))
        probes = {p: Probe(ErrorSums(), p, p) for p in session.points() if p in shared}
        sums = session.reduce(probes, "Following the error")
        return {point: noise_at(max(each.result().sqnr, BROKEN)) for point, each in sums.items()}

    def failure(self, converted: Model) -> str:
        """Why onnxruntime cannot run it as it is, with default options. Empty if it can."""
        try:
            ProbeSession([converted], self.samples, Settings(rounding=False)).outputs()
        except WorkerStopped:
            raise
        except (RunFailed, WorkerCrashed) as error:
            return str(error)
        return ""
