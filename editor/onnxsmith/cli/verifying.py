"""The `--verify` of the transforms that should preserve a model's outputs."""

import argparse
from pathlib import Path
from typing import Any

from onnxsmith.analysis.comparison import Tolerance, compare_models
from onnxsmith.analysis.running.files import read_inputs
from onnxsmith.cli import running
from onnxsmith.errors import Error
from onnxsmith.model import Model


def add_verifying_arguments(parser: argparse.ArgumentParser, tolerance: Tolerance) -> None:
    group = parser.add_argument_group("verifying")
    group.add_argument(
        "--verify",
        action="store_true",
        help="run the model before and after; if the outputs differ, write nothing and exit with 1",
    )
    group.add_argument(
        "--verify-inputs",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="inputs from a file, in place of seeded ones",
    )
    running.add_dimension_argument(group, "--verify-dim")
    running.add_tolerance_arguments(group, tolerance, "verify-")


def is_asked(arguments: argparse.Namespace, tolerance: Tolerance) -> bool:
    """Any of its options asks for it."""
    given = arguments.verify or arguments.verify_inputs or arguments.verify_dim
    return bool(given) or _tolerance(arguments) != tolerance


def _tolerance(arguments: argparse.Namespace) -> Tolerance:
    return Tolerance(arguments.verify_atol, arguments.verify_rtol, arguments.verify_cosine)


def verify(arguments: argparse.Namespace, before: Model, after: Model) -> tuple[bool, list[str]]:
    """Whether the outputs are preserved, and the lines that say so."""
    given: dict[str, Any] = {}
    dims = dict(arguments.verify_dim)
    try:
        for path in arguments.verify_inputs:
            given |= read_inputs(before, path, taken=given, dims=dims)
        comparison = compare_models(
            before,
            after,
            given,
            dims=dims,
            tolerance=_tolerance(arguments),
            names=("the original", "the result"),
        )
        where = list(comparison.divergence.lines()) if comparison.diverges else []
    except Error as error:
        raise Error(f"Could not verify the outputs, so nothing was written. {error}") from None
    first, *rest = comparison.lines()
    verdict = "Verified" if comparison.same else "Not verified, so nothing was written"
    return comparison.same, [f"{verdict}. {first}", *rest, *where]
