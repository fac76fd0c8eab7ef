"""Saves a model in any of ONNX's forms."""

from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.content import read_head
from onnxsmith.formats.importer import OpenOptions
from onnxsmith.formats.onnx.data_plan import Weights
from onnxsmith.formats.onnx.save import Saved, save_onnx
from onnxsmith.formats.onnx.text import Form, form_for
from onnxsmith.formats.opening import open_onnx
from onnxsmith.model import Model
from onnxsmith.model.rewrite import all_tensors

_OTHER_FORMATS = {
    ".ort",
    ".tflite",
    ".pt",
    ".pth",
    ".h5",
    ".safetensors",
    ".gguf",
    ".engine",
    ".npz",
}


def save_model(
    model: Model,
    path: Path,
    weights: Weights = Weights.KEEP,
    form: Form | None = None,
    *,
    reproducible: bool = False,
) -> Saved:
    """The form follows from the file name unless it is given.

    A `reproducible` model can be made again from files on disk. A power cut would lose nothing
    then, so the save waits for the disk only if it replaces a file.
    """
    if form is None and path.suffix.lower() in _OTHER_FORMATS:
        raise Error(
            f"A model is saved only as ONNX, not as {path.suffix}. Name the file {path.stem}.onnx."
        )
    form = form or form_for(path) or Form.BINARY
    return save_onnx(
        model, path.absolute(), weights, form, _data_locations, reproducible=reproducible
    )


def _data_locations(path: Path) -> set[str]:
    """The data files that the model at `path` uses; none if it is not a model."""
    try:
        if not _mentions_location(path):
            return set()
        opened = open_onnx(path, read_head(path), OpenOptions())
    except (OSError, Error):
        return set()
    return {t.location for t in all_tensors(opened.model) if t.is_external} if opened else set()


def _mentions_location(path: Path) -> bool:
    """A quick look that spares reading the graph of a small model without external data."""
    if path.stat().st_size > 64 << 20:
        return True
    data = path.read_bytes()
    return b"location" in data or "location".encode("utf-16-le") in data
