"""List where rules match in a model, and why near misses do not. Exit with 1 if nothing matches.

Rules come from a file, or by name from your library. replace-pattern applies them.
"""

import argparse
from pathlib import Path
from typing import Any

from onnxsmith.cli import files
from onnxsmith.cli.terminal import say, say_json
from onnxsmith.model import Scopes
from onnxsmith.model.refs import node_ref, scope_ref
from onnxsmith.transforms.patterns.rule_files import load_rules
from onnxsmith.transforms.patterns.search import Occurrence, search
from onnxsmith.transforms.rewriting.refusal import named

_MOST_NEAR_MISSES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument("--rules", type=Path, metavar="FILE", help="a rule file")
    parser.add_argument(
        "--rule",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="only the rules of these names; without a file, they come from your library",
    )
    parser.add_argument("--text", default="", help="the content of a rule file, in its place")
    parser.add_argument("-v", "--verbose", action="store_true", help="list all near misses")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    rules = load_rules(arguments.rules, arguments.text, arguments.rule)  # before a slow load
    results = search(files.read_model(arguments).model, rules)
    scopes = Scopes(results.model)

    def record(each: Occurrence) -> dict[str, Any]:
        scope = scopes[each.scope]
        return {
            "rule": each.rule,
            "graph": scope_ref(scope),
            "node": node_ref(scope, each.node),
            "nodes": [node_ref(scope, node) for node in each.nodes],
            **({"reason": each.reason} if each.reason else {}),
        }

    def line(each: Occurrence) -> str:
        node = named(scopes[each.scope], each.node)
        return (
            f"{each.rule}, nearly: {node} {each.reason}" if each.reason else f"{each.rule}: {node}"
        )

    matches, misses = results.matches, results.near_misses
    if arguments.json:
        say_json({"matches": [*map(record, matches)], "near_misses": [*map(record, misses)]})
    else:
        listed = misses if arguments.verbose else misses[:_MOST_NEAR_MISSES]
        more = "; -v lists them all" * (len(listed) < len(misses))
        say([*map(line, matches), *map(line, listed), results.tally + more])
    return 0 if matches else 1
