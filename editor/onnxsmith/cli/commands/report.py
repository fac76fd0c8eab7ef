"""Write one self-contained HTML page about a model: interface, sizes, problems and picture.

It needs no display. With --original, the page also compares the two models’ structure and outputs.
"""

import argparse
from pathlib import Path

from onnxsmith.analysis.comparison import verify
from onnxsmith.analysis.deviation import FLOAT32
from onnxsmith.cli import files, running
from onnxsmith.errors import Error
from onnxsmith.transforms.sampling import checked_sample_set


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument("-o", dest="out", type=Path, required=True, metavar="OUT", help=".html")
    parser.add_argument(
        "--original", type=Path, metavar="FILE", help="the model that MODEL was made from"
    )
    running.add_tolerance_arguments(parser.add_argument_group("tolerance"), FLOAT32)
    running.add_sample_arguments(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from onnxsmith.ui.preflight import prepare_qt

    prepare_qt(needs_display=False)
    from onnxsmith.ui.html_report import Baseline, check_report_path, write_report

    check_report_path(arguments.out)
    options, limits = running.sample_options(arguments), running.limits_of(arguments)
    if (options or limits) and not arguments.original:
        raise Error("Samples and tolerances are for a comparison. Give --original too.")
    model, baseline = files.read_model(arguments).model, None
    if arguments.original:
        original = files.read_model(arguments, arguments.original).model
        verdict, comparison = verify(original, model, checked_sample_set(options), FLOAT32, limits)
        lines = list(comparison.output_lines())
        baseline = Baseline(arguments.original.absolute().name, original, verdict, lines)
    write_report(arguments.out, arguments.model.absolute().name, model, baseline=baseline)
    return 0
