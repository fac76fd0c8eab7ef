"""Variants of a model that let a run be watched: tagged nodes, and inner values as outputs."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace

import numpy as np

from onnxsmith.errors import Error
from onnxsmith.model import (
    Attribute,
    Chunked,
    Edit,
    Graph,
    GraphEdit,
    Model,
    Node,
    Scope,
    Scopes,
    Tensor,
)
from onnxsmith.model.dtypes import numpy_dtype
from onnxsmith.model.rewrite import changed, map_subgraphs, map_top_graphs
from onnxsmith.model.types import Type, ValueInfo

Point = tuple[int, str]  # a graph's id and the name of a value in it

TAG = re.compile(r"@node(\d+)@")


def tagged(model: Model) -> Model:
    """Each node is named after its id, so that onnxruntime's messages and timings point to it."""

    def node(old: Node) -> Node:
        return replace(map_subgraphs(old, graph), name=f"@node{old.id}@")

    def graph(old: Graph) -> Graph:
        return changed(old, nodes=old.nodes.mapped(node))

    return map_top_graphs(model, graph)


def exposing(
    model: Model, points: Iterable[Point], dtype_of: Callable[[Point], int]
) -> tuple[Model, dict[Point, str]]:
    """A model that computes only these values, and the name of the output for each.

    A value inside a Loop or Scan comes out stacked over the iterations, and one inside a function
    is that of its first call.
    """
    edit = Edit(model)
    names = {point: _lifted(edit[point[0]], point[1], dtype_of(point)) for point in points}
    model = edit.model
    main = Scopes(model).main
    outputs = list(dict.fromkeys(names.values()))
    needed, _ = _ancestors(main, outputs)
    graph = replace(
        model.graph,
        nodes=model.graph.nodes.mapped(lambda node: node if node.id in needed else None),
        outputs=Chunked(main.input(name) or ValueInfo(name) for name in outputs),
    )
    return replace(model, graph=graph), names


def isolating(
    model: Model, names: Iterable[str], cuts: Mapping[str, Type]
) -> tuple[Model, dict[str, str], set[str]]:
    """A model that computes values of the main graph, and takes any of `cuts` as an input.

    Also the name of the output for each value, and which of `cuts` it takes.
    """
    edit, names = Edit(model), list(names)
    needed, fed = _ancestors(edit.main, names, cuts)
    renamed = {name: edit.unique_name("probe") for name in fed}

    def kept(node: Node) -> Node | None:
        if node.id not in needed:
            return None
        return replace(node, outputs=tuple(renamed.get(name, name) for name in node.outputs))

    outputs = {name: renamed.get(name, name) for name in names}
    graph = replace(
        model.graph,
        nodes=model.graph.nodes.mapped(kept),
        inputs=model.graph.inputs.appended(*(ValueInfo(name, cuts[name]) for name in sorted(fed))),
        outputs=Chunked(map(ValueInfo, outputs.values())),
        value_info=Chunked(()),
    )
    return replace(model, graph=graph), outputs, fed


def _ancestors(
    main: Scope, names: Iterable[str], cuts: Container[str] = ()
) -> tuple[set[int], set[str]]:
    """The ids of the nodes that compute these values, and the `cuts` at which the walk stopped."""
    needed: set[int] = set()
    reached: set[str] = set()
    pending = list(names)
    while pending:
        for node in main.producers(pending.pop()):
            if node.id not in needed:
                needed.add(node.id)
                reached.update(name for name in node.reads() if name in cuts)
                pending += (name for name in node.reads() if name not in cuts)
    return needed, reached


def _lifted(scope: GraphEdit, name: str, dtype: int) -> str:
    """Hand a value outward until the main graph has it, and return its name there."""
    edit = scope.edit
    for _ in range(len(edit.places)):
        if scope.is_main:
            return name
        position = len(scope.graph.outputs)
        _add_output(scope, Node.of("Identity", [name], [edit.unique_name("probe")]))
        outer, owner = _owner(scope)
        if owner.is_op("If"):
            for _, branch in owner.subgraphs():
                if branch.id != scope.id:
                    nothing = Tensor.of(np.zeros(0, numpy_dtype(dtype)))
                    filler = Node.of("Constant", [], [edit.unique_name("probe")], value=nothing)
                    _add_output(edit[branch.id], filler)
            outer, owner = _owner(scope)
        elif owner.is_op("Loop"):
            position -= 1  # the body's first output is the condition
        elif owner.is_op("Scan"):
            for key in ("scan_output_axes", "scan_output_directions"):
                if owner.attribute(key):
                    owner = owner.with_attribute(Attribute.of(key, [*owner.get(key), 0]))
        elif not scope.is_function:
            raise Error(f"Values inside a {owner.op_type} node cannot be fetched.")
        name = edit.unique_name("probe")
        outer.replace(_with_output(edit, owner, position, name))
        if scope.is_function:  # onnxruntime wants every call to have all the outputs
            for other, call in list(_calls(scope)):
                if call.id != owner.id:
                    other.replace(_with_output(edit, call, position, edit.unique_name("probe")))
        scope = outer
    raise Error("Values inside a function that calls itself cannot be fetched.")


def _with_output(edit: Edit, node: Node, position: int, name: str) -> Node:
    unused = [edit.unique_name("probe") for _ in range(position - len(node.outputs))]
    return replace(node, outputs=(*node.outputs, *unused, name))


def _add_output(scope: GraphEdit, node: Node) -> None:
    graph = scope.graph
    scope.update(
        nodes=graph.nodes.appended(node), outputs=graph.outputs.appended(ValueInfo(node.outputs[0]))
    )


def _calls(function: GraphEdit) -> Iterable[tuple[GraphEdit, Node]]:
    called = function.function
    assert called is not None
    for scope, node in function.edit.walk():
        found = scope.model.function_for(node) if node.op_type == called.name else None
        if found and found.id == called.id:
            yield scope, node


def _owner(scope: GraphEdit) -> tuple[GraphEdit, Node]:
    """The node that holds this graph, or the first that calls it."""
    place = scope.place
    if place.owner is not None and place.parent is not None:
        return scope.edit[place.parent], place.owner
    call = next(iter(_calls(scope)), None) if scope.is_function else None
    if call is None:
        raise Error(f"“{place.title}” is not part of a run, so it has no values.")
    return call
