"""Bringing a Paddle model into the editor."""

from pathlib import Path
from typing import Annotated

from onnxsmith.formats import OpenOptions
from onnxsmith.model import Edit
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.importing import adopt

_FILES = "Paddle models (*.json *.pdiparams)"


@transform("Import Paddle JSON…", menu="Transform")
def import_paddle(
    edit: Edit,
    *,
    path: Annotated[
        Path,
        Option("Paddle model", "Its JSON file, its parameter file or their folder.", files=_FILES),
    ],
    opset: Annotated[
        int | None,
        Option("Opset", "11 or later. By default 17, or higher if the model needs it.", minimum=11),
    ] = None,
    placeholders: Annotated[
        bool, Option("Allow placeholders", "Import unsupported operators as marked nodes.")
    ] = False,
    without_weights: Annotated[
        bool, Option("Without weights", "Import the structure alone.")
    ] = False,
) -> Report:
    """Replace the model by one converted from Paddle's inference.json and inference.pdiparams."""
    from onnxsmith.formats.paddle.importing import import_model

    return adopt(edit, import_model(path, OpenOptions(opset, placeholders, without_weights)))
