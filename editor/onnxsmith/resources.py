"""Finds the files that ship with the program."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def _shipped(folder: str) -> Path:
    """A top-level folder of the project, which a wheel carries inside the package."""
    packaged = _PACKAGE / f"_{folder}"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / folder


def resource(*parts: str) -> Path:
    return _shipped("resources").joinpath(*parts)


def manual_page(name: str) -> Path:
    return _shipped("docs") / name
