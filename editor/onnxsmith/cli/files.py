"""The arguments with which commands name the model to read and the file to write."""

import argparse
from pathlib import Path

from onnxsmith.cli.terminal import warn
from onnxsmith.formats import Opened, OpenOptions, Weights, open_model, save_model
from onnxsmith.formats.opening import refuse_other_opset
from onnxsmith.model import Model

_READING = {
    "--opset": {"type": int, "metavar": "N", "help": "the opset of an imported model"},
    "--placeholders": {
        "action": "store_true",
        "help": "import unsupported operators as marked nodes",
    },
    "--without-weights": {"action": "store_true", "help": "import the structure alone"},
    "--trust-external": {
        "action": "store_true",
        "help": "read external data outside the model’s folder",
    },
}


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model file, or its folder")


def add_two_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="the earlier model, or the reference")
    parser.add_argument("b", type=Path, metavar="B", help="the model to hold against it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Call it last: a flag that the command has taken for itself is left to it."""
    group = parser.add_argument_group("reading")
    for flag, settings in _READING.items():
        if flag not in parser._option_string_actions:
            group.add_argument(flag, dest=f"reading_{flag[2:].replace('-', '_')}", **settings)  # type: ignore[arg-type]


def read_model(arguments: argparse.Namespace, path: Path | None = None) -> Opened:
    given = {
        name.removeprefix("reading_"): value
        for name, value in vars(arguments).items()
        if name.startswith("reading_")
    }
    opened = open_model(path or arguments.model, OpenOptions(**given))
    if path is None:  # of two models, the option may be meant for the other
        refuse_other_opset(opened, given.get("opset"))
    warn(opened.notes)
    return opened


def add_writing_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("writing")
    group.add_argument(
        "-o",
        dest="writing_path",
        type=Path,
        required=True,
        metavar="OUT",
        help="the file to write: .onnx, or .onnxtxt, .textproto or .json for a text form",
    )
    group.add_argument(
        "--weights",
        dest="writing_weights",
        choices=[each.value for each in Weights],
        default="keep",
        help="where the weights go (default: where they are; past 2 GB always external). "
        "With share, a copy in the same folder uses the original’s data file",
    )


def write_model(arguments: argparse.Namespace, model: Model) -> None:
    path, weights = arguments.writing_path, Weights(arguments.writing_weights)
    warn(save_model(model, path, weights, reproducible=True).notes)
