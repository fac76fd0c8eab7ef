"""The outputs of two models on the same samples."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from onnxsmith.analysis.comparison.class_scores import class_axis
from onnxsmith.analysis.comparison.divergence import Divergence, find_divergence
from onnxsmith.analysis.deviation import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    Deviation,
    ErrorSums,
    Tolerance,
    decibels,
    deviation,
    error_text,
    share_text,
    similarity_text,
    sqnr_text,
)
from onnxsmith.analysis.diff.matching import paired_names
from onnxsmith.analysis.running import Probe, ProbeSession, Run, RunFailed, SampleSet, Settings
from onnxsmith.analysis.running.feeds import paired_inputs, sample_values
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.inputs import describe
from onnxsmith.analysis.running.randomness import random_values
from onnxsmith.model import DType, Model
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import listed, quoted
from onnxsmith.workers.runner import WorkerCrashed, WorkerStopped

Names = tuple[str, str]  # what messages call the two models
_NAMES = "the first model", "the second model"
_INNER_SAMPLES = 4  # reducing every inner value takes several times as long as a run
_MOST_LISTED = 12


@dataclass(frozen=True)
class OutputPair:
    name_a: str  # "" if that model lacks it
    name_b: str
    type: str  # on the first sample
    deviation: Deviation
    random: bool = False  # whether random draws reach it
    worst_sample: str = ""  # its name, if there are several and any error

    @property
    def name(self) -> str:
        return " → ".join(dict.fromkeys(filter(None, (self.name_a, self.name_b))))

    @property
    def verdict(self) -> str:
        by_chance = self.random and not self.deviation.agrees
        return self.deviation.verdict + ", perhaps by chance" * by_chance

    @property
    def figures(self) -> str:
        found = self.deviation
        if found.mismatch or not found.absolute:
            return ""
        parts = [f"largest error {error_text(found.absolute)}"]
        if math.isfinite(found.overall):
            similarity = similarity_text(found.cosine_similarity)
            parts[:0] = f"SQNR {sqnr_text(found.sqnr)}", f"cosine similarity {similarity}"
        else:
            parts = ["NaN, infinity or text that the other model does not give"]
        if found.top1 is not None:
            parts.append(f"top-1 agreement {share_text(found.top1)}")
        if self.worst_sample:
            worst = sqnr_text(decibels(found.worst_overall))
            parts.append(f"worst sample {quoted(self.worst_sample)} at {worst}")
        return ", ".join(parts)


class _OutputErrors(ErrorSums):
    """Also keeps the types of the first sample's values. It takes one if only one model has it."""

    type = ""

    def add(self, *values: Any) -> None:
        self.type = self.type or " → ".join(dict.fromkeys(map(describe, values)))
        if len(values) == 2:
            super().add(*values)


