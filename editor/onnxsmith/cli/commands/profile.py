"""Give the time, parameters, bytes and multiply-adds of each node or operator type."""

import argparse
from pathlib import Path

from onnxsmith.analysis.profiling import profile_run
from onnxsmith.analysis.profiling.costs import FIGURES, TITLES, figure_text, write_csv
from onnxsmith.cli import files, running
from onnxsmith.cli.terminal import say, table
from onnxsmith.errors import Error
from onnxsmith.formats.atomic import check_target

_MOST_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument(
        "--by", choices=("node", "operator"), default="node", help="what a row is (default: node)"
    )
    parser.add_argument("-o", dest="out", type=Path, metavar="OUT.csv", help="save all the rows")
    running.add_running_arguments(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.out is not None:
        if arguments.out.suffix.lower() != ".csv":
            raise Error(f"The rows are saved as .csv, so they cannot go to {arguments.out.name}.")
        check_target(arguments.out)
    profile = profile_run(running.run_as_asked(arguments, files.read_model(arguments).model))
    by_operator = arguments.by == "operator"
    costs = profile.operators if by_operator else profile.nodes
    if arguments.out is not None:
        write_csv(costs, arguments.out, by_operator=by_operator)
    rows = [
        (*(figure_text(cost, name) for name in FIGURES), cost.operator, cost.name)
        for cost in sorted(costs, key=lambda cost: -cost.seconds)[:_MOST_LISTED]
    ]
    say(table([(*TITLES.values(), "Operator", ""), *rows], right=len(FIGURES)))
    if len(costs) > len(rows):
        say([f"… and {len(costs) - len(rows):,} faster ones"])
    say([f"{profile.summary}. Optimizations were off."])
    return 0
