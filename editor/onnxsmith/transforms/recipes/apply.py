"""The apply transform."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from onnxsmith.errors import Error
from onnxsmith.model import Edit
from onnxsmith.model.text import counted
from onnxsmith.progress import advance
from onnxsmith.transforms import Option, Report, find_transform, transform
from onnxsmith.transforms.recipes.recipe import FILES, Instruction, read_recipe


@dataclass
class Replay(Report):
    """Holds the steps themselves, so that an exported history does not depend on the old file."""

    instructions: list[Instruction] = field(default_factory=list)


@transform("Apply Recipe…", menu="Transform", check_errors=False)
def apply(
    edit: Edit,
    *,
    recipe: Annotated[Path, Option("Recipe", "An exported history.", files=FILES)],
) -> Report:
    """Replay the steps of a recipe, as one step.

    If one of them no longer fits the model, it is named, and nothing changes.
    """
    instructions = read_recipe(recipe)
    report = Replay(f"Applied {recipe.name}: {counted(len(instructions), 'step')}")
    for number, each in enumerate(instructions, 1):
        advance(f"Step {number} of {len(instructions)}", number - 1, len(instructions))
        try:
            outcome = find_transform(each.step.name).run(edit.model, each.step.arguments)
        except Error as error:
            what = ": ".join(filter(None, [each.step.name, each.note[:200]]))
            raise Error(
                f"Step {number} of {len(instructions)} ({what}) does not fit this model, "
                f"so nothing was changed.\n{error}"
            ) from error
        files = (value for value in each.step.arguments.values() if isinstance(value, Path))
        outside = (file for file in files if not _is_beside(file, recipe))
        report.notes += [f"Step {number} read {file}." for file in outside]
        report.notes += [f"Step {number}: {note}" for note in outcome.report.notes]
        if outcome.model is edit.model:
            report.kept.append((f"step {number}, {each.step.name}", "it changed nothing"))
        else:
            report.changed.append(f"{number}. {outcome.report.summary}")
        report.instructions.append(Instruction(outcome.step, outcome.report.summary))
        report.imported_from = outcome.report.imported_from or report.imported_from
        edit.set_model(outcome.model)
    return report


def _is_beside(file: Path, recipe: Path) -> bool:
    return file.resolve().is_relative_to(recipe.absolute().parent.resolve())
