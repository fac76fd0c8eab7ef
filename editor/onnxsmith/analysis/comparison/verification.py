"""Whether a transform preserved a model's outputs, and on what evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from onnxsmith.analysis.comparison.outputs import Comparison, compare_models
from onnxsmith.analysis.deviation import Tolerance
from onnxsmith.analysis.running import SampleSet, Settings
from onnxsmith.model import Model


@dataclass(frozen=True)
class Verification:
    """Plain text, so that it can be kept with a step after the models have gone."""

    verdict: Literal["Verified", "Inconclusive", "Not verified"]
    evidence: str  # how many samples, real or seeded, and in which precision
    summary: str
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(comparison: Comparison) -> "Verification":
        evidence, notes = comparison.evidence, tuple(comparison.notes)
        if comparison.unloadable:
            summary = "The outputs agree only under emulation."
            return Verification("Not verified", evidence, summary, notes)
        if not comparison.same:
            return Verification("Not verified", evidence, comparison.summary, notes)
        verdict: Literal["Verified", "Inconclusive"]
        verdict = "Inconclusive" if comparison.vacuous else "Verified"
        return Verification(verdict, evidence, comparison.summary, notes)

    @property
    def failed(self) -> bool:
        return self.verdict == "Not verified"

    @property
    def headline(self) -> str:
        return f"{self.verdict} on {self.evidence}. {self.summary}"

    def __str__(self) -> str:
        return " ".join([self.headline, *self.notes])


def verify(
    before: Model,
    after: Model,
    samples: SampleSet,
    tolerance: Tolerance,
    limits: Mapping[str, float] | None = None,
    settings: Settings | None = None,
    names: tuple[str, str] = ("the original", "the result"),
) -> tuple[Verification, Comparison]:
    """`tolerance` is the transform's, and `limits` are the user's changes to it."""
    comparison = compare_models(
        before,
        after,
        samples=samples,
        tolerance=tolerance,
        limits=limits,
        settings=settings,
        names=names,
    )
    return Verification.of(comparison), comparison
