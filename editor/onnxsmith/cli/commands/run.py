"""Run a model in onnxruntime, on seeded inputs or your own, and describe its outputs."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onnxsmith.analysis.profiling.costs import duration
from onnxsmith.analysis.running.files import write_values
from onnxsmith.analysis.running.not_finite import find_not_finite, odd_kinds
from onnxsmith.analysis.running.previews import Preview
from onnxsmith.cli import files, running
from onnxsmith.cli.terminal import say, table
from onnxsmith.errors import Error
from onnxsmith.formats.atomic import check_target
from onnxsmith.model import Scopes
from onnxsmith.model.refs import find_value, split_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument(
        "--value",
        action="append",
        default=[],
        metavar="NAME",
        help="also give this inner value or input; may be repeated",
    )
    parser.add_argument("-o", dest="out", type=Path, metavar="OUT.npz", help="save the values")
    parser.add_argument(
        "--find-nan",
        action="store_true",
        help="name the first node that gives NaN or infinity, and exit with 1 if there is one",
    )
    running.add_running_arguments(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.out is not None:
        if arguments.out.suffix.lower() != ".npz":
            raise Error(f"The values are saved as .npz, so they cannot go to {arguments.out.name}.")
        check_target(arguments.out)
    model = files.read_model(arguments).model
    main = Scopes(model).main
    scopes = {name: find_value(main, name) for name in split_names(main, arguments.value)}
    done = running.run_as_asked(arguments, model)
    asked = {name: done.value(name, scope.id) for name, scope in scopes.items()}
    found = find_not_finite(done) if arguments.find_nan else []
    if arguments.out is not None:
        write_values(done.outputs | asked, arguments.out)
    say(_lines({"Inputs": done.inputs, "Outputs": done.outputs, "Values": asked}))
    say([f"Ran in {duration(done.seconds)}."])
    if arguments.find_nan:
        say([str(each) for each in found] or ["No node gives NaN or infinity."])
    elif any(map(odd_kinds, done.outputs.values())):
        say(["Not all outputs are finite. Add --find-nan to see where that starts."])
    return 1 if found else 0


def _lines(sections: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for title, values in sections.items():
        if values:
            yield title
            previews = (Preview.of(name, value) for name, value in values.items())
            yield from table(("", each.name, each.type, each.text) for each in previews)
