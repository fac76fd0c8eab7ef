"""The page of one node."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from onnxsmith.errors import Error
from onnxsmith.model import Node, Scope
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.literals import element_text
from onnxsmith.model.text import counted
from onnxsmith.schemas.catalogue import input_names
from onnxsmith.schemas.schema import Arity, Origin, Schema, Slot
from onnxsmith.transforms.editing.naming import rename
from onnxsmith.transforms.editing.wiring import connect, disconnect
from onnxsmith.transforms.properties.nodes import set_node, set_node_output
from onnxsmith.transforms.tensors.slots import attribute_slots
from onnxsmith.ui.inputs import ask_for_weight, enter_literal, is_literal
from onnxsmith.ui.inspector.description import Caption, Cell, Field, Link, Page, Row, Section
from onnxsmith.ui.inspector.pages.attributes import attributes_section
from onnxsmith.ui.inspector.pages.common import doc_row, metadata_section
from onnxsmith.ui.inspector.pages.documentation import documentation_section
from onnxsmith.ui.inspector.subject import Subject
from onnxsmith.ui.suggestions import operator_names, visible_values

_MOST_TENSORS = 6  # each gets a table
_MOST_VALUES = 8  # of a constant, to be written out beside its input
_MOST_CONSUMERS = 2


def node_page(subject: Subject, node: Node) -> Page:
    schema = subject.schema(node)
    sections = [
        _identity(subject, node),
        attributes_section(subject, [node], schema),
        Section("outputs", "Outputs", _outputs(subject, node, schema), 35),
        *_tensors(subject, node),
        metadata_section(subject, node.metadata, lambda: {"node": subject.document.ref(node)}),
    ]
    if node.inputs or schema is None or schema.inputs:
        sections.append(Section("inputs", "Inputs", _inputs(subject, node, schema), 30))
    if schema is not None:
        sections.append(documentation_section(schema))
    return Page(node.op_type or "Node", _origin(subject, node, schema), sections)


def _origin(subject: Subject, node: Node, schema: Schema | None) -> str:
    domain = plain_domain(node.domain) or "ai.onnx"
    if schema is None:
        return f"Node · {domain}" + " · unknown operator" * subject.has_schemas
    if schema.origin == Origin.FUNCTION:
        return f"Call of a function · {domain}"
    return f"Node · {domain} · since version {schema.since_version}" + (
        " · deprecated" * schema.deprecated
    )


def _identity(subject: Subject, node: Node) -> Section:
    scope, ref = subject.scope, partial(subject.document.ref, node)

    def change(field: str, text: str) -> None:
        subject.document.attempt(set_node, node=ref(), **{field: text})

    def name(text: str) -> None:
        subject.change(rename, old=ref(), new=text, kind="node")

    operators = partial(operator_names, scope, node.domain)
    operator = Field(node.op_type, partial(change, "operator"), suggestions=operators)
    rows = [
        Row("name", "Name", [Field(node.name, name, "no name")]),
        Row("operator", "Operator", [operator]),
        Row("domain", "Domain", [Field(node.domain, partial(change, "domain"), "ai.onnx")]),
    ]
    function = scope.model.function_for(node)
    if node.overload or (function and any(f.overload for f in scope.model.functions)):
        rows.append(
            Row("overload", "Overload", [Field(node.overload, partial(change, "overload"))])
        )
    if function is not None:
        link = Link(
            f"Open its {counted(len(function.nodes), 'node')}", subject.to_scope(function.id)
        )
        rows.append(Row("function", "Function", [link]))
    rows.append(doc_row(subject, "doc", node.doc_string, partial(change, "doc")))
    return Section("node", "Node", rows, 10)


def _slots(declared: Sequence[Slot], names: Sequence[str]) -> Iterator[tuple[int, Slot, str]]:
    """Every slot that is filled or declared, and one more at the end of an open list."""
    last = declared[-1] if declared else None
    open_ended = last is not None and last.arity == Arity.VARIADIC
    for place in range(max(len(declared), len(names) + open_ended)):
        slot = declared[place] if place < len(declared) else Slot(str(place), "", Arity.OPTIONAL)
        if last is not None and open_ended and place >= len(declared) - 1:
            number = place - len(declared) + 1
            arity = Arity.SINGLE if number < last.min_count else Arity.VARIADIC
            slot = Slot(f"{last.name}[{number}]", last.type, arity, last.doc)
        yield place, slot, names[place] if place < len(names) else ""


def _port(key: str, slot: Slot, schema: Schema | None, field: Field, links: list[Cell]) -> Row:
    types = ", ".join(schema.allowed_types(slot)) if schema else ""
    tip = "\n".join(filter(None, (slot.name, slot.doc, types)))
    missing = not field.text and slot.arity == Arity.SINGLE and schema is not None
    tone = "error" if missing else "text" if field.text else ""
    return Row(key, slot.name, [field], links, tip, tone)


def _hint(slot: Slot) -> str:
    return {Arity.SINGLE: "required", Arity.OPTIONAL: "optional"}.get(slot.arity, "add one")


def _inputs(subject: Subject, node: Node, schema: Schema | None) -> Iterator[Row]:
    scope, ref = subject.scope, partial(subject.document.ref, node)

    def wire(place: int, text: str) -> None:
        """A name in the graph wins over what else the text could mean."""
        document, failed = subject.document, partial(subject.refuse, f"input:{place}")
        if not text:
            subject.change(disconnect, node=ref(), slot=place)
        elif scope.definer(text) or not is_literal(text):
            subject.change(connect, value=text, node=ref(), slot=place)
        else:
            enter_literal(document, node, place, text, failed)

    declared = schema.inputs if schema else _without_a_schema(subject, input_names(scope, node))
    for place, slot, name in _slots(declared, node.inputs):
        suggestions = partial(visible_values, scope)
        field = Field(name, partial(wire, place), _hint(slot), f"Input {slot.name}", suggestions)
        links = [_type_link(subject, name), _source(subject, name)] if name else []
        if not name and slot.arity != Arity.VARIADIC:
            ask = partial(ask_for_weight, subject.panel, subject.document, node, place)
            links = [Link("Create Weight…", ask, name=f"{slot.name}:")]
        yield _port(f"input:{place}", slot, schema, field, links)


def _without_a_schema(subject: Subject, names: Sequence[str]) -> list[Slot]:
    """The stored names serve until the schemas arrive. An unknown operator takes anything."""
    slots = [
        Slot(name.rstrip("…"), "", Arity.VARIADIC if name.endswith("…") else Arity.OPTIONAL)
        for name in names
    ]
    return slots or [Slot("", "", Arity.VARIADIC, min_count=0)] * subject.has_schemas


def _outputs(subject: Subject, node: Node, schema: Schema | None) -> Iterator[Row]:
    def name_output(place: int, text: str) -> None:
        subject.change(set_node_output, node=subject.document.ref(node), slot=place, name=text)

    declared = schema.outputs if schema else _without_a_schema(subject, ())
    for place, slot, name in _slots(declared, node.outputs):
        field = Field(name, partial(name_output, place), _hint(slot), f"Output {slot.name}")
        links = [_type_link(subject, name), *_readers(subject, name)] if name else []
        yield _port(f"output:{place}", slot, schema, field, links)


def _type_link(subject: Subject, name: str) -> Cell:
    text = str(subject.document.type_of(subject.scope, name) or "no type")
    return Link(text, subject.to_value(name), f"Inspect {name}", f"Inspect {name},", wraps=True)


def _source(subject: Subject, name: str) -> Cell:
    home = subject.scope.definer(name)
    if home is None:
        return Caption("nothing makes it", "error")
    producer = home.producer(name)
    written = _written_out(home, name)
    if producer is not None:
        text = written or f"from {producer.op_type}"
        return Link(text, subject.to_node(home, producer), f"Go to {producer.label}")
    stored = home.initializer(name) or home.sparse_initializer(name)
    text = written or ("initializer" if stored else "graph input")
    return Link(text, partial(subject.document.reveal, home.id, value=name), f"Go to {name}")


def _written_out(scope: Scope, name: str) -> str:
    """The values of a small constant."""
    tensor = scope.constant(name)
    if tensor is None or tensor.size > _MOST_VALUES or tensor.is_external or tensor.fault():
        return ""
    try:
        text = ", ".join(map(element_text, tensor.flat()))
    except Error:  # the file has changed on disk
        return ""
    return f"= [{text}]" if tensor.dims else f"= {text}"


def _readers(subject: Subject, name: str) -> list[Cell]:
    scope = subject.scope
    consumers = scope.consumers(name)
    cells: list[Cell] = [
        Link(f"to {each.op_type}", subject.to_node(scope, each), f"Go to {each.label}")
        for each in consumers[:_MOST_CONSUMERS]
    ]
    if len(consumers) > _MOST_CONSUMERS:
        cells = [Link(f"to {len(consumers):,} nodes", subject.to_value(name), "List them")]
    if scope.output(name):
        cells.append(Link("graph output", subject.to_value(name)))
    return cells or [Caption("unused")]


def _tensors(subject: Subject, node: Node) -> Iterator[Section]:
    slots = (
        slot for each in node.attributes for slot in attribute_slots(subject.scope, node, each)
    )
    for place, slot in enumerate(islice(slots, _MOST_TENSORS)):
        from onnxsmith.ui.inspector.pages.tensor import TensorRows

        rows = TensorRows(subject, slot, f"tensor{place}:")
        title = f"Tensor “{rows.attribute}”"
        yield Section(f"tensor{place}", title, [rows.dtype(), *rows.facts(), *rows.values()], 40)
