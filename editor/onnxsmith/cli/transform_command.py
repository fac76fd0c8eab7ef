"""The subcommand that each transform gets."""

import argparse
from pathlib import Path
from typing import Any

from onnxsmith.analysis.findings import keeping_analyses
from onnxsmith.analysis.problems import Problem
from onnxsmith.cli import files, verifying
from onnxsmith.cli.terminal import say, warn
from onnxsmith.model import Edit, Model, ValueInfo
from onnxsmith.model.record import replace
from onnxsmith.model.scope import required_inputs
from onnxsmith.model.text import counted
from onnxsmith.transforms import Transform
from onnxsmith.transforms.importing import IMPORTS
from onnxsmith.transforms.options import Parameter, Role, When
from onnxsmith.transforms.rewriting.background import in_background
from onnxsmith.transforms.rewriting.refusal import new_errors
from onnxsmith.workers import worker

_MOST_LISTED = 5
_MANY_NODES = 20_000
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
        errors = None
        if preserved:
            # Some edits are allowed to break a model, since the next one may mend it.
            if not self.imports and (given.get("force") or not self.transform.check_errors):
                errors = in_background("Checking", lambda: _new_errors(model, outcome.model))
            elif len(model.graph.nodes) > _MANY_NODES:
                worker("analysis").stop_when_idle()  # its copy would add to the memory of the save
            files.write_model(arguments, outcome.model)
        say([*outcome.report.lines(None if arguments.verbose else _MOST_LISTED), *proof])
        if errors and (found := errors.result()):
            count = counted(len(found), "new error")
            warn([f"The written model has {count}. “onnxsmith check” lists all problems."])
            warn(problem.message for problem in found[:_MOST_LISTED])
        elif errors and model.graph.outputs and not outcome.model.graph.outputs:
            warn(["The written model has no outputs, so it cannot be run."])
        elif errors and self.transform.menu is None:
            _warn_of_one_sample(model, outcome.model)
        return 0 if preserved and not outcome.report.failed else 1


def _new_errors(before: Model, after: Model) -> list[Problem]:
    edit = Edit(before)
    edit.set_model(after)
    return new_errors(edit)


def _warn_of_one_sample(before: Model, after: Model) -> None:
    """Shapes that fit for some batch size are no error, but a hand edit seldom means that."""
    single = _with_batch_of_one(after)
    if single is not after and (found := _new_errors(_with_batch_of_one(before), single)):
        warn([f"With a batch of 1, the written model has {counted(len(found), 'new error')}."])
        warn(problem.message for problem in found[:_MOST_LISTED])


def _with_batch_of_one(model: Model) -> Model:
    """The batch is the first input's first axis, in all inputs that name that dimension."""
    edit, inputs = Edit(model), required_inputs(model)
    first = inputs and inputs[0].type and inputs[0].type.shape
    if not first or isinstance(first[0], int):
        return model

    def fixed(info: ValueInfo) -> ValueInfo:
        if info.type and (shape := info.type.shape) and shape[0] == first[0]:
            return replace(info, type=info.type.with_shape((1, *shape[1:])))
        return info

    edit.main.update(inputs=model.graph.inputs.mapped(fixed))
    return edit.model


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
