"""Finds the files that ship with the program."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def resource(*parts: str) -> Path:
    """A path under `resources/`, which a wheel carries inside the package."""
    packaged = _PACKAGE / "_resources"
    root = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "resources"
    return root.joinpath(*parts)
