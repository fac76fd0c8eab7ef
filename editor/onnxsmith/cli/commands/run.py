"""Run a model in onnxruntime, on seeded inputs or your own, and describe its outputs."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from onnxsmith.analysis.profiling.costs import duration
from onnxsmith.analysis.running import Probe, ProbeSession, Run
from onnxsmith.analysis.running.files import write_values
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.not_finite import (
    find_first_not_finite,
    find_not_finite,
    not_finite_kinds,
)
from onnxsmith.analysis.running.previews import Preview, SetPreview
from onnxsmith.analysis.running.run import run_sample
from onnxsmith.cli import files, running
from onnxsmith.cli.terminal import say, table
from onnxsmith.errors import Error
from onnxsmith.formats.atomic import check_target
from onnxsmith.model import Scope, Scopes
from onnxsmith.model.refs import find_value, split_names
from onnxsmith.progress import advance

_ALL_FINITE = "No node gives NaN or infinity."
_NOT_FINITE = "Not all outputs are finite. Add --find-nan to see where that starts."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument(
        "--value",
        action="append",
        default=[],
        metavar="NAME",
        help="also give this inner value or input; may be repeated",
    )
    parser.add_argument(
        "-o",
        dest="out",
        type=Path,
        metavar="OUT.npz",
        help="save the values; over a sample set, as SAMPLE/NAME",
    )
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
    samples, settings = running.samples_of(arguments, model), running.settings_of(arguments)
    if samples.real:
        return _run_all(arguments, ProbeSession([model], samples, settings), scopes)
    done = run_sample(model, samples, 0, settings)
    asked = {name: done.value(name, scope.id) for name, scope in scopes.items()}
    found = find_not_finite(done) if arguments.find_nan else []
    if arguments.out is not None:
        write_values((done.outputs | asked).items(), arguments.out)
    say(_lines({"Inputs": done.inputs, "Outputs": done.outputs, "Values": asked}))
    say([f"Ran in {duration(done.seconds)}{_precision(done.session)}."])
    say(done.session.samples.notes)
    if arguments.find_nan:
        say([str(each) for each in found] or [_ALL_FINITE])
    elif any(map(not_finite_kinds, done.outputs.values())):
        say([_NOT_FINITE])
    return 1 if found else 0


def _precision(session: ProbeSession) -> str:
    return f", {session.precision}" if session.has_low_precision else ""


def _run_all(
    arguments: argparse.Namespace, session: ProbeSession, scopes: Mapping[str, Scope]
) -> int:
    """The range of each value over the whole set."""
    samples, graph = session.samples, session.models[0].graph
    outputs = {info.name: Probe(SetPreview(), (graph.id, info.name)) for info in graph.outputs}
    previews = {"Outputs": session.reduce_outputs(outputs)}
    seconds = session.seconds[0]
    inner = {name: Probe(SetPreview(), (scope.id, name)) for name, scope in scopes.items()}
    previews["Values"] = session.reduce(inner)
    if arguments.out is not None:
        write_values(_all_values(session, scopes), arguments.out)
    for name, value in samples.values(0, session.models[0]).items():
        if isinstance(value, Picture):
            say([f"Input “{name}” takes each image as {value.encoding}."])
    for title, found in previews.items():
        say(_table(title, [each.preview(name) for name, each in found.items()]))
    each = duration(seconds / len(samples))
    say([f"Ran {samples.description} in {each} each{_precision(session)}.", *samples.notes])
    if arguments.find_nan:
        first = find_first_not_finite(session)
        say([samples.named(first[0], str(each)) for each in first[1]] if first else [_ALL_FINITE])
        return 1 if first else 0
    if any(each.not_finite for each in previews["Outputs"].values()):
        say([_NOT_FINITE])
    return 0


def _all_values(session: ProbeSession, scopes: Mapping[str, Scope]) -> Iterator[tuple[str, Any]]:
    for index, sample in enumerate(session.samples.samples):
        advance("Saving the values", index, len(session.samples))
        done = Run(session, index)
        values = done.outputs | {name: done.value(name, scope.id) for name, scope in scopes.items()}
        yield from ((f"{sample.name}/{name}", value) for name, value in values.items())


def _table(title: str, previews: Sequence[Preview]) -> Iterator[str]:
    if previews:
        yield title
        yield from table(("", each.name, each.type, each.text) for each in previews)


def _lines(sections: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for title, values in sections.items():
        yield from _table(title, [Preview.of(name, value) for name, value in values.items()])
