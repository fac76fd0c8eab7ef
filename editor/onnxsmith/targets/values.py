"""The values in a target file: lists of words, dtypes, slots, and sets of allowed values."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model import dtype_name, parse_dtype
from onnxsmith.model.text import shown, suggestion
from onnxsmith.operators import Version, versions_of
from onnxsmith.schemas.mappings import Fields, described, is_name
from onnxsmith.targets.nodes import GENERAL_SLOTS, NUMBERED_SLOT

CONTAINERS = ("sequence", "map", "optional")
_NUMBER = r"(-?\d{1,20}(?:\.\d{1,20})?)?"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}")


def alternatives(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    return " or ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]])) or "nothing"


def value_text(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value[:8]))}{', …' * (len(value) > 8)}]"
    if isinstance(value, str):
        return f"“{shown(value[:60])}”"
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Allowed:
    """A set of values. A list is in it if it is listed whole, or if each of its elements is."""

    values: tuple[Any, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()  # inclusive
    is_negated: bool = False

    def __contains__(self, value: object) -> bool:
        if isinstance(value, tuple) and not any(isinstance(each, tuple) for each in self.values):
            return all(each in self for each in value)
        is_listed = any(_equal(value, each) for each in self.values) or (
            isinstance(value, int | float) and any(a <= value <= b for a, b in self.ranges)
        )
        return is_listed != self.is_negated

    def __str__(self) -> str:
        texts = [*map(value_text, self.values), *(_range_text(*each) for each in self.ranges)]
        return "other than " * self.is_negated + alternatives(texts)


def _equal(a: object, b: object) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if isinstance(a, float) and isinstance(b, int | float):  # models hold float32
        return abs(b) < 1e300 and math.isclose(a, b, rel_tol=1e-6)
    return a == b


def _range_text(low: float, high: float) -> str:
    if math.isinf(low):
        return f"at most {value_text(high)}"
    if math.isinf(high):
        return f"at least {value_text(low)}"
    return value_text(low) if low == high else f"{value_text(low)} to {value_text(high)}"


@dataclass(frozen=True)
class Field:
    """One value of a target file, with its place there and what is needed to read it."""

    data: Any
    path: str
    dtype_sets: Mapping[str, tuple[str, ...]]
    operators: tuple[str, ...] = ()  # those that the enclosing entry is about

    def error(self, text: str) -> Error:
        return Fields({}, "", self.path, ()).error("", text)

    def fields(self, allowed: Iterable[str]) -> Fields:
        return Fields(self.data, "", self.path, allowed)

    def at(self, key: Any) -> Field:
        step = f"[{key}]" if isinstance(self.data, list) else f".{str(key)[:50]}"
        return replace(self, data=self.data[key], path=(self.path + step).lstrip("."))

    def get(self, key: str, default: Any) -> Field:
        return replace(self, data={key: default} | self.data).at(key)

    def items(self) -> Iterator[tuple[str, Field]]:
        if not isinstance(self.data, dict):
            raise self.error(f"it must be an object, not {described(self.data)}")
        return ((str(key), self.at(key)) for key in self.data)

    def elements(self) -> Iterator[Field]:
        if not isinstance(self.data, list):
            raise self.error(f"it must be a list, not {described(self.data)}")
        return map(self.at, range(len(self.data)))

    def words(self, choices: Iterable[str] = ()) -> tuple[str, ...]:
        """From a list, or from text with spaces or commas between them."""
        items = self.data if isinstance(self.data, list) else [self.data]
        for item in items:
            if not isinstance(item, str):
                raise self.error(f"it must list names, not {described(item)}")
        words = tuple(" ".join(items).replace(",", " ").split())
        choices = tuple(choices)
        for word in words:
            if not is_name(word) or (choices and word not in choices):
                hint = f". Use: {', '.join(choices)}" if choices else ""
                raise self.error(f"{described(word)} is not a valid name{hint}")
        return words

    def operator_names(self) -> tuple[str, ...]:
        names = (name.removeprefix("ai.onnx.") for name in self.words())
        return tuple("ai.onnx." * name.startswith(_ONNX_DOMAINS) + name for name in names)

    def dtypes(self) -> tuple[str, ...]:
        """As `dtype_name` writes them."""
        names: list[str] = []
        for word in self.words():
            if word in self.dtype_sets or word in CONTAINERS:
                names += self.dtype_sets.get(word, (word,))
                continue
            try:
                names.append(dtype_name(parse_dtype(word)))
            except Error as error:
                raise self.error(str(error).removesuffix(".")) from None
        return tuple(dict.fromkeys(names))

    def allowed(self, *, numeric: bool = False) -> Allowed:
        if isinstance(self.data, dict):
            self.fields(["not"])
            inner = self.get("not", None).allowed(numeric=numeric)
            return replace(inner, is_negated=not inner.is_negated)
        values, ranges = [], []
        for item in self.data if isinstance(self.data, list) else [self.data]:
            parts = item if isinstance(item, list) else [item]
            if isinstance(item, str) and item != ".." and (match := _RANGE.fullmatch(item)):
                low, high = _bound(match[1], -math.inf), _bound(match[2], math.inf)
                if low > high:
                    raise self.error(f"the range {described(item)} is empty")
                ranges.append((low, high))
            elif all(isinstance(x, int | float if numeric else int | float | str) for x in parts):
                values.append(tuple(item) if isinstance(item, list) else item)
            else:
                what = "a number" if numeric else "a number, text"
                raise self.error(f"{described(item)} is not {what} or a range such as 1..4")
        return Allowed(tuple(values), tuple(ranges))

    def slots(self) -> tuple[str, ...]:
        return tuple(map(self.slot, self.words()))

    def by_slot(self) -> Iterator[tuple[str, Field]]:
        """A key may name several slots."""
        for key, field in self.items():
            for slot in replace(field, data=key).slots():
                yield slot, field

    def slot(self, word: str) -> str:
        if word not in GENERAL_SLOTS and not NUMBERED_SLOT.fullmatch(word):
            slots = [slot for each in self._versions() for slot in each.inputs + each.outputs]
            names = [name for slot in slots for name in (slot.name, slot.type)]
            self._check_known(word, names, "input, output or type parameter")
        return word

    def attribute(self, word: str) -> str:
        self._check_known(word, [a for v in self._versions() for a in v.attributes], "attribute")
        return word

    def _versions(self) -> list[Version]:
        """Empty if any operator has no known schema, since then any name may be right."""
        each = [versions_of(*name.rpartition(".")[::-2]) for name in self.operators]
        return [version for versions in each for version in versions] if all(each) else []

    def _check_known(self, word: str, names: list[str], what: str) -> None:
        if word not in names and self._versions():
            hint = suggestion(word, names) or f"Use: {', '.join(dict.fromkeys(names)) or 'none'}"
            owner = self.operators[0] if len(self.operators) == 1 else "these operators"
            raise self.error(f"{described(word)} is no {what} of {owner}. {hint}")


_ONNX_DOMAINS = ("ml.", "preview.", "training.")  # which keep the prefix "ai.onnx."


def _bound(text: str | None, default: float) -> float:
    return default if not text else float(text) if "." in text else int(text)
