"""What a transform did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from onnxsmith.model.text import counted

if TYPE_CHECKING:
    from onnxsmith.analysis.deviation import Tolerance


@dataclass
class Report:
    summary: str  # one line, such as "Renamed x to image"; the History panel shows it
    changed: list[str] = field(default_factory=list)
    kept: list[tuple[str, str]] = field(default_factory=list)  # what was left alone, and why
    notes: list[str] = field(default_factory=list)  # what the user should know about the result
    created: list[int] = field(default_factory=list)  # ids of new nodes, for the window to select
    subject: str = ""  # for the dialog, in place of node counts: "replaces 2 random operators"
    imported_from: Path | None = None  # the result is that file's model, not an edit of this one
    failed: bool = False  # the result is kept, but misses its goal, so a command exits with 1
    tolerance: "Tolerance | None" = None  # for verifying, where the options change the transform's

    def kept_by_reason(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for what, reason in self.kept:
            groups.setdefault(reason, []).append(what)
        return groups

    def lines(self, most: int | None = None) -> Iterator[str]:
        """The report as text, with at most `most` items in each list."""
        yield self.summary
        yield from self.notes
        groups = {f"Kept ({reason})": kept for reason, kept in self.kept_by_reason().items()}
        for title, items in {"Changed": self.changed, **groups}.items():
            if items:
                yield f"{title}: {len(items):,}"
                yield from (f"  {item}" for item in items[:most])
            if most is not None and len(items) > most:
                yield f"  … and {len(items) - most:,} more"


def counts_text(counts: Mapping[str, int]) -> str:
    """Such as “2 nodes and 1 weight”, without what there is none of."""
    return " and ".join(counted(number, noun) for noun, number in counts.items() if number)
