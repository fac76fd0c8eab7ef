"""Write a model’s registered schemas to a schema file."""

import argparse
from pathlib import Path

from onnxsmith.cli import files
from onnxsmith.cli.terminal import say
from onnxsmith.model.text import counted
from onnxsmith.schemas.files import export_registered


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument(
        "-o", dest="path", type=Path, required=True, metavar="OUT", help="a .json or .yaml file"
    )
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    count = export_registered(files.read_model(arguments).model, arguments.path)
    say([f"Wrote {counted(count, 'schema')} to {arguments.path}"])
    return 0
