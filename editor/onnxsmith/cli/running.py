"""The arguments of the commands that run a model."""

import argparse
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxsmith.analysis.deviation import Tolerance
from onnxsmith.analysis.running import Run, Settings, run_model
from onnxsmith.analysis.running.files import read_inputs
from onnxsmith.analysis.running.images import COLOURS, LAYOUTS, Picture, parse_numbers
from onnxsmith.cli.terminal import warn
from onnxsmith.model import Model


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"“{text}” is not NAME=N, such as batch=2")
    return name, int(size)


def _dimensions(text: str) -> list[tuple[str, int]]:
    """A symbol may be a formula that holds commas itself."""
    parts = re.split(r"(?<=\d)\s*,\s*", text) if text.count("=") > 1 else [text]
    return [_dimension(part) for part in parts]


def _size(text: str) -> tuple[int, int]:
    parts = text.lower().replace("×", "x").split("x")
    if len(parts) > 2 or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"“{text}” is not WIDTHxHEIGHT, such as 640x480")
    return int(parts[0]), int(parts[-1])


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("inputs (those not given are seeded)")
    several: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "--inputs",
        metavar="[NAME=]FILE",
        help="a .npy, .npz, .pb or image file, or a folder of input_N.pb; may be repeated",
        **several,
    )
    group.add_argument(
        "--set",
        metavar="NAME=VALUES",
        help="typed values: one number that fills the input, or a list such as [[1,2],[3,4]]",
        **several,
    )
    add_dimension_argument(group, "--dim")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    group = parser.add_argument_group("images (a pixel of 0 to 255 becomes (pixel - mean) / std)")
    group.add_argument("--image-size", type=_size, metavar="WxH")
    group.add_argument("--image-layout", choices=LAYOUTS)
    group.add_argument("--image-colours", choices=list(COLOURS))
    group.add_argument("--image-mean", type=parse_numbers, metavar="N[,N,N]")
    group.add_argument("--image-std", type=parse_numbers, metavar="N[,N,N]")
    group = parser.add_argument_group("onnxruntime")
    group.add_argument("--provider", default="CPU", metavar="NAME", help="(default: CPU)")
    group.add_argument("--library", type=Path, metavar="FILE", help="a library of custom operators")


def add_dimension_argument(group: argparse._ArgumentGroup, flag: str) -> None:
    group.add_argument(
        flag,
        type=_dimensions,
        action="extend",
        default=[],
        metavar="NAME=N",
        help="the size of an open dimension; may be repeated",
    )


def add_tolerance_arguments(
    group: argparse._ArgumentGroup, tolerance: Tolerance, prefix: str = ""
) -> None:
    for flag, default, meaning in (
        ("atol", tolerance.absolute, "an element a may be off by atol + rtol * |a|"),
        ("rtol", tolerance.relative, "not applied to whole numbers"),
        (
            "cosine",
            tolerance.cosine,
            "also accept an output with at most this cosine error and a like norm",
        ),
    ):
        text = f"{meaning} (default: {default:g})"
        group.add_argument(f"--{prefix}{flag}", type=float, default=default, metavar="X", help=text)


def settings_of(arguments: argparse.Namespace) -> Settings:
    return Settings(arguments.provider, arguments.library)


def given_inputs(arguments: argparse.Namespace, model: Model) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for text in arguments.inputs:
        name, path = (None, text) if "=" not in text or Path(text).exists() else _split(model, text)
        dims, layout = dict(arguments.dim), arguments.image_layout
        given |= read_inputs(model, Path(path), name, taken=given, dims=dims, layout=layout)
    for name, value in given.items():
        if isinstance(value, Picture):
            given[name] = _adjusted(value, arguments)
            warn([f"Input “{name}” is {given[name]}."])
    return given | dict(_split(model, text) for text in arguments.set)


def _split(model: Model, text: str) -> tuple[str, str]:
    """NAME=REST, where either may hold another equals sign."""
    names = [info.name for info in model.graph.inputs if text.startswith(f"{info.name}=")]
    name = max(names, key=len, default=text.partition("=")[0])
    return name, text[len(name) + 1 :]


def _adjusted(picture: Picture, arguments: argparse.Namespace) -> Picture:
    width, height = arguments.image_size or (picture.width, picture.height)
    return replace(
        picture,
        width=width,
        height=height,
        colours=arguments.image_colours or picture.colours,
        mean=arguments.image_mean or picture.mean,
        std=arguments.image_std or picture.std,
    )


def run_as_asked(arguments: argparse.Namespace, model: Model) -> Run:
    return run_model(
        model,
        given_inputs(arguments, model),
        dims=dict(arguments.dim),
        seed=arguments.seed,
        settings=settings_of(arguments),
    )
