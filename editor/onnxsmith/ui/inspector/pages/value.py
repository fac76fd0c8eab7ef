"""The page of a value: an edge, a graph input or output, or a stored tensor."""

from collections.abc import Iterator
from functools import partial

from onnxsmith.model import Node, Scope, Type, dtype_name
from onnxsmith.model.literals import sizes_text, type_text
from onnxsmith.schemas.catalogue import input_names
from onnxsmith.transforms.properties.values import description, set_value
from onnxsmith.transforms.tensors.slots import Slot, value_slot
from onnxsmith.ui.inspector.description import (
    Caption,
    Choice,
    Field,
    Link,
    Page,
    Row,
    Section,
    Tool,
)
from onnxsmith.ui.inspector.pages.common import (
    DTYPE_NAMES,
    doc_row,
    metadata_section,
    node_row,
    rename_value,
)
from onnxsmith.ui.inspector.pages.tensor import TensorRows
from onnxsmith.ui.inspector.subject import Subject

_SHAPE_TIP = (
    "Numbers are fixed dimensions, words are symbolic ones, and ? is unknown.\n"
    "[] is a scalar. Leave it empty if the rank is unknown."
)
_TYPE_TIP = "Such as float32[N, 3], seq(int64[?]), optional(bool[]) or map(string, float32)."


def value_page(subject: Subject, name: str) -> Page:
    scope = subject.scope
    home = scope.definer(name) or scope
    slot, record = value_slot(home, name), description(home, name)
    change = partial(subject.change_here, set_value, value=name)
    rows = [Row("name", "Name", [Field(name, partial(rename_value, subject, name))])]
    sections = []
    if slot is None:
        rows += _type_rows(subject, home, name)
    else:
        tensor = TensorRows(subject, slot)
        rows += [tensor.dtype(), _stored_shape(subject, slot), *tensor.facts()]
        sections.append(Section("values", "Values", tensor.values(), 20))
    doc = record.doc_string if record else ""
    rows.append(doc_row(subject, "doc", doc, lambda text: change(doc=text)))
    sections.append(Section("value", "Tensor" if slot else "Value", rows, 10))
    if slot is None or slot.node is not None:
        sections.append(Section("producer", "Producer", _producers(subject, home, name), 30))
    count = len(home.consumers(name)) + bool(home.output(name))
    sections.append(Section("consumers", "Consumers", _consumers(subject, home, name), 35, count))
    entries, scope_ref = record.metadata if record else (), subject.document.scope_ref
    sections.append(
        metadata_section(subject, entries, lambda: {"value": name, "scope": scope_ref()})
    )
    known = subject.document.type_of(scope, name)
    return Page(name, f"{_role(home, name, slot)} · {known or 'no type'}", sections)


def _role(home: Scope, name: str, slot: Slot | None) -> str:
    roles = []
    if slot is not None:
        roles.append("constant" if slot.node else "initializer")
    roles += ["graph input"] * bool(home.input(name)) + ["graph output"] * bool(home.output(name))
    return (", ".join(roles) or "value").capitalize()


def _type_rows(subject: Subject, home: Scope, name: str) -> Iterator[Row]:
    """The fields hold what the file declares. What is only worked out shows through them."""
    change = partial(subject.change_here, set_value, value=name)
    declared, known = home.stored_type(name), subject.document.type_of(subject.scope, name)
    shown = declared or known or Type()
    if shown.element or shown.opaque:
        field = Field(type_text(declared), lambda text: change(type=text), _guess(str(shown)))
        yield Row("type", "Type", [field], tip=_TYPE_TIP)
        return
    dtype = dtype_name(declared.dtype) if declared and declared.dtype else ""
    guessed = dtype_name(known.dtype) if known and known.dtype else ""

    def set_shape(text: str) -> None:
        change(
            shape=text, **({} if dtype or not guessed or not text.strip() else {"dtype": guessed})
        )

    choice = Choice(dtype, DTYPE_NAMES, lambda text: change(dtype=text), _guess(guessed))
    inner = bool(declared) and not (home.input(name) or home.output(name))
    forget = Tool("close", "Remove the declared type", lambda: change(type=""), inner)
    yield Row(
        "dtype", "Dtype", [choice, forget], tip="The declared type changes; no Cast is added."
    )
    shape, hint = (sizes_text(each.shape if each else None) for each in (declared, known))
    yield Row("shape", "Shape", [Field(shape, set_shape, _guess(hint))], tip=_SHAPE_TIP)
    if declared and known and str(known) != str(declared):
        yield Row("inferred", "Worked out", [Caption(str(known), "text")])


def _guess(text: str) -> str:
    return f"{text} (not declared)" if text else "unknown"


def _stored_shape(subject: Subject, slot: Slot) -> Row:
    if slot.sparse is not None:
        return Row("shape", "Shape", [Caption(sizes_text(slot.sparse.dims), "text")])

    def reshape(text: str) -> None:
        subject.change_here(set_value, value=slot.label, shape=text)

    declared = slot.scope.stored_type(slot.label)
    text = sizes_text(declared.shape if declared else slot.tensor.dims)
    return Row("shape", "Shape", [Field(text, reshape)], tip="Any shape with as many values.")


def _producers(subject: Subject, home: Scope, name: str) -> Iterator[Row]:
    outside = "" if home.id == subject.scope.id else f"in {home.place.title}"
    for place, node in enumerate(home.producers(name)):
        yield node_row(subject, f"producer:{place}", home, node, outside)
    if home.input(name):
        yield _graph_row(subject, "producer:input", "Input of", home)
    elif not home.defines(name):
        yield Row("producer:none", None, [Caption("Nothing produces this value.", "error")])


def _graph_row(subject: Subject, key: str, label: str, home: Scope) -> Row:
    return Row(key, label, [Link(home.place.title, partial(subject.document.reveal, home.id))])


def _consumers(subject: Subject, home: Scope, name: str) -> Iterator[Row]:
    if home.output(name):
        yield _graph_row(subject, "consumer:output", "Output of", home)
    for place, node in enumerate(home.consumers(name)):
        yield node_row(subject, f"consumer:{place}", home, node, _how_read(home, node, name))


def _how_read(scope: Scope, node: Node, name: str) -> str:
    names = input_names(scope, node)

    def title(place: int) -> str:
        listed = place < len(names) and not names[place].endswith("…")
        return names[place] if listed else f"input {place}"

    slots = [title(place) for place, each in enumerate(node.inputs) if each == name]
    inside = [f"in {title}" for title, graph in node.subgraphs() if name in graph.captures]
    return ", ".join([f"as {', '.join(slots)}"] * bool(slots) + inside)
