"""The transforms that other packages add, and one for each importer that they add."""

import inspect
import pkgutil
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Concatenate, ParamSpec

from onnxsmith import extensions
from onnxsmith.errors import Error
from onnxsmith.formats import Importer, OpenOptions
from onnxsmith.formats.opening import added_importers
from onnxsmith.model import Edit, change_between
from onnxsmith.operators.operands import rearranged_version
from onnxsmith.transforms import registry
from onnxsmith.transforms.importing import IMPORTS, adopt
from onnxsmith.transforms.options import Option, parameters_of
from onnxsmith.transforms.registry import Transform
from onnxsmith.transforms.report import Report
from onnxsmith.transforms.rewriting import NotApplicable, Rewriter
from onnxsmith.transforms.rewriting.buffered_edit import BufferedEdit

P = ParamSpec("P")
MENU = "Transform/Plug-ins"
_COMMON_OPTIONS = {"help", "verbose", "verify", "weights"}  # every subcommand has these flags


def transform(
    title: str, *, menu: str = MENU, preserves_outputs: bool = False, check_errors: bool = True
) -> Callable[[Callable[Concatenate[Edit, P], Report]], Transform[P]]:
    """Register a function of an `Edit` and keyword arguments. Its docstring is its help.

    `preserves_outputs` offers the user to verify that. With `check_errors`, a result that has
    errors which the model did not have is refused.
    """

    def register(function: Callable[Concatenate[Edit, P], Report]) -> Transform[P]:
        name = function.__name__.replace("_", "-")
        _check(function, menu)

        @wraps(function)
        def guarded(edit: Edit, /, *args: P.args, **kwargs: P.kwargs) -> Report:
            with extensions.blaming(name):
                buffered = BufferedEdit(edit)
                report = function(buffered, *args, **kwargs)
                if not isinstance(report, Report):
                    raise TypeError("a transform returns a Report")
                buffered.flush()
            edit.changes_bytes |= buffered.changes_bytes
            if edit.model.opsets == edit.original.opsets:
                _lower_new_nodes(edit)
            return report

        registry.import_built_in()  # so that these keep their names, whoever is imported first
        return registry.transform(
            title, menu=menu, preserves_outputs=preserves_outputs, check_errors=check_errors
        )(guarded)

    return register


def _lower_new_nodes(edit: Edit) -> None:
    """A plug-in may write `Clip(x, low, high)` even where the opset has attributes for those."""
    for graph_id, change in change_between(edit.original, edit.model).graphs.items():
        if graph_id not in edit:
            continue
        rw = Rewriter(edit[graph_id])
        for changed in (*change.added, *(new for _, new in change.updated)):
            node, version = rw.scope.node(changed.id), rearranged_version(changed.op_type, rw.opset)
            if (
                node
                and version
                and node.in_default_domain
                and any(node.inputs[len(version.inputs) :])
            ):
                with suppress(NotApplicable):  # the check for new errors names the node
                    rw.replace(node, rw.lowered(node))
        rw.commit(constants_only=True)


def _check(function: Callable[..., Report], menu: str) -> None:
    """What would otherwise break later, in the window or the command line."""
    name = function.__name__
    commands = pkgutil.iter_modules([str(Path(__file__).parents[1] / "cli" / "commands")])
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise Error(f"The name “{name}” must be of lower-case letters, digits and underscores.")
    if name in ("load", "save", *(each.name for each in commands)) or find_spec(
        f"onnxsmith.{name}"
    ):
        raise Error(f"onnxsmith already uses the name “{name}”.")
    if menu.partition("/")[0] != "Transform":
        raise Error(f"The menu of {name} must be “Transform”, or one inside it.")
    declared = list(inspect.signature(function).parameters.values())[1:]
    if any(each.kind not in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD) for each in declared):
        raise Error(f"The options of {name} must each have a name.")
    if taken := sorted(_COMMON_OPTIONS & {each.name for each in parameters_of(function)}):
        raise Error(f"{name} cannot have an option “{taken[0]}”: every subcommand has that flag.")


def load_plugins() -> None:
    extensions.load_group(extensions.TRANSFORMS, lambda name, loaded: None)  # importing registers
    for name, importer in added_importers().items():
        try:
            _add_import(name, importer)
        except Error as error:
            extensions.report_failure(name, error)


def _add_import(name: str, importer: Importer) -> None:
    def import_model(
        edit: Edit, *, file: Annotated[Path, Option("File", f"A {importer.name} model.")]
    ) -> Report:
        return adopt(edit, importer.read(file.absolute(), OpenOptions()))

    import_model.__name__ = "import_" + re.sub(r"[^a-z0-9]+", "_", name.lower())
    import_model.__doc__ = f"Replace the model by one converted from {importer.name}."
    IMPORTS.add(
        transform(f"Import {importer.name}…", menu="Transform", check_errors=False)(
            import_model
        ).name
    )
