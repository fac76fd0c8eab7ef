"""Registering and deregistering schemas, and keeping the functions of their bodies in step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from onnxsmith.analysis import bodies
from onnxsmith.analysis.drafts import draft_unknown
from onnxsmith.errors import Error
from onnxsmith.model import Edit, Function, Model
from onnxsmith.model.text import counted
from onnxsmith.schemas import files
from onnxsmith.schemas.documents import parse_document
from onnxsmith.schemas.fields import schemas_from
from onnxsmith.schemas.schema import Schema, is_standard
from onnxsmith.schemas.stored import metadata_with, registered_schemas, stored_fault
from onnxsmith.transforms import Option, Report, Role, transform
from onnxsmith.transforms.opsets.ir_versions import require_ir_for_function

Operators = Annotated[
    Sequence[str],
    Option(
        "Only", "Operators as NAME or DOMAIN::NAME, with @VERSION for one version. By default all."
    ),
]


@transform("Register Schemas…", menu="Transform", check_errors=False)
def register_schemas(
    edit: Edit,
    *,
    file: Annotated[
        Path | None, Option("Schema file", "A JSON or YAML file.", files=files.FILE_FILTER)
    ] = None,
    from_library: Annotated[
        bool, Option("From my library", "Take them from your library.")
    ] = False,
    text: Annotated[str, Option("Or text", "The content of a schema file.", Role.TEXT)] = "",
    operators: Operators = (),
) -> Report:
    """Describe your own operators, so that they are checked, documented and let shapes through.

    The schemas are stored in the model. One with a body also becomes a function, so that it runs.
    """
    if (file is not None) + from_library + bool(text.strip()) != 1:
        raise Error("Give one source of schemas: a file (--file), your library, or text.")
    if file is not None:
        schemas, source = files.read_schemas(file), str(file)
    elif from_library:
        schemas, source = files.read_library(), "Your library"
    else:
        schemas, source = schemas_from(parse_document(text)), "The text"
    if not schemas:
        raise Error(f"{source} holds no schemas.")
    return _register(edit, files.chosen(schemas, operators, source))


@transform("Draft Schemas")
def draft_schemas(edit: Edit) -> Report:
    """Register a proposed schema for each custom operator that has none, from how it is used.

    Export the schemas to correct them in a file.
    """
    drafts = draft_unknown(edit.model)
    if not drafts:
        return Report("Nothing to draft: the model has no custom operator without a schema")
    report = _register(edit, drafts)
    report.notes.append("These are guesses from the nodes' types and attributes. Check them.")
    return report


@transform("Deregister Schemas")
def deregister_schemas(edit: Edit, *, operators: Operators = ()) -> Report:
    """Remove registered schemas from the model, with the functions that their bodies made."""
    if stored_fault(edit.model) and not operators:
        edit.update(metadata=metadata_with(edit.model, ()))
        return Report("Removed the damaged schemas")
    before = registered_schemas(edit.model)
    gone = files.chosen(before, operators, "The model")
    report = Report(f"Deregistered {_named(gone)}" if gone else "No schema is registered")
    report.changed = list(map(_title, gone))
    _store(edit, before, [schema for schema in before if schema not in gone], report)
    return report


def _title(schema: Schema) -> str:
    return f"{schema.full_name}, version {schema.since_version}"


def _named(schemas: list[Schema]) -> str:
    return schemas[0].name if len(schemas) == 1 else counted(len(schemas), "schema")


def _register(edit: Edit, given: list[Schema]) -> Report:
    before = registered_schemas(edit.model)
    known = {schema.key: schema for schema in before}
    report = Report(f"Registered {_named(given)}")
    for schema in given:
        if known.get(schema.key) == schema:
            report.kept.append((_title(schema), "it is registered already"))
        else:
            report.changed.append(_title(schema) + " (replaced)" * (schema.key in known))
    after = list((known | {schema.key: schema for schema in given}).values())
    for domain in dict.fromkeys(schema.domain for schema in given if schema.body):
        newest = max(schema.since_version for schema in after if schema.domain == domain)
        if edit.main.import_opset(domain, newest):
            report.notes.append(f"Imported version {newest} of {domain}.")
    _store(edit, before, after, report)
    in_force = _in_force(edit.model, after)
    report.notes += [
        f"{_title(schema)} does not apply: "
        f"the model imports version {edit.model.opset(schema.domain)}."
        for schema in given
        if schema.key[:2] not in in_force
    ]
    report.notes += _near_misses(edit, given, {schema.key[:2] for schema in after})
    return report


def _near_misses(edit: Edit, given: list[Schema], described: set[tuple[str, str]]) -> list[str]:
    """Schemas that miss the model's operator by their domain, or by the case of their name."""
    nodes = (node for scope in edit for node in scope.graph.nodes)
    used = {(node.domain, node.op_type) for node in nodes if not is_standard(node.domain)}
    lacking = {name.lower(): f"{domain}::{name}" for domain, name in sorted(used - described)}
    return [
        f"No node uses {schema.full_name}. The model’s operator is {lacking[schema.name.lower()]}."
        for schema in given
        if schema.key[:2] not in used and schema.name.lower() in lacking
    ]


def _in_force(model: Model, schemas: list[Schema]) -> dict[tuple[str, str], Schema]:
    return {
        schema.key[:2]: schema
        for schema in sorted(schemas, key=lambda each: each.key)
        if schema.since_version <= (model.opset(schema.domain) or schema.since_version)
    }


def _store(edit: Edit, before: list[Schema], after: list[Schema], report: Report) -> None:
    """A function has no versions, so it holds the body of the version that the model imports."""
    edit.update(metadata=metadata_with(edit.model, after))
    old, new = _in_force(edit.model, before), _in_force(edit.model, after)
    for idle in after:
        if idle.body and idle not in before and new.get(idle.key[:2]) is not idle:
            bodies.function_of(idle, edit.model)  # so that a syntax error is told now
    made: dict[int, Schema] = {}
    for key in sorted(old.keys() | new.keys()):
        was, schema = old.get(key), new.get(key)
        present = next((f for f in edit.model.functions if f.key == (*key, "")), None)
        if was == schema and present is not None:
            continue
        is_ours = present is not None and _is_from(present, was, edit.model)
        function = bodies.function_of(schema, edit.model) if schema and schema.body else None
        if present is not None and not is_ours:
            if schema and function and not _computes_alike(function, present):
                text = (
                    "the model has another function of that name. Remove it, or leave the body out."
                )
                raise bodies.body_error(schema, text)
            if was and was.body:
                report.kept.append((f"Function {present.name}", "it has been edited"))
        elif present or function:
            _put_function(edit, present, function, report)
            made |= {function.id: schema} if function and schema else {}
    if made:
        bodies.verify(edit.model, made)


def _is_from(function: Function, schema: Schema | None, model: Model) -> bool:
    if schema is None or not schema.body:
        return False
    return _computes_alike(function, bodies.function_of(schema, model))


def _computes_alike(a: Function, b: Function) -> bool:
    return a == replace(b, opsets=a.opsets, doc_string=a.doc_string, value_info=a.value_info)


def _put_function(edit: Edit, old: Function | None, new: Function | None, report: Report) -> None:
    functions = [new if each is old else each for each in edit.model.functions]
    edit.update(functions=tuple(filter(None, functions if old else [*functions, new])))
    if new is None:
        report.notes.append(f"Removed the function {old and old.name}, which its body had made.")
        return
    for opset in new.opsets:
        edit.main.import_opset(opset.domain, opset.version)
    report.notes += require_ir_for_function(edit, new)
