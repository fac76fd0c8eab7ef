"""Two models side by side: size, interface and operator counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnxsmith.analysis.summary import Port, Summary, summarize
from onnxsmith.model import Model
from onnxsmith.model.text import byte_size

_MOST_PORTS = 3


@dataclass(frozen=True)
class Overview:
    a: Summary
    b: Summary

    @staticmethod
    def of(a: Model, b: Model) -> "Overview":
        return Overview(summarize(a), summarize(b))

    def operator_changes(self) -> dict[str, tuple[int, int]]:
        """The counts that differ, the largest difference first."""
        a, b = self.a.operators, self.b.operators
        counts = {name: (a.get(name, 0), b.get(name, 0)) for name in sorted({*a, *b})}
        ranked = sorted(counts.items(), key=lambda item: -abs(item[1][0] - item[1][1]))
        return {name: (old, new) for name, (old, new) in ranked if old != new}

    def rows(self) -> dict[str, str]:
        a, b = self.a, self.b
        changes = self.operator_changes().items()
        operators = ", ".join(f"{name} {old:,} → {new:,}" for name, (old, new) in changes)
        weights = _change(byte_size(a.weight_bytes), byte_size(b.weight_bytes))
        if "→" in weights and a.weight_bytes:
            weights += f" ({b.weight_bytes / a.weight_bytes:.0%})"
        return {
            "Nodes": _change(f"{a.total_nodes:,}", f"{b.total_nodes:,}"),
            "Operators": operators or "the same counts",
            "Parameters": _change(f"{a.parameters:,}", f"{b.parameters:,}"),
            "Weights": weights,
            "Inputs": _port_changes(a.inputs, b.inputs),
            "Outputs": _port_changes(a.outputs, b.outputs),
        }

    def lines(self) -> Iterator[str]:
        return (f"{title:<12}{text}" for title, text in self.rows().items())


def _change(old: str, new: str) -> str:
    return f"{old} in both" if old == new else f"{old} → {new}"


def _port_changes(old: Sequence[Port], new: Sequence[Port]) -> str:
    if old == new:
        return f"the same: {_ports_text(old)}"
    removed, added = [each for each in old if each not in new], [e for e in new if e not in old]
    if removed and added:
        return f"{_ports_text(removed)} → {_ports_text(added)}"
    if removed or added:
        verb = "removed" if removed else "added"
        return f"{len(old):,} → {len(new):,}; {verb} {_ports_text(removed or added)}"
    return "reordered"


def _ports_text(ports: Sequence[Port]) -> str:
    text = ", ".join(f"{port.name} {port.type}" for port in ports[:_MOST_PORTS]) or "none"
    return text + f" and {len(ports) - _MOST_PORTS:,} more" * (len(ports) > _MOST_PORTS)
