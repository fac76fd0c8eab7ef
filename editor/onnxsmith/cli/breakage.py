"""What an unchecked transform, such as a single edit, has broken."""

from typing import NamedTuple

from onnxsmith.analysis.problems import Problem
from onnxsmith.model import Edit, Model
from onnxsmith.model.text import counted
from onnxsmith.transforms.rewriting.refusal import new_errors


class Breakage(NamedTuple):
    what: str  # follows "the model has"
    errors: list[Problem]
    at_batch_of_one: bool = False

    def headline(self, model_has: str) -> str:
        if self.at_batch_of_one:
            return f"With a batch of 1, the {model_has} {self.what}."
        return f"The {model_has} {self.what}."


def find_breakage(before: Model, after: Model, *, is_single_edit: bool) -> Breakage | None:
    if found := _new_errors(before, after):
        return Breakage(counted(len(found), "new error"), found)
    if before.graph.outputs and not after.graph.outputs:
        return Breakage("no outputs, so it cannot be run", [])
    return _for_one_sample(before, after) if is_single_edit else None


def _for_one_sample(before: Model, after: Model) -> Breakage | None:
    """Shapes that fit for some batch size are no error, but a single edit seldom means that."""
    from onnxsmith.transforms.shaping.single_sample import with_batch_of_one

    single = with_batch_of_one(after)
    if single is not after and (found := _new_errors(with_batch_of_one(before), single)):
        return Breakage(counted(len(found), "new error"), found, at_batch_of_one=True)
    return None


def _new_errors(before: Model, after: Model) -> list[Problem]:
    edit = Edit(before)
    edit.set_model(after)
    return new_errors(edit)
