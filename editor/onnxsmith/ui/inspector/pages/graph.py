"""The page of the graph on the canvas, with the model's own properties if it is the main one."""

from collections.abc import Iterator
from functools import partial

from onnxsmith.errors import Error
from onnxsmith.model import DType, Function, Opset, Type, ValueInfo
from onnxsmith.model.attribute_text import attribute_summary
from onnxsmith.model.literals import parse_element, type_text
from onnxsmith.model.text import counted
from onnxsmith.transforms.editing import interface
from onnxsmith.transforms.editing.wiring import require_readable
from onnxsmith.transforms.properties.headers import set_graph, set_model, set_opset
from onnxsmith.transforms.properties.values import set_value
from onnxsmith.ui.inspector.description import (
    Caption,
    Draft,
    Field,
    Link,
    Page,
    Row,
    Section,
    Tool,
    text_part,
)
from onnxsmith.ui.inspector.pages.common import (
    doc_row,
    metadata_section,
    rename_value,
    visible_values,
)
from onnxsmith.ui.inspector.subject import Subject

_OPSET_TIP = "Only the number changes here. Transform > Convert Opset rewrites the nodes too."
_MODEL_FIELDS = {
    "ir_version": "IR version",
    "producer_name": "Producer",
    "producer_version": "Producer version",
    "domain": "Domain",
    "model_version": "Model version",
}


def graph_page(subject: Subject) -> Page:
    scope, document = subject.scope, subject.document
    graph, function = scope.graph, scope.function
    sections = [_inputs(subject), _outputs(subject), _graph(subject), *_lists(subject)]
    title = "Function" if scope.is_function else "Subgraph"
    if scope.is_main:
        title = "Model"
        sections += [_model(subject), metadata_section(subject, scope.model.metadata, dict)]
    if scope.is_main or scope.is_function:
        sections.append(_opsets(subject))
    if function and scope.is_function:
        sections.append(_function_attributes(function))
    sections.append(
        metadata_section(
            subject,
            graph.metadata,
            lambda: {"scope": document.scope_ref()},
            "graph_metadata",
            "Graph metadata" if scope.is_main else "Metadata",
        )
    )
    return Page(title, f"{scope.place.title} · {counted(len(graph.nodes), 'node')}", sections)


def _model(subject: Subject) -> Section:
    model = subject.scope.model

    def row(field: str, label: str) -> Row:
        value = getattr(model, field)

        def commit(text: str) -> None:
            given = parse_element(text, DType.INT64) if isinstance(value, int) else text
            subject.document.attempt(set_model, **{field: given})

        return Row(field, label, [Field(str(value), commit, name=field.replace("_", " "))])

    rows = [row(field, label) for field, label in _MODEL_FIELDS.items()]
    doc = doc_row(subject, "doc", model.doc_string, lambda new: subject.change(set_model, doc=new))
    return Section("model", "Model", [*rows, doc], 40)


def _graph(subject: Subject) -> Section:
    scope, change = subject.scope, partial(subject.change_here, set_graph)
    rows = [Row("graph_name", "Name", [Field(scope.graph.name, lambda new: change(name=new))])]
    if scope.is_function and scope.function:
        rows.append(Row("graph_domain", "Domain", [Caption(scope.function.domain, "text")]))
    if (owner := scope.place.owner) and (parent := scope.parent):
        rows.append(Row("owner", "Part of", [Link(owner.label, subject.to_node(parent, owner))]))
    rows.append(doc_row(subject, "graph_doc", scope.graph.doc_string, lambda new: change(doc=new)))
    title = "Function" if scope.is_function else "Graph"
    return Section("graph", title, rows, 55 if scope.is_main else 10)


def _opsets(subject: Subject) -> Section:
    scope = subject.scope

    def change(domain: str, version: int) -> None:
        subject.change_here(set_opset, domain=domain, version=version)

    def commit(domain: str, text: str) -> None:
        version = parse_element(text, DType.INT32)
        if version < 1:
            raise Error("Versions start at 1.")
        change(domain, version)

    def add(domain: str, text: str) -> None:
        if scope.opset(domain.strip()) is not None:
            raise Error(f"{domain.strip() or 'ai.onnx'} is already imported.")
        commit(domain, text)

    def row(opset: Opset) -> Row:
        title = opset.domain or "ai.onnx"
        version = Field(str(opset.version), partial(commit, opset.domain), name=f"{title} version")
        remove = Tool("close", f"Remove {title}", partial(change, opset.domain, 0))
        return Row(f"opset:{title}", title, [version, remove], tip=f"{title}\n{_OPSET_TIP}")

    domains = ("ai.onnx", "ai.onnx.ml", "com.microsoft")
    draft = Draft([text_part("Domain", "com.microsoft", domains), text_part("Version")], add)
    return Section("opsets", "Opsets", map(row, scope.opsets), 45, add=draft)


