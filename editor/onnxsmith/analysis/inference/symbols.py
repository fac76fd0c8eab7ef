"""Symbolic dimensions as inference holds them: expressions over identifiers.

- `batch` is the model's own name.
- `_s6120` is a name of the model's that is not an identifier, in hexadecimal.
- `_u12_0` is a size that nothing names. It is equal to itself, and shown as unknown.
- `_d0` is such a size in a remembered answer, before it is given to a node.
"""

import re
from collections.abc import Iterable, Mapping

from onnxsmith.model import Size
from onnxsmith.model.text import decode_text, encode_text

Dim = int | str

LONGEST_KEPT = 120  # a longer expression costs sympy more time than it is worth
_LONGEST_SHOWN = 44

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_FUNCTIONS = {"floor", "ceiling", "ceil", "min", "max", "mod", "abs", "sign", "sqrt"}
_GENERATED = re.compile(r"unk__(\d+)")
_EXPORTER_MADE = re.compile(r".+_dim_\d+|unk__\d+|\?|-1|None")
_NAMELESS = re.compile(r"\b_u[0-9a-z]+_\d+\b")
_PLACEHOLDER = re.compile(r"\b_d(\d+)\b")
_ENCODED = re.compile(r"\b_s([0-9a-f]+)\b")
_CLAMPED = re.compile(r"Max\(0, (.*)\)")


def encoded(size: Size) -> Dim | None:
    """A stored size as inference holds it. Some exporters write -1 or "?" for an unknown one."""
    if not isinstance(size, str):
        return None if size is None or size < 0 else size
    if size in ("?", "-1", "None"):
        return None
    if generated := _GENERATED.fullmatch(size):
        return f"_u0_{generated[1]}"
    if _PLAIN.fullmatch(size) and size.lower() not in _FUNCTIONS:
        return size
    return "_s" + encode_text(size).hex()


def is_nameless(dim: Dim) -> bool:
    """Whether it is, or depends on, a size that nothing names."""
    return isinstance(dim, str) and bool(_NAMELESS.search(dim) or _PLACEHOLDER.search(dim))


def is_name(dim: Dim) -> bool:
    return isinstance(dim, str) and dim.isidentifier() and not is_nameless(dim)


def is_meaningful(name: str) -> bool:
    return not _EXPORTER_MADE.fullmatch(name)


def has_placeholder(dim: object) -> bool:
    return isinstance(dim, str) and bool(_PLACEHOLDER.search(dim))


def filled(dim: str, owner: int | str) -> str:
    return _PLACEHOLDER.sub(lambda match: f"_u{owner}_{match[1]}", dim)


def nameless_in(dims: Iterable[object]) -> set[str]:
    return {name for dim in dims if isinstance(dim, str) for name in _NAMELESS.findall(dim)}


def renamed(names: Mapping[str, str], dim: str) -> str:
    """With other names for its nameless sizes."""
    return _NAMELESS.sub(lambda match: names.get(match[0], match[0]), dim)


def emptied(dim: str, keep: set[str], numbers: dict[str, int]) -> str:
    """Turn the nameless sizes that are not in `keep` back into placeholders."""

    def placeholder(match: re.Match[str]) -> str:
        name = match[0]
        return name if name in keep else f"_d{numbers.setdefault(name, len(numbers))}"

    return _NAMELESS.sub(placeholder, dim)


def preference(dim: Dim) -> tuple[bool, bool, int]:
    """Sorts the most telling of several spellings of one size first."""
    return isinstance(dim, str), is_nameless(dim), 0 if is_name(dim) else len(str(dim))


def readable(dim: Dim, aliases: Mapping[str, str], *, formulas: bool) -> Size:
    """The size as it is shown. `aliases` holds the names that the model gives to nameless sizes."""
    if isinstance(dim, int):
        return dim
    dim = aliases.get(dim) or renamed(aliases, dim)
    if is_nameless(dim):
        return None
    if dim.isidentifier():
        return _ENCODED.sub(_decoded, dim)
    if not formulas:
        return None
    if (clamped := _CLAMPED.fullmatch(dim)) and _is_balanced(clamped[1]):
        dim = clamped[1]  # no size is negative
    dim = dim.replace("Min(", "min(").replace("Max(", "max(").replace("ceiling(", "ceil(")
    dim = _ENCODED.sub(lambda match: _operand(_decoded(match)), dim)
    return dim if len(dim) <= _LONGEST_SHOWN else None


def _decoded(match: re.Match[str]) -> str:
    return decode_text(bytes.fromhex(match[1]))


def _operand(name: str) -> str:
    return name if name.isidentifier() else f"({name})"


def _is_balanced(text: str) -> bool:
    """Whether it is one whole argument."""
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0 or (depth == 0 and character == ","):
            return False
    return True
