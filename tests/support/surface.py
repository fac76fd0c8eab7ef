"""The public names. `python -m tests.support.surface` adds new ones to their record."""

import argparse
import inspect
import pkgutil
from importlib import import_module

import onnxsmith
from onnxsmith import plugin
from onnxsmith.cli import commands
from onnxsmith.cli.transform_command import TransformCommand
from onnxsmith.transforms import Transform
from tests.support.models import DATA

RECORD = DATA / "public-surface.txt"


def _flags(name, add_arguments):
    parser = argparse.ArgumentParser(add_help=False)
    add_arguments(parser)
    return [f"onnxsmith {name} {flag}" for flag in parser._option_string_actions]


def public_surface():
    lines = [f"onnxsmith.plugin.{name}" for name in plugin.__all__]
    for name in onnxsmith.__all__:
        item = getattr(onnxsmith, name)
        lines.append(f"onnxsmith.{name}")
        if isinstance(item, Transform):
            lines += _flags(item.name, TransformCommand(item).add_arguments)
        if isinstance(item, Transform) or inspect.isfunction(item):
            lines += [f"onnxsmith.{name}({each})" for each in inspect.signature(item).parameters]
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}")
        lines += _flags(module.name.replace("_", "-"), command.add_arguments)
    return set(lines)


def recorded():
    return set(RECORD.read_text().splitlines()) if RECORD.exists() else set()


if __name__ == "__main__":
    RECORD.write_bytes(
        "".join(f"{line}\n" for line in sorted(recorded() | public_surface())).encode()
    )
