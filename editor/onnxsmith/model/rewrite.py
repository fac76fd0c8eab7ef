"""Walks over nested records, and changed copies: the very same record if nothing changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import is_
from typing import Any, TypeVar

from onnxsmith.model.attribute import Attribute
from onnxsmith.model.graph import Annotation, Graph, Model, Node, Sharding, TrainingInfo
from onnxsmith.model.record import Record, new_id, replace
from onnxsmith.model.tensor import SparseTensor, Tensor

R = TypeVar("R", bound=Record)
T = TypeVar("T")


def changed(record: R, **fields: Any) -> R:
    """Like `dataclasses.replace`, but the very same record if every field is the same object."""
    for name, value in fields.items():
        if getattr(record, name) is not value:
            return replace(record, **fields)
    return record


def each(items: tuple[T, ...], function: Callable[[T], T]) -> tuple[T, ...]:
    mapped = tuple(map(function, items))
    return items if all(map(is_, items, mapped)) else mapped


def nested_graphs(*graphs: Graph) -> Iterator[Graph]:
    """These graphs and all those inside them."""
    pending = list(reversed(graphs))
    while pending:
        yield (graph := pending.pop())
        pending += [g for node in graph.nodes if node.attributes for _, g in node.subgraphs()][::-1]


def nested_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """These nodes, each followed by those in its subgraphs."""
    for node in nodes:
        yield node
        for _, graph in node.subgraphs():
            yield from nested_nodes(graph.nodes)


def map_subgraphs(node: Node, function: Callable[[Graph], Graph]) -> Node:
    """Pass the node's own subgraphs through `function`, which goes deeper if it wants to."""

    def visit(attribute: Attribute) -> Attribute:
        if attribute.g is None and not attribute.graphs:
            return attribute
        return changed(
            attribute,
            g=attribute.g and function(attribute.g),
            graphs=each(attribute.graphs, function),
        )

    return changed(node, attributes=each(node.attributes, visit)) if node.attributes else node


def map_top_graphs(model: Model, function: Callable[[Graph], Graph]) -> Model:
    """Pass the main graph, the function bodies and the training graphs through `function`."""

    def training(info: TrainingInfo) -> TrainingInfo:
        return changed(
            info,
            initialization=info.initialization and function(info.initialization),
            algorithm=info.algorithm and function(info.algorithm),
        )

    return changed(
        model,
        graph=function(model.graph),
        functions=each(model.functions, lambda f: f.with_body(function(f.body))),
        training_info=each(model.training_info, training),
    )


def map_tensors(model: Model, function: Callable[[Tensor], Tensor]) -> Model:
    """Pass every tensor through `function`: initializers, attributes and sparse parts."""

    def sparse(tensor: SparseTensor) -> SparseTensor:
        return changed(
            tensor,
            values=tensor.values and function(tensor.values),
            indices=tensor.indices and function(tensor.indices),
        )

    def attribute(old: Attribute) -> Attribute:
        if old.t is not None and (tensor := function(old.t)) is not old.t:
            old = replace(old, t=tensor)
        if old.g or old.graphs or old.tensors or old.sparse_tensor or old.sparse_tensors:
            return changed(
                old,
                g=old.g and graph(old.g),
                graphs=each(old.graphs, graph),
                tensors=each(old.tensors, function),
                sparse_tensor=old.sparse_tensor and sparse(old.sparse_tensor),
                sparse_tensors=each(old.sparse_tensors, sparse),
            )
        return old

    def node(old: Node) -> Node:
        attributes = old.attributes and each(old.attributes, attribute)
        return old if attributes is old.attributes else replace(old, attributes=attributes)

    def graph(old: Graph) -> Graph:
        return changed(
            old,
            initializers=old.initializers.mapped(function),
            sparse_initializers=old.sparse_initializers.mapped(sparse),
            nodes=old.nodes.mapped(node),
        )

    model = map_top_graphs(model, graph)
    functions = each(
        model.functions,
        lambda f: changed(f, attribute_defaults=each(f.attribute_defaults, attribute)),
    )
    return changed(model, functions=functions)


def all_tensors(model: Model) -> list[Tensor]:
    """Every tensor, in the order in which `map_tensors` meets them."""
    found: list[Tensor] = []

    def collect(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(model, collect)
    return found


def fresh_node(node: Node) -> Node:
    """A copy with new ids throughout, fit to stand beside the original."""
    return replace(map_subgraphs(node, fresh_graph), id=new_id())


def fresh_graph(graph: Graph) -> Graph:
    return replace(graph, nodes=graph.nodes.mapped(fresh_node), id=new_id())


def renamed_node(node: Node, names: Mapping[str, str], *, outputs: bool = True) -> Node:
    """Rename what a node reads, in its subgraphs too, and by default what it writes."""

    def renamed(own: tuple[str, ...]) -> tuple[str, ...]:
        return own if names.keys().isdisjoint(own) else each(own, lambda n: names.get(n, n))

    def inner(graph: Graph) -> Graph:
        # A name that the subgraph defines for itself hides the outer one.
        seen = {name: names[name] for name in graph.captures if name in names}
        return renamed_graph(graph, seen) if seen else graph

    def sharding(old: Sharding) -> Sharding:
        return changed(old, tensor_name=names.get(old.tensor_name, old.tensor_name))

    devices = node.device_configurations and each(
        node.device_configurations, lambda d: changed(d, shardings=each(d.shardings, sharding))
    )
    return changed(
        map_subgraphs(node, inner),
        inputs=renamed(node.inputs),
        outputs=renamed(node.outputs) if outputs else node.outputs,
        device_configurations=devices,
    )


def renamed_graph(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Change every mention of these value names, here and in the subgraphs that see them."""
    keys = names.keys()

    def named(item: Any) -> Any:
        return replace(item, name=names[item.name]) if item.name in names else item

    def node(old: Node) -> Node:
        untouched = keys.isdisjoint(old.outputs) and keys.isdisjoint(old.reads())
        return old if untouched else renamed_node(old, names)

    def annotation(old: Annotation) -> Annotation:
        return changed(
            old,
            tensor_name=names.get(old.tensor_name, old.tensor_name),
            parameters=each(
                old.parameters, lambda e: changed(e, value=names.get(e.value, e.value))
            ),
        )

    return changed(
        graph,
        nodes=graph.nodes.mapped(node),
        inputs=graph.inputs.mapped(named),
        outputs=graph.outputs.mapped(named),
        initializers=graph.initializers.mapped(named),
        sparse_initializers=graph.sparse_initializers.mapped(
            lambda sparse: changed(sparse, values=sparse.values and named(sparse.values))
        ),
        value_info=graph.value_info.mapped(named),
        annotations=each(graph.annotations, annotation),
    )
