"""The recipe file: versioned JSON that holds steps."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error, describe_os_error
from onnxsmith.formats.content import head_text, read_head
from onnxsmith.formats.json_files import read_json, unique_keys
from onnxsmith.model.text import encode_text, quoted
from onnxsmith.transforms import Step, find_transform

FORMAT = "onnxsmith-recipe"
VERSION = 1
SUFFIX = ".recipe.json"
FILES = "Recipes (*.json)"
_MOST_BYTES = 64 << 20
_MOST_VALUES = 5_000_000
_FLOAT = "$float"  # JSON has no infinity and no NaN
_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT}"')


@dataclass(frozen=True)
class Instruction:
    step: Step
    note: str = ""  # what the step did when it was recorded


def is_recipe(path: Path) -> bool:
    try:
        text = head_text(read_head(path))
    except (OSError, Error):
        return False
    return path.name.endswith(SUFFIX) or (text.lstrip()[:1] == "{" and bool(_MARK.search(text)))


def recipe_text(instructions: Sequence[Instruction]) -> str:
    """Files are given as `Path`s, relative to the recipe’s folder or absolute."""
    steps = [
        {"transform": each.step.name, "options": _encoded(each.step.arguments), "note": each.note}
        for each in instructions
    ]
    document = {"format": FORMAT, "version": VERSION, "steps": steps}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _encoded(value: Any) -> Any:
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, float) and not math.isfinite(value):
        return {_FLOAT: repr(value)}
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    return {k: _encoded(item) for k, item in value.items()} if isinstance(value, dict) else value


def read_recipe(path: Path) -> list[Instruction]:
    """Every step is checked against its transform, so that a typo shows before any work."""
    try:
        steps = _steps(read_json(path, _MOST_BYTES, _MOST_VALUES, _decoded))
        return [_instruction(n, step, path.absolute().parent) for n, step in enumerate(steps, 1)]
    except OSError as error:
        raise Error(f"Cannot read the recipe {path}: {describe_os_error(error)}.") from error
    except RecursionError:
        raise Error(f"Cannot read the recipe {path}. It is nested too deeply.") from None
    except Error as error:
        raise Error(f"Cannot read the recipe {path}. {error}") from error


def _decoded(pairs: list[tuple[str, Any]]) -> Any:
    fields = unique_keys(pairs)
    if fields.keys() == {_FLOAT} and fields[_FLOAT] in ("inf", "-inf", "nan"):
        return float(fields[_FLOAT])
    return fields


def _steps(document: Any) -> list[Any]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Error(f'It is not a recipe: it lacks "format": "{FORMAT}".')
    version, steps = document.get("version"), document.get("steps")
    if type(version) is not int or version < 1:
        raise Error('Its "version" must be an integer, such as 1.')
    if version > VERSION:
        raise Error(f"It is of version {version}, which needs a newer onnxsmith.")
    if not isinstance(steps, list):
        raise Error('Its "steps" must be a list.')
    return steps


def _instruction(number: int, step: Any, folder: Path) -> Instruction:
    if not isinstance(step, dict) or not isinstance(name := step.get("transform"), str):
        raise Error(f'Step {number} must be an object that names its "transform".')
    if unknown := sorted(step.keys() - {"transform", "options", "note"}):
        raise Error(f'Step {number} has the key {quoted(unknown[0])}. Options go under "options".')
    options = step.get("options", {})
    try:
        if not isinstance(options, dict):
            raise Error('Its "options" must be an object.')
        transform = find_transform(name)
        if transform.name == "apply":
            raise Error("A recipe cannot apply another. Copy that one’s steps into it.")
        encode_text(json.dumps(options, ensure_ascii=False))  # JSON can hold a lone surrogate
        arguments = {
            key: _resolved_path(item, folder) for key, item in transform.checked(options).items()
        }
    except Error as error:
        raise Error(f"Step {number} ({name}): {error}") from error
    return Instruction(Step(transform.name, arguments), str(step.get("note") or ""))


def _resolved_path(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_resolved_path(item, folder) for item in value]
    if isinstance(value, Path) and "\0" in str(value):
        raise Error(f"{quoted(str(value))} is not the name of a file.")
    return folder / value if isinstance(value, Path) else value
