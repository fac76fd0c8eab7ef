"""The names under which a save keeps files until they take their own."""

import glob
import os
import posixpath
import re
from pathlib import Path

_STAGED = re.compile(r"[^/]*\.[0-9a-f]{8}\.saving/data/(.+)", re.DOTALL)
# Version 0.1 hard-linked a data file under such a name, which onnx.load refuses.
_LINKED = re.compile(r"\.(.+)\.[0-9a-f]{8}\.part", re.DOTALL)


def new_staging_folder(model_file: Path) -> Path:
    """Not hidden: after a kill it may hold the model's weights, and must be copied with it."""
    return model_file.with_name(f"{model_file.name[:50]}.{os.urandom(4).hex()}.saving")


def staging_folders(model_file: Path) -> list[Path]:
    pattern = f"{glob.escape(model_file.name[:50])}.{'[0-9a-f]' * 8}.saving"
    return list(model_file.parent.glob(pattern))


def staged_location(staging: Path, location: str) -> str:
    return f"{staging.name}/data/{posixpath.normpath(location)}"


def final_location(location: str) -> str:
    """Where an interrupted save meant to put this data file. Any other location stays."""
    if staged := _STAGED.fullmatch(location):
        return staged[1]
    folder, name = posixpath.split(location)
    linked = _LINKED.fullmatch(name)
    return posixpath.join(folder, linked[1]) if linked else location
