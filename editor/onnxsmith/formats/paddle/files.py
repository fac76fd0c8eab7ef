"""Recognizes Paddle's files, and pairs a program with its parameter file."""

import re
from pathlib import Path

from onnxsmith.errors import Error
from onnxsmith.formats.content import head_text, read_head

PARAMETERS_SUFFIX = ".pdiparams"
_OLD_SUFFIX = ".pdmodel"
_PROGRAM = re.compile(
    r'\s*\{\s*"(base_code"\s*:\s*\{|program"\s*:\s*\{\s*"regions")|\s*\{.*"magic"\s*:\s*"pir"',
    re.DOTALL,
)
# The first block of the older protobuf: its index is 0 and its parent's is -1.
_OLD_PROGRAM = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10\xff{9}\x01")
CONVERSION_SCRIPT = """\
import pathlib, sys, paddle
path = pathlib.Path(sys.argv[1])
paddle.enable_static()
with paddle.pir_utils.OldIrGuard():
    old = paddle.static.deserialize_program(path.read_bytes())
program = paddle.pir.translate_to_pir(old.desc)
paddle.base.core.serialize_pir_program(program, str(path.with_suffix(".json")))
"""
_FIRST_RECORD = re.compile(rb"\x00{16}[\x02-\xff]\x00{3}\x08")


def _is_program(head: bytes) -> bool:
    return bool(_PROGRAM.match(head_text(head)))


def _is_old_program(path: Path, head: bytes) -> bool:
    return bool(_OLD_PROGRAM.match(head)) or (
        path.suffix.lower() == _OLD_SUFFIX and not _is_program(head)
    )


def _is_parameters(path: Path, head: bytes) -> bool:
    return bool(_FIRST_RECORD.match(head)) or path.suffix.lower() == PARAMETERS_SUFFIX


def recognizes(path: Path, head: bytes) -> bool:
    return _is_program(head) or _is_old_program(path, head) or _is_parameters(path, head)


def _siblings(folder: Path, suffix: str) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.suffix.lower() == suffix and path.is_file()
    )


def _programs_in(folder: Path) -> list[Path]:
    return [path for path in _siblings(folder, ".json") if _is_program(read_head(path))]


def is_main(path: Path) -> bool:
    """Without a program the other files stand in, so that opening the folder says what is amiss."""
    head = read_head(path)
    if _is_program(head):
        return True
    if _programs_in(path.parent):
        return False
    if _is_old_program(path, head):
        return True
    return path.suffix.lower() == PARAMETERS_SUFFIX and not _siblings(path.parent, _OLD_SUFFIX)


def locate(path: Path) -> tuple[Path, Path]:
    """The program and the parameter file (which may not exist), given either or their folder."""
    if path.is_dir():
        found = (
            _programs_in(path) or _siblings(path, _OLD_SUFFIX) or _siblings(path, PARAMETERS_SUFFIX)
        )
        if len(found) != 1:
            names = ", ".join(each.name for each in found)
            raise Error(
                f"{path} holds several Paddle models. Name one of them: {names}."
                if found
                else f"There is no Paddle model in {path}."
            )
        path = found[0]
    head = read_head(path)
    if _is_old_program(path, head):
        raise _old_format(path)
    if _is_parameters(path, head):
        return _program_for(path), path
    beside = path.with_suffix(PARAMETERS_SUFFIX)
    if not beside.exists() and len(others := _siblings(path.parent, PARAMETERS_SUFFIX)) == 1:
        is_paired = any(others[0].with_suffix(suffix).exists() for suffix in (".json", _OLD_SUFFIX))
        if not is_paired and len(_programs_in(path.parent)) == 1:
            return path, others[0]
    return path, beside


def _program_for(parameters: Path) -> Path:
    program, old = parameters.with_suffix(".json"), parameters.with_suffix(_OLD_SUFFIX)
    if program.is_file():
        return program
    if old.is_file():
        raise _old_format(old)
    others = _programs_in(parameters.parent)
    if len(others) == 1 and not others[0].with_suffix(PARAMETERS_SUFFIX).exists():
        return others[0]
    raise Error(
        f"{parameters.name} holds only a Paddle model’s weights. Its graph, {program.name}, is "
        "not beside it."
    )


def _old_format(path: Path) -> Error:
    if path.with_suffix(".json").is_file() and path.suffix.lower() != ".json":
        return Error(
            f"{path.name} is in Paddle’s older format. Open {path.stem}.json, which is beside it."
        )
    return Error(
        f"{path.name} is in Paddle’s older format (.pdmodel). Convert it to JSON with Paddle 3 "
        "(pip install paddlepaddle): save this script as convert.py, and run "
        f"python convert.py {path.name}\n\n{CONVERSION_SCRIPT}\n"
        f"Then open {path.stem}.json. It uses the same .pdiparams file."
    )
