"""The problems that checks report, as plain data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from onnxsmith.model import Node, Scope
from onnxsmith.model.descriptions import node_text
from onnxsmith.model.text import counted

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Problem:
    """An error means that the model is wrong; a warning, that it may not do what is meant."""

    severity: Severity
    kind: str  # a stable name, such as "cycle"
    message: str
    remedy: str  # what would fix it, in words
    fix: str = ""  # the transform that fixes it, if there is one
    value: str = ""  # the name of the value concerned, if any
    # Ids, which hold only for the model that was checked. Zero stands for the model as a whole.
    scope: int = 0
    nodes: tuple[int, ...] = ()
    location: str = ""  # of the data file concerned, as the model gives it
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for the fix

    def __str__(self) -> str:
        return f"{self.severity}: {self.message} {self.remedy}"


class NodeProblem(NamedTuple):
    """A problem before it is attached to a node. `text` continues after the node's name."""

    severity: Severity
    kind: str
    text: str
    remedy: str
    fix: str = ""
    arguments: tuple[tuple[str, Any], ...] = ()

    def about(self, scope: Scope, node: Node) -> Problem:
        message = f"{node_text(scope, node)} {self.text}"
        return Problem(
            self.severity,
            self.kind,
            message,
            self.remedy,
            self.fix,
            scope=scope.id,
            nodes=(node.id,),
            arguments=dict(self.arguments),
        )


def errors_first(problems: Iterable[Problem]) -> list[Problem]:
    """Sorted by severity, without duplicates."""
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.severity != "error")


def tally(problems: Sequence[Problem]) -> str:
    errors = sum(problem.severity == "error" for problem in problems)
    counts = (("error", errors), ("warning", len(problems) - errors))
    return ", ".join(counted(number, noun) for noun, number in counts if number) or "No problems"
