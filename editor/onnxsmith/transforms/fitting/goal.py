"""The findings that are to be mended, and the attempts that may mend them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from onnxsmith.analysis.targets import Assessment, Finding
from onnxsmith.model import Edit, Node, Scope, Scopes
from onnxsmith.targets import Cause
from onnxsmith.transforms import Report

Option = Literal["", "dim", "approximate", "dequantize"]


class Attempt(NamedTuple):
    """A change that is tried out, and kept only if the target then supports more."""

    run: Callable[[Edit], Report]  # raises `Error` if it cannot be done
    option: Option = ""  # of fit-target: it needs that switch, or works best with those dimensions
    prepares: bool = False  # it may help only together with the rewrites of nodes that it enables


class Unsupported(NamedTuple):
    scope: Scope
    node: Node
    causes: tuple[Cause, ...]


@dataclass(frozen=True)
class Goal:
    assessment: Assessment
    findings: list[Finding]
    keep_io_types: bool = False

    @staticmethod
    def of(assessment: Assessment, only: Collection[str], keep_io_types: bool) -> "Goal":
        findings = [
            each
            for each in assessment.findings
            if each.place != "unknown"
            if not only or each.cause.operator in only or cause_key(each.cause) in only
        ]
        return Goal(assessment, findings, keep_io_types)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.assessment.model)

    @cached_property
    def ids(self) -> dict[int, int]:
        """The graph of each node that has a cause of its own."""
        own = (each for each in self.findings if not needs_static_shapes(each.cause))
        return {node: scope for each in own for scope, node in each.nodes}

    def nodes(self) -> Iterator[Unsupported]:
        for node_id, scope_id in self.ids.items():
            scope = self.scopes[scope_id]
            if node := scope.node(node_id):
                yield Unsupported(scope, node, self.assessment.verdicts[node_id].causes)

    def causes(self, *kinds: str) -> list[Cause]:
        return [each.cause for each in self.findings if each.cause.kind in kinds]

    def wants(self, source: str, result: str) -> bool:
        """Whether a node has the first dtype, where the target takes the second."""
        return any(
            cause.found == source and isinstance(cause.allowed, tuple) and result in cause.allowed
            for cause in self.causes("dtype")
        )

    @cached_property
    def cost(self) -> tuple[int, ...]:
        """What is left, the worst kind first. Lower is better."""
        refused = [each for each in self.findings if each.place == "refused"]
        dynamic = [each for each in self.findings if needs_static_shapes(each.cause)]
        return (
            sum(not each.nodes for each in self.findings),
            len(self.ids.keys() & {node for each in refused for _, node in each.nodes}),
            len(self.ids),
            sum(len(each.nodes) for each in dynamic),
        )


def cause_key(cause: Cause) -> str:
    """How `--only` and recipes name a finding."""
    return f"{cause.operator}: {cause.text}" if cause.operator else cause.text


def needs_static_shapes(cause: Cause) -> bool:
    """It holds for every operator, so no rewrite of a node mends it or is to blame for it."""
    return cause.kind == "static-shape" and not cause.operator