def _inputs(subject: Subject) -> Section:
    def add(name: str, text: str) -> None:
        subject.change_here(interface.add_input, name=name, type=text)

    draft = Draft([text_part("Name"), text_part("Type", "float32[N, 3]")], add)
    count = len(subject.scope.graph.inputs)
    return Section("graph_inputs", "Inputs", _ports(subject, "input"), 20, count, add=draft)


def _outputs(subject: Subject) -> Section:
    scope = subject.scope

    def add(value: str) -> None:
        require_readable(subject.scope, value)
        arguments = {"value": value, "scope": subject.document.scope_ref()}
        subject.document.run(interface.add_output, arguments)  # it infers the type, on a thread

    part = Field("", str, "The value to expose", "Value", partial(visible_values, scope))
    rows, count = _ports(subject, "output"), len(scope.graph.outputs)
    return Section("graph_outputs", "Outputs", rows, 25, count, add=Draft([part], add))


def _ports(subject: Subject, side: str) -> Iterator[Row]:
    scope, change = subject.scope, subject.change_here
    listed = scope.graph.inputs if side == "input" else scope.graph.outputs
    move, remove = (getattr(interface, f"{verb}_{side}") for verb in ("move", "remove"))

    def row(place: int, info: ValueInfo) -> Row:
        name = info.name
        declared = info.type or scope.stored_type(name)

        def retype(text: str) -> None:
            change(set_value, value=name, type=text)

        def mover(symbol: str, to: int) -> Tool:
            act = partial(change, move, name=name, position=to)
            return Tool(symbol, f"Move {name} {symbol}", act, 0 <= to < len(listed))

        cells = (
            Field(name, partial(rename_value, subject, name), name=f"Name of {side} {place}"),
            mover("up", place - 1),
            mover("down", place + 1),
            Tool("close", f"Remove {name}", partial(change, remove, name=name)),
            Tool("right", f"Inspect {name}", subject.to_value(name)),
        )
        kind = Field(type_text(declared), retype, "no type", f"Type of {name}", tone="muted")
        return Row(f"{side}:{name}", None, cells, [kind])

    return (row(place, info) for place, info in enumerate(listed))


def _lists(subject: Subject) -> Iterator[Section]:
    """Links to what the canvas may not show, such as a weight that nothing reads."""
    scope = subject.scope
    graph = scope.graph

    def value_row(key: str, name: str, found: Type | None) -> Row:
        return Row(key, None, [Link(name, subject.to_value(name)), Caption(str(found or ""))])

    if count := len(graph.initializers) + len(graph.sparse_initializers):
        tensors = (
            each for part in (graph.initializers, graph.sparse_initializers) for each in part
        )
        rows = (value_row(f"weight:{t.name}", t.name, Type.of(t.dtype, t.dims)) for t in tensors)
        yield Section("initializers", "Initializers", rows, 60, count, folded=True)
    if scope.parent is not None and graph.captures:
        known = partial(subject.document.type_of, scope)
        rows = (value_row(f"capture:{name}", name, known(name)) for name in graph.captures)
        yield Section("captures", "Read from outside", rows, 30, len(graph.captures))
    if scope.is_main and (functions := scope.model.functions):
        title = lambda function: scope.scopes[function.id].place.title  # noqa: E731
        rows = (
            Row(
                f"function:{f.id}",
                None,
                [Link(title(f), subject.to_scope(f.id)), Caption(f.domain)],
            )
            for f in functions
        )
        yield Section("functions", "Functions", rows, 65, len(functions))


def _function_attributes(function: Function) -> Section:
    listed = [(name, "no default") for name in function.attribute_names]
    listed += [(each.name, attribute_summary(each)) for each in function.attribute_defaults]
    rows = (Row(f"parameter:{name}", name, [Caption(text, "text")]) for name, text in listed)
    return Section("function_attributes", "Attributes", rows, 35, len(listed))
