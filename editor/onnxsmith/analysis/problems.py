"""What can be wrong with a model, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from onnxsmith.model import Node, Scope
from onnxsmith.model.text import counted, shown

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


def quoted(name: str) -> str:
    return f"“{shown(name if len(name) <= 200 else name[:200] + '…')}”"


def listed(names: list[str], limit: int = 4) -> str:
    """Some names in quotes, and how many more there are."""
    items = [quoted(name) for name in names[:limit]]
    if len(names) > limit:
        items.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def scope_text(scope: Scope) -> str:
    if scope.is_main:
        return "the main graph"
    place, function = scope.place, scope.function
    if place.owner is None:
        return f"function {quoted(place.title)}" if function else quoted(place.title)
    text = f"{quoted(place.title)} of {quoted(place.owner.label)}"
    return f"{text} in function {quoted(function.name)}" if function else text


def within(scope: Scope) -> str:
    """The words that place something, which the main graph needs none of."""
    return "" if scope.is_main else f" in {scope_text(scope)}"


def node_text(scope: Scope, node: Node) -> str:
    return f"Node {quoted(node.label)}{within(scope)}"


def domain_text(domain: str) -> str:
    return f"domain {quoted(domain)}" if domain else "the default domain"


def tally(problems: Sequence[Problem]) -> str:
    errors = sum(problem.severity == "error" for problem in problems)
    counts = (("error", errors), ("warning", len(problems) - errors))
    return ", ".join(counted(number, noun) for noun, number in counts if number) or "No problems"
