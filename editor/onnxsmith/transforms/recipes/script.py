"""Steps as a Python script. A model’s text enters it only through `repr` and one-line comments."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from onnxsmith.transforms.recipes.recipe import Instruction

_WIDTH = 100
_HEAD = '''\
"""Replays edits that were made in onnxsmith. Usage: python THIS_FILE MODEL OUT"""

import sys
{path_import}
import onnxsmith
{here}

def edit(model):
'''
_TAIL = """\
    return model


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        onnxsmith.save(edit(onnxsmith.load(sys.argv[1])), sys.argv[2])
    except onnxsmith.Error as error:
        sys.exit(str(error))
"""


def script_text(instructions: Sequence[Instruction]) -> str:
    """Files are given as `Path`s, relative to the script’s folder or absolute."""
    body = "".join(f"    {line}\n" for each in instructions for line in _lines(each))
    has_files = "HERE / " in body
    head = _HEAD.format(
        path_import="from pathlib import Path\n" * has_files,
        here="\nHERE = Path(__file__).parent\n" * has_files,
    )
    return head + body + _TAIL


def _lines(instruction: Instruction) -> Iterator[str]:
    if note := "".join(c if c.isprintable() else " " for c in instruction.note).strip():
        yield f"# {note}"
    call = f"model = onnxsmith.{instruction.step.name.replace('-', '_')}("
    given = instruction.step.arguments.items()
    arguments = ["model", *(f"{name}={_literal(value)}" for name, value in given)]
    if len(line := f"{call}{', '.join(arguments)})") <= _WIDTH - 4:
        yield line
    else:
        yield from (call, *(f"    {argument}," for argument in arguments), ")")


def _literal(value: Any) -> str:
    if isinstance(value, Path):
        return (
            _literal(str(value)) if value.is_absolute() else f"HERE / {_literal(value.as_posix())}"
        )
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)
