"""One declaration gives a transform its menu item, dialog, subcommand, function and undo step."""

from __future__ import annotations

import inspect
import logging
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec

from onnxsmith.analysis.deviation import FLOAT32, Tolerance
from onnxsmith.errors import Error, public_errors
from onnxsmith.model import Edit, Model
from onnxsmith.transforms.options import Parameter, parameters_of, plain
from onnxsmith.transforms.report import Report

P = ParamSpec("P")
log = logging.getLogger("onnxsmith")
_REPAIR_MENU = "Transform/Repair"
_registered: dict[str, Transform[...]] = {}


@dataclass(frozen=True)
class Step:
    """A transform and its arguments, as plain data that can be stored and replayed."""

    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    model: Model  # the very model that was given, if nothing changed
    report: Report
    step: Step


class Transform(Generic[P]):
    """Called with a model, it returns the changed model and logs its report."""

    def __init__(
        self,
        function: Callable[Concatenate[Edit, P], Report],
        title: str,
        *,
        menu: str | None,
        quick: bool,
        preserves_outputs: bool | Tolerance,
        check_errors: bool,
    ) -> None:
        update_wrapper(self, function)
        self.function = function  # for use inside another transform, on its `Edit`
        self.name: str = function.__name__.replace("_", "-")
        self.title = title
        self.menu = menu
        self.quick = quick
        self.check_errors = check_errors and menu not in (None, _REPAIR_MENU)
        self.preserves_outputs = bool(preserves_outputs)
        self.tolerance = FLOAT32 if isinstance(preserves_outputs, bool) else preserves_outputs

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return parameters_of(self.function)

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def __signature__(self) -> inspect.Signature:
        _, *options = inspect.signature(self.function).parameters.values()
        model = inspect.Parameter("model", inspect.Parameter.POSITIONAL_ONLY, annotation=Model)
        return inspect.Signature([model, *options], return_annotation=Model)

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        known = {parameter.name: parameter for parameter in self.parameters}
        for name in arguments.keys() - known.keys():
            options = f"Its options are: {', '.join(known)}." if known else "It has none."
            raise Error(f"{self.name} has no option “{name}”. {options}")
        for parameter in self.parameters:
            if parameter.required and parameter.name not in arguments:
                raise Error(f"{self.name} needs the option “{parameter.name}”.")
        return {name: known[name].checked(arguments[name]) for name in known if name in arguments}

    def run(
        self, model: Model, arguments: Mapping[str, Any], *, update_types: bool = True
    ) -> Outcome:
        """All of it happens, or an `Error` is raised and nothing does.

        Without `update_types`, a hand edit leaves declared types alone, and so needs no worker.
        """
        # Not at the top, where it would add a twentieth to the window's start.
        from onnxsmith.analysis.findings import keeping_analyses, start_worker

        checked = self.checked(arguments)
        is_checked = self.check_errors and not checked.get("force")
        if is_checked:
            start_worker()
        with keeping_analyses():
            return self._run(model, checked, is_checked, update_types)

    def _run(
        self, model: Model, checked: dict[str, Any], is_checked: bool, update_types: bool
    ) -> Outcome:
        edit = Edit(model)
        checked = {
            p.name: p.resolved(checked[p.name], edit) for p in self.parameters if p.name in checked
        }
        function: Callable[..., Report] = self.function
        # The step keeps module paths and wildcards, so that a recipe fits other models too.
        options = (p for p in self.parameters if p.name in checked)
        report = function(edit, **{p.name: p.expanded(checked[p.name], edit) for p in options})
        if self.menu is None and update_types:  # a hand edit
            from onnxsmith.transforms.rewriting.declarations import update_declarations

            report.notes += update_declarations(edit)
        if is_checked:
            from onnxsmith.transforms.rewriting.refusal import refuse_new_errors

            refuse_new_errors(edit, f"{self.title.rstrip('…')} would give the model new errors:")
        return Outcome(edit.finish(), report, Step(self.name, plain(checked)))

    def __call__(self, model: Model, /, *args: P.args, **kwargs: P.kwargs) -> Model:
        if args:
            raise TypeError(f"the options of {self.function.__name__}() are given by keyword")
        with public_errors():
            outcome = self.run(as_model(model), kwargs)
        log.info("%s", "\n".join(outcome.report.lines()))
        return outcome.model

    def __repr__(self) -> str:
        return f"<transform {self.name}>"


def as_model(model: object) -> Model:
    """The API's check on a model argument."""
    if not isinstance(model, Model):
        raise Error(f"Expected a model from onnxsmith.load, not a {type(model).__name__}.")
    return model


def transform(
    title: str,
    *,
    menu: str | None = None,
    quick: bool = False,
    preserves_outputs: bool | Tolerance = False,
    check_errors: bool = True,
) -> Callable[[Callable[Concatenate[Edit, P], Report]], Transform[P]]:
    """Register a function of an `Edit` and keyword arguments. Its docstring is its help.

    `menu` is a path such as "Transform/Shapes"; without one, the window calls it from a gesture
    or a panel. `quick` promises a few milliseconds at any size, so it needs no thread.
    `preserves_outputs` offers to verify that; a transform that rounds says how closely.

    A result with errors that the model did not have is refused, unless `check_errors` is off or
    the option `force` is set. Hand edits, which have no menu, may pass through a broken state.
    Repairs are not checked either, since fixing one error can uncover the next.
    """

    def register(function: Callable[Concatenate[Edit, P], Report]) -> Transform[P]:
        made = Transform(
            function,
            title,
            menu=menu,
            quick=quick,
            preserves_outputs=preserves_outputs,
            check_errors=check_errors,
        )
        taken = _registered.get(made.name)
        if taken is not None and taken.function.__module__ != function.__module__:
            raise Error(f"{taken.function.__module__} already has a transform “{made.name}”.")
        _registered[made.name] = made
        return made

    return register


@cache
def import_built_in() -> None:
    package = import_module("onnxsmith.transforms")
    for module in pkgutil.walk_packages(package.__path__, "onnxsmith.transforms."):
        import_module(module.name)


@cache
def _import_all() -> None:
    import_built_in()
    import_module("onnxsmith.transforms.plugins").load_plugins()


def all_transforms() -> list[Transform[...]]:
    _import_all()
    return sorted(_registered.values(), key=lambda each: each.name)


def transform_named(name: str) -> Transform[...] | None:
    if name not in _registered and name.replace("-", "").isalnum():
        # Most have a module of their name, which spares importing all the others.
        folder, module = Path(__file__).parent, name.replace("-", "_")
        for path in folder.glob(f"*/{module}.py"):
            import_module(f"onnxsmith.transforms.{path.parent.name}.{path.stem}")
    if name not in _registered:
        _import_all()
    return _registered.get(name)


def find_transform(name: str) -> Transform[...]:
    name = name.replace("_", "-")
    if (found := transform_named(name)) is None:
        raise Error(f"There is no transform “{name}”.")
    return found
