"""Calibrates a conversion to 16 bits, then keeps more in float32 until it runs and is accurate."""

from itertools import count

from onnxsmith.analysis.running import RunFailed
from onnxsmith.analysis.running.samples import SampleSet
from onnxsmith.errors import Error
from onnxsmith.model import DType, Model, dtype_name
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.text import counted
from onnxsmith.progress import phase
from onnxsmith.transforms.converting.calibration import BROKEN, Calibration
from onnxsmith.transforms.converting.mixed_precision import LARGEST_SHARE, MixedPrecision
from onnxsmith.transforms.converting.sensitivity import Harm, SensitivitySearch, noise_at, sqnr_of

# In dB. Each is 6 more than is wanted, since other inputs and runtimes give other errors.
_DEFAULT_SQNR: dict[int, float] = {DType.FLOAT16: 36, DType.BFLOAT16: 26}
_NEGLIGIBLE_BYTES = 50_000
_CHECK_SAMPLES, _TRIAL_SAMPLES = 8, 2
_DEFAULT_TRIALS, _MOST_TRIALS = 24, 80
_MOST_NAMED = 12  # runs of nodes
_MOST_AMPLIFIERS, _LEAST_GAIN = 3, 10  # a factor in noise power


def calibrate_and_tune(
    plan: MixedPrecision, samples: SampleSet, min_sqnr: float | None
) -> list[str]:
    """Returns the notes for the report."""
    try:
        calibration = Calibration(plan.model, samples)
        if not plan.weights_only:
            plan.statistics = calibration.statistics()
    except Error as error:
        is_samples_fault = samples.real and (not isinstance(error, RunFailed) or error.loaded)
        if min_sqnr is not None or is_samples_fault:
            raise Error(f"Cannot calibrate. {error}") from None
        return [
            "Not calibrated: the model does not run, so its structure alone chose what stays in "
            f"float32. {error}"
        ]
    if not plan.candidates():
        return []
    tuner = _Tuner(plan, calibration, min_sqnr)
    return [f"Calibrated on {calibration.samples.description}.", *samples.notes, *tuner.tune()]


class _Tuner:
    def __init__(
        self, plan: MixedPrecision, calibration: Calibration, min_sqnr: float | None
    ) -> None:
        self._plan, self._calibration, self._min_sqnr = plan, calibration, min_sqnr
        self._sqnr = _DEFAULT_SQNR[plan.target] if min_sqnr is None else min_sqnr
        self._samples = _CHECK_SAMPLES if min_sqnr is None else len(calibration.samples)
        self._dtype = dtype_name(plan.target)

    def tune(self) -> list[str]:
        model = self._runnable()
        noise = self._calibration.noise(model, self._samples)
        notes: list[str] = []
        if noise > noise_at(self._sqnr):
            noise, notes = self._keep_harmful(model, noise)
        samples = self._calibration.samples.spread(self._samples)
        result = f"has an SQNR of {sqnr_of(noise):.1f} dB" if noise else "is unchanged"
        return [
            f"With {self._dtype} rounding, the worst output {result} on {samples.description}.",
            *notes,
        ]

    def _runnable(self) -> Model:
        """Keep the nodes that onnxruntime cannot load or run once they are converted."""
        plan, failure = self._plan, self._calibration.failure
        model = plan.trial()
        if (plan.target == DType.BFLOAT16 and not plan.weights_only) or not failure(model):
            return model
        candidates = plan.candidates()
        # A fault may take several nodes, so keep the last of the shortest prefix that has it.
        good, bad = 0, len(candidates)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (
                (good, middle) if failure(plan.trial(candidates[middle:])) else (middle, bad)
            )
        if not candidates or failure(plan.trial(candidates)):
            raise Error(f"onnxruntime cannot run the converted model. {failure(model)}")
        plan.kept[candidates[good]] = f"onnxruntime cannot run it in {self._dtype}"
        return self._runnable()

    def _keep_harmful(self, model: Model, noise: float) -> tuple[float, list[str]]:
        plan, allowed = self._plan, noise_at(self._sqnr)
        candidates = plan.candidates()
        trials, numbers = _DEFAULT_TRIALS if self._min_sqnr is None else _MOST_TRIALS, count()

        def measure(converted: frozenset[int]) -> float:
            with phase("Ranking the nodes by harm", next(numbers), trials):
                trial = plan.trial(set(candidates) - converted)
                return self._calibration.noise(trial, _TRIAL_SAMPLES)

        search = SensitivitySearch(candidates, measure)
        ranked = search.rank(allowed, trials)
        most_bytes = max(LARGEST_SHARE * _nbytes(plan.model), _nbytes(model) + _NEGLIGIBLE_BYTES)
        for runs in search.selections(ranked, allowed):
            trial = plan.trial([each for run in runs for each in run.candidates])
            if self._min_sqnr is None and _nbytes(trial) > most_bytes:
                return noise, [*self._shortfall(runs), *self._amplifiers(model)]
            if self._calibration.noise(trial, self._samples) <= allowed:
                break
        else:
            if self._min_sqnr is None:
                return noise, [
                    f"The inputs and outputs alone are below {self._sqnr:g} dB in {self._dtype}."
                ]
            raise Error(
                f"{self._sqnr:g} dB cannot be reached, even with every node in float32. Ask for "
                "less, or keep the input and output types."
            )
        for run in runs:
            reason = f"needed for {self._sqnr:g} dB; converted alone, {_effect(run)}"
            plan.kept |= dict.fromkeys(run.candidates, reason)
        return self._calibration.noise(self._runnable(), self._samples), []

    def _shortfall(self, runs: list[Harm[int]]) -> list[str]:
        nodes = counted(sum(len(run.candidates) for run in runs), "node")
        return [
            f"That is below {self._sqnr:g} dB. Reaching it takes at least {nodes} more in float32, "
            f"and over {LARGEST_SHARE:.0%} of the weights’ size: set a minimum SQNR to keep them. "
            "These change the outputs most, each run of nodes converted alone:",
            *(f"{self._plan.describe(r.candidates)}: {_effect(r)}." for r in runs[:_MOST_NAMED]),
        ]

    def _amplifiers(self, model: Model) -> list[str]:
        """The nodes at which a small error becomes a large one, such as the sine of a phase."""
        noises, found = self._calibration.noise_by_value(model), []
        for step in self._plan.regions.flow.steps:
            before, after = (
                max((noises.get(key, 0) for key in keys), default=0)
                for keys in (step.inputs, step.outputs)
            )
            if before and after > max(before * _LEAST_GAIN, noise_at(self._sqnr)):
                found.append((before / after, step.node.id, sqnr_of(before), sqnr_of(after)))
        return [
            f"{self._plan.describe([node_id])} amplifies the error, from {a:.0f} dB to {b:.0f} dB."
            for _, node_id, a, b in sorted(found)[:_MOST_AMPLIFIERS]
        ]


def _effect(run: Harm[int]) -> str:
    if not run.noise:
        return "it does no harm"
    sqnr = sqnr_of(run.noise)
    return f"it gives {sqnr:.0f} dB" if sqnr > BROKEN else "it gives NaN, infinity or another shape"


def _nbytes(model: Model) -> int:
    return sum(tensor.nbytes for tensor in all_tensors(model))
