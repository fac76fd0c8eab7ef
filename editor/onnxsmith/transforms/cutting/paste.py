"""Copying nodes: within a graph, and from one model to another."""

from collections.abc import Sequence
from dataclasses import replace

from onnxsmith.errors import Error
from onnxsmith.model import Chunked, Edit, Graph, GraphEdit, Model, Node, Scope, Scopes, ValueInfo
from onnxsmith.model.order import depends_on
from onnxsmith.model.rewrite import fresh_graph, nested_graphs
from onnxsmith.model.text import counted, listed
from onnxsmith.transforms import Report, ScopeRef, Selection, transform
from onnxsmith.transforms.cutting.boundary_types import shown_types, type_mismatch
from onnxsmith.transforms.cutting.reconcile_models import (
    OtherModel,
    convert_to_opset,
    import_dependencies,
    load_other,
    prepared_for,
)
from onnxsmith.transforms.cutting.region import region_of
from onnxsmith.transforms.cutting.standalone import keep_only
from onnxsmith.transforms.report import counts_text
from onnxsmith.transforms.rewriting.relabelling import (
    family_of,
    free_names,
    node_names,
    relabelled,
    rename_symbols,
    symbols_in,
    type_records,
    value_names,
)
from onnxsmith.transforms.rewriting.values import downstream, find_selection


def copy_of(scope: Scope, nodes: Sequence[Node]) -> Model:
    """The nodes and their weights as a model, which `paste` takes."""
    edit, region = Edit(scope.model), region_of(scope, nodes)
    keep_only(edit, region, shown_types(scope, [*region.inputs, *region.outputs]))
    return edit.finish()


@transform("Paste")
def paste(edit: Edit, *, other: OtherModel, scope: ScopeRef = "") -> Report:
    """Add the nodes and weights of another model, renamed where names clash.

    Each of its inputs is connected to the value of that name, if there is one and its type fits.
    Otherwise it becomes an input of this model or, in a subgraph or a function, stays unconnected.
    """
    target, incoming = edit.find_scope(scope), Edit(prepared_for(load_other(other), edit.model))
    if not incoming.model.graph.nodes:
        raise Error("The other model has no nodes to paste.")
    advice = "\nConvert this model to that opset first."
    notes = convert_to_opset(incoming, target.opset(), "The copy", advice)
    taken = set(symbols_in(type_records(edit.model.graph)))
    rename_symbols(incoming, free_names(symbols_in(incoming.model.graph.inputs), taken))
    reads = [i for i in incoming.model.graph.inputs if not incoming.main.initializer(i.name)]
    wired = _wired(Scopes(edit.original)[target.id], reads, incoming.model.graph)
    graph, import_notes = import_dependencies(target, incoming.model)
    unwired = [info for info in reads if info.name not in wired]
    graph = _insert(target, replace(graph, inputs=Chunked(unwired)), wired)
    if graph.inputs:
        names = listed([info.name for info in graph.inputs])
        if target.is_main:
            target.update(inputs=target.graph.inputs.appended(*graph.inputs))
        notes.append(f"New inputs: {names}." if target.is_main else f"To be connected: {names}.")
    return _report("Pasted", graph, notes + import_notes)


@transform("Duplicate")
def duplicate(edit: Edit, *, nodes: Selection) -> Report:
    """Copy nodes within their graph. The copies share the inputs, and get their own weights."""
    scope, chosen = find_selection(edit, nodes)
    region = region_of(scope, chosen)
    homes = [(scope.definer(name) or scope, name) for name in region.weights]
    graph = Graph(
        nodes=Chunked(region.nodes),
        initializers=Chunked(filter(None, (home.initializer(name) for home, name in homes))),
        sparse_initializers=Chunked(filter(None, (h.sparse_initializer(n) for h, n in homes))),
    )
    return _report("Duplicated", _insert(scope, fresh_graph(graph), set(region.inputs)), [])


def _wired(scope: Scope, reads: list[ValueInfo], copied: Graph) -> set[str]:
    """The inputs for which this scope has a matching value."""
    wanted = {info.name: info.type for info in reads if scope.definer(info.name)}
    if not scope.is_main:  # reading what comes after the node that holds this graph is a cycle
        wanted = {
            name: found
            for name, found in wanted.items()
            if _is_reachable_without_cycle(scope, name)
        }
    present = shown_types(scope, wanted)
    made = [name for node in copied.nodes for name in node.outputs if name]
    restored = [name for name in made if scope.consumers(name) and not scope.definer(name)]
    later = downstream(scope, restored)
    return {
        name
        for name, theirs in wanted.items()
        if name not in later
        and not (theirs and (ours := present[name]) and type_mismatch(ours, theirs))
    }


def _is_reachable_without_cycle(scope: Scope, name: str) -> bool:
    for inner in scope.outward():
        owner, parent = inner.place.owner, inner.parent
        if inner.defines(name):
            return True
        if owner and parent and depends_on(parent, name, owner):
            return False
    return True


def _insert(scope: GraphEdit, graph: Graph, wired: set[str]) -> Graph:
    """Add a graph's content, and return it under its new names.

    A dangling value keeps its name, so that pasting after a cut restores the edges.
    value_info is not copied: it need not hold for the new inputs.
    """
    family = family_of(scope.model, scope.function)
    made = {name for node in graph.nodes for name in node.outputs}
    gaps = {*scope.graph.captures, *(info.name for info in scope.graph.value_info)} & made
    gaps -= {name for inner in nested_graphs(*family) for name in inner.defined_names()}
    taken = (set(value_names(*family)) - gaps) | wired
    values = free_names((name for name in value_names(graph) if name not in wired), taken)
    graph = relabelled(graph, values, free_names(node_names(graph), set(node_names(*family))))
    scope.add(*graph.nodes)
    scope.add_constant(*graph.initializers)
    if scope.is_function:
        sparse = graph.sparse_initializers
        scope.add(*(Node.of("Constant", (), [each.name], sparse_value=each) for each in sparse))
    else:
        old = scope.graph
        annotations = [each for each in graph.annotations if each.tensor_name not in wired]
        scope.update(
            sparse_initializers=old.sparse_initializers.appended(*graph.sparse_initializers),
            annotations=(*old.annotations, *annotations),
        )
    return graph


def _report(verb: str, graph: Graph, notes: list[str]) -> Report:
    working = [node for node in graph.nodes if not node.is_op("Constant")] or list(graph.nodes)
    weights = len(graph.initializers) + len(graph.sparse_initializers)
    brought = counts_text({"weight": weights, "Constant node": len(graph.nodes) - len(working)})
    summary = f"{verb} {counted(len(working), 'node')}" + (f" with {brought}" if brought else "")
    labels, ids = [node.label for node in working], [node.id for node in working]
    return Report(summary, labels, notes=notes, created=ids)
