"""The noise in a candidate's outputs, against those of the float model, which are computed once."""

from typing import Any, NamedTuple

import numpy as np

from onnxsmith.analysis.running import Probe, ProbeSession, SampleSet, Settings
from onnxsmith.errors import Error
from onnxsmith.model import Array, Model
from onnxsmith.transforms.converting.calibration import BROKEN
from onnxsmith.transforms.converting.sensitivity import noise_at
from onnxsmith.transforms.quantizing.ranges import spread_elements
from onnxsmith.transforms.quantizing.stages import stage_sessions

# With one thread, the choices do not depend on the number of cores.
ONE_THREAD = Settings(rounding=False, threads=1)
_MOST_ELEMENTS, _MOST_STAGED_ELEMENTS = 1 << 23, 1 << 20  # over all outputs and samples
_MASKED = 1e9
_Sample = tuple[tuple[int, ...], Array]  # the sizes of its parts, and their numbers


class Elements:
    """A reducer that keeps the numbers of each sample, thinned out if they are many."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.samples: list[_Sample] = []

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
    # Probabilities count as their square roots (the Hellinger distance), and samples by their
    # geometric mean. Their plain error comes from a few close calls, and would rank layers by luck.
    steady: float


class Reference:
    """With `staged`, models run a few layers at a time, which is slower and needs less memory."""

    def __init__(self, model: Model, samples: SampleSet, *, staged: bool = False) -> None:
        self.samples, self._staged = samples, staged
        self._expected = self._outputs(model)
        if not any(values.size for each in self._expected for _, values in each.samples):
            raise Error("The model has no numeric output, so quantization cannot be judged.")

    def noise(self, candidate: Model) -> float:
        return self.noises(candidate).power

    def noises(self, candidate: Model) -> Noise:
        pairs = list(zip(self._expected, self._outputs(candidate), strict=True))
        plain = [_noise(a, b) for a, b in pairs]
        steady = (
            _typical_noise(a, b) if a.are_probabilities else power
            for (a, b), power in zip(pairs, plain, strict=True)
        )
        return Noise(max(plain), max(steady))

    def hardest(self, candidate: Model, count: int) -> SampleSet:
        """The samples on which it errs most. They make up most of its noise on all of them."""
        if any(each.are_probabilities for each in self._expected):
            return self.samples.spread(count)
        shares = []
        for a, b in zip(self._expected, self._outputs(candidate), strict=True):
            signals, errors = np.transpose(list(map(_energies, a.samples, b.samples)))
            shares.append(errors / (signals.sum() or 1))
        order = np.argsort(-np.max(shares, axis=0), kind="stable")
        return self.samples.pick(sorted(order[:count].tolist()))

    def _outputs(self, model: Model) -> list[Elements]:
        names = [info.name for info in model.graph.outputs]
        total = _MOST_STAGED_ELEMENTS if self._staged else _MOST_ELEMENTS
        most = max(total // (len(self.samples) * len(names) or 1), 256)
        found: dict[str, Elements] = {}
        for session in (
            stage_sessions(model, self.samples, ONE_THREAD)
            if self._staged
            else [ProbeSession([model], self.samples, ONE_THREAD, find_sizes=False)]
        ):
            graph = session.models[0].graph
            if own := {info.name for info in graph.outputs}.intersection(names):
                probes = {name: Probe(Elements(most), (graph.id, name)) for name in own}
                found |= session.reduce_outputs(probes)
        return [found[name] for name in names]


def _noise(expected: Elements, found: Elements) -> float:
    signal, error = np.sum(list(map(_energies, expected.samples, found.samples)), axis=0)
    return _ratio(signal, error)


def _typical_noise(expected: Elements, found: Elements) -> float:
    def roots(of: Elements) -> list[_Sample]:
        return [(sizes, np.sqrt(np.abs(values))) for sizes, values in of.samples]

    signals, errors = np.transpose(list(map(_energies, roots(expected), roots(found))))
    harmed = errors[errors != 0]  # the others may not have reached the layer
    return _ratio(signals.sum(), np.exp(np.log(harmed).mean()) * harmed.size if harmed.size else 0)


def _energies(expected: _Sample, found: _Sample) -> tuple[float, float]:
    """Of the signal and of the error."""
    (sizes, a), (other_sizes, b) = expected, found
    usable = np.abs(a) < _MASKED
    x = a[usable].astype("f8")
    # A result of another size, such as another number of boxes, counts as lost.
    gap = x - b[usable] if sizes == other_sizes else x
    return float(x @ x), float(gap @ gap)


def _ratio(signal: float, error: float) -> float:
    noise = error and float(error) / float(signal or error)
    return float(noise) if noise < noise_at(BROKEN) else noise_at(BROKEN)
