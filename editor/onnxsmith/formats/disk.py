"""What a model's files looked like, so that a change by another program can be noticed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from onnxsmith.model.stamps import Stamp, stamp_at

Stamps = Mapping[Path, Stamp | None]  # None for a file that is not there


def take_stamps(paths: Iterable[Path]) -> Stamps:
    return {path: stamp_at(path) for path in paths}


def changed_files(stamps: Stamps) -> Stamps:
    """Those that differ now, with their present stamps."""
    return {path: now for path, now in take_stamps(stamps).items() if _differ(stamps[path], now)}


def _differ(then: Stamp | None, now: Stamp | None) -> bool:
    return not then.same_state(now) if then and now else then != now
