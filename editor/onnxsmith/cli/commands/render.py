"""Draw a model as a PNG, SVG or PDF picture.

It needs no display. A large model is drawn as modules, as the window first shows it.
"""

import argparse
from pathlib import Path

from onnxsmith.cli import files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    add = parser.add_argument
    add("-o", dest="out", type=Path, required=True, metavar="OUT", help=".png, .svg or .pdf")
    add("--scope", default="", help="the subgraph or function to draw (default: the main graph)")
    add("--nodes", nargs="+", default=[], metavar="NODE", help="draw only these nodes")
    add(
        "--modules",
        choices=("auto", "overview", "expanded", "none"),
        default="auto",
        help="how modules are drawn (default: an overview of a large graph, none in a small one)",
    )
    add("--left-to-right", action="store_true", help="instead of top to bottom")
    add("--fold-shapes", action="store_true", help="draw shape arithmetic as one small node")
    add("--show-qdq", action="store_true", help="draw QuantizeLinear and DequantizeLinear as nodes")
    add("--infer-shapes", action="store_true", help="label edges with inferred types too")
    add("--theme", choices=("light", "dark"), default="light")
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from onnxsmith.ui.preflight import prepare_qt

    prepare_qt(needs_display=False)
    from onnxsmith.ui.canvas.export import check_picture_path
    from onnxsmith.ui.rendering import Request, render

    check_picture_path(arguments.out)
    request = Request(**{name: getattr(arguments, name) for name in Request._fields})
    render(files.read_model(arguments).model, request, arguments.out)
    return 0
