"""Renaming by one table at every depth. The table must not give two names the same new one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from onnxsmith.model import Chunked, Edit, Entry, Function, Graph, Model, Node, Type, ValueInfo
from onnxsmith.model.graph import TrainingInfo
from onnxsmith.model.rewrite import (
    changed,
    each,
    map_subgraphs,
    map_top_graphs,
    nested_graphs,
    renamed_graph,
    renamed_node,
)
from onnxsmith.progress import checkpoint

Names = Mapping[str, str]


def family_of(model: Model, function: Function | None = None) -> list[Graph]:
    """The outermost graphs that share their names: a function, or the main and training graphs."""
    training = (g for info in model.training_info for g in (info.initialization, info.algorithm))
    return [function.body] if function else [model.graph, *filter(None, training)]


def value_names(*graphs: Graph) -> list[str]:
    """Every name that these graphs or inner ones mention, in order of appearance."""
    names: list[str] = []
    for inner in nested_graphs(*graphs):
        names += (info.name for info in inner.inputs)
        names += (name for node in inner.nodes for name in (*node.inputs, *node.outputs))
        for items in (inner.initializers, inner.sparse_initializers, inner.outputs):
            names += (item.name for item in items)
        names += (info.name for info in inner.value_info)
        for annotation in inner.annotations:
            names += (annotation.tensor_name, *(entry.value for entry in annotation.parameters))
    return list(filter(None, dict.fromkeys(names)))


def node_names(*graphs: Graph) -> list[str]:
    names = (node.name for inner in nested_graphs(*graphs) for node in inner.nodes)
    return list(filter(None, dict.fromkeys(names)))


def free_names(wanted: Iterable[str], taken: set[str]) -> dict[str, str]:
    """New names for those that are taken. All the names in use afterwards join `taken`."""
    wanted = list(dict.fromkeys(wanted))
    clashing = [name for name in wanted if name in taken]
    taken.update(wanted)
    names = {}
    for name in clashing:
        number = 1
        while f"{name}_{number}" in taken:
            number += 1
        names[name] = f"{name}_{number}"
        taken.add(names[name])
    return names


def relabelled(graph: Graph, values: Names, nodes: Names) -> Graph:
    """Unlike `renamed_graph`, this also renames the values that inner graphs define."""

    def visit(node: Node) -> Node:
        checkpoint()
        if node.attributes:
            # A node is renamed without its attributes, or what they capture would be renamed twice.
            attributes = map_subgraphs(node, lambda g: relabelled(g, values, nodes)).attributes
            bare = replace(node, attributes=())
            if (renamed := visit(bare)) is bare:
                return changed(node, attributes=attributes)
            return replace(renamed, attributes=attributes)
        node = renamed_node(node, values)
        return replace(node, name=nodes[node.name]) if node.name in nodes else node

    bare = replace(graph, nodes=Chunked())
    renamed = renamed_graph(bare, values)
    return changed(graph if renamed is bare else renamed, nodes=graph.nodes.mapped(visit))


def relabel(edit: Edit, values: Names, nodes: Names) -> None:
    """Rename in the whole model: functions and training information too."""

    def rebound(entry: Entry) -> Entry:
        key, value = entry.key, entry.value
        return changed(entry, key=values.get(key, key), value=values.get(value, value))

    def training(info: TrainingInfo) -> TrainingInfo:
        return changed(
            info,
            initialization_binding=each(info.initialization_binding, rebound),
            update_binding=each(info.update_binding, rebound),
        )

    edit.set_model(map_top_graphs(edit.model, lambda graph: relabelled(graph, values, nodes)))
    edit.update(training_info=each(edit.model.training_info, training))


def symbols_in(infos: Iterable[ValueInfo]) -> list[str]:
    """The named dimensions of these values."""
    found: list[str] = []
    for info in infos:
        value_type = info.type
        while value_type is not None:
            found += (size for size in value_type.shape or () if isinstance(size, str))
            value_type = value_type.element
    return list(dict.fromkeys(found))


def type_records(graph: Graph) -> Iterator[ValueInfo]:
    for inner in nested_graphs(graph):
        yield from (*inner.inputs, *inner.outputs, *inner.value_info)


def with_symbols(old: Type, symbols: Names) -> Type:
    for kind in ("sequence", "optional", "map"):
        if (container := getattr(old, kind)) and container.element:
            element = with_symbols(container.element, symbols)
            return changed(old, **{kind: changed(container, element=element)})
    shape = old.shape or ()
    if symbols.keys().isdisjoint(shape):
        return old
    return old.with_shape(symbols.get(s, s) if isinstance(s, str) else s for s in shape)


def rename_symbols(edit: Edit, symbols: Names) -> None:
    def renamed(info: ValueInfo) -> ValueInfo:
        return changed(info, type=info.type and with_symbols(info.type, symbols))

    for scope in edit if symbols else ():
        graph = scope.graph
        scope.update(
            inputs=graph.inputs.mapped(renamed),
            outputs=graph.outputs.mapped(renamed),
            value_info=graph.value_info.mapped(renamed),
        )
