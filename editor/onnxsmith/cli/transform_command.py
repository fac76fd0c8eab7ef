"""The subcommand that each transform gets."""

import argparse
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from onnxsmith.analysis.findings import keeping_analyses
from onnxsmith.cli import files, verifying
from onnxsmith.cli.breakage import Breakage, find_breakage
from onnxsmith.cli.terminal import say, warn
from onnxsmith.errors import Error
from onnxsmith.model import Model
from onnxsmith.transforms import Transform
from onnxsmith.transforms.importing import IMPORTS
from onnxsmith.transforms.options import Parameter, Role, When
from onnxsmith.transforms.rewriting.background import in_background
from onnxsmith.transforms.rewriting.refusal import refusal
from onnxsmith.workers import worker

_MOST_LISTED = 5
_MANY_NODES = 20_000
_STRICT_HELP = "fail, and write nothing, if the model would have new errors"
_NODES_HELP = "Give nodes by name, by an output, by module path, or by a quoted wildcard (*, ?)."


class TransformCommand:
    def __init__(self, transform: Transform[...]) -> None:
        self.transform = transform
        self.imports = transform.name in IMPORTS

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        if self.imports:
            parser.add_argument(
                "model", type=Path, nargs="?", metavar="FILE", help="what to import, as --file"
            )
        else:
            files.add_model_argument(parser)
        for parameter in self.transform.parameters:
            parser.add_argument(
                "--" + parameter.name.replace("_", "-"),
                dest=f"option_{parameter.name}",
                default=argparse.SUPPRESS,
                required=parameter.required and not self.imports,
                help=_help(parameter).replace("%", "%%"),
                **_settings(parameter),
            )
        parser.add_argument("-v", "--verbose", action="store_true", help="print the whole report")
        # A plug-in's transform may have an option of that name.
        if not self.imports and all(each.name != "strict" for each in self.transform.parameters):
            parser.add_argument(
                "--strict", dest="is_strict", action="store_true", help=_STRICT_HELP
            )
        if self.transform.preserves_outputs:
            verifying.add_verifying_arguments(parser, self.transform)
        files.add_writing_arguments(parser)
        files.add_reading_arguments(parser)

    @keeping_analyses()
    def run(self, arguments: argparse.Namespace) -> int:
        own = {parameter.name for parameter in self.transform.parameters}
        given = {
            name.removeprefix("option_"): value
            for name, value in vars(arguments).items()
            if name.startswith("option_") and name.removeprefix("option_") in own
        }
        if self.imports and arguments.model:
            given.setdefault("file", arguments.model)  # beside --file, it is a model to discard
        self.transform.checked(given)  # before a slow load
        model = Model() if self.imports else files.read_model(arguments).model
        outcome = self.transform.run(model, given)
        preserved, proof = True, list[str]()
        if self.transform.preserves_outputs and verifying.is_asked(arguments, self.transform):
            preserved, proof = verifying.verify_outputs(arguments, self.transform, model, outcome)
        check = self._write(arguments, given, model, outcome.model) if preserved else None
        say([*outcome.report.lines(None if arguments.verbose else _MOST_LISTED), *proof])
        if check and (breakage := check.result()):
            _warn_of(breakage)
        return 0 if preserved and not outcome.report.failed else 1

    def _write(
        self, arguments: argparse.Namespace, given: dict[str, Any], before: Model, after: Model
    ) -> Future[Breakage | None] | None:
        """Returns the check of a transform that may break a model, since the next may mend it."""
        check = None
        if not self.imports and (given.get("force") or not self.transform.check_errors):
            is_single_edit = self.transform.menu is None
            find = partial(find_breakage, before, after, is_single_edit=is_single_edit)
            check = in_background("Checking", find)
            if getattr(arguments, "is_strict", False) and (breakage := check.result()):
                raise _refuse(breakage)
        elif len(before.graph.nodes) > _MANY_NODES:
            worker("analysis").stop_when_idle()  # its copy would add to the memory of the save
        files.write_model(arguments, after)
        return check


def _refuse(breakage: Breakage) -> Error:
    reasons = [problem.message for problem in breakage.errors]
    return refusal(
        breakage.headline("model would have"), reasons, "Nothing was written (--strict)."
    )


def _warn_of(breakage: Breakage) -> None:
    is_listed = breakage.errors and not breakage.at_batch_of_one
    advice = " “onnxsmith check” lists all problems." if is_listed else ""
    warn([breakage.headline("written model has") + advice])
    warn(problem.message for problem in breakage.errors[:_MOST_LISTED])


def _settings(parameter: Parameter) -> dict[str, Any]:
    if parameter.kind is bool and parameter.container is None:
        return {"action": argparse.BooleanOptionalAction}
    metavar = "N" if parameter.kind in (int, float) else parameter.name.upper()
    if parameter.choices:
        metavar = "{" + ",".join(map(str, parameter.choices)) + "}"
    if parameter.container is None:
        return {"metavar": metavar}
    metavar = "NAME=VALUE" if parameter.container is dict else metavar
    return {"metavar": metavar, "nargs": "+", "action": "extend"}


def _condition_text(when: When) -> str:
    name = when.option.replace("_", "-")
    if when.values in ((True,), (False,)) and isinstance(when.values[0], bool):
        return f"--{name}" if when.values[0] else f"--no-{name}"
    given = [str(value) for value in when.values if value not in (None, "")]
    return f"--{name} {' or '.join(given)}" if given else f"no --{name}"


def _help(parameter: Parameter) -> str:
    option = parameter.option
    parts = [option.help or f"{option.label}."]
    for choice in (option.choice(each[0]) for each in option.choices):
        parts.append(f"{choice.value}: {choice.help or choice.title + '.'}")
    if option.role in (Role.SELECTION, Role.NODES):
        parts.append(_NODES_HELP)
    if option.conditions:
        parts.append(f"Only with {' and '.join(map(_condition_text, option.conditions))}.")
    if not parameter.required and parameter.default not in (None, "", (), {}):
        parts.append(f"(default: {parameter.default})")
    return " ".join(parts)
