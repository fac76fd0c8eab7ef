"""List all that is wrong with a model. The exit status is 1 if there is an error."""

import argparse
from dataclasses import asdict
from functools import cache
from pathlib import Path

from onnxsmith.analysis.findings import find_problems
from onnxsmith.analysis.linked_data import linked_data_problems
from onnxsmith.analysis.problems import tally
from onnxsmith.analysis.targets import Assessment
from onnxsmith.analysis.targets.problems import target_group
from onnxsmith.cli import files
from onnxsmith.cli.terminal import say, say_json
from onnxsmith.errors import Error
from onnxsmith.model import Scopes
from onnxsmith.model.refs import scope_ref
from onnxsmith.model.text import shown
from onnxsmith.targets import builtin_names, load_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files.add_model_argument(parser)
    parser.add_argument(
        "--schemas",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a schema file for the model’s custom operators; may be repeated",
    )
    parser.add_argument(
        "--target",
        metavar="TARGET",
        help="also check whether the model runs on a deployment target: a target file, or one of "
        + ", ".join(builtin_names()),
    )
    parser.add_argument(
        "--probe",
        action="store_true",
        help="ask the target’s runtime, which must be installed, instead of its table",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list of the problems")
    files.add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.probe and arguments.target is None:
        raise Error("--probe needs --target, to know which runtime to ask.")
    target = None if arguments.target is None else load_target(arguments.target)
    if target is not None:
        import onnxsmith.transforms.fitting.remedies  # noqa: F401  (it names the findings’ fixes)
    assessments: list[Assessment] = []
    groups = [target_group(target, assessments, probe=arguments.probe)] if target else []
    model = files.read_model(arguments).model
    problems = [*find_problems(model, arguments.schemas, groups), *linked_data_problems(model)]
    if arguments.json:
        scopes = Scopes(model)
        others = cache(lambda: {node.id: node for each in scopes for node in each.graph.nodes})
        rows: list[dict[str, object]] = []
        for problem in problems:
            scope = scopes[problem.scope or model.graph.id]
            nodes = filter(None, (scope.node(each) or others().get(each) for each in problem.nodes))
            rows.append(
                {
                    "severity": problem.severity,
                    "kind": problem.kind,
                    "message": problem.message,
                    "remedy": problem.remedy,
                    "fix": problem.fix or None,
                    "graph": shown(scope_ref(scope)),
                    "nodes": [shown(node.label) for node in nodes],
                    "value": shown(problem.value) or None,
                }
            )
            if assessments and problem.kind.startswith("target-"):
                rows[-1]["target"] = asdict(assessments[-1].figures)
        say_json(rows)
    else:
        for problem in problems:
            command = f" (onnxsmith {problem.fix})" if problem.fix else ""
            say([f"{problem.severity}: {problem.message}", f"  {problem.remedy}{command}"])
        say([f"{each.summary}, by {each.origin}." for each in assessments] + [tally(problems)])
    return int(any(problem.severity == "error" for problem in problems))
