"""Lays a library's result over the model that it was given.

A pass may change nodes, initializers and opsets. All else is taken from the original, whatever the
library made of it: metadata, doc strings, unknown fields, type records, functions, sparse
initializers, annotations and training information.
"""

from dataclasses import replace

from onnxsmith.errors import Error
from onnxsmith.model import Attribute, Graph, Model, Node, Scopes, Tensor, Type, ValueInfo
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import changed, each
from onnxsmith.model.storage import same_content


def reconciled(old: Model, new: Model) -> Model:
    """The very same record wherever the pass changed nothing."""
    graph = _graph(old.graph, new.graph)
    if old.ir_version < 4:  # every initializer is an input
        known = {info.name for info in graph.inputs}
        added = [t for t in graph.initializers if t.name not in known]
        infos = [ValueInfo(t.name, Type.of(t.dtype, t.dims)) for t in added]
        graph = changed(graph, inputs=graph.inputs.appended(*infos)) if infos else graph
    if lost := sorted(set(graph.captures) - set(old.graph.captures)):
        raise Error(f"The library’s result reads “{lost[0]}”, which it no longer makes.")
    versions = {plain_domain(opset.domain): opset.version for opset in new.opsets}
    opsets = each(
        old.opsets,
        lambda o: (
            o
            if (v := versions.get(plain_domain(o.domain), o.version)) == o.version
            else replace(o, version=v)
        ),
    )
    used = {
        plain_domain(node.domain) for scope in Scopes(Model(graph)) for node in scope.graph.nodes
    }
    if extra := [o for o in new.opsets if old.opset(o.domain) is None and o.domain in used]:
        opsets += tuple(extra)
    return changed(old, graph=graph, opsets=opsets)


def _graph(old: Graph, new: Graph) -> Graph:
    by_outputs = {node.outputs: node for node in old.nodes}
    nodes = [_node(by_outputs.pop(node.outputs, None), node) for node in new.nodes]
    if sorted(node.id for node in nodes) == sorted(node.id for node in old.nodes):
        by_id = {node.id: node for node in nodes}
        nodes = [by_id[node.id] for node in old.nodes]  # a new order alone is no change

    stored = {tensor.name: tensor for tensor in new.initializers}
    read = {name for node in old.nodes for name in node.reads()}
    needed = {entry.value for each in old.annotations for entry in each.parameters}
    needed |= {name for node in nodes for name in node.reads()}
    made = {name for node in nodes for name in node.outputs}
    initializers = []
    for tensor in old.initializers:
        if theirs := stored.pop(tensor.name, None):
            initializers.append(_tensor(tensor, theirs))
        elif tensor.name not in made and (tensor.name in needed or tensor.name not in read):
            initializers.append(tensor)  # the pass dropped it without having replaced its readers
    initializers += stored.values()

    gone = old.defined_names() - made - {tensor.name for tensor in initializers}
    gone -= {sparse.name for sparse in old.sparse_initializers}
    gone -= {info.name for info in old.inputs} - {tensor.name for tensor in old.initializers}
    return changed(
        old,
        nodes=old.nodes.updated(nodes),
        initializers=old.initializers.updated(initializers),
        inputs=old.inputs.mapped(lambda info: None if info.name in gone else info),
        value_info=old.value_info.mapped(lambda info: None if info.name in gone else info),
    )


def _node(old: Node | None, new: Node) -> Node:
    if old is None:
        return new
    if (old.op_type, plain_domain(old.domain)) != (new.op_type, plain_domain(new.domain)):
        return replace(new, id=old.id, doc_string=old.doc_string, metadata=old.metadata)
    theirs = {attribute.name: attribute for attribute in new.attributes}
    attributes = [_attribute(a, theirs.pop(a.name)) for a in old.attributes if a.name in theirs]
    result = replace(old, inputs=new.inputs, attributes=(*attributes, *theirs.values()))
    same = len(result.attributes) == len(old.attributes) and all(
        a is b for a, b in zip(result.attributes, old.attributes, strict=True)
    )
    return old if same and old.inputs == new.inputs else result


def _attribute(old: Attribute, new: Attribute) -> Attribute:
    if old.g is not None and new.g is not None:
        return changed(old, g=_graph(old.g, new.g))
    if old.graphs and len(old.graphs) == len(new.graphs):
        theirs = iter(new.graphs)
        return changed(old, graphs=each(old.graphs, lambda graph: _graph(graph, next(theirs))))
    if old.t is not None and new.t is not None:
        return changed(old, t=_tensor(old.t, new.t))
    return old if replace(new, doc_string=old.doc_string) == old else new


def _tensor(old: Tensor, new: Tensor) -> Tensor:
    if (old.dtype, old.dims, old.strings) == (new.dtype, new.dims, new.strings) and same_content(
        old.data or b"", new.data or b""
    ):
        return old
    return replace(old, dtype=new.dtype, dims=new.dims, data=new.data, strings=new.strings)
