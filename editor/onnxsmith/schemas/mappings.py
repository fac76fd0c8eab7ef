"""Reads the mappings of a JSON or YAML document, with errors that name the field."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from onnxsmith.errors import Error
from onnxsmith.model.text import shown

T = TypeVar("T")

_NOUNS = {
    str: "text",
    int: "an integer",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_NAME = re.compile(r"[^\s\x00-\x1f\x7f]{1,200}")
SURROGATE = re.compile("[\ud800-\udfff]")
MOST_LISTED = 1000


class Fields:
    """One mapping of the file, which knows how to say where it is."""

    def __init__(self, data: object, owner: str, path: str, allowed: Iterable[str]) -> None:
        self.owner, self.path = owner, path
        if not isinstance(data, dict):
            raise self.error("", f"it must be {_NOUNS[dict]}, not {described(data)}")
        self.data: dict[Any, Any] = data
        allowed = list(allowed)
        for key in data:
            if key not in allowed:
                close = difflib.get_close_matches(_ALIASES.get(key, str(key)[:50]), allowed, 1)
                hint = f"Did you mean “{close[0]}”?" if close else f"Use: {', '.join(allowed)}"
                raise self.error(str(key)[:50], f"there is no such field. {hint}")

    def error(self, key: str, text: str) -> Error:
        field = ".".join(filter(None, (self.path, key)))
        place = ", ".join(filter(None, (self.owner, field and f"field “{field}”"))) or "the file"
        message = f"{place[0].upper()}{place[1:]}: {text}{'' if text[-1] == '?' else '.'}"
        return Error(shown(message).replace("\n", "\\n"))

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Without a default, the field is required."""
        value = self.data.get(key)
        if value is None:
            if default is None:
                raise self.error(key, "it is missing")
            return default
        if type(value) is not kind:
            raise self.error(key, f"it must be {_NOUNS[kind]}, not {described(value)}")
        if isinstance(value, str) and SURROGATE.search(value):
            raise self.error(key, "it is not valid Unicode")
        if isinstance(value, list) and len(value) > MOST_LISTED and key != "schemas":
            raise self.error(key, f"it has more than {MOST_LISTED:,} items")
        return value

    def name(self, key: str = "name") -> str:
        name = self.get(key, str)
        if not is_name(name):
            raise self.error(key, f"it must be a short name without spaces, not {described(name)}")
        return name

    def number(self, key: str, default: int, low: int, high: int) -> int:
        number = self.get(key, int, default)
        if not low <= number <= high:
            raise self.error(key, f"it must be from {low} to {high:,}, not {described(number)}")
        return number

    def items(self, key: str, allowed: Iterable[str]) -> list[Fields]:
        listed = self.get(key, list, [])
        found = [Fields(x, self.owner, f"{key}[{i}]", allowed) for i, x in enumerate(listed)]
        seen = set()
        for each in found:
            if (name := each.name()) in seen:
                raise each.error("name", f"“{name}” is a duplicate")
            seen.add(name)
        return found


_ALIASES = {"description": "doc", "version": "since_version", "op_type": "name"}


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not SURROGATE.search(text)


def described(value: object) -> str:
    if isinstance(value, list | dict):
        return _NOUNS[type(value)]
    if isinstance(value, int) and abs(value) > 1 << 128:
        return "a number of that size"
    return (
        f"“{value[:60]}”"
        if isinstance(value, str)
        else str(value)[:60].lower().replace("none", "empty")
    )
