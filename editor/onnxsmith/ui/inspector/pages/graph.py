"""The page of the graph on the canvas, with the model's own properties if it is the main one."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from onnxsmith.model import Function, Opset, Type, ValueInfo
from onnxsmith.model.literals import type_text
from onnxsmith.model.text import counted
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
from onnxsmith.ui.inspector.pages.common import doc_row, metadata_section, rename_value
from onnxsmith.ui.inspector.pages.graph_counts import (
    OperatorKey,
    operator_counts,
    operator_key,
    port_groups,
)
from onnxsmith.ui.inspector.subject import Subject
from onnxsmith.ui.suggestions import visible_values

if TYPE_CHECKING:
    from onnxsmith.ui.inspector.pages.graph_edits import GraphEdits

_FIRST_PORTS = 5  # more would bury the rest of the page
_FIRST_OPERATORS = 6
_OPSET_TIP = "Only the number changes here. Convert Opset rewrites the nodes too."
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
    sections = [*_inputs(subject), *_outputs(subject), _graph(subject), *_lists(subject)]
    if graph.nodes:
        sections.append(_operators(subject))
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


def _edit(subject: Subject) -> "GraphEdits":
    from onnxsmith.ui.inspector.pages.graph_edits import GraphEdits

    return GraphEdits(subject)


def _model(subject: Subject) -> Section:
    model = subject.scope.model

    def commit(field: str, text: str) -> None:
        _edit(subject).model_field(field, text)

    rows = [
        Row(field, label, [Field(str(getattr(model, field)), partial(commit, field))])
        for field, label in _MODEL_FIELDS.items()
    ]
    rows.append(doc_row(subject, "doc", model.doc_string, partial(commit, "doc")))
    return Section("model", "Model", rows, 40)


def _graph(subject: Subject) -> Section:
    scope = subject.scope

    def commit(field: str, text: str) -> None:
        _edit(subject).graph_field(field, text)

    rows = [Row("graph_name", "Name", [Field(scope.graph.name, partial(commit, "name"))])]
    if scope.is_function and scope.function:
        rows.append(Row("graph_domain", "Domain", [Caption(scope.function.domain, "text")]))
    if (owner := scope.place.owner) and (parent := scope.parent):
        rows.append(Row("owner", "Part of", [Link(owner.label, subject.to_node(parent, owner))]))
    rows.append(doc_row(subject, "graph_doc", scope.graph.doc_string, partial(commit, "doc")))
    title = "Function" if scope.is_function else "Graph"
    return Section("graph", title, rows, 55 if scope.is_main else 10)


def _opsets(subject: Subject) -> Section:
    def row(opset: Opset) -> Row:
        domain, title = opset.domain, opset.domain or "ai.onnx"
        cells = (
            Field(str(opset.version), lambda text: _edit(subject).opset(domain, text)),
            Tool("close", f"Remove {title}", lambda: _edit(subject).remove_opset(domain)),
        )
        return Row(f"opset:{title}", title, cells, tip=f"{title}\n{_OPSET_TIP}")

    domains = ("ai.onnx", "ai.onnx.ml", "com.microsoft")
    parts = text_part("Domain", "com.microsoft", domains), text_part("Version")
    draft = Draft(parts, lambda *texts: _edit(subject).add_opset(*texts))
    return Section("opsets", "Opsets", map(row, subject.scope.opsets), 45, add=draft)


def _inputs(subject: Subject) -> Iterator[Section]:
    parts = text_part("Name"), text_part("Type", "float32[N, 3]")
    draft = Draft(parts, lambda *texts: _edit(subject).add_input(*texts))
    return _port_sections(subject, "input", 20, draft)


def _outputs(subject: Subject) -> Iterator[Section]:
    part = Field("", str, "The value to expose", "Value", lambda: visible_values(subject.scope))
    draft = Draft([part], lambda value: _edit(subject).add_output(value))
    return _port_sections(subject, "output", 25, draft)


def _port_sections(subject: Subject, side: str, order: int, draft: Draft) -> Iterator[Section]:
    """Numbered inputs or outputs are summed up in a row, and listed in a section of their own."""
    scope = subject.scope
    listed = scope.graph.inputs if side == "input" else scope.graph.outputs
    groups, series = port_groups(subject.document, side, listed)
    grouped = set[str]().union(*groups.values())
    rows = chain(
        _ports(subject, side, lambda name: name not in grouped),
        (_series_row(side, *each) for each in series),
    )
    key, title = f"graph_{side}s", f"{side.capitalize()}s"
    yield Section(key, title, rows, order, len(listed), add=draft, first=_FIRST_PORTS)
    for wildcard, names in groups.items():
        members = _ports(subject, side, names.__contains__)
        yield Section(f"{key}:{wildcard}", wildcard, members, order + 1, len(names), folded=True)


def _series_row(side: str, wildcard: str, count: int, shared: Type | None) -> Row:
    declared = type_text(shared) or "various types"
    cells = Caption(wildcard, "text"), Caption(counted(count, side))
    return Row(f"{side}s:{wildcard}", None, cells, [Caption(declared)])


def _operators(subject: Subject) -> Section:
    """A selection lies in one graph, so those in subgraphs have a link of their own."""
    scope, document = subject.scope, subject.document
    scopes = list(document.scopes if scope.is_main else scope.inward())
    counts = operator_counts(document, scopes)
    totals: Counter[OperatorKey] = Counter()
    for each in counts.values():
        totals.update(each)

    def select(scope_id: int, key: OperatorKey) -> None:
        nodes = document.scopes[scope_id].graph.nodes
        document.reveal(scope_id, [node.id for node in nodes if operator_key(node) == key])

    def row(key: OperatorKey, total: int) -> Row:
        domain, op_type = key
        links, here = [], counts[scope.id][key]
        if here:
            act = partial(select, scope.id, key)
            links.append(Link(counted(here, "node"), act, "Select them", op_type))
        if total > here:
            most = max((s.id for s in scopes if s.id != scope.id), key=lambda i: counts[i][key])
            tip = "In subgraphs and functions. Select those of the graph that has the most."
            act = partial(select, most, key)
            links.append(Link(f"{total - here:,} nested", act, tip, f"Nested {op_type}"))
        return Row(
            f"operator:{domain}:{op_type}", op_type, links, tip=f"{domain} {op_type}".strip()
        )

    rows = (row(*each) for each in totals.most_common())
    return Section("graph_operators", "Operators", rows, 32, len(totals), first=_FIRST_OPERATORS)


def _ports(subject: Subject, side: str, wanted: Callable[[str], bool]) -> Iterator[Row]:
    scope = subject.scope
    listed = scope.graph.inputs if side == "input" else scope.graph.outputs

    def row(place: int, info: ValueInfo) -> Row:
        name = info.name

        def retype(text: str) -> None:
            _edit(subject).retype(name, text)

        def mover(way: str, to: int) -> Tool:
            possible = 0 <= to < len(listed)
            return Tool(
                way, f"Move {name} {way}", lambda: _edit(subject).move(side, name, to), possible
            )

        cells = (
            Field(name, partial(rename_value, subject, name), name=f"Name of {side} {place}"),
            mover("up", place - 1),
            mover("down", place + 1),
            Tool("close", f"Remove {name}", lambda: _edit(subject).remove(side, name)),
            Tool("right", f"Inspect {name}", subject.to_value(name)),
        )
        declared = type_text(info.type or scope.stored_type(name))
        kind = Field(declared, retype, "no type", f"Type of {name}", tone="muted")
        return Row(f"{side}:{name}", None, cells, [kind])

    return (row(place, info) for place, info in enumerate(listed) if wanted(info.name))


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
        rows = (_function_row(subject, function) for function in functions)
        yield Section("functions", "Functions", rows, 65, len(functions))


def _function_row(subject: Subject, function: Function) -> Row:
    link = Link(subject.document.scopes[function.id].place.title, subject.to_scope(function.id))
    return Row(f"function:{function.id}", None, [link, Caption(function.domain)])


def _function_attributes(function: Function) -> Section:
    from onnxsmith.model.attribute_text import attribute_summary

    listed = [(name, "no default") for name in function.attribute_names]
    listed += [(each.name, attribute_summary(each)) for each in function.attribute_defaults]
    rows = (Row(f"parameter:{name}", name, [Caption(text, "text")]) for name, text in listed)
    return Section("function_attributes", "Attributes", rows, 35, len(listed))
