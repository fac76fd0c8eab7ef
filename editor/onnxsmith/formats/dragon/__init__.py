"""Importing Dragon graphs (a `GraphDef` file and `workspace.npz`), without Dragon."""

from pathlib import Path

from onnxsmith.formats.dragon import files
from onnxsmith.formats.importer import Importer, Opened, OpenOptions


def _read(path: Path, options: OpenOptions) -> Opened:
    from onnxsmith.formats.dragon.importing import import_model  # not needed to recognize a file

    return import_model(path, options)


IMPORTER = Importer("Dragon graphs", files.recognizes, _read, files.is_main)
