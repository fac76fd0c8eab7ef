"""An operator's page in the browser. A model's text is escaped, and never taken for markup."""

import inspect
from collections.abc import Iterable, Sequence
from html import escape

from PySide6.QtGui import QTextCursor, QTextDocument

from onnxsmith.model.attribute_text import attribute_text
from onnxsmith.model.text import shown
from onnxsmith.schemas.schema import Arity, AttributeSpec, Origin, Schema, Slot
from onnxsmith.ui.theme import theme


def write_page(document: QTextDocument, schema: Schema) -> None:
    if schema.origin in (Origin.ONNX, Origin.RUNTIME):
        features = QTextDocument.MarkdownFeature
        markdown = features.MarkdownDialectGitHub | features.MarkdownNoHTML
        document.setMarkdown(inspect.cleandoc(schema.doc), markdown)
    else:
        document.setPlainText(shown(schema.doc))
    variables = schema.type_constraints.items()
    cursor = QTextCursor(document)
    cursor.movePosition(QTextCursor.MoveOperation.End)
    cursor.insertHtml(
        _table("Inputs", map(_slot_cells, schema.inputs))
        + _table("Outputs", map(_slot_cells, schema.outputs))
        + _table("Attributes", map(_attribute_cells, schema.attributes))
        + _table("Types", [(name, "", ", ".join(types)) for name, types in variables])
    )


def _slot_cells(slot: Slot) -> tuple[str, str, str]:
    count = "" if slot.arity == Arity.SINGLE else slot.arity
    return slot.name, ", ".join(filter(None, (slot.type, count))), slot.doc


def _attribute_cells(spec: AttributeSpec) -> tuple[str, str, str]:
    kind = spec.kind.name.lower() + ", required" * spec.required
    default = f" = {attribute_text(spec.default)[:60]}" if spec.default else ""
    return spec.name, kind + default, spec.doc


def _table(title: str, rows: Iterable[Sequence[str]]) -> str:
    lines = [
        f'<tr><td width="20%"><b>{name}</b></td>'
        f'<td width="20%" style="color: {theme().muted}">{kind}</td><td>{doc}</td></tr>'
        for name, kind, doc in ([escape(shown(cell)) for cell in row] for row in rows)
    ]
    heading = f'<tr><td colspan="3" style="padding-top: 14px; font-size: large">{title}</td></tr>'
    return f'<table width="100%" cellpadding="3">{heading}{"".join(lines)}</table>' * bool(lines)