class Comparison:
    """Making one runs both models of the session, once, on all of its samples."""

    def __init__(
        self, session: ProbeSession, tolerance: Tolerance = FLOAT32, names: Names = _NAMES
    ) -> None:
        self.session, self.tolerance, self.names = session, tolerance, names
        self.samples = session.samples
        self.unloadable = ""  # onnxruntime's refusal of the second model without emulation
        try:
            self.outputs = self._pairs()
        except RunFailed as failure:
            name = names[failure.model is not session.models[0]]
            raise failure.reworded(f"Cannot run {name}: {failure}") from None
        self._given = sample_values(session.models, self.samples, 0)

    def _pairs(self) -> list[OutputPair]:
        a, b = self.session.models
        names_a, names_b = (list(dict.fromkeys(i.name for i in m.graph.outputs)) for m in (a, b))
        to_b = paired_names(names_a, names_b)
        keys = [(name, to_b.get(name, "")) for name in names_a]
        keys += [("", name) for name in names_b if name not in to_b.values()]
        probes = {
            (name_a, name_b): Probe(
                _OutputErrors(self.tolerance, class_axis(a, name_a)),
                (a.graph.id, name_a) if name_a else None,
                (b.graph.id, name_b) if name_b else None,
            )
            for name_a, name_b in keys
        }
        random_a, random_b, pairs = random_values(a), random_values(b), []
        for (name_a, name_b), sums in self.session.reduce_outputs(probes, "Comparing").items():
            if not (name_a and name_b):
                lone = Deviation.incomparable(f"only in {self.names[not name_a]}")
                pairs.append(OutputPair(name_a, name_b, sums.type, lone))
                continue
            found, random = sums.result(), name_a in random_a or name_b in random_b
            has_worst = len(self.samples) > 1 and found.absolute
            worst = self.samples.samples[found.worst_sample].name if has_worst else ""
            pairs.append(OutputPair(name_a, name_b, sums.type, found, random, worst))
        return pairs

    @property
    def differing(self) -> list[OutputPair]:
        return [pair for pair in self.outputs if not pair.deviation.agrees]

    @property
    def same(self) -> bool:
        return not self.differing

    @property
    def identical(self) -> bool:
        return not any(pair.deviation.absolute for pair in self._paired)

    @property
    def meaningless(self) -> bool:
        """Whether random draws could explain every difference."""
        return not self.same and all(pair.random for pair in self.differing)

    @property
    def vacuous(self) -> bool:
        """Whether every output is empty, not finite or about 0, on which any two models agree."""
        found = [pair.deviation for pair in self.outputs]
        return self.same and all(each.vanishes or each.size == each.not_finite for each in found)

    @property
    def diverges(self) -> bool:
        """Whether an output that both have differs, so that there is a node to look for."""
        return any(pair.name_a and pair.name_b for pair in self.differing)

    @property
    def _paired(self) -> list[OutputPair]:
        return [pair for pair in self.outputs if pair.name_a and pair.name_b]

    @property
    def sqnr(self) -> float:
        """That of the worst output, in dB."""
        return min(pair.deviation.sqnr for pair in self.outputs)

    @property
    def worst_sample(self) -> int:
        """Its index."""
        found = (pair.deviation for pair in self._paired)
        worst = max(found, key=lambda each: (not each.agrees, each.worst_overall), default=None)
        return worst.worst_sample if worst else 0

    @cached_property
    def a(self) -> Run:
        """The first model's run on the worst sample."""
        return self._run(0)

    @cached_property
    def b(self) -> Run:
        return self._run(1)

    def _run(self, side: int) -> Run:
        return Run(self.session.alone(side, self.worst_sample))

    @cached_property
    def divergence(self) -> Divergence:
        """This runs both again with optimizations off, on the worst sample and a few others."""
        total = len(self.samples)
        spread = (n * total // _INNER_SAMPLES for n in range(_INNER_SAMPLES))
        indices = list(dict.fromkeys([self.worst_sample, *spread]))[:_INNER_SAMPLES]
        names = {pair.name_b: pair.name_a for pair in self.outputs}
        differing = [pair.name_b for pair in self.differing]
        session = self.session.on(self.samples.pick(indices))
        return find_divergence(session, self.tolerance, names, differing)

    @property
    def evidence(self) -> str:
        """Such as “120 real samples from photos, rounding to float16 after each node”."""
        samples, given = self.samples.description, self._given[0]
        if not self.samples.real and given:
            partly = f"{samples} with {listed(list(given), 2)} given"
            samples = partly if self._seeded_inputs else "1 given sample"
        return f"{samples}, {self.session.precision}"

    @property
    def _seeded_inputs(self) -> list[str]:
        required = required_inputs(self.session.models[0])
        return [info.name for info in required if info.name not in self._given[0]]

    @property
    def summary(self) -> str:
        if self.meaningless:
            return "Random operators make this comparison meaningless."
        if differing := self.differing:
            verb = "differs" if len(differing) == 1 else "differ"
            if len(self.outputs) == 1:
                return "The output differs."
            return f"{len(differing):,} of {len(self.outputs):,} outputs {verb}."
        if self.identical:
            return "The outputs are identical."
        largest = max(pair.deviation.absolute for pair in self.outputs)
        shares = [pair.deviation.top1 for pair in self.outputs if pair.deviation.top1 is not None]
        top1 = f", top-1 agreement {share_text(min(shares))}" if shares else ""
        return (
            f"The outputs agree: SQNR {sqnr_text(self.sqnr)}{top1}, "
            f"largest error {error_text(largest)}."
        )

    @property
    def notes(self) -> list[str]:
        """What the verdict does not prove."""
        return [*self._runtime_notes(), *self._output_notes(), *self._input_notes()]

    def _runtime_notes(self) -> Iterator[str]:
        if not self.session.optimized:
            yield (
                f"onnxruntime’s optimizations alone move the outputs of {self.names[0]} past the "
                "tolerance, so both ran without them."
            )
        if self.unloadable:
            yield f"As it is, onnxruntime does not run {self.names[1]}. {self.unloadable}"
        if random := [pair for pair in self.outputs if pair.random]:
            nodes = (node for program in self.session.programs for node in program.random_nodes)
            operators = ", ".join(sorted({node.op_type for node in nodes}))
            meaning = (
                "They were seeded alike for this run; in use, the outputs vary from run to run."
                if all(pair.deviation.agrees for pair in random)
                else "A difference there may only mean other draws."
            )
            yield f"Random operators ({operators}) reach {_listed(random)}. {meaning}"

    def _output_notes(self) -> Iterator[str]:
        compared = [pair for pair in self.outputs if not pair.deviation.mismatch]
        if not_finite := [pair for pair in compared if pair.deviation.not_finite]:
            yield f"Both models give NaN or infinity in {_listed(not_finite)}."
        if empty := [pair for pair in compared if not pair.deviation.size]:
            yield f"With these inputs there are no elements in {_listed(empty)}."
        if near_zero := [pair for pair in compared if pair.deviation.vanishes]:
            yield f"Both models give about 0 in {_listed(near_zero)}, which proves little."

    def _input_notes(self) -> Iterator[str]:
        models, to_b = self.session.models, paired_inputs(*self.session.models)
        for model, name, paired in zip(models, self.names, (to_b, {*to_b.values()}), strict=True):
            if lone := [info.name for info in required_inputs(model) if info.name not in paired]:
                yield f"Only {name} takes the input {listed(lone)}."
        for name_a, name_b in to_b.items():
            a, b = self._given[0].get(name_a), self._given[1].get(name_b)
            if isinstance(a, Picture) and isinstance(b, Picture) and a.encoding != b.encoding:
                yield (
                    f"Images went to {self.names[0]} as {a.encoding}, "
                    f"and to {self.names[1]} as {b.encoding}."
                )
        if self.samples.kind in ("arrays", "images", "audio") and self._seeded_inputs:
            yield f"The samples do not give {listed(self._seeded_inputs)}, which was seeded."
        yield from self.samples.notes

    def output_lines(self) -> Iterator[str]:
        """A row for each output, or for the worst of many, and the tolerance."""
        shown = self.outputs
        if len(shown) > _MOST_LISTED:
            shown = sorted(shown, key=lambda p: (p.deviation.agrees, -p.deviation.overall))
            shown = [pair for n, pair in enumerate(self.outputs) if not n or pair in shown[:5]]
        for pair in shown:
            figures = f" ({pair.figures})" if pair.figures else ""
            yield f"  {pair.name}  {pair.type}  {pair.verdict}{figures}"
        if more := len(self.outputs) - len(shown):
            yield f"  … and {more:,} more, none of them worse"
        if not self.identical or not self.same:
            yield f"Tolerance: {self.tolerance}."

    def lines(self) -> Iterator[str]:
        yield self.summary
        yield from self.output_lines()
        yield f"Compared on {self.evidence}."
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
    samples: SampleSet | None = None,
    tolerance: Tolerance = FLOAT32,
    limits: Mapping[str, float] | None = None,
    settings: Settings | None = None,
    names: Names = _NAMES,
) -> Comparison:
    """`a` is the reference. `RunFailed.model` tells which would not run.

    `tolerance` is widened to suit the models' precision, unless the user gives `limits`.
    """
    samples = SampleSet.seeded() if samples is None else samples
    session = ProbeSession([a, b], samples.with_inputs(inputs or {}, {}, samples.seed), settings)
    tolerance = tolerance.overridden(**limits) if limits else _widened(tolerance, session)
    comparison = Comparison(session, tolerance, names)
    if comparison.diverges:
        comparison = _without_optimizer_noise(comparison)
    if comparison.same:
        comparison.unloadable = _refusal_without_emulation(session)
    return comparison


