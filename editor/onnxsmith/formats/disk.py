"""What a model's files looked like, so that a change by another program can be noticed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from onnxsmith.model.storage import Stamp, stamp_of

Stamps = Mapping[Path, Stamp | None]  # None for a file that is not there


def stamp_at(path: Path) -> Stamp | None:
    try:
        return stamp_of(path.stat())
    except OSError:
        return None


def take_stamps(paths: Iterable[Path]) -> Stamps:
    return {path: stamp_at(path) for path in paths}


def changed_files(stamps: Stamps) -> Stamps:
    """Those that differ now, with their present stamps."""
    return {path: now for path, then in stamps.items() if (now := stamp_at(path)) != then}
