"""Merges two graphs: resolves name clashes, and connects outputs to inputs."""

from onnxsmith.model import Edit, Graph, GraphEdit, Model, Node, Scope, Tensor, ValueInfo
from onnxsmith.model.tensor import same_values
from onnxsmith.model.text import quoted
from onnxsmith.schemas.schema import is_standard
from onnxsmith.transforms import Report
from onnxsmith.transforms.cutting.connections import Connection
from onnxsmith.transforms.rewriting.relabelling import (
    family_of,
    free_names,
    node_names,
    relabelled,
    value_names,
)
from onnxsmith.transforms.rewriting.values import bound_names


def merge_graph(
    edit: Edit,
    graph: Graph,
    connections: list[Connection],
    *,
    before: bool,
    keep_outputs: bool,
    report: Report,
) -> None:
    """Add a graph to the main one, after it or before it."""
    base, incoming = edit.main, Edit(Model(graph, ir_version=4)).main
    first, second = (incoming, base) if before else (base, incoming)
    _remove_connected_io(first, second, connections, keep_outputs)
    common = {j.input for j in connections if j.input == j.source and j.mismatch != "dtype"}
    common |= _share_equal_weights(base, incoming)
    ours, theirs = _resolve_name_clashes(base, incoming, common, report)
    sources, inputs = (theirs, ours) if before else (ours, theirs)
    for connection in connections:
        _connect(
            second,
            connection,
            sources.get(connection.source, connection.source),
            inputs.get(connection.input, connection.input),
        )
    _append_graph(base, incoming.graph, before)


def _remove_connected_io(
    first: GraphEdit, second: GraphEdit, connections: list[Connection], keep_outputs: bool
) -> None:
    fed, sources = (
        {connection.input for connection in connections},
        {connection.source for connection in connections},
    )
    second.forget(fed)
    second.update(inputs=[info for info in second.graph.inputs if info.name not in fed])
    if not keep_outputs:
        graph = first.graph
        joined = {info.name: info for info in graph.outputs if info.name in sources}
        records = [info for info in joined.values() if _is_worth_recording(first, info)]
        first.update(
            outputs=[info for info in graph.outputs if info.name not in joined],
            value_info=graph.value_info.appended(*records),
        )


def _is_worth_recording(scope: Scope, info: ValueInfo) -> bool:
    """A graph without value_info gets none that inference would find by itself."""
    producer = scope.producer(info.name)
    if producer is None or scope.value_info(info.name):
        return False
    described = info.doc_string or info.metadata
    return bool(scope.graph.value_info or described or not is_standard(producer.domain))


def _share_equal_weights(base: GraphEdit, incoming: GraphEdit) -> set[str]:
    bound = bound_names(base) | bound_names(incoming)
    shared = {
        tensor.name
        for tensor in incoming.graph.initializers
        if tensor.name not in bound and _is_equal(base, incoming, tensor)
    }
    incoming.forget(shared)
    return shared


def _is_equal(base: Scope, incoming: Scope, theirs: Tensor) -> bool:
    ours = base.initializer(theirs.name) and base.constant(theirs.name)
    return ours is not None and not incoming.input(theirs.name) and same_values(ours, theirs)


def _interface(graph: Graph) -> list[str]:
    return [info.name for info in (*graph.inputs, *graph.outputs)]


def _resolve_name_clashes(
    base: GraphEdit, incoming: GraphEdit, common: set[str], report: Report
) -> tuple[dict[str, str], dict[str, str]]:
    """Incoming values are renamed, but their inputs and outputs outrank intermediate values."""
    names, interface = value_names(incoming.graph), _interface(incoming.graph)
    fixed = common | set(_interface(base.graph))
    displaced = [name for name in interface if name not in fixed and base.mentions(name)]
    ours = free_names(displaced, {*value_names(*family_of(base.model)), *names})
    if ours:
        base.rename(ours)
    theirs = free_names(
        (n for n in names if n not in common), set(value_names(*family_of(base.model))) | common
    )
    nodes = free_names(node_names(incoming.graph), set(node_names(*family_of(base.model))))
    incoming.set_graph(relabelled(incoming.graph, theirs, nodes))
    report.changed += [f"this model’s {old} is now {new}" for old, new in ours.items()]
    report.changed += [f"the other’s {old} is now {new}" for old, new in theirs.items()]
    report.notes += [
        f"Both models have {quoted(name)}, so the other’s is now {quoted(theirs[name])}."
        for name in dict.fromkeys(interface)
        if name in theirs
    ]
    return ours, theirs


def _connect(second: GraphEdit, connection: Connection, source: str, name: str) -> None:
    if name == source:
        return
    if connection.mismatch == "dtype" and connection.wanted:
        bridge = Node.of("Cast", [source], [name], to=connection.wanted.dtype)
    elif second.output(name):
        bridge = Node.of("Identity", [source], [name])
    else:
        second.rename({name: source})
        return
    second.update(nodes=second.graph.nodes.inserted(0, [bridge]))


def _append_graph(base: GraphEdit, graph: Graph, before: bool) -> None:
    old = base.graph
    first, second = (graph, old) if before else (old, graph)

    def both(field: str) -> list[ValueInfo]:
        known = {info.name for info in getattr(first, field)}
        return [*getattr(first, field), *(i for i in getattr(second, field) if i.name not in known)]

    keys = {entry.key for entry in old.metadata}
    base.update(
        nodes=old.nodes.inserted(0 if before else len(old.nodes), graph.nodes),
        inputs=both("inputs"),
        outputs=both("outputs"),
        value_info=both("value_info"),
        sparse_initializers=old.sparse_initializers.appended(*graph.sparse_initializers),
        annotations=(*old.annotations, *graph.annotations),
        metadata=(*old.metadata, *(entry for entry in graph.metadata if entry.key not in keys)),
    )
    base.add_constant(*graph.initializers)
