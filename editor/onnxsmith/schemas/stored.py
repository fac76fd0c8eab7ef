"""The schemas that a model carries in its metadata, as the text of a schema file."""

import json
from collections.abc import Iterable
from functools import lru_cache

from onnxsmith.errors import Error
from onnxsmith.model import Entry, Model
from onnxsmith.model.record import lookup, with_entry
from onnxsmith.schemas.schema import Schema
from onnxsmith.schemas.standard import Table, by_name

METADATA_KEY = "onnxsmith.schemas"


def registered_table(model: Model) -> Table:
    """Empty if the entry is damaged."""
    return _read(lookup(model.metadata, METADATA_KEY))[0]


def stored_fault(model: Model) -> str:
    """Why the entry cannot be read, if it cannot."""
    return _read(lookup(model.metadata, METADATA_KEY))[1]


def registered_schemas(model: Model) -> list[Schema]:
    """Raises if the entry is damaged, so that it is not taken for empty and overwritten."""
    if fault := stored_fault(model):
        raise Error(fault)
    return [schema for versions in registered_table(model).values() for schema in versions]


def metadata_with(model: Model, schemas: Iterable[Schema]) -> tuple[Entry, ...]:
    from onnxsmith.schemas.documents import MOST_BYTES
    from onnxsmith.schemas.fields import document_of

    listed = sorted(schemas, key=lambda schema: schema.key)
    text = json.dumps(document_of(listed), ensure_ascii=False) if listed else None
    if text and len(text) > MOST_BYTES:
        raise Error(f"A model can carry at most {MOST_BYTES // 1_000_000} MB of schemas.")
    return with_entry(model.metadata, METADATA_KEY, text)


@lru_cache(16)
def _read(text: str | None) -> tuple[Table, str]:
    if text is None:
        return {}, ""
    from onnxsmith.schemas.documents import parse_document
    from onnxsmith.schemas.fields import schemas_from

    try:
        return by_name(schemas_from(parse_document(text))), ""
    except Error as error:
        return {}, f"The schemas in the metadata entry “{METADATA_KEY}” cannot be read. {error}"
