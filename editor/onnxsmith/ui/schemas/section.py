"""The model's registered schemas, as a section of the inspector."""

from functools import partial

from onnxsmith.schemas.files import reference
from onnxsmith.schemas.schema import Schema
from onnxsmith.schemas.stored import registered_schemas
from onnxsmith.ui.inspector.description import Caption, Link, Row, Section, Tool
from onnxsmith.ui.inspector.subject import Subject
from onnxsmith.ui.window import Window


def schemas_section(window: Window, subject: Subject) -> Section:
    document = subject.document

    def edit(schema: Schema) -> None:
        from onnxsmith.ui.schemas.form import SchemaForm

        SchemaForm(window, document, schema).open()

    def deregister(schema: Schema) -> None:
        from onnxsmith.transforms.schemas.registering import deregister_schemas

        document.apply(deregister_schemas, operators=[reference(schema)])

    def row(schema: Schema) -> Row:
        cells = (
            Link(schema.full_name, partial(edit, schema), schema.doc[:500]),
            Caption(f"version {schema.since_version}"),
            Tool("close", f"Deregister {schema.full_name}", partial(deregister, schema)),
        )
        return Row(f"schema:{reference(schema)}", None, cells)

    schemas = registered_schemas(document.model)
    manage = Link("Manage…", lambda: window.commands["transform.register-schemas"].trigger())
    rows = [*map(row, schemas), Row("schemas:manage", None, [manage])]
    return Section("schemas", "Registered schemas", rows, 47, len(schemas))
