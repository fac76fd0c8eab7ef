"""The `--verify` of the transforms that should preserve a model's outputs."""

import argparse
from pathlib import Path
from typing import Any

from onnxsmith.analysis.comparison import verify
from onnxsmith.analysis.running.files import read_inputs
from onnxsmith.cli import running
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.transforms import Outcome, Role, Transform
from onnxsmith.transforms.sampling import checked_sample_set


def add_verifying_arguments(parser: argparse.ArgumentParser, transform: Transform[...]) -> None:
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
    running.add_tolerance_arguments(group, transform.tolerance, "verify-")
    running.add_sample_arguments(parser, skip=_own_options(transform))


def _own_options(transform: Transform[...]) -> set[str]:
    return {parameter.name for parameter in transform.parameters}


def is_asked(arguments: argparse.Namespace, transform: Transform[...]) -> bool:
    """Any option that has no other use asks for it."""
    samples = running.sample_options(arguments, skip=_own_options(transform))
    given = arguments.verify or arguments.verify_inputs or arguments.verify_dim
    return bool(running.limits_of(arguments) or given or samples)


def verify_outputs(
    arguments: argparse.Namespace, transform: Transform[...], before: Model, outcome: Outcome
) -> tuple[bool, list[str]]:
    """Whether the result may be written, and the lines that say why."""
    foreign = {p.name for p in transform.parameters if p.option.role is not Role.SAMPLES}
    options = running.sample_options(arguments, skip=foreign)
    given: dict[str, Any] = {}
    dims = dict(arguments.verify_dim)
    try:
        samples = checked_sample_set(options)
        for path in arguments.verify_inputs:
            given |= read_inputs(before, path, taken=given, dims=dims, settings=samples.images)
        samples, limits = samples.with_inputs(given, dims, 0), running.limits_of(arguments)
        tolerance = outcome.report.tolerance or transform.tolerance
        verification, comparison = verify(before, outcome.model, samples, tolerance, limits)
    except Error as error:
        raise Error(f"Could not verify the outputs, so nothing was written. {error}") from None
    lines = [verification.headline, *comparison.output_lines(), *verification.notes]
    if verification.failed:
        lines += [*running.divergence_lines(comparison), "Nothing was written."]
    return not verification.failed, lines
