"""Run two models on the same samples, and exit with 1 if their outputs differ.

A is the reference. On a difference, the first node of B at which the two diverge is named.
"""

import argparse
import math
from dataclasses import asdict, replace
from typing import Any

from onnxsmith.analysis.comparison import Comparison, Deviation, NodeError, compare_models
from onnxsmith.analysis.deviation import FLOAT32, decibels
from onnxsmith.analysis.running.images import PRESETS
from onnxsmith.cli import files, running
from onnxsmith.cli.terminal import say, say_json
from onnxsmith.errors import Error
from onnxsmith.model.refs import node_ref


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_two_models(parser)
    running.add_tolerance_arguments(parser.add_argument_group("tolerance"), FLOAT32)
    running.add_running_arguments(parser)
    parser.add_argument(
        "--image-preset-b",
        choices=list(PRESETS),
        help="how B takes the images, if not as A does: 0-to-255 if it normalizes them itself",
    )
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    limits = running.limits_of(arguments)
    a, b = (files.read_model(arguments, path).model for path in (arguments.a, arguments.b))
    samples = running.samples_of(arguments, a)
    comparison = compare_models(
        a,
        b,
        samples=replace(samples, images=replace(samples.images, preset_b=arguments.image_preset_b)),
        limits=limits,
        settings=running.settings_of(arguments),
        names=(str(arguments.a), str(arguments.b)),
    )
    if arguments.json:
        say_json(_as_data(comparison))
    else:
        say(comparison.lines())
        say(running.divergence_lines(comparison))
    return 0 if comparison.same else 1


def _as_data(comparison: Comparison) -> dict[str, Any]:
    samples, notes = comparison.samples, comparison.notes
    try:
        divergence = None if comparison.identical else comparison.divergence
    except Error as error:
        divergence = None
        notes.append(f"The inner values could not be compared: {error}")
    first = divergence.first if divergence and comparison.diverges else None
    return {
        "same": comparison.same,
        "meaningless": comparison.meaningless,
        "samples": {"count": len(samples), "real": samples.real, "skipped": len(samples.skipped)},
        "precision": comparison.session.precision,
        "tolerance": _finite(asdict(comparison.tolerance)),
        "outputs": [
            {
                "a": pair.name_a or None,
                "b": pair.name_b or None,
                "random": pair.random,
                **_finite(asdict(pair.deviation) | _figures(pair.deviation)),
                "worst_sample": pair.worst_sample or None,
                **_finite({"worst_sqnr": decibels(pair.deviation.worst_overall)}),
            }
            for pair in comparison.outputs
        ],
        "first_divergence": first and node_ref(first.scope, first.node),
        "node_samples": divergence.samples if divergence else 0,
        "nodes": [_node_data(each) for each in divergence.by_node.values()] if divergence else [],
        "notes": notes,
    }


def _node_data(error: NodeError) -> dict[str, Any]:
    return {
        "node": node_ref(error.scope, error.node),
        "operator": error.node.op_type,
        "value": error.value,
        "overflows": error.overflows,
        "accumulated": _finite(_figures(error.deviation)),
        "own": error.own and _finite(_figures(error.own)),
    }


def _figures(found: Deviation) -> dict[str, Any]:
    names = ("agrees", "absolute", "overall", "sqnr", "cosine_similarity")
    return {name: getattr(found, name) for name in names}


def _finite(data: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {k: None if isinstance(v, float) and math.isinf(v) else v for k, v in data.items()}
