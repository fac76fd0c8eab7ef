"""The arguments of the commands that run a model."""

import argparse
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from onnxsmith.analysis.comparison import Comparison, Tolerance
from onnxsmith.analysis.running import Run, SampleSet, Settings
from onnxsmith.analysis.running.files import read_inputs
from onnxsmith.analysis.running.images import Picture
from onnxsmith.analysis.running.run import run_sample
from onnxsmith.cli.terminal import warn
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.transforms.sampling import SAMPLE_PARAMETERS, checked_sample_set

_LIMITS = {
    "absolute": ("atol", "an element a may be off by atol + rtol * |a|"),
    "relative": ("rtol", "without atol, |a| is at least the output's scale; not for integers"),
    "cosine": ("cosine", "also accept an output with at most this cosine distance and a like norm"),
}


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"“{text}” is not NAME=N, such as batch=2")
    return name, int(size)


def _dimensions(text: str) -> list[tuple[str, int]]:
    """A symbol may be a formula that holds commas itself."""
    parts = re.split(r"(?<=\d)\s*,\s*", text) if text.count("=") > 1 else [text]
    return [_dimension(part) for part in parts]


def add_sample_arguments(parser: argparse.ArgumentParser, skip: Collection[str] = ()) -> None:
    """They land where a transform's own options do."""
    group = parser.add_argument_group("samples (a pixel of 0 to 255 becomes (pixel - mean) / std)")
    for name, parameter in SAMPLE_PARAMETERS.items():
        if name != "dims" and name not in skip:
            numbers = "N[,N,N]" if parameter.container else "N" if parameter.kind is int else None
            group.add_argument(
                "--" + name.replace("_", "-"),
                dest=f"option_{name}",
                default=argparse.SUPPRESS,
                choices=parameter.choices or None,
                metavar=None if parameter.choices else numbers or name.split("_")[-1].upper(),
                help=parameter.option.help,
            )


def sample_options(arguments: argparse.Namespace, skip: Collection[str] = ()) -> dict[str, Any]:
    given = vars(arguments)
    names = (name for name in SAMPLE_PARAMETERS if name not in skip)
    return {n: given[f"option_{n}"] for n in names if f"option_{n}" in given}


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
    add_sample_arguments(parser)
    group = parser.add_argument_group("onnxruntime")
    group.add_argument("--provider", default="CPU", metavar="NAME", help="(default: CPU)")
    group.add_argument("--library", type=Path, metavar="FILE", help="a library of custom operators")
    group.add_argument(
        "--no-rounding",
        action="store_true",
        help="leave float16 to onnxruntime, which on the CPU mostly computes it in float32",
    )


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
    for name, (flag, meaning) in _LIMITS.items():
        text = f"{meaning} (default: {getattr(tolerance, name):g}; wider for float16 models)"
        group.add_argument(f"--{prefix}{flag}", dest=name, type=float, metavar="X", help=text)


def limits_of(arguments: argparse.Namespace) -> dict[str, float]:
    """The tolerances that were given."""
    limits = {name: limit for name in _LIMITS if (limit := getattr(arguments, name)) is not None}
    Tolerance(**limits)  # refuses bad ones before a slow load
    return limits


def settings_of(arguments: argparse.Namespace) -> Settings:
    return Settings(arguments.provider, arguments.library, not arguments.no_rounding)


def samples_of(arguments: argparse.Namespace, model: Model) -> SampleSet:
    samples, dims = checked_sample_set(sample_options(arguments)), dict(arguments.dim)
    given: dict[str, Any] = {}
    for text in arguments.inputs:
        name, path = (None, text) if "=" not in text or Path(text).exists() else _split(model, text)
        given |= read_inputs(
            model, Path(path), name, taken=given, dims=dims, settings=samples.images
        )
    for name, value in given.items():
        if isinstance(value, Picture):
            warn([f"Input “{name}” is {value}."])
    given |= dict(_split(model, text) for text in arguments.set)
    return samples.with_inputs(given, dims, arguments.seed)


def _split(model: Model, text: str) -> tuple[str, str]:
    """NAME=REST, where either may hold another equals sign."""
    names = [info.name for info in model.graph.inputs if text.startswith(f"{info.name}=")]
    name = max(names, key=len, default=text.partition("=")[0])
    return name, text[len(name) + 1 :]


def divergence_lines(comparison: Comparison) -> list[str]:
    """The verdict stands even if the inner values cannot be fetched."""
    try:
        return list(comparison.divergence.lines()) if comparison.diverges else []
    except Error as error:
        return [f"The inner values could not be compared: {error}"]


def run_as_asked(arguments: argparse.Namespace, model: Model) -> Run:
    """On the first sample."""
    return run_sample(model, samples_of(arguments, model), 0, settings_of(arguments))
