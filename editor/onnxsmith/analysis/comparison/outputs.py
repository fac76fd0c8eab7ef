"""The outputs of two models on the same inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from onnxsmith.analysis.comparison.divergence import Divergence, find_divergence
from onnxsmith.analysis.comparison.feeds import paired_inputs, shared_inputs
from onnxsmith.analysis.deviation import Deviation, Tolerance, deviation, error_text
from onnxsmith.analysis.diff.matching import paired_names
from onnxsmith.analysis.running import Run, RunFailed, Settings
from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.program import program_for
from onnxsmith.analysis.running.randomness import random_values
from onnxsmith.model import Model
from onnxsmith.model.text import listed

Names = tuple[str, str]  # what messages call the two models


@dataclass(frozen=True)
class OutputPair:
    name_a: str  # "" if that model lacks it
    name_b: str
    type: str
    deviation: Deviation
    random: bool = False  # whether random draws reach it

    @property
    def name(self) -> str:
        return " → ".join(dict.fromkeys(filter(None, (self.name_a, self.name_b))))

    @property
    def verdict(self) -> str:
        return self.deviation.verdict + ", perhaps by chance" * (
            self.random and not self.deviation.agrees
        )


class Comparison:
    """Two runs, judged by a tolerance. Judging the same runs by another is quick."""

    def __init__(self, a: Run, b: Run, tolerance: Tolerance, names: Names) -> None:
        self.a, self.b, self.tolerance, self.names = a, b, tolerance, names
        self.random_a, self.random_b = random_values(a.model), random_values(b.model)
        self.outputs = list(self._pairs())

    def _pairs(self) -> Iterator[OutputPair]:
        a, b = self.a.outputs, self.b.outputs
        to_b = paired_names(list(a), list(b))
        for name, value in a.items():
            if name not in to_b:
                lone = Deviation.unlike(f"only in {self.names[0]}")
                yield OutputPair(name, "", describe(value), lone)
                continue
            other = to_b[name]
            types = " → ".join(dict.fromkeys([describe(value), describe(b[other])]))
            random = name in self.random_a or other in self.random_b
            yield OutputPair(name, other, types, deviation(value, b[other], self.tolerance), random)
        for name in (name for name in b if name not in to_b.values()):
            lone = Deviation.unlike(f"only in {self.names[1]}")
            yield OutputPair("", name, describe(b[name]), lone)

    @property
    def differing(self) -> list[OutputPair]:
        return [pair for pair in self.outputs if not pair.deviation.agrees]

    @property
    def same(self) -> bool:
        return not self.differing

    @property
    def meaningless(self) -> bool:
        """Whether random draws could explain every difference."""
        return not self.same and all(pair.random for pair in self.differing)

    @property
    def diverges(self) -> bool:
        """Whether an output that both have differs, so that there is a node to look for."""
        return any(pair.name_a and pair.name_b for pair in self.differing)

    @cached_property
    def divergence(self) -> Divergence:
        """This runs both again, with optimizations off."""
        names = {pair.name_b: pair.name_a for pair in self.outputs}
        differing = [pair.name_b for pair in self.differing]
        return find_divergence(self.a, self.b, self.tolerance, names, differing)

    @property
    def summary(self) -> str:
        if self.meaningless:
            return "Random operators make this comparison meaningless."
        if differing := self.differing:
            verb = "differs" if len(differing) == 1 else "differ"
            if len(self.outputs) == 1:
                return "The output differs."
            return f"{len(differing):,} of {len(self.outputs):,} outputs {verb}."
        largest = max(pair.deviation.absolute for pair in self.outputs)
        if not largest:
            return "The outputs are identical."
        return f"The outputs agree: the largest error is {error_text(largest)}."

    @property
    def notes(self) -> list[str]:
        """What the verdict does not prove."""
        notes = []
        if not self.a.optimized:
            notes.append(
                f"onnxruntime’s optimizations alone move the outputs of {self.names[0]} past the "
                "tolerance, so both ran without them."
            )
        if random := [pair for pair in self.outputs if pair.random]:
            nodes = (*self.a.program.random_nodes, *self.b.program.random_nodes)
            operators = ", ".join(sorted({node.op_type for node in nodes}))
            meaning = (
                "They were seeded alike for this run; in use, the outputs vary from run to run."
                if all(pair.deviation.agrees for pair in random)
                else "A difference there may only mean other draws."
            )
            notes.append(f"Random operators ({operators}) reach {_listed(random)}. {meaning}")
        compared = [pair for pair in self.outputs if not pair.deviation.mismatch]
        if spoilt := [pair for pair in compared if pair.deviation.not_finite]:
            notes.append(f"Both models give NaN or infinity in {_listed(spoilt)}.")
        if empty := [pair for pair in compared if not pair.deviation.size]:
            notes.append(f"With these inputs there are no elements in {_listed(empty)}.")
        if faint := [pair for pair in compared if pair.deviation.vanishes]:
            notes.append(f"Both models give about 0 in {_listed(faint)}, which proves little.")
        to_b = paired_inputs(self.a.model, self.b.model)
        for run, name, paired in zip(
            (self.a, self.b), self.names, (set(to_b), set(to_b.values())), strict=True
        ):
            if lone := [each for each in run.inputs if each not in paired]:
                notes.append(f"Only {name} takes the input {listed(lone)}.")
        return notes

    def lines(self) -> Iterator[str]:
        yield self.summary
        for pair in self.outputs:
            found = pair.deviation
            errors = (
                f" (absolute {error_text(found.absolute)}, relative {error_text(found.relative)}, "
                f"cosine {error_text(found.cosine)})"
            )
            shows_errors = found.absolute and not found.mismatch
            yield f"  {pair.name}  {pair.type}  {pair.verdict}{errors if shows_errors else ''}"
        if not self.same:
            yield f"Tolerance: {self.tolerance}."
        yield from self.notes

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _listed(pairs: list[OutputPair]) -> str:
    return listed([pair.name for pair in pairs], 3)


def compare_models(
    a: Model,
    b: Model,
    inputs: Mapping[str, Any] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    seed: int = 0,
    tolerance: Tolerance | None = None,
    settings: Settings | None = None,
    names: Names = ("the first model", "the second model"),
) -> Comparison:
    """Run both in the worker. `a` is the reference. `RunFailed.model` tells which would not run."""
    runs = []
    feeds = shared_inputs(a, b, inputs or {}, dims or {}, seed)
    for model, given, name in zip((a, b), feeds, names, strict=True):
        try:
            runs.append(Run(program_for(model), given, settings or Settings()))
        except RunFailed as failure:
            raise RunFailed(f"Cannot run {name}: {failure}", model, failure.node) from None
    comparison = Comparison(runs[0], runs[1], tolerance or Tolerance(), names)
    return _without_optimizer_noise(comparison) if comparison.diverges else comparison


def _without_optimizer_noise(comparison: Comparison) -> Comparison:
    """Some models amplify rounding so much that any other fusion of their nodes changes the output.

    If the reference disagrees with itself for that reason, only unoptimized runs can be compared.
    """
    tolerance, names = comparison.tolerance, comparison.names
    try:
        plain = comparison.a.unoptimized()
        if Comparison(plain, comparison.a, tolerance, names).same:
            return comparison
        return Comparison(plain, comparison.b.unoptimized(), tolerance, names)
    except RunFailed:  # some operators run only once they are fused or folded
        return comparison
