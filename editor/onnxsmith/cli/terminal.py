"""What the commands print."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from onnxsmith.model.text import shown
from onnxsmith.progress import Monitor, monitored

_QUIET_SECONDS = 0.4
_WIDTH = 60


class _ProgressLine:
    def __init__(self) -> None:
        self._next = time.monotonic() + _QUIET_SECONDS
        self._visible = False

    def show(self, label: str, fraction: float | None) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + 0.1
            text = shown(label)[: _WIDTH - 6] + ("…" if fraction is None else f" {fraction:.0%}")
            print(f"\r{text:<{_WIDTH}}", end="", file=sys.stderr, flush=True)
            self._visible = True

    def clear(self) -> None:
        if self._visible:
            print(f"\r{'':<{_WIDTH}}\r", end="", file=sys.stderr, flush=True)
            self._visible = False


_line = _ProgressLine()


@contextmanager
def progress_on_terminal() -> Iterator[None]:
    try:
        with monitored(Monitor(_line.show) if sys.stderr and sys.stderr.isatty() else None):
            yield
    finally:
        _line.clear()


def say(lines: Iterable[str]) -> None:
    _line.clear()
    for line in lines:
        print(shown(line))


def warn(lines: Iterable[str]) -> None:
    _line.clear()
    for line in lines:
        print(f"onnxsmith: note: {shown(line)}", file=sys.stderr)


def table(rows: Iterable[Sequence[str]], right: int = 0) -> list[str]:
    """Lines with their cells in columns. The first `right` are aligned to the right."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 48) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.rjust(widths[at]) if at < right else cell.ljust(widths[at])
            for at, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]


def say_json(value: Any) -> None:
    _line.clear()
    print(json.dumps(value, indent=2))
