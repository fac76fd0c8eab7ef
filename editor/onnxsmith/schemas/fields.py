"""The schema file format: from plain data to schemas, checking every field, and back."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Kind, Size
from onnxsmith.model.attribute import ITEM_KINDS
from onnxsmith.model.text import shown
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Rule, Schema, Slot, is_standard
from onnxsmith.schemas.shape_rules import check_formula
from onnxsmith.schemas.type_names import normal_name

T = TypeVar("T")

VERSION = 1
NEWEST_OPSET = 2**31 - 1
KINDS = {kind.name.lower(): kind for kind in Kind if kind}
RULE_FIELDS = tuple(each.name for each in fields(Rule))

_SCHEMA = ("name", "domain", "since_version", "doc", "inputs", "outputs", "attributes")
_SCHEMA_FIELDS = (*_SCHEMA, "type_constraints", "body")
_SLOT_FIELDS = ("name", "type", "doc", "optional", "variadic", "min_count", "homogeneous")
_ATTRIBUTE_FIELDS = ("name", "type", "doc", "required", "default")
_DEFAULT_TYPES: dict[Kind, tuple[type, ...]] = {
    Kind.FLOAT: (int, float),
    Kind.INT: (int,),
    Kind.STRING: (str,),
}
_NOUNS = {
    str: "text",
    int: "an integer",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_NAME = re.compile(r"[^\s\x00-\x1f\x7f]{1,200}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_SLOTS = 1000


class _Fields:
    """One mapping of the file, which knows how to say where it is."""

    def __init__(self, data: object, owner: str, path: str, allowed: Iterable[str]) -> None:
        self.owner, self.path = owner, path
        if not isinstance(data, dict):
            raise self.error("", f"it must be {_NOUNS[dict]}, not {_described(data)}")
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
            raise self.error(key, f"it must be {_NOUNS[kind]}, not {_described(value)}")
        if isinstance(value, str) and _SURROGATE.search(value):
            raise self.error(key, "it is not valid Unicode")
        if isinstance(value, list) and len(value) > _MOST_SLOTS and key != "schemas":
            raise self.error(key, f"it has more than {_MOST_SLOTS:,} items")
        return value

    def name(self, key: str = "name") -> str:
        name = self.get(key, str)
        if not is_name(name):
            raise self.error(key, f"it must be a short name without spaces, not {_described(name)}")
        return name

    def number(self, key: str, default: int, low: int, high: int) -> int:
        number = self.get(key, int, default)
        if not low <= number <= high:
            raise self.error(key, f"it must be from {low} to {high:,}, not {_described(number)}")
        return number

    def items(self, key: str, allowed: Iterable[str]) -> list[_Fields]:
        listed = self.get(key, list, [])
        found = [_Fields(x, self.owner, f"{key}[{i}]", allowed) for i, x in enumerate(listed)]
        seen = set()
        for each in found:
            if (name := each.name()) in seen:
                raise each.error("name", f"“{name}” is a duplicate")
            seen.add(name)
        return found


_ALIASES = {"description": "doc", "version": "since_version", "op_type": "name"}


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not _SURROGATE.search(text)


def _described(value: object) -> str:
    if isinstance(value, list | dict):
        return _NOUNS[type(value)]
    if isinstance(value, int) and abs(value) > 1 << 128:
        return "a number of that size"
    return (
        f"“{value[:60]}”"
        if isinstance(value, str)
        else str(value)[:60].lower().replace("none", "empty")
    )


def schemas_from(document: object) -> list[Schema]:
    if not isinstance(document, dict) or "schemas" not in document:
        raise Error('It is not a schema file, which looks like {"version": 1, "schemas": […]}.')
    top = _Fields(
        {key: document.get(key) for key in ("version", "schemas")}, "", "", ("version", "schemas")
    )
    version = top.get("version", int)
    if version != VERSION:
        newer = " The file needs a newer onnxsmith" if version > VERSION else " Write 1"
        raise top.error("version", f"{_described(version)} is not known.{newer}")
    _Fields(document, "", "", ("version", "schemas", "$schema", "doc"))
    found: dict[tuple[str, str, int], Schema] = {}
    for number, data in enumerate(top.get("schemas", list), 1):
        name = data.get("name") if isinstance(data, dict) else None
        owner = f"schema “{name[:200]}”" if name and isinstance(name, str) else f"schema {number}"
        given = _Fields(data, owner, "", _SCHEMA_FIELDS)
        schema = _schema(given)
        if found.setdefault(schema.key, schema) is not schema:
            raise given.error("since_version", f"version {schema.since_version} is defined twice")
    return list(found.values())


def _schema(given: _Fields) -> Schema:
    name, domain = given.name(), given.get("domain", str)
    if is_standard(domain):
        which = (
            f"“{domain}” is a standard domain" if domain else "the empty one is a standard domain"
        )
        raise given.error("domain", f"{which}. Use one of your own, such as com.example")
    constraints = _constraints(given)
    attributes = tuple(map(_attribute, given.items("attributes", _ATTRIBUTE_FIELDS)))
    inputs = _slots(given.items("inputs", _SLOT_FIELDS), constraints)
    outputs = given.items("outputs", _SLOT_FIELDS + RULE_FIELDS)
    if not outputs:
        raise given.error("outputs", "an operator needs at least one output")
    return Schema(
        name,
        given.name("domain"),
        given.number("since_version", 1, 1, NEWEST_OPSET),
        inputs,
        _slots(outputs, constraints, [_rule(each, inputs, attributes) for each in outputs]),
        attributes,
        constraints,
        given.get("doc", str, ""),
        origin=Origin.REGISTERED,
        body=given.get("body", str, ""),
    )


def _constraints(given: _Fields) -> dict[str, tuple[str, ...]]:
    constraints = {}
    for variable, types in given.get("type_constraints", dict, {}).items():
        field = f"type_constraints.{str(variable)[:50]}"
        if not isinstance(variable, str) or not variable.isidentifier():
            raise given.error(field, "a type variable must be a plain name, such as T")
        if not isinstance(types, list) or not types:
            raise given.error(field, 'it must list at least one type, as in ["tensor(float)"]')
        names = []
        for text in types:
            name = normal_name(text) if isinstance(text, str) else None
            if name is None:
                raise given.error(field, f"{_described(text)} is not a type such as tensor(float)")
            names.append(name)
        constraints[variable] = tuple(dict.fromkeys(names))
    return constraints


def _slots(
    listed: list[_Fields], constraints: dict[str, tuple[str, ...]], rules: list[Rule] | None = None
) -> tuple[Slot, ...]:
    slots = []
    for index, given in enumerate(listed):
        text = given.get("type", str)
        kind = text if text in constraints else normal_name(text)
        if kind is None:
            raise given.error(
                "type",
                f"{_described(text)} is not in type_constraints, nor a type like tensor(float)",
            )
        optional, variadic = given.get("optional", bool, False), given.get("variadic", bool, False)
        if variadic and given is not listed[-1]:
            raise given.error("variadic", "only the last one can be variadic")
        for key in ("min_count", "homogeneous"):
            if key in given.data and not variadic:
                raise given.error(key, "it applies only where variadic is true")
        slots.append(
            Slot(
                given.name(),
                kind,
                Arity.VARIADIC if variadic else Arity.OPTIONAL if optional else Arity.SINGLE,
                given.get("doc", str, ""),
                given.number("min_count", 0 if optional else 1, 0, _MOST_SLOTS) if variadic else 1,
                given.get("homogeneous", bool, True),
                rules[index] if rules else Rule(),
            )
        )
    return tuple(slots)


def _rule(given: _Fields, inputs: tuple[Slot, ...], attributes: tuple[AttributeSpec, ...]) -> Rule:
    names = [slot.name for slot in inputs]
    integers = [each.name for each in attributes if each.kind == Kind.INT]
    lists = names + [each.name for each in attributes if each.kind == Kind.INTS]

    def among(key: str, name: object, known: list[str], what: str) -> str:
        if not isinstance(name, str) or name not in known:
            choices = f"Use one of: {', '.join(known[:20])}" if known else "The operator has none"
            raise given.error(key, f"{_described(name)} is not {what}. {choices}")
        return name

    def optional(key: str, known: list[str], what: str) -> str:
        name = given.get(key, str, "")
        return name and among(key, name, known, what)

    def size(item: object) -> Size:
        if isinstance(item, str) and item != "?":
            try:
                check_formula(item, lists, integers)
            except Error as error:
                raise given.error("shape", str(error)) from error
            return item
        if item not in (None, "?") and not (type(item) is int and 0 <= item < 2**63):
            raise given.error("shape", f"{_described(item)} is not a dimension, a formula or null")
        return item if isinstance(item, int) else None

    used = [key for key in RULE_FIELDS[:4] if given.data.get(key) is not None]
    if used[1:]:
        raise given.error(used[1], f"“{used[0]}” gives the shape already")
    return Rule(
        optional("shape_like", names, "an input"),
        tuple(among("broadcast", x, names, "an input") for x in given.get("broadcast", list, [])),
        tuple(map(size, given.get("shape", list))) if used == ["shape"] else None,
        optional("shape_from", names, "an input"),
        optional("dtype_from", integers, "an int attribute"),
    )


def _attribute(given: _Fields) -> AttributeSpec:
    name, text = given.name(), given.get("type", str)
    kind = KINDS.get(text.lower())
    if kind is None:
        raise given.error("type", f"{_described(text)} is not one of: {', '.join(KINDS)}")
    required, value = given.get("required", bool, False), given.data.get("default")
    if required and value is not None:
        raise given.error("default", "a required attribute cannot have a default")
    default = None if value is None else _default(given, name, kind, value)
    return AttributeSpec(name, kind, required, default, given.get("doc", str, ""))


def _default(given: _Fields, name: str, kind: Kind, value: Any) -> Attribute:
    item_kind = ITEM_KINDS.get(kind, kind)
    if item_kind not in _DEFAULT_TYPES:
        raise given.error("default", "only numbers, text and lists of them can have a default")
    items = value if isinstance(value, list) else [value]
    if item_kind == Kind.FLOAT:  # JSON has no spelling for these
        items = [float(item) if item in ("inf", "-inf", "nan") else item for item in items]
    fits = all(type(item) in _DEFAULT_TYPES[item_kind] for item in items)
    fits = fits and not any(_SURROGATE.search(item) for item in items if isinstance(item, str))
    if not fits or isinstance(value, list) != (kind in ITEM_KINDS):
        raise given.error("default", f"{_described(value)} is not of type {kind.name.lower()}")
    try:
        return Attribute.of(name, items if kind in ITEM_KINDS else items[0], kind)
    except (Error, OverflowError) as error:
        raise given.error("default", "the number is too large") from error


def document_of(schemas: Iterable[Schema]) -> dict[str, Any]:
    return {"version": VERSION, "schemas": [schema_data(schema) for schema in schemas]}


def schema_data(schema: Schema) -> dict[str, Any]:
    """Fields that have their default value are left out."""
    return _filled(
        name=schema.name,
        domain=schema.domain,
        since_version=schema.since_version,
        doc=schema.doc,
        inputs=list(map(_slot_data, schema.inputs)),
        outputs=list(map(_slot_data, schema.outputs)),
        attributes=list(map(_attribute_data, schema.attributes)),
        type_constraints={name: list(types) for name, types in schema.type_constraints.items()},
        body=schema.body,
    )


def _filled(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _slot_data(slot: Slot) -> dict[str, Any]:
    rule = slot.rule
    data = _filled(
        name=slot.name,
        type=slot.type,
        optional=slot.arity == Arity.OPTIONAL,
        variadic=slot.arity == Arity.VARIADIC,
        shape_like=rule.shape_like,
        broadcast=list(rule.broadcast),
        shape_from=rule.shape_from,
        dtype_from=rule.dtype_from,
    )
    if slot.min_count != 1:
        data["min_count"] = slot.min_count
    if not slot.homogeneous:
        data["homogeneous"] = False
    if rule.shape is not None:
        data["shape"] = list(rule.shape)
    return data | _filled(doc=slot.doc)


def _attribute_data(spec: AttributeSpec) -> dict[str, Any]:
    data = _filled(name=spec.name, type=spec.kind.name.lower(), required=spec.required)
    if spec.default is not None:
        data["default"] = plain_value(spec.default.value)
    return data | _filled(doc=spec.doc)


def plain_value(value: Any) -> Any:
    """An attribute's value as a file holds it, with the shortest digits that give each float."""
    if isinstance(value, tuple):
        return list(map(plain_value, value))
    if isinstance(value, float):
        return float(str(np.float32(value))) if math.isfinite(value) else str(value)
    return value
