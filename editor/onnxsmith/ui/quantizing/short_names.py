"""Shortens node names that are module paths, so that a narrow column still tells them apart."""

import re
from collections.abc import Callable, Iterable

_NUMBERED = re.compile(r"(.*?)[._]?(\d*)", re.DOTALL)
_LONGEST_STEM = 40


def distinct_parts(names: Iterable[str]) -> dict[str, list[str]]:
    """Of each path, the parts at which it branches off from another."""
    paths = {name: tuple(name.split("/")) for name in names}
    children: dict[tuple[str, ...], set[str]] = {}
    for path in paths.values():
        for depth, part in enumerate(path):
            children.setdefault(path[:depth], set()).add(part)
    return {
        name: [part for depth, part in enumerate(path) if part and len(children[path[:depth]]) > 1]
        or [name]
        for name, path in paths.items()
    }


def abbreviated(parts: list[str], fits: Callable[[str], bool]) -> str:
    """The longest words are cut first. Their numbers stay, since those differ most."""
    text = "/".join(parts)
    for length in range(_LONGEST_STEM, 1, -1):
        if len(parts) == 1 or fits(text):
            break
        text = "/".join(_cut(part, length) for part in parts)
    return text


def _cut(part: str, length: int) -> str:
    match = _NUMBERED.fullmatch(part)
    assert match
    stem, number = match.groups()
    return f"{stem[:length]}…{number}" if len(stem) > length + 1 else part
