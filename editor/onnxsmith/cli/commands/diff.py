"""List what differs in the structure and weights of two models, and exit with 1 if anything does.

A summary of operator counts, size and interface comes first. Then a
line starts with + for what only B has, - for what only A has, and ~ for a change.
"""

import argparse
from dataclasses import asdict

from onnxsmith.analysis.diff import ModelDiff
from onnxsmith.cli import files
from onnxsmith.cli.terminal import say, say_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_two_models(parser)
    parser.add_argument(
        "--essential",
        action="store_true",
        help="ignore names, metadata, explicit defaults and weight differences at rounding level",
    )
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    a, b = (files.read_model(arguments, path).model for path in (arguments.a, arguments.b))
    diff = ModelDiff.of(a, b, essential=arguments.essential)
    differences = diff.differences
    if arguments.json:
        listed = [{k: v for k, v in asdict(each).items() if k != "site"} for each in differences]
        say_json({"same": not differences, "summary": asdict(diff.overview), "differences": listed})
    else:
        say([*diff.overview.lines(), "", *map(str, differences), diff.tally])
    return 1 if differences else 0
