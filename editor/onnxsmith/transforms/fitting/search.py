"""Trying the remedies until none helps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from onnxsmith.analysis.targets import Assessment, assess
from onnxsmith.errors import Cancelled, Error
from onnxsmith.model import Edit, Model
from onnxsmith.progress import advance
from onnxsmith.targets import Target
from onnxsmith.transforms import Report
from onnxsmith.transforms.fitting.goal import Attempt, Goal
from onnxsmith.transforms.fitting.nodes import rewrite_nodes
from onnxsmith.transforms.fitting.quantization import dequantizing_attempts
from onnxsmith.transforms.fitting.remedies import REMEDIES, Remedy
from onnxsmith.transforms.rewriting.refusal import new_errors

_MOST_ROUNDS = 30  # each lowers the cost, and few models need more than three
_EXACT = ("", "dim")


@dataclass
class Search:
    target: Target
    only: Collection[str]
    switches: Collection[str]  # the options that allow attempts which change the outputs
    keep_io_types: bool
    reports: list[Report] = field(default_factory=list)
    failures: dict[str, None] = field(default_factory=dict)  # why attempts were refused, in order
    is_exact: bool = True

    def goal(self, model: Model) -> Goal:
        return Goal.of(assess(model, self.target), self.only, self.keep_io_types)

    def run(self, start: Goal) -> Assessment:
        """Dequantizing starts anew, since other rewrites obscure the patterns that it needs."""
        earlier = list(self.reports)
        goal = self._repeat(start)
        if "dequantize" in self.switches and any(dequantizing_attempts(goal)):
            other = replace(self, reports=earlier, failures={}, is_exact=False)
            dequantized = other._best(start, dequantizing_attempts, ["dequantize"])
            if dequantized is not start and (result := other._repeat(dequantized)).cost < goal.cost:
                goal, self.reports, self.is_exact = result, other.reports, False
            self.failures = other.failures
        return goal.assessment

    def _repeat(self, goal: Goal) -> Goal:
        """An approximation is tried only when nothing exact is left."""
        for _ in range(_MOST_ROUNDS):
            start = goal
            self.failures.clear()
            for remedy in REMEDIES:
                goal = self._best(goal, remedy, _EXACT)
            for remedy in REMEDIES if "approximate" in self.switches else ():
                if goal is start:
                    goal = self._best(goal, remedy, ["approximate"])
                    self.is_exact &= goal is start
            if goal is start:
                break
        return goal

    def _best(self, goal: Goal, remedy: Remedy, options: Iterable[str]) -> Goal:
        """Of equally good attempts, the first."""
        best, reports = goal, list[Report]()
        for attempt in remedy(goal) if goal.findings else ():
            if attempt.option in options and best.findings:
                advance(f"Fitting to {self.target.title}")
                try:
                    result, made = self._try(goal, attempt)
                except Cancelled:
                    raise
                except Error as error:
                    self.failures[str(error)] = None
                    continue
                if result.cost < best.cost and _whole_cost(result) <= _whole_cost(goal):
                    if errors := _new_errors(goal, result):
                        self.failures[f"A rewrite was dropped for a new error: {errors[0]}"] = None
                    else:
                        best, reports = result, made
        self.reports += reports
        return best

    def _try(self, goal: Goal, attempt: Attempt) -> tuple[Goal, list[Report]]:
        edit = Edit(goal.assessment.model)
        reports = [attempt.run(edit)]
        if (model := edit.finish()) is edit.original:
            return goal, []
        result = self.goal(model)
        if attempt.prepares and result.ids and result.cost >= goal.cost:
            edit = Edit(model)
            reports.append(rewrite_nodes(edit, result, approximate=False))
            result = self.goal(edit.finish())
        return result, reports


def _whole_cost(goal: Goal) -> tuple[int, ...]:
    """Mending one finding must not make the model worse for the others."""
    return Goal.of(goal.assessment, (), goal.keep_io_types).cost


def _new_errors(before: Goal, after: Goal) -> list[str]:
    edit = Edit(before.assessment.model)
    edit.set_model(after.assessment.model)
    return [each.message for each in new_errors(edit)]
