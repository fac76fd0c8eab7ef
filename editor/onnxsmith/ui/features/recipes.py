"""Exporting the history, replaying a dropped recipe, and telling of plug-ins that failed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from onnxsmith import extensions
from onnxsmith.errors import Error
from onnxsmith.model.text import counted
from onnxsmith.ui.actions import Action, when
from onnxsmith.ui.dialogs import prompts
from onnxsmith.ui.window import Window

if TYPE_CHECKING:
    from onnxsmith.transforms import Report, Step

    Exporter = Callable[[list[tuple[Step, Report]], Path], list[Path]]

_has_steps = when(lambda document: document.model is not document.original)


def install(window: Window) -> None:
    window.commands.add(
        Action(
            "history.export_recipe",
            "Export History as Recipe…",
            _export_recipe,
            "File",
            420,
            enabled=_has_steps,
            help="Write the steps so far as a file that replays them on another model.",
        ),
        Action(
            "history.export_script",
            "Export History as Python Script…",
            _export_script,
            "File",
            430,
            enabled=_has_steps,
        ),
    )
    window.drop_handlers.append(partial(_take_drop, window))
    window.commands.add_later(partial(_tell_of_failed_plugins, window))


def _export_recipe(window: Window) -> None:
    from onnxsmith.transforms.recipes.exporting import export_recipe
    from onnxsmith.transforms.recipes.recipe import FILES, SUFFIX

    _export(window, export_recipe, "Export Recipe", SUFFIX, FILES)


def _export_script(window: Window) -> None:
    from onnxsmith.transforms.recipes.exporting import export_script

    _export(window, export_script, "Export Script", "_edits.py", "Python scripts (*.py)")


def _export(window: Window, write: Exporter, title: str, ending: str, filters: str) -> None:
    document = window.document
    done = [(each.step, each.report) for each in document.applied_steps]
    model = document.file or Path(document.title)
    path = prompts.ask_save_path(window, title, model.with_name(model.stem + ending), filters)
    if path is None:
        return

    def tell(beside: list[Path]) -> None:
        text = f"Wrote {counted(len(done), 'step')} to {path}."
        if beside:
            text += (
                f"\nKeep the folder {beside[0].parent.name} with it: it holds what was brought in."
            )
        window.report(text)

    window.jobs.start(title, partial(write, done, path), tell)


def _take_drop(window: Window, path: Path) -> bool:
    from onnxsmith.transforms.recipes.recipe import is_recipe

    if not is_recipe(path):
        return False
    from onnxsmith.transforms.recipes.apply import apply

    if window.current is None:
        raise Error(f"{path.name} is a recipe. Open a model first, then drop the recipe on it.")
    window.document.apply(apply, recipe=path)
    return True


def _tell_of_failed_plugins(window: Window) -> None:
    from onnxsmith.transforms import all_transforms

    all_transforms()
    if extensions.failures:
        window.say("\n".join(extensions.failures), "warning")
