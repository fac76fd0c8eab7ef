"""The verdicts on a model's nodes, from a target's table or from the real runtime."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from onnxsmith.analysis.checks.registry import Types
from onnxsmith.analysis.targets.partitions import count_partitions, multiply_adds_by_node
from onnxsmith.model import Model, Scopes
from onnxsmith.model.text import counted
from onnxsmith.targets import Cause, Target

# "folded" stands for any node that the runtime removes on loading, Constant nodes included.
Placement = Literal["folded", "device", "unknown", "cpu", "refused"]
PLACEMENTS: tuple[Placement, ...] = ("folded", "device", "unknown", "cpu", "refused")  # worst last


class Verdict(NamedTuple):
    place: Placement
    causes: tuple[Cause, ...] = ()  # empty for a call of a function whose nodes have the causes


ON_DEVICE, FOLDED = Verdict("device"), Verdict("folded")


def worst(verdicts: Iterable[Verdict]) -> Placement:
    return max((each.place for each in verdicts), key=PLACEMENTS.index, default="folded")


class Finding(NamedTuple):
    """The nodes that share a cause."""

    place: Placement
    cause: Cause
    nodes: tuple[tuple[int, int], ...]  # graph and node ids; empty if it is about the whole model


@dataclass(frozen=True)
class TargetSummary:
    """How much of a model runs on a target. Nodes that its runtime removes are not counted."""

    target: str
    release: str
    from_runtime: bool  # and not from the target's table
    refused: bool
    nodes_on_device: int
    nodes_on_cpu: int
    nodes_refused: int
    nodes_unknown: int
    partitions: int | None  # None if the model is refused
    device_share: float | None  # of the multiply-adds; None also if they cannot be counted


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    model: Model
    target: Target
    types: Types
    verdicts: Mapping[int, Verdict]  # by node id; the nodes of unused functions have none
    model_verdicts: tuple[Verdict, ...] = ()  # those that concern no single node
    runtime_release: str = ""  # set if the verdicts come from the real runtime
    known_partitions: int | None = None  # as the real runtime counted them
    runtime_title: str = ""  # if it is not the target's
    table: Assessment | None = None  # the table's verdicts, if these are the runtime's

    @property
    def origin(self) -> str:
        """Where the verdicts come from."""
        if self.runtime_release:
            return f"the installed {self.runtime_title or self.target.title} {self.runtime_release}"
        return f"the table for {self.target.title} {self.target.release}"

    @cached_property
    def counts(self) -> Counter[Placement]:
        return Counter(verdict.place for verdict in self.verdicts.values())

    @property
    def is_refused(self) -> bool:
        return bool(self.counts["refused"]) or worst(self.model_verdicts) == "refused"

    @cached_property
    def findings(self) -> list[Finding]:
        """The worst first, then those with the most nodes."""
        groups: dict[tuple[Placement, Cause], list[tuple[int, int]]] = {
            (verdict.place, cause): []
            for verdict in self.model_verdicts
            for cause in verdict.causes
        }
        by_verdict: dict[int, list[list[tuple[int, int]]]] = {}  # hashing a cause is slow
        for scope in Scopes(self.model) if any(v.causes for v in self.verdicts.values()) else ():
            for node in scope.graph.nodes:
                verdict = self.verdicts.get(node.id)
                if verdict and verdict.causes:
                    if id(verdict) not in by_verdict:
                        keys = dict.fromkeys((verdict.place, cause) for cause in verdict.causes)
                        by_verdict[id(verdict)] = [groups.setdefault(key, []) for key in keys]
                    for group in by_verdict[id(verdict)]:
                        group.append((scope.id, node.id))
        found = [Finding(*key, tuple(nodes)) for key, nodes in groups.items()]
        return sorted(found, key=lambda each: (-PLACEMENTS.index(each.place), -len(each.nodes)))

    @cached_property
    def partitions(self) -> int:
        """The fewest pieces that the device runs, with nodes on the CPU between them."""
        if self.known_partitions is not None:
            return self.known_partitions
        if not self._on_device or not self._off_device:
            return int(bool(self._on_device))
        return count_partitions(self.model, self._on_device, self._off_device)

    @cached_property
    def device_share(self) -> float | None:
        """Of the multiply-adds, with each dynamic dimension taken as 1 and a loop's body once.

        None if the model has none, or if a node that has some has an unknown shape.
        """
        counts = multiply_adds_by_node(self.model, self.types, self._on_device | self._off_device)
        total = sum(count or 0 for count in counts.values())
        if not total or None in counts.values():
            return None
        return sum(n or 0 for node, n in counts.items() if node in self._on_device) / total

    @cached_property
    def _on_device(self) -> set[int]:
        return {node for node, each in self.verdicts.items() if each.place in ("device", "unknown")}

    @cached_property
    def _off_device(self) -> set[int]:
        return {node for node, each in self.verdicts.items() if each.place in ("cpu", "refused")}

    @property
    def figures(self) -> TargetSummary:
        counts, refused = self.counts, self.is_refused
        return TargetSummary(
            self.target.name,
            self.runtime_release or self.target.release,
            bool(self.runtime_release),
            refused,
            counts["device"],
            counts["cpu"],
            counts["refused"],
            counts["unknown"],
            None if refused else self.partitions,
            None if refused else self.device_share,
        )

    @cached_property
    def summary(self) -> str:
        counts, device = self.counts, self.target.device
        total = counts.total() - counts["folded"]
        if counts["refused"]:
            return f"Refused: {counts['refused']:,} of {counted(total, 'node')} not supported"
        if self.is_refused:
            return "Refused"
        text = f"{counts['device']:,} of {counted(total, 'node')} on the {device}"
        if counts["unknown"]:
            text += f", {counts['unknown']:,} unknown"
        if self.target.fallback and self.partitions:
            text += f", in {counted(self.partitions, 'partition')}"
            if (share := self.device_share) is not None:
                text += f", with {percentage(share)} of the multiply-adds"
        return text


def percentage(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")
