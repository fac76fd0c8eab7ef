"""Replacing the model by one of another framework."""

from pathlib import Path
from typing import Annotated

from onnxsmith.formats import Opened, OpenOptions
from onnxsmith.model import Edit
from onnxsmith.model.text import counted
from onnxsmith.transforms import Option, Report, transform

# The transforms that read a `file`, and need no model to start from. Plug-ins add theirs.
IMPORTS = {"import-paddle", "import-dragon"}

_PADDLE = Option(
    "Paddle model",
    "Its inference.json, its inference.pdiparams, or their folder.",
    files="Paddle models (*.json *.pdiparams)",
)
_DRAGON = Option(
    "Dragon graph",
    "Its file or its folder, with workspace.npz beside it.",
    files="Dragon graphs (*.pb *.pbtxt *.graph)",
)


def adopt(edit: Edit, opened: Opened) -> Report:
    """Put the imported model in the place of the present one."""
    model = opened.model
    edit.set_model(model)
    nodes = counted(len(model.graph.nodes), "node")
    summary = f"Imported {model.graph.name}: {nodes} at opset {model.opset()}"
    return Report(summary, notes=list(opened.notes), imported_from=opened.path)


@transform("Import Paddle JSON…", menu="Transform", check_errors=False)
def import_paddle(
    edit: Edit,
    *,
    file: Annotated[Path, _PADDLE],
    opset: Annotated[
        int | None,
        Option(
            "Opset",
            "11 or later. By default 17, or higher if the model needs it.",
            minimum=11,
            placeholder="17 or as needed",
        ),
    ] = None,
    placeholders: Annotated[
        bool,
        Option(
            "Allow placeholders", "Import unsupported operators as marked nodes.", advanced=True
        ),
    ] = False,
    without_weights: Annotated[
        bool, Option("Without weights", "Import the structure alone.", advanced=True)
    ] = False,
) -> Report:
    """Convert a Paddle inference model to ONNX, in place of the current model."""
    from onnxsmith.formats.paddle.importing import import_model

    return adopt(edit, import_model(file, OpenOptions(opset, placeholders, without_weights)))


@transform("Import Dragon Graph…", menu="Transform", check_errors=False)
def import_dragon(
    edit: Edit,
    *,
    file: Annotated[Path, _DRAGON],
    opset: Annotated[
        int | None, Option("Opset", "13 or later. By default 17.", minimum=13, placeholder="17")
    ] = None,
) -> Report:
    """Convert a Dragon graph and its workspace.npz to ONNX, in place of the current model."""
    from onnxsmith.formats.dragon.importing import import_model

    return adopt(edit, import_model(file, OpenOptions(opset)))
