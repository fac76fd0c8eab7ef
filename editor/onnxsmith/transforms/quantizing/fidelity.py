"""The noise in a candidate's outputs, against those of the float model, which are computed once."""

from typing import Any, NamedTuple

import numpy as np

from onnxsmith.analysis.running import Probe, ProbeSession, SampleSet, Settings
from onnxsmith.errors import Error
from onnxsmith.model import Array, Model
from onnxsmith.transforms.converting.calibration import BROKEN
from onnxsmith.transforms.converting.sensitivity import noise_at
from onnxsmith.transforms.quantizing.ranges import spread_elements

# With one thread, the choices do not depend on the number of cores.
ONE_THREAD = Settings(rounding=False, threads=1)
_MOST_ELEMENTS = 1 << 23  # over all outputs and samples
_MASKED = 1e9


class Elements:
    """A reducer that keeps the numbers of each sample, thinned out if they are many."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.samples: list[tuple[tuple[int, ...], Array]] = []

    def add(self, value: Any) -> None:
        parts = list(_arrays(value))
        flat = np.concatenate([each.reshape(-1) for each in parts]) if parts else np.zeros(0)
        kept = spread_elements(flat, self._most).astype("f4")
        self.samples.append((tuple(each.size for each in parts), kept))

    @property
    def are_probabilities(self) -> bool:
        return all(0 <= a.min(initial=0) <= a.max(initial=0) <= 1.001 for _, a in self.samples)


def _arrays(value: Any) -> list[Array]:
    if isinstance(value, list | dict):
        return [
            a
            for each in (value.values() if isinstance(value, dict) else value)
            for a in _arrays(each)
        ]
    array = np.asarray(value)
    return [] if array.dtype.kind in "OSUc" else [array]


class Noise(NamedTuple):
    """Of the worst output, relative to the power of its signal."""

    power: float
    # With probabilities as their square roots (the Hellinger distance). Their plain error comes
    # from a few close calls, so a handful of samples would rank layers by luck.
    steady: float


class Reference:
    def __init__(self, model: Model, samples: SampleSet) -> None:
        self.samples = samples
        self._expected = self._outputs(model)
        if not any(values.size for each in self._expected for _, values in each.samples):
            raise Error("The model has no numeric output, so quantization cannot be judged.")

    def noise(self, candidate: Model) -> float:
        return self.noises(candidate).power

    def noises(self, candidate: Model) -> Noise:
        pairs = list(zip(self._expected, self._outputs(candidate), strict=True))
        plain = [_noise(a, b) for a, b in pairs]
        steady = (
            _noise(a, b, roots=True) if a.are_probabilities else power
            for (a, b), power in zip(pairs, plain, strict=True)
        )
        return Noise(max(plain), max(steady))

    def _outputs(self, model: Model) -> list[Elements]:
        graph = model.graph
        most = max(_MOST_ELEMENTS // (len(self.samples) * len(graph.outputs) or 1), 256)
        probes = {i: Probe(Elements(most), (graph.id, o.name)) for i, o in enumerate(graph.outputs)}
        session = ProbeSession([model], self.samples, ONE_THREAD, find_sizes=False)
        return list(session.reduce_outputs(probes).values())


def _noise(expected: Elements, found: Elements, *, roots: bool = False) -> float:
    signal = error = 0.0
    for (sizes, a), (other_sizes, b) in zip(expected.samples, found.samples, strict=True):
        if roots:
            a, b = np.sqrt(a), np.sqrt(np.abs(b))
        usable = np.abs(a) < _MASKED
        x = a[usable].astype("f8")
        signal += float(x @ x)
        # A result of another size, such as another number of boxes, counts as lost.
        gap = x - b[usable] if sizes == other_sizes else x
        error += float(gap @ gap)
    noise = error and error / (signal or error)
    return noise if noise < noise_at(BROKEN) else noise_at(BROKEN)
