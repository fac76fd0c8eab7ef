"""Write one self-contained HTML page about a model: interface, sizes, problems and picture.

It needs no display.
"""

import argparse
from pathlib import Path

from onnxsmith.cli import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument("-o", dest="out", type=Path, required=True, metavar="OUT", help=".html")
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from onnxsmith.ui.preflight import prepare_qt

    prepare_qt(needs_display=False)
    from onnxsmith.ui.html_report import check_report_path, write_report

    check_report_path(arguments.out)
    write_report(arguments.out, arguments.model.resolve().name, files.read_model(arguments).model)
    return 0
