"""The nodes that a call of a function stands for."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from onnxsmith.model import (
    Attribute,
    Edit,
    Function,
    Graph,
    Model,
    Node,
    Opset,
    Scope,
    Scopes,
    ValueInfo,
)
from onnxsmith.model.graph import plain_domain
from onnxsmith.model.rewrite import (
    changed,
    fresh_graph,
    map_subgraphs,
    map_top_graphs,
    renamed_graph,
)
from onnxsmith.schemas.catalogue import schema_at
from onnxsmith.transforms.rewriting.derived import stem


def instantiate(
    edit: Edit, function: Function, call: Node, *, resolve: bool = True
) -> tuple[list[Node], list[ValueInfo]]:
    """The body, wired to the call and with names of its own, and the types that it records.

    Without `resolve`, references to attributes stay: they belong to a function further out.
    """
    prefix = stem(call)
    names = {name: call.input(slot) for slot, name in enumerate(function.inputs)}
    copies = []  # of results that are an input, or the same value as another result
    for inner, outer in zip(function.outputs, call.outputs, strict=False):
        if outer and inner in names:
            copies.append(Node.of("Identity", [names[inner]], [outer]))
        elif outer:
            names[inner] = outer
    shared = set(names)

    def localized(graph: Graph, given: dict[str, str]) -> Graph:
        # Inner graphs go first, so that no name of theirs can hide one that comes from the call.
        graph = replace(graph, nodes=graph.nodes.mapped(own))
        local = sorted(graph.defined_names() - given.keys())
        return renamed_graph(graph, given | {n: edit.unique_name(_under(prefix, n)) for n in local})

    def own(node: Node) -> Node:
        name = node.name and edit.unique_node_name(_under(prefix, node.name))
        return replace(map_subgraphs(node, lambda graph: localized(graph, {})), name=name)

    body = fresh_graph(function.body)
    kept = [info for info in body.value_info if info.name not in shared]
    body = localized(replace(body, value_info=body.value_info.updated(kept)), names)
    given = {each.name: each for each in (*function.attribute_defaults, *call.attributes)}
    nodes = [resolved(node, given) if resolve else node for node in body.nodes]
    return [*nodes, *copies], list(body.value_info)


def resolved(node: Node, given: dict[str, Attribute]) -> Node:
    """An attribute that refers to one that is not given is left out."""
    node = map_subgraphs(
        node, lambda g: changed(g, nodes=g.nodes.mapped(lambda inner: resolved(inner, given)))
    )
    if not any(each.ref_attr_name for each in node.attributes):
        return node
    attributes = []
    for each in node.attributes:
        if not each.ref_attr_name:
            attributes.append(each)
        elif value := given.get(each.ref_attr_name):
            graphs = tuple(map(fresh_graph, value.graphs))
            attributes.append(
                replace(value, name=each.name, g=value.g and fresh_graph(value.g), graphs=graphs)
            )
    return replace(node, attributes=tuple(attributes))


def bodies_of(model: Model, node: Node) -> list[Graph]:
    """The subgraphs that a node holds, and the function that it calls."""
    function = model.function_for(node)
    return [*(graph for _, graph in node.subgraphs()), *([function.body] if function else [])]


def called_functions(model: Model, nodes: Iterable[Node]) -> list[Function]:
    """Those that these nodes reach, at any depth, in the model's order."""
    reached: set[int] = set()
    pending = list(nodes) if model.functions else []
    while pending:
        node = pending.pop()
        pending += (inner for _, graph in node.subgraphs() for inner in graph.nodes)
        if (function := model.function_for(node)) and function.id not in reached:
            reached.add(function.id)
            pending += function.nodes
    return [function for function in model.functions if function.id in reached]


class OmittedInputs:
    """The inputs of functions that some call leaves out. No new node may depend on one."""

    def __init__(self, model: Model) -> None:
        self.by_function: dict[int, set[str]] = {}
        calls = [
            (scope, node, function)
            for scope in (Scopes(model) if model.functions else ())
            for node in scope.graph.nodes
            if (function := model.function_for(node))
        ]
        # An input that is left out may be handed on to a further call.
        while found := [
            (function.id, name)
            for scope, call, function in calls
            for slot, name in enumerate(function.inputs)
            if name not in self.by_function.get(function.id, ())
            if not call.input(slot) or self.holds(scope, call.input(slot))
        ]:
            for function_id, name in found:
                self.by_function.setdefault(function_id, set()).add(name)

    def holds(self, scope: Scope, name: str) -> bool:
        home = scope.definer(name) if self.by_function else None
        return home is not None and name in self.by_function.get(home.id, ())


def remove_uncalled(edit: Edit, among: Container[int] | None = None) -> list[str]:
    """Remove the functions that nothing calls, or only those with these ids. Returns the names."""
    model = edit.model
    staying = [f for f in model.functions if among is not None and f.id not in among]
    graphs = [model.graph, *(function.body for function in staying)]
    graphs += [
        g for info in model.training_info for g in (info.initialization, info.algorithm) if g
    ]
    staying += called_functions(model, (node for graph in graphs for node in graph.nodes))
    kept = {function.id for function in staying}
    if len(kept) < len(model.functions):
        edit.update(functions=tuple(f for f in model.functions if f.id in kept))
    return [function.name for function in model.functions if function.id not in kept]


def remove_unused_imports(edit: Edit, domains: set[str]) -> None:
    """Remove the opset imports of those of these domains that no node or function has."""
    used = {node.domain for _, node in edit.walk()} | {f.domain for f in edit.model.functions}
    if gone := domains - used:

        def kept(opsets: tuple[Opset, ...]) -> tuple[Opset, ...]:
            return tuple(opset for opset in opsets if opset.domain not in gone)

        functions = tuple(changed(f, opsets=kept(f.opsets)) for f in edit.model.functions)
        edit.update(opsets=kept(edit.model.opsets), functions=functions)


FunctionKey = tuple[str, str, str]  # domain, name and overload


def with_functions_renamed(model: Model, keys: Mapping[FunctionKey, FunctionKey]) -> Model:
    """Calls follow. Opset imports are left to the caller."""

    def call(node: Node) -> Node:
        node = map_subgraphs(node, graph)
        new = keys.get((plain_domain(node.domain), node.op_type, node.overload))
        return replace(node, domain=new[0], op_type=new[1], overload=new[2]) if new else node

    def graph(old: Graph) -> Graph:
        return changed(old, nodes=old.nodes.mapped(call))

    def function(old: Function) -> Function:
        new = keys.get(old.key)
        return replace(old, domain=new[0], name=new[1], overload=new[2]) if new else old

    model = map_top_graphs(model, graph)
    return replace(model, functions=tuple(map(function, model.functions)))


def changed_meanings(
    model: Model, nodes: Iterable[Node], domain: str, old: int, new: int
) -> list[str]:
    """The operators of one domain that are not known to be the same in two of its versions."""
    operators = dict.fromkeys(
        node.op_type
        for node in nodes
        if old != new and plain_domain(node.domain) == domain and not model.function_for(node)
    )
    return [
        op_type
        for op_type in operators
        if (schema := schema_at(model, domain, op_type, old)) is None
        or schema is not schema_at(model, domain, op_type, new)
    ]


def _under(prefix: str, name: str) -> str:
    return f"{prefix}/{name.removeprefix('/')}"
