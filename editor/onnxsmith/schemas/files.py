"""Schema files on disk, the personal library among them."""

import re
from collections.abc import Iterable
from pathlib import Path

from onnxsmith.errors import Error, os_errors
from onnxsmith.folders import config_folder
from onnxsmith.formats.atomic import atomic_file
from onnxsmith.formats.content import head_text, read_head
from onnxsmith.model import Model
from onnxsmith.schemas.documents import YAML_SUFFIXES, document_text, read_document
from onnxsmith.schemas.fields import document_of, schemas_from
from onnxsmith.schemas.schema import Schema
from onnxsmith.schemas.stored import registered_schemas

SUFFIXES = (".json", *YAML_SUFFIXES)
FILE_FILTER = "Schema files (*.json *.yaml *.yml)"

_HEAD = 4096
_LISTS_SCHEMAS = re.compile(r"""(?:^|[{,])\s*["']?schemas["']?\s*:""", re.MULTILINE)


def read_schemas(path: Path) -> list[Schema]:
    try:
        return schemas_from(read_document(path))
    except Error as error:
        raise Error(f"Cannot read the schemas in {path}. {error}") from error


def write_schemas(schemas: Iterable[Schema], path: Path) -> None:
    """As YAML or JSON, as the name says."""
    if path.suffix.lower() not in SUFFIXES:
        raise Error(f"Cannot write {path}: the name of a schema file ends in .json, .yaml or .yml.")
    text = document_text(document_of(schemas), as_yaml=path.suffix.lower() in YAML_SUFFIXES)
    with atomic_file(path) as file:
        file.write(text.encode())


def export_registered(model: Model, path: Path) -> int:
    """Returns how many schemas the file now holds."""
    schemas = registered_schemas(model)
    if not schemas:
        raise Error("The model has no registered schemas to export.")
    write_schemas(schemas, path)
    return len(schemas)


def is_schema_file(path: Path) -> bool:
    """Whether a dropped file is meant as one, although it may be faulty."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    try:
        return bool(_LISTS_SCHEMAS.search(head_text(read_head(path)[:_HEAD])))
    except OSError:
        return False


def library_path() -> Path:
    return config_folder() / "schemas.json"


def read_library() -> list[Schema]:
    path = library_path()
    return read_schemas(path) if path.exists() else []


def change_library(*, add: Iterable[Schema] = (), remove: Iterable[Schema] = ()) -> None:
    """A schema replaces the one with its domain, name and version."""
    kept = {schema.key: schema for schema in (*read_library(), *add)}
    for schema in remove:
        kept.pop(schema.key, None)
    path = library_path()
    with os_errors(f"make the folder {path.parent}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_schemas([kept[key] for key in sorted(kept)], path)


def chosen(schemas: list[Schema], operators: Iterable[str], source: str) -> list[Schema]:
    """Those named as `NAME` or `DOMAIN::NAME`, with `@VERSION` for one version. By default, all."""
    found: dict[tuple[str, str, int], Schema] = {}
    for operator in operators:
        matches = {schema.key: schema for schema in schemas if operator in _spellings(schema)}
        if not matches:
            names = ", ".join(list(dict.fromkeys(s.full_name for s in schemas))[:8])
            raise Error(f"{source} has no schema “{operator}”." + (names and f" It has: {names}."))
        found |= matches
    return list(found.values()) or schemas


def reference(schema: Schema) -> str:
    """What `chosen` takes to mean just this one."""
    return f"{schema.full_name}@{schema.since_version}"


def _spellings(schema: Schema) -> tuple[str, ...]:
    return schema.name, schema.full_name, f"{schema.name}@{schema.since_version}", reference(schema)
