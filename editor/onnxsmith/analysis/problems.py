"""What can be wrong with a model, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from onnxsmith.model import Node, Scope
from onnxsmith.model.descriptions import domain_text as domain_text
from onnxsmith.model.descriptions import node_text
from onnxsmith.model.descriptions import scope_text as scope_text
from onnxsmith.model.descriptions import within as within
from onnxsmith.model.text import counted
from onnxsmith.model.text import listed as listed
from onnxsmith.model.text import quoted as quoted

Severity = Literal["error", "warning"]

# The transforms that fix a problem in one step, with the text of their buttons.
FIXES = {
    "sort-nodes": "Sort Nodes",
    "drop-stale-shapes": "Drop Stale Shapes",
    "add-missing-imports": "Add Import",
    "type-outputs": "Type Outputs",
    "make-names-unique": "Make Names Unique",
    "remove-dead-nodes": "Remove Dead Nodes",
    "locate-data": "Locate Data File…",
    "draft-schemas": "Draft Schema…",
}


@dataclass(frozen=True, slots=True)
class Problem:
    """An error means that the model is wrong; a warning, that it may not do what is meant."""

    severity: Severity
    kind: str  # a stable name, such as "cycle"
    message: str
    remedy: str  # what would fix it, in words
    fix: str = ""  # the transform that fixes it, if that is unambiguous
    value: str = ""  # the name of the value concerned, if any
    # Ids, which hold only for the model that was checked. Zero stands for the model as a whole.
    scope: int = 0
    nodes: tuple[int, ...] = ()
    location: str = ""  # of the data file concerned, as the model gives it

    def __str__(self) -> str:
        return f"{self.severity}: {self.message} {self.remedy}"


class Complaint(NamedTuple):
    """A problem that any node of some form has. `text` goes on from the node's name."""

    severity: Severity
    kind: str
    text: str
    remedy: str
    fix: str = ""

    def about(self, scope: Scope, node: Node) -> Problem:
        message = f"{node_text(scope, node)} {self.text}"
        return Problem(
            self.severity, self.kind, message, self.remedy, self.fix, "", scope.id, (node.id,)
        )


def tally(problems: Sequence[Problem]) -> str:
    errors = sum(problem.severity == "error" for problem in problems)
    counts = (("error", errors), ("warning", len(problems) - errors))
    return ", ".join(counted(number, noun) for noun, number in counts if number) or "No problems"
