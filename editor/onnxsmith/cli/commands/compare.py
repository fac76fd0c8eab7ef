"""Run two models on the same inputs, and exit with 1 if their outputs differ.

A is the reference. On a difference, the first node of B at which the two diverge is named.
"""

import argparse
import math
from dataclasses import asdict
from typing import Any

from onnxsmith.analysis.comparison import Comparison, Tolerance, compare_models
from onnxsmith.cli import files, running
from onnxsmith.cli.terminal import say, say_json
from onnxsmith.model.refs import node_ref


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_two_models(parser)
    running.add_tolerance_arguments(parser.add_argument_group("tolerance"), Tolerance())
    running.add_running_arguments(parser)
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    tolerance = Tolerance(arguments.atol, arguments.rtol, arguments.cosine)
    a, b = (files.read_model(arguments, path).model for path in (arguments.a, arguments.b))
    comparison = compare_models(
        a,
        b,
        running.given_inputs(arguments, a),
        dims=dict(arguments.dim),
        seed=arguments.seed,
        tolerance=tolerance,
        settings=running.settings_of(arguments),
        names=(str(arguments.a), str(arguments.b)),
    )
    if arguments.json:
        say_json(_as_data(comparison))
    else:
        say(comparison.lines())
        say(comparison.divergence.lines() if comparison.diverges else ())
    return 0 if comparison.same else 1


def _as_data(comparison: Comparison) -> dict[str, Any]:
    first = comparison.divergence.first if comparison.diverges else None
    return {
        "same": comparison.same,
        "meaningless": comparison.meaningless,
        "outputs": [
            {
                "a": pair.name_a or None,
                "b": pair.name_b or None,
                "random": pair.random,
                # JSON has no infinity.
                **{k: None if v == math.inf else v for k, v in asdict(pair.deviation).items()},
            }
            for pair in comparison.outputs
        ],
        "first_divergence": first and node_ref(first.scope, first.node),
        "notes": comparison.notes,
    }
