"""Importing Paddle's JSON models (`inference.json` and `inference.pdiparams`), without Paddle."""

from pathlib import Path

from onnxsmith.formats.importer import Importer, Opened, OpenOptions
from onnxsmith.formats.paddle import files


def _read(path: Path, options: OpenOptions) -> Opened:
    from onnxsmith.formats.paddle.importing import import_model  # not needed to recognize a file

    return import_model(path, options)


IMPORTER = Importer("Paddle JSON", files.recognizes, _read, files.is_main)
