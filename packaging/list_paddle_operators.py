"""Writes the list of operators in docs/paddle.md from the importer's registry."""

import sys
from pathlib import Path

from onnxsmith.formats.paddle import operators  # noqa: F401
from onnxsmith.formats.paddle.call import COMPLEX_CONVERTERS, CONVERTERS

MANUAL = Path(__file__).parents[1] / "docs" / "paddle.md"
START = "<!-- Written by packaging/list_paddle_operators.py -->\n"
END = "<!-- End of the written list -->\n"


def listing():
    families = {}
    for kind, converter in sorted(CONVERTERS.items()):
        name = f"`{kind}`" + "ᶜ" * (kind in COMPLEX_CONVERTERS)
        families.setdefault(converter.__module__, []).append(name)
    lines = ["", f"{len(CONVERTERS)} operators:", "", "| Family | Operators |", "|---|---|"]
    for module, names in sorted(families.items()):
        summary = sys.modules[module].__doc__.splitlines()[0]
        family = summary.replace(":", ".").partition(".")[0]
        lines.append(f"| {family} | {' '.join(names)} |")
    return "\n".join([*lines, "", ""])


def updated(text):
    return text[: text.index(START)] + START + listing() + text[text.index(END) :]


if __name__ == "__main__":
    MANUAL.write_text(updated(MANUAL.read_text("utf-8")), "utf-8", newline="\n")
