"""Decides whether the arguments name a command, a transform, or files for the window."""

import argparse
import atexit
import gc
import pkgutil
import re
import shutil
import textwrap
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from onnxsmith.cli import commands
from onnxsmith.errors import Error
from onnxsmith.version import __version__

_YOUNG_OBJECTS = 100_000  # imports and models make many objects, and little garbage
_USAGE = """\
usage: onnxsmith [FILE ...]                      open the window
       onnxsmith FILE --screenshot OUT.png       save a picture of the window and exit
       onnxsmith COMMAND MODEL [options]
       onnxsmith TRANSFORM MODEL -o OUT [options]

MODEL is any file or folder that the window opens. Add --help to a command for its options.
Exit status: 0 success; 1 errors or differences found; 2 the command failed."""


class _CommandParser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            f"onnxsmith {command}",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new option could break a script that abbreviates an old one
        )
        # By itself argparse takes -1e-3, -inf and -1,0,1 for flags.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _command_modules() -> dict[str, str]:
    found = pkgutil.iter_modules(commands.__path__)
    return {each.name.replace("_", "-"): f"{commands.__name__}.{each.name}" for each in found}


def dispatch(words: list[str]) -> int:
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # or Python would search the model for garbage on its way out
    first = words[0] if words else ""
    if first in ("-h", "--help") or (words == ["help"] and not _exists(first)):
        print(_help())
        return 0
    if first == "--version":
        print(f"onnxsmith {__version__}")
        return 0
    modules = _command_modules()
    transforms_model = first not in modules and not first.startswith("import-") and "-o" in words
    if transforms_model or first == "check":
        from onnxsmith.workers import worker

        # It imports onnx while this process imports the command and loads the model.
        worker("analysis").start("onnxsmith.analysis.examination")
    if first in modules:
        command: ModuleType = import_module(modules[first])
        return _run(words, command.__doc__ or "", command.add_arguments, command.run)
    if re.fullmatch(r"\w[\w-]*", first) and (words[1:] or not _exists(first)):
        from onnxsmith.cli.transform_command import TransformCommand
        from onnxsmith.transforms.registry import all_transforms, transform_named

        if transform := transform_named(first):
            found = TransformCommand(transform)
            return _run(words, transform.help, found.add_arguments, found.run)
        if not _exists(first):
            import difflib

            known = [*modules, *(each.name for each in all_transforms())]
            close = difflib.get_close_matches(first, known, 1)
            hint = f"Did you mean “{close[0]}”?" if close else "See onnxsmith --help."
            raise Error(f"“{first}” is neither a command nor a file. {hint}")
    return _open_window(words)


def _exists(word: str) -> bool:
    return len(word) < 256 and Path(word).exists()


def _run(
    words: list[str],
    description: str,
    add_arguments: Callable[[argparse.ArgumentParser], None],
    run: Callable[[argparse.Namespace], int],
) -> int:
    gc.set_threshold(_YOUNG_OBJECTS * 20)  # a large model and its tables, all of which last
    parser = _CommandParser(words[0], description)
    add_arguments(parser)
    arguments = parser.parse_args(words[1:])
    from onnxsmith.cli.terminal import progress_on_terminal

    with progress_on_terminal():
        return run(arguments)


def _open_window(words: list[str]) -> int:
    parser = argparse.ArgumentParser("onnxsmith", usage=_USAGE[7:], allow_abbrev=False)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--screenshot", type=Path, metavar="OUT.png")
    parser.add_argument("--theme", choices=("system", "light", "dark"), help="for this run only")
    parser.add_argument("--new-window", action="store_true", help="even if an editor is running")
    arguments = parser.parse_intermixed_args(words)
    from onnxsmith.ui.launch import launch

    return launch(
        arguments.files, arguments.screenshot, arguments.theme, new_window=arguments.new_window
    )


def _transform_sections() -> dict[str, dict[str, str]]:
    """The help of each transform by name, grouped and ordered as in the window's menus."""
    from onnxsmith.transforms import Transform, all_transforms
    from onnxsmith.ui.menus import order_in

    def position(transform: Transform[...]) -> tuple[bool, bool, int, str, int]:
        menu = transform.menu or ""
        parent, _, submenu = menu.rpartition("/")
        own = order_in(menu, transform.title)
        return not menu, bool(parent), order_in(parent, submenu), menu, own

    sections: dict[str, dict[str, str]] = {}
    for each in sorted(all_transforms(), key=position):
        title = each.menu.replace("/", " > ") if each.menu else "Single edits"
        sections.setdefault(title, {})[each.name] = each.help
    return sections


def _help() -> str:
    summaries = {name: import_module(m).__doc__ or "" for name, m in _command_modules().items()}
    sections = {"Commands": summaries, **_transform_sections()}
    width = max(shutil.get_terminal_size().columns - 1, 60)
    lines = [_USAGE]
    for title, entries in sections.items():
        lines.append(f"\n{title}:")
        for name, text in entries.items():
            summary = text.partition("\n")[0]
            lines += textwrap.wrap(f"  {name:<23} {summary}", width, subsequent_indent=" " * 26)
    return "\n".join(lines)
