"""The slow work behind the dialog, one job at a time, and what it has found so far."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Model
from onnxsmith.model.text import counted
from onnxsmith.progress import phase
from onnxsmith.transforms import Outcome, Transform
from onnxsmith.transforms.converting.sensitivity import sqnr_of
from onnxsmith.transforms.quantizing.analysis import (
    QuantizationAnalysis,
    Sensitivity,
    Tradeoff,
    file_size,
    run_seconds,
)
from onnxsmith.transforms.quantizing.calibration import CalibrationOptions
from onnxsmith.transforms.quantizing.fidelity import Reference
from onnxsmith.transforms.quantizing.form import QdqForm
from onnxsmith.transforms.quantizing.layers import Layer
from onnxsmith.transforms.quantizing.static import apply_choice, quantize_static
from onnxsmith.transforms.sampling import SAMPLE_PARAMETERS, sample_set
from onnxsmith.ui.document import Document
from onnxsmith.ui.jobs import Job

T = TypeVar("T")
Arguments = Mapping[str, Any]
_MEASURED_SAMPLES = 8


@dataclass(frozen=True)
class Figures:
    """None for what has not been measured."""

    nbytes: int | None = None
    sqnr: float | None = None
    speed: float | None = None
    basis: str = ""  # how they were measured


class Session(QObject):
    changed = Signal()
    failed = Signal(object)  # an `Error`, after which there is nothing to show

    def __init__(self, document: Document, transform: Transform[...], arguments: Arguments) -> None:
        super().__init__()
        self.document, self.model, self.transform = document, document.model, transform
        self.options = arguments
        self.job: Job | None = None
        self.float_bytes = 0  # known once there is a result to show
        self.is_stopped = False

    def _start(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Error], object] | None = None,
    ) -> None:
        def ended() -> None:
            self.job = None

        def finish(result: T) -> None:
            done(result)
            self.changed.emit()

        self.job = self.document.jobs.start(
            "Quantizing", work, finish, failed or self.failed.emit, ended=ended, quiet=True
        )
        self.changed.emit()

    def stop(self) -> None:
        self.is_stopped = True
        if self.job is not None:
            self.job.abandon()
            self.job = None

    def start(self) -> None:
        raise NotImplementedError

    def figures(self) -> Figures:
        raise NotImplementedError

    @property
    def can_apply(self) -> bool:
        raise NotImplementedError

    def result(self) -> Outcome:
        """On another thread, once `can_apply` holds."""
        raise NotImplementedError


class DryRun(Session):
    """For the transforms that leave nothing to choose: run it, then measure the result."""

    outcome: Outcome | None = None
    _figures = Figures()

    def start(self) -> None:
        known = {each.name for each in self.transform.parameters}
        self._arguments = {name: value for name, value in self.options.items() if name in known}

        def work() -> tuple[Outcome, int, int]:
            outcome = self.transform.run(self.model, self._arguments)
            return outcome, file_size(self.model), file_size(outcome.model)

        self._start(work, self._measure)

    def _measure(self, result: tuple[Outcome, int, int]) -> None:
        self.outcome, self.float_bytes, nbytes = result
        model = self.outcome.model

        def conclude(figures: Figures) -> None:
            self._figures = figures
            self.changed.emit()

        def fail(error: Error) -> None:
            conclude(Figures(nbytes, basis=f"It could not be measured. {error}"))

        if model is self.model:
            return
        if self.options.get("samples"):
            conclude(Figures(nbytes))
            self._start(lambda: self._measured(model, nbytes), conclude, fail)
        else:
            conclude(Figures(nbytes, basis="Choose samples to see the fidelity and the speed."))

    def _measured(self, model: Model, nbytes: int) -> Figures:
        with phase("Measuring fidelity and speed"):
            samples = sample_set(**_sampling(self.options)).spread(_MEASURED_SAMPLES)
            sqnr = sqnr_of(Reference(self.model, samples).noise(model))
            seconds, float_seconds = run_seconds([model, self.model], samples)
        seen = ", which also tuned it" if "samples" in self._arguments else ""
        basis = f"Measured on {len(samples)} of the samples{seen}, on one thread of this CPU."
        return Figures(nbytes, sqnr, float_seconds / seconds, basis)

    def figures(self) -> Figures:
        return self._figures

    @property
    def can_apply(self) -> bool:
        return self.outcome is not None and self.outcome.model is not self.model

    def result(self) -> Outcome:
        assert self.outcome is not None
        return self.outcome


class Tuning(Session):
    """For static quantization. The user's choice is measured first, and the curve in between."""

    def __init__(self, document: Document, arguments: Arguments) -> None:
        super().__init__(document, quantize_static, arguments)
        self.analysis: QuantizationAnalysis | None = None
        self.sensitivities: list[Sensitivity] = []
        self.kept = self.recommended = frozenset[Layer]()
        self.curve: list[Tradeoff] = []
        self.measured: dict[frozenset[Layer], Tradeoff] = {}
        self.warning = ""
        self._points: Iterator[Tradeoff] | None = None

    def start(self) -> None:
        self._start(self._analyse, self._analysed)

    def _analyse(self) -> tuple[QuantizationAnalysis, frozenset[Layer], str, int]:
        def record(kind: Callable[..., T], names: list[str]) -> T:
            return kind(**{name: self.options[name] for name in names if name in self.options})

        analysis = QuantizationAnalysis(
            self.model,
            record(QdqForm.of, [each.name for each in fields(QdqForm)]),
            record(CalibrationOptions, [each.name for each in fields(CalibrationOptions)]),
            **_sampling(self.options),
        )
        kept, warning = analysis.recommended(), ""
        if (budget := self.options.get("min_sqnr")) is not None:
            try:
                kept = analysis.meeting(budget)
            except Cancelled:
                raise
            except Error as error:
                warning = str(error)
        return analysis, kept, warning, file_size(self.model)

    def _analysed(self, result: tuple[QuantizationAnalysis, frozenset[Layer], str, int]) -> None:
        self.analysis, self.recommended, self.warning, self.float_bytes = result
        self.sensitivities, self._points = self.analysis.sensitivities, self.analysis.curve()
        self.choose(self.recommended)

    @property
    def quantizes_nothing(self) -> bool:
        return len(self.kept) == len(self.sensitivities)

    def choose(self, kept: frozenset[Layer]) -> None:
        self.kept = kept
        self._continue()
        self.changed.emit()

    def toggle(self, layers: frozenset[Layer]) -> None:
        self.choose(self.kept - layers if layers <= self.kept else self.kept | layers)

    def _continue(self) -> None:
        analysis, kept, points = self.analysis, self.kept, self._points
        if self.job is not None or analysis is None or self.is_stopped:
            return

        def measure() -> Tradeoff:
            with phase("Measuring this choice"):
                return analysis.measure(kept)

        if kept not in self.measured and not self.quantizes_nothing:
            self._start(measure, self._record)
        elif points is not None:
            self._start(lambda: next(points, None), self._extend_curve)

    def _record(self, point: Tradeoff) -> None:
        self.measured[point.kept] = point
        self._continue()

    def _extend_curve(self, point: Tradeoff | None) -> None:
        if point is None:
            self._points = None
            self._continue()
        else:
            self.curve.append(point)
            self._record(point)

    def figures(self) -> Figures:
        if self.analysis is None:
            return Figures()
        if self.quantizes_nothing:
            return Figures(basis="Every node is kept in float, so there is nothing to apply.")
        samples = counted(len(self.analysis.held_out), "held-out sample")
        basis = f"Measured on {samples}, on one thread of this CPU."
        point = self.measured.get(self.kept)
        return (
            Figures(point.nbytes, point.sqnr, point.speed, basis) if point else Figures(basis=basis)
        )

    @property
    def can_apply(self) -> bool:
        return not self.quantizes_nothing

    def result(self) -> Outcome:
        """The recorded step calibrates when it is replayed. Here, that has been done."""
        analysis, reasons = self.analysis, dict.fromkeys(self.kept, "as asked")
        assert analysis is not None
        calibrated = copy(quantize_static)
        calibrated.parameters = quantize_static.parameters
        calibrated.function = lambda edit, /, *_, **__: apply_choice(edit, analysis, reasons)
        return calibrated.run(self.model, analysis.arguments(reasons))


def _sampling(options: Arguments) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in SAMPLE_PARAMETERS}
