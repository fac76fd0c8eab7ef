"""Writing a history to a file, with the models that its steps hold in a folder beside it."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onnxsmith.errors import Error, os_errors
from onnxsmith.formats import Weights, save_model
from onnxsmith.formats.atomic import atomic_file, check_target
from onnxsmith.formats.onnx.encode import encode
from onnxsmith.model import Model, Tensor
from onnxsmith.model.rewrite import map_tensors
from onnxsmith.model.storage import blocks
from onnxsmith.transforms import Report, Step, find_transform
from onnxsmith.transforms.recipes.apply import Replay
from onnxsmith.transforms.recipes.recipe import Instruction, recipe_text
from onnxsmith.transforms.recipes.script import script_text

History = Iterable[tuple[Step, Report]]


def export_recipe(history: History, path: Path) -> list[Path]:
    """Returns the files that were written beside it."""
    return _export(history, path.absolute(), recipe_text)


def export_script(history: History, path: Path) -> list[Path]:
    return _export(history, path.absolute(), script_text)


def _export(
    history: History, path: Path, text: Callable[[Sequence[Instruction]], str]
) -> list[Path]:
    with os_errors(f"write {path}"):
        check_target(path)
    writer, instructions = _ArgumentWriter(path), []
    for step, report in history:
        replayed = report.instructions if isinstance(report, Replay) else None
        for each in [Instruction(step, report.summary)] if replayed is None else replayed:
            instructions.append(Instruction(writer.stored(each.step), each.note))
    with atomic_file(path) as file:
        # A stray byte in a name becomes an escape that both JSON and Python read back.
        file.write(text(instructions).encode("utf-8", "backslashreplace"))
    return writer.written


class _ArgumentWriter:
    """Turns arguments into plain data and paths."""

    def __init__(self, target: Path) -> None:
        self._home = target.parent
        self._folder = target.with_name(f"{target.stem}.files")
        self.written: list[Path] = []

    def stored(self, step: Step) -> Step:
        transform = find_transform(step.name)
        defaults = {parameter.name: parameter.default for parameter in transform.parameters}
        arguments = {}
        for name, value in transform.checked(step.arguments).items():
            try:
                plain = self._plain(value)
            except TypeError as error:
                raise Error(
                    f"The option “{name}” of {step.name} cannot be written: {error}."
                ) from None
            if plain or type(plain) is not type(defaults[name]) or plain != defaults[name]:
                arguments[name] = plain
        return Step(step.name, arguments)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Model):
            value = self._saved(value)
        if isinstance(value, Path):
            path = value.absolute()
            return path.relative_to(self._home) if path.is_relative_to(self._home) else path
        if isinstance(value, np.generic | np.ndarray):
            return self._plain(value.tolist())
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        if isinstance(value, dict):
            return {str(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, int) and not isinstance(value, bool):
            return int(value)  # it may be an enum’s member
        if value is None or isinstance(value, bool | float | str):
            return value
        raise TypeError(f"it is a {type(value).__name__}")

    def _saved(self, model: Model) -> Path:
        """Named by its content, so that exporting again never changes what an older file reads."""
        model, digest = map_tensors(model, Tensor.inlined), hashlib.sha256()
        for piece in encode(model):
            for block in blocks(piece):
                digest.update(block)
        path = self._folder / f"{digest.hexdigest()[:12]}.onnx"
        if path not in self.written:
            with os_errors(f"write {path}"):
                self._folder.mkdir(exist_ok=True)
            save_model(model, path, Weights.KEEP)
            self.written.append(path)
        return path
