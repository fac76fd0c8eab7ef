"""Write anything that opens as ONNX, in any of its forms."""

import argparse

from onnxsmith.cli import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    files.add_writing_arguments(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    files.write_model(arguments, files.read_model(arguments).model)
    return 0
