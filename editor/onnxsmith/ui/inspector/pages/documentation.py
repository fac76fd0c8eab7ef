"""An operator's documentation."""

import inspect
import re
from collections.abc import Iterator

from onnxsmith.model.attribute_text import KIND_NAMES, attribute_summary
from onnxsmith.schemas.schema import Arity, Origin, Schema
from onnxsmith.ui.inspector.description import Paragraph, Row, Section

_LINK = re.compile(r"!?\[([^\]\n]+)\]\([^)\s]+\)")  # most lead to pages that are not here
_LONGEST = 20_000


def documentation_section(schema: Schema) -> Section:
    def rows() -> Iterator[Row]:
        markdown = schema.origin in (Origin.ONNX, Origin.RUNTIME)  # the others come from a file
        text = _text(schema, markdown)[:_LONGEST]
        yield Row("documentation", None, [Paragraph(text, name="Documentation", markdown=markdown)])

    return Section("documentation", "Documentation", rows(), 90)


def _text(schema: Schema, markdown: bool) -> str:
    def entry(name: str, facts: list[str], doc: str) -> str:
        known = ", ".join(filter(None, facts))
        head = (f"**{name}**" if markdown else name) + (f" ({known})" if known else "")
        return f"{head}: {' '.join(doc.split())}" if doc.strip() else head

    parts = [inspect.cleandoc(schema.doc) or "It has no description."]
    groups = {
        "Attributes": [
            entry(
                spec.name,
                [
                    KIND_NAMES.get(spec.kind, ""),
                    "required" * spec.required,
                    f"default {attribute_summary(spec.default)}" if spec.default else "",
                ],
                spec.doc,
            )
            for spec in schema.attributes
        ],
        **{
            title: [
                entry(s.name, [s.type, s.arity * (s.arity != Arity.SINGLE)], s.doc) for s in slots
            ]
            for title, slots in (("Inputs", schema.inputs), ("Outputs", schema.outputs))
        },
        "Types": [
            entry(name, [], re.sub(r"\btensor\((\w+)\)", r"\1", ", ".join(allowed)))
            for name, allowed in schema.type_constraints.items()
        ],
    }
    for title, entries in groups.items():
        if entries:
            parts += [f"#### {title}" if markdown else f"{title}:", *entries]
    text = "\n\n".join(parts)
    return _LINK.sub(r"\1", text) if markdown else text
