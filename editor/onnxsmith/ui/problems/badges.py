"""The marks that problems leave on the canvas."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from onnxsmith.analysis.owners import Owners
from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Model, Scopes
from onnxsmith.ui.document import Badge, Overlay

K = TypeVar("K")
_MOST_IN_A_TIP = 4
MOST_BADGES = 2000  # the canvas places each one again after every edit


@dataclass
class Marks:
    """The problems of each node, by id, and of each value, by scope and name."""

    nodes: dict[int, list[Problem]] = field(default_factory=dict)
    values: dict[tuple[int, str], list[Problem]] = field(default_factory=dict)

    def overlay(self) -> Overlay | None:
        if not self.nodes and not self.values:
            return None
        values = {
            key: alone
            for key, problems in self.values.items()
            if (alone := [problem for problem in problems if not problem.nodes])
        }
        return Overlay(badges=_badges(self.nodes), value_badges=_badges(values))


def marks_of(model: Model, problems: Sequence[Problem]) -> Marks:
    """A node also carries the problems of its subgraphs, or of the function that it calls."""
    scopes, marks = Scopes(model), Marks()
    by_scope: dict[int, list[Problem]] = {}
    for problem in problems:
        for node_id in problem.nodes:
            marks.nodes.setdefault(node_id, []).append(problem)
        if problem.value:
            marks.values.setdefault((problem.scope, problem.value), []).append(problem)
        if problem.scope in scopes and problem.scope != model.graph.id:
            by_scope.setdefault(problem.scope, []).append(problem)
    if by_scope:
        owners = Owners(scopes)
        for scope_id, inside in by_scope.items():
            for node_id in owners.around(scope_id):
                marks.nodes.setdefault(node_id, []).extend(inside[: _MOST_IN_A_TIP + 1])
    return marks


def _badges(marked: dict[K, list[Problem]]) -> dict[K, Badge]:
    """The first ones, which are those of errors."""
    return {key: _badge(problems) for key, problems in islice(marked.items(), MOST_BADGES)}


def _badge(problems: list[Problem]) -> Badge:
    ranked = sorted(problems, key=lambda problem: problem.severity != "error")
    lines = [f"{p.severity.capitalize()}: {p.message} {p.remedy}" for p in ranked[:_MOST_IN_A_TIP]]
    lines += ["The Problems panel lists more."] * (len(ranked) > _MOST_IN_A_TIP)
    return Badge(ranked[0].severity, "\n".join(lines))
