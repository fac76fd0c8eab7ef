"""What the open model says about the fields of particular transforms."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from PySide6.QtWidgets import QComboBox, QLineEdit

from onnxsmith.model.literals import sizes_text
from onnxsmith.schemas import standard
from onnxsmith.schemas.catalogue import schema_for
from onnxsmith.ui.dialogs.fields import Field
from onnxsmith.ui.document import Document
from onnxsmith.ui.suggestions import operator_names, visible_values

Fields = Mapping[str, Field]


def _attribute_names(document: Document) -> Iterator[str]:
    for node in {node.op_type: node for node in document.selected_nodes()}.values():
        schema = schema_for(document.scope, node) if standard.is_loaded() else None
        yield from (each.name for each in (schema or node).attributes)


# By transform and option.
SUGGESTIONS: dict[tuple[str, str], Callable[[Document], Iterable[str]]] = {
    ("extract", "inputs"): lambda document: visible_values(document.scope),
    ("change-operator", "operator"): lambda document: operator_names(document.scope, ""),
    ("set-attribute-of-nodes", "name"): _attribute_names,
    ("inline-function", "name"): lambda document: (f.name for f in document.model.functions),
}


def assist(transform: str, fields: Fields, document: Document) -> None:
    for name, field in fields.items():
        if names := SUGGESTIONS.get((transform, name)):
            field.suggest(names(document))
    if transform == "set-shape":
        _start_from_the_shape(fields, document)
    elif transform == "convert-opset":
        model = document.model
        for name, now in (("target", model.opset()), ("ir_version", model.ir_version)):
            if now and isinstance(edit := fields[name].widget, QLineEdit):
                edit.setPlaceholderText(f"Now {now}")


def _start_from_the_shape(fields: Fields, document: Document) -> None:
    def follow() -> None:
        known = document.scopes.main.stored_type(fields["input"].value() or "")
        fields["shape"].set_value(sizes_text(known.shape if known else None))

    if isinstance(box := fields["input"].widget, QComboBox):
        box.currentIndexChanged.connect(follow)
        follow()
