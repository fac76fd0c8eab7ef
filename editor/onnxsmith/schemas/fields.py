"""The schema file format: from plain data to schemas, checking every field, and back."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Kind, Size
from onnxsmith.model.attribute import ITEM_KINDS
from onnxsmith.schemas.mappings import MOST_LISTED, SURROGATE, Fields, described
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Rule, Schema, Slot, is_standard
from onnxsmith.schemas.shape_rules import check_formula
from onnxsmith.schemas.type_names import normal_name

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


def schemas_from(document: object) -> list[Schema]:
    if not isinstance(document, dict) or "schemas" not in document:
        raise Error('It is not a schema file, which looks like {"version": 1, "schemas": […]}.')
    top = Fields(
        {key: document.get(key) for key in ("version", "schemas")}, "", "", ("version", "schemas")
    )
    version = top.get("version", int)
    if version != VERSION:
        newer = " The file needs a newer onnxsmith" if version > VERSION else " Write 1"
        raise top.error("version", f"{described(version)} is not known.{newer}")
    Fields(document, "", "", ("version", "schemas", "$schema", "doc"))
    found: dict[tuple[str, str, int], Schema] = {}
    for number, data in enumerate(top.get("schemas", list), 1):
        name = data.get("name") if isinstance(data, dict) else None
        owner = f"schema “{name[:200]}”" if name and isinstance(name, str) else f"schema {number}"
        given = Fields(data, owner, "", _SCHEMA_FIELDS)
        schema = _schema(given)
        if found.setdefault(schema.key, schema) is not schema:
            raise given.error("since_version", f"version {schema.since_version} is defined twice")
    return list(found.values())


def _schema(given: Fields) -> Schema:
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


def _constraints(given: Fields) -> dict[str, tuple[str, ...]]:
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
                raise given.error(field, f"{described(text)} is not a type such as tensor(float)")
            names.append(name)
        constraints[variable] = tuple(dict.fromkeys(names))
    return constraints


def _slots(
    listed: list[Fields], constraints: dict[str, tuple[str, ...]], rules: list[Rule] | None = None
) -> tuple[Slot, ...]:
    slots = []
    for index, given in enumerate(listed):
        text = given.get("type", str)
        kind = text if text in constraints else normal_name(text)
        if kind is None:
            raise given.error(
                "type",
                f"{described(text)} is not in type_constraints, nor a type like tensor(float)",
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
                given.number("min_count", 0 if optional else 1, 0, MOST_LISTED) if variadic else 1,
                given.get("homogeneous", bool, True),
                rules[index] if rules else Rule(),
            )
        )
    return tuple(slots)


def _rule(given: Fields, inputs: tuple[Slot, ...], attributes: tuple[AttributeSpec, ...]) -> Rule:
    names = [slot.name for slot in inputs]
    integers = [each.name for each in attributes if each.kind == Kind.INT]
    lists = names + [each.name for each in attributes if each.kind == Kind.INTS]

    def among(key: str, name: object, known: list[str], what: str) -> str:
        if not isinstance(name, str) or name not in known:
            choices = f"Use one of: {', '.join(known[:20])}" if known else "The operator has none"
            raise given.error(key, f"{described(name)} is not {what}. {choices}")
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
            raise given.error("shape", f"{described(item)} is not a dimension, a formula or null")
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


def _attribute(given: Fields) -> AttributeSpec:
    name, text = given.name(), given.get("type", str)
    kind = KINDS.get(text.lower())
    if kind is None:
        raise given.error("type", f"{described(text)} is not one of: {', '.join(KINDS)}")
    required, value = given.get("required", bool, False), given.data.get("default")
    if required and value is not None:
        raise given.error("default", "a required attribute cannot have a default")
    default = None if value is None else _default(given, name, kind, value)
    return AttributeSpec(name, kind, required, default, given.get("doc", str, ""))


def _default(given: Fields, name: str, kind: Kind, value: Any) -> Attribute:
    item_kind = ITEM_KINDS.get(kind, kind)
    if item_kind not in _DEFAULT_TYPES:
        raise given.error("default", "only numbers, text and lists of them can have a default")
    items = value if isinstance(value, list) else [value]
    if item_kind == Kind.FLOAT:  # JSON has no spelling for these
        items = [float(item) if item in ("inf", "-inf", "nan") else item for item in items]
    fits = all(type(item) in _DEFAULT_TYPES[item_kind] for item in items)
    fits = fits and not any(SURROGATE.search(item) for item in items if isinstance(item, str))
    if not fits or isinstance(value, list) != (kind in ITEM_KINDS):
        raise given.error("default", f"{described(value)} is not of type {kind.name.lower()}")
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
