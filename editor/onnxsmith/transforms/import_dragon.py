"""Bringing a Dragon graph into the editor."""

from pathlib import Path
from typing import Annotated

from onnxsmith.formats import OpenOptions
from onnxsmith.model import Edit
from onnxsmith.transforms import Option, Report, transform
from onnxsmith.transforms.importing import adopt

_FILES = "Dragon graphs (*.pb *.pbtxt *.graph)"


@transform("Import Dragon Graph…", menu="Transform")
def import_dragon(
    edit: Edit,
    *,
    path: Annotated[
        Path,
        Option(
            "Dragon graph", "Its file or its folder, with workspace.npz beside it.", files=_FILES
        ),
    ],
    opset: Annotated[int | None, Option("Opset", "13 or later. By default 17.", minimum=13)] = None,
) -> Report:
    """Replace the model by one converted from a Dragon graph and its workspace.npz."""
    from onnxsmith.formats.dragon.importing import import_model

    return adopt(edit, import_model(path, OpenOptions(opset)))
