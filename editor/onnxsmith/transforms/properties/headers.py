"""The properties of the model and its graphs: names, versions, doc strings and metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from onnxsmith.errors import Error
from onnxsmith.model import Edit, Entry, GraphEdit, Opset
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.record import lookup, with_entry
from onnxsmith.model.rewrite import each
from onnxsmith.transforms import Option, Report, ScopeRef, transform
from onnxsmith.transforms.properties.nodes import Doc, given
from onnxsmith.transforms.properties.values import describe

_LARGEST = 2**63 - 1


@transform("Set Model Properties", quick=True)
def set_model(
    edit: Edit,
    *,
    ir_version: Annotated[int | None, Option("IR version", minimum=1, maximum=_LARGEST)] = None,
    producer_name: Annotated[str | None, Option("Producer")] = None,
    producer_version: Annotated[str | None, Option("Producer version")] = None,
    domain: Annotated[str | None, Option("Domain", "Such as com.example.")] = None,
    model_version: Annotated[
        int | None, Option("Model version", minimum=0, maximum=_LARGEST)
    ] = None,
    doc: Doc = None,
) -> Report:
    """Set fields of the model's header. Nothing else changes with them."""
    was = edit.model.ir_version
    fields = given(
        ir_version=ir_version,
        producer_name=producer_name,
        producer_version=producer_version,
        domain=domain,
        model_version=model_version,
        doc_string=doc,
    )
    edit.update(**fields)
    names = " and ".join(fields).replace("_", " ").replace("ir ", "IR ")
    report = Report(f"Set the model’s {names}")
    if ir_version and (ir_version < 4) != (was < 4) and edit.model.graph.initializers:
        report.notes.append(
            "Up to IR 3 every initializer must also be an input; from IR 4 such an input can be "
            "overridden, so it is no longer a constant."
        )
    return report


@transform("Set Graph Properties", quick=True)
def set_graph(
    edit: Edit,
    *,
    name: Annotated[str | None, Option("Name")] = None,
    doc: Doc = None,
    scope: ScopeRef = "",
) -> Report:
    """Set the name or doc string of a graph or function. Calls are renamed with a function."""
    fields, graph = given(name=name, doc_string=doc), edit.find_scope(scope)
    if name is not None and name != graph.graph.name:
        if not name.strip():
            raise Error("A graph needs a name.")
        if graph.is_function:
            _rename_calls(graph, name)
    graph.update(**fields)
    return Report(f"Set the {' and '.join(fields).replace('_', ' ')} of {graph.place.title}")


def _rename_calls(body: GraphEdit, name: str) -> None:
    model, function = body.model, body.function
    assert function is not None
    if any(other.key == replace(function, name=name).key for other in model.functions):
        raise Error(f"There is already a function “{name}” in that domain.")
    for scope in body.edit:
        calls = [node for node in scope.graph.nodes if model.function_for(node) is function]
        scope.replace(*(replace(node, op_type=name) for node in calls))


@transform("Set Opset Import", quick=True)
def set_opset(
    edit: Edit,
    *,
    version: Annotated[
        int, Option("Version", "0 removes the import.", minimum=0, maximum=2**31 - 1)
    ],
    domain: Annotated[str, Option("Domain", "By default ai.onnx.")] = "",
    scope: Annotated[str, Option("Function", "A function, instead of the model.")] = "",
) -> Report:
    """Set the version at which a domain is imported. No node is converted: see convert-opset."""
    graph, domain = edit.find_scope(scope), plain_domain(domain.strip())
    was, title = graph.opset(domain), domain or "ai.onnx"
    if not version:
        if was is None:
            raise Error(f"{title} is not imported.")
        opsets = tuple(old for old in graph.opsets if plain_domain(old.domain) != domain)
    elif was is None:
        opsets = (*graph.opsets, Opset(domain, version))
    else:
        opsets = tuple(
            replace(old, version=version) if plain_domain(old.domain) == domain else old
            for old in graph.opsets
        )
    if function := graph.function:
        new = replace(function, opsets=opsets)
        edit.update(functions=each(edit.model.functions, lambda f: new if f is function else f))
    else:
        edit.update(opsets=opsets)
    report = Report(f"Imported {title} {version}" if version else f"Removed the import of {title}")
    if was and version and was != version:
        report.notes.append(f"Only the number changed: the nodes are still written for {was}.")
    return report


@transform("Set Metadata", quick=True)
def set_metadata(
    edit: Edit,
    *,
    entries: Annotated[Mapping[str, str] | None, Option("Entries", "The keys to set.")] = None,
    remove: Annotated[Sequence[str], Option("Remove", "The keys to remove.", verbatim=True)] = (),
    node: Annotated[str | None, Option("Node", "A node, instead of the model.")] = None,
    value: Annotated[str | None, Option("Value", "A value, instead of the model.")] = None,
    scope: Annotated[
        str | None, Option("Graph", "A graph (empty for the main one), or the one with the value.")
    ] = None,
) -> Report:
    """Set or remove metadata of the model, a graph, a node or a value."""
    entries = entries or {}
    if not entries and not remove:
        raise Error("Nothing to set: give entries, or keys to remove.")
    if any(not key.strip() for key in entries):
        raise Error("A metadata entry needs a key.")
    if node is not None and value is not None:
        raise Error("Give a node or a value, not both.")

    def change(record: Any) -> Any:
        return replace(record, metadata=_updated(record.metadata, entries, remove))

    if node is not None:
        graph, found = edit.find_node(node)
        graph.replace(change(found))
    elif value is not None:
        describe(edit.find_value(value, scope or ""), value, change)
    elif scope is not None:
        graph = edit.find_scope(scope)
        graph.set_graph(change(graph.graph))
    else:
        edit.set_model(change(edit.model))
    return Report(f"{'Set' if entries else 'Removed'} metadata {', '.join(entries or remove)}")


def _updated(
    old: tuple[Entry, ...], entries: Mapping[str, str], remove: Sequence[str]
) -> tuple[Entry, ...]:
    for key in remove:
        if lookup(old, key) is None:
            raise Error(f"There is no metadata key “{key}”.")
    fresh = [key for key in entries if lookup(old, key) is None]
    if len(fresh) == len(remove) == 1:  # a renamed key keeps its place
        old = tuple(replace(e, key=fresh[0]) if e.key == remove[0] else e for e in old)
    for key, value in (*dict.fromkeys(remove).items(), *entries.items()):
        old = with_entry(old, key, value)
    return old