def _widened(tolerance: Tolerance, session: ProbeSession) -> Tolerance:
    a, b = (program.low_precision for program in session.programs)
    if not (tolerance.scaled and (a or b)):
        return tolerance
    wide = BFLOAT16 if DType.BFLOAT16 in (*a, *b) else FLOAT16
    if a == b:  # only the order of the roundings can differ
        wide = replace(wide, cosine=wide.cosine / 10)
    return max(tolerance, wide, key=lambda each: each.relative)


def _without_optimizer_noise(comparison: Comparison) -> Comparison:
    """Some models amplify rounding so much that any other fusion of their nodes changes the output.

    If the reference disagrees with itself for that reason, only unoptimized runs can be compared.
    """
    session, index = comparison.session, comparison.worst_sample
    unoptimized = session.on(session.samples, optimized=False)
    try:
        plain, fused = (list(each.outputs(index).values()) for each in (unoptimized, session))
        pairs = zip(plain, fused, strict=True)
        if all(deviation(x, y, comparison.tolerance).agrees for x, y in pairs):
            return comparison
        return Comparison(unoptimized, comparison.tolerance, comparison.names)
    except RunFailed:  # some operators run only once they are fused or folded
        return comparison


def _refusal_without_emulation(session: ProbeSession) -> str:
    """Emulation would hide that onnxruntime runs the first model as it is, but not the second."""

    def refusal(side: int) -> str:
        try:
            session.alone(side, 0, replace(session.settings, rounding=False)).outputs()
        except WorkerStopped:
            raise
        except (RunFailed, WorkerCrashed) as failure:
            return str(failure)
        return ""

    program = session.programs[1]
    # The CPU provider has too few bfloat16 kernels for its refusal to say anything of the model.
    if not program.is_emulated or DType.BFLOAT16 in program.low_precision:
        return ""
    failure = refusal(1)
    return "" if not failure or refusal(0) else failure
