"""List what differs in the structure and weights of two models, and exit with 1 if anything does.

A line starts with + for what only B has, - for what only A has, and ~ for a change.
"""

import argparse
from dataclasses import asdict

from onnxsmith.analysis.diff import diff_models, summary_of
from onnxsmith.cli import files
from onnxsmith.cli.terminal import say, say_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_two_models(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    a, b = (files.read_model(arguments, path).model for path in (arguments.a, arguments.b))
    differences = diff_models(a, b)
    if arguments.json:
        listed = [{k: v for k, v in asdict(each).items() if k != "site"} for each in differences]
        say_json({"same": not differences, "differences": listed})
    else:
        say([*map(str, differences), summary_of(differences)])
    return 1 if differences else 0
