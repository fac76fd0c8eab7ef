"""Two graphs made one: the names that must give way, and the wires between them."""

from onnxsmith.model import Edit, Graph, GraphEdit, Model, Node, Scope, Tensor, ValueInfo
from onnxsmith.model.text import quoted
from onnxsmith.schemas.schema import is_standard
from onnxsmith.transforms import Report
from onnxsmith.transforms.cutting.connections import Joint
from onnxsmith.transforms.rewriting.relabelling import (
    family_of,
    free_names,
    node_names,
    relabelled,
    value_names,
)
from onnxsmith.transforms.rewriting.values import bound_names, same_values


def unite(
    edit: Edit,
    graph: Graph,
    joints: list[Joint],
    *,
    before: bool,
    keep_outputs: bool,
    report: Report,
) -> None:
    """Add a graph to the main one, after it or before it."""
    host, guest = edit.main, Edit(Model(graph, ir_version=4)).main
    first, second = (guest, host) if before else (host, guest)
    _close_ends(first, second, joints, keep_outputs)
    common = {j.input for j in joints if j.input == j.source and j.misfit != "dtype"}
    common |= _share_equal_weights(host, guest)
    ours, theirs = _part_names(host, guest, common, report)
    sources, inputs = (theirs, ours) if before else (ours, theirs)
    for joint in joints:
        _connect(
            second,
            joint,
            sources.get(joint.source, joint.source),
            inputs.get(joint.input, joint.input),
        )
    _absorb(host, guest.graph, before)


def _close_ends(
    first: GraphEdit, second: GraphEdit, joints: list[Joint], keep_outputs: bool
) -> None:
    fed, sources = {joint.input for joint in joints}, {joint.source for joint in joints}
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
    """A graph without type records gets none that inference would find by itself."""
    producer = scope.producer(info.name)
    if producer is None or scope.value_info(info.name):
        return False
    described = info.doc_string or info.metadata
    return bool(scope.graph.value_info or described or not is_standard(producer.domain))


def _share_equal_weights(host: GraphEdit, guest: GraphEdit) -> set[str]:
    bound = bound_names(host) | bound_names(guest)
    shared = {
        tensor.name
        for tensor in guest.graph.initializers
        if tensor.name not in bound and _is_equal(host, guest, tensor)
    }
    guest.forget(shared)
    return shared


def _is_equal(host: Scope, guest: Scope, theirs: Tensor) -> bool:
    ours = host.initializer(theirs.name) and host.constant(theirs.name)
    return ours is not None and not guest.input(theirs.name) and same_values(ours, theirs)


def _interface(graph: Graph) -> list[str]:
    return [info.name for info in (*graph.inputs, *graph.outputs)]


def _part_names(
    host: GraphEdit, guest: GraphEdit, common: set[str], report: Report
) -> tuple[dict[str, str], dict[str, str]]:
    """The guest gives way, except that its inputs and outputs outrank the host’s inner values."""
    names, interface = value_names(guest.graph), _interface(guest.graph)
    fixed = common | set(_interface(host.graph))
    yielding = [name for name in interface if name not in fixed and host.mentions(name)]
    ours = free_names(yielding, {*value_names(*family_of(host.model)), *names})
    if ours:
        host.rename(ours)
    theirs = free_names(
        (n for n in names if n not in common), set(value_names(*family_of(host.model))) | common
    )
    nodes = free_names(node_names(guest.graph), set(node_names(*family_of(host.model))))
    guest.set_graph(relabelled(guest.graph, theirs, nodes))
    report.changed += [f"this model’s {old} is now {new}" for old, new in ours.items()]
    report.changed += [f"the other’s {old} is now {new}" for old, new in theirs.items()]
    report.notes += [
        f"Both models have {quoted(name)}, so the other’s is now {quoted(theirs[name])}."
        for name in dict.fromkeys(interface)
        if name in theirs
    ]
    return ours, theirs


def _connect(second: GraphEdit, joint: Joint, source: str, name: str) -> None:
    if name == source:
        return
    if joint.misfit == "dtype" and joint.wanted:
        bridge = Node.of("Cast", [source], [name], to=joint.wanted.dtype)
    elif second.output(name):
        bridge = Node.of("Identity", [source], [name])
    else:
        second.rename({name: source})
        return
    second.update(nodes=second.graph.nodes.inserted(0, [bridge]))


def _absorb(host: GraphEdit, graph: Graph, before: bool) -> None:
    old = host.graph
    first, second = (graph, old) if before else (old, graph)

    def both(field: str) -> list[ValueInfo]:
        known = {info.name for info in getattr(first, field)}
        return [*getattr(first, field), *(i for i in getattr(second, field) if i.name not in known)]

    keys = {entry.key for entry in old.metadata}
    host.update(
        nodes=old.nodes.inserted(0 if before else len(old.nodes), graph.nodes),
        inputs=both("inputs"),
        outputs=both("outputs"),
        value_info=both("value_info"),
        sparse_initializers=old.sparse_initializers.appended(*graph.sparse_initializers),
        annotations=(*old.annotations, *graph.annotations),
        metadata=(*old.metadata, *(entry for entry in graph.metadata if entry.key not in keys)),
    )
    host.add_constant(*graph.initializers)
