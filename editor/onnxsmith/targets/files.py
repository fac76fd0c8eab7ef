"""The target file format, which docs/targets.md describes."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from onnxsmith.errors import Error
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.text import quoted, suggestion
from onnxsmith.operators.catalogue import operator_names, versions_of
from onnxsmith.resources import resource
from onnxsmith.schemas.documents import read_document
from onnxsmith.schemas.mappings import described
from onnxsmith.targets.conditions import all_of
from onnxsmith.targets.target import Entry, Limit, OnLoad, Quantization, Target
from onnxsmith.targets.values import Field

TargetLike = Target | str | os.PathLike[str]

VERSION = 1
_FIELDS = (
    *("version", "name", "title", "release", "source", "checked_against", "runtime", "device"),
    *("extends", "without", "fallback", "opsets", "on_load", "quantization", "dtype_sets"),
    *("operators", "limits"),
)
_DEEPEST = 8  # of targets that extend or fall back to each other


@cache
def builtin_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in resource("targets").glob("*.yaml")))


def builtin_titles() -> dict[str, str]:
    """By name. Parsing all the files would delay a menu."""
    paths = {name: resource("targets", f"{name}.yaml") for name in builtin_names()}
    texts = {name: path.read_text("utf-8") for name, path in paths.items()}
    return {name: text.split("\ntitle: ")[1].partition("\n")[0] for name, text in texts.items()}


def load_target(target: TargetLike) -> Target:
    """A built-in target by its name, or the one in a JSON or YAML file."""
    if isinstance(target, Target):
        return target
    if not isinstance(target, str | os.PathLike):
        raise Error(f"A target is a name or a path, not {type(target).__name__}.")
    return _find(os.fspath(target), Path(), ())


def _find(reference: str, folder: Path, loading: tuple[Path, ...]) -> Target:
    if reference.lower() in builtin_names():
        return _builtin(reference.lower())
    path = folder / reference
    if not path.suffix and not path.is_file():
        hint = suggestion(reference, builtin_names())
        raise Error(
            f"There is no target {quoted(reference)}. {hint}{' ' * bool(hint)}"
            f"Give a target file, or one of: {', '.join(builtin_names())}."
        )
    path = path.absolute()
    if path in loading or len(loading) > _DEEPEST:
        raise Error(f"{quoted(path.name)} refers back to itself, or through too many files.")
    return _read(path, str(path), (*loading, path))


@cache
def _builtin(name: str) -> Target:
    return _read(resource("targets", f"{name}.yaml"), name, ())


def _read(path: Path, reference: str, loading: tuple[Path, ...]) -> Target:
    try:
        return _target(read_document(path), path, reference, loading)
    except Error as error:
        raise Error(f"Cannot read the target file {quoted(path.name)}. {error}") from error


def _target(document: Any, path: Path, reference: str, loading: tuple[Path, ...]) -> Target:
    if not isinstance(document, dict) or "schemas" in document or "steps" in document:
        raise Error("It is not a target file, which has the fields version, name and operators.")
    top = Field(document, "", {})
    version = top.get("version", None)
    if type(version.data) is not int or version.data != VERSION:
        is_newer = type(version.data) is int and version.data > VERSION
        fault = f"{described(version.data)} is not known" if "version" in document else ""
        hint = "The file needs a newer onnxsmith" if is_newer else f"Write {VERSION}"
        raise version.error(f"{fault or 'it is missing'}. {hint}")
    given = top.fields(_FIELDS)

    def other(key: str) -> Target | None:
        name = given.get(key, str, "")
        try:
            return _find(name, path.parent, loading) if name not in ("", "none") else None
        except Error as error:
            raise given.error(key, str(error).removesuffix(".")) from error

    def label(key: str, default: str) -> str:
        return " ".join(given.get(key, str, "").split()) or default

    if isinstance(document.get("release"), int | float):
        raise given.error("release", 'put it in quotes, as in "1.10", so that it is read as text')
    name = given.name()
    base = other("extends") or Target(name, "", "", "", "")
    dtype_sets = dict(base.dtype_sets)
    top = replace(top, dtype_sets=dtype_sets)
    for key, each in top.get("dtype_sets", {}).items():
        dtype_sets[key] = each.dtypes()
    opsets = {
        plain_domain(domain): each.allowed(numeric=True)
        for domain, each in top.get("opsets", {}).items()
    }
    return Target(
        name,
        label("title", name),
        given.get("release", str),
        given.get("source", str),
        reference,
        given.get("checked_against", str, ""),
        given.get("runtime", str, ""),
        label("device", base.device),
        other("fallback") if "fallback" in document else base.fallback,
        {**base.opsets, **opsets},
        _on_load(top.get("on_load", {}), base.on_load),
        _quantization(top.at("quantization")) if "quantization" in document else base.quantization,
        _operators(top, base),
        (*base.limits, *map(_limit, top.get("limits", []).elements())),
        dtype_sets,
    )


def _operators(top: Field, base: Target) -> dict[str, tuple[Entry, ...]]:
    """An operator's entries replace those that it inherits."""
    own: dict[str, tuple[Entry, ...]] = {}
    keys = ("ops", "advice", "expands_to")
    for each in top.get("operators", []).elements():
        each = _about_operators(each, required=True)
        entry = Entry(all_of(each, keys), _advice(each), each.get(keys[2], []).operator_names())
        for name in each.operators:
            own[name] = (*own.get(name, ()), entry)
    without = top.get("without", [])
    dropped = without.operator_names()
    for name in dropped:
        if name not in base.operators:
            raise without.error(f"{described(name)} is not an operator of the extended target")
    operators = {k: v for k, v in base.operators.items() if k not in dropped} | own
    if not operators:
        raise top.get("operators", []).error("it must list at least one operator")
    return operators


