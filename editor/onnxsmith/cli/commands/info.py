"""Describe a model: its interface, opsets, operators and weights."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict

from onnxsmith.analysis.summary import Summary, summarize
from onnxsmith.cli import files
from onnxsmith.cli.terminal import say, say_json
from onnxsmith.model.text import byte_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    summary = summarize(files.read_model(arguments).model)
    if arguments.json:
        say_json(asdict(summary))
    else:
        say(_lines(summary))
    return 0


def _lines(summary: Summary) -> Iterator[str]:
    inner = summary.total_nodes - summary.nodes
    rows = {
        "Graph": summary.name,
        "Producer": summary.producer,
        "IR version": str(summary.ir_version),
        "Opsets": ", ".join(f"{domain} {version}" for domain, version in summary.opsets.items()),
        "Nodes": f"{summary.nodes:,}" + f", and {inner:,} in subgraphs and functions" * (inner > 0),
        "Functions": ", ".join(summary.functions),
        "Parameters": f"{summary.parameters:,} ({byte_size(summary.weight_bytes)})",
        "Data files": ", ".join(summary.data_files),
    }
    yield from (f"{title:<12}{text}" for title, text in rows.items() if text)
    for title, items in (
        ("Inputs", [(each.name, each.type) for each in summary.inputs]),
        ("Outputs", [(each.name, each.type) for each in summary.outputs]),
        ("Operators", [(name, f"{number:,}") for name, number in summary.operators.items()]),
        (
            "Metadata",
            [(key, " ".join(text.split())[:100]) for key, text in summary.metadata.items()],
        ),
    ):
        if items:
            width = min(max(len(name) for name, _ in items), 40)
            yield f"\n{title}"
            yield from (f"  {name:<{width}}  {text}" for name, text in items)
