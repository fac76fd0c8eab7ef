"""Loading and saving, as the Python API offers them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from onnxsmith.api import PathLike
from onnxsmith.errors import Error, public_errors
from onnxsmith.formats import OpenOptions, Weights, open_model, save_model
from onnxsmith.formats.onnx.proto import model_from_proto
from onnxsmith.formats.opening import refuse_other_opset
from onnxsmith.model import Model
from onnxsmith.transforms.registry import as_model, log

if TYPE_CHECKING:
    import onnx


@public_errors()
def load(
    source: "PathLike | onnx.ModelProto",
    *,
    opset: int | None = None,
    placeholders: bool = False,
    without_weights: bool = False,
    trust_external: bool = False,
) -> Model:
    """Open any file or folder that the window opens, or take a `ModelProto`.

    Weights stay on disk until they are needed. `opset` is that of an imported model;
    `placeholders` imports unsupported operators as marked nodes; `without_weights` imports the
    structure alone; `trust_external` reads external data outside the model's folder.
    """
    if isinstance(source, str | os.PathLike):
        options = OpenOptions(opset, placeholders, without_weights, trust_external)
        opened = open_model(Path(source), options)
        refuse_other_opset(opened, opset)
        for note in opened.notes:
            log.warning("%s", note)
        return opened.model
    import onnx

    if not isinstance(source, onnx.ModelProto):
        raise Error(f"Expected a path or an onnx.ModelProto, not a {type(source).__name__}.")
    if opset is not None:
        raise Error("The opset option is only for imports. Use convert_opset on the loaded model.")
    return model_from_proto(source)


@public_errors()
def save(
    model: Model,
    path: PathLike,
    *,
    weights: Literal["keep", "inline", "external", "share"] = "keep",
) -> None:
    """Write the model atomically, with its external data. The extension chooses the form."""
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Expected a path to save to, not a {type(path).__name__}.")
    if weights not in tuple(Weights):
        raise Error(f"weights must be one of {', '.join(Weights)}, not {weights!r}.")
    for note in save_model(as_model(model), Path(path), Weights(weights)).notes:
        log.warning("%s", note)