def _about_operators(field: Field, *, required: bool) -> Field:
    """The entry, knowing its operators. Text alone is an entry without conditions."""
    if isinstance(field.data, str) and required:
        field = replace(field, data={"ops": field.data})
    field.items()  # it must be a mapping
    ops = field.get("ops", [])
    names = ops.operator_names()
    if not names and (required or "ops" in field.data):
        raise ops.error("it must name at least one operator")
    for name in ops.words():
        if "." not in name and not versions_of(name) and (hint := suggestion(name, _standard())):
            otherwise = f"If not, write its domain, as in ai.onnx.{name[:60]}"
            raise ops.error(f"{described(name)} is not a standard operator. {hint} {otherwise}")
    return replace(field, operators=names)


def _standard() -> list[str]:
    return [name for name in operator_names() if "." not in name]


def _advice(field: Field) -> str:
    return field.fields(field.data).get("advice", str, "").strip()


def _limit(field: Field) -> Limit:
    field = _about_operators(field, required=False)
    return Limit(
        all_of(field, ("ops", "advice", "except", "when", "refuses")),
        _advice(field),
        frozenset(field.operators),
        frozenset(field.get("except", []).operator_names()),
        all_of(field.at("when")) if "when" in field.data else None,
        field.fields(field.data).get("refuses", bool, False),
    )


def _on_load(field: Field, base: OnLoad) -> OnLoad:
    given = field.fields(("fold", "never_fold", "remove", "remove_unused", "inline_functions"))
    if "fold" in field.data:
        folded = field.at("fold").words(("constants", "shapes"))
        base = replace(base, fold_constants="constants" in folded, fold_shapes="shapes" in folded)
    return replace(
        base,
        never_fold=frozenset(field.get("never_fold", list(base.never_fold)).operator_names()),
        remove=frozenset(field.get("remove", list(base.remove)).operator_names()),
        remove_unused=given.get("remove_unused", bool, base.remove_unused),
        inline_functions=given.get("inline_functions", bool, base.inline_functions),
    )


def _quantization(field: Field) -> Quantization | None:
    if field.data in (None, "none"):
        return None
    usual = Quantization()
    given = field.fields(vars(usual))

    def choices(key: str, *allowed: str) -> tuple[str, ...]:
        default = getattr(usual, key)
        each = field.get(key, default if isinstance(default, str) else list(default))
        words = each.words(allowed)
        if not words or (isinstance(default, str) and len(words) > 1):
            raise each.error(f"it must be one of: {', '.join(allowed)}")
        return words

    integers = ("int8", "uint8", "int16", "uint16")
    return Quantization(
        choices("form", "qdq", "qoperator")[0],
        choices("activations", *integers),
        choices("weights", *integers, "int4", "uint4"),
        given.get("symmetric", bool, usual.symmetric),
        given.get("per_channel", bool, usual.per_channel),
        choices("bias", "int32", "float32")[0],
        field.get("operators", []).operator_names(),
        given.get("quantize_outputs", bool, usual.quantize_outputs),
        given.get("reduce_range", bool, usual.reduce_range),
        given.get("float_outputs", bool, usual.float_outputs),
    )
