"""The lists of the schema form: their columns, and each row as text and as a schema file's data.

Text that does not parse is passed on as it is, so that the file reader names the fault.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxsmith.schemas.fields import KINDS

Data = dict[str, Any]
Texts = Mapping[str, str]

_COUNTS: dict[str, Data] = {
    "one": {},
    "optional": {"optional": True},
    "one or more": {"variadic": True},
    "any number": {"variadic": True, "min_count": 0},
}
_RULES = {
    "unknown": "",
    "like input": "shape_like",
    "broadcast of": "broadcast",
    "sizes": "shape",
    "values of": "shape_from",
}
_OPERAND_HINTS = {
    "like input": "the first input",
    "broadcast of": "input, input",
    "sizes": "X[:-1], units * 2",
    "values of": "an input’s name",
}
UNNAMED = "?"  # stands for an input's name that was left blank


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    stretch: int = 2
    hint: str = ""
    choices: tuple[str, ...] = ()
    # The hint for each choice of the column before it. With any other, the field is disabled.
    hints: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Listing:
    noun: str
    columns: tuple[Column, ...]
    to_texts: Callable[[Data], Texts]
    to_data: Callable[[Texts, Data], Data]  # also gets the data that the row was filled from


def _filled(texts: Texts, *keys: str) -> Data:
    return {key: texts[key] for key in keys if texts[key]}


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _count(data: Data) -> str:
    if data.get("variadic"):
        return "one or more" if data.get("min_count", 1) else "any number"
    return "optional" if data.get("optional") else "one"


def _input_texts(data: Data) -> Texts:
    return {**data, "count": _count(data)}


def _input_data(texts: Texts, before: Data) -> Data:
    is_same = texts["count"] == _count(before)
    kept = {key: before[key] for key in ("min_count", "homogeneous") if is_same and key in before}
    return _filled(texts, "name", "type", "doc") | _COUNTS[texts["count"]] | kept


def _output_texts(data: Data) -> Texts:
    rule = next((title for title, key in _RULES.items() if key in data), "unknown")
    given = data.get(_RULES[rule], "")
    if isinstance(given, list):
        given = ", ".join("?" if item is None else str(item) for item in given)
    return {**_input_texts(data), "rule": rule, "operands": given}


def _output_data(texts: Texts, before: Data) -> Data:
    data = _input_data(texts, before) | _filled(texts, "dtype_from")
    key, given = _RULES[texts["rule"]], texts["operands"]
    if key in ("shape", "broadcast"):
        is_bracketed = given.startswith("[") and given.endswith("]")
        items = _split(given[1:-1] if is_bracketed else given)
        data[key] = [
            int(x) if key == "shape" and x.isdecimal() and len(x) < 19 else x for x in items
        ]
    elif key:
        data[key] = given or UNNAMED
    return data


def _attribute_texts(data: Data) -> Texts:
    default = data.get("default")
    text = "" if default is None else json.dumps(default, ensure_ascii=False)
    return {**data, "need": "required" if data.get("required") else "optional", "default": text}


def _attribute_data(texts: Texts, before: Data) -> Data:
    data = _filled(texts, "name", "type", "doc") | {"required": texts["need"] == "required"}
    if text := texts["default"]:
        is_bare_list = texts["type"].endswith("s") and not text.startswith("[")
        is_bare_text = texts["type"] == "string" and not text.startswith('"')
        try:
            data["default"] = (
                text if is_bare_text else json.loads(f"[{text}]" if is_bare_list else text)
            )
        except (ValueError, RecursionError):
            data["default"] = text
    return data


_NAME = Column("name", "Name")
_DOC = Column("doc", "Description", 3)
_SLOT = (
    _NAME,
    Column("type", "Type", 2, "T or int64"),
    Column("count", "Count", 3, choices=tuple(_COUNTS)),
)
LISTINGS = {
    "inputs": Listing(
        "input", (*_SLOT, Column("doc", "Description", 11)), _input_texts, _input_data
    ),
    "outputs": Listing(
        "output",
        (
            *_SLOT,
            Column("rule", "Shape", 3, choices=tuple(_RULES)),
            Column("operands", "Given by", 3, hints=_OPERAND_HINTS),
            Column("dtype_from", "Dtype from", 2, "attribute"),
            _DOC,
        ),
        _output_texts,
        _output_data,
    ),
    "attributes": Listing(
        "attribute",
        (
            _NAME,
            Column("type", "Type", choices=tuple(KINDS)),
            Column("need", "Use", 3, choices=("optional", "required")),
            Column("default", "Default"),
            Column("doc", "Description", 9),
        ),
        _attribute_texts,
        _attribute_data,
    ),
    "type_constraints": Listing(
        "type variable",
        (_NAME, Column("types", "Stands for", 16, "float32, float16, seq(tensor(int64))")),
        lambda data: {"name": data.get("name", ""), "types": ", ".join(data.get("types", ()))},
        lambda texts, _: {"name": texts["name"], "types": _split(texts["types"])},
    ),
}
